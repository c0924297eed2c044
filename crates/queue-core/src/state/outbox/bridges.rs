//! Bridges: what they have asked for, and which replies each of them holds.
//!
//! For each filter that bridges use there is a view, with the replies on offer that it admits. So a bridge never
//! looks through another's backlog, and while there are no bridges an offer costs nothing.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Connection, Reply, ReplyFilter, ReplyId, TakeId, TakeReplies};

/// Past this many views, those that nobody is waiting on are dropped. They are made again on demand.
const KEPT_VIEWS: usize = 256;

#[derive(Debug)]
struct View {
    offered: BTreeSet<ReplyId>,
    takes: BTreeSet<TakeId>,
}

#[derive(Debug, Default)]
pub(super) struct Bridges {
    views: BTreeMap<ReplyFilter, View>,
    takes: BTreeMap<TakeId, TakeReplies>,
    held: BTreeSet<(Connection, ReplyId)>,
    /// There is a new offer or request since they were last matched.
    pub(super) has_news: bool,
}

impl Bridges {
    /// `offered` gives all that is on offer for a filter.
    pub(super) fn ask(
        &mut self,
        id: TakeId,
        take: TakeReplies,
        offered: impl FnOnce(&ReplyFilter) -> BTreeSet<ReplyId>,
    ) {
        if self.views.len() >= KEPT_VIEWS && !self.views.contains_key(&take.filter) {
            self.views.retain(|_, view| !view.takes.is_empty());
        }
        let new = |filter: &ReplyFilter| View { offered: offered(filter), takes: BTreeSet::new() };
        self.views.entry(take.filter.clone()).or_insert_with_key(new).takes.insert(id);
        self.takes.insert(id, take);
        self.has_news = true;
    }

    pub(super) fn remove_take(&mut self, id: TakeId) -> Option<TakeReplies> {
        let take = self.takes.remove(&id)?;
        self.views.get_mut(&take.filter)?.takes.remove(&id);
        Some(take)
    }

    /// The oldest request that there is something for.
    pub(super) fn pop_servable(&mut self) -> Option<(TakeId, TakeReplies)> {
        let views = self.views.values().filter(|view| !view.offered.is_empty());
        let id = *views.filter_map(|view| view.takes.first()).min()?;
        self.remove_take(id).map(|take| (id, take))
    }

    pub(super) fn first_offered(&self, filter: &ReplyFilter) -> Option<ReplyId> {
        self.views.get(filter)?.offered.first().copied()
    }

    pub(super) fn offer<P>(&mut self, reply: &Reply<P>) {
        for (_, view) in self.views.iter_mut().filter(|(filter, _)| filter.admits(reply)) {
            view.offered.insert(reply.id);
            self.has_news = true;
        }
    }

    pub(super) fn unoffer(&mut self, reply: ReplyId) {
        for view in self.views.values_mut() {
            view.offered.remove(&reply);
        }
    }

    pub(super) fn hold(&mut self, connection: Connection, reply: ReplyId) {
        self.held.insert((connection, reply));
    }

    pub(super) fn let_go(&mut self, connection: Connection, reply: ReplyId) {
        self.held.remove(&(connection, reply));
    }

    pub(super) fn held_by(&self, connection: Connection) -> Vec<ReplyId> {
        let from_first = self.held.range((connection, ReplyId(std::num::NonZeroU64::MIN))..);
        from_first.take_while(|(other, _)| *other == connection).map(|&(_, reply)| reply).collect()
    }
}
