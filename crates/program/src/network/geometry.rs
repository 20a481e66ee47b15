//! Where the entries of a layer lie, and the diagonals that take one layer to another.
//!
//! A ciphertext has `columns` slots for each of its rows, row after row, and a wide layer has several ciphertexts. With
//! one column, a map is a GEMM. With all slots for one row, a narrow layer repeats, so that rotations wrap around it.

use cipherblas_rlwe::real::Diagonals;

#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub degree: usize,
    pub columns: usize,
}

impl Geometry {
    /// `None` unless the `columns` are a power of two that fits.
    pub fn new(degree: usize, columns: usize) -> Option<Self> {
        (columns.is_power_of_two() && columns <= degree).then_some(Self { degree, columns })
    }

    /// The rows in one ciphertext.
    pub fn rows(self) -> usize {
        self.degree / self.columns
    }

    /// The slots for one row of a layer of this `width`, in each of its ciphertexts.
    pub fn period(self, width: usize) -> usize {
        if self.rows() == 1 {
            width.next_power_of_two().min(self.degree)
        } else {
            self.columns
        }
    }

    pub fn ciphertexts(self, width: usize) -> usize {
        width.div_ceil(self.columns)
    }

    /// The slots for one row in all of those, the spare ones included.
    pub fn slots(self, width: usize) -> usize {
        self.period(width) * self.ciphertexts(width)
    }

    /// The period of a plaintext that is the same in every row of such a layer.
    pub fn plain_period(self, width: usize) -> usize {
        if self.columns == 1 {
            1
        } else {
            self.period(width).max(Diagonals::LEAST_PERIOD)
        }
    }

    /// The row and the entry that a `slot` of one `ciphertext` has. The entry may be past the `width`.
    pub fn place(self, width: usize, ciphertext: usize, slot: usize) -> [usize; 2] {
        [
            slot / self.columns,
            ciphertext * self.columns + slot % self.period(width),
        ]
    }
}

/// The diagonals from one layer to another. That at the offset g·`babies` + b takes its input rotated by b, and its sum
/// is rotated by the rest, as in Halevi and Shoup's baby steps and giant steps.
#[derive(Clone, Debug)]
pub struct Bands {
    pub geometry: Geometry,
    /// Those of the layer that is read, and of the map.
    pub widths: [usize; 2],
    pub babies: usize,
    offsets: std::ops::Range<isize>,
}

impl Bands {
    /// `None` if there are more `babies` than diagonals.
    pub fn new(geometry: Geometry, widths: [usize; 2], babies: usize) -> Option<Self> {
        let [from, to] = widths.map(|width| geometry.period(width) as isize);
        let offsets = if geometry.rows() == 1 {
            0..from.min(to)
        } else {
            // A rotation runs on into the next row, so the diagonals cannot wrap around.
            1 - to.min(widths[1] as isize)..from.min(widths[0] as isize)
        };
        (1..=offsets.end as usize)
            .contains(&babies)
            .then_some(Self {
                geometry,
                widths,
                babies,
                offsets,
            })
    }

    /// The values of g, from the least.
    pub fn giants(&self) -> std::ops::Range<isize> {
        let babies = self.babies as isize;
        self.offsets.start.div_euclid(babies)..(self.offsets.end - 1) / babies + 1
    }

    /// The terms and the sums of one giant step.
    pub fn shape(&self) -> [usize; 2] {
        let [from, to] = self.widths.map(|width| self.geometry.ciphertexts(width));
        [from * self.babies, to]
    }

    /// The number of plaintexts.
    pub fn count(&self) -> usize {
        self.giants().len() * self.shape()[0] * self.shape()[1]
    }

    /// That of each plaintext.
    pub fn period(&self) -> usize {
        self.geometry
            .plain_period(self.widths[0].max(self.widths[1]))
    }

    /// The rotations that add up the parts of a sum, where the input's period is the longer one.
    pub fn folds(&self) -> impl Iterator<Item = usize> + use<> {
        let [from, to] = self.widths.map(|width| self.geometry.period(width).ilog2());
        (to..from).map(|bit| 1 << bit)
    }

    /// The steps of every rotation that it needs a key for.
    pub fn rotations(&self) -> Vec<usize> {
        let giants = self.giants();
        let forwards = (giants.end > 1).then_some(self.babies);
        let backwards = (giants.start < 0).then_some(self.geometry.degree - self.babies);
        (1..self.babies)
            .chain(forwards)
            .chain(backwards)
            .chain(self.folds())
            .collect()
    }

    /// The row and the column of the weight in one `slot` of a plaintext, if it has one.
    pub fn weight(&self, giant: isize, [term, sum]: [usize; 2], slot: usize) -> Option<[usize; 2]> {
        let [from, to] = self
            .widths
            .map(|width| self.geometry.period(width) as isize);
        let offset = giant * self.babies as isize + (term % self.babies) as isize;
        // The sum is still to be rotated by the giant step.
        let output = (slot as isize - giant * self.babies as isize).rem_euclid(from.max(to));
        let input = if self.geometry.rows() == 1 {
            (output + offset) % from
        } else {
            output + offset
        };
        (self.offsets.contains(&offset) && (0..from).contains(&input)).then_some(())?;
        let place = [
            term / self.babies * from as usize + input as usize,
            sum * to as usize + (output % to) as usize,
        ];
        (place[0] < self.widths[0] && place[1] < self.widths[1]).then_some(place)
    }
}
