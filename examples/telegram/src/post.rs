//! The way out: replies, buttons, and the sign that the bot is typing.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use queue_tokio::{Activity, Error, Queue, Reply, ReplyId, RunState, Wait};
use teloxide::prelude::*;
use teloxide::types::{ChatAction, InlineKeyboardButton, InlineKeyboardMarkup};
use teloxide::{ApiError, RequestError};

use crate::place::Place;

/// In UTF-16 units.
const MAX_TEXT: usize = 4096;
const MAX_BUTTONS: usize = 100;

/// Telegram shows the sign for 5 seconds.
const TYPING_PERIOD: Duration = Duration::from_secs(4);

/// A bot may make about 30 calls a second, and most are kept for replies.
const MAX_TYPING: usize = 40;

pub struct Poster {
    bot: Bot,
    /// How many parts of a long reply went out before an attempt failed.
    posted: Mutex<HashMap<ReplyId, usize>>,
}

impl Poster {
    pub fn new(bot: Bot) -> Self {
        Self { bot, posted: Mutex::default() }
    }

    /// With no parse mode, so that text stays text. After an error the queue calls it again.
    pub async fn post(&self, reply: &Reply) -> Result<(), Error> {
        let place = Place::from_session(reply.session()).ok_or_else(|| reply.give_up("that is no Telegram chat"))?;
        let text = reply.text();
        let parts = split(&text);
        let posted = self.posted.lock().unwrap().remove(&reply.id()).unwrap_or(0);
        for (number, part) in parts.iter().enumerate().skip(posted) {
            let mut request = self.bot.send_message(place.chat, *part);
            request.message_thread_id = place.topic;
            request.reply_markup = buttons(reply).filter(|_| number + 1 == parts.len()).map(Into::into);
            let Err(error) = request.await else { continue };
            if is_hopeless(&error) {
                return Err(reply.give_up(error).into());
            }
            self.posted.lock().unwrap().insert(reply.id(), number);
            return Err(match error {
                RequestError::RetryAfter(wait) => reply.retry_after(wait.duration(), "too many posts").into(),
                error => error.into(),
            });
        }
        Ok(())
    }
}

/// A reply that is tried again holds up the later ones of its chat, so only what can pass is.
fn is_hopeless(error: &RequestError) -> bool {
    match error {
        RequestError::Api(ApiError::Unknown(text)) => text.starts_with("Bad Request") || text.starts_with("Forbidden"),
        RequestError::Api(error) => *error != ApiError::InvalidToken,
        RequestError::MigrateToChatId(_) => true,
        _ => false,
    }
}

/// At a line's end or a space where there is one. Telegram refuses a blank message, so there is none.
fn split(mut text: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    while !text.is_empty() {
        let mut units = 0;
        let too_far = text.find(|c: char| {
            units += c.len_utf16();
            units > MAX_TEXT
        });
        let at_break = |end: usize| text[..end].rfind('\n').or(text[..end].rfind(' ')).map_or(end, |at| at + 1);
        let (part, rest) = text.split_at(too_far.map_or(text.len(), at_break));
        parts.extend(Some(part).filter(|part| !part.trim().is_empty()));
        text = rest;
    }
    parts
}

/// A button's data has 64 bytes at most, so it names the question and its own place. Its label is the choice.
fn buttons(reply: &Reply) -> Option<InlineKeyboardMarkup> {
    let choices = reply.question()?.choices().iter().take(MAX_BUTTONS).enumerate();
    let row = |(index, choice)| [InlineKeyboardButton::callback(choice, format!("{}:{index}", reply.id().get()))];
    Some(InlineKeyboardMarkup::new(choices.map(|(index, choice)| (index, choice.as_str())).map(row)))
}

pub fn show_typing(bot: &Bot, place: Place) {
    let mut request = bot.send_chat_action(place.chat, ChatAction::Typing);
    request.message_thread_id = place.topic;
    // It is only a sign, so nothing waits for it or repeats it.
    tokio::spawn(request.send());
}

/// For as long as a chat's turn works or waits for a slot, and not while it waits for a person.
pub async fn keep_typing(bot: &Bot, queue: &Queue) {
    let mut cursor = 0;
    loop {
        tokio::time::sleep(TYPING_PERIOD).await;
        let (sessions, next) = queue.sessions(cursor, MAX_TYPING);
        cursor = next.unwrap_or(0);
        for session in sessions {
            let is_busy = match session.runs.first() {
                Some(run) => run.state != RunState::Doing(Activity::Person),
                None => session.waiting.iter().any(|item| item.reason != Wait::Held),
            };
            Place::from_session(&session.session)
                .filter(|_| is_busy)
                .into_iter()
                .for_each(|place| show_typing(bot, place));
        }
    }
}
