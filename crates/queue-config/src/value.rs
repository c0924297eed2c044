//! Reads one value as the type that its key needs.

use std::str::FromStr;
use std::time::Duration;

use queue_core::text::quoted;
use queue_core::{Name, UnknownChoice, duration};

use crate::env::{Env, substitute};
use crate::tree::Value;

/// Every whole number up to this is exact in JSON.
const MAX_NUMBER: u64 = (1 << 53) - 1;

pub(crate) enum Complaint {
    Error(String),
    /// The value is passed over, with a warning.
    Ignored(String),
}

impl From<String> for Complaint {
    fn from(message: String) -> Self {
        Self::Error(message)
    }
}

pub(crate) type Reading<T> = Result<T, Complaint>;

pub(crate) struct Field<'a> {
    /// The last part of its key.
    pub(crate) name: &'a str,
    pub(crate) value: &'a Value,
    pub(crate) env: Env<'a>,
}

impl Field<'_> {
    pub(crate) fn named<T>(&self, value: T) -> (Name, T) {
        (self.name.into(), value)
    }

    pub(crate) fn choice<T: FromStr<Err = UnknownChoice>>(&self) -> Reading<T> {
        let Value::String(written) = self.value else {
            let choices = "".parse::<T>().err().map(|unknown| unknown.choices().join(", ")).unwrap_or_default();
            return Err(self.is_not(&format!("a word in quotes, one of {choices}")));
        };
        let word = substitute(written, self.env)?;
        // A variable's value may be a secret, so the error shows what the file says.
        word.parse()
            .map_err(|unknown: UnknownChoice| unknown.to_string().replacen(&quoted(&word), &quoted(written), 1).into())
    }

    pub(crate) fn boolean(&self) -> Reading<bool> {
        let value = if let Value::Bool(value) = *self.value { Some(value) } else { self.variable()? };
        value.ok_or_else(|| self.is_not("true or false"))
    }

    pub(crate) fn whole(&self, min: u64, max: u64) -> Reading<u64> {
        let whole = self.number()?.filter(|number| number.fract() == 0.0 && (min as f64..=max as f64).contains(number));
        let range = if max == MAX_NUMBER { format!("of {min} or more") } else { format!("from {min} to {max}") };
        let hint = if matches!(self.value, Value::String(_)) { ", without quotes" } else { "" };
        whole.map(|number| number as u64).ok_or_else(|| self.is_not(&format!("a whole number {range}{hint}")))
    }

    pub(crate) fn count(&self) -> Reading<usize> {
        Ok(self.whole(0, MAX_NUMBER)?.try_into().unwrap_or(usize::MAX))
    }

    pub(crate) fn limit(&self) -> Reading<u64> {
        self.whole(1, MAX_NUMBER)
    }

    pub(crate) fn cap(&self) -> Reading<usize> {
        if self.number()?.is_some_and(|cap| cap < 1.0) {
            return Err(Complaint::Ignored("a cap below 1 is ignored".into()));
        }
        self.limit().and_then(|_| self.count())
    }

    pub(crate) fn millis(&self, min: u64) -> Reading<Duration> {
        if let Value::String(text) = self.value
            && let Ok(meant) = duration::parse(text)
        {
            return Err(self.is_not(&format!("a number of milliseconds: write {}", meant.as_millis())));
        }
        self.whole(min, MAX_NUMBER).map(Duration::from_millis)
    }

    pub(crate) fn seconds(&self) -> Reading<Duration> {
        self.whole(0, MAX_NUMBER).map(Duration::from_secs)
    }

    pub(crate) fn names(&self) -> Reading<Vec<Name>> {
        let Value::List(values) = self.value else { return Err(self.is_not("a list of strings, in [ ]")) };
        let name = |value: &Value| match value {
            Value::String(text) => Ok(readable(&substitute(text, self.env)?)?.into()),
            _ => Err(Field { value, ..*self }.is_not("a string")),
        };
        values.iter().map(name).collect()
    }

    fn number(&self) -> Reading<Option<f64>> {
        if let Value::Number(number) = *self.value { Ok(Some(number)) } else { self.variable() }
    }

    /// Only a string can name a variable, so one that does may stand for a number or a boolean.
    fn variable<T: FromStr>(&self) -> Reading<Option<T>> {
        let Value::String(written) = self.value else { return Ok(None) };
        let text = substitute(written, self.env)?;
        Ok(text.trim().parse().ok().filter(|_| text != *written))
    }

    fn is_not(&self, wanted: &str) -> Complaint {
        let found = match self.value {
            Value::Null => "null".to_owned(),
            Value::Bool(value) => value.to_string(),
            Value::Number(number) if number.abs() < 1e18 => number.to_string(),
            Value::Number(number) => format!("{number:e}"),
            Value::String(text) => quoted(text),
            Value::List(_) => "a list".to_owned(),
            Value::Object(_) => "an object".to_owned(),
        };
        format!("{found} is not {wanted}").into()
    }
}

/// A name with bytes that were not UTF-8 would silently match nothing.
pub(crate) fn readable(text: &str) -> Reading<&str> {
    if text.contains(char::REPLACEMENT_CHARACTER) {
        return Err(format!("{} has bytes that are not UTF-8: save the file as UTF-8", quoted(text)).into());
    }
    Ok(text)
}
