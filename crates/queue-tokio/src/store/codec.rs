//! Turns the core's records into rows, and back.

use std::any::Any;
use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use queue_core::store::{Changes, Logged, Snapshot, StoredId, StoredRun, Write};
use queue_core::{Body, ItemId, Output, Reply, RunId};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Commit, Contents, Forget, LogRow, Row, RowChange, StoreError, id_key};
use crate::reply::Produced;
use crate::{Error, Failure, Shareable};

/// How the answers of one type are stored.
pub(crate) struct AnswerCodec<R> {
    encode: fn(&R) -> serde_json::Result<Box<RawValue>>,
    decode: fn(&str) -> serde_json::Result<R>,
}

impl<R: 'static> AnswerCodec<R> {
    pub(crate) fn by_serde() -> Self
    where
        R: Serialize + DeserializeOwned,
    {
        Self { encode: serde_json::value::to_raw_value, decode: |json| serde_json::from_str(json) }
    }

    /// A type that has not been said to be storable is so only if it is `String`.
    pub(crate) fn if_text() -> Option<Self> {
        (&AnswerCodec::<String>::by_serde() as &dyn Any).downcast_ref().copied()
    }

    /// About what an answer takes.
    pub(crate) fn size(codec: Option<Self>, answer: &R) -> usize {
        let text = (answer as &dyn Any).downcast_ref::<String>().map(String::len);
        text.or_else(|| Some((codec?.encode)(answer).ok()?.get().len())).unwrap_or(size_of::<R>())
    }
}

impl<R> Clone for AnswerCodec<R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R> Copy for AnswerCodec<R> {}

/// What a run gave, as it is stored.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredOutput<'a> {
    /// In a list of one, so that an answer of `null` is still an answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    answer: Option<[Box<RawValue>; 1]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Cow<'a, str>>,
}

/// The body of a row of replies, or with a [`Body`] in place of the reply, of a row of answers.
#[derive(Serialize, Deserialize)]
struct WithOutput<'a, T> {
    reply: T,
    output: StoredOutput<'a>,
}

/// Hides the types of the host's answers and errors.
pub(crate) trait Codec<P>: Send {
    /// Fails with the messages that can never be stored, and why the first cannot.
    fn encode(&self, changes: &Changes<P>) -> Result<Commit, (Vec<ItemId>, StoreError)>;
    fn decode_answer(&self, body: &str) -> Result<(Body, Option<Output>), StoreError>;
}

pub(crate) struct JsonCodec<R, E> {
    pub(crate) answers: Option<AnswerCodec<R>>,
    pub(crate) error: std::marker::PhantomData<fn() -> E>,
}

/// For the queue's own records, which always can be.
pub(super) fn json(record: &impl Serialize) -> String {
    serde_json::to_string(record).expect("it is plain data")
}

/// For what holds a value of the host's, whose code may fail or panic.
fn attempt<T>(encode: impl FnOnce() -> serde_json::Result<T>) -> Result<T, Error> {
    Ok(catch_unwind(AssertUnwindSafe(encode)).map_err(|_| "its serializer panicked")??)
}

fn row_change<B, S: Serialize>(
    number: u64,
    write: &Write<B, S>,
    body: impl FnOnce(&B) -> Result<String, Error>,
) -> Result<RowChange, Error> {
    Ok(match write {
        Write::Put(record, state) => RowChange::Put(Row { number, state: json(state), body: body(record)? }),
        Write::Update(state) => RowChange::Update(number, json(state)),
        Write::Delete => RowChange::Delete(number),
    })
}

fn log_row<T>(logged: &Logged<T>, owner: Option<&str>, key: i64, body: String) -> LogRow {
    let owner = owner.as_ref().map(json);
    LogRow { number: logged.number, owner, key, body }
}

impl<P: Shareable + Serialize, R: Shareable, E: Shareable + Display> Codec<P> for JsonCodec<R, E> {
    fn encode(&self, changes: &Changes<P>) -> Result<Commit, (Vec<ItemId>, StoreError)> {
        let mut commit = Commit::default();
        let [messages, runs, replies] = &mut commit.tables;
        let mut rejected = Vec::new();
        let mut cause = None;
        for (&item, write) in &changes.messages {
            match row_change(item.get(), write, |message| attempt(|| serde_json::to_string(message))) {
                Ok(change) => messages.push(change),
                Err(error) => {
                    rejected.push(item);
                    cause.get_or_insert(StoreError::new(format!("its payload cannot be stored: {error}")));
                }
            }
        }
        if let Some(cause) = cause {
            return Err((rejected, cause));
        }
        runs.extend(changes.runs.iter().map(|(run, record)| match record {
            Some(record) => RowChange::Put(Row { number: run.get(), state: json(record), body: "null".to_owned() }),
            None => RowChange::Delete(run.get()),
        }));
        for (id, write) in &changes.replies {
            let with_output =
                |reply: &Reply<P>| attempt(|| serde_json::to_string(&WithOutput { reply, output: self.output(reply) }));
            match row_change(id.get(), write, with_output) {
                Ok(change) => replies.push(change),
                // It replies to a command or a refusal, whose payload was never stored. It still goes out.
                Err(_) => {
                    tracing::warn!(name: "reply.unstored", target: "queue", { reply = id.get() }, "reply.unstored")
                }
            }
        }
        commit.facts.extend(changes.facts.iter().map(|(key, fact)| (json(key), fact.as_ref().map(json))));
        commit.ids.extend(changes.ids.iter().map(|logged| {
            let id = &*logged.record;
            log_row(logged, id.owner.as_deref(), id_key(&id.session, &id.id), json(id))
        }));
        commit.answers.extend(changes.answers.iter().map(|logged| {
            let reply = &*logged.record;
            log_row(logged, reply.to.owner(), 0, json(&WithOutput { reply: &reply.body, output: self.output(reply) }))
        }));
        commit.forget.extend(changes.forget.iter().map(|forget| Forget {
            log: forget.log,
            through: forget.through,
            owner: forget.owner.as_ref().map(json),
        }));
        Ok(commit)
    }

