//! The supports of all maps of a network, and their diagonals in each geometry.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use cipherblas_base::Result;
use cipherblas_formula::graph::Graph;
use cipherblas_ir::Stagger;

use super::bands::{Bands, Cut, Pattern};
use super::layers::{Kind, Layer, Layers};
use super::support::Support;
use crate::family::real::Geometry;

/// One layer that a map reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Link {
    /// The layer of the map.
    pub map: usize,
    /// The place among those that it reads.
    pub read: usize,
    /// That of the layer, if it is an input that has one.
    pub stagger: Option<Stagger>,
}

pub struct Wiring {
    /// For each layer, one for each that it reads. Only a map has any.
    pub supports: Vec<Vec<Support>>,
    /// The planner asks for the same diagonals many times.
    known: Mutex<HashMap<(Link, Geometry), Known>>,
}

struct Known {
    pattern: Pattern,
    /// By the baby steps and the cut.
    bands: HashMap<(usize, Cut), Option<Arc<Bands>>>,
}

impl Wiring {
    /// # Errors
    ///
    /// It refuses a map with too many weights.
    pub fn new(graph: &Graph, layers: &Layers) -> Result<Self> {
        let of_layer = |layer: &Layer| match &layer.kind {
            Kind::Map(map) => layers.supports(graph, map, &layer.placement),
            _ => Ok(Vec::new()),
        };
        Ok(Self {
            supports: layers.all.iter().map(of_layer).collect::<Result<_>>()?,
            known: Mutex::default(),
        })
    }

    fn with_known<T>(
        &self,
        link: Link,
        geometry: Geometry,
        read: impl FnOnce(&mut Known) -> T,
    ) -> T {
        let mut known = self.known.lock().expect("no holder panics");
        read(known.entry((link, geometry)).or_insert_with(|| Known {
            pattern: Pattern::new(geometry, &self.supports[link.map][link.read], link.stagger),
            bands: HashMap::new(),
        }))
    }

    /// The largest power of two that divides the offset of each diagonal of a `link`.
    pub fn unit(&self, link: Link, geometry: Geometry) -> usize {
        self.with_known(link, geometry, |known| known.pattern.unit())
    }

    /// `None` if the baby steps of the `link` cannot span this many slots.
    pub fn bands(
        &self,
        link: Link,
        geometry: Geometry,
        babies: usize,
        cut: Cut,
    ) -> Option<Arc<Bands>> {
        self.with_known(link, geometry, |Known { pattern, bands }| {
            bands
                .entry((babies, cut))
                .or_insert_with(|| Bands::new(pattern, babies, cut).map(Arc::new))
                .clone()
        })
    }
}
