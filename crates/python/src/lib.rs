//! The native half of the Python package. It moves arrays and bytes across, and runs the library
//! without the GIL. The package in `python/cipherblas` has the public interface, and
//! `_native.pyi` there has the types of this module.

// Only Python holds these types, and it has its own way to print them.
#![expect(missing_debug_implementations)]

mod answers;
mod arrays;
mod ciphertext;
mod client;
mod decryption;
mod errors;
mod files;
mod inspect;
mod job;
mod kept;
mod keys;
mod limits;
mod model;
mod names;
mod operand;
mod plan;
mod sender;
mod server;
mod service;
mod threads;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        answers::reference,
        ciphertext::{RowBlock, join_parts, read_ciphertext},
        client::Client,
        decryption::Decryptor,
        inspect::{file_kind, inspect},
        job::Job,
        kept::Kept,
        keys::PublicKeys,
        limits::parse_size,
        model::read_model,
        names::{comparable, meetings, overlap, places},
        operand::Operand,
        plan::Plan,
        sender::{Cut, Sender},
        server::Server,
        service::{Remote, RemoteServer},
        threads::Threads,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
