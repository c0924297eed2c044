//! The bot against a stand-in for the Bot API that keeps its rules: offsets, and the limits on texts and buttons.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::{Path, State};
use axum::{Json, Router, routing};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::{Child, Command};

#[derive(Default)]
struct Api {
    /// Those that the bot has yet to confirm.
    updates: Vec<Value>,
    last_update: u64,
    posts: Vec<Value>,
    typing: usize,
    /// The post after that many is refused once, as too quick.
    flood_after: Option<usize>,
}

struct Telegram {
    api: Arc<Mutex<Api>>,
    url: String,
    folder: TempDir,
}

fn message(id: u32, user: u32, topic: u32, content: Value) -> Value {
    let mut message = json!({
        "message_id": id, "date": 1, "chat": {"id": -100, "type": "supergroup", "title": "t", "is_forum": true},
        "from": {"id": user, "is_bot": false, "first_name": "U"}, "message_thread_id": topic, "is_topic_message": true,
    });
    message.as_object_mut().unwrap().extend(content.as_object().unwrap().clone());
    message
}

fn text(id: u32, topic: u32, text: &str) -> Value {
    message(id, 7, topic, json!({"text": text}))
}

fn file(id: &str) -> Value {
    json!({"file_id": id, "file_unique_id": id, "file_size": 9, "width": 1, "height": 1, "duration": 1, "mime_type": "audio/ogg"})
}

