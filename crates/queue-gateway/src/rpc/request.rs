//! Reads a request or a batch, as far as it is the same for every method.

use std::borrow::Cow;

use axum::body::Bytes;
use queue_core::text::{misspelt, nearest, quoted};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use smallvec::SmallVec;

use crate::api::{self, About, Error, Repeat};
use crate::limits;

type Id = SmallVec<u8, 24>;

pub(crate) enum Body {
    Single(Call),
    Batch(Vec<Call>),
}

pub(crate) struct Call {
    /// As JSON. A notification has none.
    pub(super) id: Option<Id>,
    pub(super) asks: Result<(About, Params), Error>,
}

/// A method's parameters as JSON: a slice of the request.
pub(crate) struct Params(Bytes);

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    jsonrpc: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "present")]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    method: Option<&'a RawValue>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

/// An id of null is still an id.
fn present<'de, D: Deserializer<'de>>(from: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(from).map(Some)
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

fn text_of(value: Option<&RawValue>) -> Option<Cow<'_, str>> {
    serde_json::from_str(value?.get()).ok().map(|Text(text)| text)
}

impl Body {
    pub(crate) fn read(bytes: Bytes) -> Self {
        let bytes = mend_surrogates(bytes);
        let read = match bytes.trim_ascii_start().first() {
            Some(b'{') => serde_json::from_slice(&bytes).map(|envelope| Self::Single(Call::new(&bytes, envelope))),
            Some(b'[') => serde_json::from_slice(&bytes).map(|all| Self::batch(&bytes, all)),
            _ => serde_json::from_slice::<IgnoredAny>(&bytes).map(|_| Self::Single(Call::malformed(None))),
        };
        read.unwrap_or_else(|error| {
            Self::Single(if error.is_data() { Call::malformed(None) } else { Call::failed(None, Error::parse(error)) })
        })
    }

    fn batch(bytes: &Bytes, all: Vec<&RawValue>) -> Self {
        if !(1..=limits::BATCH).contains(&all.len()) {
            let error = Error::invalid_request(format_args!("a batch has 1 to {} calls", limits::BATCH));
            return Self::Single(Call::failed(None, error));
        }
        let read = |raw: &RawValue| match serde_json::from_str(raw.get()) {
            Ok(envelope) if raw.get().starts_with('{') => Call::new(bytes, envelope),
            _ => Call::malformed(None),
        };
        Self::Batch(all.into_iter().map(read).collect())
    }

    fn asked(&self) -> impl Iterator<Item = &(About, Params)> {
        let calls = match self {
            Self::Single(call) => std::slice::from_ref(call),
            Self::Batch(calls) => calls,
        };
        calls.iter().filter_map(|call| call.asks.as_ref().ok())
    }

    /// The id, as JSON, under which an error about all of it is answered.
    pub(crate) fn id(&self) -> &[u8] {
        if let Self::Single(Call { id: Some(id), .. }) = self { id } else { b"null" }
    }

    /// Whether its answer can take until something else happens.
    pub(crate) fn waits(&self) -> bool {
        self.asked().any(|(method, _)| method.waits)
    }

