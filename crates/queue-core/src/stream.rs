//! Cuts a reply that is still forming into pieces for a chat.
//!
//! Text gathers in the open piece. When that is too long it is cut: after its last whole line, or failing that after
//! a word, or between graphemes. If the cut falls inside a code fence, the fence is closed there and opened again.

use std::collections::VecDeque;
use std::time::Duration;

use unicode_segmentation::UnicodeSegmentation;

use crate::Time;

/// No piece is longer, so that it fits one message on the common chat platforms.
const MAX_PIECE_BYTES: usize = 2000;

/// A longer run of backticks or tildes is taken for decoration.
const MAX_MARKER_BYTES: usize = 16;

/// What is left for text, beside a line that closes a fence.
const ROOM: usize = MAX_PIECE_BYTES - MAX_MARKER_BYTES - 1;

/// So much of the end of the text is kept, to tell whether it was the answer.
const KEPT_BYTES: usize = 1 << 20;

/// How a reply is shown while it forms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StreamMode {
    /// As a preview that is updated until it is closed.
    Partial,
    /// As finished pieces, a paragraph at a time.
    Block,
}

/// Text to show.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Piece {
    /// Counts the previews or blocks of a run, from 0. A piece replaces an earlier one with the same number.
    pub number: u32,
    /// All of its text so far.
    pub text: String,
    /// It will not change again. A block always is closed.
    pub closed: bool,
}

impl Piece {
    /// A closed piece with no text, which names one that is to be withdrawn.
    pub fn empty(number: u32) -> Self {
        Self { number, text: String::new(), closed: true }
    }
}

/// A code fence that is open.
#[derive(Debug)]
struct Fence {
    /// Its backticks or tildes.
    marker: String,
    /// The first word after them.
    language: String,
    /// Where its opening line is in the open piece.
    line: std::ops::Range<usize>,
}

/// Takes a run's text as it comes, and yields [`Piece`]s.
#[derive(Debug)]
pub struct Streamer {
    mode: StreamMode,
    interval: Duration,
    closed: VecDeque<Piece>,
    open: String,
    number: u32,
    /// Where the line that is not yet complete begins in `open`.
    line_start: usize,
    /// That line began in an earlier piece.
    is_mid_line: bool,
    fence: Option<Fence>,
    has_changed: bool,
    next_preview: Time,
    latest_text: String,
}

impl Streamer {
    /// One with no text yet, whose preview is updated at most once each `interval`.
    pub fn new(mode: StreamMode, interval: Duration) -> Self {
        Self {
            mode,
            interval,
            closed: VecDeque::new(),
            open: String::new(),
            number: 0,
            line_start: 0,
            is_mid_line: false,
            fence: None,
            has_changed: false,
            next_preview: Time::ZERO,
            latest_text: String::new(),
        }
    }

    /// Adds text.
    pub fn push(&mut self, text: &str) {
        self.remember(text);
        for mut line in text.split_inclusive('\n') {
            while !line.is_empty() {
                let (head, tail) = line.split_at(line.floor_char_boundary(ROOM));
                self.open.push_str(head);
                line = tail;
                while self.open.len() > ROOM {
                    self.cut();
                }
            }
            self.has_changed = true;
            if self.open.ends_with('\n') {
                self.end_line();
            }
        }
    }

    /// Closes the current preview or block: a steer was taken, or the reply is complete.
    pub fn close(&mut self) {
        let text = self.balanced();
        self.finish_piece(text);
        self.open.clear();
        self.line_start = 0;
        self.is_mid_line = false;
        self.fence = None;
    }

    /// What to show now. Updates of a preview that come too soon, or that the reader was too slow for, are merged.
    pub fn next_piece(&mut self, now: Time) -> Option<Piece> {
        self.closed.pop_front().or_else(|| {
            self.next_deadline().filter(|&due| due <= now)?;
            self.has_changed = false;
            self.next_preview = now + self.interval;
            Some(Piece { number: self.number, text: self.balanced(), closed: false })
        })
    }

    /// When the next piece is due, if there is one.
    pub fn next_deadline(&self) -> Option<Time> {
        if !self.closed.is_empty() {
            return Some(Time::ZERO);
        }
        let has_news = self.mode == StreamMode::Partial && self.has_changed && !self.open.trim().is_empty();
        has_news.then_some(self.next_preview)
    }

    /// Whether the text so far ends with the whole of `answer`.
    pub fn ends_with(&self, answer: &str) -> bool {
        let before = self.latest_text.trim_end().strip_suffix(answer.trim());
        // "142" has not shown the answer "42".
        let splits_a_word = |before: &str| {
            before.ends_with(|c: char| c.is_ascii_digit()) && answer.starts_with(|c: char| c.is_ascii_digit())
        };
        !self.latest_text.is_empty() && before.is_some_and(|before| !splits_a_word(before))
    }

    /// The bytes of text that it holds.
    pub fn retained_bytes(&self) -> usize {
        self.latest_text.capacity() + self.closed.len() * MAX_PIECE_BYTES
    }

