//! Checks each action against what is known, and takes it in.

use std::sync::Arc;

use queue_cli::sim::{Happening, RunStep, Step};
use queue_core::store::Held;
use queue_core::{
    AbortReason, Action, Activity, Admission, Batch, Change, CommandReply, DropReason, Handover, Health, ItemId,
    Message, Name, Outcome, ReplyKind, Requester, RunId, RunResult, Scope, Time, Update, Work,
};

use super::{Item, Model, Place, Run};
use crate::simulate::trial::{Checked, check};

impl Model {
    pub(crate) fn observe(&mut self, step: &Step, &Happening { at, ref action }: &Happening) -> Checked {
        if let Some(run) = action.notice().and_then(|notice| notice.run()).and_then(|run| self.runs.get_mut(&run)) {
            let is_progress = matches!(action, Action::Seam { .. } | Action::ChildGone { .. });
            run.last_progress = if is_progress { at } else { run.last_progress };
        }
        match *action {
            Action::Arrived { admission: Admission::Command | Admission::Refused(_), .. } => {}
            Action::Arrived { ref work, .. } => self.accept(work, at)?,
            Action::StartTurn { run, ref batch, .. } => {
                self.start(run, batch.all()[0].item(), at)?;
                self.hand_over(run, batch, Handover::Seam, at)?;
            }
            Action::StartTask { run, ref task, .. } => {
                self.start(run, task.item(), at)?;
                self.item(task.item()).place = Place::InRun(run);
            }
            Action::Inject { run, ref batch, handover } => {
                check!("M1", !self.runs[&run].is_aborted, "run {run} is steered while it is being aborted");
                self.hand_over(run, batch, handover, at)?;
            }
            Action::Update { item, update: Update::SteeredIn(run), .. } => self.item(item).place = Place::InRun(run),
            Action::Return(ref message) => {
                let item = self.item(message.item());
                let was_in_run = matches!(item.place, Place::InRun(_));
                item.retries += u8::from(was_in_run);
                let may_retry = !was_in_run || std::mem::take(&mut item.is_due_a_retry);
                check!("P3", may_retry, "{} is to reach the agent again", message.item());
                (item.place, item.is_answer) = (Place::Waiting, false);
            }
            Action::Summarize(ref message) => self.item(message.item()).ordered_as = None,
            Action::Doing { run, activity } => {
                self.has_run_resumed |= self.run(run).activity == Activity::Person;
                self.run(run).activity = activity;
                self.run(run).has_acted |= activity == Activity::Tool;
            }
            Action::Abort { run, reason } => self.abort(step, run, reason, at)?,
            Action::Abandon { run } => check!("C4", self.runs[&run].is_aborted, "run {run} is abandoned with no abort"),
            Action::ChildGone { run, was_last: true } => {
                self.has_run_resumed = true;
                check!("L4", !self.has_children(run), "run {run} resumes beside a child")
            }
            Action::Finished { run, result, .. } => self.finish(step, run, result)?,
            Action::Pause { scope, duration, .. } => {
                let lead = &self.items[&self.last_lead.expect("a pause follows a finish")];
                let name = [lead.session.clone(), lead.group.clone(), Some(lead.lane.clone())][scope as usize].clone();
                self.pauses.insert((Scope::name(scope), name.unwrap_or_default()), at + duration);
            }
            Action::End { ref work, tag, ref outcome, .. } => {
                check!("P2", tag.is_none_or(|tag| tag == work.item()), "{} ends with another's tag", work.item());
                self.end(step, work, outcome, at)?;
            }
            Action::Command { ref to, ref reply } => self.reply(step, to.as_deref(), reply)?,
            Action::Forget { ref session, .. } => {
                let is_gone = self.runs.values().all(|run| self.items[&run.lead].session.as_ref() != Some(session));
                check!("reset", is_gone, "{session} is forgotten while a run can still write to it");
            }
            Action::Diagnostic(ref found) if found.health == Health::Stuck => self.settle(found.run),
            _ => {}
        }
        Ok(())
    }

    fn item(&mut self, item: ItemId) -> &mut Item {
        self.items.get_mut(&item).expect("an action names an item that has no outcome")
    }

