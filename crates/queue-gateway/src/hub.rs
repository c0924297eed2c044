//! Sends notifications to the sockets that follow a session and may see them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use axum::body::Bytes;
use parking_lot::Mutex;
use queue_tokio::remote::Reader;
use queue_tokio::{Batch, Events, Missed, Name, Queue, Reply, ReplyId, Requester, RunId, Streamed};
use serde::Serialize;
use tokio::sync::mpsc;
use tokio::task::AbortHandle;

use crate::access::{Budget, Caller, Held};
use crate::api::{self, Notification, NotificationKind as Kind};
use crate::limits;

const USUAL_KINDS: [Kind; 3] = [Kind::Event, Kind::Stream, Kind::Reply];

#[derive(Default)]
pub(crate) struct Hub(Mutex<Listeners>);

#[derive(Default)]
struct Listeners {
    by_id: BTreeMap<u64, Listener>,
    follows: Follows,
    /// The queue makes events only while this listens, which it does only while a socket wants them.
    relay: Option<AbortHandle>,
    event_listeners: usize,
}

/// By session and listener. No session stands for all.
type Follows = BTreeMap<(Option<Name>, u64), Follow>;

#[derive(Default)]
pub(crate) struct Follow {
    /// The owners that the socket has sent as, in this session.
    senders: Vec<Name>,
    pub(crate) only_owner: Option<Name>,
    /// Its key in the listener's `sessions`.
    number: u64,
}

impl Follow {
    pub(crate) fn note_sender(&mut self, owner: Option<&str>) {
        if let Some(owner) = owner.filter(|&owner| !self.has_sent_as(owner) && self.senders.len() < limits::PAGE) {
            self.senders.push(owner.into());
        }
    }

    fn has_sent_as(&self, owner: &str) -> bool {
        self.senders.iter().any(|sender| sender == owner)
    }
}

struct Listener {
    caller: Arc<Caller>,
    outlet: mpsc::UnboundedSender<Queued>,
    kinds: Vec<Kind>,
    /// In the order in which they were last followed.
    sessions: BTreeMap<u64, Name>,
    follows_all: bool,
    reply_bytes: Budget,
    other_bytes: Budget,
    missed: Arc<AtomicU64>,
}

/// A notification that waits for its socket.
pub(crate) struct Queued {
    pub(crate) text: Bytes,
    /// Writing it shows this reply to a client that acts as its owner.
    pub(crate) shows: Option<(ReplyId, Reader)>,
    _held: [Held; 2],
}

/// Dropping it ends the notifications.
pub(crate) struct Subscription {
    hub: Arc<Hub>,
    id: u64,
    missed: Arc<AtomicU64>,
}

fn encode(notification: &Notification) -> Bytes {
    #[derive(Serialize)]
    struct Envelope<'a> {
        jsonrpc: &'static str,
        #[serde(flatten)]
        notification: &'a Notification,
    }
    serde_json::to_vec(&Envelope { jsonrpc: "2.0", notification }).expect("it is plain data").into()
}

impl Listener {
    fn wants_events(&self) -> bool {
        (self.follows_all || !self.sessions.is_empty()) && self.kinds.contains(&Kind::Event)
    }

    fn offer(&self, kind: Kind, text: &Bytes, shows: Option<(ReplyId, Reader)>) {
        let (backlog, kept_for_replies) = match kind {
            Kind::Reply => (&self.reply_bytes, 0),
            _ => (&self.other_bytes, limits::REPLY_BACKLOG_BYTES),
        };
        // So that a token's answers to calls always have room.
        let has_room = self.caller.bytes.room() > kept_for_replies + limits::REPLY_BACKLOG_BYTES;
        if has_room && backlog.room() > 0 {
            let held = [backlog.hold(text.len()), self.caller.bytes.hold(text.len())];
            let _ = self.outlet.send(Queued { text: text.clone(), shows, _held: held });
        } else {
            self.missed.fetch_add(1, Ordering::Relaxed);
        }
    }
}

impl Hub {
    pub(crate) fn join(
        self: &Arc<Self>,
        id: u64,
        caller: &Arc<Caller>,
    ) -> (Subscription, mpsc::UnboundedReceiver<Queued>) {
        let (outlet, queued) = mpsc::unbounded_channel();
        let missed = Arc::<AtomicU64>::default();
        let listener = Listener {
            caller: caller.clone(),
            outlet,
            kinds: USUAL_KINDS.into(),
            sessions: BTreeMap::new(),
            follows_all: false,
            reply_bytes: Budget::new(limits::REPLY_BACKLOG_BYTES),
            other_bytes: Budget::new(limits::OTHER_BACKLOG_BYTES),
            missed: missed.clone(),
        };
        self.0.lock().by_id.insert(id, listener);
        (Subscription { hub: self.clone(), id, missed }, queued)
    }

    pub(crate) fn reply(&self, reply: &Reply) {
        let make = |is_for_admin| Notification::Reply(api::Reply::new(reply, is_for_admin));
        self.publish(Kind::Reply, Some(reply.session()), reply.owner(), Some(reply.id()), make);
    }

    pub(crate) fn preview(&self, streamed: &Streamed) {
        let to = &streamed.to;
        self.publish(Kind::Stream, Some(to.session()), to.owner(), None, |_| Notification::Stream(streamed.into()));
    }

