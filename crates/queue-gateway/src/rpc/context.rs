//! Who calls, and over what.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use queue_tokio::Queue;
use queue_tokio::remote::{Connection, Remote};

use crate::App;
use crate::access::Caller;
use crate::api::Error;
use crate::hub::Subscription;

/// How the queue's closing has cut a call short. The next leader can take it if it was `Untouched`, or is safe to repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cut {
    Untouched,
    MayHaveActed,
}

/// One WebSocket, or one HTTP request.
pub(crate) struct Context {
    pub(crate) app: Arc<App>,
    pub(crate) caller: Arc<Caller>,
    pub(crate) subscription: Option<Subscription>,
    connection: Connection,
    /// The queue has heard of the connection.
    is_known: AtomicBool,
    cut: Mutex<Option<Cut>>,
}

impl Context {
    pub(crate) fn new(app: Arc<App>, caller: Arc<Caller>) -> Self {
        let connection = Connection(app.last_connection.fetch_add(1, Ordering::Relaxed));
        Self { app, caller, subscription: None, connection, is_known: AtomicBool::new(false), cut: Mutex::new(None) }
    }

    pub(crate) fn number(&self) -> u64 {
        self.connection.0
    }

    pub(crate) fn queue(&self) -> &Queue {
        &self.app.queue
    }

    pub(crate) fn remote(&self) -> Remote<'_> {
        self.app.queue.remote()
    }

    /// For holding turns or replies. The queue is told when it closes.
    pub(crate) fn connection(&self) -> Connection {
        self.is_known.store(true, Ordering::Relaxed);
        self.connection
    }

    pub(crate) fn socket(&self) -> Result<&Subscription, Error> {
        self.subscription.as_ref().ok_or_else(|| Error::invalid_request("notifications need a WebSocket"))
    }

    pub(crate) fn cut(&self) -> Option<Cut> {
        *self.cut.lock()
    }

    pub(crate) fn note_cut(&self, how: Cut) {
        self.cut.lock().get_or_insert(how);
    }

    /// A queue that has closed knows no turn, reply or message any more, which must not pass for their being gone.
    pub(crate) fn explain(&self, error: Error) -> Error {
        match error.data.reason.as_str() {
            "shutdown" => {
                self.note_cut(if error.data.in_doubt { Cut::MayHaveActed } else { Cut::Untouched });
                error
            }
            "not_found" | "store" | "unavailable" if self.app.is_closed() => {
                self.note_cut(Cut::MayHaveActed);
                Error::unavailable("the gateway is restarting, or no longer leads").in_doubt()
            }
            _ => error,
        }
    }

    /// The same within a call whose other parts may have had their effect.
    pub(crate) fn explain_one_of_many(&self, error: Error) -> Error {
        let error = self.explain(error);
        self.cut.lock().iter_mut().for_each(|cut| *cut = Cut::MayHaveActed);
        error
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if *self.is_known.get_mut() {
            self.remote().disconnected(self.connection);
        }
    }
}
