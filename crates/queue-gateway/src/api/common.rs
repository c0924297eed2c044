//! Types that several methods share.

use std::borrow::Cow;
use std::fmt::Display;
use std::str::FromStr;

use queue_core::{DropPolicy, InForce, ItemId, Mode, Name, Source, duration};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use super::{Error, params, results};

params! {
    pub struct Nothing {}

    pub struct AsOwner {
        /// For the admin or a bridge: the owner to act as.
        pub owner: Option<Name>,
    }

    pub struct InSession {
        pub session_key: Name,
        pub owner: Option<Name>,
    }

    pub struct OneMessage {
        pub session_key: Name,
        pub run_id: Name,
        pub owner: Option<Name>,
    }

    pub struct Page {
        /// The `nextCursor` of the page before.
        pub cursor: Option<u64>,
        pub limit: Option<usize>,
        pub owner: Option<Name>,
    }
}

results! {
    /// Where a message was sent, and by whom.
    pub struct Address {
        pub session_key: Name,
        pub run_id: Name,
        pub owner: Option<Name>,
        pub channel: Name,
        pub chat: Option<Name>,
        pub thread: Option<Name>,
    }

    /// Names a message or task.
    pub struct Subject {
        pub run_id: Name,
        /// The queue's number for it.
        pub item: u64,
        pub owner: Option<Name>,
    }

    /// The settings in force.
    pub struct Settings {
        pub mode: Mode,
        pub debounce_ms: u64,
        pub cap: usize,
        pub drop: DropPolicy,
        pub sources: Sources,
    }

    /// Where each setting comes from.
    pub struct Sources {
        pub mode: Source,
        pub debounce_ms: Source,
        pub cap: Source,
        pub drop: Source,
    }

    #[schemars(rename = "{T}Results")]
    pub struct Results<T> {
        /// One for each that was given, in order.
        pub results: Vec<Each<T>>,
    }

    #[schemars(rename = "{T}OrError")]
    pub enum Each<T> {
        Result(T),
        Error(Error),
    }
}

/// Any JSON, which is carried as it was written.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Json(Box<RawValue>);

impl Json {
    /// Text that is not JSON, as a Rust host may have attached, becomes a string.
    pub fn of(text: &str) -> Self {
        let as_string = |_| serde_json::value::to_raw_value(text).expect("a string is JSON");
        Self(RawValue::from_string(text.to_owned()).unwrap_or_else(as_string))
    }

    pub fn text(&self) -> &str {
        self.0.get()
    }

    pub(crate) fn into_text(self) -> Box<str> {
        self.0.into()
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        // What is nested too deeply for this would break the parser of whoever takes it.
        serde_json::from_str::<serde_json::Value>(raw.get()).map_err(D::Error::custom)?;
        Ok(Self(raw))
    }
}

impl JsonSchema for Json {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Json".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        schemars::json_schema!({})
    }
}

/// Reads a word such as a mode, in any of its spellings.
pub(super) fn word<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(from: D) -> Result<Option<T>, D::Error> {
    Option::<Name>::deserialize(from)?.map(|word| word.parse().map_err(D::Error::custom)).transpose()
}

/// What a Rust host has submitted may have no id, and then goes by its number.
pub(crate) fn run_id(id: Option<&str>, item: ItemId) -> Name {
    id.map_or_else(|| format!("#{item}").into(), Name::from)
}

pub(crate) fn item_named(run_id: &str) -> Option<ItemId> {
    run_id.strip_prefix('#')?.parse().ok().map(ItemId::new)
}

impl From<&queue_core::Message> for Address {
    fn from(message: &queue_core::Message) -> Self {
        let route = message.route();
        Self {
            session_key: message.session().into(),
            run_id: run_id(message.id(), message.item()),
            owner: message.owner().map(Name::from),
            channel: route.channel().into(),
            chat: route.chat().map(Name::from),
            thread: route.thread().map(Name::from),
        }
    }
}

impl From<&queue_core::Subject> for Subject {
    fn from(subject: &queue_core::Subject) -> Self {
        let queue_core::Subject { id, item, owner, .. } = subject;
        Self { run_id: run_id(id.as_deref(), *item), item: item.get(), owner: owner.clone() }
    }
}

impl From<InForce> for Settings {
    fn from(InForce { mode, debounce, cap, drop, .. }: InForce) -> Self {
        Self {
            mode: mode.value,
            debounce_ms: duration::millis(debounce.value),
            cap: cap.value,
            drop: drop.value,
            sources: Sources { mode: mode.source, debounce_ms: debounce.source, cap: cap.source, drop: drop.source },
        }
    }
}

impl<T> From<Result<T, Error>> for Each<T> {
    fn from(result: Result<T, Error>) -> Self {
        result.map_or_else(Self::Error, Self::Result)
    }
}

pub(super) fn all<'a, T: 'a, V: From<&'a T>>(list: impl IntoIterator<Item = &'a T>) -> Vec<V> {
    list.into_iter().map(V::from).collect()
}
