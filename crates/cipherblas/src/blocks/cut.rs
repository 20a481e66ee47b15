//! Encrypting a table block by block.

use std::ops::Range;

use cipherblas_base::Entropy;
use ndarray::{ArrayRef, Dimension};

use super::place::{Place, with_rows};
use crate::bounds::Shape;
use crate::{Ciphertext, Client, Element, Encryptor, Error, Plan, Result};

/// How one encryption of an operand is cut into row blocks, so that each side needs memory for
/// one block. Only a tall operand that [is row-wise](Plan::is_row_wise) has more than one.
///
/// ```
/// use cipherblas::ndarray::{Array2, array, s};
/// use cipherblas::{BlockReader, Client, Cut, InputBlocks, Job, Operand, Server};
///
/// let (x, w) = (Array2::<i64>::ones((70_000, 2)), array![[3], [4]]);
/// let job = Job::new("x @ w")?.encrypted("x", Operand::like(&x));
/// let plan = job.plain("w", Operand::like(&w)).plan()?;
/// let client = Client::generate(&plan)?;
/// let server = Server::builder(&plan).plain("w", &w)?.prepare()?;
/// let (mut request, mut reply) = (Vec::new(), Vec::new());
///
/// let cut = Cut::new(&plan, "x", x.shape())?;
/// for (index, rows) in cut.blocks().enumerate() {
///     client.encrypt_block(&cut, index, &x.slice(s![rows, ..]))?.write_to(&mut request)?;
/// }
///
/// let input = BlockReader::new(&plan, "the request", &request[..])?;
/// for block in InputBlocks::new([input])? {
///     server.eval_block(client.public_keys(), &block?)?.write_to(&mut reply)?;
/// }
///
/// for block in BlockReader::new(&plan, "the reply", &reply[..])? {
///     let y: Array2<i64> = client.decrypt(&block?)?;
///     assert!(y.iter().all(|&sum| sum == 7));
/// }
/// # Ok::<(), cipherblas::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Cut {
    plan: Plan,
    name: String,
    shape: Vec<usize>,
    place: Place,
}

impl Cut {
    /// Cuts the operand `name`, whose whole table has this shape. Each cut has a random name that
    /// its blocks carry, so make a new one for each table.
    pub fn new(plan: &Plan, name: &str, shape: &[usize]) -> Result<Self> {
        plan.input_slot(name)?;
        plan.problem()
            .check_shape(plan.problem().find(name)?, shape)?;
        let rows = shape.first().copied().unwrap_or(1);
        let block_rows = if plan.is_row_wise(name) {
            plan.block_rows()?
        } else {
            rows
        };
        let place = Place::new(*Entropy::from_os()?.seed(), rows, block_rows);
        Ok(Self {
            plan: plan.clone(),
            name: name.into(),
            shape: shape.into(),
            place,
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
        encrypt: impl FnOnce(&str) -> Result<Ciphertext>,
    ) -> Result<Ciphertext> {
        let (name, count, place) = (&self.name, self.place.count(), self.place.at(index));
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
        let block = encrypt(name);
        if let Err(Error::OutOfBounds(_)) = block {
            // That refusal counts rows from the block's start, and this one from the table's.
            self.plan.check_rows(name, data, rows.start, &[])?;
        }
        Ok(block?.at(place.stored()))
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
        cut.encrypt(index, data, |name| self.encrypt(name, data))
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
        cut.encrypt(index, data, |name| self.encrypt(name, data))
    }
}
