//! One turn of pi, from its prompt until it has settled.
//!
//! One command is under way at a time, since pi carries out those that overlap in any order: an abort that overtakes
//! its prompt stops nothing.

use std::collections::HashMap;

use queue_core::duration;
use queue_core::text::one_line;
use queue_tokio::{Activity, Batch, Error, Guard, Shareable, Steering, Turn};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::dialog;
use super::wire::{Command, Data, Disposition, Event, Message, Response, StopReason, Update};
use crate::kit::{self, ABORT_TIMEOUT, Answer, Fault, JsonLines, Pooled};
use crate::options::Options;

pub(super) struct PiTurn<'a, P: Shareable> {
    options: &'a Options,
    pi: &'a JsonLines,
    turn: &'a Turn<P>,
    answer: Answer<'a, P>,
    tools: HashMap<String, Guard>,
    dialogs: JoinSet<()>,
    /// A command awaits its response.
    is_busy: bool,
    is_running: bool,
    /// While a model call or its tools are under way, how many such steps have begun.
    step: Option<u64>,
    steps: u64,
    takes_steers: bool,
    /// The steers that pi has and the model has not, as one text.
    steers: Vec<Batch<P>>,
    /// That text as it stands in pi's queue, where an extension may have changed it. pi's echo has no id.
    queued_text: Option<String>,
    /// Why the last model call failed, if it did.
    failure: Option<String>,
    /// pi has taken that failure for one that passes.
    is_outage: bool,
}

impl<'a, P: Shareable> PiTurn<'a, P> {
    pub(super) fn new(options: &'a Options, pi: &'a JsonLines, turn: &'a Turn<P>) -> Self {
        Self {
            options,
            pi,
            turn,
            answer: Answer::new(turn, pi.name()),
            tools: HashMap::new(),
            dialogs: JoinSet::new(),
            is_busy: false,
            is_running: false,
            step: None,
            steps: 0,
            takes_steers: true,
            steers: Vec::new(),
            queued_text: None,
            failure: None,
            is_outage: false,
        }
    }

    pub(super) async fn count_messages(mut self) -> Result<u64, Fault> {
        Ok(self.request(&Command::GetState).await?.message_count)
    }

    /// Afterwards pi is idle with nothing queued, or it is gone.
    pub(super) async fn run(mut self) -> Result<String, Error> {
        let turn = self.turn;
        turn.check().map_err(|aborted| turn.unseen(aborted))?;
        let followed = turn.model(self.follow()).await;
        self.stop_steering();
        if !matches!(timeout(ABORT_TIMEOUT, self.wind_up()).await, Ok(Ok(()))) {
            self.pi.close("a turn could not be ended").await;
        }
        followed??;
        let Some(failure) = self.failure else { return Ok(self.answer.into_text()) };
        let cause = format!("the pi turn failed: {}", one_line(&failure, 500));
        let is_outage = self.is_outage || ["429", "503", "529"].iter().any(|status| failure.starts_with(status));
        Err(if is_outage { kit::pause(turn, &cause, None) } else { cause.into() })
    }

    async fn follow(&mut self) -> Result<(), Fault> {
        // The response has no deadline, since pi may first compact the conversation, or ask a person.
        self.is_running = true;
        self.send(&Command::Prompt { message: &kit::as_text(self.turn.prompt()) });
        let accepted = self.response().await;
        self.is_running &= accepted.as_ref().is_ok_and(|data| data.disposition != Some(Disposition::Handled));
        accepted?;
        while self.is_running {
            tokio::select! {
                biased;
                event = self.pi.next() => drop(self.take(event?)?),
                Ok(batch) = self.turn.pushed(), if self.takes_steers && (self.steers.is_empty() || self.step.is_some()) => self.steer(batch).await?,
            }
        }
        Ok(())
    }

    /// By default pi gives the model one steer for each call, so those that it still has are sent again with this one.
    async fn steer(&mut self, batch: Batch<P>) -> Result<(), Fault> {
        if !self.steers.is_empty() {
            let step = self.step;
            self.request(&Command::ClearQueue).await?;
            // pi looks at its queue after each step, so it is unknown whether it has taken them.
            if self.step != step && !self.steers.is_empty() {
                self.stop_steering();
                return Ok(());
            }
        }
        self.steers.push(batch);
        self.queued_text = None;
        let prompts: Vec<_> = self.steers.iter().map(Batch::prompt).collect();
        match self.request(&Command::Steer { message: &kit::as_text(prompts.join("\n\n")) }).await {
            Ok(data) if data.disposition == Some(Disposition::Handled) => self.confirm_steers(),
            Err(Fault::Refused { .. }) => self.stop_steering(),
            queued => _ = queued?,
        }
        Ok(())
    }

