//! The arguments of `serve` and `ask`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use cipherblas_service::ServiceLimits;
use clap::value_parser;

use super::tables::{BadRowsOption, TABLES, TableOptions};
use super::terms::{ClientTerms, ServerTerms};
use super::values::{Named, named, named_or_tensors, size};

#[derive(Debug, clap::Args)]
#[command(after_help = TABLES)]
pub struct Serve {
    /// A plan's file. Its name is the file's without the extension, unless one is given
    #[arg(value_name = "[NAME=]PLAN", value_parser = optionally_named, required = true)]
    pub plans: Vec<Named>,
    /// A plain operand of the only plan, as a table
    #[arg(short, long, value_name = "NAME=FILE", value_parser = named_or_tensors)]
    pub plain: Vec<Named>,
    /// What `prepare` wrote for the plan NAME, or for the only plan. SIGHUP reads all plans and weights again
    #[arg(long, value_name = "[NAME=]FILE", value_parser = optionally_named, conflicts_with = "plain")]
    pub prepared: Vec<Named>,
    /// Where to listen. Any address but loopback needs a token. Port 0 takes a free port
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:8080")]
    pub listen: SocketAddr,
    /// Admit only these tokens, one on each line and one for each client [default: CIPHERBLAS_TOKEN, if it is set]
    #[arg(long, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
    /// Speak HTTPS with this certificate chain, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// Send no column names, so that clients see only those in the plan
    #[arg(long)]
    pub no_header: bool,
    #[command(flatten)]
    pub terms: ServerTerms,
    #[command(flatten)]
    pub serving: Serving,
    #[command(flatten)]
    pub tables: TableOptions,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Limits, for all clients and then for each")]
pub struct Serving {
    /// Open requests [default: 256,64]
    #[arg(long, value_name = "ALL[,EACH]", value_parser = cap)]
    max_requests: Option<Cap>,
    /// The size of their bodies [default: 8GiB,2GiB]
    #[arg(long, value_name = "ALL[,EACH]", value_parser = cap)]
    max_bodies: Option<Cap>,
    /// The size of the replies that wait to be read [default: 8GiB,2GiB]
    #[arg(long, value_name = "ALL[,EACH]", value_parser = cap)]
    max_replies: Option<Cap>,
    /// Registered sets of public keys [default: 4096,1024]
    #[arg(long, value_name = "ALL[,EACH]", value_parser = cap)]
    max_key_sets: Option<Cap>,
    /// The memory of those keys [default: 8GiB,2GiB]
    #[arg(long, value_name = "ALL[,EACH]", value_parser = cap)]
    max_key_memory: Option<Cap>,
    /// The estimated memory for evaluating one row block [default: 16GiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_block_memory: Option<u64>,
    /// Open connections [default: 512]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub max_connections: Option<u64>,
    /// The rows that each client may send in one period [default: any number]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    row_quota: Option<u64>,
    /// That period [default: 86400]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, requires = "row_quota")]
    row_period: Option<Duration>,
    /// How long a client may stall [default: 30]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    stall: Option<Duration>,
    /// How long open requests may take after Ctrl-C or SIGTERM
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = seconds)]
    pub grace: Duration,
}

/// A limit for all clients together, and one for each.
#[derive(Clone, Copy, Debug)]
struct Cap {
    total: u64,
    per_caller: u64,
}

impl Serving {
    pub fn limits(&self) -> ServiceLimits {
        let mut limits = ServiceLimits::default();
        let ServiceLimits {
            total, per_caller, ..
        } = &mut limits;
        let apply = |cap: Option<Cap>, total: &mut u64, per_caller: &mut u64| {
            if let Some(cap) = cap {
                *total = cap.total;
                *per_caller = cap.per_caller;
            }
        };
        apply(
            self.max_requests,
            &mut total.requests,
            &mut per_caller.requests,
        );
        apply(
            self.max_bodies,
            &mut total.body_bytes,
            &mut per_caller.body_bytes,
        );
        apply(
            self.max_replies,
            &mut total.reply_bytes,
            &mut per_caller.reply_bytes,
        );
        apply(self.max_key_sets, &mut total.keys, &mut per_caller.keys);
        apply(
            self.max_key_memory,
            &mut total.key_bytes,
            &mut per_caller.key_bytes,
        );
        limits.block_memory_bytes = self.max_block_memory.unwrap_or(limits.block_memory_bytes);
        limits.rows_per_caller = self.row_quota;
        limits.row_period = self.row_period.unwrap_or(limits.row_period);
        limits.stall = self.stall.unwrap_or(limits.stall);
        limits
    }
}

#[derive(Debug, clap::Args)]
#[command(after_help = TABLES)]
pub struct Ask {
    /// Where the service is, such as http://127.0.0.1:8080
    pub url: String,
    /// An operand to encrypt, as a table
    #[arg(short, long, value_name = "NAME=FILE", value_parser = named, required = true)]
    pub encrypted: Vec<Named>,
    /// The .npy, .csv or .npz file to write the result to, or - for CSV on standard output. Several results take an .npz file, or NAME=FILE for each
    #[arg(short, long, value_name = "OUT", required = true)]
    pub output: Vec<PathBuf>,
    /// Which of the service's plans to use, if it has several
    #[arg(long)]
    pub name: Option<String>,
    /// Use this plan's file, and so refuse a service that has any other
    #[arg(long, value_name = "FILE")]
    pub plan: Option<PathBuf>,
    /// The file with the service's token [default: CIPHERBLAS_TOKEN, if it is set]
    #[arg(long, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
    /// Trust only the certificate authorities in this PEM file, in place of the system's
    #[arg(long, value_name = "FILE")]
    pub tls_ca: Option<PathBuf>,
    /// Accept that the token goes to another machine without TLS
    #[arg(long)]
    pub plain_http: bool,
    /// Give up on a service that is silent for this long, which it is while it computes
    #[arg(long, value_name = "SECONDS", default_value = "600", value_parser = seconds)]
    pub timeout: Duration,
    /// Replace an output that is another kind of file, but never a secret key or an input
    #[arg(long)]
    pub force: bool,
    /// Write a CSV result without column names
    #[arg(long)]
    pub no_header: bool,
    /// Put this column beside a CSV result. It is not sent
    #[arg(long, value_name = "[NAME:]COLUMN")]
    pub id: Vec<String>,
    #[command(flatten)]
    pub terms: ClientTerms,
    #[command(flatten)]
    pub tables: TableOptions,
    #[command(flatten)]
    pub rows: BadRowsOption,
}

/// `NAME=FILE`, or a file with an empty name. A path such as `runs/lr=0.1/job.plan` has no name in front.
fn optionally_named(text: &str) -> Result<Named, &'static str> {
    match text.split_once('=') {
        Some((name, _)) if !name.contains(['/', '\\']) => named(text),
        _ => Ok(Named {
            name: String::new(),
            value: text.into(),
        }),
    }
}

fn cap(text: &str) -> Result<Cap, &'static str> {
    let (total, per_caller) = text.split_once(',').unwrap_or((text, text));
    let cap = Cap {
        total: size(total).unwrap_or(0),
        per_caller: size(per_caller).unwrap_or(0),
    };
    if (1..=cap.total).contains(&cap.per_caller) {
        return Ok(cap);
    }
    Err("give a number or a size above 0. One for each client may follow a comma, and is no larger")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let parsed = text.parse::<f64>().ok();
    let seconds = parsed.filter(|seconds| (0.001..=1e9).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or("give a number of seconds from 0.001 to 1e9")
}
