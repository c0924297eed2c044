//! Whether a session's next turn of messages still has to wait for quiet.

use super::{SessionKey, Timer, timers::Timers};
use crate::{ItemId, Time};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Readiness {
    /// There is no next turn, or something else holds it back. It has yet to have its quiet window.
    #[default]
    NotYet,
    /// Only the quiet window holds the next turn back, or the next push.
    Quiet(Window),
    /// The next turn needs no quiet window, but its burst may still grow.
    Burst(Window),
    /// The next turn needs no window, whatever becomes first in the line.
    Ready,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Window {
    /// Since when nothing else has held the turn or push back.
    pub(crate) since: Time,
    pub(crate) until: Time,
    /// The message whose window it is.
    pub(crate) item: ItemId,
}

impl Readiness {
    pub(crate) fn needs_quiet(self) -> bool {
        matches!(self, Self::NotYet | Self::Quiet(_))
    }

    pub(crate) fn window(self) -> Option<Window> {
        match self {
            Self::Quiet(window) | Self::Burst(window) => Some(window),
            Self::NotYet | Self::Ready => None,
        }
    }

    /// The same, for a turn that something else holds back.
    pub(crate) fn without_window(self) -> Self {
        if self.needs_quiet() { Self::NotYet } else { Self::Ready }
    }

    /// The same, for a push, which always has its quiet window.
    pub(crate) fn for_push(self) -> Self {
        if self.needs_quiet() { self } else { Self::NotYet }
    }

    /// The one way to change it, which keeps the window's timer in step.
    pub(crate) fn set(&mut self, new: Self, key: SessionKey, timers: &mut Timers) {
        let old = std::mem::replace(self, new);
        if old.window() == new.window() {
            return;
        }
        if let Some(window) = old.window() {
            timers.clear(window.until, Timer::Window(window.item, key));
        }
        if let Some(window) = new.window() {
            timers.set(window.until, Timer::Window(window.item, key));
        }
    }
}
