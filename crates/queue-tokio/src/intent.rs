//! Lets an error ask for something, whatever type it is wrapped in.
//!
//! The error holds the only strong reference to what it asks for. So once a run or a delivery has returned, what is
//! still alive was in the error that it returned, and what was handled on the way is gone.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

pub(crate) type Intent<T> = Arc<Mutex<T>>;

#[derive(Debug)]
pub(crate) struct Intents<T>(Vec<Weak<Mutex<T>>>);

impl<T> Default for Intents<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Copy> Intents<T> {
    pub(crate) fn add(&mut self, wanted: T) -> Intent<T> {
        let intent = Arc::new(Mutex::new(wanted));
        self.0.retain(|earlier| earlier.strong_count() > 0);
        self.0.push(Arc::downgrade(&intent));
        intent
    }

    /// The latest that is still alive.
    pub(crate) fn standing(&self) -> Option<T> {
        self.0.iter().rev().find_map(Weak::upgrade).map(|intent| *intent.lock())
    }
}
