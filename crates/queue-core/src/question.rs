//! What a run asks a person.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Batch, Name};

/// A question for the run's owner, or for an approver.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Question {
    /// `None` if the run sends it by its own means.
    pub(crate) text: Option<Box<str>>,
    choices: Vec<Name>,
    pub(crate) approver: Option<Name>,
    #[serde(rename = "timeout_ms", with = "crate::duration::optional")]
    pub(crate) timeout: Option<Duration>,
}

/// Where a question stands.
#[derive(Debug)]
pub enum Asked<P = ()> {
    /// It waits for its answer.
    Open,
    /// This message answered it.
    Answered(Batch<P>),
    /// It has lapsed, or its run has ended.
    Lapsed,
}

impl Question {
    /// A question that goes out as a reply.
    pub fn new(text: impl Into<Box<str>>) -> Self {
        Self { text: Some(text.into()), ..Self::default() }
    }

    /// A question that the run sends by its own means. It then reports [`Event::Seen`](crate::Event::Seen).
    pub fn sent_by_the_run() -> Self {
        Self::default()
    }

    /// Only one of these answers it, in any letter case or width. Any other text closes the question unanswered.
    #[must_use]
    pub fn with_choices(mut self, choices: impl IntoIterator<Item: Into<Name>>) -> Self {
        self.choices = choices.into_iter().map(Into::into).collect();
        self
    }

    /// Only that owner can answer it. Default: the run's owner.
    #[must_use]
    pub fn with_approver(mut self, owner: impl Into<Name>) -> Self {
        self.approver = Some(owner.into());
        self
    }

    /// It lapses after that long. Default: an hour, or 5 minutes once another owner's message waits behind it.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// The text.
    pub fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    /// The answers that count. If there are none, any does.
    pub fn choices(&self) -> &[Name] {
        &self.choices
    }

    /// Who may answer, if not the run's owner.
    pub fn approver(&self) -> Option<&str> {
        self.approver.as_deref()
    }

    /// The choice that `text` is, as the question spells it. The bot may be mentioned before it.
    pub fn choice(&self, text: &str, bot_names: &[Name]) -> Option<&Name> {
        let text = crate::command::after_mention(text, bot_names).trim_end();
        let is_alike = |choice: &&Name| normalize_choice(choice).eq(normalize_choice(text));
        self.choices.iter().find(|choice| *choice == text).or_else(|| self.choices.iter().find(is_alike))
    }

    pub(crate) fn bytes(&self) -> usize {
        let names = self.choices.iter().chain(&self.approver);
        self.text().len() + names.map(|name| size_of::<Name>() + name.len()).sum::<usize>()
    }
}

/// `text` without a final `.`, `!` or `。`, in a form that ignores case and width.
fn normalize_choice(text: &str) -> impl Iterator<Item = char> {
    let text = text.trim();
    let without_punctuation = text.trim_end_matches(['.', '!', '。', '．', '！', '｡']).trim_end();
    crate::text::fold(if without_punctuation.is_empty() { text } else { without_punctuation })
}

impl From<&str> for Question {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl From<String> for Question {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}
