//! A message or task that has no outcome yet.

use std::sync::Arc;

use super::{Class, PATIENCE, Usage};
use crate::store::Standing;
use crate::{Action, ItemId, Message, Mode, Time, Update, Work};

/// What an interrupt aborted or superseded. Behind a thin pointer, since few entries have any.
pub(crate) type Earlier<P> = Arc<Vec<Arc<Message<P>>>>;

/// It is in one place: a line, a run, or among the interrupted. Boxed, so that it is cheap to move between them.
pub(crate) type Entry<P, T> = Box<EntryData<P, T>>;

#[derive(Debug)]
pub(crate) struct EntryData<P, T> {
    pub(crate) work: Work<P>,
    pub(crate) tag: T,
    /// All about it that a store keeps beside the message.
    pub(crate) standing: Standing,
    pub(crate) superseded: Option<Earlier<P>>,
    /// Looked up again whenever settings change. Tasks and children have none.
    pub(crate) mode: Option<Mode>,
    /// A hold covers it.
    pub(crate) held: bool,
    /// How many more turns of its session it lets go first.
    pub(crate) patience: u8,
    /// The milliseconds for which its sender went on typing after it, which keeps its burst open.
    pub(crate) typing_ms: u32,
}

impl<P, T> EntryData<P, T> {
    pub(crate) fn new(work: Work<P>, tag: T, now: Time) -> Entry<P, T> {
        let standing = Standing { since: now, rank: work.item().0.cast_signed(), ..Standing::default() };
        let patience = if class_of(&work) == Class::Background { PATIENCE } else { 0 };
        Box::new(Self { work, tag, standing, superseded: None, mode: None, held: false, patience, typing_ms: 0 })
    }

    pub(crate) fn item(&self) -> ItemId {
        self.work.item()
    }

    /// A burst acts as one message, which goes by the number of its first.
    pub(crate) fn burst_or_item(&self) -> ItemId {
        self.standing.burst.unwrap_or_else(|| self.item())
    }

    pub(crate) fn message(&self) -> Option<&Message<P>> {
        self.work.message().map(|message| &**message)
    }

    pub(crate) fn is_child(&self) -> bool {
        self.mode.is_none() && self.work.parent().is_some()
    }

    /// An answer is no consent to a later run, and a child is nothing without its parent.
    pub(crate) fn ends_if_interrupted(&self) -> bool {
        self.standing.answered.is_some() || self.is_child()
    }

    pub(crate) fn is_summarized(&self) -> bool {
        self.standing.summarized
    }

    /// A message that counts toward the cap.
    pub(crate) fn is_whole(&self) -> bool {
        self.mode.is_some() && !self.is_summarized()
    }

    pub(crate) fn steers(&self) -> bool {
        self.mode == Some(Mode::Steer) && !self.held
    }

    pub(crate) fn interrupts(&self) -> bool {
        self.mode == Some(Mode::Interrupt) && !self.standing.demoted
    }

    /// Whether what is behind it in the line may go first.
    pub(crate) fn gives_way(&self) -> bool {
        self.held || self.patience > 0
    }

    pub(crate) fn class(&self) -> Class {
        class_of(&self.work)
    }

    /// Whether the two may be in one run, and are of one group and mode too.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.mode == other.mode && self.work.group() == other.work.group() && self.work.may_share_run(&other.work)
    }

    pub(crate) fn update(&self, update: Update) -> Action<P, T>
    where
        T: Clone,
    {
        Action::Update { item: self.item(), tag: self.tag.clone(), update }
    }

    pub(crate) fn earlier(&self) -> &[Arc<Message<P>>] {
        self.superseded.as_ref().map_or(&[], |earlier| earlier.as_slice())
    }

    pub(crate) fn usage(&self) -> Usage {
        let earlier = self.earlier().iter().map(|message| message.bytes());
        Usage::of_item(earlier.fold(self.work.bytes(), u64::saturating_add))
    }
}

fn class_of<P>(work: &Work<P>) -> Class {
    match work {
        _ if work.parent().is_some() => Class::Child,
        Work::Task(task) if task.background => Class::Background,
        _ => Class::Ordinary,
    }
}
