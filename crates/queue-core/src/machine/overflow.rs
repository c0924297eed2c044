//! Keeps a session within its cap: who gives way, and the summaries.

use std::collections::BTreeSet;

use super::Machine;
use super::interrupt::supersedes;
use crate::state::SessionKey;
use crate::{Action, DropPolicy, DropReason, ItemId, Message, Name, Update};

/// How room is made once an arrival is in the line.
pub(super) struct Shedding {
    policy: DropPolicy,
    cap: usize,
    /// The owner who chose the cap or policy, and whose messages alone are counted.
    only: Option<Name>,
}

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    /// Decides before anything changes, since a refused arrival must have no other effect.
    pub(super) fn plan_overflow(
        &mut self,
        key: SessionKey,
        arrival: &Message<P>,
        interrupts: bool,
    ) -> Result<Shedding, DropReason> {
        let layers = self.resolver.layers_of(arrival);
        let (cap, policy) = (layers.cap(), layers.drop());
        let is_personal = layers.is_personal(cap.source) || layers.is_personal(policy.source);
        let only = arrival.requester().owner.clone().filter(|_| is_personal);
        let shedding = Shedding { policy: policy.value, cap: cap.value, only };
        if shedding.policy == DropPolicy::New && self.would_shed_itself(key, arrival, interrupts, &shedding) {
            return Err(DropReason::Full);
        }
        Ok(shedding)
    }

    /// The arrival is the newest of all, so under `new` it goes as soon as nobody has more waiting than its owner.
    fn would_shed_itself(&mut self, key: SessionKey, arrival: &Message<P>, interrupts: bool, plan: &Shedding) -> bool {
        let line = &mut self.sessions.change(key).line;
        let mut superseded = BTreeSet::new();
        if interrupts {
            let entries = line.iter().filter(|entry| entry.is_whole() && supersedes(arrival, entry));
            superseded.extend(entries.map(|entry| entry.burst_or_item()));
            // A burst counts for as long as any of it is left.
            for left in line.iter().filter(|entry| entry.is_whole() && !supersedes(arrival, entry)) {
                superseded.remove(&left.burst_or_item());
            }
        }
        let owner = arrival.requester().owner.as_ref();
        let tally = &line.tally().whole;
        let excess = (tally.count(plan.only.as_ref()) - superseded.len() + 1).saturating_sub(plan.cap);
        let own = tally.count_of(owner) - superseded.len() + 1;
        excess > 0 && (plan.only.is_some() || !tally.has_above(own, excess, owner))
    }

    pub(super) fn shed(&mut self, key: SessionKey, &Shedding { policy, cap, ref only }: &Shedding) {
        let only = only.as_ref();
        let mut has_summarized = false;
        while let whole = &self.sessions.change(key).line.tally().whole
            && whole.count(only) > cap
        {
            let victims = if policy == DropPolicy::New { whole.newest(only) } else { whole.oldest(only) };
            for item in victims {
                match policy {
                    DropPolicy::New => self.drop_victim(key, item, DropReason::Full),
                    DropPolicy::Old => self.drop_victim(key, item, DropReason::Overflow),
                    DropPolicy::Summarize => self.summarize(key, item),
                }
            }
            has_summarized = policy == DropPolicy::Summarize;
        }
        while has_summarized
            && let lines = &self.sessions.change(key).line.tally().summarized
            && lines.count(only) > cap
        {
            for item in lines.oldest(only) {
                self.drop_victim(key, item, DropReason::Overflow);
            }
        }
    }

    /// Makes a message the last line of its sender's summary, or the first of a new one in its own place.
    fn summarize(&mut self, key: SessionKey, item: ItemId) {
        let line = &mut self.sessions.change(key).line;
        let index = line.position(item).expect("the tally lists what is in the line");
        let place = line.end_of_summary(index);
        line.update(index, &mut self.cx, |entry| {
            entry.standing.summarized = true;
            entry.standing.burst = None;
        });
        self.cx.actions.extend(line[index].work.message().cloned().map(Action::Summarize));
        self.cx.emit(line[index].update(Update::Summarized));
        line.shift(index, place.unwrap_or(index), &mut self.cx);
    }

    fn drop_victim(&mut self, key: SessionKey, item: ItemId, reason: DropReason) {
        let line = &mut self.sessions.change(key).line;
        let index = line.position(item).expect("the tally lists what is in the line");
        let gone = line.remove(index, &mut self.cx);
        let omitted = gone.standing.omitted.saturating_add(gone.is_summarized().into());
        line.pass_on_omitted(&gone, omitted, &mut self.cx);
        self.drop_entry(gone, reason);
    }
}
