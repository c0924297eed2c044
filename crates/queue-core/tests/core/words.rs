use std::time::Duration;

use proptest::prelude::*;
use queue_core::text::{misspelt, one_line, printable, quoted};
use queue_core::{DropPolicy, Mode, StreamMode, Streamer, duration};

use crate::seeded;

#[test]
fn durations_are_read_as_people_type_them() {
    for (text, millis) in
        [("0", 0), ("250", 250), ("0.5s", 500), (".5S", 500), ("1h30m", 5_400_000), ("2d", 172_800_000), ("1.6ms", 2)]
    {
        assert_eq!(duration::parse(text), Ok(Duration::from_millis(millis)), "{text}");
    }
    for text in ["", "s", "-1", "1x", "1h30", "1.2.3s", "1e3", "1 s", "NaN"] {
        assert!(duration::parse(text).is_err(), "{text}");
    }
}

#[test]
fn measured_durations_are_short() {
    let rough = |millis| duration::rough(Duration::from_millis(millis));
    assert_eq!([0, 250, 4_064, 4_199, 59_999, 150_700].map(rough), ["0ms", "250ms", "4s", "4.1s", "59.9s", "2m30s"]);
}

#[test]
fn other_spellings_name_the_same_choice() {
    let modes = [
        "steering",
        "queue",
        "followups",
        "follow-up",
        "follow-ups",
        "steer-backlog",
        "coalesce",
        "abort",
        " Interrupts ",
    ];
    let names = modes.map(|word| word.parse::<Mode>().unwrap().to_string());
    assert_eq!(
        names,
        ["steer", "steer", "followup", "followup", "followup", "followup", "collect", "interrupt", "interrupt"]
    );
    assert_eq!(
        ["oldest", "NEWEST", "summary"].map(|word| word.parse::<DropPolicy>().unwrap().to_string()),
        ["old", "new", "summarize"]
    );
}

#[test]
fn a_line_is_cut_between_graphemes() {
    assert_eq!(one_line("  a\n\tb\u{7}c\u{202e}d ", 10), "a b c d");
    assert_eq!([one_line("abcd", 4), one_line("abcde", 4)], ["abcd", "abc…"]);
    assert_eq!(one_line("ab👨‍👩‍👧cd", 7), "ab…");
}

#[test]
fn text_cannot_leave_its_quotes_or_control_a_terminal() {
    assert_eq!(quoted("a\"\nb\\"), r#""a\" b\\""#);
    assert_eq!(printable("a\u{1b}[2J\r\n\tb\rc\u{202e}"), "a\\u{1b}[2J\n\tb\\rc\\u{202e}");
}

#[test]
fn a_misspelling_is_one_edit_in_three_letters() {
    assert_eq!(
        ["DEBOUNC", "debonc", "debon"].map(|word| misspelt(word, ["cap", "debounce"])),
        [Some("debounce"), Some("debounce"), None]
    );
}

fn pieces(streamer: &mut Streamer) -> Vec<(u32, String, bool)> {
    std::iter::from_fn(|| streamer.next_piece(queue_core::Time::ZERO))
        .map(|piece| (piece.number, piece.text, piece.closed))
        .collect()
}

#[test]
fn a_preview_is_updated_until_it_is_closed() {
    let mut streamer = Streamer::new(StreamMode::Partial, Duration::ZERO);
    streamer.push(" ");
    assert_eq!(pieces(&mut streamer), []);
    streamer.close();
    streamer.push("one\n\n");
    streamer.push("two");
    assert_eq!(pieces(&mut streamer), [(0, "one\n\ntwo".into(), false)]);
    assert_eq!(pieces(&mut streamer), []);
    streamer.close();
    streamer.push("three");
    assert_eq!(pieces(&mut streamer), [(0, "one\n\ntwo".into(), true), (1, "three".into(), false)]);
}

#[test]
fn a_block_ends_with_its_paragraph_but_not_inside_code() {
    let mut streamer = Streamer::new(StreamMode::Block, Duration::ZERO);
    streamer.push("one\n\n```\na\n\nb\n```\n\nopen");
    assert_eq!(pieces(&mut streamer), [(0, "one".into(), true), (1, "```\na\n\nb\n```".into(), true)]);
}

#[test]
fn a_piece_has_2000_bytes_at_most() {
    let mut streamer = Streamer::new(StreamMode::Block, Duration::ZERO);
    streamer.push(&format!("{} {} {}", "a".repeat(990), "b".repeat(990), "€".repeat(700)));
    streamer.close();
    assert_eq!(Vec::from_iter(pieces(&mut streamer).iter().map(|piece| piece.1.len())), [1981, 1983, 117]);
}

#[test]
fn a_long_code_block_is_cut_between_lines_with_its_fence_closed_and_opened_again() {
    let mut streamer = Streamer::new(StreamMode::Block, Duration::ZERO);
    streamer.push(&format!("```rust\n{}```", "let family = \"👨‍👩‍👧\";\n".repeat(150)));
    streamer.close();
    let pieces = pieces(&mut streamer);
    assert!(pieces.len() > 2);
    for (_, text, _) in &pieces {
        assert!(text.starts_with("```rust\nlet family") && text.ends_with(";\n```") && text.len() <= 2000, "{text}");
    }
    assert_eq!(pieces.iter().map(|piece| piece.1.matches("👨‍👩‍👧").count()).sum::<usize>(), 150);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_written_duration_reads_back(millis in 0..1u64 << 50) {
        let time = Duration::from_millis(millis);
        prop_assert_eq!(duration::parse(&duration::format(time)), Ok(time));
    }

    #[test]
    fn only_digits_and_units_are_a_duration(text in "[0-9.]{0,30}[a-z]{0,2}\\PC{0,2}") {
        prop_assert!(duration::parse(&text).is_err() || text.chars().all(|c| "0123456789.dhmsDHMS".contains(c)));
    }

    #[test]
    fn one_line_keeps_its_bound(text in any::<String>(), max in 1..20usize) {
        let line = one_line(&text, max);
        prop_assert!(line.chars().count() <= max && !line.contains(char::is_control));
    }

    #[test]
    fn streaming_loses_no_word(chunks in prop::collection::vec("[a-zé \n]{0,900}", 0..8)) {
        let mut streamer = Streamer::new(StreamMode::Block, Duration::ZERO);
        chunks.iter().for_each(|chunk| streamer.push(chunk));
        streamer.close();
        let shown: String = pieces(&mut streamer).into_iter().map(|piece| piece.1).collect();
        prop_assert_eq!(shown.replace([' ', '\n'], ""), chunks.concat().replace([' ', '\n'], ""));
    }
}
