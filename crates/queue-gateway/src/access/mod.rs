//! Who may call, and as whom.

mod budget;
mod caller;
mod callers;
mod pace;
mod tokens;

pub(crate) use budget::{Budget, Held};
pub(crate) use caller::Caller;
pub(crate) use callers::Callers;
use sha2::{Digest, Sha256};
pub use tokens::Tokens;

/// The owner of what the admin sends without naming one. Ownerless messages would be anyone's to cancel.
pub(crate) const ADMIN_OWNER: &str = "admin";

pub(crate) fn hash(text: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(text))
}
