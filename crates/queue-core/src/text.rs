//! Showing and matching text that came from strangers.

use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

/// `text` in NFKC and upper case, for comparisons that ignore width and case. Upper case makes ß match SS, and both
/// Greek sigmas match.
pub(crate) fn fold(text: &str) -> impl Iterator<Item = char> {
    text.nfkc().flat_map(char::to_uppercase)
}

/// `text` on one line, without control characters, in at most `max_chars` characters.
///
/// A cut falls between graphemes and is marked with `…`.
pub fn one_line(text: &str, max_chars: usize) -> String {
    let words = text
        .split(|c: char| c.is_whitespace() || c.is_control() || is_bidi_override(c))
        .filter(|word| !word.is_empty());
    let spaced = words.flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut line: String = spaced.take(max_chars.saturating_add(1)).collect();
    if line.chars().count() > max_chars {
        let mut chars = 0;
        let overflowing = line.grapheme_indices(true).find(|(_, grapheme)| {
            chars += grapheme.chars().count();
            chars >= max_chars
        });
        line.truncate(overflowing.map_or(0, |(start, _)| start));
        line.push('…');
    }
    line
}

/// A short quotation of `text` that can neither end its own quotes nor start a line.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", one_line(text, 64).replace('\\', "\\\\").replace('"', "\\\""))
}

/// The choice that takes the fewest edits to reach from `word`, whatever their case.
pub fn nearest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    choices.into_iter().min_by_key(|choice| edits(word, choice))
}

/// The choice that `word` looks like a misspelling of: one edit in three letters at most.
pub fn misspelt<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    nearest(word, choices).filter(|choice| edits(word, choice) <= choice.len() / 3)
}

fn edits(word: &str, choice: &str) -> usize {
    // Bounded, because the distance costs the product of the two lengths.
    let start: String = word.chars().take(64).collect();
    strsim::osa_distance(&start.to_lowercase(), &choice.to_lowercase())
}

/// "1 message", "2 messages".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `text` for a terminal: its lines and tabs stay, and other control characters are shown as escapes.
pub fn printable(text: &str) -> String {
    let is_unsafe = |c: char| (c.is_control() && c != '\n' && c != '\t') || is_bidi_override(c);
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if is_unsafe(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

/// These reorder the text after them, and so can disguise it.
fn is_bidi_override(c: char) -> bool {
    matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
