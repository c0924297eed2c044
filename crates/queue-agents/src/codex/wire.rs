//! The part of the app-server's protocol that is used. A test holds these types to Codex's own schema.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Has each type be JSON with Codex's spelling, and in tests have a schema.
macro_rules! wire {
    ($direction:ident: $($item:item)*) => {$(
        #[derive($direction)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(rename_all = "camelCase")]
        $item
    )*};
}

// ---- What is sent

wire! { Serialize:
    #[serde(tag = "method", content = "params", rename_all_fields = "camelCase")]
    pub(super) enum Request<'a> {
        Initialize { client_info: ClientInfo, capabilities: Capabilities },
        #[serde(rename = "thread/start")]
        StartThread {},
        #[serde(rename = "thread/resume")]
        ResumeThread { thread_id: &'a str, exclude_turns: bool },
        #[serde(rename = "thread/unsubscribe")]
        Unsubscribe { thread_id: &'a str },
        #[serde(rename = "thread/revert")]
        Revert { thread_id: &'a str, before_turn_id: &'a str },
        #[serde(rename = "thread/backgroundTerminals/clean")]
        KillCommands { thread_id: &'a str },
        #[serde(rename = "turn/start")]
        StartTurn { thread_id: &'a str, input: Vec<Input> },
        #[serde(rename = "turn/steer")]
        Steer { thread_id: &'a str, expected_turn_id: &'a str, input: Vec<Input>, client_user_message_id: &'a str },
        #[serde(rename = "turn/interrupt")]
        Interrupt { thread_id: &'a str, turn_id: &'a str },
    }

    pub(super) struct ClientInfo {
        pub(super) name: &'static str,
        pub(super) version: &'static str,
    }

    pub(super) struct Capabilities {
        pub(super) experimental_api: bool,
    }

    #[serde(tag = "type")]
    pub(super) enum Input {
        Text { text: String },
    }

    /// For a command, and for a change of files.
    pub(super) struct Decided {
        pub(super) decision: Decision,
    }

    pub(super) enum Decision {
        Accept,
        Decline,
    }

    /// They last for the turn.
    pub(super) struct Granted {
        pub(super) permissions: Value,
    }

    pub(super) struct Elicited {
        pub(super) action: Decision,
        pub(super) content: Option<Map<String, Value>>,
    }

    pub(super) struct Answered {
        pub(super) answers: BTreeMap<String, Answers>,
    }

    pub(super) struct Answers {
        pub(super) answers: Vec<String>,
    }
}

// ---- Responses and notifications

wire! { Deserialize:
    pub(super) struct Opened {
        pub(super) thread: Id,
    }

    pub(super) struct Started {
        pub(super) turn: Id,
    }

    pub(super) struct Id {
        pub(super) id: String,
    }

    #[serde(tag = "method")]
    pub(super) enum Notification {
        #[serde(rename = "turn/started")]
        TurnStarted { params: Started },
        #[serde(rename = "turn/completed")]
        TurnCompleted { params: Completed },
        #[serde(rename = "item/started")]
        ItemStarted { params: ItemEvent },
        #[serde(rename = "item/completed")]
        ItemCompleted { params: ItemEvent },
        #[serde(rename = "item/agentMessage/delta")]
        Delta { params: Delta },
        Error { params: InTurn },
        #[serde(rename = "serverRequest/resolved")]
        Resolved { params: Resolved },
        #[serde(other)]
        Other,
    }

    pub(super) struct InTurn {
        pub(super) turn_id: String,
    }

    pub(super) struct Resolved {
        pub(super) request_id: Value,
    }

    pub(super) struct Delta {
        pub(super) turn_id: String,
        pub(super) delta: String,
    }

    pub(super) struct ItemEvent {
        pub(super) turn_id: String,
        pub(super) item: Item,
    }

    pub(super) struct Item {
        pub(super) id: String,
        #[serde(flatten)]
        pub(super) kind: ItemKind,
    }

    #[serde(tag = "type", rename_all_fields = "camelCase")]
    pub(super) enum ItemKind {
        UserMessage { client_id: Option<String> },
        AgentMessage { text: String, phase: Option<Phase> },
        Reasoning,
        Plan,
        HookPrompt,
        ContextCompaction,
        CommandExecution { command: String },
        FileChange { changes: Vec<Value> },
        CollabAgentToolCall { receiver_thread_ids: Vec<String> },
        SubAgentActivity { agent_thread_id: String },
        /// Some other tool.
        #[serde(other)]
        Other,
    }

    pub(super) enum Phase {
        Commentary,
        #[serde(other)]
        Other,
    }

    pub(super) struct Completed {
        pub(super) turn: End,
    }

    pub(super) struct End {
        pub(super) id: String,
        pub(super) status: Status,
        pub(super) error: Option<TurnError>,
    }

    pub(super) enum Status {
        Completed,
        Interrupted,
        #[serde(other)]
        Other,
    }

    pub(super) struct TurnError {
        pub(super) message: String,
        pub(super) codex_error_info: Option<ErrorInfo>,
    }

    #[serde(untagged)]
    pub(super) enum ErrorInfo {
        Kind(ErrorKind),
        /// One entry, named for the step that failed.
        Detailed(BTreeMap<String, Value>),
    }

    pub(super) enum ErrorKind {
        UsageLimitExceeded,
        RateLimitExceeded,
        ServerOverloaded,
        FlexUnavailable,
        ApiKeySpendLimitExceeded,
        ProjectSpendLimitExceeded,
        OrganizationSpendLimitExceeded,
        #[serde(other)]
        Other,
    }

    #[serde(tag = "method")]
    pub(super) enum AccountNotification {
        #[serde(rename = "account/rateLimits/updated")]
        RateLimits { params: RateLimits },
    }

    pub(super) struct RateLimits {
        pub(super) rate_limits: Bucket,
    }

    /// What is left out is as it was.
    #[derive(Default)]
    pub(super) struct Bucket {
        pub(super) limit_id: Option<String>,
        pub(super) primary: Option<Window>,
        pub(super) secondary: Option<Window>,
    }

    pub(super) struct Window {
        pub(super) used_percent: f64,
        /// In seconds since 1970.
        pub(super) resets_at: Option<u64>,
    }
}

// ---- Codex's requests. Each `rest` is shown to the person, so a field that Codex gains is never granted unseen.

wire! { Deserialize:
    #[serde(tag = "method")]
    pub(super) enum Asked {
        #[serde(rename = "item/commandExecution/requestApproval")]
        Command { params: CommandApproval },
        #[serde(rename = "item/fileChange/requestApproval")]
        Files { params: ItemApproval },
        #[serde(rename = "item/permissions/requestApproval")]
        Permissions { params: PermissionsApproval },
        #[serde(rename = "mcpServer/elicitation/request")]
        Elicitation { params: Elicitation },
        #[serde(rename = "item/tool/requestUserInput")]
        Input { params: UserInput },
    }

    pub(super) struct ItemApproval {
        pub(super) item_id: String,
        #[serde(flatten)]
        pub(super) rest: Map<String, Value>,
    }

    pub(super) struct CommandApproval {
        pub(super) item_id: String,
        pub(super) command: Option<String>,
        pub(super) kind: Option<CommandKind>,
        #[serde(flatten)]
        pub(super) rest: Map<String, Value>,
    }

    pub(super) enum CommandKind {
        WriteStdin,
        #[serde(other)]
        Other,
    }

    pub(super) struct PermissionsApproval {
        pub(super) permissions: Value,
        #[serde(flatten)]
        pub(super) rest: Map<String, Value>,
    }

    pub(super) struct Elicitation {
        pub(super) server_name: String,
        pub(super) requested_schema: Option<Form>,
        #[serde(flatten)]
        pub(super) rest: Map<String, Value>,
    }

    pub(super) struct Form {
        pub(super) required: Option<Vec<String>>,
    }

    pub(super) struct UserInput {
        pub(super) questions: Vec<InputQuestion>,
    }

    pub(super) struct InputQuestion {
        pub(super) id: String,
        pub(super) question: String,
        pub(super) options: Option<Vec<InputOption>>,
        /// An answer that is none of the options is fine too.
        #[serde(default)]
        pub(super) is_other: bool,
        #[serde(default)]
        pub(super) is_secret: bool,
    }

    pub(super) struct InputOption {
        pub(super) label: String,
        pub(super) description: String,
    }
}
