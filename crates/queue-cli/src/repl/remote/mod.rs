//! The REPL on a gateway's queue, over a WebSocket that is opened again when it is lost.

mod link;
mod listener;
mod orders;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use futures_util::future::LocalBoxFuture;
use queue_core::Name;
use queue_core::text::quoted;
use queue_gateway::api::{self, Method, Role, method};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};

use self::link::{Link, Target, Trouble};
use self::listener::Listener;
use super::commands::{Order, Place};
use super::screen::Output;
use super::{Backend, Outlet, Streaming};

const RECONNECT_FOR: Duration = Duration::from_mins(2);

pub(super) struct Remote {
    orders: Option<mpsc::UnboundedSender<(Place, Order)>>,
    client: JoinHandle<()>,
    /// The token's owner, unless it may act as anyone.
    pub(super) only_owner: Option<Name>,
    pub(super) session_prefix: Name,
}

/// A session, a channel, a thread and an owner.
type Chat = (Name, Name, Option<Name>, Option<Name>);

/// Carries out one order at a time, so that they keep their order across a reconnect.
struct Client {
    target: Target,
    link: Link,
    listener: Listener,
    followed: BTreeSet<Chat>,
    /// When it first connected, on the gateway's clock.
    since: u64,
}

impl Remote {
    pub(super) async fn connect(
        url: &str,
        state: Option<PathBuf>,
        streaming: Streaming,
        outlet: Outlet,
    ) -> anyhow::Result<Self> {
        let target = Target::new(url, state)?;
        let authority = target.authority.clone();
        let mut link = target.open().await.with_context(|| format!("cannot connect to {authority}"))?;
        let info = link.call::<method::ServerInfo>(api::AsOwner::default(), drop).await?;
        let listener = Listener::new(streaming, outlet);
        let agent = format!("{:?}", info.agent).to_lowercase();
        listener.show(Output::Note(format!("Connected to {authority} as {}. Its agent is {agent}.", info.owner)));
        let client = Client { target, link, listener, followed: BTreeSet::new(), since: info.now };
        let (orders, incoming) = mpsc::unbounded_channel();
        Ok(Self {
            orders: Some(orders),
            client: tokio::spawn(client.run(incoming)),
            only_owner: (!matches!(info.role, Role::Admin | Role::Bridge)).then_some(info.owner),
            session_prefix: info.session_prefix,
        })
    }
}

impl Backend for Remote {
    fn check(&self, place: &Place) -> Result<(), String> {
        let is_other = |own: &&Name| place.is_admin || place.owner.as_ref().is_some_and(|owner| owner != *own);
        if let Some(own) = self.only_owner.as_ref().filter(is_other) {
            return Err(format!("this token acts only as {}", quoted(own)));
        } else if !place.session.starts_with(self.session_prefix.as_str()) {
            return Err(format!("this token may use only sessions that begin with {}", quoted(&self.session_prefix)));
        }
        Ok(())
    }

    fn order<'a>(&'a mut self, place: &'a Place, order: Order) -> LocalBoxFuture<'a, ()> {
        if let Some(orders) = &self.orders {
            let _ = orders.send((place.clone(), order));
        }
        Box::pin(async {})
    }

    fn close(&mut self) -> LocalBoxFuture<'_, anyhow::Result<()>> {
        self.orders = None;
        Box::pin(async move {
            let finished = timeout(Duration::from_secs(3), &mut self.client).await;
            Ok(finished.context("the gateway is out of reach, and may lack your last lines")??)
        })
    }
}

impl Client {
    async fn run(mut self, mut orders: mpsc::UnboundedReceiver<(Place, Order)>) {
        loop {
            let done = tokio::select! {
                order = orders.recv() => match order {
                    Some((place, order)) => self.carry_out(&place, &order).await,
                    None => return,
                },
                trouble = self.link.listen(|heard| self.listener.hear(heard)) => self.recover(trouble).await,
            };
            if let Err(cause) = done {
                return self.listener.show(Output::Fatal(format!("the gateway is out of reach: {cause}")));
            }
        }
    }

    /// Fails only if the gateway is out of reach for good.
    async fn carry_out(&mut self, place: &Place, order: &Order) -> Result<(), Trouble> {
        // The same key for every try, so that a message gets in once.
        let key = Name::from(uuid::Uuid::new_v4().to_string());
        loop {
            let result = async {
                self.follow(place).await?;
                self.execute(place, order, &key).await
            };
            match result.await {
                Ok(note) => note.into_iter().for_each(|note| self.listener.show(Output::Note(note))),
                Err(Trouble::Refused(cause)) => self.listener.show(Output::Error(cause)),
                Err(trouble) => {
                    self.recover(trouble).await?;
                    continue;
                }
            }
            return Ok(());
        }
    }

    async fn recover(&mut self, mut trouble: Trouble) -> Result<(), Trouble> {
        let give_up = Instant::now() + RECONNECT_FOR;
        if let Trouble::Lost(_) = trouble {
            self.listener.show(Output::Note(
                "The connection is lost. What you type, /stop included, is sent when it is back.".into(),
            ));
        }
        while matches!(trouble, Trouble::Lost(_)) && Instant::now() < give_up {
            sleep(Duration::from_millis(300)).await;
            match self.reconnect().await {
                Ok(()) => return Ok(()),
                Err(next) => trouble = next,
            }
        }
        Err(trouble)
    }

    async fn reconnect(&mut self) -> Result<(), Trouble> {
        self.link = self.target.open().await?;
        if self.call::<method::ServerInfo>(api::AsOwner::default()).await?.draining {
            return Err(Trouble::Lost("it is shutting down".into()));
        }
        self.listener.show(Output::Note("Connected again.".into()));
        for chat in self.followed.clone() {
            // The gateway counts a reply as got once it has written it, even into a connection that was lost.
            self.catch_up(chat, false).await?;
        }
        Ok(())
    }

    async fn follow(&mut self, place: &Place) -> Result<(), Trouble> {
        let chat = (place.session.clone(), place.channel.clone(), place.thread.clone(), orders::owner_at(place));
        if !self.followed.contains(&chat) {
            self.catch_up(chat.clone(), true).await?;
            self.followed.insert(chat);
        }
        Ok(())
    }

    /// Subscribes, and shows the replies that were missed: at first those that nobody has got, and later all that are new.
    async fn catch_up(&mut self, (session_key, channel, thread, owner): Chat, is_first: bool) -> Result<(), Trouble> {
        self.call::<method::EventsSubscribe>(api::Subscribe { session_key: Some(session_key.clone()), owner: None })
            .await?;
        let mut params = api::RepliesOfChat {
            session_key,
            channel: Some(channel),
            thread,
            owner,
            unseen: Some(is_first),
            ..Default::default()
        };
        loop {
            let page = self.call::<method::ChatReplies>(params.clone()).await?;
            for reply in page.replies.into_iter().filter(|reply| is_first || reply.made_at >= self.since) {
                self.listener.reply(api::Reply { streamed: false, ..reply });
            }
            params.cursor = page.next_cursor;
            if params.cursor.is_none() {
                return Ok(());
            }
        }
    }

    async fn call<M: Method>(&mut self, params: M::Params) -> Result<M::Result, Trouble> {
        self.link.call::<M>(params, |heard| self.listener.hear(heard)).await
    }
}
