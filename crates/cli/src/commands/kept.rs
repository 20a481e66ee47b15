//! The part of `eval` that is particular to kept data.

use anyhow::{Result, ensure};
use cipherblas::{Kept, Plan, PublicKeys, Server, Share};

use super::headers::{self, Header};
use super::stages;
use crate::args::Named;
use crate::console::with_bar;
use crate::files::open_kept;
use crate::output::Output;

/// Each file that is given, with its argument.
pub struct KeptOperands<'a>(Vec<(&'a Named, Kept)>);

impl<'a> KeptOperands<'a> {
    pub fn open(arguments: &'a [Named]) -> Result<Self> {
        arguments
            .iter()
            .map(|named| Ok((named, open_kept(&named.value)?)))
            .collect::<Result<_>>()
            .map(Self)
    }

    /// Whether this argument is a running total.
    pub fn is_total(&self, argument: &Named) -> bool {
        self.0.iter().any(|(named, kept)| {
            named.value == argument.value && kept.parts() == 1 && kept.terms().is_some()
        })
    }

    /// The most that any operand has of what `count` counts in each of its files.
    fn most(&self, count: impl Fn(&Kept) -> u64) -> u64 {
        let of_operand = |name: &str| {
            self.0
                .iter()
                .filter(|(named, _)| named.name == name)
                .map(|(_, kept)| count(kept))
                .sum()
        };
        self.0
            .iter()
            .map(|(named, _)| of_operand(&named.name))
            .max()
            .unwrap_or(0)
    }

    pub fn rows(&self) -> Option<u64> {
        Some(self.most(Kept::rows))
    }

    pub fn blocks(&self) -> usize {
        self.most(|kept| kept.blocks() as u64) as usize
    }

    /// Evaluates into the `output`. The seconds include reading and writing.
    pub fn eval(
        &self,
        plan: &Plan,
        server: &Server,
        keys: &PublicKeys,
        share: Option<&Share>,
        unplanned: &[Header],
        output: &Output,
    ) -> Result<f64> {
        let operands = Vec::from_iter(self.0.iter().map(|(named, kept)| (&named.name[..], kept)));
        let partial = share.filter(|_| plan.sums_kept_rows());
        ensure!(
            partial.is_some() || share.is_none() || !plan.keeps_results(),
            "a kept result is not made in blocks; give each process its own parts, and leave out --blocks"
        );
        let mut seconds = 0.0;
        output.write(|writer| {
            ((), seconds) = with_bar("eval".into(), |progress| {
                let server = server.with_progress(progress);
                let mut names = None;
                match partial {
                    Some(share) => server.sum_blocks_to(keys, &operands, share, writer),
                    None if plan.keeps_results() => server.keep_to(keys, &operands, writer),
                    None => server.answer_blocks(keys, &operands, share, |replies| {
                        headers::write_replies(replies, unplanned, &mut names, writer)
                            .map_err(stages::as_library_error)
                    }),
                }
            })?;
            Ok(())
        })?;
        Ok(seconds)
    }
}
