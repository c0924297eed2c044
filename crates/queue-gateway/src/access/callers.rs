//! Every token that is valid, by its hash.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use queue_core::text::quoted;
use queue_tokio::{Name, Queue};

use super::caller::now_ms;
use super::{ADMIN_OWNER, Caller, Tokens, hash};
use crate::api::{CreatedToken, Error, Grant, NewToken, Role};
use crate::limits;

/// What the names of tokens begin with, in the store.
const KEPT_AS: &str = "token:";

/// Likewise for a default prefix whose token has been revoked, or has expired.
const PREFIX_KEPT_AS: &str = "prefix:";

/// The name and text under which the store keeps a grant.
pub(super) fn record(grant: &Grant) -> (String, String) {
    (format!("{KEPT_AS}{}", grant.id), serde_json::to_string(grant).expect("it is plain data"))
}

pub(crate) struct Callers {
    table: RwLock<Table>,
    /// A version 1 file of tokens, until the store has them.
    old_file: Arc<Mutex<Option<PathBuf>>>,
    to_import: Mutex<Vec<Grant>>,
}

#[derive(Default)]
struct Table {
    by_id: BTreeMap<Name, Arc<Caller>>,
    /// How many tokens have each default prefix. It stays at 0, since its sessions outlast its tokens.
    default_prefixes: BTreeMap<Name, usize>,
    by_expiry: BTreeSet<(u64, Name)>,
}

fn default_prefix(owner: &str) -> Name {
    format!("{owner}:").into()
}

fn has_default_prefix(grant: &Grant) -> bool {
    grant.role == Role::User && grant.session_prefix == default_prefix(&grant.owner)
}

impl Table {
    fn insert(&mut self, grant: Grant) {
        self.remove(&grant.id);
        if has_default_prefix(&grant) {
            *self.default_prefixes.entry(grant.session_prefix.clone()).or_default() += 1;
        }
        self.by_expiry.extend(grant.expires_at.map(|at| (at, grant.id.clone())));
        self.by_id.insert(grant.id.clone(), Arc::new(Caller::new(grant)));
    }

    fn remove(&mut self, id: &str) -> Option<Arc<Caller>> {
        let caller = self.by_id.remove(id)?;
        if let Some(at) = caller.grant.expires_at {
            self.by_expiry.remove(&(at, id.into()));
        }
        if has_default_prefix(&caller.grant) {
            self.default_prefixes.entry(caller.grant.session_prefix.clone()).and_modify(|count| *count -= 1);
        }
        Some(caller)
    }

    /// Another owner's default prefix that begins with this one, or with which this one begins.
    fn overlapping(&self, prefix: &str) -> Option<&Name> {
        let mut shorter = prefix.match_indices(':').map(|(at, _)| &prefix[..=at]).filter(|other| *other != prefix);
        let after = (std::ops::Bound::Excluded(prefix), std::ops::Bound::Unbounded);
        let longer = self.default_prefixes.range::<str, _>(after).next().filter(|(other, _)| other.starts_with(prefix));
        shorter.find_map(|other| self.default_prefixes.get_key_value(other)).or(longer).map(|(other, _)| other)
    }
}

