use std::time::Duration;

use queue_tokio::Ticket;

pub(crate) const PATIENCE: Duration = Duration::from_secs(90);

/// The answer, or else the failure or the outcome.
pub(crate) async fn result_of(ticket: Ticket) -> Result<String, String> {
    let done = tokio::time::timeout(PATIENCE, ticket).await.expect("the ticket hangs");
    done.answer().cloned().ok_or_else(|| done.failure().map_or(done.outcome().name().to_owned(), ToString::to_string))
}

pub(crate) async fn eventually(holds: impl Fn() -> bool) {
    let poll = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(PATIENCE, poll).await.expect("it never came true");
}

/// Whether a process has exactly this command line.
#[allow(dead_code, reason = "not every test file needs it")]
pub(crate) fn is_running(command: &str) -> bool {
    std::process::Command::new("pgrep").args(["-xf", command]).output().expect("pgrep is installed").status.success()
}
