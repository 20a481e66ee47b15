//! Takes an operand's data to its ciphertext, under either kind of key.

use cipherblas_base::{Error, Progress, Result, Seed};
use cipherblas_formula::element::Element;
use cipherblas_formula::skipping::Filler;
use cipherblas_formula::source::Encoded;
use cipherblas_formula::values::admit;
use cipherblas_ir::encode;
use cipherblas_program::family::Encrypts;
use ndarray::{ArrayRef, CowArray, Dimension, IxDyn};
use zeroize::Zeroizing;

use crate::bad_rows::BadRows;
use crate::ciphertext::Ciphertext;
use crate::place::Place;
use crate::plan::Plan;
use crate::record::Record;
use crate::sealed::Sealed;
use crate::stage;

pub(crate) struct Encryption<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) key: &'a dyn Encrypts,
    pub(crate) bad_rows: BadRows,
    /// The key that seals a [`Record`]. Only the secret key's holder has it.
    pub(crate) sealing_key: Option<Zeroizing<Seed>>,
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
        stage!("encrypt", plan = plan.fingerprint(), operand = name);
        plan.check_kind(false, "keep")?;
        let source = plan.source();
        let input = &plan.program().inputs[plan.input_slot(name)?];
        let operand = input.map.operand;
        source.check_shape(operand, values.shape())?;
        let first_row = place.map_or(0, |place| place.row_range().start);
        let mut description = plan.describe(Some(name), values.shape());
        description.place = place;

        let rows = values.shape().first().copied().unwrap_or(1);
        let may_skip = self.bad_rows == BadRows::Skip;
        let mut bad_rows = Vec::new();
        if self.bad_rows != BadRows::Refuse {
            let bounds = source.given_bounds(operand);
            bad_rows = bounds.bad_rows(values.view());
            let mut mended = values.into_owned();
            if !may_skip {
                bounds.clip(mended.view_mut());
            } else if !bad_rows.is_empty() {
                bounds.fill(&mut mended, &bad_rows, Filler::Any);
            }
            values = mended.into();
        }

        let admitted = admit(source, operand, &values);
        if matches!(admitted, Err(Error::OutOfBounds(_))) && first_row > 0 {
            // That refusal counts rows from the block's start, and this one from the table's.
            let columns = plan.column_names(name).unwrap_or_default();
            plan.check_rows(name, &values, first_row, columns)?;
        }
        let skipped = (may_skip && !description.shape.is_empty()).then(|| bad_rows.clone());
        let Encoded { values, adjustment } =
            source.encode(operand, admitted?, first_row, skipped)?;
        plan.check_widened(std::slice::from_ref(&adjustment), None)?;
        if may_skip || source.stages.any_size.is_some() {
            let key = self.sealing_key.as_ref().ok_or_else(|| {
                Error::Unsupported(
                    "rows of any size need the secret key, which seals their scales".into(),
                )
            })?;
            let record = Record::new(&adjustment, first_row, rows, may_skip)?;
            let block = place.map(|place| place.name());
            description.extras.records = vec![Sealed::new(key, name, block, &encode(&record)?)?];
        }
        if may_skip {
            bad_rows = adjustment.skipped;
        }

        let matrix = input.map.matrix(values);
        plan.check_size(&description)?;
        let value = self
            .key
            .encrypt(&input.layout, matrix.view(), self.progress)?;
        let mut ciphertext = Ciphertext::new(plan, description, value)?;
        ciphertext.bad_rows = bad_rows.into_iter().map(|row| first_row + row).collect();
        Ok(ciphertext)
    }
}
