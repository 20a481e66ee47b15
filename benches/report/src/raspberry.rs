//! A Raspberry Pi's temperature and throttling. A hot or ill-fed board can lose half its speed.

use std::fs;
use std::process::Command;

use sysinfo::Product;

/// The firmware sets this bit while its first flag holds. Each later flag is one bit higher.
const NOW: u32 = 1;
/// It sets this bit once the first flag has held at any time since boot.
const SINCE_BOOT: u32 = 1 << 16;
/// The firmware's flags, in the order of their bits.
const FLAGS: [&str; 4] = [
    "under-voltage",
    "frequency capped",
    "throttled",
    "soft temperature limit",
];

/// The board's name, if it is a Raspberry Pi.
pub fn model() -> Option<String> {
    Product::name().filter(|name| name.starts_with("Raspberry Pi"))
}

/// One line for the report, on a Raspberry Pi.
pub fn health() -> Option<String> {
    model()?;
    let temperature = fs::read_to_string("/sys/class/thermal/thermal_zone0/temp");
    let flags = Command::new("vcgencmd")
        .arg("get_throttled")
        .output()
        .map(|output| output.stdout);
    Some(describe(
        &temperature.unwrap_or_default(),
        &String::from_utf8_lossy(&flags.unwrap_or_default()),
    ))
}

fn describe(millidegrees: &str, flags: &str) -> String {
    let temperature = millidegrees
        .trim()
        .parse::<f64>()
        .map(|millidegrees| format!("{:.1} °C", millidegrees / 1e3));
    let flags = flags.trim().strip_prefix("throttled=0x");
    let throttling = match flags.and_then(|digits| u32::from_str_radix(digits, 16).ok()) {
        None => "unknown, because `vcgencmd get_throttled` gave no answer".into(),
        Some(0) => "none".into(),
        Some(flags) => {
            let when = |(bit, name): (usize, &str)| match flags >> bit & (NOW | SINCE_BOOT) {
                0 => None,
                SINCE_BOOT => Some(format!("{name} since boot")),
                _ => Some(format!("{name} NOW")),
            };
            let found = Vec::from_iter(FLAGS.into_iter().enumerate().filter_map(when));
            format!(
                "{} ({flags:#x}), so times may be too long",
                found.join(", ")
            )
        }
    };
    format!(
        "Temperature: {}. Throttling: {throttling}.",
        temperature.as_deref().unwrap_or("unknown")
    )
}

#[cfg(test)]
mod tests {
    use super::describe;

    #[test]
    fn flags_are_named_and_silence_is_not_health() {
        assert_eq!(
            describe("51250\n", "throttled=0x0\n"),
            "Temperature: 51.2 °C. Throttling: none."
        );
        assert_eq!(
            describe("85000\n", "throttled=0x50004\n"),
            "Temperature: 85.0 °C. Throttling: under-voltage since boot, throttled NOW (0x50004), so \
             times may be too long."
        );
        assert!(
            describe("", "Can't open device file")
                .starts_with("Temperature: unknown. Throttling: unknown")
        );
    }
}
