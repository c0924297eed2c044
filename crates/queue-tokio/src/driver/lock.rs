//! The mutex around the core.

use parking_lot::{Mutex, MutexGuard};

/// A step takes well under a microsecond, and parking a thread takes several.
const SPINS: u32 = 6;

pub(super) struct Lock<T>(Mutex<T>);

impl<T> Lock<T> {
    pub(super) fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.try_lock().unwrap_or_else(|| self.lock_after_clash())
    }

    /// Each spin is twice as long as the last, so that the holder keeps the state in its cache for a few steps.
    #[cold]
    fn lock_after_clash(&self) -> MutexGuard<'_, T> {
        for round in 0..SPINS {
            for _ in 0..8 << round {
                std::hint::spin_loop();
            }
            if let Some(guard) = self.0.try_lock() {
                return guard;
            }
        }
        self.0.lock()
    }
}
