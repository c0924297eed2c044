//! The small value that an agent keeps for a session, until a reset.

use super::Machine;
use crate::state::Memos;
use crate::{AbortReason, CallError, Limit, Name, ReplyId, RunId};

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    /// A run that is being aborted may still keep one, but none may outlast a reset.
    pub(super) fn set_memo(&mut self, id: RunId, text: Option<Box<str>>) -> Result<Option<ReplyId>, CallError> {
        let run = self.runs.announced(id).ok_or(CallError::Aborted(AbortReason::Ended))?;
        if run.abort_reason() == Some(AbortReason::Reset) {
            return Err(CallError::Aborted(AbortReason::Reset));
        }
        let lead = run.lead().message().ok_or(CallError::NoOutlet)?.clone();
        let key = (lead.session.clone(), Name::from(lead.agent()));
        let owner = lead.requester().owner.as_ref();
        match text {
            None => self.memos.delete(&key, &mut self.cx),
            Some(text) if self.memos.get(&key) == Some(&text) => {}
            Some(text) => {
                self.settings().limits.check(Limit::NameBytes, text.len() as u64).map_err(CallError::Refused)?;
                let usage = Memos::usage(&key, &text, owner);
                self.make_room(lead.requester().confined_to(), usage).map_err(CallError::Refused)?;
                self.memos.set(key, text, owner.cloned(), &mut self.cx);
            }
        }
        Ok(None)
    }
}
