//! Bootstraps the ciphertexts of an engine, and keeps their facts.

use std::collections::BTreeMap;
use std::f64::consts::SQRT_2;
use std::fmt;
use std::sync::{Arc, OnceLock};

use cipherblas_base::encoding::encode;
use cipherblas_base::{Entropy, Error, Fingerprint, Progress, Result, Security, parallel};
use cipherblas_rlwe::levelled::noise::PRODUCT_TAIL;
use cipherblas_rlwe::levelled::{self, Keys, Plaintext, RaisingKey, Ring, Switch, SwitchingKey};
use cipherblas_rlwe::slots::{Ciphertext, Engine, Layout, Params, SecretKey};

use super::bootstrap::{Ascent, Descent, FAILURE, Schedule};
use super::chain::Chain;
use super::keys::{BootstrapKeys, KeySet};
use super::options::Options;
use super::parameters::{LIMIT_SLACK, Parameters, SECURE_DEGREE, errors};

/// Gives the ciphertexts of its [engine](Self::engine) their levels back. Clones share its tables.
///
/// Its security rests on one assumption beyond RLWE: that one sample under a secret with 32 coefficients of ±1 is safe at a
/// modulus below 2^100.
#[derive(Clone)]
pub struct Bootstrapper {
    pub(super) shared: Arc<Shared>,
    progress: Progress,
}

pub(super) struct Shared {
    pub(super) parameters: Parameters,
    pub(super) fingerprint: Fingerprint,
    pub(super) ring: Ring,
    chain: Chain,
    engine: Engine,
    pub(super) schedule: Schedule,
    plaintexts: OnceLock<Plaintexts>,
}

struct Plaintexts {
    descent: Descent,
    ascent: Ascent,
    /// The imaginary unit in every slot.
    unit: Plaintext,
    /// If only some slots are kept, a prime in each of those and zeros in the others.
    mask: Option<Plaintext>,
}

impl Bootstrapper {
    /// Chooses parameters for the `options`, at 128 bits of security. The ring has the degree 65,536, and so 32,768 slots.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] for options out of their ranges, and [`Error::Limit`] if the levels or the precision do not fit.
    pub fn new(options: Options) -> Result<Self> {
        let (_, most_bits) = Params::largest(Security::Bits128)
            .last()
            .expect("the table has rows");
        // One bit stays in hand, so that results may be shown.
        Self::of(
            Parameters::choose(SECURE_DEGREE, options, most_bits - 1)?,
            true,
        )
    }

    /// Chooses parameters in a ring of this `degree`, from 256 up, with no check of security. It is for tests.
    ///
    /// # Errors
    ///
    /// It refuses what [`new`](Self::new) does, and a degree that is no power of two.
    pub fn insecure(degree: usize, options: Options) -> Result<Self> {
        Self::of(Parameters::choose(degree, options, u32::MAX)?, false)
    }

    pub(super) fn of(parameters: Parameters, is_secure: bool) -> Result<Self> {
        let ring = parameters.ring(is_secure)?;
        let chain = Chain::of(&ring);
        let schedule = Schedule::new(&chain, &parameters.settings)?;
        super::chain::require(schedule.promise.output_limbs > schedule.promise.input_limbs)?;
        let shared = Shared {
            fingerprint: Fingerprint::of(&encode(&parameters)?),
            engine: parameters.engine(&schedule, is_secure)?,
            parameters,
            ring,
            chain,
            schedule,
            plaintexts: OnceLock::new(),
        };
        Ok(Self {
            shared: Arc::new(shared),
            progress: Progress::new(),
        })
    }

    /// The engine to make keys and ciphertexts with. Its top level is the one that a bootstrap gives.
    pub fn engine(&self) -> &Engine {
        &self.shared.engine
    }

    /// This bootstrapper, which reports each bootstrap to `progress` and is cancelled by it.
    #[must_use]
    pub fn with_progress(&self, progress: &Progress) -> Self {
        Self {
            shared: self.shared.clone(),
            progress: progress.clone(),
        }
    }

    /// The most that one bootstrap adds to the error of a real or an imaginary part.
    pub fn error_bound(&self) -> f64 {
        let [noise, drift] = errors(&self.shared.chain, &self.shared.schedule);
        self.shared.parameters.limit * (PRODUCT_TAIL * noise + drift)
    }

    /// The probability with which one bootstrap may give a slot a wrong value. It is 2^-64.
    pub fn failure_probability(&self) -> f64 {
        FAILURE
    }

