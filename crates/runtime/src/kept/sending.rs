//! Encrypts an operand so that it can be kept.

use std::io::Write;
use std::ops::Range;

use cipherblas_base::{Error, Fingerprint, Result};
use cipherblas_formula::element::Element;
use cipherblas_program::kept::encrypt;
use ndarray::{ArrayD, ArrayRef, ArrayViewD, Axis, Dimension};

use super::data::Kept;
use super::part::PartWriter;
use super::rows::{ReadRows, Rows};
use crate::client::Client;
use crate::encryption::Encryption;
use crate::encryptor::Encryptor;
use crate::place::with_rows;
use crate::sealed::Sealed;

impl Client {
    /// Encrypts the operand `name` of a plan that reads [`Kept`] data or keeps its results.
    ///
    /// # Errors
    ///
    /// It refuses what [`encrypt`](Self::encrypt) does, and an operand that the plan takes from earlier data.
    pub fn keep<T: Element, D: Dimension>(
        &self,
        name: &str,
        data: &ArrayRef<T, D>,
    ) -> Result<Kept> {
        in_memory(data, |shape, read, writer| {
            self.keep_to(name, shape, &[], read, writer)
        })
    }

    /// Encrypts as [`keep`](Self::keep) does, a block at a time, for a table of this `shape` that may not fit in memory.
    /// `read` gives its rows in order. Any `columns` are [sealed](Self::seal_columns) with it.
    ///
    /// It returns the [bad rows](crate::BadRows). Those that are skipped are left out, which takes a second reading. The server
    /// then sees how many rows remain, and refuses formulas that go by their places.
    ///
    /// # Errors
    ///
    /// It fails as `keep` does, and if reading or writing fails.
    pub fn keep_to(
        &self,
        name: &str,
        shape: &[usize],
        columns: &[String],
        mut read: impl FnMut(Range<usize>) -> Result<ArrayD<f64>>,
        mut writer: impl Write,
    ) -> Result<Vec<usize>> {
        let sender = Sender {
            encryption: self.encryption()?,
            key: self.keys.name,
            is_seeded: self.plan.family().has_seeds(),
            names: self.sealed_names(name, columns, shape)?,
        };
        sender.send(name, shape, &mut read, &mut writer)
    }
}

impl Encryptor {
    /// Encrypts the operand `name` as [`Client::keep`] does.
    ///
    /// # Errors
    ///
    /// It refuses what that does.
    pub fn keep<T: Element, D: Dimension>(
        &self,
        name: &str,
        data: &ArrayRef<T, D>,
    ) -> Result<Kept> {
        in_memory(data, |shape, read, writer| {
            self.keep_to(name, shape, read, writer)
        })
    }

    /// Encrypts a block at a time, as [`Client::keep_to`] does.
    ///
    /// # Errors
    ///
    /// It fails as that does.
    pub fn keep_to(
        &self,
        name: &str,
        shape: &[usize],
        mut read: impl FnMut(Range<usize>) -> Result<ArrayD<f64>>,
        mut writer: impl Write,
    ) -> Result<Vec<usize>> {
        let sender = Sender {
            encryption: self.encryption(),
            key: self.key.fingerprint(),
            is_seeded: false,
            names: None,
        };
        sender.send(name, shape, &mut read, &mut writer)
    }
}

fn in_memory<T: Element, D: Dimension>(
    data: &ArrayRef<T, D>,
    send: impl FnOnce(&[usize], ReadRows, &mut Vec<u8>) -> Result<Vec<usize>>,
) -> Result<Kept> {
    let data = data.view().into_dyn();
    let mut read = |rows: Range<usize>| Ok(T::widen(rows_of(data.view(), rows)).into_owned());
    let mut bytes = Vec::new();
    send(data.shape(), &mut read, &mut bytes)?;
    Kept::read_from(&bytes[..])
}

/// A number counts as one row.
fn rows_of<T>(mut array: ArrayViewD<T>, rows: Range<usize>) -> ArrayViewD<T> {
    if array.ndim() > 0 {
        array.slice_axis_inplace(Axis(0), rows.into());
    }
    array
}

struct Sender<'a> {
    encryption: Encryption<'a>,
    key: Fingerprint,
    is_seeded: bool,
    names: Option<Sealed>,
}

impl Sender<'_> {
    fn send(
        &self,
        name: &str,
        shape: &[usize],
        read: ReadRows,
        writer: &mut dyn Write,
    ) -> Result<Vec<usize>> {
        let Encryption {
            plan,
            key,
            bad_rows,
            progress,
            ..
        } = self.encryption;
        crate::stage!("encrypt", plan = plan.fingerprint(), operand = name);
        plan.check_kind(true, "encrypt")?;
        let source = plan.source();
        let slot = plan.input_slot(name)?;
        let map = &plan.program().inputs[slot].map;
        if source.operand(map.operand).kept.is_some() {
            return Err(Error::Invalid(format!(
                "this plan reads `{name}` as it is kept; encrypt more rows under the plan that stored it"
            )));
        }
        let mut rows = Rows::new(
            source.given_bounds(map.operand),
            name,
            plan.column_names(name),
            shape,
            bad_rows,
            read,
        );
        source.check_shape(map.operand, shape)?;
        let kept_shape = with_rows(shape, rows.count_good()?);
        let has_gaps = kept_shape != shape;
        if has_gaps {
            source.check_gaps(map.operand)?;
            source.check_shape(map.operand, &kept_shape)?;
        }
        plan.rows(Some(name), &kept_shape)?;

        // A table whose rows meet those of kept data is cut into the same parts.
        let cut = plan.program().cut_of(slot).filter(|cut| !cut.is_free);
        let all_rows = kept_shape.first().copied().unwrap_or(1);
        for part_rows in cut.map_or(vec![all_rows], |cut| cut.parts.to_vec()) {
            let mut description = plan.kept_input(slot, &with_rows(shape, part_rows))?;
            description.is_seeded = self.is_seeded;
            description.names.clone_from(&self.names);
            description.kept.history.has_gaps = has_gaps;
            let geometry = description.geometry()?;
            source
                .limits
                .check_file("one block of the encrypted operand", geometry.block_bytes())?;
            let is_in_rows = description.kept.holding.row_axis().is_some();
            let mut part = PartWriter::new(&mut *writer, plan, self.key, &description)?;
            for block_rows in geometry.blocks() {
                let mut values = rows.take(if is_in_rows { block_rows } else { part_rows })?;
                if let Some(order) = source.naming.order(map.operand) {
                    values = values.select(Axis(values.ndim() - 1), order);
                }
                part.block(&encrypt(
                    key,
                    &geometry,
                    map.form.apply(values.into()),
                    progress,
                )?)?;
            }
        }
        rows.finish()
    }
}
