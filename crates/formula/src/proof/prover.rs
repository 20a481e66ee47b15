//! Cancels two sums of terms against each other.

use std::collections::{BTreeMap, HashMap};

use cipherblas_base::{Error, Result, limits};

use super::term::{Monomial, Term};
use crate::graph::{Equation, Graph, Op, View};

/// Terms of reals cancel if they leave at most this share of their size, which is 128 roundings of
/// `f64`. The planner multiplies numbers in another order than the prover does.
const CANCELLED_SHARE: f64 = 1.0 / (1u64 << 46) as f64;

/// The sum of all such shares in a plan stays below this, so that many small ones add up to no lie.
const MOST_SLACK: f64 = 1.0 / (1u64 << 40) as f64;

/// The work that one plan may ask for, in the [weights](Term::weight) of its terms. It is a few seconds.
const MOST_WORK: usize = 1 << 26;

/// The work after which the [short proof](Prover::prove_from_reads) of an equation gives way to the general one.
const SHORT_WORK: usize = 1 << 14;

/// The work after which the proof of a claim starts again with the equations. A claim may have a long chain.
const CLAIM_WORK: usize = 1 << 20;

/// That a value with `rank` axes is the sum of some terms.
#[derive(Clone)]
pub struct Claim {
    pub rank: usize,
    pub value: Term,
    pub terms: Vec<Term>,
}

pub struct Prover<'a> {
    graph: &'a Graph,
    /// Whether all numbers are integers, which must cancel with nothing left.
    exact: bool,
    /// What each rewritten node has been proved to equal, in terms of an earlier node.
    rules: HashMap<usize, Term>,
    /// What each node was last rewritten as.
    rewrites: HashMap<usize, Term>,
    slack: f64,
    work: usize,
    most_work: usize,
}

/// What has gathered of one monomial in the difference of two sides.
#[derive(Clone, Copy, Default)]
struct Gathered {
    coefficient: f64,
    /// The sum of the magnitudes that went into that.
    size: f64,
    /// The side that it counts for: 0 for the left, and 1 for the right.
    side: usize,
}

struct Difference {
    rank: usize,
    terms: BTreeMap<Monomial, Gathered>,
}

fn unproved() -> Error {
    Error::Invalid("the plan's graph does not compute its formula".into())
}

impl<'a> Prover<'a> {
    /// Proves the equations of the graph, which must be well formed.
    pub fn new(graph: &'a Graph, exact: bool) -> Result<Self> {
        let mut prover = Self {
            graph,
            exact,
            rules: HashMap::new(),
            rewrites: HashMap::new(),
            most_work: MOST_WORK,
            slack: 0.0,
            work: 0,
        };
        for equation in &graph.equations {
            prover.learn(equation)?;
        }
        Ok(prover)
    }

    fn learn(&mut self, equation: &Equation) -> Result<()> {
        let Equation {
            node,
            value,
            exponents,
        } = equation;
        let rank = self.graph[*node].rank;
        let whole = View::whole(*node, rank);
        let rewritten = Term::of(value).scaled(exponents);
        match (&self.graph[*node].op, &self.graph[value].op) {
            // Equal images have equal windows.
            (Op::Windows(image, window), Op::Windows(other, same))
                if window == same
                    && value.axes == whole.axes
                    && exponents.iter().all(Vec::is_empty) =>
            {
                self.prove(rank - 2, [Term::of(image)], [Term::of(other)])?;
            }
            // Equal values have equal activations.
            (Op::Curve(argument, curve), Op::Curve(other, same))
                if curve == same && exponents.iter().all(Vec::is_empty) =>
            {
                self.prove(
                    rank,
                    [Term::of(argument)],
                    [Term::of(&other.within(&value.axes))],
                )?;
            }
            _ => self
                .prove_from_reads(*node, &rewritten)
                .or_else(|_| self.prove(rank, [Term::of(&whole)], [rewritten.clone()]))?,
        }
        self.rewrites.insert(*node, rewritten.clone());

        // A rule leads from the later node to the earlier one, so that applying rules comes to an end.
        if value.node < *node {
            self.rules.entry(*node).or_insert(rewritten);
        } else if let Some(inverse) = self.inverse(equation) {
            self.rules.entry(value.node).or_insert(inverse);
        }
        Ok(())
    }

    /// Proves that `node` equals `rewritten` by starting from what its reads were rewritten as. A pass builds on those, so
    /// the two sides then differ only near their tops. Going back to the formula's own nodes would multiply out every
    /// round of a loop.
    fn prove_from_reads(&mut self, node: usize, rewritten: &Term) -> Result<()> {
        let own = &self.graph[node];
        let terms = match &own.op {
            Op::Add(terms) => terms.iter().map(Term::of).collect(),
            Op::Product(sides) => vec![Term::product(sides, &own.lens, own.rank)],
            _ => return Err(unproved()),
        };
        let with_rewrites = |term: Term| {
            (0..term.monomial.factors.len())
                .rev()
                .fold(term, |term, place| {
                    match self.rewrites.get(&term.monomial.factors[place].node) {
                        Some(rewrite) => term.substituted(place, rewrite, own.rank),
                        None => term,
                    }
                })
        };
        let terms = Vec::from_iter(terms.into_iter().map(with_rewrites));
        self.prove_without_rules(
            Claim {
                rank: own.rank,
                value: rewritten.clone(),
                terms,
            },
            SHORT_WORK,
        )
    }

    /// Proves what an op claims. That is about nodes as they have been rewritten, so it seldom needs the equations.
    pub fn prove_claim(&mut self, claim: Claim) -> Result<()> {
        self.prove_without_rules(claim.clone(), CLAIM_WORK)
            .or_else(|_| self.prove(claim.rank, [claim.value], claim.terms))
    }

