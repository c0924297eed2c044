//! Connections, routes, and the checks that come before any call.

mod origins;
mod page;
mod routes;
mod seats;
mod server;
mod socket;
mod upgrade;

pub use origins::Origins;
pub(crate) use page::{DESCRIPTION, page_routes};
pub(crate) use routes::{JSON, api_routes, cut_of, cut_short, read_body, refusal, token_in};
pub(crate) use seats::InUse;
pub use server::{Server, Tls};
