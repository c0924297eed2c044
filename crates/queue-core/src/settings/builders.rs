//! A chainable setter for every setting.

use std::time::Duration;

use crate::route::channel_key;
use crate::{DropPolicy, Limit, Mode, Name, Overrides, Settings};

impl Settings {
    /// Sets what happens to a message that arrives mid-run. Default: [`Mode::Steer`].
    #[must_use]
    pub fn with_mode(mut self, mode: Mode) -> Self {
        self.defaults.mode = Some(mode);
        self
    }

    /// Sets the quiet window. Default: 500 ms.
    #[must_use]
    pub fn with_debounce(mut self, window: Duration) -> Self {
        self.defaults.debounce = Some(window);
        self
    }

    /// Sets how many messages may wait in a session. Default: 20. A cap of 0 is ignored.
    #[must_use]
    pub fn with_cap(mut self, cap: usize) -> Self {
        self.defaults.cap = Some(cap);
        self
    }

    /// Sets what gives way past the cap. Default: [`DropPolicy::Summarize`].
    #[must_use]
    pub fn with_drop(mut self, policy: DropPolicy) -> Self {
        self.defaults.drop = Some(policy);
        self
    }

    /// Sets whichever of the four settings above are chosen.
    #[must_use]
    pub fn with_defaults(mut self, chosen: Overrides) -> Self {
        self.defaults = chosen.over(self.defaults);
        self
    }

    /// The mode, window, cap and policy for all channels, as far as they are set.
    pub fn defaults(&self) -> Overrides {
        self.defaults
    }

    /// Sets the mode of one channel.
    #[must_use]
    pub fn with_channel_mode(mut self, channel: &str, mode: Mode) -> Self {
        self.channels.entry(channel_key(channel)).or_default().mode = Some(mode);
        self
    }

    /// Sets the quiet window of one channel.
    #[must_use]
    pub fn with_channel_debounce(mut self, channel: &str, window: Duration) -> Self {
        self.channels.entry(channel_key(channel)).or_default().debounce = Some(window);
        self
    }

    /// Sets how many runs a lane may have at once; 0 pauses it. Default: `main` 4, `subagent` 8, others 1.
    #[must_use]
    pub fn with_lane(mut self, lane: impl Into<Name>, cap: usize) -> Self {
        self.lanes.insert(lane.into(), cap);
        self
    }

    /// Sets how many runs a group may have in each lane; 0 pauses it.
    #[must_use]
    pub fn with_group(mut self, group: impl Into<Name>, cap: usize) -> Self {
        self.groups.insert(group.into(), cap);
        self
    }

    /// Sets [`inbound_debounce`](Self::inbound_debounce) for one channel.
    #[must_use]
    pub fn with_channel_inbound_debounce(mut self, channel: &str, window: Duration) -> Self {
        self.inbound_by_channel.insert(channel_key(channel), window);
        self
    }

    /// Sets [`inbound_debounce`](Self::inbound_debounce).
    #[must_use]
    pub fn with_inbound_debounce(mut self, window: Duration) -> Self {
        self.inbound_debounce = window;
        self
    }

    /// Sets [`max_per_group`](Self::max_per_group).
    #[must_use]
    pub fn with_max_per_group(mut self, cap: usize) -> Self {
        self.max_per_group = Some(cap);
        self
    }

    /// Sets [`max_total`](Self::max_total).
    #[must_use]
    pub fn with_max_total(mut self, cap: usize) -> Self {
        self.max_total = Some(cap);
        self
    }

    /// Sets [`expire_after`](Self::expire_after).
    #[must_use]
    pub fn with_expire_after(mut self, wait: Duration) -> Self {
        self.expire_after = Some(wait);
        self
    }

    /// Sets [`retry_interrupted`](Self::retry_interrupted).
    #[must_use]
    pub fn with_retry_interrupted(mut self, times: u8) -> Self {
        self.retry_interrupted = times;
        self
    }

    /// Sets [`run_timeout`](Self::run_timeout).
    #[must_use]
    pub fn with_run_timeout(mut self, limit: Option<Duration>) -> Self {
        self.run_timeout = limit;
        self
    }

    /// Sets [`subagent_timeout`](Self::subagent_timeout).
    #[must_use]
    pub fn with_subagent_timeout(mut self, timeout: Option<Duration>) -> Self {
        self.subagent_timeout = timeout;
        self
    }

    /// Sets [`lease`](Self::lease).
    #[must_use]
    pub fn with_lease(mut self, lease: Duration) -> Self {
        self.lease = lease;
        self
    }

    /// Sets [`reply_ttl`](Self::reply_ttl).
    #[must_use]
    pub fn with_reply_ttl(mut self, ttl: Duration) -> Self {
        self.reply_ttl = ttl;
        self
    }

    /// Sets [`abort_grace`](Self::abort_grace).
    #[must_use]
    pub fn with_abort_grace(mut self, grace: Duration) -> Self {
        self.abort_grace = grace;
        self
    }

    /// Sets [`duplicate_window`](Self::duplicate_window).
    #[must_use]
    pub fn with_duplicate_window(mut self, window: Duration) -> Self {
        self.duplicate_window = window;
        self
    }

    /// Sets [`preview_interval`](Self::preview_interval).
    #[must_use]
    pub fn with_preview_interval(mut self, interval: Duration) -> Self {
        self.preview_interval = interval;
        self
    }

    /// Sets [`bot_names`](Self::bot_names).
    #[must_use]
    pub fn with_bot_names(mut self, names: impl IntoIterator<Item: Into<Name>>) -> Self {
        self.bot_names = names.into_iter().map(Into::into).collect();
        self
    }

    /// Sets [`stop_phrases`](Self::stop_phrases).
    #[must_use]
    pub fn with_stop_phrases(mut self, phrases: impl IntoIterator<Item: Into<Name>>) -> Self {
        self.stop_phrases = phrases.into_iter().map(Into::into).collect();
        self
    }

    /// Sets one of the [`limits`](Self::limits).
    #[must_use]
    pub fn with_limit(mut self, limit: Limit, max: u64) -> Self {
        self.limits = self.limits.with(limit, max);
        self
    }

    /// Sets [`Limits::remembered_ids`](crate::Limits::remembered_ids).
    #[must_use]
    pub fn with_remembered_ids(mut self, max: u64) -> Self {
        self.limits.remembered_ids = max;
        self
    }

    /// Sets [`Limits::owner_percent`](crate::Limits::owner_percent).
    #[must_use]
    pub fn with_owner_percent(mut self, percent: u8) -> Self {
        self.limits.owner_percent = percent;
        self
    }

    /// Turns the [`watchdog`](Self::watchdog) on or off.
    #[must_use]
    pub fn with_watchdog(mut self, enabled: bool) -> Self {
        self.watchdog.enabled = enabled;
        self
    }

    /// Sets [`Watchdog::warn_after`](crate::Watchdog::warn_after).
    #[must_use]
    pub fn with_warn_after(mut self, silence: Duration) -> Self {
        self.watchdog.warn_after = silence;
        self
    }

    /// Sets [`Watchdog::abort_after`](crate::Watchdog::abort_after).
    #[must_use]
    pub fn with_abort_after(mut self, silence: Duration) -> Self {
        self.watchdog.abort_after = silence;
        self
    }

    /// Sets [`Watchdog::tool_abort_after`](crate::Watchdog::tool_abort_after).
    #[must_use]
    pub fn with_tool_abort_after(mut self, silence: Duration) -> Self {
        self.watchdog.tool_abort_after = silence;
        self
    }
}
