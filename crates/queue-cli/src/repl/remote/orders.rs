//! Each order as calls of the gateway.

use std::collections::BTreeSet;
use std::time::Duration;

use queue_core::text::quoted;
use queue_core::{Name, duration};
use queue_gateway::api::{self, method};
use tokio::time::timeout;

use super::Client;
use super::link::Trouble;
use crate::repl::commands::{Order, Place};
use crate::repl::screen::{self, Glance, Output};

/// The last events may be this far behind an answer.
const STRAGGLERS: Duration = Duration::from_millis(100);

pub(super) fn owner_at(place: &Place) -> Option<Name> {
    place.owner.clone().filter(|_| !place.is_admin)
}

fn number_in(id: &str) -> Option<u64> {
    id.trim_start_matches('#').parse().ok()
}

impl Client {
    /// Gives what to show, if anything.
    pub(super) async fn execute(
        &mut self,
        place: &Place,
        order: &Order,
        key: &Name,
    ) -> Result<Option<String>, Trouble> {
        let (session_key, owner) = (place.session.clone(), owner_at(place));
        let first_page = api::Page { owner: owner.clone(), ..api::Page::default() };
        Ok(Some(match order {
            Order::Say(text) => {
                let message = api::NewMessage {
                    session_key,
                    owner,
                    message: Some(text.as_str().into()),
                    idempotency_key: Some(key.clone()),
                    channel: Some(place.channel.clone()),
                    thread: place.thread.clone(),
                    group: place.group.clone(),
                    expire_after_ms: place.expiry.map(duration::millis),
                    ..api::NewMessage::default()
                };
                return self.call::<method::ChatSend>(message).await.map(|_| None);
            }
            Order::Typing => {
                return self.call::<method::ChatTyping>(api::InSession { session_key, owner }).await.map(|_| None);
            }
            Order::Cancel(id) => {
                let session = self.session(&session_key).await?;
                let in_runs = session.iter().flat_map(|session| &session.active).flat_map(|run| &run.items);
                let mut all =
                    in_runs.chain(session.iter().flat_map(|session| &session.waiting).map(|waiting| &waiting.subject));
                let run_id =
                    all.find(|subject| Some(subject.item) == number_in(id)).map_or(id, |subject| &subject.run_id);
                self.call::<method::ChatAbort>(api::Abort { session_key, run_id: Some(run_id.clone()), owner })
                    .await?
                    .text
            }
            Order::Resolve { id, retry } => {
                let all = self.call::<method::InterruptedList>(first_page).await?.messages;
                let found =
                    all.into_iter().find(|message| Some(message.item) == number_in(id)).map(|message| message.address);
                let (session_key, run_id) =
                    found.map_or((session_key, id.clone()), |found| (found.session_key, found.run_id));
                let params = api::OneMessage { session_key, run_id, owner };
                if *retry {
                    self.call::<method::InterruptedRetry>(params).await?.text
                } else {
                    self.call::<method::InterruptedDiscard>(params).await?.text
                }
            }
            Order::Interrupted => {
                let all = self.call::<method::InterruptedList>(first_page).await?.messages;
                screen::interrupted_list(all.iter().map(|it| (it.item, &*it.address.session_key, quoted(&it.text))))
            }
            Order::Undelivered => {
                let all = self.call::<method::RepliesList>(first_page).await?.replies;
                screen::undelivered_list(all.iter().map(|it| (it.id, &*it.to.session_key, it.cause.as_deref())))
            }
            &Order::ResolveReply { id, resend: true } => {
                return self.call::<method::RepliesRetry>(api::OneReply { id: id.get() }).await.map(|_| None);
            }
            &Order::ResolveReply { id, resend: false } => {
                return self.call::<method::RepliesDiscard>(api::OneReply { id: id.get() }).await.map(|_| None);
            }
            Order::Reset => self.call::<method::SessionsReset>(api::OneSession { session_key }).await?.text,
            Order::Unpause => return self.call::<method::LanesUnpause>(api::Nothing {}).await.map(|_| None),
            Order::Status => {
                let here = api::SessionSettings {
                    session_key,
                    channel: Some(place.channel.clone()),
                    owner: owner.clone(),
                    ..Default::default()
                };
                let mut lines = vec![self.call::<method::SessionsSettings>(here).await?.text];
                // Only the admin may see the lanes.
                lines.extend(self.call::<method::LanesList>(api::Nothing {}).await.ok().map(|status| status.text));
                let page = self
                    .call::<method::SessionsList>(api::ListSessions { owner, limit: Some(20), ..Default::default() })
                    .await?;
                lines.extend(page.sessions.into_iter().map(|session| session.text));
                lines.join("\n")
            }
            Order::Tasks => {
                let tasks = self.call::<method::TasksList>(api::AsOwner { owner }).await?.tasks;
                screen::task_list(tasks.into_iter().map(|task| task.text))
            }
            Order::Cron | Order::Heartbeat | Order::Reload | Order::Outage(_) => {
                return Err(Trouble::Refused(
                    "/cron, /heartbeat, /outage and /reload do not work over --connect".into(),
                ));
            }
            Order::Glance(others) => return self.glance(place, others).await.map(|()| None),
        }))
    }

    async fn session(&mut self, key: &Name) -> Result<Option<api::Session>, Trouble> {
        let only = api::ListSessions { session_key: Some(key.clone()), ..api::ListSessions::default() };
        Ok(self.call::<method::SessionsList>(only).await?.sessions.pop())
    }

    async fn glance(&mut self, place: &Place, others: &BTreeSet<Name>) -> Result<(), Trouble> {
        let mut is_settled = true;
        let mut text = String::new();
        for key in others.iter().filter(|other| **other != place.session).chain([&place.session]) {
            let session = self.session(key).await?;
            is_settled &= session.as_ref().is_none_or(|session| {
                let is_asking =
                    !session.active.is_empty() && session.active.iter().all(|run| run.state == screen::asking());
                let is_stuck = session.waiting.iter().all(|waiting| screen::needs_input(&waiting.reason));
                is_asking || (session.active.is_empty() && session.lingering.is_empty() && is_stuck)
            });
            text = session.map(|session| session.text).unwrap_or_default();
        }
        if is_settled && !others.is_empty() {
            let _ = timeout(STRAGGLERS, self.link.listen(|heard| self.listener.hear(heard))).await;
        }
        self.listener.show(Output::Glance(Glance::new(&text, is_settled)));
        Ok(())
    }
}
