//! The two procedures of section 8 of the paper, on ciphertexts.

use std::io::Read;
use std::sync::Arc;

use cipherblas_base::{Entropy, Error, Result, parallel};
use cipherblas_rlwe::slots::{Ciphertext, Engine, EvaluationKeys, KeyList, Layout, SecretKey};
use cipherblas_rlwe_matmul::diagonal::{LinearMap, Options, Packing, Trace};

use super::estimate::{Estimate, Step};
use super::maps::{basis_exponents, root_power};
use super::noise::Noise;
use super::tracked::Tracked;
use super::{BootstrapKeys, Settings};

/// A bootstrap that is ready for ciphertexts of one engine, under any key. Clones share its constants.
#[derive(Clone, Debug)]
pub struct Bootstrapper(Arc<Circuit>);

/// A kind of work in a bootstrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The maps between slots and coefficients, with the traces, the unpacking and the repacking.
    Linear,
    /// The modulus switch and the inner product.
    Raise,
    /// Digit extraction.
    Extraction,
}

#[derive(Debug)]
struct Circuit {
    engine: Engine,
    estimate: Estimate,
    to_slots: Maps,
    to_coefficients: Maps,
    trace: Trace,
}

/// Linear maps in a row, each with the level at which it runs.
#[derive(Debug)]
struct Maps(Vec<(LinearMap, usize)>);

impl Maps {
    fn compile(engine: &Engine, steps: &[Step], options: &Options) -> Result<Self> {
        let compile = |step: &Step| {
            let mut options = *options;
            options.level = Some(step.level);
            options.scale = None;
            Ok((step.factor.compile(engine, &options)?, step.level))
        };
        steps.iter().map(compile).collect::<Result<_>>().map(Self)
    }

    fn keys(&self) -> KeyList {
        let schedules = self.0.iter().map(|(map, _)| map.schedule());
        KeyList::new(schedules.flat_map(|schedule| schedule.automorphisms()))
    }

    fn apply(&self, input: Ciphertext, keys: &EvaluationKeys) -> Result<Ciphertext> {
        self.0.iter().try_fold(input, |value, (map, level)| {
            map.apply(&value.switch_to_level(value.level().min(*level))?, keys)
        })
    }
}

impl Bootstrapper {
    /// Checks that `engine` can bootstrap, and compiles the linear maps on the current rayon pool.
    ///
    /// # Errors
    ///
    /// Each names the condition that fails. [`Error::Invalid`] is for an engine that is under CKKS, is unchecked, has no
    /// special prime, or would make the sparse secret insecure. [`Error::Limit`] is for too many slots, too high a
    /// degree in digit extraction, too narrow a lowest prime, or a chain with no room for a product.
    pub fn new(engine: &Engine, settings: &Settings) -> Result<Self> {
        let estimate = Estimate::new(engine, settings)?;
        let options = &settings.maps;
        Ok(Self(Arc::new(Circuit {
            engine: engine.clone(),
            to_slots: Maps::compile(&estimate.raise.wide, &estimate.to_slots, options)?,
            to_coefficients: Maps::compile(
                &engine.unchecked(),
                &estimate.to_coefficients,
                options,
            )?,
            trace: settings.trace(),
            estimate,
        })))
    }

    /// The products in a row that a result can take, and still be bootstrapped again. It is at least 1.
    pub fn products(&self) -> usize {
        self.0.estimate.products()
    }

    /// The [bits](Ciphertext::bits_left) that a ciphertext must have left to be bootstrapped.
    pub fn bits_needed(&self) -> f64 {
        self.0.estimate.bits_needed()
    }

    /// A bound on the probability that one bootstrap gives a wrong slot, under the library's model of noise. It is
    /// below 2^-40.
    pub fn failure_probability(&self) -> f64 {
        self.0.estimate.failure_probability()
    }

    /// The evaluation keys that a bootstrap uses.
    #[doc(hidden)]
    pub fn key_list(&self) -> KeyList {
        let circuit = &self.0;
        let maps = circuit.to_slots.keys().with(circuit.to_coefficients.keys());
        let trace = circuit.trace.keys(circuit.engine.hypercube());
        maps.with(trace).with_relinearisation()
    }

    /// Makes the keys for ciphertexts under `key`, on the current rayon pool. Two of them lead to a sparse secret and
    /// back, and that secret is then forgotten.
    ///
    /// # Errors
    ///
    /// [`Error::Mismatch`] for a key of another engine.
    pub fn keys(&self, key: &SecretKey, entropy: &mut Entropy) -> Result<BootstrapKeys> {
        self.0.engine.check_same(key.engine(), "the secret")?;
        let raise = &self.0.estimate.raise;
        Ok(BootstrapKeys {
            evaluation: key.evaluation_keys(&self.key_list(), entropy)?,
            sparse: Arc::new(raise.keys(key, entropy)?),
        })
    }

    /// Reverses [`BootstrapKeys::write_to`].
    ///
    /// # Errors
    ///
    /// It refuses a file that is damaged, or of another kind or engine. A missing key is refused on use.
    pub fn read_keys(&self, source: impl Read) -> Result<BootstrapKeys> {
        BootstrapKeys::read_from(&self.0.engine, &self.0.estimate.raise, source)
    }

