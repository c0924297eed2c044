//! Everything that a host or a configuration file can set.

mod builders;
mod limits;
mod overrides;
mod resolve;

use std::collections::BTreeMap;
use std::time::Duration;

pub use limits::{Limit, Limits};
pub use overrides::Overrides;
pub(crate) use resolve::Resolver;
pub use resolve::{InForce, Setting, Source};

use crate::{Name, Route, lane};

/// The queue's settings. Start from [`Settings::default`], or load them with `queue-config`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    defaults: Overrides,
    channels: BTreeMap<Name, Overrides>,
    lanes: BTreeMap<Name, usize>,
    groups: BTreeMap<Name, usize>,
    inbound_by_channel: BTreeMap<Name, Duration>,
    /// Messages of one sender that each come within this of the one before are a burst. Default: 0, for none.
    pub inbound_debounce: Duration,
    /// How many runs a group with no cap of its own may have in one lane. Default: no limit.
    pub max_per_group: Option<usize>,
    /// How long a message may wait before it is dropped as expired. Default: for ever.
    pub expire_after: Option<Duration>,
    /// Whole messages that act as `/stop` while their sender has work. Default: `stop`.
    pub stop_phrases: Vec<Name>,
    /// How often an interrupted message is run again without being asked. Default: 0.
    pub retry_interrupted: u8,
    /// A cap on the runs of all lanes together. From 2 up, one slot is kept for `main`. Default: none.
    pub max_total: Option<usize>,
    /// How long a run may last. Default: 48 hours.
    pub run_timeout: Option<Duration>,
    /// The same for a run in the lane `subagent`, if it is shorter. Default: none.
    pub subagent_timeout: Option<Duration>,
    /// How long a worker keeps a turn, or a bridge a reply, with no connection. Default: 15 seconds.
    pub lease: Duration,
    /// How long a reply is retried before it is listed as undelivered. Default: 24 hours.
    pub reply_ttl: Duration,
    /// How long an aborted run has to end before it is abandoned. Default: 15 seconds.
    pub abort_grace: Duration,
    /// How long a message's id is remembered. Default: 24 hours.
    pub duplicate_window: Duration,
    /// The least time between two updates of a preview. Default: 1 second.
    pub preview_interval: Duration,
    /// A command may follow a mention of one of these, and `/stop@name` must name one if there are any. Default: none.
    pub bot_names: Vec<Name>,
    /// When silent runs are logged and aborted.
    pub watchdog: Watchdog,
    /// What is refused for its size.
    pub limits: Limits,
}

/// When the watchdog logs and aborts silent runs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Watchdog {
    /// Default: true. When it is off, a stuck session is still released.
    pub enabled: bool,
    /// The age at which a run is logged, and the silence that counts as stalled. Default: 120 seconds.
    pub warn_after: Duration,
    /// The silence after which a run is aborted. Default: 360 seconds.
    pub abort_after: Duration,
    /// The same for a run in a tool call, if it is longer. Default: 900 seconds.
    pub tool_abort_after: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            defaults: Overrides::NONE,
            channels: BTreeMap::new(),
            lanes: BTreeMap::new(),
            groups: BTreeMap::new(),
            inbound_by_channel: BTreeMap::new(),
            inbound_debounce: Duration::ZERO,
            max_per_group: None,
            expire_after: None,
            stop_phrases: vec![Name::new_static("stop")],
            subagent_timeout: None,
            lease: Duration::from_secs(15),
            reply_ttl: Duration::from_hours(24),
            retry_interrupted: 0,
            max_total: None,
            run_timeout: Some(Duration::from_hours(48)),
            abort_grace: Duration::from_secs(15),
            duplicate_window: Duration::from_hours(24),
            preview_interval: Duration::from_secs(1),
            bot_names: Vec::new(),
            watchdog: Watchdog {
                enabled: true,
                warn_after: Duration::from_secs(120),
                abort_after: Duration::from_secs(360),
                tool_abort_after: Duration::from_secs(900),
            },
            limits: Limits::default(),
        }
    }
}

impl Settings {
    /// A group's cap in each lane.
    pub fn group_cap(&self, group: &str) -> Option<usize> {
        self.groups.get(group).copied().or(self.max_per_group)
    }

    /// The window for bursts on that route.
    pub fn inbound_debounce_on(&self, route: &Route) -> Duration {
        self.inbound_by_channel.get(&route.channel).copied().unwrap_or(self.inbound_debounce)
    }

    /// A lane's cap.
    pub fn lane_cap(&self, name: &str) -> usize {
        self.lanes.get(name).copied().unwrap_or(match name {
            lane::MAIN => 4,
            lane::SUBAGENT => 8,
            _ => 1,
        })
    }

    /// The lanes whose caps were set.
    pub fn lanes(&self) -> impl Iterator<Item = &Name> {
        self.lanes.keys()
    }
}