    /// Whether all of it may be carried out a second time.
    pub(crate) fn is_safe_to_repeat(&self) -> bool {
        self.asked().all(|(method, params)| match method.repeat {
            Repeat::Reads | Repeat::Always => true,
            Repeat::Keyed => serde_json::from_slice(&params.0).is_ok_and(|keys: Keys| keys.are_all_there()),
            Repeat::Never => false,
        })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Keys {
    idempotency_key: Option<IgnoredAny>,
    messages: Option<Vec<Keys>>,
}

impl Keys {
    fn are_all_there(&self) -> bool {
        self.messages.as_ref().map_or(self.idempotency_key.is_some(), |all| all.iter().all(Self::are_all_there))
    }
}

impl Call {
    fn new(bytes: &Bytes, Envelope { jsonrpc, id, method, params }: Envelope<'_>) -> Self {
        let id = id.map(RawValue::get);
        if id.is_some_and(|id| id.starts_with(['{', '[', 't', 'f']) || id.len() > limits::NAME_BYTES + 2) {
            return Self::malformed(None);
        }
        let params = params.map(RawValue::get);
        let is_structured = params.is_none_or(|params| params.starts_with(['{', '[']));
        let Some(name) = text_of(method).filter(|_| is_structured && text_of(jsonrpc).as_deref() == Some("2.0")) else {
            return Self::malformed(id);
        };
        let asks = api::about(&name).ok_or_else(|| unknown_method(&name)).and_then(|method| {
            let params = match params {
                Some(object) if object.starts_with('{') => bytes.slice_ref(object.as_bytes()),
                Some(list) if list[1..].trim_start() != "]" => {
                    return Err(Error::invalid_params("params must be an object"));
                }
                _ => Bytes::from_static(b"{}"),
            };
            Ok((method, Params(params)))
        });
        Self { id: id.map(|id| id.as_bytes().into()), asks }
    }

    fn malformed(id: Option<&str>) -> Self {
        let form = r#"a request is {"jsonrpc": "2.0", "id": ID, "method": NAME, "params": {...}}"#;
        Self::failed(
            id,
            Error::invalid_request(format_args!("{form}, with an ID of {} bytes at most", limits::NAME_BYTES)),
        )
    }

    fn failed(id: Option<&str>, error: Error) -> Self {
        Self { id: Some(id.unwrap_or("null").as_bytes().into()), asks: Err(error) }
    }
}

fn unknown_method(name: &str) -> Error {
    let meant = nearest(name, api::METHODS.iter().map(|method| method.name)).unwrap_or_default();
    Error::unknown_method(format_args!("there is no method {}: did you mean {meant}?", quoted(name)))
}

impl Params {
    /// This lets go of the request, since a call may wait for minutes.
    pub(crate) fn read<T: DeserializeOwned>(self) -> Result<T, Error> {
        // Tracking the path costs time, so it is done only for an error.
        let with_path = |_| serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(&self.0));
        serde_json::from_slice(&self.0)
            .or_else(with_path)
            .map_err(|error| Error::invalid_params(in_plain_words(&error)))
    }
}

fn in_plain_words(error: &serde_path_to_error::Error<serde_json::Error>) -> String {
    let said = error.inner().to_string();
    let said = said.rsplit_once(" at line ").map_or(&*said, |(said, _)| said);
    let path = error.path().to_string();
    // serde puts each name between backticks.
    let mut names = said.split('`').skip(1).step_by(2);
    match (said.split_once(" `").map(|(opening, _)| opening), names.next()) {
        (Some("missing field"), Some(name)) if path == "." => format!("{name} is missing"),
        (Some("missing field"), Some(name)) => format!("{path}.{name} is missing"),
        (Some("unknown field"), Some(name)) => {
            let hint = misspelt(name, names).map(|meant| format!(": did you mean {meant}?"));
            format!("this method has no parameter {path}{}", hint.unwrap_or_default())
        }
        _ => format!("{path}: {said}"),
    }
}

/// Turns each escape that is half of a surrogate pair, as JavaScript makes by cutting an emoji, into U+FFFD.
fn mend_surrogates(bytes: Bytes) -> Bytes {
    let unit_at = |at: usize| {
        let digits = bytes.get(at..at + 6)?.strip_prefix(br"\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut mended: Option<Vec<u8>> = None;
    let mut next = 0;
    for at in memchr::memchr_iter(b'\\', &bytes) {
        if at < next {
            continue;
        }
        next = at + 2;
        match unit_at(at) {
            Some(0xd800..=0xdbff) if matches!(unit_at(at + 6), Some(0xdc00..=0xdfff)) => next = at + 12,
            Some(0xd800..=0xdfff) => {
                mended.get_or_insert_with(|| bytes.to_vec())[at + 2..at + 6].copy_from_slice(b"fffd")
            }
            _ => {}
        }
    }
    mended.map_or(bytes, Bytes::from)
}
