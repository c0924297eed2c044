//! JSON-RPC 2.0: carries out requests and batches, and writes their answers.

mod context;
mod request;

use axum::body::Bytes;
pub(crate) use context::{Context, Cut};
use futures_util::future::join_all;
pub(crate) use request::{Body, Call, Params};
use serde::Serialize;
use tokio::sync::SemaphorePermit;

use crate::api::{Error, Repeat, Role};
use crate::methods;

/// An answer's text, which is written straight into the response.
pub(crate) type Out = Vec<u8>;

pub(crate) fn write(out: &mut Out, value: &impl Serialize) {
    serde_json::to_writer(out, value).expect("it is plain data");
}

/// `id` is JSON.
pub(crate) fn failure(id: &[u8], error: &Error) -> Out {
    let mut out = opening(id, "error");
    write(&mut out, error);
    out.push(b'}');
    out
}

fn opening(id: &[u8], member: &str) -> Out {
    let mut out = Vec::with_capacity(256);
    for part in [br#"{"jsonrpc":"2.0","id":"#, id, b",\"", member.as_bytes(), b"\":"] {
        out.extend_from_slice(part);
    }
    out
}

/// Takes the token's permits now. The future gives what to send back, unless there were only notifications.
/// The calls of a batch begin in order.
pub(crate) fn handle<'a>(context: &'a Context, body: Body) -> impl Future<Output = Option<Bytes>> + Send + use<'a> {
    let admit = |call: Call| {
        let is_turn_wait = call.asks.as_ref().is_ok_and(|(method, _)| method.is_turn_wait());
        let caller = &context.caller;
        let permits = if is_turn_wait && caller.grant.role != Role::User { &caller.turn_waits } else { &caller.calls };
        (call, permits.try_acquire().ok())
    };
    let (single, batch) = match body {
        Body::Single(call) => (Some(admit(call)), Vec::new()),
        Body::Batch(calls) => (None, calls.into_iter().map(admit).collect()),
    };
    async move {
        if let Some((call, permit)) = single {
            return answer(context, call, permit).await;
        }
        let answers = join_all(batch.into_iter().map(|(call, permit)| answer(context, call, permit))).await;
        let answers: Vec<_> = answers.into_iter().flatten().collect();
        let joined = [b"[".as_slice(), &answers.join(&b','), b"]"].concat();
        (!answers.is_empty()).then(|| context.caller.bytes.hold(joined.len()).with(joined))
    }
}

async fn answer(context: &Context, call: Call, permit: Option<SemaphorePermit<'_>>) -> Option<Bytes> {
    let Call { id, asks } = call;
    let mut out = opening(id.as_deref().unwrap_or_default(), "result");
    let check_room = || {
        if context.caller.bytes.room() > 0 {
            Ok(())
        } else {
            Err(Error::busy("answers that this token has yet to read"))
        }
    };
    let result = async {
        let (method, params) = asks?;
        permit.as_ref().ok_or_else(|| Error::busy("calls in flight for this token"))?;
        // A take that nobody hears the answer to would hold a turn that nobody runs.
        if id.is_none() && method.name.contains(".take") {
            return Ok(());
        }
        let call = async {
            check_room()?;
            methods::call(context, method, params, &mut out).await
        };
        if method.is_list() { context.caller.lists.keep(Box::pin(call)).await } else { call.await }?;
        match method.repeat {
            // A queue that has closed has let go of all that it knew.
            Repeat::Reads if !method.waits && context.app.is_closed() => Err(Error::unavailable("it has closed")),
            Repeat::Reads => check_room(),
            _ => Ok(()),
        }
    };
    let result = result.await.map_err(|error| context.explain(error));
    let id = id?;
    match result {
        Ok(()) => out.push(b'}'),
        Err(error) => out = failure(&id, &error),
    }
    Some(context.caller.bytes.hold(out.len()).with(out))
}
