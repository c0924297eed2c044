//! Agents for `queue-tokio`: [`Codex`], [`Pi`], any program through [`Exec`], and a [`Simulated`] one. The feature
//! `acp` adds `Acp`, for the Agent Client Protocol. The [`kit`] is for writing another.
//!
//! ```
//! use std::sync::Arc;
//!
//! use queue_agents::Exec;
//! use queue_tokio::{Message, Queue, Settings};
//!
//! # #[tokio::main] async fn main() {
//! let queue = Queue::builder(Settings::default()).with_agent(Arc::new(Exec::new("tr", ["a-z", "A-Z"])));
//! assert_eq!(queue.submit(Message::new("chat", "hello")).await.answer().unwrap(), "HELLO");
//! # }
//! ```

#[cfg(feature = "acp")]
mod acp;
mod codex;
mod exec;
pub mod kit;
mod options;
mod pi;
mod simulated;

#[cfg(feature = "acp")]
pub use acp::Acp;
pub use codex::{Approval, Codex};
pub use exec::Exec;
pub use kit::Program;
pub use pi::Pi;
pub use simulated::Simulated;
