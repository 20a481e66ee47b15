//! Labels for axes, and a node's value under the labels of its reader.

/// A set of labels or of axes, with a bit for each.
pub type Labels = u64;

/// For each axis, the exponents of the powers of two that multiply the entries along it. An axis
/// with none has an empty list.
pub type Exponents = Vec<Vec<i32>>;

/// Keeps every power of two, and every product of those of a result's axes, inside `f64`.
pub const LARGEST_EXPONENT: i32 = 120;

/// The set of these labels.
pub fn set_of(labels: &[usize]) -> Labels {
    labels.iter().fold(0, |set, label| set | 1 << label)
}

/// The labels below `count`.
pub fn first(count: usize) -> Labels {
    (1 << count) - 1
}

pub fn members(labels: Labels) -> impl Iterator<Item = usize> + Clone {
    (0..(Labels::BITS - labels.leading_zeros()) as usize).filter(move |at| labels >> at & 1 == 1)
}

/// The number of index tuples over these labels.
pub fn volume(lens: &[usize], labels: Labels) -> f64 {
    members(labels).map(|label| lens[label] as f64).product()
}

/// A node's value under the labels of whatever reads it. It is constant along all other labels.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct View {
    pub node: usize,
    /// The label of each axis. One of length 1 may have none.
    pub axes: Vec<Option<usize>>,
}

impl View {
    pub fn whole(node: usize, rank: usize) -> Self {
        Self {
            node,
            axes: (0..rank).map(Some).collect(),
        }
    }

    pub fn labels(&self) -> Labels {
        self.axes
            .iter()
            .flatten()
            .fold(0, |labels, label| labels | 1 << label)
    }

    /// This view under other labels, where label l becomes `outer[l]`.
    pub fn within(&self, outer: &[Option<usize>]) -> Self {
        Self {
            node: self.node,
            axes: self.axes.iter().map(|axis| outer[(*axis)?]).collect(),
        }
    }

    /// The node's axes that have one of these labels.
    pub fn axes_in(&self, labels: Labels) -> Labels {
        let chosen = |label: &Option<usize>| label.is_some_and(|label| labels >> label & 1 == 1);
        self.axes
            .iter()
            .rev()
            .fold(0, |axes, label| axes << 1 | Labels::from(chosen(label)))
    }
}
