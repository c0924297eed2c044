//! What one client can make the gateway hold. `docs/gateway.md` states each.

use std::time::Duration;

use crate::api::Role;

const MIB: usize = 1 << 20;

pub(crate) const BODY_BYTES: usize = 4 * MIB;
pub(crate) const HEADER_BYTES: usize = 64 << 10;

/// Past it, the connection that has been idle for longest is closed.
pub(crate) const CONNECTIONS: usize = 32_768;
pub(crate) const USERS_CONNECTIONS: usize = CONNECTIONS / 2;

/// What one token may have at a time.
pub(crate) struct Allowance {
    pub(crate) sockets: usize,
    /// Its WebSockets and its HTTP requests together.
    pub(crate) connections: usize,
    pub(crate) calls: usize,
    /// Of requests that are being read, and of answers and notifications that wait to be written.
    /// Its WebSockets may keep as much again in buffers that have grown.
    pub(crate) bytes: usize,
}

pub(crate) fn allowance(role: Role) -> Allowance {
    match role {
        Role::User => Allowance { sockets: 64, connections: 320, calls: 256, bytes: 32 * MIB },
        Role::Bridge | Role::Worker => {
            Allowance { sockets: 10_240, connections: 10_240, calls: 32_768, bytes: 256 * MIB }
        }
        Role::Admin => Allowance { sockets: CONNECTIONS, connections: CONNECTIONS, calls: 131_072, bytes: 256 * MIB },
    }
}

/// The questions, children and watches that one token may have pending, beside its other calls.
pub(crate) const TURN_WAITS: usize = 262_144;
/// A WebSocket can always read and write a message of this size, whatever its token holds.
pub(crate) const SMALL_MESSAGE_BYTES: usize = 64 << 10;

/// With this many calls open that end by themselves, a WebSocket is slowed down by not being read.
pub(crate) const QUICK_CALLS_PER_SOCKET: usize = 256;

/// A key, a name or a call's id.
pub(crate) const NAME_BYTES: usize = 1024;
pub(crate) const OWNER_BYTES: usize = 256;
pub(crate) const BATCH: usize = 20;

/// What one call lists, sends, takes or finishes.
pub(crate) const PAGE: usize = 1000;
/// A list ends after the entry that takes it past this.
pub(crate) const PAGE_BYTES: usize = MIB;
/// A list ends once it has looked at this many entries, whoever's they are.
pub(crate) const PAGE_LOOKS: usize = 10_000;

/// For the headers, for the body, and for a write that makes no progress.
pub(crate) const IO_TIMEOUT: Duration = Duration::from_secs(15);
/// A socket that has not answered one ping by the next is closed.
pub(crate) const PING_PERIOD: Duration = Duration::from_secs(15);
pub(crate) const LONGEST_WAIT: Duration = Duration::from_mins(10);

/// What may wait for one socket. Replies have room of their own, so that nothing else can crowd them out.
pub(crate) const REPLY_BACKLOG_BYTES: usize = 8 * MIB;
pub(crate) const OTHER_BACKLOG_BYTES: usize = 2 * MIB;
pub(crate) const SESSIONS_PER_SOCKET: usize = 1000;
