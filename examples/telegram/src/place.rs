//! A chat, or a topic in one. Each is a session of its own.

use queue_tokio::Route;
use teloxide::prelude::*;
use teloxide::types::{MessageId, ThreadId};

#[derive(Clone, Copy)]
pub struct Place {
    pub chat: ChatId,
    pub topic: Option<ThreadId>,
}

impl Place {
    /// Outside a forum, a thread is only a chain of replies.
    pub fn of(message: &Message) -> Self {
        Self { chat: message.chat.id, topic: message.thread_id.filter(|_| message.is_topic_message) }
    }

    pub fn from_session(session: &str) -> Option<Self> {
        let (chat, topic) = session.strip_prefix("telegram:")?.split_once(':')?;
        Some(Self { chat: ChatId(chat.parse().ok()?), topic: topic.parse().ok().map(|id| ThreadId(MessageId(id))) })
    }

    pub fn session(self) -> String {
        format!("telegram:{}:{}", self.chat, self.topic_text())
    }

    pub fn route(self) -> Route {
        Route::new("telegram").with_chat(self.chat.to_string()).with_thread(self.topic_text())
    }

    fn topic_text(self) -> String {
        self.topic.map_or(String::new(), |topic| topic.to_string())
    }
}
