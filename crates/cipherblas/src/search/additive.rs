//! Chooses the fraction bits that keep results smallest, and prices each additive scheme.

use std::ops::RangeInclusive;

use cipherblas_base::{Error, Result, Security};
use cipherblas_cussen::full_table_operations;
use cipherblas_formula::error_budget::TOLERANCE_SPENT;
use cipherblas_formula::magnitude::exponent_of;
use cipherblas_formula::product::Product;
use cipherblas_ir::{self as ir, AdditiveScheme, Parameters};
use cipherblas_program::family::Family;
use cipherblas_program::family::additive::Additive;
use cipherblas_program::method::Method;
use cipherblas_program::ops::additive::{self as op, METHODS, Reach, Settings, weight_bytes};

use super::additive_kept::{Inherited, keep};
use super::offer::{Candidate, Finished, Offer, Verdict};
use super::ops::{Ops, ProductTask};
use super::rates::{Rates, SETUP_SHARE};

/// About the seconds to compile one weight into additions.
const SCHEDULED_WEIGHT: f64 = 1e-7;

/// Estimated seconds on a nominal core. All but the first are for one ciphertext.
struct Prices {
    keygen: f64,
    encrypt: f64,
    add: f64,
    rerandomise: f64,
    decrypt: f64,
}

const SCHEMES: [(AdditiveScheme, Prices); 3] = [
    (
        AdditiveScheme::Ristretto,
        Prices {
            keygen: 2e-3,
            encrypt: 3e-5,
            add: 1.2e-7,
            rerandomise: 4e-5,
            decrypt: 4e-5,
        },
    ),
    (
        AdditiveScheme::P256,
        Prices {
            keygen: 2e-3,
            encrypt: 1e-4,
            add: 1.2e-6,
            rerandomise: 1.5e-4,
            decrypt: 2e-4,
        },
    ),
    (
        AdditiveScheme::Paillier,
        Prices {
            keygen: 1.0,
            encrypt: 5e-3,
            add: 2e-5,
            rerandomise: 2e-2,
            decrypt: 5e-3,
        },
    ),
];

/// One step of the search for a discrete logarithm.
const SEARCH_STEP: f64 = 1e-6;

pub(super) fn propose(task: ProductTask) -> Vec<Candidate> {
    let preferences = task.task.preferences;
    let Some(method) = METHODS
        .iter()
        .position(|&method| method == preferences.method.unwrap_or(Method::FewestAdditions))
    else {
        return Vec::new();
    };
    let name = |scheme| Additive(scheme).scheme(true);
    let admitted = SCHEMES
        .iter()
        .filter(|(scheme, _)| preferences.admits(name(*scheme), METHODS[method]));
    let weigh = |(scheme, prices): &(AdditiveScheme, Prices)| Candidate {
        label: format!("{}, {}", METHODS[method], name(*scheme)),
        verdict: verdict(task, method, *scheme, prices).unwrap_or_else(Verdict::Refused),
    };
    admitted.map(weigh).collect()
}

/// The fraction bits worth trying: those that bring a line's norm between 1 and 2^63. Beside a far
/// larger bias the weights may get fewer, so that the bias fits the result's units.
fn fraction_bits(product: &Product, side: usize) -> RangeInclusive<i32> {
    let unit_norm = -exponent_of(product.factors[side].norm);
    let bias_ratio = product.largest_bias / (product.factors[0].norm * product.factors[1].norm);
    let fewer = if side == 1 && bias_ratio > 1.0 {
        exponent_of(bias_ratio)
    } else {
        0
    };
    match (product.exact, product.factors[side].integer) {
        (true, _) => 0..=0,
        (_, true) => unit_norm - fewer..=0,
        (_, false) => unit_norm - fewer..=unit_norm + 62,
    }
}

