//! One prompt, until the agent has answered it.

use std::collections::HashMap;
use std::pin::{Pin, pin};

use agent_client_protocol_schema::v1::{
    AGENT_METHOD_NAMES, CLIENT_METHOD_NAMES, CancelNotification, ContentBlock, ContentChunk, MessageId, PromptRequest,
    PromptResponse, RequestPermissionRequest, SessionNotification, SessionUpdate, StopReason, ToolCall, ToolCallId,
    ToolCallStatus, ToolCallUpdate,
};
use futures_util::FutureExt;
use futures_util::future::FusedFuture;
use queue_tokio::{Activity, Error, Guard, Shareable, Turn};
use serde_json::Value;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::server::Request;
use super::{Session, permission};
use crate::kit::{self, ABORT_TIMEOUT, Answer, Approver, Call, Fault, Listener};

struct AcpTurn<'a, P: Shareable> {
    session: &'a Session,
    approver: &'a Approver,
    turn: &'a Turn<P>,
    calls: Listener<'a>,
    answer: Answer<'a, P>,
    /// The message that is being written, if the agent numbers them.
    message: Option<MessageId>,
    /// Each open tool call, with all that the agent has said of it.
    tools: HashMap<ToolCallId, (ToolCall, Guard)>,
    permissions: JoinSet<()>,
}

/// Afterwards the agent has ended the turn, or it is gone.
pub(super) async fn run<P: Shareable>(session: &Session, approver: &Approver, turn: &Turn<P>) -> Result<String, Error> {
    turn.check().map_err(|aborted| turn.unseen(aborted))?;
    let rpc = &session.server.rpc;
    let mut state = AcpTurn {
        session,
        approver,
        turn,
        calls: rpc.listen(&session.id.0),
        answer: Answer::new(turn, rpc.program().name()),
        message: None,
        tools: HashMap::new(),
        permissions: JoinSet::new(),
    };
    let params = PromptRequest::new(session.id.clone(), vec![kit::as_text(turn.prompt()).into()]);
    let request = Request { method: AGENT_METHOD_NAMES.session_prompt, params };
    let mut end = pin!(rpc.long_request(&request).fuse());
    let unended = rpc.program().give_up_unless_ended();
    let followed = turn.model(state.follow(end.as_mut())).await;
    if !end.is_terminated() {
        let params = CancelNotification::new(session.id.clone());
        rpc.notify(&Request { method: AGENT_METHOD_NAMES.session_cancel, params });
        // To stop is only recommended, so an agent may go on.
        let ended = async {
            while !end.is_terminated() && !matches!(state.follow(end.as_mut()).await, Err(Fault::Gone { .. })) {}
        };
        if timeout(ABORT_TIMEOUT, ended).await.is_err() {
            rpc.program().close("a turn could not be ended").await;
        }
    }
    unended.ended();
    let text = state.answer.into_text();
    let cause = match followed??.stop_reason {
        StopReason::EndTurn => return Ok(text),
        StopReason::Cancelled => "something else cancelled it",
        _ if !text.is_empty() => return Ok(text),
        StopReason::Refusal => "its model refused",
        _ => "it reached a limit before it had answered",
    };
    Err(format!("the turn of {} failed: {cause}", rpc.program().name()).into())
}

impl<P: Shareable> AcpTurn<'_, P> {
    async fn follow(
        &mut self,
        mut end: Pin<&mut impl Future<Output = Result<PromptResponse, Fault>>>,
    ) -> Result<PromptResponse, Fault> {
        loop {
            tokio::select! {
                biased;
                response = &mut end => {
                    while let Some(call) = self.calls.try_next() {
                        self.take(call)?;
                    }
                    return response;
                }
                call = self.calls.next() => self.take(call?)?,
            }
        }
    }

    fn take(&mut self, Call { id, method, params }: Call) -> Result<(), Fault> {
        let rpc = &self.session.server.rpc;
        match id {
            Some(id) if method == CLIENT_METHOD_NAMES.session_request_permission => {
                self.ask(rpc.read(params).inspect_err(|_| rpc.refuse(&id))?, id);
            }
            Some(id) => rpc.refuse(&id),
            None if method == CLIENT_METHOD_NAMES.session_update => {
                // The protocol gains kinds of update, which a client that does not know them passes over.
                if let Ok(SessionNotification { update, .. }) = rpc.read(params) {
                    self.update(update)?;
                }
            }
            None => {}
        }
        Ok(())
    }

    fn update(&mut self, update: SessionUpdate) -> Result<(), Fault> {
        match update {
            SessionUpdate::AgentMessageChunk(ContentChunk { content, message_id, .. }) => {
                if std::mem::replace(&mut self.message, message_id) != self.message {
                    self.answer.keep();
                }
                match content {
                    ContentBlock::Text(block) => self.answer.write(&block.text)?,
                    ContentBlock::ResourceLink(link) => self.answer.write(&link.uri)?,
                    _ => self.answer.write("[an attachment that cannot be shown]")?,
                }
            }
            SessionUpdate::ToolCall(call) => self.update_tool(call.into()),
            SessionUpdate::ToolCallUpdate(update) => self.update_tool(update),
            SessionUpdate::AgentThoughtChunk(_) | SessionUpdate::Plan(_) | SessionUpdate::CompactionSummaryChunk(_) => {
            }
            // Such as its commands or its usage, which do not show that the turn gets on.
            _ => return Ok(()),
        }
        self.turn.progress();
        Ok(())
    }

    fn update_tool(&mut self, ToolCallUpdate { tool_call_id: id, fields, .. }: ToolCallUpdate) {
        let (call, _) = self.tools.entry(id.clone()).or_insert_with(|| {
            self.answer.keep();
            (ToolCall::new(id.clone(), ""), self.turn.guard(Activity::Tool))
        });
        call.update(fields);
        if matches!(call.status, ToolCallStatus::Completed | ToolCallStatus::Failed) {
            self.tools.remove(&id);
        }
    }

    fn ask(&mut self, RequestPermissionRequest { tool_call, options, .. }: RequestPermissionRequest, id: Value) {
        // The request need only say what has changed since the call was announced.
        let known = self.tools.get(&tool_call.tool_call_id).map(|(call, _)| call.clone());
        let mut call = known.unwrap_or_else(|| ToolCall::new(tool_call.tool_call_id, ""));
        call.update(tool_call.fields);
        let (server, approver, turn) = (self.session.server.clone(), self.approver.clone(), self.turn.clone());
        while self.permissions.try_join_next().is_some() {}
        self.permissions.spawn(async move {
            server.rpc.answer(&id, &permission::ask(&call, &options, &approver, &turn).await);
        });
    }
}
