//! The binary, with pipes in place of a terminal.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

/// Its stdout if it succeeds, and else its stderr.
fn run(folder: &Path, arguments: &str, input: &[u8]) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_queue-cli"));
    command
        .args(arguments.split_whitespace())
        .current_dir(folder)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    if output.status.success() {
        Ok(String::from_utf8(output.stdout).unwrap())
    } else {
        Err(String::from_utf8(output.stderr).unwrap())
    }
}

fn with_file(text: &str, arguments: &str, input: &[u8]) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("file"), text).unwrap();
    run(folder.path(), arguments, input)
}

fn said(output: &str) -> Vec<&str> {
    output
        .lines()
        .filter(|line| ["agent: ", "queue: ", "error: ", "failed: "].iter().any(|label| line.contains(label)))
        .collect()
}

#[test]
fn piped_lines_are_sent_and_answered() {
    let input = b"\xef\xbb\xbfa\r\nb\r\n\r\n/session two\n/queue collect\nc\nd\n/flood x\n\xff\n";
    let mut output = said(&with_file("", "", input).unwrap()).into_iter().map(str::to_owned).collect::<Vec<_>>();
    output.sort();
    insta::assert_snapshot!(output.join("\n"));
}

#[cfg(unix)]
#[test]
fn a_reply_cannot_control_the_terminal_in_any_way_of_streaming() {
    for stream in ["off", "partial", "block"] {
        let output =
            with_file(r"printf '\033[2Ja\n\nb'", &format!("--stream {stream} --agent exec -- sh file"), b"x").unwrap();
        assert_eq!(said(&output), [r"agent: \u{1b}[2Ja", "agent: b"][..if stream == "block" { 2 } else { 1 }]);
    }
}

#[cfg(unix)]
#[test]
fn what_is_held_ends_a_pipe_and_outlasts_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let repl = |input: &str| run(folder.path(), "--state state --agent exec -- cat", input.as_bytes()).unwrap();
    assert!(repl("/queue hold\nkept").contains("#2 is kept for the next start"));
    assert_eq!(said(&repl("/queue resume")), ["queue: Resumed.", "agent: kept"]);
}

#[test]
fn check_shows_each_setting_and_its_source() {
    let text = "{ messages: { queue: { cap: 5,\n byChannel: { slack: 'collect' } } }, cron: { maxConcurrentRuns: 2 } }";
    insta::assert_snapshot!(with_file(text, "check file", b"").unwrap());
    let shown: Value =
        serde_json::from_str(&with_file(text, "check file --channel Slack --json", b"").unwrap()).unwrap();
    let lanes = json!({"main": 4, "subagent": 8, "cron": 2, "cron-nested": 2, "nested": 1});
    assert_eq!(
        json!(["mode", "debounceMs", "cap", "drop", "lanes"].map(|key| &shown[key])),
        json!(["collect", 500, 5, "summarize", lanes])
    );
    assert_eq!(shown["sources"]["mode"], "messages.queue.byChannel.slack at file:2:15");
}

#[test]
fn bad_input_fails_with_its_cause() {
    let bad = "{ queue: { lanez: 1 } }";
    for arguments in ["check file", "--config file", "serve --config file"] {
        assert_eq!(
            with_file(bad, arguments, b"").unwrap_err(),
            "error: file:1:12: queue.lanez: this key is unknown: did you mean lanes?\n"
        );
    }
    assert_eq!(
        with_file("\u{feff}send A\r\nfinish B\r\n", "sim file", b"").unwrap_err(),
        "error: file: line 2: no run has started with \"B\"\n"
    );
    assert!(with_file("", "--agent exec", b"").unwrap_err().contains("name the program"));
    assert!(with_file("", "--state file", b"").unwrap_err().contains("needs a folder"));
}

#[test]
fn completions_name_the_commands() {
    assert!(with_file("", "completions bash", b"").unwrap().contains("--timeline"));
}
