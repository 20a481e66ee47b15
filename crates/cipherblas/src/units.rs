//! Numbers as messages show them.

use std::fmt;

/// Prints a size to three digits.
pub(crate) struct Bytes(pub(crate) u64);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = self.0.max(1).ilog10();
        let thousands = (digits / 3).min(4);
        let size = self.0 as f64 / 1e3f64.powi(thousands as i32);
        let decimals = if thousands == 0 {
            0
        } else {
            2 - digits as usize % 3
        };
        write!(
            f,
            "{size:.decimals$} {}",
            ["B", "kB", "MB", "GB", "TB"][thousands as usize]
        )
    }
}

/// The least number with two significant digits that is above `value`.
pub(crate) fn two_digits_up(value: f64) -> f64 {
    // Steps of half a percent pass over no such number, and 32 of them pass the widest gap.
    let mut rounded = (0..32).filter_map(|step| {
        format!("{:.1e}", value * (1.0 + 0.005 * f64::from(step)))
            .parse()
            .ok()
    });
    rounded.find(|&near: &f64| near > value).unwrap_or(value)
}

/// The least number of two significant digits for which `works` holds, given one for which it
/// `fails` and a larger one, of two digits, for which it is `known` to hold.
pub(crate) fn least_that_works(mut fails: f64, mut known: f64, works: impl Fn(f64) -> bool) -> f64 {
    loop {
        let middle = two_digits_up(fails.sqrt() * known.sqrt());
        let middle = if middle < known {
            middle
        } else {
            two_digits_up(fails)
        };
        if middle >= known || middle <= fails {
            return known;
        }
        if works(middle) {
            known = middle;
        } else {
            fails = middle;
        }
    }
}
