//! The secret key, and the ways into and out of a ciphertext.

use std::fmt;

use cipherblas_base::{Entropy, Fingerprint, Keystream, Result};
use cipherblas_ring::rns::{Basis, Pair, Poly, Values};
use cipherblas_ring::sample::{Sampler, round_at_random};
use zeroize::Zeroizing;

use super::ciphertext::Ciphertext;
use super::noise::Noise;
use super::ring::{Ring, bits_of};
use super::stored::Format;
use crate::defence::Blur;
use crate::numbers::{Numbers, zeros};
use crate::slots::SecretKey;
use crate::ternary;
use crate::wide::{gaussian, wide_uniform};

/// A uniform ternary secret. It is wiped on drop and hidden from `Debug`.
pub struct Secret {
    ring: Ring,
    name: Fingerprint,
    coefficients: ternary::Coefficients,
    /// Modulo every prime.
    pub(super) values: Poly<Values>,
}

/// An encryption of zero, with which anyone can encrypt.
#[derive(Debug)]
pub struct ZeroKey {
    ring: Ring,
    pair: Ciphertext,
    bytes: Vec<u8>,
}

/// The pair with this `mask` whose phase under `secret` is `phase`.
pub(super) fn hidden(mut phase: Poly<Values>, mask: Poly<Values>, secret: &Poly<Values>) -> Pair {
    phase.add(-1.0, &mask.times(secret));
    [phase.with_secrecy(false), mask]
}

impl Ring {
    /// The element that has these secret `slots` times a `scale`, plus an error. No slot then passes `largest`.
    fn noisy_message(
        &self,
        basis: Basis,
        slots: &[f64],
        [scale, largest]: [f64; 2],
        entropy: &mut Entropy,
    ) -> Poly<Values> {
        let mut coefficients = self.encode(slots);
        round_at_random(scale, &mut coefficients);
        let mut message = self.error(basis, entropy);
        message.add(
            1.0,
            &Poly::from_integers(self.rns(), basis, &coefficients, bits_of(2.0 * largest))
                .with_secrecy(true),
        );
        message.into_values()
    }

    /// Adds to each slot of a `ciphertext` a Gaussian number with its own one of these `widths`.
    pub fn cover(&self, ciphertext: &mut Ciphertext, widths: &[f64], entropy: &mut Entropy) {
        let stream = &mut Keystream::for_noise(&entropy.seed(), 0);
        let mut sampler = Sampler::new(self.degree());
        let normals = sampler.normals(stream, self.degree());
        let slots = Numbers::new(
            normals
                .iter()
                .zip(widths)
                .map(|(normal, width)| normal * width)
                .collect(),
        );
        let mut coefficients = self.encode(&slots);
        round_at_random(1.0, &mut coefficients);
        let widest = widths.iter().fold(1.0, |most, width| width.max(most));
        let basis = ciphertext.0[0].basis();
        // No normal number reaches 2^4.
        let mut cover =
            Poly::from_integers(self.rns(), basis, &coefficients, bits_of(32.0 * widest))
                .with_secrecy(true);
        // A float has no low bits to hide those of the phase with.
        cover.add(
            1.0,
            &wide_uniform(
                self.rns(),
                basis,
                bits_of(widest).saturating_sub(Self::COVER_BITS),
                |_| true,
                stream,
            ),
        );
        ciphertext.add_plain(&cover.into_values());
    }

    /// A cover is random to this many bits below its widest deviation, and has uniform bits below those.
    pub const COVER_BITS: u32 = 58;
}

impl Secret {
    /// Draws a new key.
    pub fn generate(ring: &Ring, entropy: &mut Entropy) -> Self {
        Self::new(
            ring,
            Fingerprint::from_bytes(*entropy.seed()),
            ternary::draw(ring.degree(), entropy),
        )
    }

    /// The secret in this `ring` that belongs to one of the usual ring. It is as good as a new one to anyone who has not that.
    pub fn derived(ring: &Ring, origin: &SecretKey) -> Self {
        Self::new(
            ring,
            origin.fingerprint(),
            ternary::for_real_ring(&origin.to_bytes()),
        )
    }

    fn new(ring: &Ring, name: Fingerprint, coefficients: ternary::Coefficients) -> Self {
        let basis = Basis::of(0..ring.limbs() + ring.params().special().len());
        Self {
            ring: ring.clone(),
            name,
            values: ring.ternary(basis, &coefficients),
            coefficients,
        }
    }

    /// Reverses [`to_bytes`](Self::to_bytes).
    pub fn from_bytes(ring: &Ring, name: Fingerprint, bytes: &[u8]) -> Result<Self> {
        Ok(Self::new(
            ring,
            name,
            ternary::from_bytes(ring.degree(), bytes)?,
        ))
    }