    fn run(&mut self, run: RunId) -> &mut Run {
        self.runs.get_mut(&run).expect("an action names an active run")
    }

    fn accept(&mut self, work: &Work, at: Time) -> Checked {
        let item = self.item(work.item());
        item.place = Place::Waiting;
        match work {
            Work::Task(task) => {
                (item.parent, item.is_child) = (task.parent(), task.parent().is_some());
                (item.owner, item.group) = (task.owner().map(Name::from), task.group().map(Name::from));
                item.is_background &= !item.is_child;
                if let Some(parent) = task.parent() {
                    self.run(parent).has_acted = true;
                }
            }
            Work::Message(message) => {
                item.has_own_mode = message.overrides().mode.is_some();
                item.ordered_as = message.overrides().mode.or(item.ordered_as);
                self.lent.push(Arc::downgrade(message));
                return self.remember(message, at);
            }
        }
        Ok(())
    }

    fn remember(&mut self, message: &Message, at: Time) -> Checked {
        if let Some((first, arrived)) = self.ids.insert(id_of(message), (message.item(), at)) {
            let is_old = at >= arrived + self.settings.duplicate_window && !self.is_open(first);
            check!("O5", first == message.item() || is_old || self.may_forget_ids, "{first} gets in again");
        }
        Ok(())
    }

    fn is_open(&self, item: ItemId) -> bool {
        self.items
            .get(&item)
            .is_some_and(|item| matches!(item.place, Place::Waiting | Place::Pushed(_) | Place::InRun(_)))
    }

    fn start(&mut self, run: RunId, lead: ItemId, at: Time) -> Checked {
        let item = &self.items[&lead];
        let lineage: Vec<_> =
            std::iter::successors(item.parent, |run| self.items[&self.runs[run].lead].parent).collect();
        if item.session.is_some() {
            let mut holders = self.runs.iter().filter(|(_, run)| self.items[&run.lead].session == item.session);
            check!("P1", holders.all(|(id, _)| lineage.contains(id)), "run {run} overlaps another in its session");
            check!(
                "W1",
                !self.lingering.values().any(|held| *held == item.session),
                "run {run} overlaps a lingering one"
            );
        }
        // A task needs no commit, so it can be announced ahead of a turn that got its slot first. The turn must fit
        // among the runs before it, and there must be a slot for each, if only a lent one.
        let later = self.runs.split_off(&run);
        let is_over_cap = self.is_lane_full(item) || self.is_total_full(item) || self.is_group_full(item);
        self.runs.extend(later);
        let is_over_cap = is_over_cap || self.are_all_slots_working(item);
        check!("P1", !is_over_cap || (self.has_store && self.has_run_resumed), "run {run} starts beyond a cap");
        check!("P3", item.place == Place::Waiting, "{lead} starts and was not waiting");
        check!("pause", !self.is_paused(item, at) && !self.is_held(item), "run {run} starts though paused or held");
        check!("C6", item.is_child || !self.is_shut_down, "run {run} starts though closed");
        check!(
            "L4",
            item.parent.is_none_or(|parent| !self.runs[&parent].is_aborted),
            "{lead} starts for an aborted parent"
        );
        self.runs.insert(
            run,
            Run { lead, activity: Activity::Other, is_aborted: false, has_acted: false, last_progress: at },
        );
        Ok(())
    }

