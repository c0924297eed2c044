//! A store in memory, which outlives a script's restarts.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use queue_core::store::{Changes, Fact, FactKey, Log, Logged, Recall, Snapshot, Standing, StoredId, StoredRun, Write};
use queue_core::{Delivery, ItemId, Message, Reply, ReplyId, RunId};

#[derive(Debug, Default)]
pub struct Disk {
    messages: BTreeMap<ItemId, (Arc<Message>, Standing)>,
    runs: BTreeMap<RunId, StoredRun>,
    replies: BTreeMap<ReplyId, (Arc<Reply>, Delivery)>,
    facts: BTreeMap<FactKey, Fact>,
    ids: BTreeMap<u64, Arc<StoredId>>,
    ended: BTreeSet<ItemId>,
}

fn write<K: Ord + Copy, B, S: Clone>(table: &mut BTreeMap<K, (Arc<B>, S)>, writes: &BTreeMap<K, Write<B, S>>) {
    for (&key, write) in writes {
        match write {
            Write::Put(body, state) => _ = table.insert(key, (body.clone(), state.clone())),
            Write::Update(state) => _ = table.entry(key).and_modify(|row| row.1 = state.clone()),
            Write::Delete => _ = table.remove(&key),
        }
    }
}

fn replace<K: Ord + Clone, V: Clone>(table: &mut BTreeMap<K, V>, values: &BTreeMap<K, Option<V>>) {
    for (key, value) in values {
        match value {
            Some(value) => table.insert(key.clone(), value.clone()),
            None => table.remove(key),
        };
    }
}

impl Disk {
    /// Whether a commit has ever recorded that message's outcome.
    pub fn has_ended(&self, item: ItemId) -> bool {
        self.ended.contains(&item)
    }

    pub fn has_message(&self, item: ItemId) -> bool {
        self.messages.contains_key(&item)
    }

    /// How many messages, runs and replies it has.
    pub fn rows(&self) -> usize {
        self.messages.len() + self.runs.len() + self.replies.len()
    }

    /// No script reads the log of answers, so it is not kept.
    pub(super) fn apply(&mut self, changes: &Changes) {
        write(&mut self.messages, &changes.messages);
        write(&mut self.replies, &changes.replies);
        replace(&mut self.runs, &changes.runs);
        replace(&mut self.facts, &changes.facts);
        self.ended.extend(changes.ids.iter().map(|logged| logged.record.item));
        // One that gave way may come again, so it leaves a notice and no id.
        let replies = changes.replies.keys().filter_map(|id| self.replies.get(id)).map(|(reply, _)| reply);
        let notices = replies.filter(|reply| reply.body.kind() == queue_core::Kind::Notice);
        let noticed = notices.flat_map(|notice| &notice.answers).map(|answered| answered.item);
        self.ended.extend(noticed.filter(|item| !self.messages.contains_key(item)));
        self.ids.extend(changes.ids.iter().map(|logged| (logged.number, logged.record.clone())));
        for forget in changes.forget.iter().filter(|forget| forget.log == Log::Ids) {
            let is_meant = |_: &u64, id: &mut Arc<StoredId>| forget.owner.is_none() || id.owner == forget.owner;
            self.ids.extract_if(..=forget.through, is_meant).for_each(drop);
        }
    }

    pub(super) fn recall(&self, recall: &Recall) -> Vec<StoredId> {
        let is_wanted = |id: &&Arc<StoredId>| recall.ids.iter().any(|key| (&key.0, &key.1) == (&id.session, &id.id));
        self.ids.range(..=recall.last_number).map(|(_, id)| id).filter(is_wanted).map(|id| (**id).clone()).collect()
    }

    pub(super) fn snapshot(&self, max_ids: u64) -> Snapshot {
        let newest = self.ids.iter().rev().take(max_ids.try_into().unwrap_or(usize::MAX));
        Snapshot {
            messages: self.messages.values().cloned().collect(),
            runs: self.runs.clone().into_iter().collect(),
            replies: self.replies.values().map(|(reply, delivery)| ((**reply).clone(), delivery.clone())).collect(),
            facts: self.facts.clone().into_iter().collect(),
            ids: newest.map(|(&number, id)| Logged { number, record: id.clone() }).collect(),
        }
    }
}
