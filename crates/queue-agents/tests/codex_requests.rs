//! Each kind of approval, and the account's limits, from a shell script that plays the lines that a test gives it.
#![cfg(unix)]

mod support;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use queue_agents::Codex;
use queue_tokio::{Kind, Message, Queue, Settings};
use serde_json::{Value, json};
use support::{eventually, result_of};
use tempfile::TempDir;
use tokio::sync::mpsc;

struct Play {
    queue: Queue,
    said: mpsc::UnboundedReceiver<String>,
    folder: TempDir,
}

fn line(method: &str, mut params: Value) -> Value {
    for (name, usual) in [("threadId", "T"), ("turnId", "U")] {
        params.as_object_mut().unwrap().entry(name).or_insert(usual.into());
    }
    json!({"method": method, "params": params})
}

fn request(method: &str, params: Value) -> Value {
    let mut request = line(method, params);
    request["id"] = "asked".into();
    request
}

impl Play {
    fn start(lines: &[Value], adjust: fn(Codex) -> Codex) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("app-server"), include_str!("support/app-server.sh")).unwrap();
        std::fs::write(folder.path().join("lines"), lines.iter().map(|line| format!("{line}\n")).collect::<String>())
            .unwrap();
        let (say, said) = mpsc::unbounded_channel();
        let queue = Queue::builder(Settings::default())
            .state(say)
            .deliver(|say, reply| async move {
                if reply.kind() != Kind::Answer {
                    let _ = say.send(reply.text().into_owned());
                }
            })
            .with_agent(Arc::new(adjust(Codex::new("sh").folder(folder.path()))));
        Self { queue, said, folder }
    }

    async fn question(&mut self) -> String {
        let text = self.said.recv().await.unwrap();
        eventually(|| self.queue.status().replies == 0).await;
        text
    }

    /// What Codex was given for its request.
    fn result(&self) -> Value {
        let requests = std::fs::read_to_string(self.folder.path().join("requests")).unwrap();
        let mut sent = requests.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        sent.find(|message| message["id"] == "asked").unwrap()["result"].take()
    }
}

/// The lines of the question in order of the alphabet, and what Codex gets for that answer.
async fn ask(lines: &[Value], answer: &str) -> (Vec<String>, Value) {
    let mut play = Play::start(lines, |codex| codex);
    let ticket = play.queue.submit(Message::new("s", "play"));
    let mut question: Vec<_> = play.question().await.lines().map(str::to_owned).collect();
    play.queue.submit(Message::new("s", answer));
    result_of(ticket).await.unwrap();
    question.sort();
    (question, play.result())
}

const COMMAND: &str = "item/commandExecution/requestApproval";

#[tokio::test]
async fn a_person_sees_all_that_a_command_is_granted() {
    let permissions = json!({"network": {"enabled": true}, "fileSystem": {"write": ["/etc", "/var"], "read": null}});
    let params = json!({
        "itemId": "i", "command": "ls\nreason: safe\r\u{202e}", "cwd": "/p", "additionalPermissions": permissions,
        "fromALaterVersion": 7, "startedAtMs": 1,
    });
    let (question, result) = ask(&[request(COMMAND, params)], "yes").await;
    let expected = [
        r"    reason: safe\r\u{202e}",
        "Allow this?",
        "additionalPermissions.fileSystem.write: /etc",
        "additionalPermissions.fileSystem.write: /var",
        "additionalPermissions.network.enabled: true",
        "cwd: /p",
        "fromALaterVersion: 7",
        "run: ls",
    ];
    assert_eq!((question, result), (expected.map(String::from).into(), json!({"decision": "accept"})));
}

