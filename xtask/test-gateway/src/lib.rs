//! For tests of the gateway: a bare [`Socket`], a [`Process`] to kill, and [`chaos`].
#![cfg(unix)]

pub mod chaos;
mod process;
mod socket;

use std::time::{Duration, Instant};

pub use process::{ADMIN, Process};
pub use rustix::process::Signal;
pub use socket::{Answer, Socket};

/// Waits until `holds`, and panics after two minutes.
pub async fn until(mut holds: impl AsyncFnMut() -> bool) {
    let started = Instant::now();
    while !holds().await {
        assert!(started.elapsed() < Duration::from_mins(2), "it never came true");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// A number from the environment, for a longer run than CI's.
pub fn number_from_env(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("it is a number"))
}
