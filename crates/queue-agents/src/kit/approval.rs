//! Asking a person whether a program may do something.

use std::fmt::{self, Write};

use queue_core::text::printable;
use queue_tokio::{Answer, Name, Question, Shareable, Turn};
use serde_json::Value;

/// Who may give consent. By default it is the turn's owner, and nobody for a guest's turn.
#[derive(Clone, Debug, Default)]
pub struct Approver(Option<Name>);

impl Approver {
    /// That owner alone, for everyone's turns.
    pub fn named(owner: impl Into<Name>) -> Self {
        Self(Some(owner.into()))
    }

    /// Asks in the turn's chat. `None` if nobody can be asked, nobody answers in time, or the turn is aborted.
    pub async fn ask<P: Shareable>(&self, turn: &Turn<P>, question: Question) -> Option<Answer<P>> {
        let question = match &self.0 {
            Some(approver) => question.with_approver(approver.clone()),
            None if turn.batch().all()[0].requester().is_guest() => return None,
            None => question,
        };
        turn.question(question).await.ok().flatten()
    }

    /// Whether the answer to "Allow this?" is "yes".
    pub async fn allows<P: Shareable>(&self, turn: &Turn<P>, details: &Details) -> bool {
        let question = Question::new(format!("Allow this?\n{details}")).with_choices(["yes", "no"]);
        self.ask(turn, question).await.is_some_and(|answer| answer.choice() == Some("yes"))
    }
}

/// All that a person would grant, as lines of `name: value`. No value can hide text, or pass for another line.
#[derive(Clone, Debug, Default)]
pub struct Details(String);

impl Details {
    /// Adds a line. A value of several lines is indented.
    pub fn add(&mut self, name: &str, value: &str) {
        let indented = |text: &str| printable(text).replace(['\n', '\u{2028}', '\u{2029}'], "\n    ");
        let separator = if self.0.is_empty() { "" } else { "\n" };
        let _ = write!(self.0, "{separator}{}: {}", indented(name), indented(value));
    }

    /// Adds a line for each value inside `json`, named by its path from `name`. Nulls are left out.
    pub fn add_json(&mut self, name: &str, json: &Value) {
        match json {
            Value::Null => {}
            Value::String(text) => self.add(name, text),
            Value::Bool(_) | Value::Number(_) => self.add(name, &json.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.add_json(name, item)),
            Value::Object(fields) => {
                let separator = if name.is_empty() { "" } else { "." };
                for (key, value) in fields {
                    self.add_json(&format!("{name}{separator}{key}"), value);
                }
            }
        }
    }
}

impl fmt::Display for Details {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
