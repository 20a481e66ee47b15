use cipherblas_base::{Entropy, Error, Progress, Result, parallel};
use cipherblas_ring::rns::{Basis, Coefficients, Pair, Permutation, Poly, Values, outer_products};
use cipherblas_rlwe::slots::noise::Model;
use cipherblas_rlwe::slots::{Ciphertext, Engine, EvaluationKeys, SecretKey};
use ndarray::ArrayView2;

use super::checks::common_form;
use super::lines::transposed;
use super::{Placement, Transposition};

/// A matrix M of up to N×N entries in RGSW form, which multiplies encrypted vectors with no key.
///
/// Vectors are at some level with modulus Q, and the primes of the chain above it make up P. The
/// form is N columns of P·M and N of P·M·T(s̄), all at the top level, where T(s̄) multiplies by
/// s(1/X). A vector's body and mask are their factors.
#[derive(Clone, Debug)]
pub struct Rgsw {
    /// Their scale is that of M, without P.
    columns: Vec<Ciphertext>,
    level: usize,
}

impl Rgsw {
    /// Where the entries of a vector lie. Results are [columns](Placement::column).
    pub fn vector_placement(degree: usize) -> Placement {
        Placement::new([degree.max(1), 1], [-1, 0])
    }

    /// The primes of P, for vectors at this level.
    fn special(engine: &Engine, level: usize) -> Result<Basis> {
        match engine.params().top_level() {
            top if level < top => Ok(Basis::of(level + 1..top + 1)),
            _ => Err(Error::Invalid(
                "the RGSW form needs a prime above the vectors' level".into(),
            )),
        }
    }

    /// Encrypts `matrix` at this scale, for vectors at this level.
    pub fn encrypt(
        key: &SecretKey,
        matrix: ArrayView2<f64>,
        scale: f64,
        level: usize,
        entropy: &mut Entropy,
    ) -> Result<Self> {
        let engine = key.engine();
        let degree = key.engine().params().degree();
        let special = Self::special(engine, level)?;
        check_square(matrix.shape(), degree)?;
        let rows = Placement::row(degree).encode(engine, matrix, scale, |row| {
            Ok(row.as_message(level)?.multiplied_by_primes(special))
        })?;
        let rows = Vec::from_iter(rows);
        let times_secret = |row: &Poly<Coefficients>| {
            row.clone()
                .into_values()
                .times(key.secret())
                .into_coefficients()
        };
        let messages = [
            transposed(engine, &rows, true),
            transposed(engine, &parallel::map(&rows, times_secret), true),
        ];

        let zero = engine.encode_coefficients(&vec![0.0; degree], scale)?;
        let mut entropies: Vec<_> = (0..2 * degree).map(|_| entropy.split()).collect();
        let tasks = messages.into_iter().flatten().zip(&mut entropies);
        let columns = parallel::try_map(tasks, |(message, entropy)| {
            Ok(key
                .encrypt(&zero, entropy)?
                .plus_phase(&message.into_values()))
        })?;
        Self::from_ciphertexts(columns, level)
    }

    /// Algorithm 5: converts up to N ordinary columns, for vectors at their level. Their noise
    /// becomes a part of M. It takes two transpositions and N relinearisations at the top level.
    pub fn from_columns(
        columns: &[Ciphertext],
        (transposition, keys): (Transposition, &EvaluationKeys),
        progress: &Progress,
    ) -> Result<Self> {
        let given = common_form(columns)?;
        let engine = given.engine();
        let degree = given.engine().params().degree();
        let special = Self::special(engine, given.level())?;
        check_square(&[1, columns.len()], degree)?;
        let raise = |column: &Ciphertext| {
            Ok(column
                .linear_pair()?
                .each_ref()
                .map(|part| part.multiplied_by_primes(special)))
        };
        let mut raised = columns.iter().map(raise).collect::<Result<Vec<Pair>>>()?;
        let template = given.with_pair(raised[0].clone(), given.scale());
        transposition.check(&template, keys)?;
        keys.relinearisation()?;

        // As masks with no bodies, the rows of P·B and of P·A encrypt themselves times T(s̄).
        let zero = || Poly::zero(engine.ring(), raised[0][0].basis());
        let side = |part: usize| {
            let lines: Vec<_> = raised
                .iter()
                .map(|pair| pair[part].clone().into_coefficients())
                .collect();
            let rows = transposed(engine, &lines, false)
                .into_iter()
                .map(|row| [zero(), row.into_values()]);
            transposition.apply_to_pairs(&template, rows.collect(), keys, progress)
        };
        let mixed = super::cc_mm::join([side(0)?, side(1)?], &template, template.scale(), keys)?;
        raised.resize(degree, [zero(), zero()]);
        let plain = raised
            .into_iter()
            .map(|pair| template.with_pair(pair, template.scale()));
        Ok(Self {
            columns: plain.chain(mixed).collect(),
            level: given.level(),
        })
    }

