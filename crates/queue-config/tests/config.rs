//! Files as people save them, and the errors that they get.

use std::path::Path;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use queue_config::{Config, Error, load_with_env, parse};
use queue_core::{DropPolicy, Mode, Settings};

const OPENCLAW: &str = include_str!("openclaw.json5");

/// Loads the first file. Paths in errors are relative to its folder.
fn load_files(files: &[(&str, &[u8])]) -> Result<Config, String> {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("config");
    for (name, bytes) in files {
        std::fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
        std::fs::write(folder.join(name), bytes).unwrap();
    }
    let env = |name: &str| {
        [("MODE", "collect"), ("CAP", "7"), ("KEY", "SECRET")].iter().find(|v| v.0 == name).map(|v| v.1.to_owned())
    };
    load_with_env(folder.join(files[0].0), env)
        .map_err(|error| error.to_string().replace(&format!("{}/", folder.display()), ""))
}

fn load_text(text: &str) -> Result<Config, String> {
    load_files(&[("a.json5", text.as_bytes())])
}

#[test]
fn an_openclaw_file_loads_as_it_is() {
    let seconds = Duration::from_secs;
    let mut expected =
        Settings::default().with_mode(Mode::Collect).with_debounce(seconds(1)).with_cap(10).with_drop(DropPolicy::Old);
    expected = expected.with_channel_mode("discord", Mode::Followup).with_channel_debounce("slack", seconds(1) / 4);
    expected = expected.with_lane("main", 6).with_lane("subagent", 3).with_lane("cron", 5).with_lane("cron-nested", 2);
    expected = expected.with_channel_inbound_debounce("whatsapp", seconds(5));
    (expected.run_timeout, expected.watchdog.warn_after, expected.inbound_debounce) =
        (Some(seconds(600)), seconds(60), seconds(2));
    expected.stop_phrases = vec!["arrête".into()];
    let config = load_text(OPENCLAW).unwrap();
    assert_eq!(config.settings, expected);
    // The channels' file may set a window, so that it is missing is worth a word.
    assert!(matches!(&config.warnings[..], [only] if only.to_string().contains("not-there.json5")));
    assert_eq!(config.origins["messages.queue.cap"].position, Some((17, 7)));
}

#[test]
fn a_channels_own_window_is_read_and_yields_to_by_channel() {
    let text = "{ channels: { WhatsApp: { debounceMs: 2000, token: 'x' }, slack: { debounceMs: 5 } }, \
                messages: { inbound: { byChannel: { slack: 300 } } } }";
    let millis = Duration::from_millis;
    let expected = Settings::default().with_channel_inbound_debounce("whatsapp", millis(2000));
    assert_eq!(load_text(text).unwrap().settings, expected.with_channel_inbound_debounce("slack", millis(300)));
}

#[test]
fn a_malformed_number_is_named_as_one() {
    let error = load_text("{ queue: { maxTotal: 1.2.3 } }").unwrap_err();
    assert!(error.starts_with("a.json5:1:") && error.contains("number") && !error.contains("nested"), "{error}");
}

