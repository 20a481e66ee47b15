//! A product of kept inputs under an additive scheme.
//!
//! Each kept entry has a ciphertext of its own, so any layout is only another order of the same bytes.

use std::sync::Arc;

use cipherblas_ahe::{Batch, Bounds, Entropy, Format};
use cipherblas_base::{Error, Result};
use cipherblas_formula::graph::Form;
use cipherblas_formula::interface::{Folding, InputMap};
use cipherblas_formula::magnitude::power_of_two;
use cipherblas_formula::product::Product;
use cipherblas_ir::{self as ir, Errors, Holding, KeptForm, Key, Layout, Packing, Parameters};
use ndarray::{Array1, Array2, ArrayD, Axis, s};
use serde::{Deserialize, Serialize};

use super::additive::{
    Additive, CheckedProduct, METHODS, PreparedProduct, Room, SUMMARY, Settings, weight_bytes,
};
use super::product;
use crate::family::additive::{public_key, scheme_of};
use crate::family::foreign;
use crate::kept::{Geometry, history_of};
use crate::method::Method;
use crate::operation::{Evaluation, Operation, Outcome, Prepare, Run, Setup, Site, require};
use crate::value::{Live, Meaning, Produced, Reply, Type, Watching};

/// All inputs, side by side, times one plain matrix.
#[derive(Serialize, Deserialize)]
pub struct AdditiveKept {
    pub product: ir::Product,
    pub settings: Settings,
    pub room: Room,
}

/// How values with these fraction bits are kept.
pub fn holding(exact: bool, fraction_bits: i32) -> Holding {
    Holding {
        form: KeptForm::Entries,
        exact,
        scale: power_of_two(fraction_bits),
        depth: 0,
        exponents: Vec::new(),
        room: ir::Room::default(),
    }
}

impl AdditiveKept {
    /// The layout of the result, and how that is a matrix.
    pub fn result(&self, product: &Product, is_kept: bool) -> (Layout, Folding) {
        let fraction_bits = self.settings.fraction_bits.iter().sum();
        if is_kept {
            return (
                Layout::Kept(holding(product.exact, fraction_bits)),
                Folding::default(),
            );
        }
        let layout = Layout::Entries {
            packing: Packing::Rows,
            fraction_bits: (!product.exact).then_some(fraction_bits),
            bound: self.room.result,
            capacity: self.room.input.max(self.room.result),
        };
        (
            layout,
            Folding([(0..product.shape.len()).collect(), Vec::new()]),
        )
    }
}

impl Operation for AdditiveKept {
    const NAME: &'static str = "additive-kept";

    fn check(self, site: &Site, args: &[&Type]) -> Result<Outcome> {
        let &Parameters::Additive(scheme) = site.parameters else {
            return Err(foreign());
        };
        let source = site.source;
        let settings = self.settings;
        let product = product::load(&self.product, site, args)?;
        require(Additive::computes(&product) && settings.method < METHODS.len())?;
        require(!product.exact || settings.fraction_bits == [0, 0])?;
        settings.formats()?;
        product::check_repeats(&product, args, product.lens[0])?;
        let has_free_rows =
            site.free.iter().all(|free| free.axis == 0) && !product.single_rows.contains(&true);
        require(site.free.is_empty() || has_free_rows && source.statement.terms().is_none())?;

        let mut inputs = Vec::new();
        let mut inherited = 0.0f64;
        for arg in args {
            let input = arg.input()?;
            let held = input.layout.holding().ok_or_else(foreign)?;
            Geometry::new(site.parameters, held, &input.map.shape, false)?;
            require(
                held.scale == power_of_two(settings.fraction_bits[0])
                    && (held.exact || !product.exact),
            )?;
            require(input.map.form == Form::default() && input.map.window.is_none())?;
            let history = history_of(source, site.parameters, input)?;
            if !history.is_fresh {
                inherited = inherited.max(history.errors.drift);
            }
            let order = source
                .naming
                .order(input.map.operand)
                .filter(|_| source.operand(input.map.operand).kept.is_some());
            inputs.push((input.map.clone(), order.map(Into::into)));
        }
        let reach = settings.reach(&product, inherited)?;
        let room = self.room;
        require(reach.input.is_finite() && reach.result.is_finite())?;
        require(reach.room().input <= room.input && reach.room().result <= room.result)?;
        let terms = source.statement.terms().unwrap_or(1);
        if !room.times(terms).fits(&product, scheme) {
            return Err(Error::Invalid(
                "an op's result could not be decrypted".into(),
            ));
        }

        let is_kept = source.statement.keep.is_some();
        let target = &source.targets[product.target];
        require(
            !is_kept
                || product.factor == 1.0
                    && target.centre.is_none()
                    && target.exponents.iter().all(Vec::is_empty),
        )?;
        let (layout, folding) = self.result(&product, is_kept);
        let drift = if product.exact {
            0.0
        } else {
            reach.error + product.rounding
        };
        let reply = Reply {
            meaning: Meaning {
                folding,
                ..product::meaning(&product)
            },
            layout,
            error: reach.error * terms as f64,
            is_sanitised: true,
            is_noisy: false,
            watching: Watching::default(),
            blur: None,
            kept: is_kept.then_some(Errors {
                drift,
                ..Errors::default()
            }),
        };
        let routing = Routing {
            inputs,
            shape: product.shape.clone(),
            free: site.free.first().map(|free| (free.operand, free.result)),
            folding: product.folding.clone(),
            bounds: Bounds::new(room.input, room.input.max(room.result))?,
            result_bound: room.result,
            ciphertext_bytes: scheme_of(scheme).ciphertext_bytes(),
            is_kept,
        };
        let checked = CheckedProduct {
            product: product.clone(),
            settings,
            result_bound: room.result,
        };
        let mut outcome = Outcome::new(Type::Reply(reply), Checked(checked, routing));
        outcome.keys.push(Key::Encryption);
        outcome.footprint.kept = weight_bytes(&product);
        outcome.claim = Some(product.claim(&self.product, source));
        outcome.note = product::note(settings.algorithm(), SUMMARY, settings);
        Ok(outcome)
    }
}

