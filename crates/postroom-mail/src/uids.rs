//! Sets of UIDs, which stay ranges however many they stand for.

use std::ops::RangeInclusive;

/// A set of UIDs. It takes memory for each run of consecutive ones, and none for their number.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UidSet {
    /// The first and last of each run, ascending, with a gap between any two.
    runs: Vec<(u32, u32)>,
}

impl UidSet {
    /// How many UIDs it holds.
    pub fn len(&self) -> usize {
        let lengths = self.runs.iter().map(|(first, last)| (last - first) as usize);
        lengths.fold(self.runs.len(), usize::saturating_add)
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// Its UIDs, highest first.
    pub fn newest_first(&self) -> impl Iterator<Item = u32> {
        self.runs().rev().flat_map(Iterator::rev)
    }

    pub(crate) fn runs(&self) -> impl DoubleEndedIterator<Item = RangeInclusive<u32>> {
        self.runs.iter().map(|(first, last)| *first..=*last)
    }

    /// Takes out its `count` highest UIDs, and gives them highest first.
    pub(crate) fn take_newest(&mut self, count: usize) -> Vec<u32> {
        let taken: Vec<_> = self.newest_first().take(count).collect();
        if let Some(lowest) = taken.last() {
            self.keep_below(*lowest);
        }
        taken
    }

    pub(crate) fn keep_below(&mut self, bound: u32) {
        self.runs.truncate(self.runs.partition_point(|(first, _)| *first < bound));
        if let Some((_, last)) = self.runs.last_mut() {
            *last = (*last).min(bound - 1);
        }
    }

    pub(crate) fn remove(&mut self, uid: u32) {
        let index = self.runs.partition_point(|(_, last)| *last < uid);
        if let Some(&(first, last)) = self.runs.get(index)
            && first <= uid
        {
            let before = (first < uid).then(|| (first, uid - 1));
            let after = (uid < last).then(|| (uid + 1, last));
            self.runs.splice(index..=index, before.into_iter().chain(after));
        }
    }

    /// The bytes that it takes in memory.
    pub(crate) fn footprint(&self) -> usize {
        self.runs.capacity() * size_of::<(u32, u32)>()
    }

    fn merge(&mut self) {
        self.runs.sort_unstable();
        self.runs.dedup_by(|(first, last), (_, end)| {
            let touches = *first <= end.saturating_add(1);
            if touches {
                *end = (*end).max(*last);
            }
            touches
        });
    }
}

impl Extend<RangeInclusive<u32>> for UidSet {
    fn extend<I: IntoIterator<Item = RangeInclusive<u32>>>(&mut self, runs: I) {
        for run in runs.into_iter().filter(|run| !run.is_empty()) {
            // Merging before it grows keeps repeats and neighbours from piling up.
            if self.runs.len() == self.runs.capacity() {
                self.merge();
                self.runs.reserve_exact(self.runs.len().max(4));
            }
            self.runs.push(run.into_inner());
        }
        self.merge();
        self.runs.shrink_to_fit();
    }
}

impl FromIterator<RangeInclusive<u32>> for UidSet {
    fn from_iter<I: IntoIterator<Item = RangeInclusive<u32>>>(runs: I) -> Self {
        let mut set = Self::default();
        set.extend(runs);
        set
    }
}

impl FromIterator<u32> for UidSet {
    fn from_iter<I: IntoIterator<Item = u32>>(uids: I) -> Self {
        uids.into_iter().map(|uid| uid..=uid).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn it_agrees_with_a_plain_set_at_both_ends_of_the_numbers() {
        let mut random = fastrand::Rng::with_seed(5);
        for low in [0, u32::MAX - 40].repeat(200) {
            let (mut set, mut plain) = (UidSet::default(), BTreeSet::new());
            for _ in 0..20 {
                let (uid, count) = (low + random.u32(..=40), random.usize(..4));
                let run = uid..=uid.saturating_add(count as u32);
                match random.u8(..8) {
                    0 => {
                        set.keep_below(uid);
                        plain.retain(|other| *other < uid);
                    }
                    1 => {
                        let newest = std::iter::from_fn(|| plain.pop_last()).take(count);
                        assert_eq!(set.take_newest(count), newest.collect::<Vec<_>>());
                    }
                    2 | 3 => {
                        set.remove(uid);
                        plain.remove(&uid);
                    }
                    _ => {
                        set.extend([run.clone()]);
                        plain.extend(run);
                    }
                }
                assert!(set.newest_first().eq(plain.iter().rev().copied()));
                assert_eq!((set.len(), &set), (plain.len(), &plain.iter().copied().collect()));
            }
        }
    }
}
