//! Notices that the terminal is gone. The line editor does not: it then reads nothing, for ever.

/// Calls `then`, on a thread of its own, once stdin has been hung up.
#[cfg(unix)]
pub(crate) fn on_hangup(then: impl FnOnce() + Send + 'static) {
    std::thread::spawn(move || {
        while !is_hung_up(None) {}
        then();
    });
}

#[cfg(unix)]
pub(crate) fn is_gone() -> bool {
    is_hung_up(Some(&rustix::event::Timespec::default()))
}

/// A poll that asks for no event still ends at a hangup, or at a signal.
#[cfg(unix)]
fn is_hung_up(wait: Option<&rustix::event::Timespec>) -> bool {
    use rustix::event::{PollFd, PollFlags, poll};
    let stdin = std::io::stdin();
    poll(&mut [PollFd::new(&stdin, PollFlags::empty())], wait).is_ok_and(|ready| ready > 0)
}

#[cfg(not(unix))]
pub(crate) fn on_hangup(_: impl FnOnce() + Send + 'static) {}

#[cfg(not(unix))]
pub(crate) fn is_gone() -> bool {
    false
}
