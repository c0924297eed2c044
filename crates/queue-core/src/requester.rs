//! Who may cancel what, and whose messages a choice of settings reaches.

use serde::{Deserialize, Serialize};

use crate::{Message, Name, Work, is_default};

/// Who asks for a cancel, a stop or a change of settings.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Requester {
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) owner: Option<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) admin: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) guest: bool,
}

impl Requester {
    /// Someone with no owner: they may cancel what has none, and their settings are the whole session's.
    pub const ANONYMOUS: Self = Self { owner: None, admin: false, guest: false };

    /// Someone who may cancel anything, and whose settings are the whole session's.
    pub const ADMIN: Self = Self { admin: true, owner: None, guest: false };

    /// Someone who may cancel their own work and ownerless messages, and whose settings are theirs alone.
    pub fn owner(owner: impl Into<Name>) -> Self {
        Self { owner: Some(owner.into()), admin: false, guest: false }
    }

    /// The same owner, with an admin's rights.
    #[must_use]
    pub fn as_admin(self) -> Self {
        Self { admin: true, ..self }
    }

    /// Their name as an owner.
    pub fn owner_name(&self) -> Option<&str> {
        self.owner.as_deref()
    }

    /// Whether they have an admin's rights.
    pub fn is_admin(&self) -> bool {
        self.admin
    }

    /// Whether they may see that something of `owner`'s exists and what becomes of it.
    pub fn oversees(&self, owner: Option<&str>) -> bool {
        self.admin || owner == self.owner.as_deref()
    }

    /// Whether they are a guest.
    pub fn is_guest(&self) -> bool {
        self.guest
    }

    /// Without owners, all that tells two senders apart is whether they are guests.
    pub(crate) fn is_same_person(&self, other: &Self) -> bool {
        self.owner == other.owner && self.guest == other.guest
    }

    pub(crate) fn may_cancel<P>(&self, work: &Work<P>) -> bool {
        match work {
            Work::Message(message) => self.may_cancel_message(message),
            Work::Task(task) => !self.guest && self.oversees(task.owner()),
        }
    }

    pub(crate) fn may_cancel_message<P>(&self, message: &Message<P>) -> bool {
        let sender = message.requester();
        (sender.guest || !self.guest) && (sender.owner.is_none() || self.oversees(sender.owner_name()))
    }

    /// The owner to whom their choices are confined, unless they choose for the whole session.
    pub(crate) fn confined_to(&self) -> Option<&Name> {
        self.owner.as_ref().filter(|_| !self.admin)
    }
}