    pub(crate) fn delta(&self, run: RunId, batch: &Batch, text: &str) {
        self.publish(Kind::Delta, Some(batch.session()), batch.owner(), None, |_| {
            let run_ids = batch.all().iter().map(|message| api::run_id(message.id(), message.item())).collect();
            Notification::Delta(api::Delta {
                session_key: batch.session().into(),
                run: run.get(),
                run_ids,
                text: text.into(),
            })
        });
    }

    async fn relay(self: Arc<Self>, mut events: Events) {
        while let Some(next) = events.next().await {
            match next {
                Ok(seen) => {
                    let make = |_| Notification::Event((&seen).into());
                    self.publish(Kind::Event, seen.session.as_deref(), seen.owner.as_deref(), None, make);
                }
                Err(Missed(count)) => {
                    for listener in self.0.lock().by_id.values().filter(|listener| listener.wants_events()) {
                        listener.missed.fetch_add(count, Ordering::Relaxed);
                    }
                }
            }
        }
    }

    /// `make` is told whether it is for the admin.
    fn publish(
        &self,
        kind: Kind,
        session: Option<&str>,
        owner: Option<&str>,
        reply: Option<ReplyId>,
        make: impl Fn(bool) -> Notification,
    ) {
        let Listeners { by_id, follows, .. } = &*self.0.lock();
        if follows.is_empty() {
            return;
        }
        let followers = |session: Option<Name>| follows.range((session.clone(), 0)..=(session, u64::MAX));
        let by_key = session.into_iter().flat_map(|session| followers(Some(session.into())));
        let of_all = followers(None)
            .filter(|((_, id), _)| session.is_none_or(|key| !follows.contains_key(&(Some(key.into()), *id))));
        let mut texts = [None, None];
        for ((_, id), follow) in by_key.chain(of_all) {
            let Some(listener) = by_id.get(id).filter(|listener| listener.kinds.contains(&kind)) else { continue };
            let caller = &listener.caller;
            if caller.sees(session, owner) && follow.only_owner.as_deref().is_none_or(|only| owner == Some(only)) {
                let text =
                    texts[usize::from(caller.is_admin())].get_or_insert_with(|| encode(&make(caller.is_admin())));
                let acts_as = |&owner: &&str| {
                    owner == caller.grant.owner || follow.only_owner.is_some() || follow.has_sent_as(owner)
                };
                let reader = || caller.reader(&Requester::owner(owner.filter(acts_as)?));
                listener.offer(kind, text, reply.and_then(|reply| Some((reply, reader()?))));
            }
        }
    }
}

impl Subscription {
    /// With no session, all of them.
    pub(crate) fn follow(&self, queue: &Queue, session: Option<&Name>, how: impl FnOnce(&mut Follow)) {
        self.change(Some(queue), |listener, follows| {
            let follow = follows.entry((session.cloned(), self.id)).or_default();
            how(follow);
            let Some(session) = session else {
                listener.follows_all = true;
                return;
            };
            let number = listener.sessions.last_key_value().map_or(1, |(last, _)| last + 1);
            listener.sessions.remove(&std::mem::replace(&mut follow.number, number));
            listener.sessions.insert(number, session.clone());
            if listener.sessions.len() > limits::SESSIONS_PER_SOCKET
                && let Some((_, oldest)) = listener.sessions.pop_first()
            {
                follows.remove(&(Some(oldest), self.id));
            }
        });
    }

    /// With no session, all of them.
    pub(crate) fn unfollow(&self, session: Option<&Name>) {
        self.change(None, |listener, follows| {
            let removed = follows.remove(&(session.cloned(), self.id));
            if session.is_none() {
                listener.follows_all = false;
                for followed in std::mem::take(&mut listener.sessions).into_values() {
                    follows.remove(&(Some(followed), self.id));
                }
            } else if let Some(follow) = removed {
                listener.sessions.remove(&follow.number);
            }
        });
    }

    pub(crate) fn select(&self, queue: &Queue, wanted: &[Kind]) {
        let kinds =
            [Kind::Event, Kind::Stream, Kind::Delta, Kind::Reply].into_iter().filter(|kind| wanted.contains(kind));
        self.change(Some(queue), |listener, _| listener.kinds = kinds.collect());
    }

    /// Says how many notifications have been left out since the last call, if any.
    pub(crate) fn missed(&self) -> Option<Bytes> {
        let count = self.missed.swap(0, Ordering::Relaxed);
        (count > 0).then(|| encode(&Notification::Missed(api::Missed { count })))
    }

    /// Then starts or stops the relay of events, if need be. Only with the `queue` can it start.
    fn change(&self, queue: Option<&Queue>, change: impl FnOnce(&mut Listener, &mut Follows)) {
        let Listeners { by_id, follows, relay, event_listeners } = &mut *self.hub.0.lock();
        let Some(listener) = by_id.get_mut(&self.id) else { return };
        *event_listeners -= usize::from(listener.wants_events());
        change(listener, follows);
        *event_listeners += usize::from(listener.wants_events());
        if *event_listeners == 0 {
            if let Some(relay) = relay.take() {
                relay.abort();
            }
        } else if let (None, Some(queue)) = (&relay, queue) {
            *relay = Some(tokio::spawn(self.hub.clone().relay(queue.events())).abort_handle());
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.unfollow(None);
        self.hub.0.lock().by_id.remove(&self.id);
    }
}
