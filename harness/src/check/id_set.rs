//! A set of the workload's record ids, at one bit for each.

use crate::history::{IdRange, RecordId};

/// Ids past the workload's end are never members.
#[derive(Clone)]
pub(super) struct IdSet {
    words: Vec<u64>,
    end: u64,
}

impl IdSet {
    /// An empty set with room for the ids below `end`.
    pub fn new(end: u64) -> Self {
        Self { words: vec![0; end.div_ceil(64) as usize], end }
    }

    pub fn contains(&self, id: RecordId) -> bool {
        id.0 < self.end && self.words[(id.0 / 64) as usize] & (1 << (id.0 % 64)) != 0
    }

    /// Whether the id was added by this call.
    pub fn insert(&mut self, id: RecordId) -> bool {
        let new = id.0 < self.end && !self.contains(id);
        if new {
            self.words[(id.0 / 64) as usize] |= 1 << (id.0 % 64);
        }
        new
    }

    pub fn insert_range(&mut self, range: IdRange) {
        for (word, mask) in self.masks(range) {
            self.words[word] |= mask;
        }
    }

    pub fn without(mut self, other: &Self) -> Self {
        self.words.iter_mut().zip(&other.words).for_each(|(word, other)| *word &= !other);
        self
    }

    pub fn is_empty(&self) -> bool {
        self.words.iter().all(|word| *word == 0)
    }

    pub fn count_in(&self, range: IdRange) -> u64 {
        self.masks(range)
            .map(|(word, mask)| u64::from((self.words[word] & mask).count_ones()))
            .sum()
    }

    /// The members within `range`, rising.
    pub fn iter_in(&self, range: IdRange) -> impl Iterator<Item = RecordId> {
        self.masks(range).flat_map(|(word, mask)| {
            let mut left = self.words[word] & mask;
            std::iter::from_fn(move || {
                let bit = (left != 0).then(|| left.trailing_zeros())?;
                left &= left - 1;
                Some(RecordId(word as u64 * 64 + u64::from(bit)))
            })
        })
    }

    /// Each word that `range` touches, with the bits of it that lie in the range.
    fn masks(&self, range: IdRange) -> impl Iterator<Item = (usize, u64)> + use<> {
        let (first, end) = (range.first.0, range.last.0.saturating_add(1).min(self.end));
        let words = if first < end { first / 64..end.div_ceil(64) } else { 0..0 };
        words.map(move |word| {
            let below = first.saturating_sub(word * 64);
            let above = (word * 64 + 64).saturating_sub(end);
            (word as usize, (u64::MAX << below) & (u64::MAX >> above))
        })
    }
}

/// The same ids in rising ranges that share none. Where two overlap, the later one is trimmed.
pub(super) fn disjoint(mut ranges: Vec<IdRange>) -> Vec<IdRange> {
    ranges.sort_unstable();
    let mut next = Some(RecordId(0));
    ranges.retain_mut(|range| {
        let Some(first) = next.map(|next| next.max(range.first)).filter(|id| *id <= range.last)
        else {
            return false;
        };
        range.first = first;
        next = range.last.0.checked_add(1).map(RecordId);
        true
    });
    ranges
}
