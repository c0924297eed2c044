//! Every key that the queue reads, and what it sets.

use queue_core::{Name, Settings, lane};

use crate::value::{Field, Reading};

/// Reads a value, and gives the change that it makes.
type Setter = fn(&Field<'_>) -> Reading<Box<dyn FnOnce(Settings) -> Settings>>;

/// A [`Setter`] that assigns what it reads to a field, or passes it to a method.
macro_rules! set {
    ($($path:ident).+ = |$field:ident| $value:expr) => {
        |$field| {
            let value = $value;
            Ok(Box::new(move |mut settings| {
                settings.$($path).+ = value;
                settings
            }))
        }
    };
    (|$field:ident| $value:expr => |$settings:ident, $read:pat_param| $change:expr) => {
        |$field| {
            let $read = $value;
            Ok(Box::new(move |$settings| $change))
        }
    };
}

/// In the order in which they are applied, so `queue.lanes` wins over the keys above it.
pub(crate) const KEYS: &[(&str, Setter)] = &[
    ("messages.queue.mode", set!(|f| f.choice()? => |s, mode| s.with_mode(mode))),
    ("messages.queue.debounceMs", set!(|f| f.millis(0)? => |s, window| s.with_debounce(window))),
    ("messages.queue.cap", set!(|f| f.cap()? => |s, cap| s.with_cap(cap))),
    ("messages.queue.drop", set!(|f| f.choice()? => |s, policy| s.with_drop(policy))),
    (
        "messages.queue.byChannel.*",
        set!(|f| f.named(f.choice()?) => |s, (name, mode)| s.with_channel_mode(&name, mode)),
    ),
    (
        "messages.queue.debounceMsByChannel.*",
        set!(|f| f.named(f.millis(0)?) => |s, (name, window)| s.with_channel_debounce(&name, window)),
    ),
    (
        "channels.*.debounceMs",
        set!(|f| f.named(f.millis(0)?) => |s, (name, window)| s.with_channel_inbound_debounce(&name, window)),
    ),
    ("messages.inbound.debounceMs", set!(inbound_debounce = |f| f.millis(0)?)),
    (
        "messages.inbound.byChannel.*",
        set!(|f| f.named(f.millis(0)?) => |s, (name, window)| s.with_channel_inbound_debounce(&name, window)),
    ),
    ("agents.defaults.maxConcurrent", set!(|f| f.count()? => |s, cap| s.with_lane(lane::MAIN, cap))),
    ("agents.defaults.subagents.maxConcurrent", set!(|f| f.count()? => |s, cap| s.with_lane(lane::SUBAGENT, cap))),
    ("agents.defaults.subagents.maxSpawnDepth", set!(limits.spawn_depth = |f| f.count()? as u64)),
    ("agents.defaults.subagents.maxChildrenPerAgent", set!(limits.children = |f| f.count()? as u64)),
    ("agents.defaults.subagents.runTimeoutSeconds", set!(subagent_timeout = |f| unless_zero(f.seconds()?))),
    ("agents.defaults.timeoutSeconds", set!(run_timeout = |f| unless_zero(f.seconds()?))),
    (
        "cron.maxConcurrentRuns",
        set!(|f| f.count()? => |s, cap| s.with_lane(lane::CRON, cap).with_lane(lane::CRON_NESTED, cap)),
    ),
    ("diagnostics.enabled", set!(watchdog.enabled = |f| f.boolean()?)),
    ("diagnostics.stuckSessionWarnMs", set!(watchdog.warn_after = |f| f.millis(1)?)),
    ("diagnostics.stuckSessionAbortMs", set!(watchdog.abort_after = |f| f.millis(1)?)),
    ("queue.lanes.*", set!(|f| (lane_name(f.name)?, f.count()?) => |s, (name, cap)| s.with_lane(name, cap))),
    ("queue.maxTotal", set!(max_total = |f| Some(f.count()?))),
    ("queue.groups.*", set!(|f| f.named(f.count()?) => |s, (name, cap)| s.with_group(name, cap))),
    ("queue.maxPerGroup", set!(max_per_group = |f| Some(f.count()?))),
    ("queue.botNames", set!(bot_names = |f| f.names()?)),
    ("queue.stopPhrases", set!(stop_phrases = |f| f.names()?)),
    ("queue.expireAfterMs", set!(expire_after = |f| unless_zero(f.millis(0)?))),
    ("queue.abortGraceMs", set!(abort_grace = |f| f.millis(0)?)),
    ("queue.leaseMs", set!(lease = |f| f.millis(100)?)),
    ("queue.replyTtlMs", set!(reply_ttl = |f| f.millis(1)?)),
    ("queue.maxDescendants", set!(limits.descendants = |f| f.limit()?)),
    ("queue.toolAbortMs", set!(watchdog.tool_abort_after = |f| f.millis(1)?)),
    ("queue.duplicateWindowMs", set!(duplicate_window = |f| f.millis(0)?)),
    ("queue.previewIntervalMs", set!(preview_interval = |f| f.millis(0)?)),
    ("queue.retryInterrupted", set!(retry_interrupted = |f| f.whole(0, 100)? as u8)),
    ("queue.maxTextBytes", set!(limits.text_bytes = |f| f.limit()?)),
    ("queue.maxNameBytes", set!(limits.name_bytes = |f| f.limit()?)),
    ("queue.maxWaiting", set!(limits.waiting = |f| f.limit()?)),
    ("queue.maxWaitingBytes", set!(limits.waiting_bytes = |f| f.limit()?)),
    ("queue.maxHistoryBytes", set!(limits.history_bytes = |f| Some(f.limit()?))),
    ("queue.maxOwnerPercent", set!(limits.owner_percent = |f| f.whole(1, 100)? as u8)),
    ("queue.maxOverrides", set!(limits.overrides = |f| f.limit()?)),
    ("queue.maxRememberedIds", set!(limits.remembered_ids = |f| f.limit()?)),
];

/// Keys that OpenClaw once had, and today's.
pub(crate) const RETIRED: [(&str, &str); 3] = [
    ("routing.queue", "messages.queue"),
    ("messages.queue.bySurface", "messages.queue.byChannel"),
    ("messages.queue.byProvider", "messages.queue.byChannel"),
];

/// The sections that are the queue's alone, in which an unknown key is an error.
const OWN_SECTIONS: [&str; 2] = ["messages.queue", "queue"];

fn unless_zero(duration: std::time::Duration) -> Option<std::time::Duration> {
    Some(duration).filter(|duration| !duration.is_zero())
}

fn lane_name(name: &str) -> Reading<Name> {
    match lane::BUILT_IN.into_iter().find(|known| *known != name && known.eq_ignore_ascii_case(name)) {
        Some(known) => Err(format!("lane names depend on their case: did you mean {known}?").into()),
        None => Ok(name.into()),
    }
}

/// Each member of this section is a channel, whose keys are all its plugin's but one.
pub(crate) const CHANNELS: &str = "channels";

pub(crate) fn join(section: &str, name: &str) -> String {
    match section {
        "" => name.to_owned(),
        // A dot in its name must not pass for the start of one of its keys.
        CHANNELS => format!("{section}.{}", name.to_lowercase().replace('.', "\u{2024}")),
        _ => format!("{section}.{name}"),
    }
}

/// A key as [`KEYS`] spells it, with `*` for the name of a section in [`CHANNELS`].
pub(crate) fn pattern(key: &str) -> String {
    match key.split_once('.') {
        Some((CHANNELS, rest)) => format!("{CHANNELS}.*{}", rest.find('.').map_or("", |dot| &rest[dot..])),
        _ => key.to_owned(),
    }
}

pub(crate) fn is_in_channels(key: &str) -> bool {
    key.split('.').next() == Some(CHANNELS)
}

/// The names that may come next after `section`, some more than once.
pub(crate) fn names_in(section: &str) -> impl Iterator<Item = &'static str> + use<> {
    let section = pattern(section);
    let all = crate::keys().chain([RETIRED[0].0]);
    let below = move |key: &'static str| {
        if section.is_empty() { Some(key) } else { key.strip_prefix(&section)?.strip_prefix('.') }
    };
    all.filter_map(below).filter_map(|rest| rest.split('.').next())
}

/// Whether other programs' keys stand in it beside the queue's.
pub(crate) fn is_shared_section(section: &str) -> bool {
    section == CHANNELS
        || (!OWN_SECTIONS.contains(&section) && names_in(section).next().is_some_and(|name| name != "*"))
}
