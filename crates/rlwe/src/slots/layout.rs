use std::borrow::Cow;
use std::fmt;

use cipherblas_base::{Error, Result};
use serde::{Deserialize, Serialize};

/// Where the entries of a plaintext or a ciphertext lie. Operands of different layouts are refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Layout {
    /// Each slot is one entry.
    Slots,
    /// Each coefficient is one entry.
    Coefficients,
    /// A part of a matrix, as one of the matrix algorithms arranges it. Some slots may hold no entry.
    #[non_exhaustive]
    Tile {
        /// It tells this arrangement from all others.
        name: Cow<'static, str>,
        /// Whether the product of two such tiles holds the products of their entries.
        multiplies: bool,
        /// Whether a rotation gives another such tile.
        rotates: bool,
    },
}

impl Layout {
    #[doc(hidden)]
    pub fn tile(name: impl Into<Cow<'static, str>>, multiplies: bool, rotates: bool) -> Self {
        Self::Tile {
            name: name.into(),
            multiplies,
            rotates,
        }
    }

    /// Refuses this layout unless it is the `needed` one.
    #[doc(hidden)]
    pub fn check_is(&self, needed: &Self) -> Result<()> {
        if self == needed {
            return Ok(());
        }
        Err(Error::Mismatch(format!(
            "mixed layouts: values lie in {self}, where {needed} are needed; encode, multiply and decode through one \
             tiling, or use `TiledMap`, whose results can be its inputs"
        )))
    }

    pub(super) fn check_multiplies(&self) -> Result<()> {
        let multiplies = matches!(
            self,
            Self::Slots
                | Self::Tile {
                    multiplies: true,
                    ..
                }
        );
        multiplies
            .then_some(())
            .ok_or_else(|| self.refusal("work slot by slot"))
    }

    pub(super) fn check_rotates(&self) -> Result<()> {
        let rotates = matches!(self, Self::Slots | Self::Tile { rotates: true, .. });
        rotates
            .then_some(())
            .ok_or_else(|| self.refusal("a rotation"))
    }

    fn refusal(&self, operation: &str) -> Error {
        Error::Mismatch(format!(
            "these values lie in {self}, so {operation} would mix them up; encode them with `Engine::encode`, or call \
             `Ciphertext::unchecked` if you mean that"
        ))
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Slots => f.write_str("plain slots"),
            Self::Coefficients => f.write_str("coefficients"),
            Self::Tile { name, .. } => write!(f, "tiles of {}", name.escape_debug()),
        }
    }
}