    /// Lowers the noise of a ciphertext, on the current rayon pool. The result keeps the input's layout and bound, and
    /// has none of the primes that the bootstrap has used up.
    ///
    /// # Errors
    ///
    /// Before any work, it returns [`Error::Mismatch`] for other parameters, another secret, a missing key, or slots that
    /// are not thin where they must be. [`Error::Invalid`] is for an input that is unchecked or still to be
    /// relinearised, and [`Error::Limit`] for one with too much noise.
    pub fn bootstrap(&self, input: &Ciphertext, keys: &BootstrapKeys) -> Result<Ciphertext> {
        self.bootstrap_in_stages(input, keys, &mut |_| {})
    }

    /// Bootstraps, and calls `finished` at the end of each stage.
    #[doc(hidden)]
    pub fn bootstrap_in_stages(
        &self,
        input: &Ciphertext,
        keys: &BootstrapKeys,
        finished: &mut dyn FnMut(Stage),
    ) -> Result<Ciphertext> {
        let layout = self.admit(input, keys)?;
        let circuit = &self.0;
        let unchecked = input.clone().unchecked();
        let result = match circuit.estimate.packing {
            Packing::Thin => circuit.thin(unchecked, keys, finished),
            Packing::Full => circuit.packed(&unchecked, keys, finished),
        }?;
        let noise = &circuit.estimate.output;
        let output = result.switch_to_level(noise.level)?;
        output
            .with_engine(input.engine())
            .with_exact_facts(layout, input.bound(), noise.deviation)
    }

    /// Checks the operands, and gives the input's layout.
    fn admit(&self, input: &Ciphertext, keys: &BootstrapKeys) -> Result<Layout> {
        let Circuit {
            engine, estimate, ..
        } = &*self.0;
        engine.check_same(input.engine(), "the ciphertext")?;
        keys.evaluation.check_suit(input)?;
        keys.evaluation.check_has(&self.key_list())?;
        input.linear_pair()?;
        let noise = Noise::of(input)?;
        let layout = input.layout().expect("its noise is known");
        if estimate.packing == Packing::Thin && engine.hypercube().coordinates() > 1 {
            layout.check_is(&Layout::Thin)?;
        }
        if !estimate.admits(&noise) {
            return Err(Error::Limit(format!(
                "too much noise to bootstrap: that needs {:.0} bits left, and this ciphertext has {:.0} at level {}; \
                 bootstrap it earlier, or at a higher level",
                self.bits_needed(),
                input.bits_left().floor(),
                input.level()
            )));
        }
        Ok(layout.clone())
    }
}

impl Circuit {
    /// Chen and Han's order: the slots go into the coefficients first, where the ciphertext has few primes.
    fn thin(
        &self,
        input: Ciphertext,
        keys: &BootstrapKeys,
        finished: &mut dyn FnMut(Stage),
    ) -> Result<Ciphertext> {
        let in_coefficients = self.to_coefficients.apply(input, &keys.evaluation)?;
        finished(Stage::Linear);
        let raised = self.estimate.raise.apply(&in_coefficients, &keys.sparse)?;
        finished(Stage::Raise);
        let in_slots = self.to_slots.apply(raised, &keys.evaluation)?;
        let thin = self.trace(&in_slots, &keys.evaluation)?;
        finished(Stage::Linear);
        let result = self.extract(thin, &keys.evaluation)?;
        finished(Stage::Extraction);
        Ok(result)
    }

    /// The paper's six steps. Each thread takes one coordinate at a time through steps 3 to 5, so that the d thin
    /// ciphertexts are never all in memory.
    fn packed(
        &self,
        input: &Ciphertext,
        keys: &BootstrapKeys,
        finished: &mut dyn FnMut(Stage),
    ) -> Result<Ciphertext> {
        let raised = self.estimate.raise.apply(input, &keys.sparse)?;
        finished(Stage::Raise);
        let keys = &keys.evaluation;
        let in_slots = self.to_slots.apply(raised, keys)?;
        let in_slots = in_slots.switch_to_level(self.estimate.unpacking_level)?;
        let unpack = |&exponent: &usize| {
            let dual = root_power(&self.estimate.raise.wide, exponent.wrapping_neg())?;
            self.trace(&in_slots.multiply_plain(&dual)?, keys)
        };
        let narrow = self.engine.unchecked();
        let mut repacked: Option<Ciphertext> = None;
        for exponents in basis_exponents(narrow.hypercube()).chunks(parallel::threads()) {
            let coordinates = parallel::try_map(exponents, unpack)?;
            finished(Stage::Linear);
            let extracted = parallel::try_map(coordinates, |thin| self.extract(thin, keys))?;
            finished(Stage::Extraction);
            for (thin, &exponent) in extracted.iter().zip(exponents) {
                let term = thin.multiply_plain(&root_power(&narrow, exponent)?)?;
                repacked = Some(match repacked {
                    Some(sum) => sum.add(&term)?,
                    None => term,
                });
            }
        }
        let repacked = repacked.expect("a slot has a coordinate");
        let result = self.to_coefficients.apply(repacked, keys)?;
        finished(Stage::Linear);
        Ok(result)
    }

    fn trace(&self, input: &Ciphertext, keys: &EvaluationKeys) -> Result<Ciphertext> {
        let lower = input.switch_to_level(self.estimate.unpacked.level)?;
        self.trace.apply(&lower, keys)
    }

    fn extract(&self, thin: Ciphertext, keys: &EvaluationKeys) -> Result<Ciphertext> {
        let input = Tracked {
            ciphertext: thin,
            noise: self.estimate.unpacked.clone(),
            keys,
        };
        Ok(self.estimate.removal.run(&input)?.ciphertext)
    }
}