    fn hand_over(&mut self, run: RunId, batch: &Batch, handover: Handover, at: Time) -> Checked {
        let lead = &self.items[&self.runs[&run].lead];
        for message in batch.all().iter().chain(batch.superseded()).filter(|_| handover != Handover::Answer) {
            let is_alike = Some(message.route()) == lead.route.as_ref()
                && message.owner() == lead.owner.as_deref()
                && message.requester().is_guest() == lead.is_guest;
            check!(
                "P4",
                is_alike && lead.session.as_deref() == Some(message.session()),
                "run {run} mixes routes or owners"
            );
        }
        for message in batch.all() {
            let (id, item) = (message.item(), &self.items[&message.item()]);
            let is_pending_answer = handover == Handover::Answer && item.place == Place::Pushed(run);
            check!("P3", item.place == Place::Waiting || is_pending_answer, "{id} reaches the agent twice");
            check!("hold", is_pending_answer || !self.is_held(item), "{id} reaches the agent though held");
            let limit = message.expiry().or(self.settings.expire_after).filter(|_| !is_pending_answer);
            check!("expiry", limit.is_none_or(|limit| at <= item.arrived + limit), "{id} is answered late");
            let is_ahead = |other: &Item| {
                (other.place, other.ordered_as) == (Place::Waiting, item.ordered_as)
                    && (&other.session, &other.route, &other.owner) == (&item.session, &item.route, &item.owner)
                    && (other.is_guest, &other.lane) == (item.is_guest, &item.lane)
            };
            let is_ordered = item.ordered_as.is_some() && handover != Handover::Answer;
            check!("P3", !is_ordered || !self.items.range(..id).any(|(_, other)| is_ahead(other)), "{id} overtakes");
            let item = self.item(id);
            item.place = if handover == Handover::Push { Place::Pushed(run) } else { Place::InRun(run) };
            item.is_answer = handover == Handover::Answer;
            item.ordered_as = item.ordered_as.filter(|_| is_ordered);
        }
        Ok(())
    }

    fn abort(&mut self, step: &Step, id: RunId, reason: AbortReason, at: Time) -> Checked {
        let run = &self.runs[&id];
        let may_outrank =
            reason == AbortReason::Reset || (self.is_shut_down && self.has_store && reason.was_requested());
        check!("C4", !run.is_aborted || may_outrank, "run {id} is aborted twice");
        if reason.was_requested() {
            check!("C1", may_cancel(step, &self.items[&run.lead]), "run {id} is aborted by someone who may not");
        } else if reason == AbortReason::Stalled {
            let limits = &self.settings.watchdog;
            let limit = if run.activity == Activity::Tool { limits.tool_abort_after } else { limits.abort_after };
            let is_waiting = run.activity == Activity::Person || self.has_children(id);
            check!(
                "watchdog",
                limits.enabled && !is_waiting && at - run.last_progress >= limit,
                "run {id} was healthy"
            );
        }
        self.run(id).is_aborted = true;
        Ok(())
    }

    fn finish(&mut self, step: &Step, id: RunId, result: RunResult) -> Checked {
        let run = self.runs.remove(&id).expect("a run finishes once");
        self.last_lead = Some(run.lead);
        check!("C4", run.is_aborted == matches!(result, RunResult::Aborted(_)), "run {id} {result}");
        let (session, parent) = (self.items[&run.lead].session.clone(), self.items[&run.lead].parent);
        if matches!(step, Step::Run(_, RunStep::Finish { lingering: true, .. })) && self.subject == Some(id) {
            self.lingering.insert(id, session);
        }
        for item in self.items.values_mut() {
            if item.parent == Some(id) {
                item.parent = parent.filter(|_| item.place != Place::Waiting);
            }
            if item.place == Place::InRun(id) && result == RunResult::RateLimited {
                item.is_due_a_retry = !run.has_acted && !item.is_answer && item.route.is_some() && item.retries < 2;
            }
        }
        Ok(())
    }

    fn end(&mut self, step: &Step, work: &Work, outcome: &Outcome, at: Time) -> Checked {
        let id = work.item();
        let is_cancel = matches!(outcome, Outcome::Dropped(DropReason::Cancelled | DropReason::Reset));
        let item = self.items.remove(&id).filter(|item| item.place != Place::Deferred || is_cancel);
        let Some(mut item) = item else {
            return Err(crate::simulate::trial::Failure { rule: "P2", detail: format!("{id} ends twice") });
        };
        let is_unseen = matches!(item.place, Place::Arriving | Place::Waiting | Place::Deferred | Place::Pushed(_));
        let kept = match *outcome {
            Outcome::Ran { result: RunResult::Aborted(_), .. } if matches!(step, Step::Restart { .. }) => None,
            Outcome::Ran { run, .. } => {
                check!("P2", item.place == Place::InRun(run), "{id} was not in run {run}");

                check!("retry", !item.is_due_a_retry, "{id} fails though it could be tried again");
                None
            }
            Outcome::Dropped(reason) => {
                check!("P2", is_unseen, "{id} is dropped out of a run");
                self.check_drop(step, work, &item, reason, at)?;
                None
            }
            Outcome::Deferred => Some(Place::Deferred),
            Outcome::Interrupted if item.is_answer => None,
            Outcome::Interrupted => {
                self.reported.extend((self.is_shut_down || matches!(step, Step::Restart { .. })).then_some(id));
                Some(Place::Interrupted)
            }
            _ => work.message().map_or(Ok(None), |command| self.remember(command, at).map(|()| None))?,
        };
        if let Some(place) = kept {
            item.place = place;
            self.items.insert(id, item);
        }
        Ok(())
    }

