//! A map for numbers that are given out in rising order, and mostly leave in it.

use std::collections::VecDeque;

use super::is_oversized;

/// A sorted queue from which a value can leave without moving the others. The first is never a gap.
#[derive(Debug)]
pub(crate) struct Sequence<V> {
    slots: VecDeque<(u64, Option<V>)>,
    len: usize,
}

impl<V> Default for Sequence<V> {
    fn default() -> Self {
        Self { slots: VecDeque::new(), len: 0 }
    }
}

impl<V> Sequence<V> {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(crate) fn first(&self) -> Option<(u64, &V)> {
        self.slots.front().and_then(|(number, value)| Some((*number, value.as_ref()?)))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (u64, &V)> + Clone {
        self.slots.iter().filter_map(|(number, value)| Some((*number, value.as_ref()?)))
    }

    pub(crate) fn get(&self, number: u64) -> Option<&V> {
        self.slots[self.find(number)?].1.as_ref()
    }

    pub(crate) fn get_mut(&mut self, number: u64) -> Option<&mut V> {
        self.find(number).and_then(|index| self.slots[index].1.as_mut())
    }

    /// The values from that number on.
    pub(crate) fn iter_from(&self, number: u64) -> impl Iterator<Item = (u64, &V)> {
        self.slots.range(self.place_of(number)..).filter_map(|(number, value)| Some((*number, value.as_ref()?)))
    }

    /// `number` must not be in use. This is quickest if it is the highest so far.
    pub(crate) fn insert(&mut self, number: u64, value: V) {
        self.len += 1;
        if self.slots.back().is_none_or(|&(last, _)| last < number) {
            return self.slots.push_back((number, Some(value)));
        }
        match self.find(number) {
            Some(gap) => self.slots[gap].1 = Some(value),
            None => self.slots.insert(self.place_of(number), (number, Some(value))),
        }
    }

    pub(crate) fn remove(&mut self, number: u64) -> Option<V> {
        if self.slots.front()?.0 == number {
            return self.pop_first();
        }
        let value = self.find(number).and_then(|index| self.slots[index].1.take())?;
        self.len -= 1;
        self.shrink();
        Some(value)
    }

    pub(crate) fn pop_first(&mut self) -> Option<V> {
        let (_, value) = self.slots.pop_front()?;
        self.len -= 1;
        while self.slots.front().is_some_and(|(_, value)| value.is_none()) {
            self.slots.pop_front();
        }
        self.shrink();
        value
    }

    fn shrink(&mut self) {
        if is_oversized(self.len, self.slots.capacity()) {
            self.close_gaps();
        }
    }

    #[cold]
    fn close_gaps(&mut self) {
        self.slots.retain(|(_, value)| value.is_some());
        self.slots.shrink_to(self.len * 2);
    }

    fn find(&self, number: u64) -> Option<usize> {
        // Unless numbers were skipped or gaps closed, it is as far from the last as its number says.
        let from_last = self.slots.back()?.0.checked_sub(number)? as usize;
        let expected = (self.slots.len() - 1).wrapping_sub(from_last);
        if self.slots.get(expected).is_some_and(|&(other, _)| other == number) {
            Some(expected)
        } else {
            self.search(number)
        }
    }

    #[cold]
    fn search(&self, number: u64) -> Option<usize> {
        self.slots.binary_search_by_key(&number, |&(other, _)| other).ok()
    }

    fn place_of(&self, number: u64) -> usize {
        self.slots.partition_point(|&(other, _)| other < number)
    }
}

#[cfg(test)]
mod tests {
    use super::Sequence;

    #[test]
    fn gaps_are_closed_and_room_is_given_back() {
        let mut sequence = Sequence::default();
        (0..1000).for_each(|number| sequence.insert(number, number));
        (1..999).for_each(|number| assert_eq!(sequence.remove(number), Some(number)));
        sequence.insert(998, 7);
        assert_eq!(Vec::from_iter(sequence.iter()), [(0, &0), (998, &7), (999, &999)]);
        assert!(sequence.slots.capacity() <= crate::state::SPARE_CAPACITY);
    }

    #[test]
    fn a_number_that_comes_back_fills_its_gap() {
        let mut sequence = Sequence::default();
        [0, 2, 3].into_iter().for_each(|number| sequence.insert(number, number));
        sequence.remove(2);
        sequence.insert(2, 7);
        assert_eq!((sequence.remove(2), sequence.len(), sequence.slots.len()), (Some(7), 2, 3));
    }
}