    /// Drops all of the remembered text but what [`ends_with`](Self::ends_with) needs for an answer of `answer_bytes`.
    /// Returns the bytes that are left.
    pub fn truncate_to_answer(&mut self, answer_bytes: usize) -> usize {
        let text = self.latest_text.trim_end();
        self.latest_text = text[text.floor_char_boundary(text.len().saturating_sub(answer_bytes + 1))..].to_owned();
        self.latest_text.len()
    }

    /// Drops all text that has yet to be shown, and all that is remembered.
    pub fn clear(&mut self) {
        *self = Self { number: self.number, ..Self::new(self.mode, self.interval) };
    }

    fn remember(&mut self, text: &str) {
        self.latest_text.push_str(text);
        if self.latest_text.len() > 2 * KEPT_BYTES {
            self.latest_text.drain(..self.latest_text.floor_char_boundary(self.latest_text.len() - KEPT_BYTES));
        }
    }

    fn end_line(&mut self) {
        let line = self.line_start..self.open.len();
        let is_whole = !std::mem::take(&mut self.is_mid_line);
        let text = &self.open[line.clone()];
        let is_blank = is_whole && text.trim().is_empty();
        self.line_start = line.end;
        match &self.fence {
            Some(fence) if is_whole && fence.is_closed_by(text) => {
                // The piece before has closed it, and there was nothing more in it.
                if fence.line == (0..line.start) && self.number > 0 {
                    self.open.clear();
                    self.line_start = 0;
                }
                self.fence = None;
            }
            Some(_) => {}
            None if is_blank && self.mode == StreamMode::Block => self.close(),
            None if is_whole => self.fence = Fence::opened_by(text, line),
            None => {}
        }
    }

    /// Closes the start of the open piece, and goes on with the rest.
    fn cut(&mut self) {
        // A fence that has only its opening line so far goes to the next piece whole.
        let empty_fence = self.fence.as_ref().filter(|fence| fence.line.end == self.line_start);
        let (at, is_in_fence) = match empty_fence.map_or(self.line_start, |fence| fence.line.start) {
            0 => (self.cut_within_line(), self.fence.is_some()),
            at => (at, self.fence.is_some() && empty_fence.is_none()),
        };
        let rest = self.open.split_off(at);
        let mut text = std::mem::replace(&mut self.open, rest);
        self.is_mid_line |= at > self.line_start;
        self.line_start = self.line_start.saturating_sub(at);
        match &mut self.fence {
            Some(fence) if is_in_fence => {
                fence.close(&mut text);
                let opening = format!("{}{}\n", fence.marker, fence.language);
                self.open.insert_str(0, &opening);
                self.line_start += opening.len();
                fence.line = 0..opening.len();
            }
            Some(fence) => fence.line = 0..self.line_start,
            None => {}
        }
        self.finish_piece(text);
    }

    fn cut_within_line(&self) -> usize {
        let starts = self.open.grapheme_indices(true).take_while(|&(at, _)| at <= ROOM);
        let mut between_graphemes = None;
        let mut after_word = None;
        let mut is_after_space = false;
        for (at, grapheme) in starts {
            if at > self.line_start {
                between_graphemes = Some(at);
                after_word = is_after_space.then_some(at).or(after_word);
            }
            is_after_space = grapheme.trim().is_empty();
        }
        // Only a grapheme that is longer than a piece is cut itself.
        after_word.or(between_graphemes).unwrap_or(self.open.floor_char_boundary(ROOM))
    }

    /// The open piece, with any fence in it closed.
    fn balanced(&self) -> String {
        let mut text = self.open.clone();
        let is_closing = |fence: &&Fence| !self.is_mid_line && fence.is_closed_by(&self.open[self.line_start..]);
        if let Some(fence) = self.fence.as_ref().filter(|fence| !is_closing(fence)) {
            fence.close(&mut text);
        }
        text
    }

    fn finish_piece(&mut self, text: String) {
        let text = text.trim_end().trim_start_matches(['\r', '\n']);
        if !text.is_empty() {
            self.closed.push_back(Piece { number: self.number, text: text.to_owned(), closed: true });
            self.number += 1;
        }
    }
}

impl Fence {
    fn opened_by(text: &str, line: std::ops::Range<usize>) -> Option<Self> {
        let text = text.trim();
        let sign = text.chars().next().filter(|sign| matches!(sign, '`' | '~'))?;
        let (marker, rest) = text.split_at(text.len() - text.trim_start_matches(sign).len());
        // With more backticks after them it is code within a line.
        let is_fence = (3..=MAX_MARKER_BYTES).contains(&marker.len()) && !rest.contains('`');
        let language = rest.split_whitespace().next().filter(|word| word.len() <= 32).unwrap_or_default();
        is_fence.then(|| Self { marker: marker.to_owned(), language: language.to_owned(), line })
    }

    fn is_closed_by(&self, line: &str) -> bool {
        let line = line.trim();
        line.starts_with(&self.marker) && line.bytes().all(|byte| byte == self.marker.as_bytes()[0])
    }

    fn close(&self, text: &mut String) {
        if !text.ends_with('\n') {
            text.push('\n');
        }
        text.push_str(&self.marker);
    }
}
