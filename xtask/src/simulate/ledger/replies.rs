//! The ledger's account of replies and questions: P9, R2, R4, R8, Q2 and Q5.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use queue_cli::sim::{Happening, ReplyStep, RunStep, Sim, Step};
use queue_core::{
    Action, Admission, DropReason, Handover, ItemId, Kind, Message, Name, Outcome, Outlet, Question, Reply, ReplyId,
    Route, RunId, RunResult, Via,
};

use crate::simulate::traffic::CORRECTION;
use crate::simulate::trial::{Checked, check};

type Chat = (Name, Route);

#[derive(Debug)]
struct Asked {
    run: RunId,
    question: Question,
    /// Once it has been delivered, the number of the next message.
    answerable_from: Option<ItemId>,
    /// The run has received its answer or its lapse, or has ended.
    is_closed: bool,
}

#[derive(Debug, Default)]
pub(super) struct Replies {
    /// What each id has stood for.
    known: BTreeMap<ReplyId, (Chat, Kind)>,
    /// Those that an outcome has named, and that have yet to reach the host. Each with its session and owner.
    owed: BTreeMap<ReplyId, (Name, Option<Name>)>,
    under_way: BTreeMap<ReplyId, Chat>,
    /// Since the last restart.
    acknowledged: BTreeSet<ReplyId>,
    /// These go behind the others.
    resent: BTreeSet<ReplyId>,
    /// The host has seen them, or asked for them to be deleted.
    settled: BTreeSet<ReplyId>,
    /// What a reset or the clearing of an owner has deleted may still be named by outcomes that waited for a commit.
    wiped: Vec<(Option<Name>, Option<Name>, ItemId)>,
    asked: BTreeMap<ReplyId, Asked>,
    /// Messages since the last restart that could void a choice.
    corrections: Vec<(ItemId, Chat, Option<Name>)>,
    silent_runs: BTreeSet<RunId>,
}

fn chat_of(message: &Message) -> Chat {
    (message.session().into(), message.route().clone())
}

impl Replies {
    pub(super) fn attempts(&self) -> impl Iterator<Item = ReplyId> {
        self.under_way.keys().copied()
    }

    pub(super) fn unsaid(&self) -> usize {
        self.owed.len()
    }

    pub(super) fn before(&mut self, step: &Step, next_item: ItemId, sim: &Sim) {
        match step {
            &Step::Reply(reply, ReplyStep::Resend) => _ = self.resent.insert(reply),
            &Step::Reply(reply, ReplyStep::Delivered | ReplyStep::Seen) => {
                if let Some(asked) = self.asked.get_mut(&reply) {
                    asked.answerable_from.get_or_insert(next_item);
                }
            }
            Step::Run(name, RunStep::Finish { is_silent: true, .. }) => self.silent_runs.extend(sim.run(name)),
            Step::Reset { session } => {
                self.owed.retain(|_, (other, _)| other != session);
                self.wiped.push((Some(session.clone()), None, next_item));
            }
            Step::Clear(owner) => {
                self.owed.retain(|_, (_, other)| other.as_ref() != Some(owner));
                self.wiped.push((None, Some(owner.clone()), next_item));
            }
            Step::Restart { .. } => {
                self.under_way.clear();
                self.corrections.clear();
                self.acknowledged.clear();
                self.asked.values_mut().for_each(|asked| asked.is_closed = false);
            }
            _ => {}
        }
    }

