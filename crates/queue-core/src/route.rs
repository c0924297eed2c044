//! Where an answer goes.

use serde::{Deserialize, Serialize};
use smol_str::StrExt;

use crate::Name;

/// Where an answer goes: a channel such as `slack`, and maybe a chat and a thread in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Route {
    pub(crate) channel: Name,
    chat: Option<Name>,
    thread: Option<Name>,
}

impl Route {
    /// Not a static name, whose pointer would dangle, and so make each comparison take the processor's slow path.
    pub(crate) const NONE: Self = Self { channel: Name::new_inline(""), chat: None, thread: None };

    /// A route to a channel. Channel names match whatever their case, so it is kept in lower case.
    pub fn new(channel: impl AsRef<str>) -> Self {
        Self { channel: channel_key(channel.as_ref()), chat: None, thread: None }
    }

    /// Names the chat.
    #[must_use]
    pub fn with_chat(mut self, chat: impl Into<Name>) -> Self {
        self.chat = Some(chat.into());
        self
    }

    /// Names the thread.
    #[must_use]
    pub fn with_thread(mut self, thread: impl Into<Name>) -> Self {
        self.thread = Some(thread.into());
        self
    }

    /// The channel, or `""` for a message that was given no route.
    #[inline]
    pub fn channel(&self) -> &str {
        &self.channel
    }

    /// The chat.
    pub fn chat(&self) -> Option<&str> {
        self.chat.as_deref()
    }

    /// The thread.
    pub fn thread(&self) -> Option<&str> {
        self.thread.as_deref()
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &Name> {
        [&self.channel].into_iter().chain(&self.chat).chain(&self.thread)
    }
}

pub(crate) fn channel_key(channel: &str) -> Name {
    channel.to_lowercase_smolstr()
}
