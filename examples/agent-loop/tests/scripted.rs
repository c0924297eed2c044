use std::process::Stdio;

use axum::{Json, Router, routing};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};
use tokio::sync::{mpsc, oneshot};

struct Rig {
    child: Child,
    requests: mpsc::UnboundedReceiver<(Value, oneshot::Sender<Value>)>,
}

fn timers(seconds: &[u32]) -> Value {
    let call = |seconds: &u32| {
        let function = json!({"name": "timer", "arguments": json!({"seconds": seconds}).to_string()});
        json!({"id": format!("c{seconds}"), "type": "function", "function": function})
    };
    json!({"role": "assistant", "tool_calls": Vec::from_iter(seconds.iter().map(call))})
}

fn says(text: &str) -> Value {
    json!({"role": "assistant", "content": text})
}

impl Rig {
    async fn start() -> Self {
        let (sender, requests) = mpsc::unbounded_channel();
        let model = move |Json(request): Json<Value>| async move {
            let (answer, answered) = oneshot::channel::<Value>();
            sender.send((request, answer)).unwrap();
            let choices = json!([{"index": 0, "message": answered.await.unwrap()}]);
            Json(json!({"id": "1", "object": "chat.completion", "created": 0, "model": "m", "choices": choices}))
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_agent-loop"));
        command.env("OPENAI_BASE_URL", format!("http://{}/v1", listener.local_addr().unwrap()));
        command.envs([("OPENAI_API_KEY", "none"), ("MODEL", "m")]);
        tokio::spawn(
            axum::serve(listener, Router::new().route("/v1/chat/completions", routing::post(model))).into_future(),
        );
        Self {
            child: command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap(),
            requests,
        }
    }

    async fn send(&mut self, line: &str) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).await.unwrap();
    }

    /// Answers the model's next request, and gives the text of each entry in it.
    async fn answer(&mut self, message: Value) -> Vec<String> {
        let (request, answer) = self.requests.recv().await.unwrap();
        answer.send(message).unwrap();
        let text = |entry: &Value| entry["content"].as_str().unwrap_or("calls").to_owned();
        request["messages"].as_array().unwrap().iter().map(text).collect()
    }
}

#[tokio::test]
async fn a_message_sent_during_a_tool_call_reaches_the_next_model_call() {
    let mut rig = Rig::start().await;
    rig.send("time my tea").await;
    rig.answer(timers(&[2])).await;
    rig.send("it is green").await;
    assert_eq!(rig.answer(says("Green tea it is.")).await, ["time my tea", "calls", "The time is up.", "it is green"]);
    assert_eq!(rig.child.wait_with_output().await.unwrap().stdout, b"Green tea it is.\n");
}

#[tokio::test]
async fn an_empty_answer_is_not_kept() {
    let mut rig = Rig::start().await;
    rig.send("a").await;
    rig.send("/queue followup b").await;
    rig.answer(json!({"role": "assistant"})).await;
    assert_eq!(rig.answer(says("ok")).await, ["a", "b"]);
}

#[tokio::test]
async fn after_an_interrupt_the_model_knows_which_tools_ran() {
    let mut rig = Rig::start().await;
    rig.send("a").await;
    rig.answer(timers(&[0, 60])).await;
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    rig.send("/queue interrupt b").await;
    let sent = rig.answer(says("ok")).await;
    assert_eq!(sent[..3], ["a", "calls", "The time is up."]);
    assert!(sent[3].starts_with("The turn was ended") && sent[4].ends_with('b'), "{sent:?}");
}
