//! Messages that a shutdown has left in the store for the next start. Until the queue closes they can be cancelled.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{Message, Name};

type Tagged<P, T> = (Arc<Message<P>>, T);

#[derive(Debug)]
pub(crate) struct Deferred<P, T>(BTreeMap<Name, Vec<Tagged<P, T>>>);

impl<P, T> Deferred<P, T> {
    pub(crate) fn new() -> Self {
        Self(BTreeMap::new())
    }

    pub(crate) fn push(&mut self, message: Arc<Message<P>>, tag: T) {
        self.0.entry(message.session.clone()).or_default().push((message, tag));
    }

    pub(crate) fn sessions(&self) -> Vec<Name> {
        self.0.keys().cloned().collect()
    }

    pub(crate) fn in_session(&self, session: &str) -> impl Iterator<Item = &Message<P>> + use<'_, P, T> {
        self.0.get(session).into_iter().flatten().map(|(message, _)| &**message)
    }

    pub(crate) fn extract(&mut self, session: &str, wanted: impl Fn(&Message<P>) -> bool) -> Vec<Tagged<P, T>> {
        let Some(messages) = self.0.get_mut(session) else { return Vec::new() };
        messages.extract_if(.., |(message, _)| wanted(message)).collect()
    }
}
