//! Figures with two or three digits, which is all that a run can repeat.

use bytesize::ByteSize;

/// Two decimals below 3, one below 100, and none from there on. Each limit holds after rounding.
fn decimals(value: f64) -> usize {
    usize::from(value < 100.0 - 0.05) + usize::from(value < 3.0 - 0.005)
}

pub fn number(value: f64) -> String {
    format!("{value:.*}", decimals(value))
}

pub fn seconds(value: f64) -> String {
    let (size, unit) = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")]
        .into_iter()
        .find(|&(size, _)| value >= size)
        .unwrap_or((1e-9, "ns"));
    format!("{} {unit}", number(value / size))
}

/// A size in decimal units, or a dash for none.
pub fn bytes(value: u64) -> String {
    let Some(thousands) = value.checked_ilog(1000) else {
        return "–".into();
    };
    let in_its_unit = value as f64 / 1000u64.pow(thousands) as f64;
    format!(
        "{:.*}",
        decimals(in_its_unit),
        ByteSize(value).display().si()
    )
}

/// A size in bytes, as the figure of a target.
pub fn size(value: f64) -> String {
    bytes(value as u64)
}

pub fn times(ratio: f64) -> String {
    format!("{}×", number(ratio))
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

pub fn error(value: f64) -> String {
    if value == 0.0 {
        "0".into()
    } else {
        format!("{value:.1e}")
    }
}

pub fn shape(sides: [usize; 3]) -> String {
    match sides {
        [n, m, p] if n == m && m == p => format!("{n}³"),
        [n, m, p] => format!("{n}×{m}×{p}"),
    }
}

#[test]
fn sizes_have_two_or_three_digits() {
    let sizes = [0, 187, 1_050_000, 3_900_000, 46_400_000, 127_300_000].map(bytes);
    assert_eq!(
        sizes,
        ["–", "187 B", "1.05 MB", "3.9 MB", "46.4 MB", "127 MB"]
    );
}
