//! An agent loop with a tool and a seam, on any OpenAI-compatible server. Each line of stdin is a message.
//!
//! OPENAI_BASE_URL=http://127.0.0.1:8080/v1 OPENAI_API_KEY=none MODEL=smol cargo run -p agent-loop

mod history;

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use async_openai::Client;
use async_openai::config::OpenAIConfig;
use async_openai::types::chat::{
    ChatCompletionMessageToolCalls as ToolCall, ChatCompletionRequestMessage as Entry,
    ChatCompletionResponseMessage as Answer, CreateChatCompletionRequest,
};
use queue_tokio::{Error, Message, Queue, Settings, Turn};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::history::History;

struct App {
    client: Client<OpenAIConfig>,
    model: String,
    /// No two turns of a session overlap, so each can work on a copy.
    histories: Mutex<HashMap<String, History>>,
}

impl App {
    async fn agent(&self, turn: Turn) -> Result<String, Error> {
        let mut history = self.histories.lock().unwrap().get(turn.session()).cloned().unwrap_or_default();
        let result = self.converse(&turn, &mut history).await;
        // After an interrupt or an error too, so that the next turn knows which tools have run.
        self.histories.lock().unwrap().insert(turn.session().to_owned(), history);
        result
    }

    async fn converse(&self, turn: &Turn, history: &mut History) -> Result<String, Error> {
        let mut replies = Vec::new();
        history.add_user(turn.prompt());
        loop {
            let Answer { content, tool_calls, .. } = turn.model(self.complete(&history.entries)).await??;
            let text = content.filter(|text| !text.trim().is_empty());
            let calls = tool_calls.unwrap_or_default();
            history.add_assistant(text.as_deref(), &calls);
            replies.extend(text);
            for call in &calls {
                history.set_result(call, turn.tool(call_tool(call)).await?);
            }
            // What the user has said meanwhile.
            match if calls.is_empty() { turn.last_seam().await? } else { turn.seam().await? } {
                Some(steer) => history.add_user(steer.prompt()),
                None if !calls.is_empty() => {}
                None if replies.is_empty() => return Err("the model's answer was empty".into()),
                None => return Ok(replies.join("\n\n")),
            }
        }
    }

    async fn complete(&self, chat: &[Entry]) -> Result<Answer, Error> {
        let parameters =
            json!({"type": "object", "properties": {"seconds": {"type": "number"}}, "required": ["seconds"]});
        let timer = json!({"name": "timer", "description": "Waits for up to 60 seconds.", "parameters": parameters});
        let tools = Some(serde_json::from_value(json!([{"type": "function", "function": timer}]))?);
        let request = CreateChatCompletionRequest {
            model: self.model.clone(),
            messages: chat.into(),
            tools,
            ..Default::default()
        };
        let choice = self.client.chat().create(request).await?.choices.pop();
        Ok(choice.ok_or("the server gave no answer")?.message)
    }
}

async fn call_tool(call: &ToolCall) -> &'static str {
    let seconds = match call {
        ToolCall::Function(call) if call.function.name == "timer" => {
            serde_json::from_str::<Value>(&call.function.arguments).ok().and_then(|given| given["seconds"].as_f64())
        }
        _ => None,
    };
    let Some(seconds @ 0.0..=60.0) = seconds else { return "The only tool is timer, with 0 to 60 seconds." };
    tokio::time::sleep(Duration::from_secs_f64(seconds)).await;
    "The time is up."
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    let model = std::env::var("MODEL").map_err(|_| "set MODEL to the model's name")?;
    let queue = Queue::builder(Settings::default())
        .state(App { client: Client::new(), model, histories: Mutex::default() })
        .deliver(|_, reply| async move {
            if let Some(Err(failure)) = reply.result() {
                eprintln!("{failure}");
            }
            // The model's text must not control the terminal.
            println!("{}", reply.text().replace(|c: char| c.is_control() && c != '\n', " "));
        })
        .agent(|app, turn| async move { app.agent(turn).await });
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    while let Some(line) = lines.next_line().await? {
        queue.submit(Message::new("terminal", line));
    }
    queue.drain().await;
    Ok(())
}
