//! Tells a command from prose.

use unicode_normalization::UnicodeNormalization;

use super::{Change, Command, Fault, Pick, options};
use crate::text::quoted;
use crate::{Mode, Name, Overrides};

/// What a message that starts with a command asks for.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Parsed {
    Command {
        command: Command,
        not_sent: bool,
    },
    /// Send the rest of the text, from that byte, with settings of its own.
    Send {
        overrides: Overrides,
        text_start: usize,
    },
    Invalid(Vec<Fault>),
}

/// What the slash key gives, with and without a Chinese or Japanese input method.
const SLASHES: [char; 3] = ['/', '／', '、'];
/// What people put after a command's name, or after a word that stands alone.
const PUNCTUATION: [char; 6] = [':', '!', '.', ',', '?', ';'];

/// Reads the command at the start of `text`, or right after a mention of the bot, if there is one.
pub(crate) fn parse(text: &str, has_attachment: bool, bot_names: &[Name]) -> Option<Parsed> {
    let after_slash = after_mention(text, bot_names).strip_prefix(SLASHES)?;
    // Narrowing maps one character to one, so a suffix of the copy has a counterpart in `text`.
    let narrowed: String = after_slash.chars().map(to_narrow).collect();
    let original_suffix = |suffix: &str| {
        let start = after_slash.char_indices().rev().take(suffix.chars().count()).last();
        &after_slash[start.map_or(after_slash.len(), |(index, _)| index)..]
    };
    let mut parsed = parse_after_slash(&narrowed, has_attachment, bot_names)?;
    match &mut parsed {
        Parsed::Send { text_start, .. } => *text_start = text.len() - original_suffix(&narrowed[*text_start..]).len(),
        Parsed::Command { command: Command::Change(_, Change::Edit(edited)), .. } => {
            *edited = original_suffix(edited).into();
        }
        Parsed::Command { .. } | Parsed::Invalid(_) => {}
    }
    Some(parsed)
}

/// The ASCII character that a Chinese or Japanese input method types `character` for, or else itself.
fn to_narrow(character: char) -> char {
    let mut normalized = character.nfkc();
    match (normalized.next(), normalized.next()) {
        (Some('。'), None) => '.',
        (Some('、'), None) => ',',
        (Some(narrow), None) if narrow.is_ascii() => narrow,
        _ => character,
    }
}

fn parse_after_slash(text: &str, has_attachment: bool, bot_names: &[Name]) -> Option<Parsed> {
    let (name, rest) = split_name(text, bot_names)?;
    let send = |overrides, rest: &str| {
        // Text that begins on a line of its own keeps its indentation.
        let before = &text[..text.len() - rest.len()];
        let unindented = before.trim_end_matches([' ', '\t']);
        Parsed::Send { overrides, text_start: if unindented.ends_with('\n') { unindented.len() } else { before.len() } }
    };
    let command = |command, not_sent| Parsed::Command { command, not_sent };
    let has_content = |rest: &str| has_attachment || !rest.is_empty();
    Some(match name.to_ascii_lowercase().as_str() {
        "stop" => command(Command::Stop, has_content(rest)),
        "steer" | "tell" if has_content(rest) => send(Overrides::NONE.with_mode(Mode::Steer), rest),
        "steer" | "tell" => Parsed::Invalid(vec![Fault::NothingToSteer]),
        "queue" => match subcommand(rest) {
            Some(Ok(lone)) => command(lone, has_attachment),
            Some(Err(fault)) => Parsed::Invalid(vec![fault]),
            None => match options::read(rest) {
                Ok((overrides, rest)) if has_content(rest) => send(overrides, rest),
                Ok((overrides, _)) => command(Command::Set(overrides), false),
                Err(faults) => Parsed::Invalid(faults),
            },
        },
        _ => return None,
    })
}

/// `text` from its first word on, or from its second if the first mentions the bot: `@helper`, or `<@U123>`.
pub(crate) fn after_mention<'a>(text: &'a str, bot_names: &[Name]) -> &'a str {
    let text = text.trim_start_matches(is_blank);
    if !text.starts_with(['@', '<']) {
        return text;
    }
    let (word, rest) = first_word(text);
    if bot_names.iter().any(|ours| names_the_same_bot(ours, word)) { rest } else { text }
}

