//! Takes an operand's data to its ciphertext, under either kind of key.

use cipherblas_base::{Error, Progress, Result, Seed};
use cipherblas_formula::element::Element;
use cipherblas_formula::values::admit;
use cipherblas_ir::encode;
use cipherblas_program::family::Encrypts;
use ndarray::{ArrayRef, CowArray, Dimension, IxDyn};
use zeroize::Zeroizing;

use crate::bad_rows::Record;
use crate::ciphertext::Ciphertext;
use crate::place::Place;
use crate::plan::Plan;
use crate::sealed::Sealed;

pub(crate) struct Encryption<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) key: &'a dyn Encrypts,
    pub(crate) clips: bool,
    /// If bad rows are skipped, the key that seals the record of them.
    pub(crate) skipping_key: Option<Zeroizing<Seed>>,
    pub(crate) progress: &'a Progress,
}

impl Encryption<'_> {
    /// Encrypts the operand `name`, or the row block of it at this `place`.
    pub(crate) fn encrypt<T: Element, D: Dimension>(
        &self,
        name: &str,
        data: &ArrayRef<T, D>,
        place: Option<Place>,
    ) -> Result<Ciphertext> {
        self.encrypt_reals(name, T::widen(data.view().into_dyn()), place)
    }

    fn encrypt_reals(
        &self,
        name: &str,
        mut values: CowArray<f64, IxDyn>,
        place: Option<Place>,
    ) -> Result<Ciphertext> {
        let plan = self.plan;
        let source = plan.source();
        let input = &plan.program().inputs[plan.input_slot(name)?];
        let operand = input.map.operand;
        source.check_shape(operand, values.shape())?;
        let first_row = place.map_or(0, |place| place.row_range().start);
        let mut description = plan.describe(Some(name), values.shape());
        description.place = place;

        let mut bad_rows = Vec::new();
        if self.clips || self.skipping_key.is_some() {
            let bounds = source.given_bounds(operand);
            bad_rows = bounds.bad_rows(values.view());
            let mut mended = values.into_owned();
            if let Some(key) = &self.skipping_key {
                let record = Record::skipping(plan, operand, &mut mended, &bad_rows, first_row)?;
                let block = place.map(|place| place.name());
                description.skipped = vec![Sealed::new(key, name, block, &encode(&record)?)?];
            } else {
                bounds.clip(mended.view_mut());
            }
            values = mended.into();
        }

        let admitted = admit(source, operand, &values);
        if matches!(admitted, Err(Error::OutOfBounds(_))) && first_row > 0 {
            // That refusal counts rows from the block's start, and this one from the table's.
            let columns = plan.column_names(name).unwrap_or_default();
            plan.check_rows(name, &values, first_row, columns)?;
        }
        let matrix = input.map.matrix(admitted?);
        plan.check_size(&description)?;
        let value = self
            .key
            .encrypt(&input.layout, matrix.view(), self.progress)?;
        let mut ciphertext = Ciphertext::new(plan, description, value)?;
        ciphertext.bad_rows = bad_rows.into_iter().map(|row| first_row + row).collect();
        Ok(ciphertext)
    }
}
