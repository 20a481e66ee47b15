//! The paper's Algorithm 2: all multiples of one element by a vector, from few multiplications.
//!
//! The paper keeps a pointer for every entry of every list. The lists are sorted, so we find
//! entries by binary search instead, which halves the memory.

use crate::{Error, Group, ladder};

/// The buffer that [`Compressed::new`] needs for `len` values.
pub const fn buffer_len(len: usize, rounds: usize) -> usize {
    len.saturating_add(1).saturating_mul(rounds)
}

/// A vector of integers, and its lists. The first list has the distinct magnitudes other than
/// zero, and each later one has the distinct gaps of the one before. All are sorted.
///
/// The values and the buffer may be arrays, slices or vectors.
#[derive(Clone, Debug)]
pub struct Compressed<V, B> {
    values: V,
    /// Each list's length, followed by the list.
    buffer: B,
    rounds: usize,
}

/// The work of [`Compressed::multiply`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Scalar multiplications: one for each entry of the last list.
    pub multiplications: usize,
    /// Additions by the paper's rule: one for each entry of every other list.
    pub paper_additions: usize,
    /// Additions really done. The first entry of a list needs none.
    pub additions: usize,
}

/// The first entry, then the differences of neighbours.
pub(crate) fn gaps(list: &[u64]) -> impl Iterator<Item = u64> {
    list.iter().scan(0, |last, &entry| {
        Some(entry - core::mem::replace(last, entry))
    })
}

/// The place of an entry that a sorted list is known to have.
pub(crate) fn position(list: &[u64], entry: u64) -> usize {
    list.partition_point(|&smaller| smaller < entry)
}

/// Writes the length of a sorted list of the distinct non-zero `entries`, and then the list.
/// Returns the list and the rest of the buffer.
fn write_list(entries: impl Iterator<Item = u64>, buffer: &mut [u64]) -> (&[u64], &mut [u64]) {
    let (header, buffer) = buffer.split_at_mut(1);
    let non_zero = entries.filter(|&entry| entry != 0);
    let given = non_zero
        .zip(&mut *buffer)
        .map(|(entry, slot)| *slot = entry)
        .count();
    buffer[..given].sort_unstable();
    let mut len = 0;
    for index in 0..given {
        if len == 0 || buffer[len - 1] != buffer[index] {
            buffer[len] = buffer[index];
            len += 1;
        }
    }
    header[0] = len as u64;
    let (list, rest) = buffer.split_at_mut(len);
    (list, rest)
}

impl<V: AsRef<[i64]>, B: AsRef<[u64]>> Compressed<V, B> {
    /// Makes `rounds` lists in `buffer`, which needs at least [`buffer_len`] entries.
    /// The paper uses four rounds.
    ///
    /// # Errors
    ///
    /// [`Error::NoRounds`] for 0 rounds, and [`Error::Length`] if the buffer is too short.
    pub fn new(values: V, rounds: usize, mut buffer: B) -> Result<Self, Error>
    where
        B: AsMut<[u64]>,
    {
        if rounds == 0 {
            return Err(Error::NoRounds);
        }
        let needed = buffer_len(values.as_ref().len(), rounds);
        Error::check_length("the buffer", buffer.as_ref().len().min(needed), needed)?;
        let magnitudes = values.as_ref().iter().map(|value| value.unsigned_abs());
        let (mut list, mut rest) = write_list(magnitudes, buffer.as_mut());
        for _ in 1..rounds {
            (list, rest) = write_list(gaps(list), rest);
        }
        Ok(Self {
            values,
            buffer,
            rounds,
        })
    }

    /// The lists, from the first to the last.
    pub fn lists(&self) -> impl Iterator<Item = &[u64]> {
        (0..self.rounds).scan(self.buffer.as_ref(), |rest, _| {
            let list;
            (list, *rest) = rest[1..].split_at(rest[0] as usize);
            Some(list)
        })
    }

    fn list(&self, round: usize) -> &[u64] {
        self.lists().nth(round).unwrap_or_default()
    }

    /// The work that [`multiply`](Self::multiply) does.
    pub fn counts(&self) -> Counts {
        let summed = || self.lists().take(self.rounds - 1).map(<[u64]>::len);
        Counts {
            multiplications: self.list(self.rounds - 1).len(),
            paper_additions: summed().sum(),
            additions: summed().map(|len| len.saturating_sub(1)).sum(),
        }
    }

    /// Sets each entry of `multiples` to the matching value times `element`. Both slices must be
    /// as long as the values.
    ///
    /// # Errors
    ///
    /// [`Error::Length`] if either slice has another length.
    pub fn multiply<G: Group>(
        &self,
        group: &G,
        element: &G::Element,
        multiples: &mut [G::Element],
        scratch: &mut [G::Element],
    ) -> Result<(), Error> {
        let values = self.values.as_ref();
        Error::check_length("the multiples", multiples.len(), values.len())?;
        Error::check_length("the scratch space", scratch.len(), values.len())?;

        // The two slices take turns, starting so that the first list's multiples end in scratch.
        let (mut known, mut next) = (&mut *scratch, &mut *multiples);
        if self.rounds.is_multiple_of(2) {
            (known, next) = (next, known);
        }
        let mut deeper = self.list(self.rounds - 1);
        for (multiple, &entry) in known.iter_mut().zip(deeper) {
            *multiple = ladder(group, element, entry.into(), entry.ilog2() + 1);
        }
        for round in (0..self.rounds - 1).rev() {
            let list = self.list(round);
            for (index, gap) in gaps(list).enumerate() {
                let mut sum = known[position(deeper, gap)].clone();
                if index > 0 {
                    group.add(&mut sum, &group.prepare(&next[index - 1]));
                }
                next[index] = sum;
            }
            (known, next, deeper) = (next, known, list);
        }

        for (multiple, &value) in next.iter_mut().zip(values) {
            *multiple = match value {
                0 => group.zero(),
                _ => known[position(deeper, value.unsigned_abs())].clone(),
            };
            if value < 0 {
                group.negate(multiple);
            }
        }
        Ok(())
    }
}
