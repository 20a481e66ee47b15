/// How rotations are shared out between baby steps and giant steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Split {
    /// Every rotation is a baby step. This is the paper's choice for block maps.
    Flat,
    /// ⌈√D⌉ baby steps for D diagonals, as in the paper.
    Root,
    /// This many baby steps.
    Babies(usize),
    /// The split with the least work for the diagonals that are not empty.
    Cheapest,
}

/// What the key switches of one ciphertext share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hoisting {
    /// Nothing.
    None,
    /// The cutting into digits, as in the paper.
    Single,
    /// Also the division by the special primes, after Bossuat, Mouchet, Troncoso-Pastoriza and
    /// Hubaux. The constants then need limbs for those primes too.
    Double,
}

/// Which rotations have a key of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum KeyStrategy {
    /// Every one that is used.
    Full,
    /// The baby steps and the giant steps. Any other takes one of each.
    Bsgs,
    /// One baby step and one giant step, which are repeated. Nothing can be hoisted.
    Minimal,
}

/// How a linear map is compiled. The default is the fastest for most matrices.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Options {
    /// By default, the cheapest.
    pub split: Split,
    /// By default, double.
    pub hoisting: Hoisting,
    /// By default, baby steps and giant steps.
    pub keys: KeyStrategy,
    /// Whether the constants are kept transformed. Otherwise they take the memory of one limb,
    /// and are transformed on each use.
    pub cached: bool,
    /// Whether to merge terms that the paper keeps apart. The two halves of a full map then share
    /// their giant steps, and block maps and thin maps cost no more in a bad dimension than in a good one.
    pub merged: bool,
    /// The highest level of the inputs. By default, the top one. A lower one saves memory.
    pub level: Option<usize>,
    /// The scale of the constants. By default, one rescaling undoes it, and an input is refused
    /// if its level has no room for it.
    pub scale: Option<f64>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            split: Split::Cheapest,
            hoisting: Hoisting::Double,
            keys: KeyStrategy::Bsgs,
            cached: true,
            merged: true,
            level: None,
            scale: None,
        }
    }
}

impl Options {
    /// The paper's algorithm with this split and these keys.
    pub fn paper(split: Split, keys: KeyStrategy) -> Self {
        Self {
            split,
            keys,
            hoisting: Hoisting::Single,
            merged: false,
            ..Self::default()
        }
    }

    /// The baseline: one whole key switch for each diagonal.
    pub fn plain_diagonal() -> Self {
        Self {
            hoisting: Hoisting::None,
            ..Self::paper(Split::Flat, KeyStrategy::Bsgs)
        }
    }
}
