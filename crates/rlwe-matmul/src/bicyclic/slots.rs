//! Slots in the clear: what is encrypted, and what the plain model computes on.

use std::fmt;
use std::sync::Arc;

use cipherblas_base::{Error, Result};
use cipherblas_rlwe::slots::{Engine, Layout, Plaintext};
use zeroize::Zeroizing;

/// One cycle of ℓ slots, each with two *lanes* that rotate together: the real and the imaginary
/// part under CKKS, and the two rows under BFV.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cycle {
    slots: usize,
    complex: bool,
}

impl Cycle {
    /// Complex slots, as in a ring of degree 2·`slots`.
    pub fn ckks(slots: usize) -> Result<Self> {
        if slots.is_power_of_two() && slots <= 1 << 15 {
            Ok(Self {
                slots,
                complex: true,
            })
        } else {
            Err(Error::Invalid(format!(
                "the slots of a cycle are a power of two up to 32768, and {slots} is not"
            )))
        }
    }

    /// Two rows of `slots` integers.
    pub fn bfv(slots: usize) -> Result<Self> {
        Ok(Self {
            complex: false,
            ..Self::ckks(slots)?
        })
    }

    /// The slots of `engine`. Under BFV, the plaintext modulus must be 1 modulo 2N.
    pub fn of(engine: &Engine) -> Result<Self> {
        let degree = engine.params().degree();
        match engine.plain_modulus() {
            None => Self::ckks(degree / 2),
            Some(_) if engine.hypercube().coordinates() == 1 => Self::bfv(degree / 2),
            Some(plain) => Err(Error::Invalid(format!(
                "matrix products need a plaintext modulus that is 1 modulo {}, and {plain} is not",
                2 * degree
            ))),
        }
    }

    /// ℓ.
    pub fn slots(self) -> usize {
        self.slots
    }

    pub(super) fn is_complex(self) -> bool {
        self.complex
    }

    /// The left rotation from 0 to ℓ - 1 that equals this one.
    pub(super) fn wrap(self, steps: isize) -> usize {
        steps.rem_euclid(self.slots as isize) as usize
    }

    pub(super) fn check_same(self, other: Self) -> Result<()> {
        if self != other {
            return Err(Error::Mismatch(format!(
                "{other:?} was given where {self:?} is in use"
            )));
        }
        Ok(())
    }

    fn coordinate(self, slot: usize, lane: usize) -> usize {
        if self.complex {
            2 * slot + lane
        } else {
            lane * self.slots + slot
        }
    }
}

/// That of all vectors that the algorithms work on. A [`Matrix`](super::Matrix) knows where its entries lie.
pub(super) fn layout() -> Layout {
    Layout::tile("a bicyclic algorithm", true, true)
}

/// The numbers in one cycle. Clones share them, and they are wiped on drop.
#[derive(Clone)]
pub struct Slots {
    pub(super) cycle: Cycle,
    values: Arc<Zeroizing<Vec<[f64; 2]>>>,
    /// The products and masks on the longest path that led here.
    pub(super) depth: usize,
    /// It is 1 if the slots were made real, whatever their values, and else 2.
    pub(super) parts: usize,
}

impl Slots {
    /// Slot s takes its two lanes from `lanes(s)`. The slots are visited in order.
    pub fn from_fn(cycle: Cycle, lanes: impl FnMut(usize) -> [f64; 2]) -> Self {
        let values = Zeroizing::new((0..cycle.slots).map(lanes).collect());
        Self {
            cycle,
            values: Arc::new(values),
            depth: 0,
            parts: 2,
        }
    }

    /// Every slot's lanes.
    pub fn values(&self) -> &[[f64; 2]] {
        &self.values
    }

    /// The plaintext with these slots. Under BFV the scale is 1.
    pub fn encode(&self, engine: &Engine, scale: f64) -> Result<Plaintext> {
        Cycle::of(engine)?.check_same(self.cycle)?;
        let mut coordinates = Zeroizing::new(vec![0.0; 2 * self.cycle.slots]);
        for (slot, &[first, second]) in self.values.iter().enumerate() {
            coordinates[self.cycle.coordinate(slot, 0)] = first;
            coordinates[self.cycle.coordinate(slot, 1)] = second;
        }
        engine.encode_as(&coordinates, scale, layout(), self.parts)
    }

    /// Reverses [`encode`](Self::encode).
    pub fn decode(plain: &Plaintext) -> Result<Self> {
        let cycle = Cycle::of(plain.engine())?;
        plain.check_layout(&layout())?;
        let coordinates = Zeroizing::new(plain.coordinates());
        Ok(Self::from_fn(cycle, |slot| {
            [0, 1].map(|lane| coordinates[cycle.coordinate(slot, lane)])
        }))
    }

    /// Slots that multiply both lanes of another by one number: real under CKKS, and in both rows
    /// under BFV.
    pub(super) fn shared(cycle: Cycle, mut value: impl FnMut(usize) -> f64) -> Self {
        let slots = Self::from_fn(cycle, |slot| {
            let value = value(slot);
            [value, if cycle.complex { 0.0 } else { value }]
        });
        Self { parts: 1, ..slots }
    }

    /// One in these slots, and zero in the others.
    pub(super) fn mask(cycle: Cycle, chosen: &[usize]) -> Self {
        let mut ones = vec![0.0; cycle.slots];
        chosen.iter().for_each(|&slot| ones[slot] = 1.0);
        Self::shared(cycle, |slot| ones[slot])
    }
}

impl fmt::Debug for Slots {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Slots")
            .field("cycle", &self.cycle)
            .finish_non_exhaustive()
    }
}