fn verdict(
    task: ProductTask,
    method: usize,
    scheme: AdditiveScheme,
    prices: &Prices,
) -> Result<Verdict> {
    let product = task.product();
    let preferences = task.task.preferences;
    let name = Additive(scheme).scheme(true);
    if preferences.security > Security::Bits128 {
        return Err(Error::Unsupported(format!(
            "{name} gives only 128-bit security; use ckks or bfv"
        )));
    }
    let kept = Inherited::of(task)?;
    let of_input = kept
        .fraction_bits
        .map_or_else(|| fraction_bits(product, 0), |bits| bits..=bits);
    let pairs =
        of_input.flat_map(|input| fraction_bits(product, 1).map(move |weights| [input, weights]));
    let terms = task.task.problem.statement().terms().unwrap_or(1);
    let fits = |reach: &Reach, scheme| reach.room().times(terms).fits(product, scheme);
    let all = pairs.map(|fraction_bits| Settings {
        method,
        fraction_bits,
    });
    let points: Vec<_> = all
        .filter_map(|settings| Some((settings, settings.reach(product, kept.error).ok()?)))
        .collect();
    let smallest_within = |share: f64, scheme| {
        let limit = share * task.task.tolerance.unwrap_or(0.0);
        let meeting = points
            .iter()
            .filter(|(_, reach)| reach.error * terms as f64 <= limit && fits(reach, scheme));
        meeting.min_by(|one, other| one.1.result.total_cmp(&other.1.result))
    };

    if let Some(&(settings, reach)) =
        smallest_within(TOLERANCE_SPENT, scheme).or_else(|| smallest_within(1.0, scheme))
    {
        let mut finished = finished(task, settings, reach, scheme);
        let [seconds, bytes] = cost(task, &finished.body, settings, scheme, prices)?;
        if task.task.problem.statement().uses_kept_data() {
            keep(task, &mut finished.body, settings, reach)?;
        }
        // A point takes five times its stored size.
        let preparing = product.inner() as f64 * product.lens[2] as f64 * SCHEDULED_WEIGHT;
        let memory = weight_bytes(product) + 5 * bytes as u64;
        return Ok(Verdict::Feasible(Offer::new(
            finished,
            memory.min(task.task.problem.source.limits.memory_bytes),
            Rates::of(&preferences),
            |rates| seconds + rates.byte * bytes + rates.preparing * preparing,
        )));
    }
    if let Some((_, reach)) = smallest_within(1.0, AdditiveScheme::Paillier) {
        let result = reach.result * terms as f64;
        let remedy = if !product.exact {
            "ckks, or raise the tolerance"
        } else {
            "bfv, or narrow the ranges"
        };
        return Err(Error::Limit(format!(
            "results would be integers up to ±{result:.1e}, and under {name} the search for their discrete \
             logarithms would take too long. Use the scheme paillier or {remedy}"
        )));
    }
    let reachable = points.iter().filter(|(_, reach)| fits(reach, scheme));
    Ok(Verdict::Inaccurate {
        best: reachable
            .map(|(_, reach)| reach.error * terms as f64)
            .fold(f64::INFINITY, f64::min),
    })
}

/// The one op gives a reply, with nothing to shrink.
fn finished(
    task: ProductTask,
    settings: Settings,
    reach: Reach,
    scheme: AdditiveScheme,
) -> Finished {
    let product = task.product();
    let mut layouts = settings.layouts(product, reach.room());
    let op = op::Additive {
        product: task.found.stored.clone(),
        settings,
        room: reach.room(),
    };
    let Ops {
        free,
        inputs,
        ops,
        results,
    } = task.ops(&op, &layouts);
    let result = ir::Output {
        value: results[0],
        layout: layouts.swap_remove(inputs.len()),
        folding: (&product.folding).into(),
        factor: product.factor,
    };
    let body = ir::Body {
        parameters: Parameters::Additive(scheme),
        free,
        inputs,
        ops,
        results: vec![result],
    };
    Finished {
        body,
        details: settings.to_string(),
    }
}

/// The seconds of computing, and the bytes that are sent.
fn cost(
    task: ProductTask,
    body: &ir::Body,
    settings: Settings,
    scheme: AdditiveScheme,
    prices: &Prices,
) -> Result<[f64; 2]> {
    let family = Additive(scheme);
    let product = task.product();
    let placed = task.placed_result(body);
    let result = family.format(placed)?;
    let inner = product.inner();
    let [outputs, line_len] = result.shape();
    let weights = &product.factors[1];
    let span = ((weights.range[1] - weights.range[0]) / settings.formats()?[1].unit()) as u64;
    let bits = u64::BITS - span.leading_zeros();
    let operations = match settings.algorithm() {
        Method::Schoolbook | Method::Strassen => (inner * outputs) as f64 * f64::from(2 * bits + 1),
        _ => full_table_operations([outputs, inner], bits).0 as f64,
    };

    let each_input = prices.encrypt;
    let each_output = prices.rerandomise + prices.decrypt;
    let each_column =
        inner as f64 * each_input + operations * prices.add + outputs as f64 * each_output;
    let terms = task.task.problem.statement().terms().unwrap_or(1);
    let search = result.scheme().search_steps(
        (outputs * line_len) as u64,
        result.bounds().values().saturating_mul(terms),
    );
    let seconds = result.row_ciphertexts() as f64 * each_column + search as f64 * SEARCH_STEP;
    let mut bytes = 0.0;
    for matrix in task
        .placed_inputs(body, &family)
        .into_iter()
        .chain([placed])
    {
        bytes += family.blocks(matrix)?.1 as f64;
    }
    Ok([seconds + SETUP_SHARE * prices.keygen, bytes])
}
