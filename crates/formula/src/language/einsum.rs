//! Products in index notation, as `einsum` writes them.

use cipherblas_base::{Result, limits};

use super::skeleton::Action;
use super::walk::{Value, Walk};
use crate::bounds::Shape;
use crate::graph::Op;

/// The most arrays in one `einsum`. Ordering them takes the cube of this.
const MOST_FACTORS: u64 = 32;

/// An index: a letter's code, or for an axis under `...` its distance from the last of those.
type Letter = usize;

/// A value with a letter for each axis. Once its diagonals have been taken, no two are the same.
struct Factor {
    value: Value,
    letters: Vec<Letter>,
}

/// The letters of one term, where `...` stands for this many axes.
fn letters(term: &str, dots: usize) -> Option<Vec<Letter>> {
    let codes = |text: &str| {
        text.bytes()
            .map(|byte| byte.is_ascii_alphabetic().then_some(byte.into()))
            .collect::<Option<Vec<Letter>>>()
    };
    match term.split_once("...") {
        Some((before, after)) => {
            Some([codes(before)?, (0..dots).rev().collect(), codes(after)?].concat())
        }
        None => codes(term),
    }
}

impl Walk<'_> {
    pub(super) fn einsum(
        &mut self,
        at: usize,
        subscripts: &str,
        arrays: &[Value],
    ) -> Result<Value> {
        self.check(
            at,
            "the number of arrays in `einsum`",
            arrays.len() as u64,
            MOST_FACTORS,
        )?;
        let subscripts = subscripts.replace(' ', "");
        let (inputs, output) = subscripts
            .split_once("->")
            .map_or((&subscripts[..], None), |(inputs, output)| {
                (inputs, Some(output))
            });
        if inputs.split(',').count() != arrays.len() {
            return Err(self.invalid(
                at,
                "`einsum` needs one array for each term of its subscripts",
            ));
        }
        let mut written = Vec::new();
        for (term, &value) in inputs.split(',').zip(arrays) {
            let shape = self.shape(value);
            let own = letters(
                term,
                shape.len().saturating_sub(term.len().saturating_sub(3)),
            )
            .filter(|own| own.len() == shape.len());
            let letters = own.ok_or_else(|| {
                self.invalid(
                    at,
                    format_args!(
                        "a term of these subscripts does not suit the shape {}",
                        Shape(&shape)
                    ),
                )
            })?;
            written.push(Factor { value, letters });
        }
        let output = self.output_letters(at, output, &written)?;
        let mut factors = written
            .into_iter()
            .map(|factor| self.diagonals_taken(at, factor))
            .collect::<Result<Vec<_>>>()?;

        for index in 0..factors.len() {
            self.drop_repeated_axes(&mut factors, index);
        }
        for index in 0..factors.len() {
            self.sum_lone_axes(at, &mut factors, index, &output)?;
        }
        while factors.len() > 1 {
            let [one, other] = self.cheapest_pair(&factors, &output);
            let kept = kept_letters(&factors, [one, other], &output);
            let pair = [factors.remove(other), factors.remove(one)];
            factors.push(self.multiplied(at, pair, kept)?);
        }
        let Factor { value, letters } = factors.remove(0);
        let from = Vec::from_iter(
            output
                .iter()
                .map(|letter| letters.iter().position(|own| own == letter)),
        );
        Ok(self.moved(value, &from))
    }

    /// Drops the axes of one factor that have length 1, where another has their letter for a longer axis.
    fn drop_repeated_axes(&mut self, factors: &mut [Factor], index: usize) {
        let Factor { value, letters } = &factors[index];
        let shape = self.shape(*value);
        let kept = Vec::from_iter(
            (0..shape.len())
                .filter(|&axis| shape[axis] > 1 || self.len_of(&*factors, letters[axis]) == 1),
        );
        let value = self.moved(*value, &Vec::from_iter(kept.iter().copied().map(Some)));
        factors[index] = Factor {
            value,
            letters: kept.into_iter().map(|axis| letters[axis]).collect(),
        };
    }

    /// Sums one factor along the axes that nothing else has. Every product then sums over labels of both its sides.
    fn sum_lone_axes(
        &mut self,
        at: usize,
        factors: &mut [Factor],
        index: usize,
        output: &[Letter],
    ) -> Result<()> {
        let kept = kept_letters(factors, [index; 2], output);
        let factor = &mut factors[index];
        let summed = factor.letters.iter().rev().fold(0, |axes, letter| {
            axes << 1 | u64::from(!kept.contains(letter))
        });
        if summed != 0 {
            *factor = Factor {
                value: self.reduced(at, Action::Reduction, factor.value, summed, None)?,
                letters: kept,
            };
        }
        Ok(())
    }

    /// With no `->`, they are the axes under `...` and then the letters that stand once, in order.
    fn output_letters(
        &self,
        at: usize,
        output: Option<&str>,
        factors: &[Factor],
    ) -> Result<Vec<Letter>> {
        let all = Vec::from_iter(
            factors
                .iter()
                .flat_map(|factor| factor.letters.iter().copied()),
        );
        let dots = (0..limits::RANK as usize)
            .filter(|dot| all.contains(dot))
            .count();
        let count =
            |among: &[Letter], letter: Letter| among.iter().filter(|&&own| own == letter).count();
        let Some(output) = output else {
            let single =
                (usize::from(b'A')..=usize::from(b'z')).filter(|&letter| count(&all, letter) == 1);
            return Ok((0..dots).rev().chain(single).collect());
        };
        let suits = |own: &Vec<Letter>| {
            own.iter()
                .all(|&letter| all.contains(&letter) && count(own, letter) == 1)
                && (0..dots).all(|dot| own.contains(&dot))
        };
        letters(output, dots).filter(suits).ok_or_else(|| self.invalid(at, "the output of `einsum` has letters of its inputs, each at most once, and their `...`"))
    }

    /// Keeps only the entries whose indices agree wherever a letter is repeated.
    fn diagonals_taken(&mut self, at: usize, mut factor: Factor) -> Result<Factor> {
        let repeated = |letters: &[Letter]| {
            (0..letters.len()).find_map(|second| {
                Some([
                    letters[..second]
                        .iter()
                        .position(|&own| own == letters[second])?,
                    second,
                ])
            })
        };
        while let Some([first, second]) = repeated(&factor.letters) {
            let mut lens = self.shape(factor.value);
            let len = lens.remove(second);
            if len != lens[first] {
                return Err(self.invalid(
                    at,
                    "shape mismatch: a repeated letter stands for axes of different lengths",
                ));
            }
            let rank = lens.len();
            lens.push(len);
            let identity = self.constant(Op::Identity, &[len; 2]);
            let labels = (0..second)
                .chain([rank])
                .chain(second..rank)
                .map(Some)
                .collect();
            factor.value = self.contracted(
                &lens,
                rank,
                [
                    (factor.value, labels),
                    (identity, vec![Some(first), Some(rank)]),
                ],
            );
            factor.letters.remove(second);
        }
        Ok(factor)
    }

    /// The longest axis that has this letter.
    fn len_of<'f>(&self, factors: impl IntoIterator<Item = &'f Factor>, letter: Letter) -> usize {
        let len = |factor: &Factor| {
            Some(self.shape(factor.value)[factor.letters.iter().position(|&own| own == letter)?])
        };
        factors.into_iter().filter_map(len).max().unwrap_or(1)
    }

    /// The two factors whose product is the smallest, in their order.
    fn cheapest_pair(&self, factors: &[Factor], output: &[Letter]) -> [usize; 2] {
        let pairs = (1..factors.len()).flat_map(|other| (0..other).map(move |one| [one, other]));
        let entries = |pair: &[usize; 2]| {
            let lens = kept_letters(factors, *pair, output)
                .into_iter()
                .map(|letter| self.len_of(factors, letter));
            limits::entries(&Vec::from_iter(lens))
        };
        pairs.min_by_key(entries).expect("there are two factors")
    }

    fn multiplied(
        &mut self,
        at: usize,
        [right, left]: [Factor; 2],
        kept: Vec<Letter>,
    ) -> Result<Factor> {
        let mut order = kept.clone();
        for letter in left.letters.iter().chain(&right.letters) {
            if !order.contains(letter) {
                order.push(*letter);
            }
        }
        let lens = Vec::from_iter(
            order
                .iter()
                .map(|&letter| self.len_of([&left, &right], letter)),
        );
        self.check_shape(at, &lens[..kept.len()])?;
        let labelled = |factor: &Factor| {
            let label = |(letter, len): (&Letter, usize)| {
                let label = order
                    .iter()
                    .position(|own| own == letter)
                    .expect("every letter is listed");
                let cause = || {
                    format!(
                        "shape mismatch: one letter stands for the lengths {len} and {}",
                        lens[label]
                    )
                };
                if len == lens[label] {
                    Ok(Some(label))
                } else {
                    Err(self.invalid(at, cause()))
                }
            };
            let labels = factor
                .letters
                .iter()
                .zip(self.shape(factor.value))
                .map(label);
            labels
                .collect::<Result<Vec<_>>>()
                .map(|labels| (factor.value, labels))
        };
        let sides = [labelled(&left)?, labelled(&right)?];
        Ok(Factor {
            value: self.contracted(&lens, kept.len(), sides),
            letters: kept,
        })
    }
}

/// The letters of a `pair` of factors that the output or another factor has.
fn kept_letters(factors: &[Factor], pair: [usize; 2], output: &[Letter]) -> Vec<Letter> {
    let others = || {
        (0..factors.len())
            .filter(|at| !pair.contains(at))
            .flat_map(|at| &factors[at].letters)
    };
    let mut kept = Vec::new();
    for letter in pair.iter().flat_map(|&at| &factors[at].letters) {
        if !kept.contains(letter) && output.iter().chain(others()).any(|own| own == letter) {
            kept.push(*letter);
        }
    }
    kept
}
