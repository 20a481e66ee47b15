//! Refuses work that cannot fit in the memory that this process may use. Otherwise the system
//! would end the process part of the way through, with no message.

use anyhow::{Result, ensure};
use indicatif::DecimalBytes;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// What a thread needs beside a stage's own estimate: its stack and its working buffers.
const BYTES_PER_THREAD: u64 = 8_000_000;

/// A ceiling on the process's memory, and how much of that is in use.
struct Ceiling {
    /// Where it comes from, as a message calls it.
    source: &'static str,
    allowed: u64,
    used: u64,
}

/// Refuses `task` if `estimate` more bytes would pass a ceiling. `remedy` says what needs less.
pub fn check(task: &str, estimate: u64, remedy: &str) -> Result<()> {
    let for_threads = BYTES_PER_THREAD * rayon::current_num_threads() as u64;
    for Ceiling {
        source,
        allowed,
        used,
    } in ceilings()
    {
        let needed = estimate.saturating_add(used + for_threads);
        ensure!(
            needed <= allowed,
            "{task} needs an estimated {} of memory, but {source} allows {}; {remedy}",
            DecimalBytes(needed),
            DecimalBytes(allowed)
        );
    }
    Ok(())
}

/// The ceilings that the system tells of. Where it tells nothing, there are none.
fn ceilings() -> Vec<Ceiling> {
    let mut system = System::new();
    system.refresh_memory();
    let (resident, address_space) = in_use(&mut system).unwrap_or_default();

    let mut ceilings = Vec::new();
    if system.total_memory() > 0 {
        let swap = system.total_swap();
        let allowed = system.total_memory() + swap;
        ceilings.push(Ceiling {
            source: "this machine",
            allowed,
            used: resident,
        });
        if let Some(group) = system.cgroup_limits() {
            let allowed = group.total_memory + swap;
            ceilings.push(Ceiling {
                source: "this container",
                allowed,
                used: resident,
            });
        }
    }
    ceilings.extend(resource_limits(resident, address_space));
    ceilings
}

/// The bytes of this process that are in memory, and those of its address space.
fn in_use(system: &mut System) -> Option<(u64, u64)> {
    let id = sysinfo::get_current_pid().ok()?;
    let only_memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, only_memory);
    let process = system.process(id)?;
    Some((process.memory(), process.virtual_memory()))
}

#[cfg(target_os = "linux")]
fn resource_limits(resident: u64, address_space: u64) -> Vec<Ceiling> {
    use rustix::process::{Resource, getrlimit};

    let limits = [
        ("`ulimit -v`", Resource::As, address_space),
        ("`ulimit -d`", Resource::Data, resident),
    ];
    let ceilings = limits.into_iter().filter_map(|(source, resource, used)| {
        Some(Ceiling {
            source,
            allowed: getrlimit(resource).current?,
            used,
        })
    });
    ceilings.collect()
}

#[cfg(not(target_os = "linux"))]
fn resource_limits(_resident: u64, _address_space: u64) -> Vec<Ceiling> {
    Vec::new()
}
