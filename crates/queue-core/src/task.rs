//! Work that is not a message.

use crate::{ItemId, Name, RunId};

/// The lanes that have a meaning of their own. Any other name is a lane too.
pub mod lane {
    /// Messages and heartbeats.
    pub const MAIN: &str = "main";
    /// Agents started by other agents.
    pub const SUBAGENT: &str = "subagent";
    /// Scheduled jobs.
    pub const CRON: &str = "cron";
    /// The inner runs of scheduled jobs.
    pub const CRON_NESTED: &str = "cron-nested";
    /// Other inner runs.
    pub const NESTED: &str = "nested";
    /// All of the above.
    pub const BUILT_IN: [&str; 5] = [MAIN, SUBAGENT, CRON, CRON_NESTED, NESTED];
}

/// A cron job, a subagent, a heartbeat: it names its lane, and maybe a session to run in.
///
/// A lane's name converts into a task with nothing else set.
#[derive(Clone, Debug)]
pub struct Task {
    pub(crate) item: ItemId,
    pub(crate) lane: Name,
    pub(crate) id: Option<Name>,
    pub(crate) session: Option<Name>,
    pub(crate) owner: Option<Name>,
    pub(crate) parent: Option<RunId>,
    pub(crate) group: Option<Name>,
    pub(crate) background: bool,
    pub(crate) skip_if_busy: bool,
}

impl Task {
    /// A task in `lane`.
    pub fn new(lane: impl Into<Name>) -> Self {
        Self {
            item: ItemId::UNSUBMITTED,
            lane: lane.into(),
            id: None,
            session: None,
            owner: None,
            parent: None,
            group: None,
            background: false,
            skip_if_busy: false,
        }
    }

    /// A task that takes its turn in a session and in `main`, as a message does.
    pub fn heartbeat(session: impl Into<Name>) -> Self {
        Self::new(lane::MAIN).with_session(session)
    }

    /// Names it in listings and for cancelling. Unlike a message's id, it may repeat.
    #[must_use]
    pub fn with_id(mut self, id: impl Into<Name>) -> Self {
        self.id = Some(id.into());
        self
    }

    /// Makes it take its turn in a session, so that it overlaps no other run there.
    #[must_use]
    pub fn with_session(mut self, session: impl Into<Name>) -> Self {
        self.session = Some(session.into());
        self
    }

    /// Lets that owner cancel it.
    #[must_use]
    pub fn with_owner(mut self, owner: impl Into<Name>) -> Self {
        self.owner = Some(owner.into());
        self
    }

    /// Puts it in a group, such as a tenant. A child is in its parent's, unless it names one.
    #[must_use]
    pub fn with_group(mut self, group: impl Into<Name>) -> Self {
        self.group = Some(group.into());
        self
    }

    /// Lets other work go first: up to eight turns in its session, and eight in its lane. Such tasks leave one
    /// slot of a lane to others. A child never yields.
    #[must_use]
    pub fn in_background(mut self) -> Self {
        self.background = true;
        self
    }

    /// Drops it on arrival if its session has anything active or waiting, as suits a heartbeat.
    #[must_use]
    pub fn skip_if_busy(mut self) -> Self {
        self.skip_if_busy = true;
        self
    }

    /// The number that the queue gave it on arrival. Zero before that.
    pub fn item(&self) -> ItemId {
        self.item
    }

    /// Its lane.
    pub fn lane(&self) -> &str {
        &self.lane
    }

    /// Its name.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// Its session's key.
    pub fn session(&self) -> Option<&str> {
        self.session.as_deref()
    }

    /// Its owner.
    pub fn owner(&self) -> Option<&str> {
        self.owner.as_deref()
    }

    /// Its group.
    pub fn group(&self) -> Option<&str> {
        self.group.as_deref()
    }

    /// Whether it [lets other work go first](Self::in_background).
    pub fn is_background(&self) -> bool {
        self.background
    }

    /// The run that awaits it.
    pub fn parent(&self) -> Option<RunId> {
        self.parent
    }

    pub(crate) fn longest_name(&self) -> usize {
        [&self.id, &self.session, &self.owner, &self.group]
            .into_iter()
            .flatten()
            .map(Name::len)
            .fold(self.lane.len(), usize::max)
    }
}

impl From<&str> for Task {
    fn from(lane: &str) -> Self {
        Self::new(lane)
    }
}
