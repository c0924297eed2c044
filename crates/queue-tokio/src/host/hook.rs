//! Wraps a callback so that it has its state, and so that its errors and panics become values.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use queue_core::Retry;

use crate::{Delivered, Reply, Shareable};

pub(crate) type Hook<A, T> = Box<dyn Fn(A) -> BoxFuture<'static, T> + Send + Sync>;

const PANICKED: &str = "it panicked";

/// Its value, or `None` if it panics before or while it is polled.
fn call<Fut: Future>(begin: impl FnOnce() -> Fut) -> impl Future<Output = Option<Fut::Output>> {
    AssertUnwindSafe(async move { begin().await }).catch_unwind().map(Result::ok)
}

/// `read` is given what the callback returns, or `None` if it panics.
pub(crate) fn contained<S: Shareable, A: Send + 'static, Fut: Future + Send + 'static, T: 'static>(
    state: Arc<S>,
    callback: impl Fn(Arc<S>, A) -> Fut + Shareable,
    read: impl Fn(Option<Fut::Output>) -> T + Copy + Shareable,
) -> Hook<A, T> {
    let shared = Arc::new((state, callback));
    Box::new(move |argument| {
        let shared = shared.clone();
        Box::pin(call(move || (shared.1)(shared.0.clone(), argument)).map(read))
    })
}

/// It says whether it succeeded, and logs why not.
pub(crate) fn logged<S: Shareable, A: Send + 'static, Fut: Future<Output: Delivered> + Send + 'static>(
    name: &'static str,
    state: Arc<S>,
    callback: impl Fn(Arc<S>, A) -> Fut + Shareable,
) -> Hook<A, bool> {
    contained(state, callback, move |returned| {
        let Some(error) = returned.map_or(Some(PANICKED.to_owned()), |returned| returned.error()) else { return true };
        tracing::error!(name: "callback.failed", target: "queue", { callback = name, ?error }, "callback.failed");
        false
    })
}

pub(crate) fn delivery<S: Shareable, P: Shareable, R: Shareable, E: Shareable, Fut>(
    state: Arc<S>,
    deliver: impl Fn(Arc<S>, Reply<P, R, E>) -> Fut + Shareable,
) -> Hook<Reply<P, R, E>, Option<(Retry, String)>>
where
    Fut: Future<Output: Delivered> + Send + 'static,
{
    let judged = move |state, reply: Reply<P, R, E>| {
        // Its error is still alive here, and so is what that asks for.
        deliver(state, reply.clone()).map(move |returned| returned.error().map(|cause| (reply.retry(), cause)))
    };
    contained(state, judged, |failure| failure.unwrap_or_else(|| Some((Retry::Backoff, PANICKED.to_owned()))))
}
