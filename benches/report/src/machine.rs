//! What a report says about the machine.

use std::{fmt, fs};

use cipherblas_kernels::{Dot, Isa};
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use crate::raspberry;
use crate::report::units;

pub struct Machine {
    processor: String,
    total_bytes: u64,
    pub free_bytes: u64,
}

impl Machine {
    pub fn find() -> Self {
        let wanted = RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing());
        let system =
            System::new_with_specifics(wanted.with_memory(MemoryRefreshKind::everything()));
        let brand = system.cpus().first().map_or("", |cpu| cpu.brand());
        // A virtual machine often hides the model's name, but not its numbers.
        let numbers = [("cpu family", "family"), ("model", "model")]
            .map(|(key, name)| Some(format!("{name} {}", field("/proc/cpuinfo", key)?)));
        let parts = [
            raspberry::model(),
            Some(brand.into()),
            Some(System::cpu_arch()),
        ];
        let parts = parts
            .into_iter()
            .chain(numbers)
            .flatten()
            .filter(|part| !part.is_empty());
        let allowed = system
            .cgroup_limits()
            .map_or(u64::MAX, |limits| limits.total_memory);
        Self {
            processor: Vec::from_iter(parts).join(", "),
            total_bytes: system.total_memory(),
            free_bytes: system.available_memory().min(allowed),
        }
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut kernels = vec![Isa::best().name()];
        kernels.extend(Dot::best().map(Dot::name));
        #[cfg(target_arch = "x86_64")]
        kernels.extend(cipherblas_kernels::Ifma::detect().map(|_| "ifma"));
        writeln!(f, "- Processor: {}", self.processor)?;
        writeln!(f, "- Kernels: {}", kernels.join(", "))?;
        writeln!(f, "- Threads: {}", rayon::current_num_threads())?;
        writeln!(f, "- Memory: {}", units::bytes(self.total_bytes))?;
        write!(f, "- System: {}", System::kernel_long_version())
    }
}

/// The value in the first `key: value` line of a file, for what `sysinfo` does not tell.
fn field(path: &str, key: &str) -> Option<String> {
    let text = fs::read_to_string(path).ok()?;
    let mut pairs = text.lines().filter_map(|line| line.split_once(':'));
    pairs
        .find(|(name, _)| name.trim() == key)
        .map(|(_, value)| value.trim().into())
}

/// The most memory that this process has held, where Linux reports it.
pub fn peak_bytes() -> Option<u64> {
    own_bytes("VmHWM")
}

/// The memory that this process holds now, where Linux reports it.
pub fn resident_bytes() -> Option<u64> {
    own_bytes("VmRSS")
}

fn own_bytes(key: &str) -> Option<u64> {
    let kilobytes: u64 = field("/proc/self/status", key)?
        .strip_suffix(" kB")?
        .parse()
        .ok()?;
    Some(1024 * kilobytes)
}

/// Lets [`peak_bytes`] start again from the memory that is in use now. It tells whether the system can do that.
pub fn restart_peak() -> bool {
    std::fs::write("/proc/self/clear_refs", "5").is_ok()
}
