//! Numbers as messages show them.

use std::fmt;

/// A size in decimal units, such as 37.7 MB.
pub fn byte_size(bytes: u64) -> impl fmt::Display {
    bytesize::ByteSize(bytes).display().si()
}

/// The least number with two significant digits that is above `value`.
pub fn two_digits_up(value: f64) -> f64 {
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
pub fn least_that_works(mut fails: f64, mut known: f64, works: impl Fn(f64) -> bool) -> f64 {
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

/// A number with its `noun`, which takes an s unless there is one.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