impl Callers {
    /// `kept` is what the store has of the gateway's.
    pub(crate) fn new<'a>(tokens: Tokens, kept: impl Iterator<Item = (&'a str, &'a str)>, has_store: bool) -> Self {
        let (old_file, to_import) = tokens.old_file.unzip();
        let to_import = to_import.unwrap_or_default();
        let mut table = Table::default();
        let mut stored = Vec::new();
        for (name, text) in kept {
            if let Some(prefix) = name.strip_prefix(PREFIX_KEPT_AS) {
                table.default_prefixes.insert(prefix.into(), 0);
            } else if name.starts_with(KEPT_AS) {
                stored.extend(serde_json::from_str::<Grant>(text).ok());
            }
        }
        let admin = Grant {
            id: tokens.admin_id.into(),
            owner: ADMIN_OWNER.into(),
            role: Role::Admin,
            session_prefix: Name::default(),
            agents: None,
            channels: None,
            expires_at: None,
        };
        let made = stored.into_iter().chain(to_import.iter().cloned()).filter(|grant| grant.role != Role::Admin);
        made.chain([admin]).for_each(|grant| table.insert(grant));
        let old_file = Arc::new(Mutex::new(old_file.filter(|_| has_store)));
        Self { table: RwLock::new(table), old_file, to_import: Mutex::new(to_import) }
    }

    /// Moves the tokens of a version 1 file into the store, and forgets those that have expired.
    pub(crate) fn import(&self, queue: &Queue) {
        for (name, text) in std::mem::take(&mut *self.to_import.lock()).iter().map(record) {
            queue.remote().keep(&name, Some(&text));
        }
        self.forget_expired(queue);
        if self.old_file.lock().is_some() {
            let (queue, old_file) = (queue.clone(), self.old_file.clone());
            tokio::spawn(async move { delete_once_stored(&old_file, &queue).await });
        }
    }

    /// Hashes are compared, so the time that it takes says nothing of a token.
    pub(crate) fn find(&self, token: &str) -> Option<Arc<Caller>> {
        self.table.read().by_id.get(&*hash(token)).filter(|caller| !caller.has_expired()).cloned()
    }

    pub(crate) fn list(&self, queue: &Queue, after: &str, limit: usize) -> Vec<Grant> {
        if after.is_empty() {
            self.forget_expired(queue);
        }
        let table = self.table.read();
        let later = table.by_id.range::<str, _>((std::ops::Bound::Excluded(after), std::ops::Bound::Unbounded));
        later.map(|(_, caller)| &caller.grant).filter(|grant| grant.role != Role::Admin).take(limit).cloned().collect()
    }

    pub(crate) async fn create(&self, queue: &Queue, wanted: NewToken) -> Result<CreatedToken, Error> {
        check(&wanted)?;
        self.forget_expired(queue);
        let token = Tokens::generate();
        let is_default = wanted.role == Role::User && wanted.session_prefix.is_none();
        let grant = Grant {
            id: hash(&token).into(),
            session_prefix: if is_default {
                default_prefix(&wanted.owner)
            } else {
                wanted.session_prefix.unwrap_or_default()
            },
            owner: wanted.owner,
            role: wanted.role,
            agents: wanted.agents,
            channels: wanted.channels,
            expires_at: wanted.expires_in_ms.map(|wait| now_ms().saturating_add(wait)),
        };
        {
            let mut table = self.table.write();
            if let Some(other) = table.overlapping(&grant.session_prefix).filter(|_| is_default) {
                let (own, other) = (quoted(&grant.session_prefix), quoted(other));
                return Err(Error::invalid_params(format_args!(
                    "the default prefix {own} would overlap another owner's {other}: give a sessionPrefix"
                )));
            }
            table.insert(grant.clone());
        }
        let (name, text) = record(&grant);
        queue.remote().keep(&name, Some(&text));
        // Nobody gets the token unless it is stored.
        if let Err(error) = queue.stored().await {
            self.delete(queue, &grant.id);
            return Err(error.into());
        }
        Ok(CreatedToken { token, grant })
    }

    pub(crate) async fn revoke(&self, queue: &Queue, id: &str) -> Result<(), Error> {
        // The file would bring it back.
        delete_once_stored(&self.old_file, queue).await?;
        let was_there = self.delete(queue, id);
        queue.stored().await?;
        was_there.then_some(()).ok_or_else(|| Error::not_found("there is no such token"))
    }

    /// Lets another owner's default prefix overlap this one's, unless a token still has it.
    pub(crate) fn release_prefix(&self, queue: &Queue, owner: &str) {
        self.forget_expired(queue);
        let prefix = default_prefix(owner);
        let mut table = self.table.write();
        if table.default_prefixes.get(&prefix) == Some(&0) {
            table.default_prefixes.remove(&prefix);
            queue.remote().keep(&format!("{PREFIX_KEPT_AS}{prefix}"), None);
        }
    }

    fn delete(&self, queue: &Queue, id: &str) -> bool {
        let mut table = self.table.write();
        let is_made = table.by_id.get(id).is_some_and(|caller| caller.grant.role != Role::Admin);
        let Some(caller) = is_made.then(|| table.remove(id)).flatten() else { return false };
        drop(table);
        caller.revoke();
        if has_default_prefix(&caller.grant) {
            queue.remote().keep(&format!("{PREFIX_KEPT_AS}{}", caller.grant.session_prefix), Some(""));
        }
        queue.remote().keep(&record(&caller.grant).0, None);
        true
    }

    fn forget_expired(&self, queue: &Queue) {
        let now = now_ms();
        let expired: Vec<_> = self.table.read().by_expiry.iter().take_while(|(at, _)| *at <= now).cloned().collect();
        for (_, id) in expired {
            self.delete(queue, &id);
        }
    }
}

async fn delete_once_stored(file: &Mutex<Option<PathBuf>>, queue: &Queue) -> Result<(), Error> {
    if file.lock().is_some() {
        queue.stored().await?;
    }
    let mut file = file.lock();
    if let Some(path) = &*file {
        std::fs::remove_file(path)
            .map_err(|error| Error::refused("store", format_args!("{}: {error}", path.display())))?;
        *file = None;
    }
    Ok(())
}

fn check(NewToken { owner, role, session_prefix, agents, channels, .. }: &NewToken) -> Result<(), Error> {
    let is_too_long = |name: &Name| name.len() > limits::NAME_BYTES;
    let fault = match role {
        Role::Admin => "role may be user, bridge or worker".into(),
        _ if owner == ADMIN_OWNER || !(1..=limits::OWNER_BYTES).contains(&owner.len()) => {
            format!("an owner has 1 to {} bytes, and is not {ADMIN_OWNER}", limits::OWNER_BYTES)
        }
        Role::Worker if session_prefix.as_ref().is_some_and(|prefix| !prefix.is_empty()) => {
            "a worker's token takes no sessionPrefix: confine it with agents".into()
        }
        Role::Bridge if agents.is_some() => "agents is only for a worker's or a user's token".into(),
        Role::Bridge | Role::Worker if channels.is_some() => "channels is only for a user's token".into(),
        _ if agents.iter().chain(channels).any(|all| !(1..=limits::PAGE).contains(&all.len())) => {
            format!("agents and channels have 1 to {} names, or are left out for the default", limits::PAGE)
        }
        _ if session_prefix.iter().chain(agents.iter().chain(channels).flatten()).any(is_too_long) => {
            format!("a prefix, or the name of an agent or a channel, has {} bytes at most", limits::NAME_BYTES)
        }
        _ => return Ok(()),
    };
    Err(Error::invalid_params(fault))
}