fn names_the_same_bot(one: &str, other: &str) -> bool {
    let bare = |name: &str| name.trim_start_matches(['<', '@', '!']).trim_end_matches('>').to_lowercase();
    bare(one) == bare(other)
}

/// White space, and the invisible marks that keyboards and pasted text put beside it.
#[inline]
pub(super) fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2060}')
}

/// The name and the arguments, unless the name runs on (`/stop-watch`) or is for another bot.
fn split_name<'a>(text: &'a str, bot_names: &[Name]) -> Option<(&'a str, &'a str)> {
    let split = |text: &'a str, keep: fn(char) -> bool| text.split_at(text.find(|c| !keep(c)).unwrap_or(text.len()));
    let (name, mut rest) = split(text, |c| c.is_ascii_alphabetic());
    if let Some(mention) = rest.strip_prefix('@') {
        let (word, _) = split(mention, |c| c.is_alphanumeric() || matches!(c, '_' | '-' | '.'));
        let bot = word.trim_end_matches('.');
        if !bot_names.is_empty() && !bot_names.iter().any(|ours| names_the_same_bot(ours, bot)) {
            return None;
        }
        rest = &mention[bot.len()..];
    }
    if let Some(arguments) = rest.strip_prefix(':') {
        return Some((name, arguments.trim_start_matches(is_blank)));
    }
    let rest = rest.trim_start_matches(PUNCTUATION);
    rest.chars().next().is_none_or(is_blank).then(|| (name, rest.trim_start_matches(is_blank)))
}

/// The forms of `/queue` that take no settings.
fn subcommand(arguments: &str) -> Option<Result<Command, Fault>> {
    let (word, rest) = first_word(arguments);
    let command = match word.to_ascii_lowercase().as_str() {
        _ if arguments.is_empty() => Command::Show,
        "status" => Command::Show,
        _ if clears_settings(word) => Command::ClearSettings,
        "list" => Command::List,
        "hold" => Command::Hold,
        "resume" => Command::Resume,
        "remove" => return Some(change(rest, "remove N", |text| text.is_empty().then_some(Change::Remove))),
        "front" => return Some(change(rest, "front N", |text| text.is_empty().then_some(Change::MoveToFront))),
        "now" => return Some(change(rest, "now N", |text| text.is_empty().then_some(Change::SteerNow))),
        "edit" => {
            return Some(change(rest, "edit N TEXT", |text| (!text.is_empty()).then(|| Change::Edit(text.into()))));
        }
        _ => return None,
    };
    Some(if rest.is_empty() { Ok(command) } else { Err(Fault::NotAlone(quoted(word))) })
}

pub(super) fn clears_settings(word: &str) -> bool {
    ["default", "reset", "clear"].iter().any(|known| known.eq_ignore_ascii_case(word))
}

fn change(arguments: &str, usage: &'static str, read: fn(&str) -> Option<Change>) -> Result<Command, Fault> {
    let (number, text) = first_word(arguments);
    let position = number.trim_start_matches('#').parse().ok().map(Pick::Position);
    position.zip(read(text)).map(|(pick, change)| Command::Change(pick, change)).ok_or(Fault::Usage(usage))
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(is_blank).unwrap_or((text, ""));
    (word.trim_end_matches(PUNCTUATION), rest.trim_start_matches(is_blank))
}

/// Whether the whole of `text` is one of `phrases`, whatever its case or final punctuation.
#[inline]
pub(crate) fn is_phrase(text: &str, phrases: &[Name]) -> bool {
    fn bare(text: &str) -> impl Iterator<Item = char> {
        let is_final = |c| is_blank(c) || PUNCTUATION.contains(&c) || "…。．！？，、؟।".contains(c);
        crate::text::fold(text.trim_start_matches(is_blank).trim_end_matches(is_final))
    }
    phrases.iter().any(|phrase| bare(phrase).next().is_some() && bare(text).eq(bare(phrase)))
}
