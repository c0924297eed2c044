//! Turns a JSON5 file into the queue's [`Settings`], or into errors that point at the line.
//!
//! An OpenClaw configuration file loads as it is: sections that are not the queue's are passed
//! over, and no error shows their values.
//!
//! ```
//! let config = queue_config::parse("example", "{ agents: { defaults: { maxConcurrent: 2 } } }")?;
//! assert_eq!(config.settings.lane_cap("main"), 2);
//!
//! let error = queue_config::parse("example", "{ messages: { queue: { mode: 'colect' } } }").unwrap_err();
//! assert!(error.to_string().starts_with("example:1:24: messages.queue.mode: \"colect\" is not a mode"));
//! # Ok::<(), queue_config::Error>(())
//! ```

mod env;
mod gather;
mod keys;
mod problem;
mod read;
mod tree;
mod unsupported;
mod value;

use std::collections::BTreeMap;
use std::path::Path;

pub use problem::{Error, Location, Problem};
pub use queue_core::Settings;

/// A configuration that has loaded.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Config {
    /// What to give the queue.
    pub settings: Settings,
    /// What was ignored. Show these to the user.
    pub warnings: Vec<Problem>,
    /// Each key that set something, such as `messages.queue.mode`, and where. Channels are in lower case.
    pub origins: BTreeMap<String, Location>,
}

/// Loads a file, and those that it includes. `${NAME}` is looked up in the process's environment.
pub fn load(path: impl AsRef<Path>) -> Result<Config, Error> {
    load_with_env(path, env::process)
}

/// Like [`load`], with the caller's variables in place of the environment.
pub fn load_with_env(path: impl AsRef<Path>, env: impl Fn(&str) -> Option<String>) -> Result<Config, Error> {
    let mut gatherer = gather::Gatherer::new(&env);
    let tree = gatherer.root_file(path.as_ref())?;
    read::settings(tree, gatherer)
}

/// Reads text that has no file, and so can include none. Errors call it `name`.
pub fn parse(name: &str, text: &str) -> Result<Config, Error> {
    let mut gatherer = gather::Gatherer::new(&env::process);
    let tree = gatherer.root_text(name, text)?;
    read::settings(tree, gatherer)
}

/// Every key that is read. A `*` stands for a name of the user's choice.
pub fn keys() -> impl Iterator<Item = &'static str> {
    keys::KEYS.iter().map(|(key, _)| *key)
}
