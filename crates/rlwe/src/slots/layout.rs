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
    /// Each slot is one integer, and its other coordinates are zero. Such values also serve as plain slots.
    Thin,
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

    /// Refuses this layout unless it serves as the `needed` one.
    #[doc(hidden)]
    pub fn check_is(&self, needed: &Self) -> Result<()> {
        match (self, needed) {
            _ if self == needed => return Ok(()),
            (Self::Thin, Self::Slots) => return Ok(()),
            (Self::Slots, Self::Thin) => {
                return Err(Error::Mismatch(
                    "these slots may hold more than one integer each, where thin slots are needed; encode every \
                     operand with `Engine::encode_thin`".into(),
                ));
            }
            _ => {}
        }
        Err(Error::Mismatch(format!(
            "mixed layouts: values lie in {self}, where {needed} are needed; encode, multiply and decode through one \
             tiling, or use `TiledMap`, whose results can be its inputs"
        )))
    }

    /// The layout of a sum or a product of values in this layout and in the `other`.
    pub(super) fn shared_with(&self, other: &Self) -> Result<Self> {
        if (self, other) == (&Self::Thin, &Self::Slots) {
            return Ok(Self::Slots);
        }
        other.check_is(self)?;
        Ok(self.clone())
    }

    pub(super) fn check_multiplies(&self) -> Result<()> {
        let multiplies = matches!(
            self,
            Self::Slots
                | Self::Thin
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
        let rotates = matches!(
            self,
            Self::Slots | Self::Thin | Self::Tile { rotates: true, .. }
        );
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
            Self::Thin => f.write_str("thin slots"),
            Self::Coefficients => f.write_str("coefficients"),
            Self::Tile { name, .. } => write!(f, "tiles of {}", name.escape_debug()),
        }
    }
}