    fn check_drop(&mut self, step: &Step, work: &Work, item: &Item, reason: DropReason, at: Time) -> Checked {
        let id = work.item();
        match (reason, work.message()) {
            (DropReason::Cancelled | DropReason::Superseded, _)
                if work.task().is_none_or(|task| task.parent().is_none()) =>
            {
                check!("C1", may_cancel(step, item), "{id} is dropped by someone who may not");
            }
            (DropReason::Expired, Some(message)) => {
                let limit = message.expiry().or(self.settings.expire_after);
                check!("expiry", limit.is_some_and(|limit| at >= item.arrived + limit), "{id} expires early");
            }
            (DropReason::Duplicate { original }, Some(message)) => {
                check!(
                    "O5",
                    self.ids.get(&id_of(message)).is_some_and(|first| first.0 == original || self.may_forget_ids),
                    "{id} is no duplicate"
                );
            }
            (DropReason::Full | DropReason::Store, Some(message)) if item.place != Place::Arriving => {
                check!("store", reason != DropReason::Store, "{id} was acknowledged, and is lost");
                self.ids.retain(|_, first| first.0 != message.item());
            }
            _ => {}
        }
        Ok(())
    }

    fn reply(&mut self, step: &Step, to: Option<&Message>, reply: &CommandReply) -> Checked {
        let Some(message) = to else { return Ok(()) };
        let (session, by) = (Name::from(message.session()), message.requester());
        let own_hold = if by.is_admin() { Held::Session } else { Held::Owner(message.owner().map(Name::from)) };
        match &reply.kind {
            ReplyKind::Stored(_) | ReplyKind::Cleared(_) => self.forget_modes(),
            ReplyKind::Held { .. } => _ = self.holds.insert((session, own_hold)),
            ReplyKind::Resumed { .. } => {
                self.holds.retain(|hold| hold.0 != session || !(by.is_admin() || hold.1 == own_hold))
            }
            ReplyKind::Changed(Change::MoveToFront | Change::SteerNow | Change::Edit(_), listed) => {
                let id = listed.waiting.subject.item;
                check!("C1", may_cancel(step, &self.items[&id]), "{id} is changed by someone who may not");
                self.item(id).ordered_as = None;
            }
            ReplyKind::Listed(all) => {
                let mut shown =
                    all.iter().filter(|listed| listed.text.is_some()).map(|listed| &listed.waiting.subject.owner);
                check!("C1", shown.all(|owner| owner.is_none() || owner.as_deref() == message.owner()), "a list leaks");
            }
            _ => {}
        }
        Ok(())
    }
}

fn id_of(message: &Message) -> (Name, queue_core::Route, Name) {
    (message.session().into(), message.route().clone(), message.id().unwrap_or_default().into())
}

fn may_cancel(step: &Step, item: &Item) -> bool {
    let by = match step {
        Step::Send { message, .. } => message.requester(),
        Step::Cancel { by, .. } | Step::Stop { by, .. } => by,
        Step::Reset { .. } => &Requester::ADMIN,
        _ => return false,
    };
    let is_theirs = by.owner_name() == item.owner.as_deref() || (item.route.is_some() && item.owner.is_none());
    (by.is_admin() || is_theirs) && (item.is_guest || !by.is_guest())
}
