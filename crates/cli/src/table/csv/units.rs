//! Tells a unit of measurement from a name.

/// Units that may follow a prefix.
const METRIC: [&str; 22] = [
    "m", "g", "s", "l", "L", "A", "V", "W", "J", "N", "Pa", "Hz", "mol", "M", "Wh", "bar", "cal",
    "B", "U", "Ω", "eV", "Eq",
];
const PREFIXES: [&str; 12] = ["G", "M", "k", "h", "d", "c", "m", "µ", "μ", "u", "n", "p"];
/// Units that stand alone, in lower case. A plural may add an s.
const OTHERS: [&str; 52] = [
    "%", "‰", "°", "°c", "°f", "degc", "degf", "deg", "degree", "rad", "k", "t", "h", "hr", "hour",
    "min", "minute", "sec", "second", "d", "day", "week", "month", "y", "yr", "year", "in", "inch",
    "ft", "mi", "mile", "lb", "oz", "ha", "mph", "bpm", "rpm", "ppm", "ppb", "db", "psi", "mmhg",
    "iu", "count", "percent", "pcs", "$", "€", "£", "usd", "eur", "gbp",
];

/// Whether a cell is a unit such as `kg` or `m/s²`, or anything in brackets.
pub fn is_unit(cell: &str) -> bool {
    let is_bracketed = [('[', ']'), ('(', ')')]
        .iter()
        .any(|&(open, close)| cell.starts_with(open) && cell.ends_with(close));
    let mut factors = cell
        .strip_prefix("1/")
        .unwrap_or(cell)
        .split(['/', '*', '·', ' ']);
    is_bracketed || factors.all(is_simple_unit)
}

fn is_simple_unit(factor: &str) -> bool {
    let base = factor.trim_end_matches(['^', '-', '⁻', '1', '¹', '2', '²', '3', '³']);
    let lower = base.to_lowercase();
    let has_prefix = |prefix: &&str| {
        base.strip_prefix(*prefix)
            .is_some_and(|rest| METRIC.contains(&rest))
    };
    METRIC.contains(&base)
        || PREFIXES.iter().any(has_prefix)
        || OTHERS.contains(&&lower[..])
        || lower
            .strip_suffix('s')
            .is_some_and(|singular| singular.len() > 1 && OTHERS.contains(&singular))
}
