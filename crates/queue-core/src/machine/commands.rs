//! Carries out commands, from chat or typed.

use std::sync::Arc;

use super::Machine;
use super::closing::Phase;
use crate::state::{Gated, Usage};
use crate::store::{Fact, FactKey, Hold};
use crate::{
    Action, Admission, Body, Change, Command, CommandReply, DropReason, Fault, Limit, Message, Name, Outcome,
    Overrides, Reply, ReplyId, ReplyKind, Requester, Route, Work,
};

/// Who asks, and where.
#[derive(Clone, Copy)]
pub(super) struct Origin<'a> {
    pub(super) session: &'a Name,
    pub(super) by: &'a Requester,
    channel: &'a str,
    /// Where the reply will be read, if it goes to a chat.
    pub(super) route: Option<&'a Route>,
}

pub(super) fn override_usage(session: &str, owner: Option<&Name>) -> Usage {
    Usage { overrides: 1, ..Usage::of_record(session, owner) }
}

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    /// `read` is what the message says, or what is wrong with it.
    pub(super) fn chat_command(
        &mut self,
        message: Message<P>,
        tag: T,
        read: Result<Command, Vec<Fault>>,
        not_sent: bool,
    ) -> Admission {
        let room = self.check_room_for_command(&message);
        if let Err(reason) = room
            && !read.as_ref().is_ok_and(Command::frees_room)
        {
            return self.refuse_message(message, tag, reason);
        }
        let message = Arc::new(message);
        let work = Work::Message(message.clone());
        self.cx.emit(Action::Arrived { work: work.clone(), admission: Admission::Command });
        let route = message.route();
        let origin =
            Origin { session: &message.session, by: message.requester(), channel: route.channel(), route: Some(route) };
        let result = match read {
            Ok(command) => self.execute(origin, command),
            Err(faults) => ReplyKind::Invalid(faults).into(),
        };
        let result = Arc::new(CommandReply { not_sent, ..result });
        self.cx.emit(Action::Command { to: Some(message.clone()), reply: result.clone() });
        let outcome = Outcome::Command(result.clone());
        let mut reply = None;
        // With no room it has acted all the same, and leaves nothing behind.
        if room.is_ok() {
            reply = self.post_result(&message, result);
            self.history.close(&message, &outcome, reply, None, &self.resolver.settings, &mut self.cx);
        }
        if self.cx.journal.has_store() {
            self.give_receipt(tag.clone(), None);
        }
        let end = Action::End { work, tag, outcome, output: None, reply };
        // While the store fails these would pile up, since no room is taken for them.
        if self.cx.journal.is_failing() {
            self.cx.emit(end)
        } else {
            self.gate(Gated::Action(end))
        }
        Admission::Command
    }

    pub(super) fn typed_command(&mut self, session: &Name, channel: &str, by: &Requester, command: Command) {
        // A command in chat comes after all that arrived before it. A typed one can overtake what is being checked.
        let overtaken = |message: &Message<P>| message.session == *session && by.may_cancel_message(message);
        let unchecked = match command {
            Command::Stop => self.drop_unchecked(DropReason::Cancelled, overtaken),
            Command::ResetSession if by.admin => self.drop_unchecked(DropReason::Reset, overtaken),
            _ => 0,
        };
        let mut result = self.execute(Origin { session, by, channel, route: None }, command);
        if let ReplyKind::Stopped(report) | ReplyKind::SessionReset(report) = &mut result.kind {
            report.dropped += unchecked;
        }
        self.report_command(None, result);
    }

    /// Tells the host of a result, and the sender of the message that led to it.
    pub(super) fn report_command(&mut self, to: Option<&Arc<Message<P>>>, result: CommandReply) {
        let result = Arc::new(result);
        self.cx.emit(Action::Command { to: to.cloned(), reply: result.clone() });
        if let Some(to) = to {
            self.post_result(to, result);
        }
    }

    pub(super) fn post_result(&mut self, to: &Arc<Message<P>>, result: Arc<CommandReply>) -> Option<ReplyId> {
        self.has_chat(to).then(|| {
            let body = Body::Command { text: result.to_string().into(), result: Some(result) };
            let reply = Reply::new(self.cx.new_reply(), self.cx.now, to.clone(), body);
            self.post(reply)
        })
    }

    fn execute(&mut self, origin: Origin<'_>, command: Command) -> CommandReply {
        let cap_ignored = matches!(command, Command::Set(chosen) if chosen.ignores_cap());
        match self.check_can_keep(&command).map_err(Fault::Refused).and_then(|()| self.carry_out(origin, command)) {
            Ok(kind) => CommandReply { cap_ignored, ..kind.into() },
            Err(fault) => ReplyKind::Invalid(vec![fault]).into(),
        }
    }

    /// A command that could not be stored is refused, unless it is one that cannot wait.
    fn check_can_keep(&self, command: &Command) -> Result<(), DropReason> {
        let adds = matches!(
            command,
            Command::Set(_) | Command::Hold | Command::Retry(_) | Command::Change(_, Change::Edit(_))
        );
        match command {
            Command::Show | Command::List => Ok(()),
            _ if self.phase == Phase::Closed && self.cx.journal.has_store() => Err(DropReason::Shutdown),
            _ if adds && self.cx.journal.is_failing() => Err(DropReason::Store),
            _ => Ok(()),
        }
    }

    fn carry_out(&mut self, origin: Origin<'_>, command: Command) -> Result<ReplyKind, Fault> {
        let Origin { session, by, channel, .. } = origin;
        let in_force = |queue: &Self| queue.resolver.in_force(session, channel, by);
        match command {
            Command::Show => Ok(ReplyKind::Shown(in_force(self))),
            Command::Set(chosen) => {
                self.choose(session, by, chosen)?;
                Ok(ReplyKind::Stored(in_force(self)))
            }
            Command::ClearSettings => {
                self.set_override(session, by.confined_to(), Overrides::NONE);
                if by.admin {
                    // One that they stored before they were an admin would still come first.
                    self.set_override(session, by.owner.as_ref(), Overrides::NONE);
                }
                Ok(ReplyKind::Cleared(in_force(self)))
            }
            Command::Stop => Ok(ReplyKind::Stopped(self.stop(session, by))),
            Command::List => Ok(ReplyKind::Listed(self.list(origin))),
            Command::Change(pick, change) => self.change(origin, &pick, change),
            Command::Hold => self.hold(session, by),
            Command::Resume => Ok(self.resume(session, by)),
            Command::ResetSession => self.reset(session, by),
            Command::Retry(item) => self.retry(session, by, item),
            Command::Discard(item) => self.discard(session, by, item),
        }
    }

    // ---- Overrides and holds

    fn choose(&mut self, session: &Name, by: &Requester, chosen: Overrides) -> Result<(), Fault> {
        chosen.check()?;
        let owner = by.confined_to();
        let earlier = self.resolver.stored_override(session, owner);
        let merged = chosen.over(earlier);
        if earlier == Overrides::NONE && merged != Overrides::NONE {
            self.make_room_for_record(session, by, override_usage(session, owner))?;
        }
        self.set_override(session, owner, merged);
        Ok(())
    }

    pub(super) fn set_override(&mut self, session: &Name, owner: Option<&Name>, overrides: Overrides) {
        let earlier = self.resolver.store(session.clone(), owner.cloned(), overrides);
        let kept = Some(overrides).filter(|&overrides| overrides != Overrides::NONE);
        match (earlier, kept) {
            (None, None) => return,
            (None, Some(_)) => self.cx.room.charge(owner, override_usage(session, owner)),
            (Some(_), None) => self.cx.room.refund(owner, override_usage(session, owner)),
            (Some(_), Some(_)) => {}
        }
        self.cx.journal.record_fact(FactKey::Override(session.clone(), owner.cloned()), kept.map(Fact::Overrides));
        self.refresh_named(session);
    }

    fn hold(&mut self, session: &Name, by: &Requester) -> Result<ReplyKind, Fault> {
        let hold = Hold::of(session, by);
        if !self.holds.contains(&hold) {
            self.make_room_for_record(session, by, hold.usage())?;
            self.holds.set(hold, &mut self.cx);
            self.refresh_named(session);
        }
        Ok(ReplyKind::Held { whole_session: by.admin })
    }

    /// An admin lifts every hold in the session, and anyone else their own.
    pub(super) fn resume(&mut self, session: &Name, by: &Requester) -> ReplyKind {
        let own = Hold::of(session, by);
        let lifted: Vec<_> = self.holds.in_session(session).filter(|hold| by.admin || **hold == own).cloned().collect();
        let was_held = !lifted.is_empty();
        for hold in lifted {
            self.holds.lift(hold, &mut self.cx);
        }
        self.refresh_named(session);
        ReplyKind::Resumed { was_held, held_by_admin: self.holds.contains(&Hold::of(session, &Requester::ADMIN)) }
    }

    fn make_room_for_record(&mut self, session: &Name, by: &Requester, usage: Usage) -> Result<(), Fault> {
        let longest_name = session.len().max(by.owner.as_ref().map_or(0, Name::len));
        self.settings().limits.check(Limit::NameBytes, longest_name as u64).map_err(Fault::Refused)?;
        self.make_room_to_keep(by.confined_to(), usage).map_err(Fault::Refused)
    }
}
