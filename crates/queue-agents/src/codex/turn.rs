//! One Codex turn, from its start until nothing of it runs.

use std::collections::HashMap;

use queue_core::duration;
use queue_core::text::one_line;
use queue_tokio::{Activity, Batch, Error, Guard, Shareable, Steering, Turn};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep, timeout};

use super::approvals::{self, Person};
use super::server::Thread;
use super::wire::{End, InTurn, Input, Item, ItemKind, Notification, Phase, Request, Started, Status};
use super::{Codex, limits};
use crate::kit::{self, ABORT_TIMEOUT, Answer, Call, Fault, Listener, Rpc};

struct CodexTurn<'a, P: Shareable> {
    codex: &'a Codex,
    thread: &'a Thread,
    rpc: &'a Rpc,
    turn: &'a Turn<P>,
    id: String,
    calls: Listener<'a>,
    has_started: bool,
    takes_steers: bool,
    /// It has called a tool.
    has_acted: bool,
    last_progress: Instant,
    /// Sent, and not yet echoed.
    steers: HashMap<String, Batch<P>>,
    tools: HashMap<String, Guard>,
    /// The open tool calls, its subagents' too, for describing an approval.
    items: HashMap<String, ItemKind>,
    approvals: JoinSet<()>,
    /// The same, by the id of Codex's request.
    asked: HashMap<Value, AbortHandle>,
    answer: Answer<'a, P>,
    /// The last thing said along the way, which stands in if there is no answer.
    remark: String,
    end: Option<End>,
}

/// Afterwards nothing of the turn runs, or the app-server is gone.
pub(super) async fn run<P: Shareable>(codex: &Codex, thread: &Thread, turn: &Turn<P>) -> Result<String, Error> {
    turn.check().map_err(|aborted| turn.unseen(aborted))?;
    let rpc = &thread.server.rpc;
    let calls = rpc.listen(&thread.id);
    let earlier_updates = thread.server.limits.lock().updates();
    let _model = turn.guard(Activity::Model);
    // A turn that may still run would take the session's next message as a steer.
    let unended = rpc.program().give_up_unless_ended();
    let started = match rpc.request(&Request::StartTurn { thread_id: &thread.id, input: input(turn.batch()) }).await {
        Ok(Started { turn }) => turn,
        Err(refusal @ Fault::Refused { .. }) => {
            unended.ended();
            return Err(refusal.into());
        }
        Err(fault) => return Err(fault.into()),
    };
    // Not before, since Codex saves no thread until its first turn. If this fails, the turn has been aborted.
    if turn.memo().as_ref() != Some(&thread.id) {
        let _ = turn.set_memo(Some(&thread.id));
    }
    let mut state = CodexTurn {
        codex,
        thread,
        rpc,
        turn,
        id: started.id,
        calls,
        has_started: false,
        takes_steers: true,
        has_acted: false,
        last_progress: Instant::now(),
        steers: HashMap::new(),
        tools: HashMap::new(),
        items: HashMap::new(),
        approvals: JoinSet::new(),
        asked: HashMap::new(),
        answer: Answer::new(turn, rpc.program().name()),
        remark: String::new(),
        end: None,
    };
    let followed = state.follow().await;
    if !matches!(timeout(ABORT_TIMEOUT, state.wind_up(followed.is_err())).await, Ok(Ok(()))) {
        rpc.program().close("a turn could not be ended").await;
    }
    unended.ended();
    followed?;
    state.result(earlier_updates).await
}

fn input<P>(batch: &Batch<P>) -> Vec<Input> {
    vec![Input::Text { text: batch.prompt() }]
}