    /// What is not confirmed gets a later turn, and nothing may overtake it.
    fn stop_steering(&mut self) {
        self.takes_steers = false;
        self.turn.set_steering(Steering::None);
    }

    fn confirm_steers(&mut self) {
        self.steers.drain(..).for_each(|batch| self.turn.confirm(&batch));
    }

    async fn wind_up(&mut self) -> Result<(), Fault> {
        if self.is_busy && self.pi.is_alive() {
            let _ = self.response().await;
        }
        // Otherwise an abort puts them in the conversation unanswered, or the next turn gets them twice.
        if !self.steers.is_empty() {
            self.request(&Command::ClearQueue).await?;
        }
        if self.is_running {
            self.request(&Command::Abort).await?;
        }
        Ok(())
    }

    fn send(&mut self, command: &Command<'_>) {
        self.is_busy = true;
        self.pi.send(command);
    }

    async fn request(&mut self, command: &Command<'_>) -> Result<Data, Fault> {
        self.send(command);
        let limit = self.options.request_timeout;
        loop {
            match timeout(limit, self.response()).await {
                Ok(response) => return response,
                Err(_) if !self.dialogs.is_empty() => while self.dialogs.try_join_next().is_some() {},
                Err(_) => {
                    return Err(self.pi.close(&format!("it did not answer in {}", duration::format(limit))).await);
                }
            }
        }
    }

    async fn response(&mut self) -> Result<Data, Fault> {
        loop {
            let Some(Response { command, error, data }) = self.take(self.pi.next().await?)? else { continue };
            let Some(cause) = error else { return Ok(data) };
            return Err(Fault::Refused {
                program: self.pi.name().clone(),
                request: command.into(),
                cause: one_line(&cause, 500),
            });
        }
    }

    fn take(&mut self, event: Event) -> Result<Option<Response>, Fault> {
        match event {
            Event::Response(response) => {
                self.is_busy = false;
                return Ok(Some(response));
            }
            Event::ExtensionUiRequest(request) => {
                let approver = self.options.approver.clone();
                while self.dialogs.try_join_next().is_some() {}
                self.dialogs.spawn(dialog::answer(request, self.pi.clone(), approver, self.turn.clone()));
                // An extension that keeps a status line up to date does not show that the turn gets on.
                return Ok(None);
            }
            Event::AgentSettled { aborted } => {
                self.is_running = false;
                self.failure = self.failure.take().or(aborted.then(|| "something else aborted it".to_owned()));
            }
            Event::QueueUpdate { mut steering } => self.queued_text = self.queued_text.take().or(steering.pop()),
            Event::MessageStart { message: Message::User { content } } => {
                if self.queued_text == Some(content.into_text()) {
                    self.confirm_steers();
                }
            }
            Event::MessageStart { message: Message::Assistant { .. } } => {
                self.steps += 1;
                self.step = Some(self.steps);
            }
            Event::TurnEnd => self.step = None,
            Event::MessageUpdate { assistant_message_event: Update::TextDelta { delta } } => {
                self.answer.write(&delta)?
            }
            Event::MessageEnd { message: Message::Assistant { content, stop_reason: StopReason::Other, .. } } => {
                self.answer.complete(&content.into_text())?;
                self.answer.keep();
                self.failure = None;
                self.is_outage = false;
            }
            // If pi tries again, the text comes again from its start.
            Event::MessageEnd { message: Message::Assistant { error_message, .. } } => {
                self.answer.discard();
                self.failure = Some(error_message.unwrap_or_else(|| "its model call was cut off".to_owned()));
            }
            Event::AutoRetryStart => self.is_outage = true,
            Event::ToolExecutionStart { tool_call_id } => {
                self.tools.insert(tool_call_id, self.turn.guard(Activity::Tool));
            }
            Event::ToolExecutionEnd { tool_call_id } => _ = self.tools.remove(&tool_call_id),
            Event::MessageStart { .. } | Event::MessageUpdate { .. } | Event::MessageEnd { .. } | Event::Other => {}
        }
        self.turn.progress();
        Ok(None)
    }
}
