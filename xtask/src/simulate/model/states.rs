//! Checks what the core says of itself after a step against what is known from outside.

use queue_cli::sim::Sim;
use queue_core::{Activity, ItemId, SessionStatus, Wait, WaitingItem};

use super::{Item, Model, Place};
use crate::simulate::trial::{Checked, check};

impl Model {
    /// An answer is with its run from its arrival, though the run receives it only once it has a slot.
    pub(crate) fn record_pending_answers(&mut self, sessions: &[SessionStatus]) {
        for run in sessions.iter().flat_map(|session| &session.runs) {
            if self.runs.get(&run.run).is_none_or(|known| known.activity != Activity::Person) {
                continue;
            }
            let is_waiting = |item: &&mut Item| item.place == Place::Waiting;
            for subject in &run.unconfirmed {
                if let Some(item) = self.items.get_mut(&subject.item).filter(is_waiting) {
                    (item.place, item.is_answer) = (Place::Pushed(run.run), true);
                }
            }
        }
    }

    pub(crate) fn check_state(&self, sim: &Sim, sessions: &[SessionStatus]) -> Checked {
        let (status, deadline) = (sim.machine().status(), sim.machine().next_deadline());
        let count = |place| self.items.values().filter(|item| item.place == place).count();
        check!("P2", count(Place::Arriving) == 0, "an arrival was neither accepted nor refused");
        let known = (count(Place::Waiting), self.runs.len(), self.lingering.len(), self.holds.len());
        let reported = (status.waiting, status.active, status.lingering, status.holds);
        check!("P2", known == reported, "waiting, active, lingering and holds are {known:?}, not {reported:?}");
        let is_idle = known.0 + known.1 + known.2 == 0;
        check!("P7", is_idle == sim.machine().is_idle(), "it is wrong about being idle");
        check!("C4", deadline.is_some() || self.runs.values().all(|run| !run.is_aborted), "an abort has no deadline");
        for session in sessions {
            let line: Vec<_> =
                session.waiting.iter().filter_map(|waiting| self.items.get(&waiting.subject.item)).collect();
            for WaitingItem { subject, reason, .. } in &session.waiting {
                let item = self.items.get(&subject.item).filter(|item| item.place == Place::Waiting);
                let is_true = item.is_some_and(|item| self.is_reason(*reason, item, &line, sim));
                check!("P5", is_true, "{subject} is said to wait for {reason}");
            }
        }
        for task in sim.machine().tasks().iter().filter(|task| task.subject.session.is_none()) {
            if let (queue_core::TaskState::Waiting(reason), Some(item)) =
                (task.state, self.items.get(&task.subject.item))
            {
                check!("P5", self.is_reason(reason, item, &[item], sim), "{task}, it is said");
            }
        }
        Ok(())
    }

    /// What holds up anything in the line may hold up what is behind it.
    fn is_reason(&self, reason: Wait, item: &Item, line: &[&Item], sim: &Sim) -> bool {
        let any = |holds: &dyn Fn(&Item) -> bool| line.iter().any(|other| holds(other));
        match reason {
            Wait::Steer(run) | Wait::Run(run) => {
                self.runs.get(&run).is_some_and(|r| self.items[&r.lead].session == item.session)
            }
            Wait::Lingering(run) => self.lingering.get(&run) == Some(&item.session),
            Wait::QuietWindow(until) => {
                sim.now() < until && sim.machine().next_deadline().is_some_and(|at| at <= until)
            }
            Wait::LaneFull => any(&|other| self.is_lane_full(other)),
            Wait::LanePaused => {
                any(&|other| self.settings.lane_cap(&other.lane) == 0 || self.settings.max_total == Some(0))
            }
            Wait::TotalFull => any(&|other| self.is_total_full(other)),
            Wait::GroupFull => any(&|other| self.is_group_full(other)),
            Wait::Held => self.is_held(item),
            Wait::RateLimit(_) => {
                any(&|other| self.is_paused(other, sim.now())) && sim.machine().next_deadline().is_some()
            }
            Wait::Probe => !self.pauses.is_empty() && self.runs.values().any(|run| run.activity < Activity::Tool),
            Wait::Reset => self.runs.values().any(|run| run.is_aborted) || !self.lingering.is_empty(),
            _ => false,
        }
    }

    /// Messages that waited before a restart and wait after it are in the same order, with the same summaries.
    pub(crate) fn check_restored(&self, before: &[SessionStatus], after: &[SessionStatus]) -> Checked {
        let line = |session: &SessionStatus, other: &SessionStatus| -> Vec<(ItemId, bool)> {
            let is_in_both = |one: &&WaitingItem| other.waiting.iter().any(|two| one.subject == two.subject);
            session
                .waiting
                .iter()
                .filter(is_in_both)
                .map(|waiting| (waiting.subject.item, waiting.summarized))
                .collect()
        };
        for (old, new) in before
            .iter()
            .flat_map(|old| after.iter().filter(|new| new.session == old.session).map(move |new| (old, new)))
        {
            check!("store", line(old, new) == line(new, old), "the line of {} has changed", old.session);
        }
        Ok(())
    }

    pub(crate) fn check_all_ended(&self) -> Checked {
        let is_stored = |item: &&Item| matches!(item.place, Place::Deferred | Place::Interrupted);
        let (stored, open) = (self.items.values().filter(is_stored).count(), self.items.len());
        check!("P2", stored == open, "{} have no outcome", open - stored);
        let alive = self.lent.iter().filter(|message| message.strong_count() > 0).count();
        check!("P5", alive <= stored, "{alive} messages are still in memory");
        Ok(())
    }
}
