//! Turns a batch into text for a model.
//!
//! Every line of the frame starts with `[`, and no line of a user's does: theirs start with `> `
//! or `- `. So no text or name can pass for the frame or for another message.

use std::fmt::Write;

use crate::text::{count, one_line, quoted};
use crate::{Batch, Message};

const SUMMARY_CHARS: usize = 160;

/// Everything that a model or a terminal may read as the end of a line.
const LINE_BREAKS: [char; 10] =
    ['\n', '\r', '\u{b}', '\u{c}', '\u{1c}', '\u{1d}', '\u{1e}', '\u{85}', '\u{2028}', '\u{2029}'];

pub(crate) fn render<P>(batch: &Batch<P>) -> String {
    if let ([only], [], 0) = (batch.messages(), batch.summarized(), batch.omitted()) {
        return match attachment(only) {
            Some(note) if only.text().is_empty() => format!("[{note}]"),
            _ => only.text().to_owned(),
        };
    }
    let mut prompt = String::new();
    write_summary(&mut prompt, batch);
    for (index, message) in batch.messages().iter().enumerate() {
        let gap = if prompt.is_empty() { "" } else { "\n" };
        let from = sender(message).map(|name| format!(" from {name}")).unwrap_or_default();
        let with = attachment(message).map(|note| format!(", with {note}")).unwrap_or_default();
        let _ = writeln!(prompt, "{gap}[Message {} of {}{from}{with}]", index + 1, batch.messages().len());
        for line in message.text().lines().flat_map(|line| line.split(LINE_BREAKS)) {
            prompt.extend(["> ", line, "\n"]);
        }
    }
    prompt.pop();
    prompt
}

fn write_summary<P>(prompt: &mut String, batch: &Batch<P>) {
    if batch.omitted() > 0 {
        let omitted = count(batch.omitted() as usize, "earlier message");
        let _ = writeln!(prompt, "[{omitted} dropped because too many were waiting]");
    }
    if !batch.summarized().is_empty() {
        let shortened = count(batch.summarized().len(), "earlier message");
        let _ = writeln!(prompt, "[{shortened} shortened because too many were waiting]");
    }
    for message in batch.summarized() {
        // There is always a head before the colon, so that no text can pass for one.
        let from = sender(message).unwrap_or("user".into());
        let with = attachment(message).map(|note| format!(", with {note}")).unwrap_or_default();
        let _ = writeln!(prompt, "- {from}{with}: {}", one_line(message.text(), SUMMARY_CHARS));
    }
}

fn sender<P>(message: &Message<P>) -> Option<String> {
    message.sender().or(message.owner()).map(quoted)
}

fn attachment<P>(message: &Message<P>) -> Option<String> {
    message.attachment().map(|file| format!("attachment {}, {} bytes", quoted(&file.label), file.bytes))
}
