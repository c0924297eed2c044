//! The API over real sockets. `queue-cli`'s tests kill the process.
#![cfg(unix)]

mod access;
mod description;
mod harness;
mod http;
mod neighbours;
mod replies;
mod workers;
