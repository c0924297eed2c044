//! How many bytes somebody may make the gateway hold.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::body::Bytes;

/// Clones share it.
#[derive(Clone)]
pub(crate) struct Budget {
    used: Arc<AtomicUsize>,
    limit: usize,
}

impl Budget {
    pub(crate) fn new(limit: usize) -> Self {
        Self { used: Arc::default(), limit }
    }

    /// How many more bytes fit.
    pub(crate) fn room(&self) -> usize {
        self.limit.saturating_sub(self.used.load(Ordering::Relaxed))
    }

    /// Whether or not they fit.
    pub(crate) fn hold(&self, bytes: usize) -> Held {
        let mut held = Held { used: self.used.clone(), bytes: 0 };
        held.add(bytes);
        held
    }

    /// Whether any clone or anything that it holds is left.
    pub(crate) fn is_shared(&self) -> bool {
        Arc::strong_count(&self.used) > 1
    }
}

/// Bytes that count toward a budget until this is dropped.
pub(crate) struct Held {
    used: Arc<AtomicUsize>,
    bytes: usize,
}

impl Held {
    pub(crate) fn add(&mut self, bytes: usize) {
        self.used.fetch_add(bytes, Ordering::Relaxed);
        self.bytes += bytes;
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Gives back that many, or all that it has.
    pub(crate) fn release(&mut self, bytes: usize) {
        let bytes = bytes.min(self.bytes);
        self.used.fetch_sub(bytes, Ordering::Relaxed);
        self.bytes -= bytes;
    }

    /// Has it be at least that many.
    pub(crate) fn raise_to(&mut self, bytes: usize) {
        if bytes > self.bytes {
            self.add(bytes - self.bytes);
        }
    }

    /// Has them count for as long as anything has `text`.
    pub(crate) fn with(self, text: Vec<u8>) -> Bytes {
        struct Owner(Vec<u8>, #[expect(dead_code, reason = "it is held, not read")] Held);
        impl AsRef<[u8]> for Owner {
            fn as_ref(&self) -> &[u8] {
                &self.0
            }
        }
        Bytes::from_owner(Owner(text, self))
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.release(self.bytes);
    }
}
