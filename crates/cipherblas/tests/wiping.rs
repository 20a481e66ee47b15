//! No copy of a secret key outlives its client. This test has a process to itself, whose memory it
//! reads.
#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use cipherblas::ndarray::Array2;
use cipherblas::{Client, Job, Operand, Server};
use zeroize::{Zeroize, Zeroizing};

/// The bytes of a secret key's file before its payload.
const PREAMBLE: usize = 155;

/// Whether writable memory holds the complement of any of these patterns.
fn is_in_memory(complements: &[Vec<u8>]) -> bool {
    let (memory, mut page) = (File::open("/proc/self/mem").unwrap(), vec![0; 1 << 16]);
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let regions = maps.lines().filter_map(|line| line.split_once(" rw")?.0.split_once('-'));
    let address = |text| u64::from_str_radix(text, 16).unwrap();
    let mut starts =
        regions.flat_map(|(start, end)| (address(start)..address(end)).step_by(60_000));
    starts.any(|start| {
        let len = memory.read_at(&mut page, start).unwrap_or(0);
        let holds = |pattern: &Vec<u8>| {
            page[..len]
                .windows(pattern.len())
                .any(|of| of.iter().zip(pattern).all(|(a, b)| *a == !b))
        };
        let found = complements.iter().any(holds);
        page.as_mut_slice().zeroize();
        found
    })
}

#[test]
fn an_rlwe_secret_is_gone_once_its_client_is_dropped() {
    let x = Array2::from_elem((3, 3), 0.5);
    let job = Job::new("x @ w").unwrap().encrypted("x", Operand::like(&x));
    let linear = job.plain("w", Operand::like(&x)).alternatives().unwrap().into_iter();
    let cp_mm =
        linear.into_iter().find(|(_, _, plan)| plan.to_string().contains("CP-MM")).unwrap().2;
    let job = Job::new("x @ x @ w").unwrap().encrypted("x", Operand::like(&x));
    for plan in [cp_mm, job.plain("w", Operand::like(&x)).public_encryption().plan().unwrap()] {
        let mut file = Zeroizing::new(Vec::with_capacity(1 << 24));
        Client::generate(&plan).unwrap().write_secret_key(&mut *file).unwrap();
        let client = Client::read_secret_key(&plan, &file[..]).unwrap();
        // A freed buffer loses its first bytes, so the patterns start later.
        let secret = &file[PREAMBLE + 64..][..48];
        let floats = secret.iter().flat_map(|&of| f64::from(of as i8).to_le_bytes());
        let patterns = [secret.iter().map(|of| !of).collect(), floats.map(|of| !of).collect()];
        drop(file);

        let server = Server::builder(&plan).plain("w", &x).unwrap().prepare().unwrap();
        let reply = server.eval(client.public_keys(), [&client.encrypt("x", &x).unwrap()]).unwrap();
        let _: Array2<f64> = client.decrypt(&reply).unwrap();
        assert!(is_in_memory(&patterns), "the search must find a key that is in use");
        drop(client);
        assert!(!is_in_memory(&patterns), "{plan}");
    }
}