    pub(super) fn observe(&mut self, step: &Step, happening: &Happening, outlet: Outlet, sim: &Sim) -> Checked {
        match happening.action {
            Action::Called(Ok(Some(reply))) => self.called(step, reply),
            Action::Deliver { ref reply, .. } => self.attempt(reply, sim)?,
            Action::Replies(_, ref replies) => replies.iter().try_for_each(|(reply, _)| self.attempt(reply, sim))?,
            Action::DropAttempt(reply) => _ = self.under_way.remove(&reply),
            Action::NotDelivered { ref reply, retry_in, .. } => {
                self.under_way.remove(&reply.id);
                if retry_in.is_none() {
                    self.settle(reply.id);
                }
            }
            Action::Asked { run, question: id } => {
                let (question, answerable_from) = match step {
                    Step::Run(_, RunStep::Ask(question)) => (question.clone(), None),
                    _ => (Question::sent_by_the_run(), Some(sim.machine().next_item())),
                };
                self.asked.insert(id, Asked { run, question, answerable_from, is_closed: false });
            }
            Action::Inject { run, ref batch, handover: Handover::Answer } => {
                let answer = &batch.all()[0];
                let is_answered =
                    self.asked.iter().any(|(&id, asked)| asked.run == run && asked.is_answered_by(id, answer));
                check!("Q2", is_answered, "{} is taken for an answer to run {run}", answer.item());
                check!("Q2", answer.lane() != "cron", "background message {} answers run {run}", answer.item());
                let is_correction = |(item, chat, owner): &&(ItemId, Chat, Option<Name>)| {
                    *item > answer.item() && *chat == chat_of(answer) && owner.as_deref() == answer.owner()
                };
                let is_choice = self
                    .asked
                    .values()
                    .filter(|asked| asked.run == run)
                    .all(|asked| !asked.question.choices().is_empty());
                let correction = self.corrections.iter().find(is_correction).filter(|_| is_choice);
                check!("Q5", correction.is_none(), "run {run} gets choice {} after its correction", answer.item());
            }
            Action::Arrived { ref work, admission }
                if !matches!(admission, Admission::Command | Admission::Refused(_)) =>
            {
                let is_plain = |message: &&Arc<Message>| {
                    message.text() == CORRECTION
                        && message.question().is_none()
                        && message.lane() != "cron"
                        && message.agent() == "default"
                };
                let correction = work.message().filter(is_plain);
                self.corrections.extend(
                    correction.map(|message| (message.item(), chat_of(message), message.owner().map(Name::from))),
                );
            }
            Action::Lapsed { question, .. } => {
                _ = self.asked.entry(question).and_modify(|asked| asked.is_closed = true)
            }
            Action::Finished { run, .. } => {
                self.asked.values_mut().filter(|asked| asked.run == run).for_each(|asked| asked.is_closed = true);
            }
            Action::End { ref work, ref outcome, reply, .. } if outlet != Outlet::None => {
                if let Some(message) = work.message().filter(|message| message.parent().is_none()) {
                    self.ended(message, outcome, reply, sim)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// A bridge is not told when a reply that it holds is deleted.
    pub(super) fn forget_deleted(&mut self, sim: &Sim) {
        self.under_way.retain(|&reply, _| sim.machine().reply(reply).is_some());
    }

    /// A queue that has closed with no store hands back what it still has.
    pub(super) fn check_all_said(&self, sim: &Sim) -> Checked {
        let is_handed_back = |reply| sim.machine().has_wound_down() && sim.machine().reply(reply).is_some();
        let lost = self.owed.keys().find(|&&reply| !is_handed_back(reply));
        check!("P9", lost.is_none(), "{lost:?} never reached the host");
        Ok(())
    }

    fn called(&mut self, step: &Step, reply: ReplyId) {
        match step {
            Step::Reply(_, ReplyStep::Delivered) => {
                self.under_way.remove(&reply);
                self.acknowledged.insert(reply);
                self.settle(reply);
            }
            Step::Reply(_, ReplyStep::Seen | ReplyStep::Delete) => self.settle(reply),
            _ => {}
        }
    }

    fn settle(&mut self, reply: ReplyId) {
        self.owed.remove(&reply);
        self.settled.insert(reply);
    }

    fn attempt(&mut self, reply: &Reply, sim: &Sim) -> Checked {
        let (id, chat) = (reply.id, chat_of(&reply.to));
        let known = self.known.entry(id).or_insert((chat.clone(), reply.kind()));
        check!("R1", *known == (chat.clone(), reply.kind()), "reply {id} stands for another now");
        check!("R8", self.asked.get(&id).is_none_or(|asked| !asked.is_closed), "closed question {id} is posted");
        check!("R2", !self.acknowledged.contains(&id), "reply {id} comes again after it was acknowledged");
        let is_beside =
            |(&other, its_chat): (&ReplyId, &Chat)| *its_chat == chat && sim.machine().reply(other).is_some();
        check!("R2", !self.under_way.iter().any(is_beside), "reply {id} goes out beside another of its chat");
        // A notice has its id from its first cause, and may go out up to a minute later.
        let is_in_order = |reply: &Reply| reply.kind() != Kind::Notice && !self.resent.contains(&reply.id);
        let mut earlier = sim.machine().replies().take_while(|(other, _)| other.id < id);
        let overtakes =
            earlier.any(|(other, state)| chat_of(&other.to) == chat && is_in_order(other) && !state.undelivered);
        check!("R2", !(overtakes && is_in_order(reply)), "reply {id} overtakes another");
        self.under_way.insert(id, chat);
        self.settle(id);
        Ok(())
    }

    fn ended(&mut self, message: &Message, outcome: &Outcome, reply: Option<ReplyId>, sim: &Sim) -> Checked {
        let is_wiped = self.wiped.iter().any(|(session, owner, before)| {
            let is_covered = session.as_deref() == Some(message.session())
                || (owner.is_some() && owner.as_deref() == message.owner());
            is_covered && message.item() < *before
        });
        let needs_a_word = match outcome {
            Outcome::Ran { via: Via::Answered, .. } => return Ok(()),
            Outcome::Ran { result: RunResult::Aborted(reason), .. } => !reason.was_requested(),
            Outcome::Ran { run, .. } => !self.silent_runs.contains(run),
            Outcome::Dropped(reason) => matches!(reason, DropReason::Overflow | DropReason::Full | DropReason::Expired),
            _ => false,
        };
        let has_room = sim.machine().settings().limits.waiting_bytes > 1 << 20;
        check!(
            "P9",
            reply.is_some() || !needs_a_word || is_wiped || !has_room,
            "{} ends as {} with no word",
            message.item(),
            outcome.name()
        );
        // A refusal is told at once, so a crash can come before its notice is stored.
        let is_refusal = matches!(
            outcome,
            Outcome::Dropped(DropReason::Full | DropReason::Limit { .. } | DropReason::OwnerLimit { .. })
        );
        let may_be_lost = is_wiped || (is_refusal && sim.disk().is_some());
        if let Some(reply) = reply.filter(|reply| !may_be_lost && !self.settled.contains(reply)) {
            self.owed.insert(reply, (message.session().into(), message.owner().map(Name::from)));
        }
        Ok(())
    }
}

impl Asked {
    fn is_answered_by(&self, id: ReplyId, answer: &Message) -> bool {
        let is_in_time = answer
            .question()
            .map_or(self.answerable_from.is_some_and(|from| answer.item() >= from), |named| named == id);
        let is_a_choice = self.question.choices().is_empty() || self.question.choice(answer.text(), &[]).is_some();
        let is_theirs = self.question.approver().is_none_or(|approver| answer.owner() == Some(approver));
        is_in_time && is_a_choice && is_theirs
    }
}
