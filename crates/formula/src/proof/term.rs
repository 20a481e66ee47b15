//! One term of a sum: a number times a product of nodes, summed over some labels.

use std::collections::BTreeMap;

use super::labelling::canonical_order;
use crate::graph::{Exponents, Form, Graph, Op, View};
use crate::magnitude::power_of_two;

/// A term without its number. The labels of the value that it is a term of come first, and it sums
/// over all others.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Monomial {
    pub(super) factors: Vec<View>,
    /// The length of each label that is summed over.
    summed: BTreeMap<usize, usize>,
    /// For some labels, the exponents of the powers of two that multiply the entries along them.
    powers: BTreeMap<usize, Vec<i32>>,
}

#[derive(Clone, Debug)]
pub struct Term {
    pub(super) coefficient: f64,
    pub(super) monomial: Monomial,
}

impl Term {
    /// The product of these factors, summed over the labels from `rank` on that any of them has.
    pub fn product(factors: impl Into<Vec<View>>, lens: &[usize], rank: usize) -> Self {
        let factors: Vec<View> = factors.into();
        let labels = factors
            .iter()
            .flat_map(|factor| factor.axes.iter().flatten());
        let summed = labels.filter(|&&label| label >= rank);
        Self {
            coefficient: 1.0,
            monomial: Monomial {
                summed: summed.map(|&label| (label, lens[label])).collect(),
                factors,
                powers: BTreeMap::new(),
            },
        }
    }

    pub fn of(view: &View) -> Self {
        Self::product([view.clone()], &[], usize::MAX)
    }

    pub fn number(value: f64) -> Self {
        Self {
            coefficient: value,
            monomial: Monomial::default(),
        }
    }

    pub fn times(mut self, number: f64) -> Self {
        self.coefficient *= number;
        self
    }

    /// This term times powers of two along its first labels.
    pub fn scaled(mut self, exponents: &Exponents) -> Self {
        for (label, own) in exponents.iter().enumerate() {
            self.shift(Some(label), own.iter().copied());
        }
        self
    }

    /// Multiplies by powers of two along a label. An axis with none has one entry.
    fn shift(&mut self, label: Option<usize>, exponents: impl ExactSizeIterator<Item = i32>) {
        let Some(label) = label else {
            exponents
                .for_each(|exponent| self.coefficient *= power_of_two(exponent.clamp(-1022, 1023)));
            return;
        };
        let sums = self.monomial.powers.entry(label).or_default();
        sums.resize(sums.len().max(exponents.len()), 0);
        for (sum, exponent) in sums.iter_mut().zip(exponents) {
            *sum = sum.wrapping_add(exponent);
        }
        if sums.iter().all(|&sum| sum == 0) {
            self.monomial.powers.remove(&label);
        }
    }

    /// Replaces the factor at this `place` by `inner`, which is a term of that factor's node. The
    /// value at hand has `rank` labels.
    pub(super) fn substituted(mut self, place: usize, inner: &Self, rank: usize) -> Self {
        let outer = self.monomial.factors.swap_remove(place).axes;
        let unused = self
            .monomial
            .summed
            .keys()
            .last()
            .map_or(rank, |last| last + 1);
        let renamed = |label: usize| match label.checked_sub(outer.len()) {
            None => outer[label],
            Some(summed) => Some(unused + summed),
        };
        self.coefficient *= inner.coefficient;
        for factor in &inner.monomial.factors {
            self.monomial.factors.push(View {
                node: factor.node,
                axes: factor.axes.iter().map(|axis| renamed((*axis)?)).collect(),
            });
        }
        for (&label, &len) in &inner.monomial.summed {
            self.monomial
                .summed
                .extend(renamed(label).map(|label| (label, len)));
        }
        for (&label, exponents) in &inner.monomial.powers {
            self.shift(renamed(label), exponents.iter().copied());
        }
        self
    }

    /// The term in a form in which equal products look alike. It has no constant factors, and its
    /// summed labels are numbered from `rank` on.
    pub(super) fn normalised(mut self, graph: &Graph, rank: usize) -> Self {
        for factor in std::mem::take(&mut self.monomial.factors) {
            self.absorb(factor, graph);
        }
        while self.contract_an_identity(graph) {}

        let Monomial {
            mut factors,
            mut summed,
            powers,
        } = self.monomial;
        // Summing over a label that nothing depends on multiplies by its length.
        summed.retain(|label, len| {
            let has_label = |factor: &View| factor.axes.contains(&Some(*label));
            let is_used = powers.contains_key(label) || factors.iter().any(has_label);
            self.coefficient *= if is_used { 1.0 } else { *len as f64 };
            is_used
        });
        let order = canonical_order(&factors, &summed, &powers);
        let numbers: BTreeMap<usize, usize> = order.into_iter().zip(rank..).collect();
        let renamed = |label: usize| numbers.get(&label).copied().unwrap_or(label);
        for label in factors
            .iter_mut()
            .flat_map(|factor| factor.axes.iter_mut().flatten())
        {
            *label = renamed(*label);
        }
        factors.sort();
        self.monomial = Monomial {
            factors,
            summed: summed
                .into_iter()
                .map(|(label, len)| (renamed(label), len))
                .collect(),
            powers: powers
                .into_iter()
                .map(|(label, own)| (renamed(label), own))
                .collect(),
        };
        self
    }

    /// Multiplies by a factor, which stays one only if it is not a constant.
    fn absorb(&mut self, mut factor: View, graph: &Graph) {
        let node = &graph[&factor];
        match &node.op {
            Op::Number(bits, _) => self.coefficient *= f64::from_bits(*bits),
            Op::Ones => {}
            Op::Powers(exponents) => self.shift(factor.axes[0], exponents.iter().copied()),
            Op::Operand(index, form) => {
                if let (Some(scales), None) = (&form.scales, form.unit)
                    && let Some(whole) =
                        graph.find(Op::Operand(*index, Form::default()), node.shape())
                {
                    let negated = scales.exponents.iter().map(|&own| -i32::from(own));
                    self.shift(factor.axes[scales.axis], negated);
                    factor.node = whole;
                }
                self.monomial.factors.push(factor);
            }
            _ => self.monomial.factors.push(factor),
        }
    }

    /// Removes one identity matrix that has a summed label, which then becomes its other label.
    fn contract_an_identity(&mut self, graph: &Graph) -> bool {
        let Monomial {
            factors, summed, ..
        } = &mut self.monomial;
        let contraction = |(place, factor): (usize, &View)| {
            let (Op::Identity, &[one, other]) = (&graph[factor].op, &factor.axes[..]) else {
                return None;
            };
            let orders = [(one, other), (other, one)].into_iter();
            let mut orders = orders.filter_map(|(from, to)| Some((place, from?, to)));
            orders.find(|&(_, from, to)| summed.contains_key(&from) && Some(from) != to)
        };
        let Some((place, from, to)) = factors.iter().enumerate().find_map(contraction) else {
            return false;
        };
        factors.swap_remove(place);
        summed.remove(&from);
        let axes = factors.iter_mut().flat_map(|factor| &mut factor.axes);
        axes.filter(|axis| **axis == Some(from))
            .for_each(|axis| *axis = to);
        if let Some(exponents) = self.monomial.powers.remove(&from) {
            self.shift(to, exponents.into_iter());
        }
        true
    }

    /// About how much work it is to normalise the term.
    pub(super) fn weight(&self) -> usize {
        let Monomial {
            factors,
            summed,
            powers,
        } = &self.monomial;
        let exponents: usize = powers.values().map(Vec::len).sum();
        (factors.len() + 1) * (summed.len() + 1) + exponents / 64
    }
}
