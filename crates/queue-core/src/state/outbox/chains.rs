//! The order of replies: those of one session and route form a chain, of which only the first may go out.

use std::collections::VecDeque;
use std::sync::Arc;

use ahash::RandomState;
use hashbrown::HashTable;

use crate::state::is_oversized;
use crate::{Message, Reply, ReplyId};

/// The hash of a reply's session and route, which is kept so that it is worked out once.
#[derive(Clone, Copy, Debug)]
pub(super) struct ChainHash(u64);

#[derive(Debug)]
struct Chain<P> {
    hash: u64,
    first: Arc<Reply<P>>,
    behind: VecDeque<Arc<Reply<P>>>,
}

#[derive(Debug)]
pub(super) struct Chains<P> {
    table: HashTable<Chain<P>>,
    hasher: RandomState,
}

fn goes_with<P>(to: &Message<P>) -> impl Fn(&Chain<P>) -> bool {
    move |chain| {
        let first = &*chain.first.to;
        std::ptr::eq(first, to) || (first.session == to.session && first.route() == to.route())
    }
}

impl<P> Chains<P> {
    pub(super) fn new() -> Self {
        Self { table: HashTable::new(), hasher: RandomState::new() }
    }

    pub(super) fn len(&self) -> usize {
        self.table.len()
    }

    /// The first of the chain that `reply` is in.
    pub(super) fn first_with(&self, ChainHash(hash): ChainHash, reply: &Reply<P>) -> Option<ReplyId> {
        self.table.find(hash, goes_with(&reply.to)).map(|chain| chain.first.id)
    }

    /// The chain that a reply to `to` would be in.
    pub(super) fn of(&self, to: &Message<P>) -> impl Iterator<Item = ReplyId> + use<'_, P> {
        let chain = self.table.find(self.hash(to).0, goes_with(to));
        chain.into_iter().flat_map(|chain| [&chain.first].into_iter().chain(&chain.behind)).map(|reply| reply.id)
    }

    pub(super) fn push(&mut self, ChainHash(hash): ChainHash, reply: Arc<Reply<P>>) {
        match self.table.find_mut(hash, goes_with(&reply.to)) {
            Some(chain) => chain.behind.push_back(reply),
            None => {
                self.table
                    .insert_unique(hash, Chain { hash, first: reply, behind: VecDeque::new() }, |chain| chain.hash);
            }
        }
    }

    /// Takes a reply out of its chain, and gives the one that is first because of that.
    pub(super) fn remove(&mut self, ChainHash(hash): ChainHash, reply: &Reply<P>) -> Option<ReplyId> {
        let mut entry = self.table.find_entry(hash, goes_with(&reply.to)).ok()?;
        let chain = entry.get_mut();
        if chain.first.id != reply.id {
            let index = chain.behind.iter().position(|other| other.id == reply.id)?;
            chain.behind.remove(index);
            return None;
        }
        if let Some(next) = chain.behind.pop_front() {
            chain.first = next;
            return Some(chain.first.id);
        }
        entry.remove();
        if is_oversized(self.table.len(), self.table.capacity()) {
            self.table.shrink_to(self.table.len() * 2, |chain| chain.hash);
        }
        None
    }

    pub(super) fn hash(&self, to: &Message<P>) -> ChainHash {
        ChainHash(self.hasher.hash_one((&to.session, to.route())))
    }
}
