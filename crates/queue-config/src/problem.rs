//! What is wrong with a file, and where.

use std::fmt;

use queue_core::text::one_line;

/// A place in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// The file, as it was named.
    pub file: String,
    /// The line and column, from 1, unless the file could not be read.
    pub position: Option<(usize, usize)>,
}

/// An error or a warning. It never quotes a line, since lines hold other programs' secrets.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{location}: {}{message}", if key.is_empty() { String::new() } else { one_line(key, 200) + ": " })]
#[non_exhaustive]
pub struct Problem {
    /// Where it is.
    pub location: Location,
    /// The key, such as `messages.queue.mode`, or nothing if it concerns the whole file.
    pub key: String,
    /// What is wrong, and how to fix it.
    pub message: String,
}

/// Why a configuration did not load. It displays one problem a line.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}", problems.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))]
#[non_exhaustive]
pub struct Error {
    /// At least one.
    pub problems: Vec<Problem>,
}

/// The same as `Display`, since this is what `main` prints after a `?`.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self { problems: vec![problem] }
    }
}

impl Location {
    pub(crate) fn problem(self, key: &str, message: impl Into<String>) -> Problem {
        Problem { location: self, key: key.to_owned(), message: message.into() }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&one_line(&self.file, 4096))?;
        self.position.map_or(Ok(()), |(line, column)| write!(f, ":{line}:{column}"))
    }
}
