//! What the driver and one run's code share.

use std::any::Any;
use std::sync::Arc;
use std::task::Waker;

use parking_lot::Mutex;
use queue_core::{AbortReason, Activity, Batch, Ending, Handover, ReplyId, RunId, Task};
use tokio_util::sync::CancellationToken;

use super::preview::Preview;
use super::watched::Watched;
use crate::intent::Intents;

const ACTIVITIES: [Activity; 4] = [Activity::Other, Activity::Model, Activity::Tool, Activity::Person];

pub(crate) struct Control<P> {
    pub(crate) id: RunId,
    pub(crate) job: Job<P>,
    /// May be locked under the queue's lock, and never the other way round.
    pub(crate) signals: Watched<Signals<P>>,
}

/// What a run starts with.
pub(crate) enum Job<P> {
    Turn {
        batch: Batch<P>,
        attempt: u32,
        stale_preview: Option<(RunId, u32)>,
    },
    /// Whoever runs it takes the body out.
    Task {
        task: Arc<Task>,
        body: Mutex<Option<Box<dyn Any + Send>>>,
    },
}

impl<P> Job<P> {
    pub(crate) fn session(&self) -> Option<&str> {
        match self {
            Self::Turn { batch, .. } => Some(batch.session()),
            Self::Task { task, .. } => task.session(),
        }
    }

    pub(crate) fn owner(&self) -> Option<&str> {
        match self {
            Self::Turn { batch, .. } => batch.owner(),
            Self::Task { task, .. } => task.owner(),
        }
    }

    pub(crate) fn group(&self) -> Option<&str> {
        match self {
            Self::Turn { batch, .. } => batch.all()[0].group(),
            Self::Task { task, .. } => task.group(),
        }
    }

    pub(crate) fn lane(&self) -> &str {
        match self {
            Self::Turn { batch, .. } => batch.all()[0].lane(),
            Self::Task { task, .. } => task.lane(),
        }
    }
}

pub(crate) struct Signals<P> {
    /// Once the run has ended there always is one.
    pub(crate) abort: Option<AbortReason>,
    pub(crate) is_abandoned: bool,
    /// Its messages are to be tried again.
    pub(super) is_retried: bool,
    pub(crate) has_ended: bool,
    /// Its future is in this process, and has yet to be dropped.
    pub(super) has_future: bool,
    /// It has said that no model saw its messages.
    pub(crate) is_unseen: bool,
    /// What a worker has last said that it does.
    pub(crate) reported: Activity,
    guards: [u32; 4],
    /// Woken if the run is abandoned.
    pub(crate) poller: Option<Waker>,
    /// What it has been given and has yet to receive.
    pub(crate) inbox: Vec<(Batch<P>, Handover)>,
    pub(crate) preview: Option<Arc<Preview>>,
    pub(crate) last_said: Option<ReplyId>,
    /// What its errors ask for.
    pub(crate) pauses: Intents<Ending>,
    token: Option<CancellationToken>,
}

impl<P> Signals<P> {
    pub(super) fn end(&mut self) {
        self.has_ended = true;
        self.abort.get_or_insert(AbortReason::Ended);
    }

    pub(super) fn count_guards(&mut self, activity: Activity, change: i32) {
        let guards = &mut self.guards[activity as usize];
        *guards = guards.wrapping_add_signed(change);
    }

    pub(super) fn has_guards(&self) -> bool {
        self.guards != [0; 4]
    }

    /// The greatest activity that has a guard or has been reported.
    pub(super) fn activity(&self) -> Activity {
        let guarded = ACTIVITIES.into_iter().rfind(|&activity| self.guards[activity as usize] > 0);
        guarded.unwrap_or_default().max(self.reported)
    }

    /// Whether it has ended, and nothing of it goes on.
    pub(super) fn is_gone(&self) -> bool {
        self.has_ended && !self.has_future && !self.has_guards()
    }

    pub(crate) fn take_from_inbox(&mut self, wanted: impl Fn(Handover) -> bool) -> Option<Batch<P>> {
        let index = self.inbox.iter().position(|(_, handover)| wanted(*handover))?;
        Some(self.inbox.remove(index).0)
    }
}

impl<P> Control<P> {
    pub(super) fn new(id: RunId, job: Job<P>, has_future: bool) -> Self {
        let signals = Signals {
            abort: None,
            is_abandoned: false,
            is_retried: false,
            has_ended: false,
            has_future,
            is_unseen: false,
            reported: Activity::Other,
            guards: [0; 4],
            poller: None,
            inbox: Vec::new(),
            preview: None,
            last_said: None,
            pauses: Intents::default(),
            token: None,
        };
        Self { id, job, signals: Watched::new(signals) }
    }

    pub(crate) fn abort_reason(&self) -> Option<AbortReason> {
        self.signals.lock().abort
    }

    pub(crate) fn preview(&self) -> Option<Arc<Preview>> {
        self.signals.lock().preview.clone()
    }

    /// Made only when asked for, since most runs never need one.
    pub(crate) fn token(&self) -> CancellationToken {
        let mut signals = self.signals.lock();
        let token = signals.token.get_or_insert_default().clone();
        let is_aborted = signals.abort.is_some();
        drop(signals);
        if is_aborted {
            token.cancel();
        }
        token
    }

    /// Passes on what the driver has written to the signals.
    pub(crate) fn wake(&self) {
        let mut signals = self.signals.lock();
        let Signals { abort, is_abandoned, is_retried, has_ended, .. } = *signals;
        let token = abort.and_then(|_| signals.token.clone());
        let poller = signals.poller.take_if(|_| is_abandoned);
        let preview = signals.preview.clone();
        drop(signals);
        self.signals.notify();
        token.iter().for_each(CancellationToken::cancel);
        poller.into_iter().for_each(Waker::wake);
        match preview {
            // Nothing of it may reach the new conversation.
            Some(preview) if abort == Some(AbortReason::Reset) => preview.silence(),
            Some(preview) if has_ended => preview.end(is_retried),
            _ => {}
        }
    }
}
