//! Turns a model's names into identifiers of the formula.

use std::collections::{HashMap, HashSet};

/// The words, libraries and keywords of the language. An operand of the same name would hide one.
const RESERVED: &str = "abs argmax argmin argsort array avg_pool2d cat concatenate conv1d conv2d \
    corrcoef cov cumsum diag dot einsum exp expand_dims flatten gelu inv layer_norm leaky_relu log \
    matmul max max_pool2d maximum mean min minimum norm outer permute polyval ravel relu reshape roll \
    rsqrt sigmoid silu softmax solve sqrt square squeeze stack std sum swapaxes tanh trace transpose \
    unsqueeze var view watch \
    F math np numpy torch \
    False None True for in range \
    approximate axis dilation eps groups keepdims padding stride";

/// A formula's length is limited, and some exporters join a whole path of modules into one name.
const LONGEST: usize = 48;

pub(crate) struct Names {
    taken: HashSet<String>,
    /// The last number that followed each stem.
    counts: HashMap<String, usize>,
}

impl Names {
    pub(crate) fn new() -> Self {
        Self {
            taken: RESERVED.split(' ').map(String::from).collect(),
            counts: HashMap::new(),
        }
    }

    /// A new identifier that is as near to `name` as it can be. One that would not start with a
    /// letter starts with the `prefix`.
    pub(crate) fn like(&mut self, name: &str, prefix: char) -> String {
        let replaced = name.chars().map(|c| if is_name_char(c) { c } else { '_' });
        let mut stem = String::from_iter(replaced.take(LONGEST));
        if !stem.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
            stem.insert(0, prefix);
        }
        if self.taken.insert(stem.clone()) {
            return stem;
        }
        self.numbered(&format!("{stem}_"))
    }

    /// A new identifier that is the `stem` and a number.
    pub(crate) fn numbered(&mut self, stem: &str) -> String {
        let count = self.counts.entry(stem.into()).or_default();
        loop {
            *count += 1;
            let name = format!("{stem}{count}");
            if self.taken.insert(name.clone()) {
                return name;
            }
        }
    }
}

pub(crate) fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
