//! Durations as people type them: `500`, `0.5s`, `1h30m`.

use std::fmt::Write;
use std::time::Duration;

const UNITS: [(&str, u64); 5] = [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1_000), ("ms", 1)];

/// The text is not a duration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("use milliseconds, or numbers with the units ms, s, m, h or d, such as 0.5s or 1h30m")]
pub struct InvalidDuration;

/// Reads a bare number as milliseconds, or a series of numbers with units, to the nearest millisecond.
pub fn parse(text: &str) -> Result<Duration, InvalidDuration> {
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let number = |digits: &str| digits.parse::<f64>().map_err(|_| InvalidDuration);
    let mut total = 0.0;
    if text.chars().all(is_numeric) {
        total = number(text)?;
    } else {
        let mut rest = text;
        while !rest.is_empty() {
            let (digits, tail) = rest.split_at(rest.find(|c| !is_numeric(c)).ok_or(InvalidDuration)?);
            let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
            let (_, scale) = UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit)).ok_or(InvalidDuration)?;
            total += number(digits)? * *scale as f64;
            rest = tail;
        }
    }
    Ok(Duration::from_millis(total.round() as u64))
}

/// Writes a duration in the form that [`parse`] reads, such as `1m30s`.
pub fn format(duration: Duration) -> String {
    let mut left = millis(duration);
    if left == 0 {
        return "0ms".to_owned();
    }
    let mut text = String::new();
    for (unit, scale) in UNITS {
        if left >= scale {
            let _ = write!(text, "{}{unit}", left / scale);
            left %= scale;
        }
    }
    text
}

/// Writes a measured duration with no more digits than a person wants: `250ms`, `4.1s`, `2m30s`.
pub fn rough(duration: Duration) -> String {
    match duration.as_secs() {
        0 => format(duration),
        1..60 => format!("{}s", (millis(duration) / 100) as f64 / 10.0),
        seconds => format(Duration::from_secs(seconds)),
    }
}

/// Whole milliseconds, saturating.
#[inline]
pub fn millis(duration: Duration) -> u64 {
    duration.as_secs().saturating_mul(1000).saturating_add(duration.subsec_millis().into())
}

/// An optional duration as milliseconds, for `#[serde(with)]`.
pub(crate) mod optional {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::{Duration, millis};

    pub(crate) fn serialize<S: Serializer>(duration: &Option<Duration>, serializer: S) -> Result<S::Ok, S::Error> {
        duration.map(millis).serialize(serializer)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
        Ok(Option::deserialize(deserializer)?.map(Duration::from_millis))
    }
}

pub(crate) fn serialize<S: serde::Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u64(millis(*duration))
}
