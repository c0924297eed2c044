//! JSON5 as a tree that keeps repeated keys and knows where each key stands.

use std::cell::Cell;
use std::fmt;
use std::rc::Rc;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::{Location, Problem};

/// The parser recurses, so deeper input would overflow the stack.
const MAX_DEPTH: usize = 128;

#[derive(Debug)]
pub(crate) struct Source {
    name: String,
    /// The byte at which each line starts.
    lines: Vec<usize>,
    text: String,
}

/// A place in a file, cheap to keep until it is needed.
#[derive(Clone, Debug)]
pub(crate) struct Spot {
    source: Rc<Source>,
    offset: usize,
}

impl Spot {
    pub(crate) fn location(&self) -> Location {
        let Source { name, lines, text } = &*self.source;
        let line = lines.partition_point(|&start| start <= self.offset);
        Location { file: name.clone(), position: Some((line, text[lines[line - 1]..self.offset].chars().count() + 1)) }
    }

    pub(crate) fn problem(&self, key: &str, message: impl Into<String>) -> Problem {
        self.location().problem(key, message)
    }

    pub(crate) fn shares_file(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.source, &other.source)
    }
}

/// A value, and where its key stands.
#[derive(Debug)]
pub(crate) struct Node {
    pub(crate) spot: Spot,
    pub(crate) value: Value,
}

#[derive(Debug)]
pub(crate) enum Value {
    Null,
    Bool(bool),
    Number(f64),
    String(String),
    List(Vec<Value>),
    Object(Vec<(String, Node)>),
}

pub(crate) fn parse(name: &str, text: &str) -> Result<Node, Problem> {
    let ends_line = |&(at, end): &(usize, &str)| end != "\r" || !text[at..].starts_with("\r\n");
    let breaks = text.match_indices(['\n', '\r', '\u{2028}', '\u{2029}']).filter(ends_line);
    let lines = [0].into_iter().chain(breaks.map(|(at, end)| at + end.len())).collect();
    let source = Rc::new(Source { name: name.to_owned(), lines, text: text.to_owned() });
    let spot = |offset| Spot { source: source.clone(), offset };
    let reader = Reader { source: &source, depth: 0, last_key: &Cell::new(0), is_too_deep: &Cell::new(false) };
    let value = reader.deserialize(&mut json5::Deserializer::from_str(&source.text));
    // Only `from_str` looks for text after the value, and it is safe now that the depth is known.
    let value = value.and_then(|value| json5::from_str::<de::IgnoredAny>(text).map(|_| value));
    value.map(|value| Node { spot: spot(0), value }).map_err(|error| {
        let mut location = spot(text.trim_end().len()).location();
        location.position = error.position().map(|at| (at.line + 1, at.column + 1)).or(location.position);
        location.problem(
            "",
            match error.code() {
                Some(json5::ErrorCode::EofParsingValue) if text.trim().is_empty() => {
                    "it is empty: write at least {}".into()
                }
                Some(code) => format!(
                    "this is not JSON5: {}",
                    code.to_string().replace("EOF parsing", "it ends before the end of this")
                ),
                None if reader.is_too_deep.get() => format!("it is nested more than {MAX_DEPTH} deep"),
                // The parser's own words may quote the value, which may be a secret.
                None => "this is not JSON5: a number is malformed or too large. If it is text, put it in quotes".into(),
            },
        )
    })
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    source: &'a Rc<Source>,
    depth: usize,
    last_key: &'a Cell<usize>,
    is_too_deep: &'a Cell<bool>,
}

impl Reader<'_> {
    fn inner<E: de::Error>(self) -> Result<Self, E> {
        self.is_too_deep.set(self.depth >= MAX_DEPTH);
        if self.is_too_deep.get() { Err(E::custom("too deep")) } else { Ok(Self { depth: self.depth + 1, ..self }) }
    }
}

/// A key with no escapes is a slice of the text, which tells where it stands.
#[derive(serde::Deserialize)]
struct Key<'a>(#[serde(borrow)] std::borrow::Cow<'a, str>);

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! numbers {
    ($($method:ident($kind:ty))*) => {$(
        fn $method<E>(self, number: $kind) -> Result<Value, E> {
            Ok(Value::Number(number as f64))
        }
    )*};
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    numbers!(visit_i64(i64) visit_u64(u64) visit_i128(i128) visit_u128(u128) visit_f64(f64));

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(Value::Bool(value))
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(Value::String(value.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let inner = self.inner()?;
        std::iter::from_fn(|| list.next_element_seed(inner).transpose()).collect::<Result<_, _>>().map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let inner = self.inner()?;
        let mut members = Vec::new();
        while let Some(Key(key)) = map.next_key()? {
            if let std::borrow::Cow::Borrowed(slice) = key {
                self.last_key.set(slice.as_ptr().addr() - self.source.text.as_ptr().addr());
            }
            let spot = Spot { source: self.source.clone(), offset: self.last_key.get() };
            members.push((key.into_owned(), Node { spot, value: map.next_value_seed(inner)? }));
        }
        Ok(Value::Object(members))
    }
}
