//! Checks the op, and derives its noise.

use cipherblas_base::{Result, limits};
use cipherblas_formula::product::Product;
use cipherblas_ir as ir;
use serde::{Deserialize, Serialize};

use super::prepared::CheckedProduct;
use super::settings::{MOST_GEMMS, Settings};
use super::shortening;
use crate::defences;
use crate::family::rlwe;
use crate::method::Method;
use crate::operation::{Operation, Outcome, Site, require};
use crate::ops::product;
use crate::value::Type;

const SUMMARY: &str = "CP-MM, which runs ordinary matrix multiplications on the encrypted numbers";
const FIXED_SUMMARY: &str =
    "CP-MM on fixed masks, which runs ordinary matrix multiplications on the encrypted numbers";

/// All inputs, side by side, times one plain matrix.
#[derive(Serialize, Deserialize)]
pub struct CpMm {
    pub product: ir::Product,
    pub settings: Settings,
    /// Whether the longest columns of weights are shortened, to make room for their rounding.
    pub shortens: bool,
}

impl CpMm {
    pub fn computes(product: &Product) -> bool {
        product.is_linear()
    }
}

impl Operation for CpMm {
    const NAME: &'static str = "cp-mm";

    fn check(self, site: &Site, args: &[&Type]) -> Result<Outcome> {
        let settings = self.settings;
        let product = product::load(&self.product, site, args)?;
        let general = defences::of_source(site.source);
        require(Self::computes(&product) && !(self.shortens && product.exact))?;
        require(
            settings
                .gemms
                .iter()
                .all(|gemms| (1..=MOST_GEMMS).contains(gemms)),
        )?;
        require(settings.suits(&product, general))?;
        let weight_bytes =
            limits::entries(&[product.dense_inner, product.lens[2], size_of::<f64>()]);
        site.source.limits.check_memory(weight_bytes)?;

        let params = rlwe::params(site.parameters)?;
        // One block of a repeated row serves for every block of the result.
        product::check_repeats(&product, args, params.degree())?;
        require(!self.shortens || product.may_be_dense())?;
        let (_, encoding, _) = rlwe::parts(&args[0].input()?.layout)?;
        let noise = if self.shortens {
            shortening::noise(&settings, &product, params, encoding)
        } else {
            settings.noise(&product, params, encoding)
        };
        let layout = product::result_layout(settings.layouts(&product, params, encoding)?, args)?;
        let checked = CheckedProduct {
            product: product.clone(),
            settings,
            params,
            shortens: self.shortens,
        };
        let value = product::matrix(
            &product,
            layout,
            settings.defences(&product, general),
            noise,
        )?;
        let mut outcome = Outcome::new(value, checked);
        outcome.footprint.kept = settings.bytes(&product, params, general.sanitising.is_some());
        outcome.follows_index = product.follows_index;
        outcome.claim = Some(product.claim(&self.product, site.source));
        let summary = if settings.secrets.has_fixed_masks() {
            FIXED_SUMMARY
        } else {
            SUMMARY
        };
        outcome.note = product::note(Method::Blas, summary, settings);
        Ok(outcome)
    }
}
