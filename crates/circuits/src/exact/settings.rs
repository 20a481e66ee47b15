//! The choices in a bootstrap.

use cipherblas_rlwe_matmul::diagonal::{KeyStrategy, Options, Packing, Trace};

use super::Extraction;

/// Which kind of bootstrap to prepare, and by which methods.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Settings {
    pub(super) packing: Packing,
    pub(super) extraction: Extraction,
    pub(super) maps: Options,
}

impl Settings {
    /// Chen and Han's thin bootstrap, for one integer in each slot. It takes one digit extraction.
    pub fn thin() -> Self {
        Self {
            packing: Packing::Thin,
            extraction: Extraction::Shortest,
            maps: Options::default(),
        }
    }

    /// The fully packed bootstrap, which keeps all d coordinates of each slot. It takes d digit extractions.
    pub fn packed() -> Self {
        Self {
            packing: Packing::Full,
            ..Self::thin()
        }
    }

    /// The method of digit extraction. The default is [`Extraction::Shortest`].
    pub fn extraction(self, extraction: Extraction) -> Self {
        Self { extraction, ..self }
    }

    /// How the linear maps are compiled. The bootstrap sets their level and scale itself.
    ///
    /// The trace follows their keys: it is hoisted under full keys, doubles under baby steps and giant steps, and has
    /// two keys under minimal ones.
    pub fn maps(self, maps: Options) -> Self {
        Self { maps, ..self }
    }

    pub(super) fn trace(&self) -> Trace {
        match self.maps.keys {
            KeyStrategy::Full => Trace::Hoisted,
            KeyStrategy::Minimal => Trace::MinimalKeys,
            _ => Trace::Doubling,
        }
    }
}
