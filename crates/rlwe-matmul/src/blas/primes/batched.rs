use cipherblas_base::{Error, Result};
use cipherblas_rlwe::slots::{Complex64, Engine, Params, Plaintext};
use ndarray::{Array3, ArrayView2, ArrayViewMut2, Axis};
use zeroize::Zeroizing;

/// A batch of small products with a different right factor each, after Cheon, Kang and Lee, *Fast
/// Batch Matrix Multiplication in Ciphertexts*.
///
/// For d rows, Y = X^d generates a subring with N/2d slots, and each slot takes one matrix. Column l
/// of the left factors is Σ_i m_il(Y)·X^i, and entry (l, j) of the right ones is w_lj(Y). So the
/// columns of the products are the [grid product](super::Packed::multiply) of those, with no padding.
#[derive(Clone, Debug)]
pub struct Batched {
    engine: Engine,
    /// It only encodes.
    subring: Engine,
    rows: usize,
}

impl Batched {
    /// For left factors of up to `rows` rows, a power of two up to N/16.
    pub fn new(engine: &Engine, rows: usize) -> Result<Self> {
        let degree = engine.params().degree();
        if !rows.is_power_of_two() || rows > degree / 16 || engine.plain_modulus().is_some() {
            return Err(Error::Invalid(format!(
                "a batch needs a CKKS engine, and rows that are a power of two up to {}",
                degree / 16
            )));
        }
        let subring = Engine::ckks_unchecked(Params::insecure(degree / rows, &[30], &[])?, 1.0)?;
        Ok(Self {
            engine: engine.clone(),
            subring,
            rows,
        })
    }

    /// The matrices in one batch.
    pub fn capacity(&self) -> usize {
        self.subring.hypercube().slots()
    }

    /// One column of each left factor or product, given as matrices by rows. With one row, it is
    /// one entry of each right factor.
    pub fn encode(&self, columns: ArrayView2<f64>, scale: f64) -> Result<Plaintext> {
        self.check_fits(columns.shape())?;
        let mut coefficients = Zeroizing::new(vec![0.0; self.engine.params().degree()]);
        for (row, entries) in columns.axis_iter(Axis(1)).enumerate() {
            let slots = Zeroizing::new(entries.to_vec());
            let part = Zeroizing::new(self.subring.encode_at(&slots, scale)?.coefficients());
            coefficients[row..]
                .iter_mut()
                .step_by(self.rows)
                .zip(part.iter())
                .for_each(|(out, value)| *out = *value);
        }
        self.engine.encode_coefficients(&coefficients, scale)
    }

    /// The plaintext with all N of these coordinates: for each row, both parts of each slot.
    #[doc(hidden)]
    pub fn encode_coordinates(&self, coordinates: &[f64], scale: f64) -> Result<Plaintext> {
        let degree = self.engine.params().degree();
        let mut coefficients = Zeroizing::new(vec![0.0; degree]);
        for (row, own) in coordinates.chunks(degree / self.rows).enumerate() {
            let part = Zeroizing::new(self.subring.encode_coordinates(own, scale)?.coefficients());
            let places = coefficients.iter_mut().skip(row).step_by(self.rows);
            places
                .zip(part.iter())
                .for_each(|(out, value)| *out = *value);
        }
        self.engine.encode_coefficients(&coefficients, scale)
    }

    /// Reverses [`encode`](Self::encode).
    pub fn decode(&self, plain: &Plaintext, mut columns: ArrayViewMut2<f64>) -> Result<()> {
        self.check_fits(columns.shape())?;
        self.engine.check_same(plain.engine(), "the plaintext")?;
        let coefficients = Zeroizing::new(plain.coefficients());
        for (row, mut entries) in columns.axis_iter_mut(Axis(1)).enumerate() {
            let part = Zeroizing::new(Vec::from_iter(
                coefficients[row..].iter().step_by(self.rows).copied(),
            ));
            let slots = self
                .subring
                .encode_coefficients(&part, plain.scale())?
                .decode::<Complex64>()?;
            entries
                .iter_mut()
                .zip(slots)
                .for_each(|(entry, slot)| *entry = slot.re);
        }
        Ok(())
    }

    /// The products from the plaintexts of their columns, as matrices by rows by columns.
    #[doc(hidden)]
    pub fn decode_all(
        &self,
        columns: &[Plaintext],
        [count, rows]: [usize; 2],
    ) -> Result<Array3<f64>> {
        self.check_fits(&[count, rows])?;
        let mut products = Array3::zeros((count, rows, columns.len()));
        let mut pairs = columns.iter().zip(products.axis_iter_mut(Axis(2)));
        pairs.try_for_each(|(plain, column)| self.decode(plain, column))?;
        Ok(products)
    }

    fn check_fits(&self, shape: &[usize]) -> Result<()> {
        if shape[0] <= self.capacity() && shape[1] <= self.rows {
            Ok(())
        } else {
            Err(Error::Limit(format!(
                "a batch holds {} matrices of {} rows, not {} of {}",
                self.capacity(),
                self.rows,
                shape[0],
                shape[1]
            )))
        }
    }
}