    fn prove_without_rules(&mut self, claim: Claim, work: usize) -> Result<()> {
        let rules = std::mem::take(&mut self.rules);
        self.most_work = MOST_WORK.min(self.work + work);
        let outcome = self.prove(claim.rank, [claim.value], claim.terms);
        self.most_work = MOST_WORK;
        self.rules = rules;
        outcome
    }

    /// The node of an equation's value, in terms of the node that was rewritten.
    fn inverse(&self, equation: &Equation) -> Option<Term> {
        let Equation {
            node,
            value,
            exponents,
        } = equation;
        let axis_of = |label| value.axes.iter().position(|&own| own == Some(label));
        let axes = Vec::from_iter((0..self.graph[*node].rank).map(axis_of));
        if value.node == *node || axes.contains(&None) {
            return None;
        }
        let negated = |label: &Option<usize>| {
            let own = label.and_then(|label| exponents.get(label));
            Vec::from_iter(own.into_iter().flatten().map(|exponent| -exponent))
        };
        let exponents = value.axes.iter().map(negated).collect();
        Some(Term::of(&View { node: *node, axes }).scaled(&exponents))
    }

    /// Proves that two sums are equal. Their first `rank` labels are the axes of their value.
    pub fn prove(
        &mut self,
        rank: usize,
        left: impl IntoIterator<Item = Term>,
        right: impl IntoIterator<Item = Term>,
    ) -> Result<()> {
        let mut difference = Difference {
            rank,
            terms: BTreeMap::new(),
        };
        for term in left {
            self.gather(&mut difference, term, 0)?;
        }
        for term in right {
            self.gather(&mut difference, term.times(-1.0), 1)?;
        }
        while difference
            .terms
            .values()
            .any(|own| !self.has_cancelled(own))
        {
            let node = self.next_to_expand(&difference)?;
            self.expand(&mut difference, node)?;
        }
        let left_over = difference.terms.values().filter(|own| own.size > 0.0);
        self.slack += left_over
            .map(|own| own.coefficient.abs() / own.size)
            .sum::<f64>();
        if self.slack <= MOST_SLACK {
            Ok(())
        } else {
            Err(unproved())
        }
    }

    fn has_cancelled(&self, gathered: &Gathered) -> bool {
        let share = if self.exact { 0.0 } else { CANCELLED_SHARE };
        gathered.coefficient.abs() <= share * gathered.size
    }

    fn spend(&mut self, work: usize) -> Result<()> {
        self.work += work;
        if self.work > self.most_work {
            return Err(Error::Limit(
                "the plan's graph is too long to check against its formula; compute it in parts"
                    .into(),
            ));
        }
        Ok(())
    }

    fn gather(&mut self, difference: &mut Difference, term: Term, side: usize) -> Result<()> {
        self.spend(term.weight())?;
        let Term {
            coefficient,
            monomial,
        } = term.normalised(self.graph, difference.rank);
        let gathered = difference.terms.entry(monomial).or_default();
        if coefficient.abs() > gathered.coefficient.abs() {
            gathered.side = side;
        }
        gathered.coefficient += coefficient;
        gathered.size += coefficient.abs();
        // Sums and products of integers are exact in `f64` as long as they stay below 2^53.
        let is_whole = coefficient.fract() == 0.0
            && coefficient.abs().max(gathered.coefficient.abs()) <= limits::INTEGER_MAGNITUDE;
        if gathered.size.is_finite() && (is_whole || !self.exact) {
            Ok(())
        } else {
            Err(unproved())
        }
    }

    /// The latest node that only one side has. A node that both have may cancel as it is, so it is
    /// taken only if there is no other.
    fn next_to_expand(&mut self, difference: &Difference) -> Result<usize> {
        let mut sides = BTreeMap::<usize, [bool; 2]>::new();
        for (monomial, gathered) in &difference.terms {
            self.spend(monomial.factors.len())?;
            if self.has_cancelled(gathered) {
                continue;
            }
            for factor in &monomial.factors {
                let is_compound = matches!(self.graph[factor].op, Op::Add(_) | Op::Product(_));
                if is_compound || self.rules.contains_key(&factor.node) {
                    sides.entry(factor.node).or_default()[gathered.side] = true;
                }
            }
        }
        let best = sides
            .into_iter()
            .max_by_key(|&(node, [left, right])| (left != right, node));
        best.map(|(node, _)| node).ok_or_else(unproved)
    }

    /// Multiplies out `node` once in every term that has it.
    fn expand(&mut self, difference: &mut Difference, node: usize) -> Result<()> {
        let own = &self.graph[node];
        let parts = match (self.rules.get(&node), &own.op) {
            (Some(rule), _) => vec![rule.clone()],
            (None, Op::Add(terms)) => terms.iter().map(Term::of).collect(),
            (None, op) => vec![Term::product(op.reads(), &own.lens, own.rank)],
        };
        let place = |monomial: &Monomial| {
            monomial
                .factors
                .iter()
                .position(|factor| factor.node == node)
        };
        let (chosen, rest) = std::mem::take(&mut difference.terms)
            .into_iter()
            .partition(|(monomial, own)| place(monomial).is_some() && !self.has_cancelled(own));
        difference.terms = rest;
        for (monomial, gathered) in chosen {
            let place = place(&monomial).expect("the term has the node");
            let term = Term {
                coefficient: gathered.coefficient,
                monomial,
            };
            for part in &parts {
                let term = term.clone().substituted(place, part, difference.rank);
                self.gather(difference, term, gathered.side)?;
            }
        }
        Ok(())
    }
}
