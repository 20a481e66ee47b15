//! Figures with two or three digits, which is all that a run can repeat.

/// `value` to three digits from 100 up and below 3, and to one decimal between.
pub fn number(value: f64) -> String {
    let decimals = usize::from(value < 99.95) + usize::from(value < 2.995);
    format!("{value:.decimals$}")
}

fn scaled(value: f64, units: [(f64, &str); 3]) -> String {
    let (size, unit) = units
        .into_iter()
        .find(|(size, _)| value >= *size)
        .unwrap_or(units[2]);
    format!("{} {unit}", number(value / size))
}

pub fn seconds(value: f64) -> String {
    match value < 1e-6 {
        true => format!("{} ns", number(value * 1e9)),
        false => scaled(value, [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")]),
    }
}

pub fn bytes(value: u64) -> String {
    match value {
        0 => "–".into(),
        1..1000 => format!("{value} B"),
        _ => scaled(value as f64, [(1e9, "GB"), (1e6, "MB"), (1e3, "kB")]),
    }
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