/// Which ciphertext goes where.
#[derive(Clone)]
struct Routing {
    /// Each with the stored column at each place, if they are in another order.
    inputs: Vec<(InputMap, Option<Vec<usize>>)>,
    /// That of the result, as it was declared.
    shape: Vec<usize>,
    /// An operand that may have any rows, and the axis of the result that they become.
    free: Option<(usize, usize)>,
    folding: Folding,
    bounds: Bounds,
    result_bound: u64,
    ciphertext_bytes: usize,
    is_kept: bool,
}

struct Checked(CheckedProduct, Routing);

impl Prepare for Checked {
    fn prepare(&self, setup: &mut Setup) -> Result<Box<dyn Run>> {
        Ok(Box::new(Ready(self.0.prepared(setup)?, self.1.clone())))
    }
}

/// An array that has the row-major number of each entry.
fn numbered(shape: &[usize]) -> ArrayD<f64> {
    let numbers = Array1::from_iter((0..shape.iter().product()).map(|number: usize| number as f64));
    numbers
        .into_shape_with_order(shape)
        .expect("there is a number for each entry")
}

impl Routing {
    /// For each input and then for the result, the number of the ciphertext at each place of its matrix.
    fn matrices(&self, args: &[Live]) -> (Vec<Array2<f64>>, Array2<f64>) {
        let mut result = self.shape.clone();
        let mut matrices = Vec::new();
        for ((map, order), arg) in self.inputs.iter().zip(args) {
            let mut shape = map.shape.clone();
            if let Some((rows, others)) = shape.split_first_mut() {
                *rows = arg.kept().bytes.len()
                    / self.ciphertext_bytes
                    / others.iter().product::<usize>();
            }
            if let Some((_, axis)) = self.free.filter(|&(operand, _)| operand == map.operand) {
                result[axis] = shape[0];
            }
            let mut numbers = numbered(&shape);
            if let Some(order) = order {
                numbers = numbers.select(Axis(shape.len() - 1), order);
            }
            matrices.push(map.matrix(numbers.into()).into_owned());
        }
        (
            matrices,
            self.folding.fold(numbered(&result).into()).into_owned(),
        )
    }
}

struct Ready(PreparedProduct, Routing);

impl Run for Ready {
    fn run<'a>(&'a self, args: Vec<Live>, at: Evaluation<'a>) -> Result<Produced<'a>> {
        let Self(PreparedProduct { weights, bias }, routing) = self;
        let key = public_key(at.keys);
        let size = routing.ciphertext_bytes;
        let (inputs, result) = routing.matrices(&args);
        let mut bytes = vec![0; result.len() * size];
        // Paillier would expect several rows in one ciphertext, so it takes them one at a time.
        let together = if key.scheme().slots(routing.bounds) > 1 {
            1
        } else {
            result.nrows()
        };
        for first in (0..result.nrows()).step_by(together) {
            let rows = first..first + together;
            let mut lines = Vec::new();
            for (numbers, arg) in inputs.iter().zip(&args) {
                for &number in numbers.slice(s![rows.clone(), ..]).t() {
                    lines.extend(&arg.kept().bytes[number as usize * size..][..size]);
                }
            }
            let format = Format::new(
                key.scheme(),
                [lines.len() / size / together, together],
                routing.bounds,
            )?;
            let input = Batch::from_bytes_unchecked(key, format, lines)?;
            let bias = if bias.ncols() > 1 {
                bias.slice(s![.., rows.clone()])
            } else {
                bias.view()
            };
            let product =
                weights.multiply_add(&input, bias, &mut Entropy::from_os()?, at.progress)?;
            for (&number, ciphertext) in result
                .slice(s![rows, ..])
                .t()
                .iter()
                .zip(product.as_bytes().chunks(size))
            {
                bytes[number as usize * size..][..size].copy_from_slice(ciphertext);
            }
        }
        if routing.is_kept {
            return Ok(Live::from(bytes).into());
        }
        let bounds = Bounds::new(routing.result_bound, routing.bounds.capacity())?;
        let format = Format::new(key.scheme(), [result.len(), 1], bounds)?;
        Ok(Live::Stored(Arc::new(Batch::from_valid_bytes(key, format, bytes)?)).into())
    }

    fn method(&self) -> Option<Method> {
        self.0.method()
    }
}
