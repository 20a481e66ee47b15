//! How much memory each stage of a plan takes, and how large its largest file is.

use cipherblas_base::{Result, container, limits};

use super::checked::Plan;
use crate::description::Description;

/// Loaded keys take up to this many times their stored size.
const KEY_EXPANSION: u64 = 4;

/// The points of an additive scheme take up to this many times their stored size.
const POINT_EXPANSION: u64 = 5;

/// Estimates of the most memory that each stage holds at once on one thread, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Memory {
    /// Making the keys, and storing them.
    pub keygen: u64,
    /// Loading the keys, and encrypting the largest operand from its table.
    pub encrypt: u64,
    /// Preparing the plain operands from their tables, and one evaluation with its keys, its inputs
    /// and its result.
    pub eval: u64,
    /// Loading the keys, and decrypting the result into a table.
    pub decrypt: u64,
    /// One client's public keys, for as long as a server has them loaded. That is several times their file.
    pub loaded_keys: u64,
    /// All stages in one process that has the operands' tables already, and checks the result.
    pub all: u64,
}

/// An encrypted operand or the result, in bytes.
struct Held {
    table: u64,
    stored: u64,
}

impl Plan {
    /// Estimates each stage's memory, for [row-wise](Self::is_row_wise) tables with this many `rows`
    /// at a time. `None` stands for the declared rows.
    pub fn memory(&self, rows: Option<usize>) -> Result<Memory> {
        let (inputs, result) = self.held(rows)?;
        let expansion = if self.scheme().is_additive() {
            POINT_EXPANSION
        } else {
            1
        };
        let inputs_loaded: u64 = inputs.iter().map(|input| expansion * input.stored).sum();
        let result_loaded = expansion * result.stored;
        let largest_input = inputs
            .iter()
            .map(|input| 2 * input.table + expansion * input.stored);

        let key_file = self.sizes().keys;
        let loaded_keys = KEY_EXPANSION * key_file;
        let key_blocks = self.family().key_blocks(&self.program().keys)?;
        // Keys are read and written a block at a time, and most families have only one.
        let key_buffer = container::file_bytes(1, key_blocks.into_iter().max().unwrap_or(0));
        let public_keys = loaded_keys + key_buffer;
        let secret_key = if self.family().streams_keys() {
            // A secret and its working space have no more polynomials than the largest public key.
            KEY_EXPANSION * key_buffer
        } else {
            public_keys
        };
        let sender_keys = if self.source().statement.public_encryption {
            public_keys
        } else {
            secret_key
        };
        let server = self.program().memory();
        let evaluation = server + inputs_loaded + result_loaded;
        Ok(Memory {
            keygen: public_keys + key_buffer,
            encrypt: sender_keys + self.program().client_bytes() + largest_input.max().unwrap_or(0),
            eval: key_buffer + self.source().plain_bytes() + evaluation,
            decrypt: secret_key + result_loaded + 2 * result.table,
            loaded_keys,
            all: evaluation + 3 * result.table,
        })
    }

    /// The size of the largest key bundle, ciphertext or row block at the declared shapes.
    #[doc(hidden)]
    pub fn largest_file(&self) -> Result<u64> {
        let declared = self.source().targets[0].shape.first().copied().unwrap_or(1);
        let (inputs, result) = self.held(Some(declared.min(self.block_rows()?)))?;
        let stored = inputs.iter().chain([&result]).map(|held| held.stored);
        Ok(stored.fold(self.sizes().keys, u64::max))
    }

    /// Each encrypted operand, and all results together.
    fn held(&self, rows: Option<usize>) -> Result<(Vec<Held>, Held)> {
        let source = self.source();
        let program = self.program();
        let held = |mut description: Description, value: usize, is_row_wise: bool| -> Result<_> {
            let shape = &mut description.shape;
            if let Some(rows) = rows.filter(|_| is_row_wise && !self.uses_kept_data()) {
                shape[0] = rows;
            }
            let blocks = self.kept_blocks(value);
            Ok(Held {
                table: 8 * limits::entries(shape) / blocks,
                stored: self.stored_bytes(&description)? / blocks,
            })
        };
        let mut inputs = Vec::new();
        let mut any_row_wise = false;
        for (slot, input) in program.inputs.iter().enumerate() {
            let operand = source.operand(input.map.operand);
            let is_row_wise = self.is_row_wise(&operand.name);
            any_row_wise |= is_row_wise;
            inputs.push(held(
                self.describe(Some(&operand.name), &operand.bounds.shape),
                slot,
                is_row_wise,
            )?);
        }
        let mut results = Held {
            table: 0,
            stored: 0,
        };
        for (index, (target, result)) in source.targets.iter().zip(&program.results).enumerate() {
            let own = held(
                Description::of_reply(index, self.replies(), &target.shape),
                result.value,
                any_row_wise,
            )?;
            results.table += own.table;
            results.stored += own.stored;
        }
        Ok((inputs, results))
    }

    /// The blocks of kept rows that an input or a result is held in, one at a time.
    fn kept_blocks(&self, value: usize) -> u64 {
        let is_held_whole =
            value >= self.program().inputs.len() && !self.keeps_results() && !self.streams_reply();
        let cut = self.program().cut_of(value).filter(|_| !is_held_whole);
        cut.map_or(1, |cut| {
            cut.parts.iter().sum::<usize>().div_ceil(cut.block_rows) as u64
        })
    }
}
