//! What to start.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

use queue_tokio::Name;
use tokio::process::Command;

/// A program, with its arguments, environment and folder. It is never run through a shell.
#[derive(Clone)]
pub struct Program {
    path: OsString,
    name: Name,
    args: Vec<OsString>,
    /// `None` removes the variable.
    env: Vec<(OsString, Option<OsString>)>,
    folder: Option<PathBuf>,
}

impl Program {
    /// By its path, or its name on `PATH`.
    pub fn new(path: impl Into<OsString>) -> Self {
        let path = path.into();
        Self { name: path.to_string_lossy().into(), path, args: Vec::new(), env: Vec::new(), folder: None }
    }

    /// Adds arguments.
    #[must_use]
    pub fn args(mut self, args: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets a variable. The program inherits all others.
    #[must_use]
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), Some(value.into())));
        self
    }

    /// Keeps one of this process's variables, such as a secret, from the program.
    #[must_use]
    pub fn env_remove(mut self, name: impl Into<OsString>) -> Self {
        self.env.insert(0, (name.into(), None));
        self
    }

    /// Sets the folder that it works in. Default: the current one.
    #[must_use]
    pub fn folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folder = Some(folder.into());
        self
    }

    /// Sets what errors call it once it runs. Default: its path.
    #[must_use]
    pub fn named(mut self, name: impl Into<Name>) -> Self {
        self.name = name.into();
        self
    }

    /// What errors call it.
    pub fn name(&self) -> &Name {
        &self.name
    }

    /// The folder that it works in, as an absolute path.
    pub fn absolute_folder(&self) -> std::io::Result<PathBuf> {
        self.folder.as_ref().map_or_else(std::env::current_dir, std::path::absolute)
    }

    pub(super) fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.args(&self.args);
        for (name, value) in &self.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        command
    }
}

impl<Path: Into<OsString>> From<Path> for Program {
    fn from(path: Path) -> Self {
        Self::new(path)
    }
}

/// Its arguments and environment may hold secrets.
impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").field("path", &self.path).finish_non_exhaustive()
    }
}
