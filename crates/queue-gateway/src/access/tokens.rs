//! The admin's token, and the files of a state folder.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use uuid::Uuid;

use super::hash;
use crate::api::Grant;

/// Version 1 of the state folder has the other tokens in this file. Now the store has them.
const OLD_FILE: &str = "tokens.json";

/// The admin's token. The queue's store keeps the hashes of those that it makes.
#[derive(Clone)]
pub struct Tokens {
    admin: String,
    pub(super) admin_id: String,
    /// With what it lists.
    pub(super) old_file: Option<(PathBuf, Vec<Grant>)>,
}

impl Tokens {
    /// The file in the state folder that holds a generated admin token.
    pub const ADMIN_FILE: &str = "admin-token";

    /// For a state folder, which must exist. With no `admin` token, one is generated and kept there.
    pub fn open(folder: &Path, admin: Option<String>) -> io::Result<Self> {
        let admin_file = folder.join(Self::ADMIN_FILE);
        if admin.is_none() && !admin_file.exists() {
            Self::save_admin(folder, &Self::generate())?;
        }
        let tokens = Self::with_admin(&admin.map_or_else(|| read(&admin_file), Ok)?)?;
        Ok(Self { old_file: read_old_file(folder)?, ..tokens })
    }

    /// With this as the admin's token.
    pub fn with_admin(token: &str) -> io::Result<Self> {
        let admin = token.trim_start_matches('\u{feff}').trim().to_owned();
        if admin.is_empty() || !admin.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(io::Error::other("the admin token must be one or more ASCII characters, with no spaces"));
        }
        Ok(Self { admin_id: hash(&admin), admin, old_file: None })
    }

    /// With an admin's token of which only the [`admin_id`](Self::admin_id) is known.
    pub fn with_admin_id(id: &str) -> Self {
        Self { admin: String::new(), admin_id: id.to_owned(), old_file: None }
    }

    /// The admin's token. It is empty if only its id is known.
    pub fn admin(&self) -> &str {
        &self.admin
    }

    /// The SHA-256 of the admin's token, in hex.
    pub fn admin_id(&self) -> &str {
        &self.admin_id
    }

    /// A new, random token.
    pub fn generate() -> String {
        format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
    }

    /// Replaces a folder's [`ADMIN_FILE`](Self::ADMIN_FILE) in one step, readable by its owner only.
    pub fn save_admin(folder: &Path, token: &str) -> io::Result<()> {
        let path = folder.join(Self::ADMIN_FILE);
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            writeln!(file, "{token}")?;
            file.as_file().sync_all()?;
            Ok(file.persist(&path).map(drop)?)
        };
        write().map_err(|error| about(&path, error))
    }

    /// What a store is to [keep](queue_tokio::remote::Remote::keep) for the tokens of a version 1 state folder.
    pub fn not_yet_stored(folder: &Path) -> io::Result<Vec<(String, String)>> {
        Ok(read_old_file(folder)?.iter().flat_map(|(_, grants)| grants).map(super::callers::record).collect())
    }
}

fn read_old_file(folder: &Path) -> io::Result<Option<(PathBuf, Vec<Grant>)>> {
    let path = folder.join(OLD_FILE);
    if !path.exists() {
        return Ok(None);
    }
    let grants = serde_json::from_str(&read(&path)?).map_err(|error| about(&path, error.into()))?;
    Ok(Some((path, grants)))
}

fn about(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

fn read(path: &Path) -> io::Result<String> {
    std::fs::read_to_string(path).map_err(|error| about(path, error))
}
