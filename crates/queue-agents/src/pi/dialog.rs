//! An extension's dialog, as a question in the chat.

use std::time::Duration;

use queue_core::text::printable;
use queue_tokio::{Question, Shareable, Turn};

use super::wire::{Command, Dialog, DialogChoice, DialogKind};
use crate::kit::{Approver, JsonLines};

pub(super) async fn answer<P: Shareable>(dialog: Dialog, pi: JsonLines, approver: Approver, turn: Turn<P>) {
    let text =
        |title: &str, more: Option<&str>| printable(&more.map_or(title.into(), |more| format!("{title}\n{more}")));
    let mut question = match &dialog.kind {
        DialogKind::Confirm { title, message } => {
            Question::new(text(title, message.as_deref())).with_choices(["yes", "no"])
        }
        DialogKind::Select { title, options } => Question::new(text(title, None)).with_choices(options),
        DialogKind::Input { title, prefill } => Question::new(text(title, prefill.as_deref())),
        DialogKind::Other => return,
    };
    if let Some(timeout) = dialog.timeout.filter(|&millis| millis > 0.0) {
        question = question.with_timeout(Duration::from_millis(timeout as u64));
    }
    let choice = match (approver.ask(&turn, question).await, &dialog.kind) {
        (None, _) => DialogChoice::Cancelled(true),
        (Some(answer), DialogKind::Confirm { .. }) => DialogChoice::Confirmed(answer.choice() == Some("yes")),
        (Some(answer), _) => DialogChoice::Value(answer.choice().unwrap_or(answer.text()).to_owned()),
    };
    pi.send(&Command::ExtensionUiResponse { id: &dialog.id, choice });
}
