//! Checks the op, and runs it modulo a power of two.

use std::sync::Arc;

use cipherblas_base::{Error, Result};
use cipherblas_ir::{KeptBits, Key, Layout};
use cipherblas_rlwe::defence::Sanitising;
use cipherblas_rlwe::readout::Refresh;
use serde::{Deserialize, Serialize};

use super::blocks::Sanitiser;
use crate::family::downcast;
use crate::family::rlwe::{self, Lines};
use crate::operation::{
    Evaluation, Operation, Outcome, Prepare, Run, Setup, Site, arguments, require,
};
use crate::value::{Live, Matrix, Produced, Type, mistyped};

/// It has no settings. The checker derives every width from the noise of its argument.
#[derive(Serialize, Deserialize)]
pub struct Sanitise;

impl Operation for Sanitise {
    const NAME: &'static str = "sanitise";

    fn check(self, _: &Site, args: &[&Type]) -> Result<Outcome> {
        let [matrix] = arguments(args)?;
        let matrix = matrix.matrix()?;
        require(!matrix.is_sanitised)?;
        // A product checks that it can be sanitised only where the statement asks for that.
        let (noise, refresh) = match matrix.defences.sanitising.ok_or_else(mistyped)? {
            Sanitising::Refresh { secrets } => {
                let (noise, widths) = matrix.readout.refreshed(matrix.noise, secrets);
                (noise, Some(widths))
            }
            Sanitising::Flood { values } => {
                let noise = matrix.readout.flooded(matrix.noise, values);
                let too_wide = || Error::Invalid("a flood cannot hide a result's noise".into());
                (noise.ok_or_else(too_wide)?, None)
            }
        };
        let sanitised = Matrix {
            noise,
            is_sanitised: true,
            ..matrix.clone()
        };
        let checked = CheckedSanitise {
            layout: matrix.layout.clone(),
            target: matrix.meaning.target,
            refresh,
        };
        let mut outcome = Outcome::new(Type::Matrix(sanitised), checked);
        // A request with secrets of its own brings their key along.
        if !matrix.layout.secrets().has_zero_keys() {
            outcome.keys.push(Key::Encryption);
        }
        Ok(outcome)
    }
}

struct CheckedSanitise {
    layout: Layout,
    target: usize,
    /// `None` for a flood.
    refresh: Option<Refresh>,
}

impl Prepare for CheckedSanitise {
    fn prepare(&self, setup: &mut Setup) -> Result<Box<dyn Run>> {
        let refresh = self.refresh;
        Ok(match self.layout {
            Layout::Coefficients { kept_bits, .. } => Box::new(LineSanitiser {
                kept_bits: setup.reader_keeps.unwrap_or(kept_bits),
                refresh,
            }),
            _ => Box::new(Sanitiser::new(
                setup.engine(),
                &self.layout,
                self.target,
                refresh,
            )?),
        })
    }
}

/// Modulo a power of two, a body has no coefficients but the entries, so nothing is left to clear.
struct LineSanitiser {
    kept_bits: KeptBits,
    refresh: Option<Refresh>,
}

impl Run for LineSanitiser {
    fn run<'a>(&'a self, args: Vec<Live>, at: Evaluation<'a>) -> Result<Produced<'a>> {
        let lines: &Lines = downcast(args[0].stored());
        let key = rlwe::encryption_key(at.keys);
        let width = self.refresh.map(|widths| widths.error_width);
        let sanitised = lines.sanitised(key, width, self.kept_bits, at.progress);
        Ok(Live::Stored(Arc::new(sanitised?)).into())
    }
}