    /// Reverses [`into_ciphertexts`](Self::into_ciphertexts).
    pub fn from_ciphertexts(columns: Vec<Ciphertext>, level: usize) -> Result<Self> {
        let template = common_form(&columns)?;
        let params = template.engine().params();
        Self::special(template.engine(), level)?;
        if columns.len() != 2 * params.degree() || template.level() != params.top_level() {
            return Err(Error::Invalid(
                "the RGSW form is 2N ciphertexts at the top level".into(),
            ));
        }
        Ok(Self { columns, level })
    }

    /// Its 2N ciphertexts, to store.
    pub fn into_ciphertexts(self) -> Vec<Ciphertext> {
        self.columns
    }

    /// Algorithm 9: the product with each of the `vectors`. The scales multiply.
    pub fn multiply(&self, vectors: &[Ciphertext], progress: &Progress) -> Result<Vec<Ciphertext>> {
        let template = common_form(vectors)?;
        let own = &self.columns[0];
        own.check_under(template.engine(), template.key(), "the vector")?;
        if template.level() != self.level {
            return Err(Error::Mismatch(format!(
                "the matrix takes vectors at level {}, not {}",
                self.level,
                template.level()
            )));
        }
        let engine = template.engine();
        let degree = template.engine().params().degree();
        let scale = template.product_scale(own.scale())?;
        let special = Self::special(engine, self.level)?;
        let chain = engine.basis(self.level);
        let conjugate = Permutation::new(degree, 2 * degree - 1);
        let mut products = Vec::new();
        for vectors in vectors.chunks(degree) {
            // With 1/X for X, the entries are in order and the secret is s̄.
            let lift = |vector: &Ciphertext| -> Result<[Poly<Coefficients>; 2]> {
                let parts = vector
                    .linear_pair()?
                    .each_ref()
                    .map(|part| part.permuted(&conjugate));
                Ok(parts.map(|part| part.extended(chain, chain | special).into_coefficients()))
            };
            let lifted = parallel::try_map(vectors, lift)?;
            // For each prime, the factors of each column in turn.
            let by_column = |index: usize| -> Vec<f64> {
                let factors = |at: usize| {
                    lifted
                        .iter()
                        .map(move |parts| parts[at / degree].limb(index)[at % degree])
                };
                (0..2 * degree).flat_map(factors).collect()
            };
            let limbs = parallel::map(0..=own.level(), by_column);
            let factors = |index: usize, at: usize| &limbs[index][at * vectors.len()..];
            let part = |part: usize| -> Result<Vec<Poly<Values>>> {
                let lines = self
                    .columns
                    .iter()
                    .map(|column| Ok(&column.linear_pair()?[part]));
                let sums = outer_products(
                    factors,
                    vectors.len(),
                    &lines.collect::<Result<Vec<_>>>()?,
                    degree,
                    progress,
                )?;
                Ok(parallel::map(&sums, |sum| sum.divided_by_primes(special)))
            };
            products.extend(
                part(0)?
                    .into_iter()
                    .zip(part(1)?)
                    .map(|pair| template.with_pair(pair.into(), scale)),
            );
        }
        Ok(products)
    }

    /// The variance that a product adds to a coefficient, beside the vector's own noise times a row
    /// of M. The form's columns have noise of variance `own`, and `ratio` is Q/P.
    pub fn variance(model: &Model, own: f64, ratio: f64) -> f64 {
        own * model.degree() / 6.0 * ratio * ratio + model.rounding_variance()
    }
}

fn check_square(shape: &[usize], degree: usize) -> Result<()> {
    if !shape.iter().all(|&len| len <= degree) {
        return Err(Error::Limit(format!(
            "the RGSW form holds up to {degree} rows and columns"
        )));
    }
    Ok(())
}