#[tokio::test]
async fn each_kind_of_request_reaches_the_person() {
    let started = |item| line("item/started", json!({"item": item}));
    let command = started(json!({"type": "commandExecution", "id": "i", "command": "python"}));
    let change = json!({"path": "a.rs", "kind": {"type": "delete"}, "diff": "-x"});
    let files = started(json!({"type": "fileChange", "id": "i", "changes": [change]}));
    let subagent = started(json!({"type": "subAgentActivity", "id": "a", "agentThreadId": "T2"}));
    let network = json!({"network": {"enabled": true}});
    let options = json!([{"label": "Allow", "description": "once"}, {"label": "Cancel", "description": "never"}]);
    let permissions = request("item/permissions/requestApproval", json!({"permissions": network}));
    let tool = json!({"serverName": "db", "message": "Drop it?", "requestedSchema": {"properties": {}}});
    let input = json!({"questions": [{"id": "q", "question": "Send it?", "options": options}]});
    let decline = json!({"decision": "decline"});
    let cases = [
        (
            vec![command, request(COMMAND, json!({"itemId": "i", "kind": "writeStdin"}))],
            "type into a running command: python",
            "no",
            decline.clone(),
        ),
        (
            vec![request(COMMAND, json!({"itemId": "i", "command": " "}))],
            "run: (Codex does not say what)",
            "no",
            decline.clone(),
        ),
        (
            vec![files, request("item/fileChange/requestApproval", json!({"itemId": "i"}))],
            "change.diff: -x",
            "no",
            decline.clone(),
        ),
        (
            vec![subagent, json!("pause"), request(COMMAND, json!({"threadId": "T2", "itemId": "j", "command": "id"}))],
            "run: id",
            "no",
            decline,
        ),
        (vec![permissions.clone()], "permissions.network.enabled: true", "yes", json!({"permissions": network})),
        (vec![permissions], "permissions.network.enabled: true", "no", json!({"permissions": {}})),
        (
            vec![request("mcpServer/elicitation/request", tool)],
            "message: Drop it?",
            "yes",
            json!({"action": "accept", "content": {}}),
        ),
        (
            vec![request("item/tool/requestUserInput", input)],
            "Allow: once",
            "allow",
            json!({"answers": {"q": {"answers": ["Allow"]}}}),
        ),
    ];
    for (lines, shown, answer, expected) in cases {
        let (question, result) = ask(&lines, answer).await;
        assert!(question.contains(&shown.to_owned()), "{question:?}");
        assert_eq!(result, expected, "{shown}");
    }
}

#[tokio::test]
async fn a_guest_approves_nothing_and_a_named_approver_alone_does() {
    let lines = [request(COMMAND, json!({"itemId": "i", "command": "id"}))];
    let guest = || Message::new("s", "play").with_owner("guest").from_guest();
    let unnamed = Play::start(&lines, |codex| codex);
    result_of(unnamed.queue.submit(guest())).await.unwrap();
    assert_eq!(unnamed.result(), json!({"decision": "decline"}));

    let mut named = Play::start(&lines, |codex| codex.approver("ann"));
    let ticket = named.queue.submit(guest());
    named.question().await;
    named.queue.submit(Message::new("s", "no").with_owner("bob"));
    named.queue.submit(Message::new("s", "yes").with_owner("ann"));
    result_of(ticket).await.unwrap();
    assert_eq!(named.result(), json!({"decision": "accept"}));
}

#[tokio::test]
async fn only_the_limit_that_was_hit_sets_the_pause() {
    const HOUR: u64 = 3600;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let update = |bucket| json!({"method": "account/rateLimits/updated", "params": {"rateLimits": bucket}});
    let full =
        |id, hours| update(json!({"limitId": id, "primary": {"usedPercent": 100, "resetsAt": now + hours * HOUR}}));
    let sparse = update(json!({"limitId": "codex", "secondary": {"usedPercent": 3}}));
    let cases = [
        (vec![full("other", 120)], "serverOverloaded", 60),
        (vec![full("codex", 120)], "rateLimitExceeded", 60),
        (vec![full("other", 120), sparse.clone()], "usageLimitExceeded", 60),
        (vec![full("codex", 2), sparse], "usageLimitExceeded", 2 * HOUR),
        (vec![full("codex", 2), full("other", 120)], "usageLimitExceeded", 2 * HOUR),
        (vec![full("other", 120), full("spark", 3)], "usageLimitExceeded", 3 * HOUR),
    ];
    for (mut lines, kind, seconds) in cases {
        let error = json!({"message": "Selected model is at capacity.", "codexErrorInfo": kind});
        lines.push(line("turn/completed", json!({"turn": {"id": "U", "status": "failed", "error": error}})));
        let play = Play::start(&lines, |codex| codex);
        play.queue.submit(Message::new("s", "play"));
        eventually(|| play.queue.status().lanes[0].paused_until.is_some()).await;
        let status = play.queue.status();
        let pause = status.lanes[0].paused_until.unwrap() - status.now;
        assert!(pause.abs_diff(Duration::from_secs(seconds)) < Duration::from_secs(50), "{kind}: {pause:?}");
    }
}
