//! Picks the parts of a step out of its line.

use std::str::FromStr;
use std::time::Duration;

use queue_core::text::quoted;
use queue_core::{Name, Requester, duration};

pub(super) const DEFAULT_SESSION: &str = "s1";

pub(super) fn read_number<T: FromStr>(word: &str) -> Result<T, String> {
    word.parse().map_err(|_| format!("{} is not a number from the readout", quoted(word)))
}

pub(super) fn choose<T: Clone>(word: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(word));
    found.map(|(_, value)| value.clone()).ok_or_else(|| format!("{} is not one of the choices", quoted(word)))
}

fn read_duration(word: &str) -> Result<Duration, String> {
    duration::parse(word).map_err(|invalid| format!("{} is not a duration: {invalid}", quoted(word)))
}

/// The words of a step that have yet to be understood, and the text after `--`.
pub(super) struct Words<'a> {
    left: Vec<&'a str>,
    text: Option<&'a str>,
}

impl<'a> Words<'a> {
    pub(super) fn new(mut rest: &'a str) -> Self {
        let mut left = Vec::new();
        while !rest.trim_start().is_empty() {
            let (word, after) = rest.trim_start().split_once(char::is_whitespace).unwrap_or((rest.trim_start(), ""));
            if word == "--" {
                return Self { left, text: Some(after.trim_start()) };
            }
            left.push(word);
            rest = after;
        }
        Self { left, text: None }
    }

    pub(super) fn next(&mut self, what: &str) -> Result<&'a str, String> {
        self.take(|index, word| (index == 0 && !word.contains('=')).then_some(word))
            .ok_or_else(|| format!("{what} is missing"))
    }

    pub(super) fn all(&mut self, what: &str) -> Result<Vec<Name>, String> {
        let first = self.next(what)?;
        Ok([first].into_iter().chain(self.left.drain(..)).map(Name::from).collect())
    }

    pub(super) fn text(&mut self, default: &str) -> Result<String, String> {
        match self.text.take() {
            Some(json) if json.starts_with('"') => serde_json::from_str(json)
                .map_err(|error| format!("the text starts with \" and is no JSON string: {error}")),
            text => Ok(text.unwrap_or(default).to_owned()),
        }
    }

    pub(super) fn number<T: FromStr>(&mut self, name: &str) -> Result<Option<T>, String> {
        self.option(name).map(read_number).transpose()
    }

    pub(super) fn optional_duration(&mut self, name: &str) -> Result<Option<Duration>, String> {
        self.option(name).map(read_duration).transpose()
    }

    pub(super) fn duration(&mut self) -> Result<Duration, String> {
        read_duration(self.next("a duration")?)
    }

    pub(super) fn flag(&mut self, name: &str) -> bool {
        self.take(|_, word| word.eq_ignore_ascii_case(name).then_some(word)).is_some()
    }

    pub(super) fn option(&mut self, name: &str) -> Option<&'a str> {
        self.take(|_, word| {
            word.split_once('=')
                .filter(|(key, value)| key.eq_ignore_ascii_case(name) && !value.is_empty())
                .map(|(_, value)| value)
        })
    }

    pub(super) fn session(&mut self) -> Name {
        self.option("session").unwrap_or(DEFAULT_SESSION).into()
    }

    pub(super) fn requester(&mut self) -> Requester {
        let by = self.option("owner").map_or(Requester::ANONYMOUS, Requester::owner);
        if self.flag("admin") { by.as_admin() } else { by }
    }

    fn take(&mut self, read: impl Fn(usize, &'a str) -> Option<&'a str>) -> Option<&'a str> {
        let (index, value) =
            self.left.iter().enumerate().find_map(|(index, word)| Some((index, read(index, word)?)))?;
        self.left.remove(index);
        Some(value)
    }

    pub(super) fn end(&self) -> Result<(), String> {
        let extra = self.left.first().copied().or(self.text.map(|_| "--"));
        extra.map_or(Ok(()), |word| Err(format!("{} is unknown, empty or repeated", quoted(word))))
    }
}