async fn call(
    State(api): State<Arc<Mutex<Api>>>,
    Path((_, method)): Path<(String, String)>,
    body: String,
) -> Json<Value> {
    let body: Value = serde_json::from_str(&body).unwrap_or_default();
    let method = method.to_lowercase();
    if method == "getupdates" {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    let mut api = api.lock().unwrap();
    let result = match &*method {
        "getme" => json!({
            "id": 1, "is_bot": true, "first_name": "B", "username": "the_bot", "can_join_groups": true,
            "can_read_all_group_messages": true, "supports_inline_queries": false, "has_main_web_app": false,
        }),
        "getupdates" => {
            api.updates.retain(|update| update["update_id"].as_u64() >= body["offset"].as_u64());
            json!(api.updates)
        }
        "sendmessage" => {
            let text = body["text"].as_str().unwrap();
            let mut rows = body["reply_markup"]["inline_keyboard"].as_array().into_iter().flatten();
            let is_too_long = text.encode_utf16().count() > 4096
                || rows.any(|row| row[0]["callback_data"].as_str().unwrap().len() > 64);
            let posted = api.posts.len();
            if is_too_long || text.trim().is_empty() {
                return Json(
                    json!({"ok": false, "error_code": 400, "description": "Bad Request: message is too long"}),
                );
            } else if api.flood_after.take_if(|after| *after == posted).is_some() {
                let wait = json!({"retry_after": 1});
                return Json(
                    json!({"ok": false, "error_code": 429, "description": "Too Many Requests", "parameters": wait}),
                );
            }
            api.posts.push(body);
            message(99, 1, 0, json!({"text": "sent"}))
        }
        _ => {
            api.typing += usize::from(method == "sendchataction");
            json!(true)
        }
    };
    Json(json!({"ok": true, "result": result}))
}

impl Telegram {
    async fn start() -> (Self, Child) {
        let api = Arc::<Mutex<Api>>::default();
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let routes = Router::new().route("/{token}/{method}", routing::post(call)).with_state(api.clone());
        tokio::spawn(axum::serve(listener, routes).into_future());
        let telegram = Self { api, url, folder: tempfile::tempdir().unwrap() };
        let bot = telegram.bot();
        (telegram, bot)
    }

    fn bot(&self) -> Child {
        let mut command = Command::new(env!("CARGO_BIN_EXE_telegram"));
        command.env("TELOXIDE_API_URL", &self.url).env("TELOXIDE_TOKEN", "1:test").current_dir(&self.folder);
        command.kill_on_drop(true).spawn().unwrap()
    }

    fn send(&self, kind: &str, all: impl IntoIterator<Item = Value>) {
        let mut api = self.api.lock().unwrap();
        for update in all {
            api.last_update += 1;
            let id = api.last_update;
            api.updates.push(json!({"update_id": id, kind: update}));
        }
    }

    async fn until(&self, holds: impl Fn(&Api) -> bool) {
        let poll = async {
            while !holds(&self.api.lock().unwrap()) {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        let _ = tokio::time::timeout(Duration::from_secs(60), poll).await;
        let api = self.api.lock().unwrap();
        assert!(holds(&api), "{:#?}", api.posts);
    }

    /// The first that many, each after its topic.
    async fn posts(&self, count: usize) -> Vec<String> {
        self.until(|api| api.posts.len() >= count).await;
        let show = |post: &Value| format!("{} {}", post["message_thread_id"], post["text"].as_str().unwrap());
        self.api.lock().unwrap().posts.iter().map(show).collect()
    }
}

#[tokio::test]
async fn topics_owners_albums_voice_stickers_redeliveries_and_commands() {
    let (telegram, _bot) = Telegram::start().await;
    let photo = |id, name| message(id, 7, 10, json!({"photo": [file(name)], "media_group_id": "g"}));
    let mut sticker = file("S");
    let more = json!({"type": "regular", "is_animated": false, "is_video": false, "emoji": "👍"});
    sticker.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let messages = [
        photo(1, "A"),
        photo(1, "A"),
        photo(2, "B"),
        message(3, 8, 10, json!({"text": "/stop"})),
        text(4, 20, "never mind"),
        text(5, 20, "/stop@the_bot"),
        message(6, 7, 30, json!({"voice": file("V")})),
        message(7, 7, 40, json!({"sticker": sticker})),
    ];
    telegram.send("message", messages);
    let mut posts = telegram.posts(5).await;
    posts.sort();
    assert!(
        posts[0].starts_with("10 I heard: [Message 1 of 2") && posts[0].ends_with("(file A) (file B)"),
        "{posts:#?}"
    );
    assert!(posts[1].starts_with("10 Stopped nothing. Not yours") && posts[2].starts_with("20 "), "{posts:#?}");
    assert!(posts[3].contains("voice message") && posts[3].ends_with("(file V)"), "{posts:#?}");
    assert!(posts[4].contains("👍") && posts[4].ends_with("(file S)"), "{posts:#?}");
}

#[tokio::test]
async fn what_it_has_confirmed_outlasts_a_kill_with_its_edit() {
    let (telegram, mut bot) = Telegram::start().await;
    let edited = |text, date| message(2, 7, 10, json!({"text": text, "edit_date": date}));
    telegram.send("message", [text(1, 10, "/queue hold"), text(2, 10, "to Paris")]);
    telegram.send("edited_message", [edited("to Rome", 2)]);
    telegram.until(|api| api.updates.is_empty()).await;
    bot.kill().await.unwrap();
    let _bot = telegram.bot();
    telegram.send("message", [text(3, 10, "/queue resume")]);
    let has_posted = |text: &'static str| move |api: &Api| api.posts.iter().any(|post| post["text"] == text);
    telegram.until(has_posted("I heard: to Rome")).await;
    telegram.send("edited_message", [edited("to Oslo", 3)]);
    telegram.until(has_posted("I heard: I have edited an earlier message. It now says: to Oslo")).await;
}

#[tokio::test]
async fn a_double_tap_answers_one_question() {
    let (telegram, _bot) = Telegram::start().await;
    telegram.send("message", [text(1, 10, "delete a")]);
    assert_eq!(telegram.posts(1).await, ["10 Delete it for good?"]);
    let asked = telegram.api.lock().unwrap().posts[0].clone();
    let shown = message(99, 1, 10, json!({"text": asked["text"], "reply_markup": asked["reply_markup"]}));
    let tap = |id: &str, row: usize| {
        let data = &asked["reply_markup"]["inline_keyboard"][row][0]["callback_data"];
        json!({"id": id, "from": text(0, 0, "")["from"], "message": shown, "chat_instance": "c", "data": data})
    };
    telegram.send("callback_query", [tap("a", 0), tap("b", 0)]);
    telegram.send("message", [text(2, 10, "delete b")]);
    assert_eq!(telegram.posts(3).await[1..], ["10 Deleted.", "10 Delete it for good?"]);
    telegram.send("callback_query", [tap("c", 1)]);
    assert!(telegram.posts(4).await[3].contains("too late"));
}

#[tokio::test]
async fn a_long_reply_is_split_and_no_part_is_posted_twice() {
    let (telegram, _bot) = Telegram::start().await;
    telegram.api.lock().unwrap().flood_after = Some(1);
    let long = "😀".repeat(2048);
    telegram.send("message", [text(1, 10, &long)]);
    assert_eq!(telegram.posts(2).await, ["10 I heard: ".to_owned(), format!("10 {long}")]);
}

#[tokio::test]
async fn it_keeps_typing_through_a_long_turn() {
    let (telegram, _bot) = Telegram::start().await;
    telegram.send("message", [text(0, 10, "/queue collect debounce:1h"), text(1, 10, "a")]);
    telegram.until(|api| api.typing >= 3).await;
}
