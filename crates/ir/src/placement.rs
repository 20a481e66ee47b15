//! Where the entries of one row of a network's layer lie.

use serde::{Deserialize, Serialize};

/// One axis of the entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Axis {
    len: usize,
    /// The positions between two neighbours.
    stride: usize,
}

/// Gives each entry, in row-major order, a *position* among the slots of its row.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placement(Vec<Axis>);

impl Placement {
    /// Each of this many `entries` follows the last.
    pub fn dense(entries: usize) -> Self {
        Self(vec![Axis {
            len: entries,
            stride: 1,
        }])
    }

    /// For an array of these `lens`, with a power of two of positions for each axis. The axis with the greatest `rank` has
    /// neighbouring positions, and so on outwards. Of two equal ranks, the later axis counts as greater.
    ///
    /// Arrays that share an axis then agree on its place, so a sum or a broadcast along it takes few diagonals.
    pub fn aligned<Rank: Ord>(lens: &[usize], rank: impl Fn(usize) -> Rank) -> Self {
        let mut order = Vec::from_iter(0..lens.len());
        order.sort_by_key(|&axis| rank(axis));
        let mut axes = Vec::from_iter(lens.iter().map(|&len| Axis { len, stride: 1 }));
        let mut stride = 1;
        for axis in order.into_iter().rev() {
            axes[axis].stride = stride;
            stride *= lens[axis].next_power_of_two();
        }
        Self(axes)
    }

    pub fn entries(&self) -> usize {
        self.0.iter().map(|axis| axis.len).product()
    }

    /// The positions up to the last that has an entry.
    pub fn span(&self) -> usize {
        self.position(self.entries() - 1) + 1
    }

    /// The positions between two neighbours along one `axis`.
    pub fn stride(&self, axis: usize) -> usize {
        self.0[axis].stride
    }

    pub fn position(&self, mut entry: usize) -> usize {
        if let [_] = self.0[..] {
            return entry;
        }
        let along = |axis: &Axis| {
            let index = entry % axis.len;
            entry /= axis.len;
            index * axis.stride
        };
        self.0.iter().rev().map(along).sum()
    }

    /// The entry at a `position`, unless that is spare.
    pub fn entry(&self, position: usize) -> Option<usize> {
        let mut found = 0;
        let mut entry = 0;
        for &Axis { len, stride } in &self.0 {
            let index = position >> stride.ilog2() & (len.next_power_of_two() - 1);
            (index < len).then_some(())?;
            found += index * stride;
            entry = entry * len + index;
        }
        (found == position).then_some(entry)
    }
}
