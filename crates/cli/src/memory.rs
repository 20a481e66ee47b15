//! Refuses work that cannot fit in the memory that this process may use. Otherwise the system
//! would end the process part of the way through, with no message.

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use cipherblas_base::parallel;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// The remedy for a stage that takes its memory from the plan.
pub const PLAN_FOR_LESS: &str = "plan again with --max-memory, or for smaller operands";

/// What a thread needs beside a stage's own estimate: its stack and its working buffers.
const BYTES_PER_THREAD: u64 = 8_000_000;

/// A ceiling on the process's memory, and how much of that is in use.
struct Ceiling {
    /// Where it comes from, as a message calls it.
    source: &'static str,
    allowed: u64,
    used: u64,
}

/// The bytes that this process has now.
#[derive(Default)]
struct Usage {
    resident: u64,
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    address_space: u64,
}

/// Refuses `task` if `estimate` more bytes would pass a ceiling. `remedy` says what needs less.
pub fn check(task: &str, estimate: u64, remedy: &str) -> Result<()> {
    let for_threads = BYTES_PER_THREAD * parallel::threads() as u64;
    for ceiling in ceilings() {
        let needed = estimate.saturating_add(ceiling.used + for_threads);
        ensure!(
            needed <= ceiling.allowed,
            "{task} needs an estimated {:.2} of memory, but {} allows {:.2}; {remedy}",
            ByteSize(needed).display().si(),
            ceiling.source,
            ByteSize(ceiling.allowed).display().si()
        );
    }
    Ok(())
}

/// The ceilings that the system tells of. Where it tells nothing, there are none.
fn ceilings() -> Vec<Ceiling> {
    let mut system = System::new();
    system.refresh_memory();
    let usage = usage(&mut system).unwrap_or_default();

    let mut ceilings = Vec::new();
    if system.total_memory() > 0 {
        let swap = system.total_swap();
        let allowed = system.total_memory() + swap;
        ceilings.push(Ceiling {
            source: "this machine",
            allowed,
            used: usage.resident,
        });
        if let Some(group) = system.cgroup_limits() {
            let allowed = group.total_memory + swap;
            ceilings.push(Ceiling {
                source: "this container",
                allowed,
                used: usage.resident,
            });
        }
    }
    ceilings.extend(resource_limits(&usage));
    ceilings
}

fn usage(system: &mut System) -> Option<Usage> {
    let id = sysinfo::get_current_pid().ok()?;
    let only_memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, only_memory);
    let process = system.process(id)?;
    Some(Usage {
        resident: process.memory(),
        address_space: process.virtual_memory(),
    })
}

#[cfg(target_os = "linux")]
fn resource_limits(usage: &Usage) -> Vec<Ceiling> {
    use rustix::process::{Resource, getrlimit};

    let limits = [
        ("`ulimit -v`", Resource::As, usage.address_space),
        ("`ulimit -d`", Resource::Data, usage.resident),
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
fn resource_limits(_: &Usage) -> Vec<Ceiling> {
    Vec::new()
}
