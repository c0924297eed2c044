//! A turn's answer, as a program writes it.

use queue_tokio::{Name, Shareable, Turn};

use super::Fault;

/// Streams a program's messages to the chat, and joins those that are kept into the answer.
#[derive(Debug)]
pub struct Answer<'a, P = ()> {
    turn: &'a Turn<P>,
    program: Name,
    kept: String,
    /// The message that is being written.
    open: String,
    written_bytes: usize,
}

impl<'a, P: Shareable> Answer<'a, P> {
    /// The most that a program may write in one turn.
    pub const MAX_BYTES: usize = 16 << 20;

    /// An empty one.
    pub fn new(turn: &'a Turn<P>, program: &Name) -> Self {
        Self { turn, program: program.clone(), kept: String::new(), open: String::new(), written_bytes: 0 }
    }

    /// Adds to the message that is being written.
    pub fn write(&mut self, text: &str) -> Result<(), Fault> {
        self.written_bytes += text.len();
        if self.written_bytes > Self::MAX_BYTES {
            return Err(Fault::TooLong { program: self.program.clone() });
        }
        self.open.push_str(text);
        self.turn.stream(text);
        Ok(())
    }

    /// Gives the whole of that message, of which all, some or none has been written.
    pub fn complete(&mut self, whole: &str) -> Result<(), Fault> {
        if !whole.starts_with(&self.open) {
            self.discard();
        }
        self.write(&whole[self.open.len()..])
    }

    /// Ends that message as part of the answer.
    pub fn keep(&mut self) {
        let message = self.discard();
        if !self.kept.is_empty() && !message.is_empty() {
            self.kept.push_str("\n\n");
        }
        self.kept.push_str(&message);
    }

    /// Ends that message, and leaves it out of the answer.
    pub fn discard(&mut self) -> String {
        self.turn.end_piece();
        std::mem::take(&mut self.open)
    }

    /// The messages that were kept, and the one that is being written.
    pub fn into_text(mut self) -> String {
        if !self.open.is_empty() {
            self.keep();
        }
        self.kept
    }
}
