//! Chooses the fraction bits that keep results smallest, and prices each additive scheme.

use std::ops::RangeInclusive;

use cipherblas_base::{Error, Result, Security};
use cipherblas_cussen::full_table_operations;
use cipherblas_formula::error_budget::TOLERANCE_SPENT;
use cipherblas_formula::magnitude::exponent_of;
use cipherblas_formula::product::Product;
use cipherblas_program::family::Family;
use cipherblas_program::family::additive::Additive;
use cipherblas_program::method::Method;
use cipherblas_program::parameters::{AdditiveScheme, Parameters};
use cipherblas_program::schedule::Schedule;
use cipherblas_program::step::ProductStep;
use cipherblas_program::step::additive::{AdditiveProduct, METHODS, Reach, weight_bytes};

use super::offer::{Candidate, Offer, Verdict, schedule_of};
use super::rates::SETUP_SHARE;
use crate::preferences::Preferences;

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
            encrypt: 2e-2,
            add: 2e-5,
            rerandomise: 7e-2,
            decrypt: 2e-2,
        },
    ),
];

/// One step of the search for a discrete logarithm.
const SEARCH_STEP: f64 = 1e-6;

pub(crate) fn propose(product: &Product, preferences: &Preferences) -> Vec<Candidate> {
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
        verdict: verdict(product, preferences, method, *scheme, prices)
            .unwrap_or_else(Verdict::Refused),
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
    match (product.tolerance, product.factors[side].integer) {
        (None, _) => 0..=0,
        (_, true) => unit_norm - fewer..=0,
        (_, false) => unit_norm - fewer..=unit_norm + 62,
    }
}

fn verdict(
    product: &Product,
    preferences: &Preferences,
    method: usize,
    scheme: AdditiveScheme,
    prices: &Prices,
) -> Result<Verdict> {
    let name = Additive(scheme).scheme(true);
    if preferences.security > Security::Bits128 {
        return Err(Error::Unsupported(format!(
            "{name} gives only 128-bit security; use ckks or bfv"
        )));
    }
    let pairs = fraction_bits(product, 0)
        .flat_map(|input| fraction_bits(product, 1).map(move |weights| [input, weights]));
    let steps = pairs.map(|fraction_bits| AdditiveProduct {
        method,
        fraction_bits,
    });
    let points: Vec<_> = steps
        .filter_map(|step| Some((step, step.reach(product).ok()?)))
        .collect();
    let smallest_within = |share: f64, scheme| {
        let limit = share * product.tolerance.unwrap_or(0.0);
        let meeting = points
            .iter()
            .filter(|(_, reach)| reach.error <= limit && reach.fits(product, scheme));
        meeting.min_by(|one, other| one.1.result.total_cmp(&other.1.result))
    };

    if let Some(&(step, reach)) =
        smallest_within(TOLERANCE_SPENT, scheme).or_else(|| smallest_within(1.0, scheme))
    {
        let layouts = step.layouts(product, reach);
        let schedule = schedule_of(step, product, Parameters::Additive(scheme), layouts)?;
        let [seconds, bytes] = cost(product, &schedule, step, scheme, prices)?;
        // A point takes five times its stored size.
        let memory = weight_bytes(product) + 5 * bytes as u64;
        return Ok(Verdict::Feasible(Offer::new(
            schedule,
            memory.min(product.interface.limits.memory_bytes),
            preferences.goal,
            |byte| seconds + byte * bytes,
        )));
    }
    if let Some((_, Reach { result, .. })) = smallest_within(1.0, AdditiveScheme::Paillier) {
        let remedy = if product.tolerance.is_some() {
            "ckks, or raise the tolerance"
        } else {
            "bfv, or narrow the ranges"
        };
        return Err(Error::Limit(format!(
            "results would be integers up to ±{result:.1e}, and under {name} the search for their discrete \
             logarithms would take too long. Use the scheme paillier or {remedy}"
        )));
    }
    let reachable = points
        .iter()
        .filter(|(_, reach)| reach.fits(product, scheme));
    Ok(Verdict::Inaccurate {
        best: reachable
            .map(|(_, reach)| reach.error)
            .fold(f64::INFINITY, f64::min),
    })
}

/// The seconds of computing, and the bytes that are sent.
fn cost(
    product: &Product,
    schedule: &Schedule,
    step: AdditiveProduct,
    scheme: AdditiveScheme,
    prices: &Prices,
) -> Result<[f64; 2]> {
    let family = Additive(scheme);
    let placed = schedule.placed_result(&product.interface);
    let result = family.format(placed)?;
    let inner = product.inner();
    let [outputs, line_len] = result.shape();
    let weights = &product.factors[1];
    let span = ((weights.range[1] - weights.range[0]) / step.formats()?[1].unit()) as u64;
    let bits = u64::BITS - span.leading_zeros();
    let operations = match step.algorithm() {
        Method::Schoolbook | Method::Strassen => (inner * outputs) as f64 * f64::from(2 * bits + 1),
        _ => full_table_operations([outputs, inner], bits).0 as f64,
    };

    let each_input = prices.encrypt;
    let each_output = prices.rerandomise + prices.decrypt;
    let each_column =
        inner as f64 * each_input + operations * prices.add + outputs as f64 * each_output;
    let search = result
        .scheme()
        .search_steps((outputs * line_len) as u64, result.bounds().values());
    let seconds = result.row_ciphertexts() as f64 * each_column + search as f64 * SEARCH_STEP;
    let mut bytes = 0.0;
    for matrix in schedule
        .placed_inputs(&product.interface, &family)
        .chain([placed])
    {
        bytes += family.blocks(matrix)?.1 as f64;
    }
    Ok([seconds + SETUP_SHARE * prices.keygen, bytes])
}
