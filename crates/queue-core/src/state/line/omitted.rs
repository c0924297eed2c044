//! Counts of dropped summary lines whose sender has nothing waiting to carry them.

use std::collections::BTreeMap;

use crate::{Message, Name, Route};

/// A flood from ever new senders must not grow a session without bound.
const MAX_SENDERS: usize = 1000;

#[derive(Debug, Default)]
pub(super) struct Omitted(BTreeMap<(Route, Option<Name>), u32>);

fn sender<P>(message: &Message<P>) -> (Route, Option<Name>) {
    (message.route().clone(), message.requester().owner.clone())
}

impl Omitted {
    pub(super) fn keep<P>(&mut self, message: &Message<P>, count: u32) {
        let kept = self.0.entry(sender(message)).or_default();
        *kept = kept.saturating_add(count);
        if self.0.len() > MAX_SENDERS {
            self.0.pop_first();
        }
    }

    pub(super) fn claim<P>(&mut self, message: &Message<P>) -> u32 {
        if self.0.is_empty() { 0 } else { self.0.remove(&sender(message)).unwrap_or(0) }
    }
}

#[cfg(test)]
mod tests {
    use super::{Message, Omitted};

    #[test]
    fn counts_are_kept_for_a_thousand_senders() {
        let mut omitted = Omitted::default();
        let from = |number: u32| Message::new("s", "").with_owner(format!("{number:04}"));
        (0..=1000).for_each(|number| omitted.keep(&from(number), number + 1));
        assert_eq!([0, 1, 1, 1000].map(|number| omitted.claim(&from(number))), [0, 2, 0, 1001]);
    }
}
