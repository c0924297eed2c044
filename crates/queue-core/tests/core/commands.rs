use proptest::prelude::*;
use queue_core::{Action, Admission, Machine, Message, Overrides, Settings};

use crate::{seeded, send};

/// The reply, and what is sent with which settings of its own.
fn effect_of(message: Message) -> String {
    let mut settings = Settings::default();
    settings.bot_names = vec!["@OurBot".into()];
    let describe = |action| match action {
        Action::Command { reply, .. } => Some(match reply.settings() {
            Some(now) => {
                format!("{} {}", reply.to_string().split(':').next().unwrap(), serde_json::to_string(now).unwrap())
            }
            None => reply.to_string(),
        }),
        Action::Arrived { admission: Admission::Command | Admission::Refused(_), .. } => None,
        Action::Arrived { work, .. } => work.message().map(|message| match *message.overrides() {
            Overrides::NONE => format!("sends {:?}", message.text()),
            Overrides { mode, debounce, cap, drop, .. } => {
                format!("sends {:?} with {mode:?} {debounce:?} {cap:?} {drop:?}", message.text())
            }
        }),
        _ => None,
    };
    send(&mut Machine::new(settings), message).into_iter().filter_map(describe).collect::<Vec<_>>().join("; ")
}

fn effect(text: &str) -> String {
    effect_of(Message::new("s", text))
}

fn table(texts: &[&str]) -> String {
    texts.iter().map(|text| format!("{text:?}\n    {}\n", effect(text).replace('\n', "\n    "))).collect()
}

#[test]
fn settings() {
    insta::assert_snapshot!(table(&[
        "/queue",
        "/queue status",
        "/QUEUE Collect",
        "/queue: collect",
        "/queue:collect",
        "/queue collect:",
        "/queue@ourbot collect",
        "/queue collect debounce:0.5s cap:25 drop:old",
        "/queue cap=3 followup cap=4",
        "/queue debounce: 2s",
        "/queue debounce : 2s",
        "/queue debounceMs:0",
        "/queue collect, cap:3, drop:newest.",
        "/queue\u{a0}coalesce\u{a0}debounce:1h30m",
        "\u{feff} /queue abort",
        "/queue mode:collect cap:2",
        "/queue steer+backlog drop:summary",
        "/queue debounce:30d cap:1000",
        "/queue cap:-2",
        "/queue reset",
        "/queue Default.",
        "/queue clear ",
        "/queue list",
        "/queue hold",
        "/queue resume",
    ]));
}

#[test]
fn text_after_settings() {
    insta::assert_snapshot!(table(&[
        "/queue followup abort the deploy",
        "/queue cap:2 Two  spaces\nand a line ",
        "/queue collect note: buy milk",
        "/queue collect port:80 is down",
        "/queue collect url:example",
        "/queue collect drop old tables",
        "/queue collect cap it",
        "/queue collect car: red",
        "/queue collect http://example.org",
        "/queue collect :5",
        "/queue collect my_key: 5",
        "/queue collect /stop",
        "/queue cap:0 hello",
        "/queue followup map:foo is broken",
        "/queue followup\n    indented()\n    more()",
        "/queue cap:2 colect the mail",
        "/queue collect reset",
        "/queue collect colect",
        "/queue cap:2 s",
        "/queue debounce:2 seconds matter",
        "/steer go left",
        "/TELL: go left",
        "/steer /stop",
    ]));
}

#[test]
fn faults() {
    let many = format!("/queue {}", "cap:x ".repeat(19));
    insta::assert_snapshot!(table(&[
        "/queue colect",
        "/queue dbounce:2s",
        "/queue collect dbounce: 2s hello",
        "/queue collect debounce_ms:5 hello",
        "/queue collect limit:5",
        "/queue collect limit:5 cap:2",
        "/queue collect cap 5",
        "/queue fast cap:many drop:all debounce:soon",
        "/queue cap:1001 debounce:30d1ms",
        "/queue debounce:0,5s",
        "/queue cap:",
        "/queue colect bogus cap:x",
        "/queue cap:x colect",
        "/queue cap:5 reset",
        "/queue collect debounse: fast",
        "/queue collect cpa:x",
        "/queue debounce: 2 seconds",
        "/queue reset now",
        "/steer",
        "/queue remove",
        "/queue remove two",
        "/queue remove #1",
        "/queue remove 1 2",
        "/queue front 1 x",
        "/queue now 1 x",
        "/queue edit 1",
        &many,
    ]));
}

#[test]
fn prose_is_not_a_command() {
    for text in
        ["please /stop", "/stopwatch", "/stop-watch", "/stop2", "/stop@other", "/queued", "/", "//stop", "/stop.exe"]
    {
        assert_eq!(effect(text), format!("sends {text:?}"));
    }
    assert_eq!(effect_of(Message::new("s", "/stop").from_guest()), r#"sends "/stop""#);
}

#[test]
fn every_spelling_of_stop_stops() {
    for text in ["/stop", "/STOP!", " /stop ", "/stop@ourbot", "/stop@OURBOT.", "/stop:", "/stop?!"] {
        assert_eq!(effect(text), "There was nothing to stop.", "{text}");
    }
}

#[test]
fn an_attachment_counts_as_text() {
    let with_photo = |text| effect_of(Message::new("s", text).with_attachment("photo", 1));
    assert_eq!(with_photo("/steer"), r#"sends "" with Some(Steer) None None None"#);
    assert_eq!(with_photo("/stop"), "There was nothing to stop. What came with the command was not sent.");
    assert!(with_photo("/queue list").ends_with("was not sent."));
}

#[test]
fn a_long_list_is_cut() {
    let mut machine = Machine::new(Settings::default().with_cap(50));
    let mut list_after = |count| {
        (0..count).for_each(|_| drop(send(&mut machine, Message::new("s", "x"))));
        let Action::Command { reply, .. } = &send(&mut machine, Message::new("s", "/queue list"))[1] else { panic!() };
        reply.to_string().lines().last().unwrap().to_owned()
    };
    assert!(list_after(21).starts_with("20. "));
    assert_eq!(list_after(3), "and 3 more");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_command_either_acts_or_changes_nothing(words in prop::collection::vec("collect|cap|drop|debounce|[:=,. ]|[0-9]{1,4}s?|\\PC{0,4}", 0..8)) {
        let mut machine = Machine::new(Settings::default());
        let actions = send(&mut machine, Message::new("s", format!("/queue {}", words.concat())));
        let is_faulty = actions.iter().any(|action| matches!(action, Action::Command { reply, .. } if !reply.is_ok()));
        prop_assert!(!is_faulty || (machine.is_idle() && machine.status().stored_overrides == 0));
        prop_assert!(machine.is_idle() || machine.status().stored_overrides == 0);
    }

    #[test]
    fn text_after_a_mode_is_kept_as_typed(text in "[a-z]{9,12} \\PC{0,40}") {
        let text = format!("{text}.").replace([':', '='], "");
        prop_assert_eq!(effect(&format!("/queue followup {text}")), format!("sends {text:?} with Some(Followup) None None None"));
    }
}