    /// The rescalings that a `ciphertext` can still have before it must be bootstrapped.
    pub fn levels_left(&self, ciphertext: &Ciphertext) -> usize {
        (ciphertext.level() + 1).saturating_sub(self.input_limbs())
    }

    fn input_limbs(&self) -> usize {
        let schedule = &self.shared.schedule;
        schedule.promise.input_limbs + usize::from(schedule.trace_steps().next().is_some())
    }

    /// The most limbs under which each switching key is used.
    pub(super) fn key_limbs(&self) -> &BTreeMap<Switch, usize> {
        &self.shared.schedule.keys
    }

    /// Makes the keys for one secret, on the current rayon pool.
    ///
    /// # Errors
    ///
    /// [`Error::Mismatch`] for a key of another engine, and [`Error::Cancelled`] if `progress` is.
    pub fn keys(
        &self,
        key: &SecretKey,
        entropy: &mut Entropy,
        progress: &Progress,
    ) -> Result<BootstrapKeys> {
        self.engine().check_same(key.engine(), "the secret key")?;
        let ring = &self.shared.ring;
        let secret = levelled::Secret::from_bytes(ring, key.fingerprint(), &key.to_bytes())?;
        progress.expect(self.key_limbs().len());
        let tasks = Vec::from_iter(
            self.key_limbs()
                .iter()
                .map(|(&switch, &limbs)| (switch, limbs, entropy.split())),
        );
        let switching = parallel::try_map(tasks, |(switch, limbs, mut entropy)| {
            let key = SwitchingKey::generate(&secret, switch, limbs, &mut entropy);
            progress.advance(1).map(|()| (switch, key))
        })?;
        Ok(BootstrapKeys(Arc::new(KeySet {
            ring: ring.clone(),
            parameters: self.shared.fingerprint,
            secret: key.fingerprint(),
            switching: switching.into_iter().collect(),
            raising: RaisingKey::generate(&secret, ring.limbs(), entropy),
        })))
    }

    /// Encodes the plaintexts of its Fourier transforms, which the first bootstrap would do otherwise.
    pub fn prepare(&self) {
        self.plaintexts();
    }

    fn plaintexts(&self) -> &Plaintexts {
        let Shared {
            ring,
            chain,
            schedule,
            plaintexts,
            ..
        } = &*self.shared;
        if let Some(known) = plaintexts.get() {
            return known;
        }
        // Encoding runs on the rayon pool, whose threads must not wait for each other here.
        let mask = schedule.trace_steps().next().map(|_| {
            let mut numbers = vec![0.0; ring.degree()];
            numbers[..2 * schedule.promise.period]
                .iter_mut()
                .step_by(2)
                .for_each(|real| *real = chain.primes[schedule.promise.input_limbs]);
            ring.plaintext(self.input_limbs(), &numbers)
        });
        let own = Plaintexts {
            descent: Descent::new(ring, schedule, 0),
            ascent: Ascent::new(ring, schedule),
            unit: ring.plaintext(schedule.promise.output_limbs, &[0.0, 1.0].repeat(2)),
            mask,
        };
        plaintexts.get_or_init(|| own)
    }

    /// The values of a `ciphertext` at the top level, on the current rayon pool.
    ///
    /// # Errors
    ///
    /// It refuses keys of another bootstrapper or secret. It refuses a ciphertext that is unchecked, not relinearised, not
    /// rescaled, too low, or past the limit.
    pub fn bootstrap(&self, ciphertext: &Ciphertext, keys: &BootstrapKeys) -> Result<Ciphertext> {
        let input = self.admitted(ciphertext, keys, 1.0)?;
        let [mut real, imaginary] = self.refreshed(input.lifted, keys)?;
        real.add(&imaginary.times_plain(&self.plaintexts().unit));
        self.finished(ciphertext, &real, input.largest, SQRT_2)
    }

    /// The real parts of two ciphertexts at the top level, in the time of one [`bootstrap`](Self::bootstrap). Their
    /// imaginary parts are dropped.
    ///
    /// # Errors
    ///
    /// It refuses what `bootstrap` does.
    pub fn bootstrap_reals(
        &self,
        ciphertexts: [&Ciphertext; 2],
        keys: &BootstrapKeys,
    ) -> Result<[Ciphertext; 2]> {
        let first = self.admitted(ciphertexts[0], keys, 2.0)?;
        let second = self.admitted(ciphertexts[1], keys, 2.0)?;
        // x + iy plus the conjugate of x - iy is twice Re x + i·Re y.
        let turned = second.lifted.times_plain(&self.plaintexts().unit);
        let mut difference = self.shared.ring.lifted(turned.limbs(), &turned, -1.0);
        difference.add(&first.lifted);
        let mut packed = keys.0.switching(Switch::Conjugation).rotate(&difference);
        packed.add(&first.lifted);
        packed.add(&turned);
        let [real, imaginary] = self.refreshed(packed, keys)?;
        Ok([
            self.finished(ciphertexts[0], &real, first.largest, 1.0)?,
            self.finished(ciphertexts[1], &imaginary, second.largest, 1.0)?,
        ])
    }

