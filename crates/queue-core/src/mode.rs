//! The two choices that users make by name: the mode and the drop policy.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::text;

/// What happens to a message that arrives while its session is busy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// The active run takes it at its next seam. Failing that, it gets a later turn.
    #[default]
    Steer,
    /// It gets a turn of its own, in order.
    Followup,
    /// It waits for a quiet moment, then shares one turn with its neighbours.
    Collect,
    /// It aborts the active run and goes next.
    Interrupt,
}

/// What gives way when a session has more messages waiting than its cap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum DropPolicy {
    /// The oldest becomes a line of a summary, which the agent still gets.
    #[default]
    Summarize,
    /// The oldest is dropped.
    Old,
    /// The newest is refused.
    New,
}

/// A word that names no [`Mode`] or no [`DropPolicy`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{word} is not a {kind}: did you mean {nearest}? The choices are {}", choices.join(", "))]
pub struct UnknownChoice {
    kind: &'static str,
    word: String,
    nearest: &'static str,
    choices: Vec<&'static str>,
}

impl UnknownChoice {
    /// The valid words.
    pub fn choices(&self) -> &[&'static str] {
        &self.choices
    }
}

/// Each value with its spellings, the usual one first.
type Spellings<T> = [(T, &'static [&'static str])];

const MODES: &Spellings<Mode> = &[
    (Mode::Steer, &["steer", "steering", "queue"]),
    (Mode::Followup, &["followup", "followups", "follow-up", "follow-ups", "steer-backlog", "steer+backlog"]),
    (Mode::Collect, &["collect", "coalesce"]),
    (Mode::Interrupt, &["interrupt", "interrupts", "abort"]),
];

const POLICIES: &Spellings<DropPolicy> = &[
    (DropPolicy::Summarize, &["summarize", "summary"]),
    (DropPolicy::Old, &["old", "oldest"]),
    (DropPolicy::New, &["new", "newest"]),
];

fn choose<T: Copy>(kind: &'static str, table: &Spellings<T>, word: &str) -> Result<T, UnknownChoice> {
    let found = table.iter().find(|(_, names)| names.iter().any(|name| name.eq_ignore_ascii_case(word.trim())));
    found.map(|(value, _)| *value).ok_or_else(|| {
        let choices: Vec<_> = table.iter().map(|(_, names)| names[0]).collect();
        let nearest = text::nearest(word, choices.iter().copied()).unwrap_or_default();
        UnknownChoice { kind, word: text::quoted(word), nearest, choices }
    })
}

impl FromStr for Mode {
    type Err = UnknownChoice;

    fn from_str(word: &str) -> Result<Self, UnknownChoice> {
        choose("mode", MODES, word)
    }
}

impl FromStr for DropPolicy {
    type Err = UnknownChoice;

    fn from_str(word: &str) -> Result<Self, UnknownChoice> {
        choose("drop policy", POLICIES, word)
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(MODES[*self as usize].1[0])
    }
}

impl fmt::Display for DropPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(POLICIES[*self as usize].1[0])
    }
}
