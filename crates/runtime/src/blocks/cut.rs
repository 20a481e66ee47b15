//! Encrypting a table block by block.

use std::ops::Range;
use std::sync::Arc;

use cipherblas_base::{Entropy, Error, Result};
use cipherblas_formula::bounds::Shape;
use cipherblas_formula::element::Element;
use ndarray::{ArrayRef, Dimension};

use crate::ciphertext::Ciphertext;
use crate::client::Client;
use crate::encryption::Encryption;
use crate::encryptor::Encryptor;
use crate::place::{Place, with_rows};
use crate::plan::Plan;
use crate::survey::Survey;

/// How one encryption of an operand is cut into row blocks, so that each side needs memory for
/// one block. Only a tall operand that [is row-wise](Plan::is_row_wise) has more than one.
#[derive(Clone, Debug)]
pub struct Cut {
    name: String,
    shape: Vec<usize>,
    place: Place,
    /// Results that are evaluated straight from these blocks are judged together.
    survey: Arc<Survey>,
}

impl Cut {
    /// Cuts the operand `name`, whose whole table has this shape. Each cut has a random name that
    /// its blocks carry, so make a new one for each table.
    ///
    /// # Errors
    ///
    /// It refuses a shape that the plan does not take, and a name that is not an encrypted operand.
    pub fn new(plan: &Plan, name: &str, shape: &[usize]) -> Result<Self> {
        plan.check_kind(false, "keep_to")?;
        plan.input_slot(name)?;
        plan.source()
            .check_shape(plan.source().statement.find(name)?, shape)?;
        let rows = shape.first().copied().unwrap_or(1);
        let block_rows = if plan.is_row_wise(name) {
            plan.block_rows()?
        } else {
            rows
        };
        let place = Place::new(*Entropy::from_os()?.seed(), rows, block_rows);
        Ok(Self {
            name: name.into(),
            shape: shape.into(),
            place,
            survey: Arc::new(Survey::new(place.count())),
        })
    }

    /// The range of each block along the first axis. A file holds the blocks in this order.
    pub fn blocks(&self) -> impl ExactSizeIterator<Item = Range<usize>> + use<> {
        let place = self.place;
        (0..place.count()).map(move |index| place.at(index).row_range())
    }

    fn encrypt<T: Element, D: Dimension>(
        &self,
        index: usize,
        data: &ArrayRef<T, D>,
        encryption: &Encryption,
    ) -> Result<Ciphertext> {
        let name = &self.name;
        let count = self.place.count();
        let place = self.place.at(index);
        if index >= count {
            return Err(Error::Invalid(format!(
                "`{name}` has the row blocks 0..{count}, and no block {index}"
            )));
        }
        let rows = place.row_range();
        let shape = with_rows(&self.shape, rows.len());
        if data.shape() != shape {
            return Err(Error::Invalid(format!(
                "shape mismatch: row block {index} of `{name}` must be {}, but is {}",
                Shape(&shape),
                Shape(data.shape())
            )));
        }
        let mut block = encryption.encrypt(name, data, place.stored())?;
        block.survey = place.stored().map(|_| (index, self.survey.clone()));
        Ok(block)
    }
}

impl Client {
    /// Encrypts row block `index` of `cut`. A refusal names the row in the whole table.
    pub fn encrypt_block<T: Element, D: Dimension>(
        &self,
        cut: &Cut,
        index: usize,
        data: &ArrayRef<T, D>,
    ) -> Result<Ciphertext> {
        // Counting the later blocks too refuses a table that is too tall before any of it is sent.
        let rows_left = cut.blocks().skip(index).map(|rows| rows.len()).sum();
        self.check_budget(&cut.name, Some(rows_left))?;
        cut.encrypt(index, data, &self.encryption()?)
    }
}

impl Encryptor {
    /// Encrypts row block `index` of `cut`. A refusal names the row in the whole table.
    pub fn encrypt_block<T: Element, D: Dimension>(
        &self,
        cut: &Cut,
        index: usize,
        data: &ArrayRef<T, D>,
    ) -> Result<Ciphertext> {
        cut.encrypt(index, data, &self.encryption())
    }
}