impl<P: Shareable> CodexTurn<'_, P> {
    /// Returns when the turn has ended, or fails if it must be ended.
    async fn follow(&mut self) -> Result<(), Error> {
        while self.end.is_none() {
            let silence = self.codex.silence_timeout;
            let may_be_silent = !self.tools.is_empty() || !self.approvals.is_empty();
            tokio::select! {
                biased;
                aborted = self.turn.aborted() => return Err(aborted.into()),
                call = self.calls.next() => self.take(call?)?,
                Some(_) = self.approvals.join_next() => self.last_progress = Instant::now(),
                batch = self.turn.pushed(), if self.has_started && self.takes_steers => self.steer(batch?).await?,
                () = sleep(silence.saturating_sub(self.last_progress.elapsed())), if !may_be_silent => {
                    let silence = duration::format(silence);
                    return Err(format!("Codex was silent for {silence}, so its turn was interrupted").into());
                }
            }
        }
        Ok(())
    }

    /// Interrupts the turn unless it has ended, then kills the commands that it leaves running.
    async fn wind_up(&mut self, has_failed: bool) -> Result<(), Fault> {
        self.stop_steering();
        self.approvals.abort_all();
        let thread_id = &self.thread.id;
        let mut has_asked = false;
        while self.end.is_none() {
            // Before `turn/started`, an interrupt may be refused while the turn goes on.
            if self.has_started && !std::mem::replace(&mut has_asked, true) {
                match self.rpc.request(&Request::Interrupt { thread_id, turn_id: &self.id }).await {
                    Ok(IgnoredAny) | Err(Fault::Refused { .. }) => {}
                    Err(fault) => return Err(fault),
                }
            }
            let call = self.calls.next().await?;
            // The turn has failed already, and only its end matters.
            let _ = self.take(call);
        }
        if has_failed || !self.tools.is_empty() {
            let IgnoredAny = self.rpc.request(&Request::KillCommands { thread_id }).await?;
        }
        Ok(())
    }

    async fn result(self, earlier_updates: u64) -> Result<String, Error> {
        let error = match self.end.expect("it was followed to its end") {
            End { status: Status::Completed, .. } => {
                return Ok(Some(self.answer.into_text()).filter(|text| !text.is_empty()).unwrap_or(self.remark));
            }
            End { error: Some(error), .. } => error,
            End { status: Status::Interrupted, .. } => return Err("something else interrupted the Codex turn".into()),
            End { status: Status::Other, .. } => return Err("the Codex turn failed, and gave no cause".into()),
        };
        let cause = format!("the Codex turn failed: {}", one_line(&error.message, 500));
        if !limits::passes(&error) {
            return Err(cause.into());
        }
        let wait = self.thread.server.limits.lock().reset_after(&error, earlier_updates);
        if !self.has_acted {
            // The queue will send the prompt again. If this fails, the model only reads it twice.
            let revert = Request::Revert { thread_id: &self.thread.id, before_turn_id: &self.id };
            let _ = self.rpc.request::<IgnoredAny>(&revert).await;
        }
        Err(kit::pause(self.turn, &cause, wait))
    }

    async fn steer(&mut self, batch: Batch<P>) -> Result<(), Fault> {
        let client_id = format!("steer-{}-{}", self.turn.id(), batch.all()[0].item());
        let steer = Request::Steer {
            thread_id: &self.thread.id,
            expected_turn_id: &self.id,
            input: input(&batch),
            client_user_message_id: &client_id,
        };
        match self.rpc.request(&steer).await {
            Ok(IgnoredAny) => _ = self.steers.insert(client_id, batch),
            // It gets a later turn, and those after it must not overtake it.
            Err(Fault::Refused { .. }) => self.stop_steering(),
            Err(fault) => return Err(fault),
        }
        Ok(())
    }

    fn stop_steering(&mut self) {
        self.takes_steers = false;
        self.turn.set_steering(Steering::None);
    }

    fn take(&mut self, call: Call) -> Result<(), Fault> {
        if let Some(id) = call.id.clone() {
            self.ask(id, &call);
            return Ok(());
        }
        // The commands of an earlier turn report their end late, and subagents have turns of their own.
        match self.rpc.read(json!(call))? {
            Notification::TurnStarted { params } if params.turn.id == self.id => self.has_started = true,
            Notification::TurnCompleted { params } if params.turn.id == self.id => self.end = Some(params.turn),
            Notification::ItemStarted { params } => self.item_started(params.item, params.turn_id == self.id),
            Notification::ItemCompleted { params } => self.item_completed(params.item, params.turn_id == self.id)?,
            Notification::Delta { params } if params.turn_id == self.id => self.answer.write(&params.delta)?,
            // A retry is neither progress nor the end, and begins its text anew.
            Notification::Error { params } if params.turn_id == self.id => {
                self.answer.discard();
                return Ok(());
            }
            Notification::Resolved { params } => {
                self.asked.remove(&params.request_id).iter().for_each(AbortHandle::abort)
            }
            Notification::Other if self.rpc.read(call.params).is_ok_and(|InTurn { turn_id }| turn_id == self.id) => {}
            _ => return Ok(()),
        }
        self.last_progress = Instant::now();
        self.turn.progress();
        Ok(())
    }

    fn item_started(&mut self, Item { id, kind }: Item, is_own: bool) {
        self.listen_to_subagents(&kind);
        match kind {
            ItemKind::UserMessage { client_id } => {
                client_id.and_then(|id| self.steers.remove(&id)).iter().for_each(|batch| self.turn.confirm(batch));
            }
            ItemKind::AgentMessage { .. }
            | ItemKind::Reasoning
            | ItemKind::Plan
            | ItemKind::HookPrompt
            | ItemKind::ContextCompaction => {}
            tool => {
                if is_own {
                    self.has_acted = true;
                    self.tools.insert(id.clone(), self.turn.guard(Activity::Tool));
                }
                self.items.insert(id, tool);
            }
        }
    }

    fn item_completed(&mut self, Item { id, kind }: Item, is_own: bool) -> Result<(), Fault> {
        self.listen_to_subagents(&kind);
        self.items.remove(&id);
        if !is_own {
            return Ok(());
        }
        self.tools.remove(&id);
        if let ItemKind::AgentMessage { text, phase } = kind {
            self.answer.complete(&text)?;
            match phase {
                Some(Phase::Commentary) => self.remark = self.answer.discard(),
                Some(Phase::Other) | None => self.answer.keep(),
            }
        }
        Ok(())
    }

    /// They ask for approvals under threads of their own.
    fn listen_to_subagents(&mut self, item: &ItemKind) {
        match item {
            ItemKind::CollabAgentToolCall { receiver_thread_ids: all } => all.iter().for_each(|id| self.calls.add(id)),
            ItemKind::SubAgentActivity { agent_thread_id } => self.calls.add(agent_thread_id),
            _ => {}
        }
    }

    fn ask(&mut self, id: Value, call: &Call) {
        // Codex takes an error as a no, and goes on.
        let Ok(asked) = self.rpc.read(json!(call)) else { return self.rpc.refuse(&id) };
        let details = approvals::describe(&asked, &self.items);
        let person = Person {
            turn: self.turn.clone(),
            approver: self.codex.options.approver.clone(),
            decide: self.codex.decide.clone(),
        };
        let (server, request) = (self.thread.server.clone(), id.clone());
        let asking = self.approvals.spawn(async move {
            let result = person.answer(asked, details).await;
            // After a no, Codex would call its model before the interrupt came.
            if person.turn.check().is_ok() {
                server.rpc.answer(&request, &result);
            }
        });
        self.asked.insert(id, asking);
    }
}
