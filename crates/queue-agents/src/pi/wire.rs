//! The part of pi's RPC protocol that is used.

use serde::{Deserialize, Serialize};

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Command<'a> {
    GetState,
    Prompt {
        message: &'a str,
    },
    /// Unlike a prompt, it starts no run if the last has just ended.
    Steer {
        message: &'a str,
    },
    ClearQueue,
    Abort,
    ExtensionUiResponse {
        id: &'a str,
        #[serde(flatten)]
        choice: DialogChoice,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum DialogChoice {
    Value(String),
    Confirmed(bool),
    Cancelled(bool),
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub(super) enum Event {
    Response(Response),
    AgentSettled {
        aborted: bool,
    },
    MessageStart {
        message: Message,
    },
    MessageUpdate {
        assistant_message_event: Update,
    },
    MessageEnd {
        message: Message,
    },
    ToolExecutionStart {
        tool_call_id: String,
    },
    ToolExecutionEnd {
        tool_call_id: String,
    },
    QueueUpdate {
        steering: Vec<String>,
    },
    /// A model call and its tools are done.
    TurnEnd,
    AutoRetryStart,
    ExtensionUiRequest(Dialog),
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub(super) struct Response {
    pub(super) command: String,
    pub(super) error: Option<String>,
    #[serde(default)]
    pub(super) data: Data,
}

/// Each command fills in its own.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Data {
    pub(super) disposition: Option<Disposition>,
    pub(super) message_count: u64,
}

#[derive(Clone, Copy, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub(super) enum Disposition {
    Started,
    Queued,
    /// An extension has taken the text, and no model gets it.
    Handled,
}

#[derive(Deserialize)]
#[serde(tag = "role", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub(super) enum Message {
    User {
        content: Content,
    },
    Assistant {
        content: Content,
        stop_reason: StopReason,
        error_message: Option<String>,
    },
    #[serde(other)]
    Other,
}

#[derive(Clone, Copy, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub(super) enum StopReason {
    Error,
    Aborted,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum Content {
    Text(String),
    Blocks(Vec<Block>),
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Block {
    Text {
        text: String,
    },
    #[serde(other)]
    Other,
}

impl Content {
    pub(super) fn into_text(self) -> String {
        let text_of = |block| if let Block::Text { text } = block { Some(text) } else { None };
        match self {
            Self::Text(text) => text,
            Self::Blocks(blocks) => blocks.into_iter().filter_map(text_of).collect(),
        }
    }
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Update {
    TextDelta {
        delta: String,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub(super) struct Dialog {
    pub(super) id: String,
    /// In milliseconds. After it, pi goes on as if the answer were no.
    pub(super) timeout: Option<f64>,
    #[serde(flatten)]
    pub(super) kind: DialogKind,
}

#[derive(Deserialize)]
#[serde(tag = "method", rename_all = "snake_case")]
pub(super) enum DialogKind {
    Confirm {
        title: String,
        message: Option<String>,
    },
    Select {
        title: String,
        options: Vec<String>,
    },
    #[serde(alias = "editor")]
    Input {
        title: String,
        prefill: Option<String>,
    },
    /// It only shows something, and awaits no answer.
    #[serde(other)]
    Other,
}
