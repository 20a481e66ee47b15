//! The layout of a table of ciphertexts, in which each axis has some bits of a slot's number.

use serde::{Deserialize, Serialize};

/// How one axis of an array is spread over a table of ciphertexts and over their slots.
///
/// The axis has `count` places in the table, and a *field* of `width` bits in a slot's number,
/// from bit `shift` on. Place p and field value f hold the entry at `offset` + p + f·`step`, or
/// padding if there is none. Slots that differ outside the fields of all axes hold the same entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Span {
    pub count: usize,
    pub offset: isize,
    pub step: usize,
    pub shift: u32,
    pub width: u32,
    /// Whether this is the axis of any length, of which the span covers one block.
    pub free: bool,
}

impl Span {
    /// That of an axis of length 1.
    pub const SINGLE: Self = Self {
        count: 1,
        offset: 0,
        step: 0,
        shift: 0,
        width: 0,
        free: false,
    };

    /// One block of the axis of any length.
    pub fn of_free_axis(shift: u32, width: u32) -> Self {
        Self {
            free: true,
            ..Self::new(1 << width, shift, width)
        }
    }

    /// The first `len` entries.
    pub fn new(len: usize, shift: u32, width: u32) -> Self {
        let count = len.div_ceil(1 << width);
        let (shift, step) = if width == 0 { (0, 0) } else { (shift, count) };
        Self {
            count,
            offset: 0,
            step,
            shift,
            width,
            free: false,
        }
    }

    /// Whether it has each entry of an axis of this length once, in the usual places.
    pub fn is_whole(&self, len: usize) -> bool {
        *self == Self::new(len, self.shift, self.width)
    }

    /// Whether there is a span for each axis of this `shape`, and each [is whole](Self::is_whole).
    pub fn are_whole(spans: &[Self], shape: &[usize]) -> bool {
        spans.len() == shape.len()
            && spans
                .iter()
                .zip(shape)
                .all(|(span, &len)| span.is_whole(len))
    }

    /// The spans that give each entry of an array a ciphertext of its own.
    pub fn one_each(shape: &[usize]) -> Vec<Self> {
        shape.iter().map(|&len| Self::new(len, 0, 0)).collect()
    }

    /// The bit above its field.
    pub fn top(&self) -> u32 {
        self.shift + self.width
    }

    /// The slots from the first on that tell the fields of all these `spans` apart.
    pub fn slots<'a>(spans: impl IntoIterator<Item = &'a Self>) -> usize {
        1 << spans.into_iter().map(Self::top).max().unwrap_or(0)
    }

    /// The entries that it has room for.
    pub fn room(&self) -> usize {
        self.count << self.width
    }

    /// Whether it has room for more than the entries of an axis of this length.
    pub fn is_padded(&self, len: usize) -> bool {
        let end = self.count + ((1 << self.width) - 1) * self.step;
        self.offset < 0 || self.offset + end as isize > len as isize
    }

    /// The entry of an axis of this length that lies at a place and a slot.
    pub fn entry(&self, len: usize, place: usize, slot: usize) -> Option<usize> {
        let field = slot >> self.shift & ((1 << self.width) - 1);
        (place + field * self.step)
            .checked_add_signed(self.offset)
            .filter(|&entry| entry < len)
    }
}

/// An array with an axis of rows, which is free or has length 1, and any further axes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TensorCopy {
    pub rows: Span,
    /// With the length of each.
    pub columns: Vec<(Span, usize)>,
    pub scale: f64,
}

impl TensorCopy {
    /// The ciphertexts for one block of rows.
    pub fn count(&self) -> usize {
        self.columns.iter().map(|(span, _)| span.count).product()
    }

    /// The slots from the first on that tell all its fields apart.
    pub fn slots(&self) -> usize {
        Span::slots(
            self.columns
                .iter()
                .map(|(span, _)| span)
                .chain([&self.rows]),
        )
    }

    /// For each of the first `slots` of one of its ciphertexts, its row and column in a block of this many `rows`.
    pub fn entries(
        &self,
        mut index: usize,
        rows: usize,
        slots: usize,
    ) -> impl Iterator<Item = Option<(usize, usize)>> {
        let mut places = vec![0; self.columns.len()];
        for (place, (span, _)) in places.iter_mut().zip(&self.columns).rev() {
            *place = index % span.count;
            index /= span.count;
        }
        (0..slots).map(move |slot| {
            let mut axes = self.columns.iter().zip(&places);
            let column = axes.try_fold(0, |column, ((span, len), &place)| {
                Some(column * len + span.entry(*len, place, slot)?)
            });
            self.rows.entry(rows, 0, slot).zip(column)
        })
    }
}
