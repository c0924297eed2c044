//! A request for permission, as a question in the chat.

use agent_client_protocol_schema::v1::{
    PermissionOption, PermissionOptionKind as Kind, RequestPermissionOutcome as Outcome, RequestPermissionResponse,
    SelectedPermissionOutcome, ToolCall,
};
use queue_tokio::{Shareable, Turn};
use serde_json::json;

use crate::kit::{Approver, Details};

/// "Always" is chosen only if the agent offers nothing less, since all sessions share its process.
pub(super) async fn ask<P: Shareable>(
    call: &ToolCall,
    options: &[PermissionOption],
    approver: &Approver,
    turn: &Turn<P>,
) -> RequestPermissionResponse {
    let find = |kind| options.iter().find(|option| option.kind == kind);
    let allow = find(Kind::AllowOnce).or(find(Kind::AllowAlways));
    let chosen = match allow {
        Some(allow) if approver.allows(turn, &describe(call, allow)).await => Some(allow),
        _ => find(Kind::RejectOnce).filter(|_| turn.check().is_ok()),
    };
    let select =
        |option: &PermissionOption| Outcome::Selected(SelectedPermissionOutcome::new(option.option_id.clone()));
    RequestPermissionResponse::new(chosen.map_or(Outcome::Cancelled, select))
}

fn describe(call: &ToolCall, allow: &PermissionOption) -> Details {
    let mut details = Details::default();
    details.add(json!(call.kind).as_str().unwrap_or("do"), &call.title);
    details.add_json("input", &json!(call.raw_input));
    details.add_json("at", &json!(call.locations));
    details.add_json("content", &json!(call.content));
    let how_often = if allow.kind == Kind::AllowOnce { "once" } else { "from now on, in every session" };
    details.add("yes means", &format!("{} ({how_often})", allow.name));
    details
}
