//! Shapes in which one length may follow the number of rows.

use std::fmt;

use cipherblas_base::{Error, Result, limits};

use crate::refusal::{damaged, unsupported};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Len {
    Fixed(usize),
    /// This many places for each row of the inputs.
    PerRow(usize),
}

/// The batch axis.
pub(crate) const ROWS: Len = Len::PerRow(1);

impl Len {
    pub(crate) fn fixed(self) -> Option<usize> {
        match self {
            Self::Fixed(len) => Some(len),
            Self::PerRow(_) => None,
        }
    }

    /// The length of an axis along which an operator sums, picks or joins.
    pub(crate) fn within_row(self) -> Result<usize> {
        self.fixed().ok_or_else(mixes_rows)
    }

    /// Its places in a batch of one row.
    pub(crate) fn places(self) -> usize {
        let (Self::Fixed(places) | Self::PerRow(places)) = self;
        places
    }
}

/// Prints a length as `reshape` takes it.
impl fmt::Display for Len {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(len) => write!(f, "{len}"),
            Self::PerRow(_) => f.write_str("-1"),
        }
    }
}

pub(crate) fn mixes_rows() -> Error {
    unsupported("it mixes the rows of a batch")
}

pub(crate) fn mismatch(one: &[Len], other: &[Len]) -> Error {
    damaged(format_args!(
        "the shapes ({}) and ({}) do not fit",
        joined(one),
        joined(other)
    ))
}

pub(crate) fn fixed(lens: &[usize]) -> Vec<Len> {
    lens.iter().copied().map(Len::Fixed).collect()
}

/// The items with commas between them.
pub(crate) fn joined(items: impl IntoIterator<Item: ToString>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

/// The length of these axes once they are flattened into one.
pub(crate) fn volume(shape: &[Len]) -> Len {
    let places = shape
        .iter()
        .fold(1usize, |places, len| places.saturating_mul(len.places()));
    if shape.iter().all(|len| len.fixed().is_some()) {
        Len::Fixed(places)
    } else {
        Len::PerRow(places)
    }
}

/// Refuses a shape that no value of a formula can have.
pub(crate) fn check(shape: &[Len]) -> Result<()> {
    limits::check("the number of axes", shape.len() as u64, limits::RANK)?;
    if shape.iter().filter(|len| len.fixed().is_none()).count() > 1 {
        return Err(mixes_rows());
    }
    let entries = volume(shape).places() as u64;
    if entries == 0 {
        return Err(unsupported("an array is empty"));
    }
    limits::check(
        "the number of entries in one value",
        entries,
        limits::ENTRIES,
    )
}

/// The shape of an entrywise result, by numpy's rules.
pub(crate) fn broadcast(one: &[Len], other: &[Len]) -> Result<Vec<Len>> {
    let (longer, shorter) = if one.len() < other.len() {
        (other, one)
    } else {
        (one, other)
    };
    let mut shape = longer.to_vec();
    for (len, &meeting) in shape.iter_mut().rev().zip(shorter.iter().rev()) {
        if *len == Len::Fixed(1) {
            *len = meeting;
        } else if meeting != Len::Fixed(1) && meeting != *len {
            len.within_row()?;
            meeting.within_row()?;
            return Err(mismatch(one, other));
        }
    }
    Ok(shape)
}

/// One of `count` axes or places. A negative one counts from the end.
pub(crate) fn place(given: i64, count: usize) -> Result<usize> {
    let signed = count as i64;
    if !(-signed..signed).contains(&given) {
        return Err(damaged(format_args!(
            "there is no axis or index {given} among {count}"
        )));
    }
    Ok(given.rem_euclid(signed) as usize)
}

/// Distinct axes of an array of this rank, in the given order.
pub(crate) fn axes(given: &[i64], rank: usize) -> Result<Vec<usize>> {
    let mut axes = Vec::new();
    for &axis in given {
        let axis = place(axis, rank)?;
        if axes.contains(&axis) {
            return Err(damaged(format_args!("the axis {axis} is given twice")));
        }
        axes.push(axis);
    }
    Ok(axes)
}
