//! Runs turns and tasks, one after another on one tokio task for as long as the core hands it the next.

use std::fmt::Display;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use futures_util::FutureExt;
use queue_core::Ending;

use super::Runner;
use crate::driver::{Control, Driver, Job, RunOutput, telemetry};
use crate::reply::Produced;
use crate::store::codec::AnswerCodec;
use crate::task::{TaskBody, TaskOutput};
use crate::{AbortReason, Failure, Run, Shareable, Turn};

/// Runs the host's code, or drops its values, where a panic must not cost the next run.
fn contain<T, E>(work: impl FnOnce() -> T) -> Result<T, Failure<E>> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| Failure::panic(&*panic))
}

/// Polls the future that `start` makes to its end, through panics, unless the run is abandoned. It is gone on return.
async fn drive<P, T, E, Fut>(run: &Control<P>, start: impl FnOnce() -> Fut) -> Result<T, Failure<E>>
where
    Fut: Future<Output = Result<T, E>>,
{
    let span = telemetry::span(run);
    let mut work = pin!(Some(contain(|| span.in_scope(start))?));
    let result = poll_fn(|cx| {
        let work = work.as_mut().as_pin_mut().expect("it is dropped only afterwards");
        if let Poll::Ready(result) = contain(|| span.in_scope(|| work.poll(cx)))? {
            return Poll::Ready(result.map_err(Failure::Error));
        }
        let mut signals = run.signals.lock();
        if signals.is_abandoned {
            return Poll::Ready(Err(Failure::Aborted(signals.abort.unwrap_or(AbortReason::Shutdown))));
        }
        signals.poller.get_or_insert_with(|| cx.waker().clone());
        Poll::Pending
    })
    .await;
    let _ = contain::<_, ()>(|| work.set(None));
    result
}

/// How a run says that it has ended. A failure is logged.
fn ending<P, T, E: Display + 'static>(run: &Control<P>, result: &Result<T, Failure<E>>) -> Ending {
    let Err(failure) = result else { return Ending::Completed };
    let signals = run.signals.lock();
    let asked = if signals.is_unseen { Some(Ending::NotStarted) } else { signals.pauses.standing() };
    let is_aborted = signals.abort.is_some();
    drop(signals);
    if !is_aborted {
        let _ = contain::<_, ()>(|| telemetry::failed(run, failure));
    }
    asked.unwrap_or(Ending::Failed)
}

async fn run_task<P: Shareable>(run: Run<P>, body: TaskBody<P>) -> (Ending, RunOutput) {
    let control = run.control.clone();
    let result = drive(&control, || body(run)).await;
    let ending = ending(&control, &result);
    (ending, RunOutput { value: Arc::new(TaskOutput::new(Some(result))), bytes: 0, is_blank: false })
}

impl<A, Fut, P: Shareable, R: Shareable, E: Shareable + Display> Runner<A, P, R, E>
where
    A: Fn(Turn<P>) -> Fut + Shareable,
    Fut: Future<Output = Result<R, E>> + Send + 'static,
{
    pub(super) async fn run_while_given(self: Arc<Self>, driver: Arc<Driver<P>>, mut control: Arc<Control<P>>) {
        loop {
            let run = Run { driver: driver.clone(), control: control.clone() };
            let (ending, output) = match &control.job {
                Job::Turn { batch, stale_preview, .. } => {
                    if let Some((stale_run, pieces)) = *stale_preview {
                        Box::pin(self.withdraw_stale_preview(stale_run, pieces, &batch.all()[0])).await;
                    }
                    let result = drive(&control, || (self.agent)(Turn { run })).await;
                    self.conclude_turn(&control, result)
                }
                Job::Task { body, .. } => {
                    let body = body.lock().take().and_then(|body| body.downcast().ok());
                    Box::pin(run_task(run, *body.expect("a task's body is taken once"))).await
                }
            };
            let jobs = driver.finish(&control, ending, Some(output));
            let _ = contain::<_, ()>(|| drop(control));
            if let Some((reply, attempt)) = jobs.delivery {
                let mut delivery = Box::pin(self.clone().attempt(driver.clone(), reply, attempt));
                // A delivery that needs no waiting needs no task either.
                if let Ok(None) = contain::<_, ()>(|| delivery.as_mut().now_or_never()) {
                    driver.runtime.spawn(delivery);
                }
            }
            let Some(next) = jobs.run else { return };
            control = next;
            tokio::task::coop::consume_budget().await;
        }
    }

    fn conclude_turn(&self, run: &Control<P>, result: Result<R, Failure<E>>) -> (Ending, RunOutput) {
        let ending = ending(run, &result);
        let size = || match &result {
            Ok(answer) => AnswerCodec::size(self.answers, answer),
            Err(failure) => failure.to_string().len(),
        };
        let makes_replies = self.hooks.deliver.is_some() || self.hooks.posted.is_some();
        let bytes = if makes_replies { contain::<_, ()>(size).unwrap_or(0) } else { 0 };
        let preview = self.hooks.stream.as_ref().and_then(|_| run.preview());
        // Without a codec, the size of an answer says nothing of its text.
        let text_bytes = if self.answers.is_some() || result.is_err() { bytes } else { usize::MAX - 1 };
        (ending, Produced { result, data: None, preview }.into_output(bytes, text_bytes))
    }
}
