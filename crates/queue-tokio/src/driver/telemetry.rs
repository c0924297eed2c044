//! Logs, spans and metrics. None of them has a message's text, and strangers' names are escaped.

use std::fmt::Display;

use queue_core::{Action, DropReason, Health, Notice, Outcome, duration};
use tracing::{Span, error, info, warn};

use super::control::Control;
use crate::{Failure, Observation};

/// Whether [`record`] does anything with the action's notice, which is otherwise not worth making.
pub(super) fn wants<P, T>(action: &Action<P, T>) -> bool {
    match action {
        Action::StartTurn { .. } | Action::StartTask { .. } | Action::Inject { .. } | Action::Finished { .. } => {
            cfg!(feature = "metrics")
        }
        Action::End { outcome, .. } => cfg!(feature = "metrics") || !matches!(outcome, Outcome::Ran { .. }),
        Action::Waited { .. } => tracing::level_filters::LevelFilter::current() >= tracing::Level::INFO,
        Action::Summarize(_) | Action::Abort { .. } | Action::Abandon { .. } | Action::Pause { .. } => true,
        Action::Diagnostic(_) | Action::NotDelivered { .. } | Action::Lapsed { .. } => true,
        _ => false,
    }
}

pub(crate) fn span<P>(control: &Control<P>) -> Span {
    let job = &control.job;
    tracing::info_span!(target: "queue", "run", run = control.id.get(), lane = job.lane(), session = job.session())
}

pub(crate) fn failed<P, E: Display + 'static>(control: &Control<P>, failure: &Failure<E>) {
    let (run, session) = (control.id.get(), control.job.session());
    warn!(name: "run.failed", target: "queue", { run, session, error = ?failure.with_causes() }, "run.failed");
}

pub(super) fn store_stalled(waited: std::time::Duration) {
    error!(name: "store.stalled", target: "queue", { waited_ms = duration::millis(waited) }, "store.stalled");
}

/// An event whose name and message are the same stable word.
macro_rules! log {
    ($level:ident, $name:literal, $($fields:tt)*) => {
        $level!(name: $name, target: "queue", { $($fields)* }, $name)
    };
}

pub(super) fn record(Observation { session, notice, .. }: &Observation) {
    let (session, run) = (session.as_deref(), notice.run().map(|run| run.get()));
    let item = notice.subject().map(|subject| subject.item.get());
    match notice {
        Notice::Waited { waited, .. } => {
            let waited_ms = duration::millis(*waited);
            info!(name: "run.waited", target: "queue", { run, session, waited_ms }, "queued for {waited_ms}ms");
        }
        Notice::Summarized(_) => log!(info, "message.summarized", item, session),
        Notice::Dropped { reason, .. } => match reason {
            DropReason::Cancelled | DropReason::Superseded | DropReason::Duplicate { .. } | DropReason::Busy => {
                log!(info, "work.dropped", item, session, reason = reason.name());
            }
            _ => log!(warn, "work.dropped", item, session, reason = reason.name()),
        },
        Notice::Interrupted(_) => log!(warn, "message.interrupted", item, session),
        Notice::Aborting { reason, .. } if reason.was_requested() => {
            log!(info, "run.aborted", run, session, reason = reason.name())
        }
        Notice::Aborting { reason, .. } => log!(warn, "run.aborted", run, session, reason = reason.name()),
        Notice::Abandoned(_) => log!(warn, "run.abandoned", run, session),
        Notice::Paused { scope, duration, .. } => {
            log!(warn, "run.rate_limited", run, session, scope = scope.name(), pause_ms = duration::millis(*duration));
        }
        Notice::Lapsed { question, .. } => log!(info, "question.lapsed", run, session, question = question.get()),
        Notice::NotDelivered { reply, cause, retry_in, .. } => {
            let reply = reply.get();
            match retry_in.map(duration::millis) {
                Some(retry_ms) => log!(warn, "reply.failed", reply, session, retry_ms, error = ?cause),
                None => log!(error, "reply.undelivered", reply, session, error = ?cause),
            }
        }
        Notice::Diagnostic(found) => {
            let (age_ms, silent_ms, activity) =
                (duration::millis(found.age), duration::millis(found.silent), found.activity.name());
            match found.health {
                Health::LongRunning => log!(info, "session.long_running", run, session, activity, age_ms, silent_ms),
                Health::Stalled => log!(warn, "session.stalled", run, session, activity, age_ms, silent_ms),
                Health::Stuck => log!(warn, "session.stuck", run, session, activity, age_ms, silent_ms),
            }
        }
        _ => {}
    }
    #[cfg(feature = "metrics")]
    measure(notice);
}

#[cfg(feature = "metrics")]
fn measure(notice: &Notice) {
    use metrics::{counter, histogram};

    let ended = |outcome: &'static str| counter!("queue_outcomes_total", "outcome" => outcome).increment(1);
    match notice {
        Notice::Started { lane, waited, .. } => {
            histogram!("queue_wait_seconds", "lane" => lane.to_string()).record(*waited)
        }
        Notice::Finished { result, took, .. } => {
            histogram!("queue_run_seconds", "result" => result.name()).record(*took)
        }
        Notice::Injected { .. } => counter!("queue_steers_total").increment(1),
        Notice::Summarized(_) => counter!("queue_summarized_total").increment(1),
        Notice::Aborting { reason, .. } => counter!("queue_aborts_total", "reason" => reason.name()).increment(1),
        Notice::Abandoned(_) => counter!("queue_abandoned_total").increment(1),
        Notice::Paused { .. } => counter!("queue_rate_limits_total").increment(1),
        Notice::Diagnostic(found) => counter!("queue_diagnostics_total", "state" => found.health.name()).increment(1),
        Notice::Lapsed { .. } => counter!("queue_lapsed_questions_total").increment(1),
        Notice::NotDelivered { .. } => counter!("queue_failed_deliveries_total").increment(1),
        Notice::Done { result, .. } => ended(result.name()),
        Notice::Dropped { reason, .. } => ended(reason.name()),
        Notice::Deferred(_) => ended(Outcome::Deferred.name()),
        Notice::Interrupted(_) => ended(Outcome::Interrupted.name()),
        _ => {}
    }
}
