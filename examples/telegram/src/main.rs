//! A Telegram bot behind the queue. Put your own agent in `agent`.
//!
//! TELOXIDE_TOKEN=123:abc cargo run -p telegram
//!
//! What it has been sent, and the replies that it has yet to post, are in `telegram-state/`.

mod place;
mod post;
mod receive;

use std::time::Duration;

use queue_sqlite::SqliteStore;
use queue_tokio::{Batch, Error, Question, Queue, Settings, Turn};
use teloxide::prelude::*;
use tokio::signal::unix::{SignalKind, signal};

/// An album's photos, and the parts of a long paste, arrive one by one. Within this they act as one message.
const BURST: Duration = Duration::from_secs(1);

/// Stands in for a model: it takes two seconds, says what it got, and asks before it deletes anything.
async fn agent(turn: Turn) -> Result<String, Error> {
    let describe = |batch: &Batch| {
        let files = batch.all().iter().filter_map(|message| message.metadata());
        files.fold(batch.prompt(), |text, file_id| format!("{text} (file {file_id})"))
    };
    let mut heard = describe(turn.batch());
    if heard.contains("delete") {
        let answer = turn.question(Question::new("Delete it for good?").with_choices(["Yes", "No"])).await?;
        let is_allowed = answer.is_some_and(|answer| answer.choice() == Some("Yes"));
        return Ok(if is_allowed { "Deleted." } else { "Nothing was deleted." }.into());
    }
    loop {
        turn.model(tokio::time::sleep(Duration::from_secs(2))).await?;
        match turn.last_seam().await? {
            Some(steer) => heard = format!("{heard}, then {}", describe(&steer)),
            None => return Ok(format!("I heard: {heard}")),
        }
    }
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    tracing_subscriber::fmt().init();
    let bot = Bot::from_env();
    let mut settings = Settings::default().with_inbound_debounce(BURST);
    settings.bot_names = vec![bot.get_me().await?.username().into()];
    let queue = Queue::builder(settings)
        .state(post::Poster::new(bot.clone()))
        .store(SqliteStore::open("telegram-state/queue.db")?)?
        .deliver(|poster, reply| async move { poster.post(&reply).await })
        .agent(|_, turn| agent(turn));

    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        () = receive::poll(&bot, &queue) => {}
        () = post::keep_typing(&bot, &queue) => {}
        _ = tokio::signal::ctrl_c() => {}
        _ = terminate.recv() => {}
    }
    // What waits is kept for the next start.
    queue.shutdown(Duration::from_secs(10)).await;
    Ok(())
}
