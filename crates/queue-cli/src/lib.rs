//! Runs the scripts of `queue-cli sim`: the core, one step at a time on a virtual clock.
//!
//! This library serves the binary and the project's own tests. Its API carries no promise.

#[doc(hidden)]
pub mod sim;