#[test]
fn the_way_it_was_saved_makes_no_difference() {
    let utf16 =
        |order: fn(u16) -> [u8; 2]| format!("\u{feff}{OPENCLAW}").encode_utf16().flat_map(order).collect::<Vec<_>>();
    let saved = [
        format!("\u{feff}{OPENCLAW}").into_bytes(),
        OPENCLAW.replace('\n', "\r\n").into_bytes(),
        OPENCLAW.replace('\n', "\r").into_bytes(),
        OPENCLAW.replace("collect", "COLLECT").replace("discord", "Discord").into_bytes(),
        [OPENCLAW.as_bytes(), b"// caf\xe9"].concat(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for bytes in saved {
        let config = load_files(&[("a.json5", &bytes)]).unwrap();
        assert_eq!(config.settings, load_text(OPENCLAW).unwrap().settings);
        assert_eq!(config.origins["messages.queue.cap"].position, Some((17, 7)));
    }
}

#[test]
fn errors_point_at_the_key_and_show_no_secret() {
    let deep = format!("{{ other: {} }}", "[".repeat(100_000));
    let texts = [
        "",
        "[]",
        "{ token: 'SECRET', oops }",
        "{ token: 'SECRET",
        "{} SECRET",
        &deep,
        "{ token: 'SECRET', messages: { queue: { mode: 'colect', dbounceMs: 'SECRET', cap: 2.5, drop: 1 } } }",
        "{ messages: { queue: { debounceMs: '2s', cap: '20', byChannel: [], lanes: {} } } }",
        "{ messages: { queue: { debounceMs: -1, cap: Infinity, mode: { token: 'SECRET' } } } }",
        "{ messages: { queue: { mode: '${KEY}', cap: '${KEY}', drop: '${UNSET}' } } }",
        "{ routing: { queue: { mode: 'collect' } }, messages: { queue: { bySurface: {}, byProvider: {} } } }",
        "{ messages: { queue: { byChannel: { slack: 'steer', Slack: 'collect' } } } }",
        "{ messages: { queue: { cap: 1,\n cap: 2 } } }",
        "{ messages: { queue: { cap: 1 } },\n messages: { other: 1 } }",
        "{ Messages: { queue: {} } }",
        "{ 'messages.queue.mode': 'collect' }",
        "{ diagnostics: false }",
        "{ messages: 'SECRET' }",
        "{ queue: { mode: 'collect', lanes: { Main: 1 }, botNames: 'x', maxWaiting: 0 } }",
    ];
    let errors = texts.map(|text| load_text(text).unwrap_err()).join("\n\n");
    assert!(!errors.contains("SECRET"));
    insta::assert_snapshot!(errors);
}

#[test]
fn what_is_passed_over_by_mistake_gets_a_warning() {
    let config =
        parse("a", "{ messages: { queu: {}, queue: { cap: 0 } }, agents: { x: 1 }, agents: { y: 2 } }").unwrap();
    let warnings = Vec::from_iter(config.warnings.iter().map(ToString::to_string));
    let expected = [
        "a:1:15: messages.queu: the queue does not read this: did you mean queue?",
        "a:1:34: messages.queue.cap: a cap below 1 is ignored",
    ];
    assert_eq!((warnings, config.settings), (expected.map(String::from).into(), Settings::default()));
}

#[test]
fn variables_are_replaced_in_the_queues_strings() {
    let config = load_text(
        "{ messages: { queue: { mode: '${MODE}', cap: '${CAP}' } }, queue: { botNames: ['a${UNSET:-b}$${MODE}${lower}'] } }",
    );
    let mut expected = Settings::default().with_mode(Mode::Collect).with_cap(7);
    expected.bot_names = vec!["ab${MODE}${lower}".into()];
    assert_eq!(config.unwrap().settings, expected);
}

#[test]
fn later_files_win_and_then_sibling_keys() {
    let config = load_files(&[
        ("a.json5", b"{ $include: ['parts/b.json5', 'parts/c.json5'], messages: { queue: { cap: 3 } } }"),
        (
            "parts/b.json5",
            b"{ messages: { queue: { cap: 1, mode: 'collect', drop: 'old', byChannel: { slack: 'steer' } } } }",
        ),
        ("parts/c.json5", b"{ messages: { queue: { $include: 'd.json5' } } }"),
        ("parts/d.json5", b"{ cap: 2, mode: 'followup', byChannel: { SLACK: 'interrupt' } }"),
    ]);
    let expected = Settings::default().with_cap(3).with_mode(Mode::Followup).with_drop(DropPolicy::Old);
    assert_eq!(config.unwrap().settings, expected.with_channel_mode("slack", Mode::Interrupt));
}

#[test]
fn includes_stay_below_the_folder_and_within_ten_levels() {
    let outside = load_files(&[("a.json5", b"{ $include: '../b.json5' }"), ("../b.json5", b"{}")]);
    assert_eq!(
        outside.unwrap_err(),
        r#"a.json5:1:3: $include: "../b.json5" cannot be included: it is not below the folder of the main file"#
    );
    assert!(load_text("{ $include: 'a.json5' }").unwrap_err().ends_with("it would include itself"));
    let chain = |length: usize, copies: usize| {
        let text = |n| {
            if n == length {
                "{}".to_owned()
            } else {
                format!("{{ $include: [{}] }}", format!("'{}',", n + 1).repeat(copies))
            }
        };
        let files = Vec::from_iter((0..=length).map(|n| (n.to_string(), text(n))));
        load_files(&Vec::from_iter(files.iter().map(|(name, text)| (name.as_str(), text.as_bytes())))).map(drop)
    };
    assert_eq!(chain(10, 1), Ok(()));
    assert!(chain(11, 1).unwrap_err().ends_with("nested 10 deep at most"));
    assert!(chain(10, 9).unwrap_err().ends_with("in 1000 files at most"));
}

#[test]
fn a_file_that_cannot_be_read_says_why() {
    let error: Error = queue_config::load(Path::new("missing.json5")).unwrap_err();
    assert!(error.to_string().starts_with("missing.json5: it cannot be read: "));
    let latin1 = load_files(&[("a", b"{ queue: { stopPhrases: ['arr\xeate'] } }")]);
    assert!(latin1.unwrap_err().ends_with("save the file as UTF-8"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_file_loads_or_is_refused_without_its_secrets(at in any::<prop::sample::Index>(), cut in 0..9usize, put in "[\\[\\]{}:,'\"\\\\/*$ \n\r0é]{0,3}") {
        let mut text: Vec<_> = OPENCLAW.chars().collect();
        let at = at.index(text.len() - cut);
        text.splice(at..at + cut, put.chars());
        let shown = parse("a", &String::from_iter(text)).map_or_else(|error| error.to_string(), |config| format!("{:?}", config.warnings));
        prop_assert!(!shown.contains("SECRET"), "{shown}");
    }

    #[test]
    fn any_value_under_any_key_is_taken_or_named(key in prop::sample::select(Vec::from_iter(queue_config::keys())), value in "null|true|0|-?[1-9][0-9]{0,22}(e9)?|NaN|'[a-z${}]{0,8}'|\\[1?]|\\{}") {
        let text = key.rsplit('.').fold(value, |inner, name| format!("{{ '{name}': {inner} }}"));
        match parse("a", &text) {
            Ok(config) => prop_assert!(config.origins.contains_key(key) || config.warnings[0].key == key),
            Err(error) => prop_assert_eq!(&error.problems[0].key, key),
        }
    }
}

#[test]
fn subagent_limits_apply_and_other_queueing_keys_warn() {
    let text = "{agents: {defaults: {subagents: {maxSpawnDepth: 2, maxChildrenPerAgent: 3, runTimeoutSeconds: 4}},
        list: [{id: 'a', subagents: {maxConcurrent: 1}}]}}";
    let Config { settings, warnings, .. } = parse("a", text).unwrap();
    assert_eq!((settings.limits.spawn_depth, settings.limits.children), (2, 3));
    assert_eq!(settings.subagent_timeout, Some(std::time::Duration::from_secs(4)));
    assert_eq!(warnings.len(), 1);
    assert!(warnings[0].to_string().contains("subagents: settings for one agent have no effect"), "{}", warnings[0]);
}