    fn decode_answer(&self, body: &str) -> Result<(Body, Option<Output>), StoreError> {
        let WithOutput { reply, output } = serde_json::from_str(body).map_err(StoreError::new)?;
        Ok((reply, self.restore_output(output)))
    }
}

impl<R: Shareable, E: Shareable + Display> JsonCodec<R, E> {
    fn output<'a, P>(&self, reply: &'a Reply<P>) -> StoredOutput<'a> {
        let Some(produced) = Produced::<R, E>::of(reply.output.as_ref()) else { return StoredOutput::default() };
        let mut stored = StoredOutput { data: produced.data.as_deref().map(Cow::Borrowed), ..StoredOutput::default() };
        match &produced.result {
            Ok(answer) => {
                stored.answer = self.answers.and_then(|codec| attempt(|| (codec.encode)(answer)).ok()).map(|a| [a])
            }
            Err(failure) => stored.error = attempt(|| Ok(failure.to_string())).ok(),
        }
        if self.answers.is_some() && produced.result.is_ok() && stored.answer.is_none() {
            tracing::warn!(name: "reply.unstored", target: "queue", { reply = reply.id.get() }, "reply.unstored");
        }
        stored
    }

    fn restore_output(&self, stored: StoredOutput<'_>) -> Option<Output> {
        let result = match (stored.answer, stored.error) {
            (Some([answer]), _) => Ok((self.answers?.decode)(answer.get()).ok()?),
            (None, error) => Err(Failure::<E>::Restored(error?)),
        };
        Some(Arc::new(Produced { result, data: stored.data.map(Into::into), preview: None }))
    }

    /// A message or reply that no longer decodes is set aside: it is logged, and stays in the store.
    pub(crate) fn decode<P: DeserializeOwned>(&self, contents: Contents) -> Result<Snapshot<P>, StoreError> {
        let Contents { tables: [messages, runs, replies], facts, ids } = contents;
        let mut snapshot = Snapshot::default();
        let mut set_aside = BTreeSet::new();
        for row in messages {
            match serde_json::from_str(&row.body) {
                Ok(message) => snapshot.messages.push((Arc::new(message), read(&row.state)?)),
                Err(_) => _ = set_aside.insert(ItemId::new(row.number)),
            }
        }
        for row in runs {
            let run: StoredRun = read(&row.state)?;
            // Its messages stay together, so that none of them later passes for one that no agent has seen.
            if run.items().any(|item| set_aside.contains(&item)) {
                set_aside.extend(run.items());
            } else {
                snapshot.runs.push((RunId::new(row.number), run));
            }
        }
        snapshot.messages.retain(|(message, _)| !set_aside.contains(&message.item()));
        for item in set_aside {
            // Not the error, which may quote the payload.
            tracing::error!(name: "store.set_aside", target: "queue", { item = item.get() }, "store.set_aside");
        }
        for row in replies {
            let Ok(WithOutput::<Reply<P>> { mut reply, output }) = serde_json::from_str(&row.body) else {
                tracing::error!(name: "store.set_aside", target: "queue", { reply = row.number }, "store.set_aside");
                continue;
            };
            reply.output = self.restore_output(output);
            snapshot.replies.push((reply, read(&row.state)?));
        }
        for (key, fact) in facts {
            snapshot.facts.push((read(&key)?, read(&fact)?));
        }
        for LogRow { number, body, .. } in ids {
            snapshot.ids.push(Logged { number, record: Arc::new(read(&body)?) });
        }
        Ok(snapshot)
    }
}

pub(crate) fn decode_ids(bodies: Vec<String>) -> Result<Vec<StoredId>, StoreError> {
    bodies.iter().map(|body| read(body)).collect()
}

fn read<T: DeserializeOwned>(json: &str) -> Result<T, StoreError> {
    serde_json::from_str(json).map_err(|error| StoreError::new(format!("a stored record is damaged: {error}")))
}
