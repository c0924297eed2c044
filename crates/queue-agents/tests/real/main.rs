//! The real Codex, pi and OpenCode against a scripted model, judged by what the model is sent.
//! `cargo xtask agents` installs them, and runs these.
#![cfg(all(target_os = "linux", feature = "acp"))]

mod acp;
mod any;
mod codex;
mod codex_schema;
mod model;
mod pi;
mod rig;
#[path = "../support/mod.rs"]
mod support;
