//! Makes replies, and deals with what becomes of them. The outbox keeps their order and their times.

use std::sync::Arc;
use std::time::Duration;

use super::Machine;
use super::closing::Phase;
use crate::state::{Due, Gated, Usage};
use crate::text::one_line;
use crate::{
    Action, Body, Call, CallError, Connection, DropReason, Kind, Limit, Message, Name, Outlet, Reader, Reply, ReplyId,
    Retry, RunId, TakeId, duration,
};

/// How much is kept of why an attempt failed.
const CAUSE_CHARS: usize = 200;

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    /// Whether there is anywhere to send a reply to it.
    pub(super) fn has_chat(&self, message: &Message<P>) -> bool {
        self.host.outlet != Outlet::None && message.parent().is_none()
    }

    /// Keeps a reply, which goes out once it is stored.
    pub(super) fn post(&mut self, reply: Reply<P>) -> ReplyId {
        let id = reply.id;
        self.outbox.add(Arc::new(reply), &mut self.cx);
        self.gate(Gated::Reply(id));
        id
    }

    /// A child's answer goes to no chat. A worker that has to ask for it again finds it in the store.
    pub(super) fn keep_for_parent(&mut self, reply: Arc<Reply<P>>) -> Option<ReplyId> {
        let id = (self.host.outlet == Outlet::Bridges).then_some(reply.id);
        if id.is_some() {
            self.history.keep_answer(&reply, &self.resolver.settings, &mut self.cx);
        }
        self.cx.release(reply);
        id
    }

    pub(super) fn say(
        &mut self,
        id: RunId,
        text: Box<str>,
        data: Option<Box<str>>,
        key: Option<Name>,
    ) -> Result<Option<ReplyId>, CallError> {
        let run = self.calling_run(id)?;
        if let Some(&Call::Reply(earlier)) = key.as_ref().and_then(|key| run.call(key)) {
            return Ok(Some(earlier));
        }
        let is_blank = text.trim().is_empty() && data.is_none();
        let reply = if is_blank { self.cx.new_reply() } else { self.post_interim(id, Body::Say { text, data })? };
        if let Some(key) = key {
            self.runs[id].remember_call(key, Call::Reply(reply));
            self.note_run_change(id);
        }
        Ok(Some(reply))
    }

    /// Posts what a run says or asks before its answer. Unlike an answer, that can be refused.
    pub(super) fn post_interim(&mut self, run: RunId, body: Body) -> Result<ReplyId, CallError> {
        let to = self.chat_of(run).filter(|to| self.has_chat(to)).ok_or(CallError::NoOutlet)?.clone();
        self.settings().limits.check(Limit::TextBytes, body.longest_text() as u64).map_err(CallError::Refused)?;
        let reply = Reply { run: Some(run), ..Reply::new(self.cx.new_reply(), self.cx.now, to, body) };
        let usage = Usage::of_bytes(reply.bytes());
        self.make_room(reply.to.requester().confined_to(), usage).map_err(CallError::Refused)?;
        Ok(self.post(reply))
    }

    pub(super) fn answer_call(&mut self, call: impl FnOnce(&mut Self) -> Result<Option<ReplyId>, CallError>) {
        let answer = call(self);
        self.cx.emit(Action::Called(answer));
    }

    // ---- What the host and bridges report

    pub(super) fn change_reply(
        &mut self,
        id: ReplyId,
        change: impl FnOnce(&mut Self, ReplyId) -> Result<(), CallError>,
    ) {
        self.answer_call(|queue| {
            if queue.phase == Phase::Closed {
                return Err(CallError::Refused(DropReason::Shutdown));
            }
            queue.outbox.get(id).ok_or(CallError::NoSuchReply)?;
            change(queue, id).map(|()| Some(id))
        });
    }

    /// It counts whichever attempt it was, even one that was given up.
    pub(super) fn delivered(&mut self, id: ReplyId) -> Result<(), CallError> {
        self.question_delivered(id);
        self.archive_reply(id);
        Ok(())
    }

    /// Moves a reply that has reached its recipient from the outbox to the history.
    pub(super) fn archive_reply(&mut self, id: ReplyId) {
        let reply = self.take_reply(id);
        let is_an_outcome = matches!(reply.kind(), Kind::Answer | Kind::Failure | Kind::Command);
        if self.host.outlet == Outlet::Bridges && is_an_outcome && reply.answers.iter().any(|to| to.id.is_some()) {
            self.history.keep_answer(&reply, &self.resolver.settings, &mut self.cx);
        }
        self.cx.release(reply);
    }

    /// Deletes the reply of a question that has closed, unless it is listed as undelivered. An attempt that is in
    /// flight keeps its position until it ends, so that no later reply overtakes it.
    pub(super) fn withdraw_question_reply(&mut self, id: ReplyId) {
        let is_pending = self.outbox.get(id).is_some_and(|(_, delivery)| !delivery.undelivered);
        if is_pending && !self.outbox.is_out(id, None) && self.phase != Phase::Closed {
            self.delete_reply(id);
        }
    }

    fn is_closed_question(&self, id: ReplyId) -> bool {
        self.outbox.get(id).is_some_and(|(reply, _)| reply.kind() == Kind::Question) && !self.is_question_open(id)
    }

    /// Answers a bridge's request, once its attempts are stored.
    pub(super) fn hand_to_bridge(&mut self, take: TakeId, attempts: Vec<(ReplyId, u32)>) {
        let mut replies = Vec::new();
        for (id, attempt) in attempts {
            if !self.outbox.is_out(id, Some(attempt)) {
                continue;
            } else if self.is_closed_question(id) {
                self.delete_reply(id);
            } else {
                replies.extend(self.outbox.get(id).map(|(reply, _)| (reply.clone(), attempt)));
            }
        }
        self.cx.emit(Action::Replies(take, replies));
    }

    pub(super) fn attach_reply(&mut self, id: ReplyId, attempt: u32, connection: Connection) -> Result<(), CallError> {
        self.outbox.is_out(id, Some(attempt)).then_some(()).ok_or(CallError::NoSuchReply)?;
        self.outbox.attach(id, connection, &mut self.cx);
        Ok(())
    }

    pub(super) fn read_reply(&mut self, id: ReplyId, reader: &Reader, key: Option<Name>) {
        if self.outbox.get(id).is_some_and(|(reply, _)| reader.is_recipient_of(&reply.to)) {
            let _ = self.seen(id, key);
        }
    }

    pub(super) fn not_delivered(
        &mut self,
        id: ReplyId,
        attempt: Option<u32>,
        retry: Retry,
        cause: &str,
    ) -> Result<(), CallError> {
        if self.outbox.is_out(id, attempt) {
            self.fail_attempt(id, retry, &one_line(cause, CAUSE_CHARS));
        }
        Ok(())
    }

    pub(super) fn seen(&mut self, id: ReplyId, key: Option<Name>) -> Result<Option<ReplyId>, CallError> {
        let is_a_question = self.question_delivered(id);
        match self.outbox.get(id) {
            // One that a bridge has given up stays listed.
            Some((_, delivery)) if delivery.undelivered && delivery.attempts > 0 => {}
            Some((_, delivery)) if delivery.undelivered => self.archive_reply(id),
            Some((reply, _)) => {
                self.note_gone_out(&reply.clone());
                self.outbox.see(id, key, &mut self.cx);
            }
            None if is_a_question => {}
            None => return Err(CallError::NoSuchReply),
        }
        Ok(Some(id))
    }

    pub(super) fn resend(&mut self, id: ReplyId) -> Result<(), CallError> {
        self.check_undelivered(id)?;
        if self.is_closed_question(id) {
            return Err(CallError::QuestionClosed);
        }
        self.outbox.resend(id, &mut self.cx);
        Ok(())
    }

    pub(super) fn discard_reply(&mut self, id: ReplyId) -> Result<(), CallError> {
        self.check_undelivered(id)?;
        self.delete_reply(id);
        Ok(())
    }

    fn check_undelivered(&self, id: ReplyId) -> Result<(), CallError> {
        self.outbox.undelivered().contains(&id).then_some(()).ok_or(CallError::NoSuchReply)
    }

    // ---- Failures

    pub(super) fn meet_reply_deadline(&mut self, id: ReplyId) {
        match self.outbox.meet_deadline(id, &mut self.cx) {
            Some(Due::TimedOut) => {
                self.outbox.drop_attempt(id, &mut self.cx);
                self.fail_attempt(id, Retry::Backoff, "the attempt took 2 minutes");
            }
            Some(Due::LeaseExpired) => {
                self.fail_attempt(id, Retry::After(Duration::ZERO), "its bridge's lease expired")
            }
            Some(Due::Untaken) => {
                let cause = format!("no bridge took it within {}", duration::format(self.settings().reply_ttl));
                self.give_up(id, &cause);
            }
            None => {}
        }
    }

    pub(super) fn fail_attempt(&mut self, id: ReplyId, retry: Retry, cause: &str) {
        self.tell_held_up(id);
        if self.is_closed_question(id) {
            let reply = self.take_reply(id);
            return self.cx.release(reply);
        }
        let Some(wait) = self.outbox.fail(id, retry, cause, &mut self.cx) else { return self.give_up(id, cause) };
        let (reply, _) = self.outbox.get(id).expect("it rests");
        self.sessions.mark(reply.to.session());
        self.cx.emit(Action::NotDelivered { reply: reply.clone(), cause: cause.into(), retry_in: Some(wait) });
    }

    fn tell_held_up(&mut self, failed: ReplyId) {
        let Some((reply, _)) = self.outbox.get(failed).filter(|_| self.host.outlet == Outlet::Host) else { return };
        let first_run = self.sessions.find(reply.to.session()).and_then(|key| self.sessions[key].first_run());
        let announced = self.runs.family(first_run).filter(|&run| self.runs[run].is_announced);
        self.cx.actions.extend(announced.map(|run| Action::HeldUp { run }));
    }

    fn give_up(&mut self, id: ReplyId, cause: &str) {
        let (reply, delivery) = self.outbox.get(id).expect("only a reply that is kept is given up");
        if delivery.seen && delivery.attempts == 0 {
            return self.archive_reply(id);
        }
        let reply = reply.clone();
        self.note_gone_out(&reply);
        self.cx.emit(Action::NotDelivered { reply, cause: cause.into(), retry_in: None });
        self.outbox.give_up(id, cause, &mut self.cx);
        // Nobody will answer what nobody has read.
        self.lapse(id);
    }

    pub(super) fn delete_reply(&mut self, id: ReplyId) {
        self.outbox.drop_attempt(id, &mut self.cx);
        let reply = self.take_reply(id);
        self.cx.release(reply);
    }

    fn take_reply(&mut self, id: ReplyId) -> Arc<Reply<P>> {
        let reply = self.outbox.remove(id, &mut self.cx);
        self.note_gone_out(&reply);
        reply
    }

    /// Lets go whatever waited for a reply: the session's next turn, or its sender's next notice.
    fn note_gone_out(&mut self, reply: &Reply<P>) {
        if reply.kind() == Kind::Notice {
            self.notices.went_out(reply, &mut self.cx);
        }
        if self.host.outlet == Outlet::Host {
            self.sessions.mark(reply.to.session());
        }
    }
}
