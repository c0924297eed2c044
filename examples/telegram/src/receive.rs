//! The way in: messages, edits and taps on buttons.

use std::time::Duration;

use queue_tokio::{Admission, Change, Command, Error, Pick, Queue, ReplyId, ReplyKind, StoreError};
use teloxide::prelude::*;
use teloxide::types::{AllowedUpdate, FileMeta, MediaKind, MessageKind, UpdateKind, User};

use crate::place::Place;
use crate::post::show_typing;

/// Under the 17 seconds after which teloxide gives a request up.
const POLL_SECONDS: u32 = 10;
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(2);

/// Asking for a later offset tells Telegram to forget an update, so that is done only once it is stored.
/// teloxide's own dispatcher does not wait for that.
pub async fn poll(bot: &Bot, queue: &Queue) {
    let mut offset = 0;
    loop {
        if let Err(error) = take_updates(bot, queue, &mut offset).await {
            tracing::warn!("{error}");
            tokio::time::sleep(PAUSE_AFTER_ERROR).await;
        }
    }
}

async fn take_updates(bot: &Bot, queue: &Queue, offset: &mut i32) -> Result<(), Error> {
    let kinds = [AllowedUpdate::Message, AllowedUpdate::EditedMessage, AllowedUpdate::CallbackQuery];
    for update in bot.get_updates().offset(*offset).timeout(POLL_SECONDS).allowed_updates(kinds).await? {
        match &update.kind {
            UpdateKind::Message(message) => submit(bot, queue, new_message(message)).await?,
            UpdateKind::EditedMessage(message) => edit(bot, queue, message).await?,
            UpdateKind::CallbackQuery(tap) => {
                submit(bot, queue, answer(tap)).await?;
                // Until this, the button shows that it is busy.
                tokio::spawn(bot.answer_callback_query(tap.id.clone()).send());
            }
            _ => tracing::warn!("update {} is of a kind that this bot cannot read", update.id.0),
        }
        *offset = update.id.as_offset();
    }
    Ok(())
}

/// It fails only if the update should come again. Of any other refusal, the queue tells the sender.
async fn submit(bot: &Bot, queue: &Queue, message: Option<queue_tokio::Message>) -> Result<(), StoreError> {
    let Some(message) = message else { return Ok(()) };
    let place = Place::from_session(message.session());
    if !matches!(queue.submit(message).receipt().await?, Admission::Refused(_) | Admission::Command) {
        place.into_iter().for_each(|place| show_typing(bot, place));
    }
    Ok(())
}

fn from(place: Place, sender: &User, text: &str) -> queue_tokio::Message {
    let message = queue_tokio::Message::new(place.session(), text).with_route(place.route());
    message.with_owner(sender.id.to_string()).with_sender(sender.full_name())
}

/// Whoever posts as a channel or as the group shares one stand-in user with all others who do.
fn owner(message: &Message) -> Option<String> {
    message
        .sender_chat
        .as_ref()
        .map(|chat| chat.id.to_string())
        .or(message.from.as_ref().map(|user| user.id.to_string()))
}

fn text(message: &Message) -> &str {
    message.text().or(message.caption()).unwrap_or_default()
}

/// `None` for a service message, such as that someone has joined.
fn new_message(message: &Message) -> Option<queue_tokio::Message> {
    let (label, file): (_, Option<&FileMeta>) = match &message.kind {
        MessageKind::Common(common) => match &common.media_kind {
            MediaKind::Text(_) => (None, None),
            MediaKind::Photo(it) => (Some("photo"), it.photo.last().map(|largest| &largest.file)),
            MediaKind::Voice(it) => (Some("voice message"), Some(&it.voice.file)),
            MediaKind::Sticker(it) => (Some("sticker"), Some(&it.sticker.file)),
            MediaKind::Audio(it) => (Some("audio"), Some(&it.audio.file)),
            MediaKind::Video(it) => (Some("video"), Some(&it.video.file)),
            MediaKind::VideoNote(it) => (Some("video"), Some(&it.video_note.file)),
            MediaKind::Animation(it) => (Some("animation"), Some(&it.animation.file)),
            MediaKind::Document(it) => (Some("document"), Some(&it.document.file)),
            _ => (Some("something that this bot cannot read"), None),
        },
        MessageKind::Dice(_) | MessageKind::Empty {} => (Some("something that this bot cannot read"), None),
        _ => return None,
    };
    let text = message.sticker().and_then(|sticker| sticker.emoji.as_deref()).unwrap_or(text(message));
    let mut new = from(Place::of(message), message.from.as_ref()?, text).with_owner(owner(message)?);
    new = new.with_id(message.id.to_string());
    if let Some(label) = label {
        new = new.with_attachment(label, file.map_or(0, |file| file.size.into()));
    }
    if let Some(file) = file {
        // The agent fetches the file by its id.
        new = new.with_metadata(file.id.to_string());
    }
    // What someone else wrote is no command.
    Some(if message.forward_origin().is_some() { new.literal() } else { new })
}

/// A message that still waits is changed in its place. Otherwise the agent is told of the change.
async fn edit(bot: &Bot, queue: &Queue, message: &Message) -> Result<(), StoreError> {
    // A live location is edited as it moves.
    let (Some(sender), Some(owner), Some(edited), false) =
        (&message.from, owner(message), message.edit_date(), text(message).is_empty())
    else {
        return Ok(());
    };
    let place = Place::of(message);
    let change = Command::Change(Pick::Id(message.id.to_string().into()), Change::Edit(text(message).into()));
    if let ReplyKind::Changed(..) =
        queue.command(&place.session(), "telegram", &queue_tokio::Requester::owner(&owner), change).kind
    {
        return queue.stored().await;
    }
    let correction = from(place, sender, &format!("I have edited an earlier message. It now says: {}", text(message)));
    submit(bot, queue, Some(correction.with_owner(owner).with_id(format!("{}:{}", message.id, edited.timestamp()))))
        .await
}

/// It names its question, so it can answer no other. Its id makes a double tap count once.
fn answer(tap: &CallbackQuery) -> Option<queue_tokio::Message> {
    let asked = tap.regular_message()?;
    let data = tap.data.as_ref()?;
    let (question, index) = data.split_once(':')?;
    let button = asked.reply_markup()?.inline_keyboard.get(index.parse::<usize>().ok()?)?.first()?;
    let answer =
        from(Place::of(asked), &tap.from, &button.text).answering(question.parse().ok().and_then(ReplyId::new)?);
    Some(answer.with_id(format!("tap:{data}:{}", tap.from.id)).literal())
}
