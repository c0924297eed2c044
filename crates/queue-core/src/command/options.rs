//! Reads the settings after `/queue`, up to where the text begins.

use super::Fault;
use super::parse::{clears_settings, is_blank};
use crate::text::{misspelt, nearest, quoted};
use crate::{Mode, Overrides, duration};

const MAX_FAULTS: usize = 16;
const UNITS: [&str; 12] =
    ["ms", "s", "sec", "second", "seconds", "m", "min", "minute", "minutes", "h", "hour", "hours"];
const OPTIONS: [&str; 4] = ["debounce", "debounceMs", "cap", "drop"];

/// The settings and the text after them, or every fault.
pub(super) fn read(arguments: &str) -> Result<(Overrides, &str), Vec<Fault>> {
    let mut overrides = Overrides::NONE;
    let mut faults = Vec::new();
    let mut unlisted = 0;
    let mut rest = arguments;
    while !rest.is_empty() {
        let is_first = rest.len() == arguments.len();
        let step = read_option(rest, &mut overrides).or_else(|| read_mode(rest, is_first, &mut overrides));
        // Nothing will be sent after a fault, so a stray word need not hide the faults behind it.
        let stray = || {
            let after_word = split_word(rest).1;
            (!faults.is_empty() && split_word(after_word).0.contains([':', '='])).then_some((Ok(()), after_word))
        };
        let Some((result, after)) = step.or_else(stray) else { break };
        match result {
            Ok(()) => {}
            Err(fault) if faults.len() < MAX_FAULTS => faults.push(fault),
            Err(_) => unlisted += 1,
        }
        rest = after;
    }
    faults.extend((unlisted > 0).then_some(Fault::More(unlisted)));
    if faults.is_empty() { Ok((overrides, rest)) } else { Err(faults) }
}

/// How one setting went, and what follows it. `None` in its place means that the text begins.
type Step<'a> = (Result<(), Fault>, &'a str);

fn read_mode<'a>(text: &'a str, is_first: bool, overrides: &mut Overrides) -> Option<Step<'a>> {
    let (word, rest) = split_word(text);
    match word.trim_end_matches(':').parse() {
        Ok(mode) if overrides.mode.is_none() => {
            overrides.mode = Some(mode);
            Some((Ok(()), rest))
        }
        // Text needs a setting before it, so a first word can only be a mistake.
        Err(unknown) if is_first => Some((Err(unknown.into()), rest)),
        _ if !rest.is_empty() || overrides.mode.is_some() => None,
        // A last word that is all but a mode, or is a command, is no text either.
        Err(unknown) if misspelt(word, unknown.choices().iter().copied()).is_some() => {
            Some((Err(unknown.into()), rest))
        }
        _ if clears_settings(word) => Some((Err(Fault::NotAlone(quoted(word))), rest)),
        _ => None,
    }
}

fn read_option<'a>(text: &'a str, overrides: &mut Overrides) -> Option<Step<'a>> {
    let key_end = text.find(|c: char| !c.is_ascii_alphabetic() && !matches!(c, '_' | '-')).filter(|&end| end > 0)?;
    let (key, after_key) = text.split_at(key_end);
    let known = OPTIONS.into_iter().find(|option| option.eq_ignore_ascii_case(key));
    let after_key = after_key.trim_start_matches(is_blank);
    let Some(after_separator) = after_key.strip_prefix([':', '=']) else {
        // `cap 5` is a slip, but `drop old tables` is text.
        let (option, (value, rest)) = (known?, split_word(after_key));
        return (ends_settings(rest) && fits(option, value)).then_some((Err(Fault::NoSeparator(option)), rest));
    };
    let is_spaced = after_separator.starts_with(is_blank);
    let (value, rest) = split_word(after_separator.trim_start_matches(is_blank));
    if let Some(option) = known {
        let (unit, after_unit) = split_word(rest);
        // `debounce: 2 seconds` would otherwise send "seconds" after 2 ms.
        if option.starts_with("debounce") && UNITS.contains(&unit) && ends_settings(after_unit) {
            return Some((
                Err(Fault::Duration(quoted(&format!("{value} {unit}")), duration::InvalidDuration)),
                after_unit,
            ));
        }
        return Some((set(option, value, overrides), rest));
    }
    if key.eq_ignore_ascii_case("mode")
        && let Ok(mode) = value.parse::<Mode>()
    {
        overrides.mode = Some(mode);
        return Some((Ok(()), rest));
    }
    // `dbounce:2s` and `limit:5` are slips, but `note: buy milk` and `port:80 is down` are text.
    let is_slip = match misspelt(key, OPTIONS) {
        // Many words are one letter from `cap` or `drop`.
        Some(option) => option.starts_with("debounce") || fits(option, value) || (!is_spaced && ends_settings(rest)),
        None => !is_spaced && ends_settings(rest) && OPTIONS.into_iter().any(|option| fits(option, value)),
    };
    is_slip.then(|| (Err(Fault::Option(quoted(key), nearest(key, OPTIONS).unwrap_or_default())), rest))
}

/// Whether nothing but, perhaps, another option follows.
fn ends_settings(rest: &str) -> bool {
    rest.is_empty() || split_word(rest).0.contains([':', '='])
}

fn fits(option: &str, value: &str) -> bool {
    set(option, value, &mut Overrides::default()).is_ok()
}

fn set(option: &str, value: &str, overrides: &mut Overrides) -> Result<(), Fault> {
    match option {
        "cap" => overrides.cap = Some(read_cap(value).ok_or_else(|| Fault::Cap(quoted(value)))?),
        "drop" => overrides.drop = Some(value.parse()?),
        _ => match duration::parse(value) {
            Ok(window) if window <= Overrides::MAX_DEBOUNCE => overrides.debounce = Some(window),
            Ok(_) => return Err(Fault::DurationTooLong(quoted(value))),
            Err(invalid) => return Err(Fault::Duration(quoted(value), invalid)),
        },
    }
    Ok(())
}

/// Any cap below 1 comes back as 0, which is ignored with a word to the user.
fn read_cap(value: &str) -> Option<usize> {
    let cap = usize::try_from(value.parse::<i64>().ok()?).unwrap_or(0);
    (cap <= Overrides::MAX_CAP).then_some(cap)
}

/// The next word without a comma or full stop after it, and the text from the word after.
fn split_word(text: &str) -> (&str, &str) {
    // A comma before a digit stays in the word, so that `0,5s` is a fault and not `0`.
    let ends_word = |&(at, c): &(usize, char)| {
        is_blank(c) || (c == ',' && !text[at + 1..].starts_with(|next: char| next.is_ascii_digit()))
    };
    let (word, rest) = text.split_at(text.char_indices().find(ends_word).map_or(text.len(), |(at, _)| at));
    (word.strip_suffix('.').unwrap_or(word), rest.strip_prefix(',').unwrap_or(rest).trim_start_matches(is_blank))
}
