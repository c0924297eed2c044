//! One layer of the four settings that users choose.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{DropPolicy, Fault, Mode, duration, is_default};

/// The settings that a message, or `/queue` for a session, can choose. `None` leaves one as it was.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Overrides {
    /// What happens to a message that arrives mid-run.
    #[serde(skip_serializing_if = "is_default")]
    pub mode: Option<Mode>,
    /// The quiet window.
    #[serde(skip_serializing_if = "is_default", rename = "debounce_ms", with = "crate::duration::optional")]
    pub debounce: Option<Duration>,
    /// How many messages may wait. A cap of 0 is ignored.
    #[serde(skip_serializing_if = "is_default")]
    pub cap: Option<usize>,
    /// What gives way past the cap.
    #[serde(skip_serializing_if = "is_default")]
    pub drop: Option<DropPolicy>,
}

impl Overrides {
    /// Chooses nothing.
    pub const NONE: Self = Self { mode: None, debounce: None, cap: None, drop: None };

    /// The longest window that a user may choose.
    pub const MAX_DEBOUNCE: Duration = Duration::from_hours(30 * 24);

    /// The highest cap that a user may choose.
    pub const MAX_CAP: usize = 1000;

    /// Chooses the mode.
    #[must_use]
    pub fn with_mode(self, mode: Mode) -> Self {
        Self { mode: Some(mode), ..self }
    }

    /// Chooses the quiet window.
    #[must_use]
    pub fn with_debounce(self, window: Duration) -> Self {
        Self { debounce: Some(window), ..self }
    }

    /// Chooses the cap.
    #[must_use]
    pub fn with_cap(self, cap: usize) -> Self {
        Self { cap: Some(cap), ..self }
    }

    /// Chooses the drop policy.
    #[must_use]
    pub fn with_drop(self, policy: DropPolicy) -> Self {
        Self { drop: Some(policy), ..self }
    }

    /// Fails if a choice is more than a user may make.
    pub fn check(&self) -> Result<(), Fault> {
        if let Some(window) = self.debounce.filter(|&window| window > Self::MAX_DEBOUNCE) {
            return Err(Fault::DurationTooLong(duration::format(window)));
        }
        self.cap.filter(|&cap| cap > Self::MAX_CAP).map_or(Ok(()), |cap| Err(Fault::Cap(cap.to_string())))
    }

    #[inline]
    pub(crate) fn usable_cap(&self) -> Option<usize> {
        self.cap.filter(|&cap| cap > 0)
    }

    pub(crate) fn ignores_cap(&self) -> bool {
        self.cap != self.usable_cap()
    }

    /// These choices, with `earlier` ones filling the gaps.
    #[must_use]
    pub fn over(self, earlier: Self) -> Self {
        Self {
            mode: self.mode.or(earlier.mode),
            debounce: self.debounce.or(earlier.debounce),
            cap: self.usable_cap().or(earlier.cap),
            drop: self.drop.or(earlier.drop),
        }
    }
}
