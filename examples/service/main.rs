//! An HTTP service that applies one layer to the encrypted inputs of many clients.
//!
//! `service/` and `client.rs` are the parts to copy. `model.rs` stands for your own job.

mod client;
mod load;
mod model;
mod service;
#[cfg(test)]
mod tests;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use anyhow::Result;
use cipherblas::Security;
use clap::{Parser, Subcommand};

use client::Session;
use model::{Model, TOLERANCE};
use service::{Limits, Service};

const ANY_LOCAL_PORT: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

/// A service on encrypted data. With no command, it starts, answers one request and stops.
#[derive(Parser)]
struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Serve until interrupted or terminated
    Serve {
        /// Where to listen. Port 0 takes any free port
        #[arg(default_value_t = ANY_LOCAL_PORT)]
        address: SocketAddr,
    },
    /// Send one request to a running service, and check the answer
    Ask {
        /// Where the service listens, as IP:PORT
        address: SocketAddr,
    },
    /// Run a service and many clients in one process, check every answer, and watch memory
    Load {
        /// Clients that run at once
        #[arg(long, default_value_t = 8)]
        clients: u32,
        /// Requests from each client
        #[arg(long, default_value_t = 1000)]
        requests: u32,
    },
}

fn main() -> Result<()> {
    match Args::parse().command {
        None => demo(),
        Some(Command::Serve { address }) => serve(address),
        Some(Command::Ask { address }) => ask(address),
        Some(Command::Load { clients, requests }) => {
            let limits = Limits::default();
            let places = limits.requests.max(clients as usize);
            let service = start(
                ANY_LOCAL_PORT,
                Limits {
                    requests: places,
                    ..limits
                },
            )?;
            let answers = load::run(service.address(), clients, requests)?;
            println!("All {answers} answers are within {TOLERANCE} of the plain ones.");
            service.stop()
        }
    }
}

fn start(address: SocketAddr, limits: Limits) -> Result<Service> {
    let (plan, server) = Model::new().prepare()?;
    let service = Service::start(address, plan, server, limits)?;
    println!("Listening on {}", service.address());
    Ok(service)
}

fn demo() -> Result<()> {
    let service = start(ANY_LOCAL_PORT, Limits::default())?;
    ask(service.address())?;
    service.stop()
}

fn ask(address: SocketAddr) -> Result<()> {
    let mut session = Session::open(address, Security::Bits128, TOLERANCE)?;
    println!("{}", session.plan());

    let x = model::batch(0);
    let y = session.eval("x", &x)?;
    assert!(Model::new().agrees(&x, &y));
    println!(
        "All {} values are within {TOLERANCE} of the plain ones.",
        y.len()
    );
    Ok(())
}

fn serve(address: SocketAddr) -> Result<()> {
    let service = start(address, Limits::default())?;
    wait_for_signal()?;
    println!("Finishing open requests");
    service.stop()
}

#[tokio::main(flavor = "current_thread")]
async fn wait_for_signal() -> Result<()> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let mut terminate = signal(SignalKind::terminate())?;
        tokio::select! {
            interrupted = tokio::signal::ctrl_c() => Ok(interrupted?),
            _ = terminate.recv() => Ok(()),
        }
    }
    #[cfg(not(unix))]
    Ok(tokio::signal::ctrl_c().await?)
}
