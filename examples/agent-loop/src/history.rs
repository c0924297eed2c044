//! A conversation that stays valid for the model, however a turn ends.

use async_openai::types::chat::{
    ChatCompletionMessageToolCalls as ToolCall, ChatCompletionRequestAssistantMessage as Assistant,
    ChatCompletionRequestMessage as Entry, ChatCompletionRequestToolMessage as ToolResult,
    ChatCompletionRequestUserMessage as User,
};

const NO_RESULT: &str =
    "The turn was ended before this call had a result. If it had begun, it may have had its effect.";

#[derive(Clone, Default)]
pub struct History {
    pub entries: Vec<Entry>,
}

impl History {
    pub fn add_user(&mut self, text: String) {
        self.entries.push(User::from(text).into());
    }

    /// Servers refuse an entry that is empty, and a call with no result. So each call has one from the start.
    pub fn add_assistant(&mut self, text: Option<&str>, calls: &[ToolCall]) {
        if text.is_some() || !calls.is_empty() {
            let tool_calls = (!calls.is_empty()).then(|| calls.to_vec());
            self.entries.push(Assistant { content: text.map(Into::into), tool_calls, ..Default::default() }.into());
        }
        let no_result = |call| ToolResult { content: NO_RESULT.into(), tool_call_id: id_of(call).to_owned() }.into();
        self.entries.extend(calls.iter().map(no_result));
    }

    pub fn set_result(&mut self, call: &ToolCall, text: &str) {
        let found = self.entries.iter_mut().rev().find_map(|entry| match entry {
            Entry::Tool(result) if result.tool_call_id == id_of(call) => Some(result),
            _ => None,
        });
        found.expect("the call has been added").content = text.into();
    }
}

fn id_of(call: &ToolCall) -> &str {
    match call {
        ToolCall::Function(call) => &call.id,
        ToolCall::Custom(call) => &call.id,
    }
}
