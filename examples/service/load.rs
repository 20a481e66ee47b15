//! Many clients at once, with every answer checked.

use std::net::SocketAddr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use anyhow::{Result, anyhow, ensure};
use bytesize::ByteSize;
use cipherblas::Security;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::client::Session;
use crate::model::{self, Model, TOLERANCE};

/// How many lines of progress one run prints.
const REPORTS: u64 = 10;

/// Sends `requests` from each of `clients`, and gives the number of answers, all of them right.
pub fn run(address: SocketAddr, clients: u32, requests: u32) -> Result<u64> {
    let model = Model::new();
    let answers = AtomicUsize::new(0);
    let between_reports = (u64::from(clients) * u64::from(requests)).div_ceil(REPORTS);
    let client = |client: u32| {
        let mut session = Session::open(address, Security::Bits128, TOLERANCE)?;
        for request in 0..requests {
            let x = model::batch(u64::from(client) << 32 | u64::from(request));
            let y = session.eval("x", &x)?;
            ensure!(
                model.agrees(&x, &y),
                "answer {request} to client {client} is wrong"
            );
            let done = answers.fetch_add(1, Relaxed) as u64 + 1;
            if done.is_multiple_of(between_reports) {
                let memory = resident_memory().unwrap_or_else(|| "unknown".into());
                println!("{done:>8} right answers, resident memory {memory}");
            }
        }
        Ok(())
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (0..clients)
            .map(|id| scope.spawn(move || client(id)))
            .collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().map_err(|_| anyhow!("a client panicked"))?)
    })?;
    Ok(answers.into_inner() as u64)
}

/// The resident memory of this whole process, so it counts the clients as well as the service.
fn resident_memory() -> Option<String> {
    let id = sysinfo::get_current_pid().ok()?;
    let only_memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
    let mut system = System::new();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, only_memory);
    let bytes = system.process(id)?.memory();
    Some(ByteSize(bytes).display().si().to_string())
}