    /// A `ciphertext` that will count this many `times` in the input, at its share of the input size.
    fn admitted(&self, ciphertext: &Ciphertext, keys: &BootstrapKeys, times: f64) -> Result<Input> {
        let Shared {
            parameters,
            schedule,
            ring,
            ..
        } = &*self.shared;
        if keys.0.parameters != self.shared.fingerprint {
            return Err(Error::Mismatch(
                "these keys belong to another bootstrapper".into(),
            ));
        }
        ciphertext.check_under(
            self.engine(),
            keys.fingerprint(),
            "the set of bootstrapping keys",
        )?;
        let pair = ciphertext.linear_pair()?;
        match ciphertext.layout() {
            None => return Err(Error::Invalid("this ciphertext is unchecked, so nothing is known of its values; state them with `with_facts_unchecked`".into())),
            Some(Layout::Coefficients) => return Err(Error::Invalid("a bootstrap takes values in slots, and these are in coefficients".into())),
            Some(_) => {}
        }
        if ciphertext.level() + 1 < self.input_limbs() {
            return Err(Error::Limit(format!(
                "out of levels: a bootstrap starts from level {}, and this ciphertext is at level {}; bootstrap when `levels_left` is 0",
                self.input_limbs() - 1,
                ciphertext.level()
            )));
        }
        let reach = ciphertext.bound() + ciphertext.private_error_bound();
        if reach > parameters.limit * LIMIT_SLACK {
            return Err(Error::Limit(format!(
                "out of room: values could reach {reach:.3e}, and this bootstrapper takes up to {}; raise `Options::limit`",
                parameters.limit
            )));
        }
        let share = schedule.settings.input_size / times / ciphertext.scale();
        let lift = (share / (parameters.limit * LIMIT_SLACK)).floor();
        if lift * (LIMIT_SLACK - 1.0) < 1.0 {
            return Err(Error::Invalid(
                "this ciphertext's scale is far above the engine's; rescale it first".into(),
            ));
        }
        let limbs = self.input_limbs();
        Ok(Input {
            lifted: ring.lifted(limbs, &ring.of_pair(pair, limbs), lift),
            largest: share / lift,
        })
    }

    /// The real and the imaginary parts of an `input` that has the input size.
    fn refreshed(
        &self,
        mut input: levelled::Ciphertext,
        keys: &BootstrapKeys,
    ) -> Result<[levelled::Ciphertext; 2]> {
        let Plaintexts {
            descent,
            ascent,
            mask,
            ..
        } = self.plaintexts();
        let schedule = &self.shared.schedule;
        let keys = &*keys.0;
        self.progress.expect(schedule.units().iter().sum());
        if let Some(mask) = mask {
            input = keys
                .folded(input.times_plain(mask), &mut schedule.trace_steps())
                .rescaled(1);
        }
        let lowest = descent.apply(&input, 1.0, keys, &self.progress)?;
        Ok(ascent
            .apply(lowest, keys, &self.progress)?
            .try_into()
            .expect("a complex slot has two parts"))
    }

    /// An `output` with the facts of its `input`. The value of the output size is the `largest`, and a slot's
    /// drift is this `factor` times that of one part.
    fn finished(
        &self,
        input: &Ciphertext,
        output: &levelled::Ciphertext,
        largest: f64,
        factor: f64,
    ) -> Result<Ciphertext> {
        let Shared {
            parameters,
            schedule,
            chain,
            ..
        } = &*self.shared;
        let [noise, drift] = errors(chain, schedule).map(|own| own * parameters.limit);
        let pair = output.to_pair(input.engine().ring());
        input
            .with_pair(pair, schedule.promise.output_size / largest)
            .with_facts_of(input, PRODUCT_TAIL * noise, factor * drift)
    }
}

/// A ciphertext on its way into a bootstrap.
struct Input {
    lifted: levelled::Ciphertext,
    /// The value that then has the input size.
    largest: f64,
}

impl fmt::Debug for Bootstrapper {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bootstrapper")
            .field("params", &self.shared.ring)
            .field("error_bound", &self.error_bound())
            .finish_non_exhaustive()
    }
}
