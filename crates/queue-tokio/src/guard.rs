//! Tells the watchdog what a run is doing.

use std::fmt;
use std::sync::Arc;

use crate::driver::{Control, Driver};
use crate::{Activity, Shareable};

/// While it lives, its run counts as in that [`Activity`].
///
/// It can move into a spawned task. If it outlives the run, the lane's slot is freed, but the session's
/// next turn waits until it is dropped or has been silent for two minutes.
#[must_use = "the activity ends when the guard is dropped"]
pub struct Guard {
    /// A closure hides the payload type, so that a guard is easy to name.
    count: Box<dyn Fn(i32) + Send + Sync>,
    activity: Activity,
}

impl Guard {
    pub(crate) fn new<P: Shareable>(driver: Arc<Driver<P>>, run: Arc<Control<P>>, activity: Activity) -> Self {
        let count = Box::new(move |change| driver.count_guards(&run, activity, change));
        count(1);
        Self { count, activity }
    }

    /// Shows that the activity is alive.
    pub fn progress(&self) {
        (self.count)(0);
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        (self.count)(-1);
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Guard").field(&self.activity).finish()
    }
}
