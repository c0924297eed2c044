//! One token: what it allows, and what it has in use.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use queue_core::DEFAULT_AGENT;
use queue_core::duration::millis;
use queue_core::text::quoted;
use queue_tokio::remote::{Connection, Origin, Reader};
use queue_tokio::{Name, Requester, Route};
use tokio::sync::{Semaphore, broadcast};
use tokio_util::sync::CancellationToken;

use super::pace::Pace;
use super::{ADMIN_OWNER, Budget};
use crate::api::GATEWAY_CHANNEL;
use crate::api::{Error, Grant, Role};
use crate::limits;

/// A take that falls this far behind counts as withdrawn.
const WITHDRAWALS: usize = 256;

pub(super) fn now_ms() -> u64 {
    millis(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
}

pub(crate) struct Caller {
    pub(crate) grant: Grant,
    pub(crate) connections: Arc<Semaphore>,
    pub(crate) sockets: Arc<Semaphore>,
    pub(crate) calls: Semaphore,
    pub(crate) bytes: Budget,
    /// What its WebSockets keep after large messages.
    pub(crate) buffers: Budget,
    pub(crate) lists: Pace,
    /// Questions, children and watches that are pending. They are counted apart, so that they cannot crowd out a take.
    pub(crate) turn_waits: Semaphore,
    /// The channels whose replies it has asked for as a bridge. `None` stands for all.
    bridged_channels: Mutex<BTreeSet<Option<Name>>>,
    revoked: CancellationToken,
    /// A key, or with none every take on that connection.
    withdrawals: OnceLock<broadcast::Sender<(Connection, Option<Name>)>>,
}

impl Caller {
    pub(super) fn new(grant: Grant) -> Self {
        let allowance = limits::allowance(grant.role);
        Self {
            connections: Arc::new(Semaphore::new(allowance.connections)),
            sockets: Arc::new(Semaphore::new(allowance.sockets)),
            calls: Semaphore::new(allowance.calls),
            bytes: Budget::new(allowance.bytes),
            buffers: Budget::new(allowance.bytes),
            lists: Pace::default(),
            turn_waits: Semaphore::new(limits::TURN_WAITS),
            bridged_channels: Mutex::default(),
            revoked: CancellationToken::new(),
            withdrawals: OnceLock::new(),
            grant,
        }
    }

    // ---- What it allows

    pub(crate) fn is_admin(&self) -> bool {
        self.grant.role == Role::Admin
    }

    /// Whether it speaks for others, as the admin and a bridge do.
    pub(crate) fn is_proxy(&self) -> bool {
        matches!(self.grant.role, Role::Admin | Role::Bridge)
    }

    /// Ownership comes from the token. One that names another owner then has only that owner's rights.
    pub(crate) fn requester(&self, owner: Option<Name>) -> Result<Requester, Error> {
        match owner {
            None if self.is_admin() => Ok(Requester::owner(ADMIN_OWNER).as_admin()),
            None => Ok(Requester::owner(self.grant.owner.clone())),
            Some(owner) if owner == self.grant.owner || (self.is_proxy() && owner != ADMIN_OWNER) => {
                Ok(Requester::owner(owner))
            }
            Some(_) if self.is_proxy() => Err(Error::denied("only the admin may act as the admin")),
            Some(_) => Err(Error::denied("only the admin or a bridge may name another owner")),
        }
    }

    /// The same for a call that only looks, in which a bridge that names no owner sees all.
    pub(crate) fn viewer(&self, owner: Option<Name>) -> Result<Requester, Error> {
        let sees_all = owner.is_none() && self.is_proxy();
        self.requester(owner).map(|by| if sees_all { by.as_admin() } else { by })
    }

    pub(crate) fn reaches(&self, session: Option<&str>) -> bool {
        session.unwrap_or_default().starts_with(self.grant.session_prefix.as_str())
    }

    /// Whether it may see something of that owner's, in that session.
    pub(crate) fn sees(&self, session: Option<&str>, owner: Option<&str>) -> bool {
        self.reaches(session) && (self.is_proxy() || owner == Some(&self.grant.owner))
    }

    pub(crate) fn check_session(&self, session: &str) -> Result<(), Error> {
        if !(1..=limits::NAME_BYTES).contains(&session.len()) {
            return Err(Error::invalid_params(format_args!("sessionKey has 1 to {} bytes", limits::NAME_BYTES)));
        }
        let prefix = &self.grant.session_prefix;
        let denied =
            || Error::denied(format_args!("this token may use only sessions that begin with {}", quoted(prefix)));
        self.reaches(Some(session)).then_some(()).ok_or_else(denied)
    }

    pub(crate) fn works_for(&self, agent: &str) -> bool {
        self.grant.agents.as_ref().is_none_or(|agents| agents.iter().any(|own| own == agent))
    }

    /// Fails if a user's token may not send to `agent`.
    pub(crate) fn check_recipient(&self, agent: &str) -> Result<(), Error> {
        self.check_user_grant("agents", self.grant.agents.as_deref(), DEFAULT_AGENT, |allowed| allowed == agent, agent)
    }

    /// Fails if a user's token may not name `channel`.
    pub(crate) fn check_channel(&self, channel: &str) -> Result<(), Error> {
        let is_same = |allowed: &str| Route::new(allowed) == Route::new(channel);
        self.check_user_grant("channels", self.grant.channels.as_deref(), GATEWAY_CHANNEL, is_same, channel)
    }

    fn check_user_grant(
        &self,
        field: &str,
        granted: Option<&[Name]>,
        default: &str,
        matches: impl Fn(&str) -> bool,
        name: &str,
    ) -> Result<(), Error> {
        let is_granted = || granted.map_or_else(|| matches(default), |all| all.iter().any(|allowed| matches(allowed)));
        if self.grant.role != Role::User || is_granted() {
            return Ok(());
        }
        Err(Error::denied(format_args!("{} is not among this token's {field}: see tokens.create", quoted(name))))
    }

    /// What its leases and its messages name it by.
    pub(crate) fn worker_name(&self) -> &str {
        self.grant.id.get(..20).unwrap_or(&self.grant.id)
    }

    pub(crate) fn note_taking_replies(&self, channel: Option<&str>) {
        let mut channels = self.bridged_channels.lock();
        let channel = channel.filter(|_| channels.len() < limits::PAGE);
        channels.insert(channel.map(|channel| Route::new(channel).channel().into()));
    }

    /// How its messages on `channel` are recorded.
    pub(crate) fn origin(&self, channel: &str) -> Origin {
        let takes_replies = || {
            let channels = self.bridged_channels.lock();
            channels.contains(&None) || channels.contains(&Some(channel.into()))
        };
        if self.grant.role == Role::Bridge || takes_replies() {
            Origin::Bridge
        } else {
            Origin::Client(self.worker_name().into())
        }
    }

    /// The caller as a reader of replies, when it acts as `by`.
    pub(crate) fn reader(&self, by: &Requester) -> Option<Reader> {
        let own_channel = (self.grant.role == Role::User).then_some(Name::new_static(GATEWAY_CHANNEL));
        Some(Reader { client: self.worker_name().into(), owner: by.owner_name()?.into(), own_channel })
    }

    // ---- Its end

    pub(super) fn revoke(&self) {
        self.revoked.cancel();
    }

    pub(super) fn has_expired(&self) -> bool {
        self.grant.expires_at.is_some_and(|at| at <= now_ms())
    }

    /// Waits until it is revoked or has expired.
    pub(crate) async fn ended(&self) {
        match self.grant.expires_at {
            Some(at) => {
                _ = tokio::time::timeout(Duration::from_millis(at.saturating_sub(now_ms())), self.revoked.cancelled())
                    .await
            }
            None => self.revoked.cancelled().await,
        }
    }

    // ---- Its takes

    pub(crate) fn withdraw(&self, connection: Connection, key: Option<Name>) {
        if let Some(withdrawals) = self.withdrawals.get() {
            let _ = withdrawals.send((connection, key));
        }
    }

    /// Waits until a take that is made now is withdrawn.
    pub(crate) fn withdrawal(&self, connection: Connection, key: Option<Name>) -> impl Future<Output = ()> + use<> {
        let mut withdrawals = self.withdrawals.get_or_init(|| broadcast::Sender::new(WITHDRAWALS)).subscribe();
        async move {
            while let Ok((from, named)) = withdrawals.recv().await {
                let is_meant = if named.is_some() { named == key } else { from == connection };
                if is_meant {
                    return;
                }
            }
        }
    }
}
