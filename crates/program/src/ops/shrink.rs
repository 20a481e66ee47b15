//! Keeps only the top bits of a result's coefficients, which makes it a reply.

use cipherblas_base::{Result, parallel};
use cipherblas_ir::{KeptBits, Layout};
use cipherblas_rlwe::defence::Defences;
use cipherblas_rlwe::readout::Noise;
use cipherblas_rlwe::slots::Format;
use serde::{Deserialize, Serialize};

use crate::family::slots::Grid;
use crate::operation::Site;
use crate::operation::{Evaluation, Operation, Outcome, Prepare, Run, Setup, arguments, require};
use crate::value::{Live, Matrix, Produced, Reply, Type, Watching, overflow};

#[derive(Serialize, Deserialize)]
pub struct Shrink(pub KeptBits);

impl Shrink {
    /// The noise of `matrix` once it is shrunk and decrypted, and the width of its blur if it has one.
    fn decrypted(&self, matrix: &Matrix) -> Option<(Noise, Option<f64>)> {
        let noise = matrix.readout.shrunk(matrix.noise, self.0.into())?;
        let Some(budget) = matrix.defences.budget else {
            return Some((noise, None));
        };
        let (blurred, width) = matrix.readout.blurred(noise, budget);
        Some((blurred, Some(width)))
    }

    /// The bound on the decrypted entries of `matrix` once it is shrunk, if nothing wraps around.
    pub fn error(&self, matrix: &Matrix) -> Option<f64> {
        matrix.readout.bound(self.decrypted(matrix)?.0)
    }
}

impl Operation for Shrink {
    const NAME: &'static str = "shrink";

    fn check(self, site: &Site, args: &[&Type]) -> Result<Outcome> {
        let [matrix] = arguments(args)?;
        let matrix = matrix.matrix()?;
        let bits: [u32; 2] = self.0.into();
        require(
            site.ring.is_none()
                || bits
                    .iter()
                    .all(|bits| (1..=KeptBits::WIDEST.mask).contains(bits)),
        )?;
        // The planner offers no op whose noise could wrap around. But a stored plan with a very wide
        // tolerance may have left room only for an older, smaller bound, and it must still open.
        let of_any_value = matrix.readout.bound_of_any_value(matrix.noise);
        let is_bare = matrix.defences == Defences::default();
        let error = self.error(matrix).or(of_any_value.filter(|_| is_bare));
        let layout = matrix.layout.clone().keeping(self.0);
        let reply = Reply {
            meaning: matrix.meaning.clone(),
            layout: layout.clone(),
            error: error.ok_or_else(overflow)?,
            is_sanitised: matrix.is_sanitised,
            blur: self.decrypted(matrix).and_then(|(_, blur)| blur),
            is_noisy: !matrix.readout.is_exact(),
            kept: None,
            watching: Watching::default(),
        };
        let mut outcome = Outcome::new(Type::Reply(reply), Shrinking(layout));
        outcome.note.detail = self.0.to_string();
        Ok(outcome)
    }
}

/// It has the layout of the reply.
struct Shrinking(Layout);

impl Prepare for Shrinking {
    fn prepare(&self, setup: &mut Setup) -> Result<Box<dyn Run>> {
        Ok(match self.0 {
            Layout::Coefficients { .. } => Box::new(AlreadyShrunk),
            _ => Box::new(Writer(Grid::of_result(setup.engine(), &self.0)?.1)),
        })
    }
}

/// Modulo a power of two, each op writes [only the bits that its reader keeps](Setup::reader_keeps).
struct AlreadyShrunk;

impl Run for AlreadyShrunk {
    fn run<'a>(&'a self, mut args: Vec<Live>, _: Evaluation<'a>) -> Result<Produced<'a>> {
        Ok(args.swap_remove(0).into())
    }
}

struct Writer(Format);

impl Run for Writer {
    fn run<'a>(&'a self, args: Vec<Live>, _: Evaluation<'a>) -> Result<Produced<'a>> {
        let ciphertexts = args[0].blocks().iter().flat_map(|block| &block.ciphertexts);
        let stored = parallel::try_map(ciphertexts, |own| own.ciphertext()?.to_bytes(self.0))?;
        Ok(Live::Shrunk(stored).into())
    }
}
