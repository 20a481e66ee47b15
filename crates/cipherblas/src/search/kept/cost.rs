//! Estimated seconds and memory for ops on kept data.

use cipherblas_formula::graph::volume;
use cipherblas_ir::{KeptBits, ValueId};
use cipherblas_program::operation::Operation;
use cipherblas_program::ops::tables::load::Load;
use cipherblas_program::ops::tables::multiply::Multiply;
use cipherblas_program::ops::tables::multiply_plain::MultiplyPlain;
use cipherblas_program::ops::tables::pack::{Pack, Spread};
use cipherblas_program::value::{Cut, Table};

use super::program::Program;
use crate::search::prices::{Prices, Widths};
use crate::search::rates::Rates;

fn blocks(table: &Table) -> f64 {
    table.home.cut().map_or(1, Cut::count) as f64
}

impl Program<'_> {
    fn prices(&self, table: &Table, kept: KeptBits, rates: Rates) -> Prices {
        let params = &self.ring.params;
        let widths = Widths {
            limbs: self.ring.limbs() - table.depth,
            prime: params.chain()[0].ilog2() + 1,
            specials: params.special().len(),
            special_bits: params.special().iter().map(|prime| prime.ilog2() + 1).sum(),
            kept,
            sanitising: self.ring.defences.sanitising,
        };
        Prices::new(params.degree(), rates, widths, false, true)
    }

    /// The ops, and sending the `results` with these bits.
    pub(super) fn seconds(
        &self,
        inputs: usize,
        results: &[ValueId],
        kept: KeptBits,
        rates: Rates,
    ) -> f64 {
        let of_op = |(value, op): (ValueId, &cipherblas_ir::Op)| {
            let table = self.checker.type_of(value).ok()?.table().ok()?;
            let price = self.prices(table, kept, rates);
            let count = table.ciphertexts() * blocks(table);
            let args = op
                .args
                .iter()
                .filter(|&&arg| arg >= inputs)
                .map(|&arg| self.table(arg));
            let node = &self.source.graph[table.node];
            // A sum over rows has a term for each block, and not for each row.
            let summed_rows = args
                .clone()
                .find_map(|arg| arg.home.cut())
                .filter(|_| table.home.cut().is_none());
            let rows_in_a_term = summed_rows.map_or(1.0, |cut| {
                cut.parts.iter().sum::<usize>() as f64 / cut.count() as f64
            });
            let terms = (volume(&node.lens, node.summed()) / rows_in_a_term).max(1.0);
            Some(match &op.kind[..] {
                Load::NAME => count * 4.0 * price.transform,
                Multiply::NAME => count * (terms * 4.0 * price.term + price.giant),
                MultiplyPlain::NAME => count * terms * 2.0 * price.term,
                Pack::NAME => args.map(Table::ciphertexts).sum::<f64>() * price.giant,
                Spread::NAME => count * f64::from(self.ring.params.degree().ilog2()) * price.giant,
                _ => count * 4.0 * price.pass,
            })
        };
        let sending = results.iter().map(|&value| self.table(value));
        let sending = sending.map(|table| {
            table.ciphertexts() * blocks(table) * self.prices(table, kept, rates).output
        });
        (inputs..)
            .zip(&self.ops)
            .filter_map(of_op)
            .chain(sending)
            .sum()
    }
}
