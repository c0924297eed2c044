//! The messages that a run is given at one time.

use std::sync::Arc;

use crate::state::{Earlier, Entry};
use crate::{ItemId, Message, Route, Work, prompt};

/// One or more messages of one session, route, owner and agent, lent to a run.
#[derive(Debug)]
pub struct Batch<P = ()>(Contents<P>);

#[derive(Debug)]
enum Contents<P> {
    /// A whole message with nothing more to say, which needs no allocation.
    One(Arc<Message<P>>),
    Any(Arc<Parts<P>>),
}

#[derive(Debug)]
struct Parts<P> {
    /// The summarized ones first.
    all: Vec<Arc<Message<P>>>,
    summarized: usize,
    omitted: u64,
    superseded: Option<Earlier<P>>,
}

impl<P> Batch<P> {
    /// Lends `entries`, which have the summarized ones first.
    pub(crate) fn lend<T>(entries: &[Entry<P, T>]) -> Self {
        if let [only] = entries
            && let Work::Message(message) = &only.work
            && only.superseded.is_none()
            && !only.is_summarized()
            && only.standing.omitted == 0
        {
            return Self::of(message.clone());
        }
        Self::gather(entries)
    }

    /// One whole message.
    pub(crate) fn of(message: Arc<Message<P>>) -> Self {
        Self(Contents::One(message))
    }

    fn gather<T>(entries: &[Entry<P, T>]) -> Self {
        Self(Contents::Any(Arc::new(Parts {
            all: entries.iter().filter_map(|entry| entry.work.message().cloned()).collect(),
            summarized: entries.iter().filter(|entry| entry.is_summarized()).count(),
            omitted: entries.iter().map(|entry| u64::from(entry.standing.omitted)).sum(),
            superseded: entries.iter().find_map(|entry| entry.superseded.clone()),
        })))
    }

    fn parts(&self) -> Option<&Parts<P>> {
        if let Contents::Any(parts) = &self.0 { Some(parts) } else { None }
    }

    /// The batch as text for a model. A single message is passed as it is.
    pub fn prompt(&self) -> String {
        prompt::render(self)
    }

    /// The whole messages, in order. A summary that takes a turn of its own has none.
    pub fn messages(&self) -> &[Arc<Message<P>>] {
        &self.all()[self.summarized().len()..]
    }

    /// The messages that overflow summarized, which the prompt gives one line each. Here they are whole.
    pub fn summarized(&self) -> &[Arc<Message<P>>] {
        self.parts().map_or(&[], |parts| &parts.all[..parts.summarized])
    }

    /// The summarized messages, then the whole ones. Never empty.
    pub fn all(&self) -> &[Arc<Message<P>>] {
        match &self.0 {
            Contents::One(only) => std::slice::from_ref(only),
            Contents::Any(parts) => &parts.all,
        }
    }

    /// The queue's numbers for [`all`](Self::all) of them.
    pub fn items(&self) -> impl Iterator<Item = ItemId> {
        self.all().iter().map(|message| message.item)
    }

    /// How many more messages were dropped because the summary was full.
    pub fn omitted(&self) -> u64 {
        self.parts().map_or(0, |parts| parts.omitted)
    }

    /// After an interrupt: the latest messages of this route and owner that it aborted or superseded,
    /// oldest first and at most `cap`. They are not in the prompt.
    pub fn superseded(&self) -> &[Arc<Message<P>>] {
        self.parts().and_then(|parts| parts.superseded.as_deref()).map_or(&[], Vec::as_slice)
    }

    /// The session's key.
    pub fn session(&self) -> &str {
        self.all()[0].session()
    }

    /// Where the answer goes.
    pub fn route(&self) -> &Route {
        self.all()[0].route()
    }

    /// Whose authority the messages carry.
    pub fn owner(&self) -> Option<&str> {
        self.all()[0].owner()
    }
}

impl<P> Clone for Batch<P> {
    fn clone(&self) -> Self {
        Self(match &self.0 {
            Contents::One(only) => Contents::One(only.clone()),
            Contents::Any(parts) => Contents::Any(parts.clone()),
        })
    }
}