    /// The coefficients, one signed byte each.
    pub fn to_bytes(&self) -> Zeroizing<Vec<u8>> {
        ternary::to_bytes(&self.coefficients)
    }

    /// A random public name, which says nothing about the secret.
    pub fn name(&self) -> Fingerprint {
        self.name
    }

    /// The ring that it belongs to.
    pub fn ring(&self) -> &Ring {
        &self.ring
    }

    /// Encrypts `slots` under this many `limbs`, in [`Format::Seeded`]. The `sizes` are the scale, and a public bound on a
    /// slot times that.
    pub fn encrypt(
        &self,
        limbs: usize,
        slots: &[f64],
        sizes: [f64; 2],
        entropy: &mut Entropy,
    ) -> Vec<u8> {
        let basis = Basis::of(0..limbs);
        let seed = *entropy.seed();
        let phase = self.ring.noisy_message(basis, slots, sizes, entropy);
        let [body, _] = hidden(
            phase,
            self.ring.mask(basis, &seed, 0).into_values(),
            &self.values,
        );
        let mut bytes = seed.to_vec();
        body.into_coefficients().write(&mut bytes);
        bytes
    }

    /// The slots of a `ciphertext`, with a `blur` added to its phase, and not divided by any scale.
    pub fn decrypt(&self, ciphertext: &Ciphertext, blur: Option<&Blur>) -> Zeroizing<Vec<f64>> {
        let mut phase = ciphertext.0[1].times(&self.values);
        phase.add(1.0, &ciphertext.0[0]);
        let mut phase = phase.into_coefficients();
        if let Some(blur) = blur {
            phase.add(
                1.0,
                &gaussian(
                    self.ring.rns(),
                    phase.basis(),
                    blur.width,
                    &mut blur.stream(0),
                ),
            );
        }
        let mut coefficients = zeros(self.ring.degree());
        phase.into_mixed_radix().to_floats(&mut coefficients);
        self.ring.decode(&coefficients)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secret")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}

impl ZeroKey {
    /// A key for up to this many `limbs`.
    pub fn generate(secret: &Secret, limbs: usize, entropy: &mut Entropy) -> Self {
        let bytes = secret.encrypt(limbs, &vec![0.0; secret.ring.degree()], [1.0; 2], entropy);
        Self::read(&secret.ring, limbs, &bytes).expect("it has just been written")
    }

    /// It is stored as a ciphertext in [`Format::Seeded`].
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Reverses [`as_bytes`](Self::as_bytes).
    pub fn read(ring: &Ring, limbs: usize, bytes: &[u8]) -> Result<Self> {
        Ok(Self {
            ring: ring.clone(),
            pair: ring.read([limbs; 2], Format::Seeded, bytes)?,
            bytes: bytes.into(),
        })
    }

    /// A fresh ternary multiple of the key, plus this `message` and an error in the mask.
    fn blinded(&self, message: Poly<Values>, entropy: &mut Entropy) -> Ciphertext {
        let ring = &self.ring;
        let basis = message.basis();
        let blinding = ring.ternary(basis, &ternary::draw(ring.degree(), entropy));
        let starts = [message, ring.error(basis, entropy).into_values()];
        let part = |(start, own)| {
            Poly::sum_of_products(ring.rns(), basis, Some(start), [[own, &blinding]])
        };
        Ciphertext(starts.iter().zip(&self.pair.0).map(part).collect())
    }

    /// Encrypts as [`Secret::encrypt`] does, but in [`Format::Whole`].
    pub fn encrypt(
        &self,
        limbs: usize,
        slots: &[f64],
        sizes: [f64; 2],
        entropy: &mut Entropy,
    ) -> Vec<u8> {
        let message = self
            .ring
            .noisy_message(Basis::of(0..limbs), slots, sizes, entropy);
        let mut bytes = Vec::new();
        self.blinded(message, entropy)
            .0
            .into_iter()
            .rev()
            .for_each(|part| part.into_coefficients().write(&mut bytes));
        bytes
    }

    /// Gives a `ciphertext` a fresh mask, with an error so wide that its phase shows nothing of that.
    pub fn refresh(&self, ciphertext: &mut Ciphertext, entropy: &mut Entropy) {
        let stream = &mut Keystream::for_noise(&entropy.seed(), 0);
        let error = gaussian(
            self.ring.rns(),
            ciphertext.0[0].basis(),
            Noise(self.ring.degree()).hint_width(),
            stream,
        );
        ciphertext.add(&self.blinded(error.into_values(), entropy));
    }
}
