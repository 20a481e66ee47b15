//! The subcommands and their arguments.

use std::ops::Range;
use std::path::PathBuf;

use cipherblas::{BadRows, Limits};
use clap::{Parser, Subcommand, value_parser};

use super::planning::PlanOptions;
use super::service::{Ask, Serve};
use super::tables::{
    BadRowsOption, BoundsOptions, TABLES, TableOptions, TextOptions, refused_rows,
};
use super::terms::{ClientTerms, ServerTerms};
use super::values::{
    Depth, Limit, Named, blocks, depth, limit, named, named_or_tensors, tolerance,
};

/// Linear algebra on encrypted data, with a promised error bound.
#[derive(Debug, Parser)]
#[command(
    name = "cipherblas",
    version,
    after_help = "Start with `cipherblas demo`."
)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
    /// Threads to use [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Print one JSON object on standard output
    #[arg(long, global = true)]
    pub json: bool,
    /// Move a limit: file=8GiB, memory=8GiB, entries=4294967296, rows=N, formula=4096 or nesting=128
    #[arg(long, global = true, value_name = "NAME=VALUE", value_parser = limit)]
    limit: Vec<Limit>,
}

impl Args {
    pub fn limits(&self) -> Limits {
        let mut limits = Limits::default();
        self.limit
            .iter()
            .for_each(|(field, value)| *field(&mut limits) = *value);
        limits
    }

    /// The files that the command is asked to write.
    pub fn outputs(&self) -> Vec<&PathBuf> {
        match &self.command {
            Command::Run(Run { output, .. })
            | Command::Decrypt(Decrypt { output, .. })
            | Command::Ask(Ask { output, .. }) => output.iter().collect(),
            Command::Keygen(args) => args.secret.iter().chain([&args.public]).collect(),
            Command::Plan(Plan { output, .. })
            | Command::Encrypt(Encrypt { output, .. })
            | Command::Prepare(Prepare { output, .. })
            | Command::Eval(Eval { output, .. }) => vec![output],
            Command::Serve(_) | Command::Inspect { .. } | Command::Demo => Vec::new(),
        }
    }
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Play both sides in one process, and check the answer against the plain computation
    Run(Run),
    /// Choose the cryptography for a formula, and write the public plan
    Plan(Plan),
    /// Make a client's keys for a plan
    Keygen(Keygen),
    /// Encrypt one operand
    Encrypt(Encrypt),
    /// Do the server's work on the plain operands once, and store it for `eval --prepared`
    Prepare(Prepare),
    /// Compute the formula on encrypted operands, with no secret key
    Eval(Eval),
    /// Decrypt a result into a table
    Decrypt(Decrypt),
    /// Answer encrypted requests over HTTP, with no secret key
    Serve(Serve),
    /// Encrypt tables, have a service compute on them, and decrypt the result
    Ask(Ask),
    /// Describe a plan, key or ciphertext, and verify its checksums
    Inspect {
        /// Any file that cipherblas wrote, other than a table
        file: PathBuf,
    },
    /// Classify handwritten digits under encryption, also with a trained network, and time a large product
    Demo,
}

#[derive(Debug, clap::Args)]
#[command(after_help = TABLES)]
pub struct Run {
    /// A formula in numpy's notation, such as 'x @ w + b', a file of it that ends in .formula, or a model that ends in .onnx
    #[arg(allow_hyphen_values = true)]
    pub formula: String,
    /// An operand to encrypt, as a table
    #[arg(short, long, value_name = "NAME=FILE", value_parser = named, required = true)]
    pub encrypted: Vec<Named>,
    /// A plain operand, as a table
    #[arg(short, long, value_name = "NAME=FILE", value_parser = named_or_tensors)]
    pub plain: Vec<Named>,
    /// The .npy, .csv or .npz file to write the result to, or - for CSV on standard output. Several results take an .npz file, or NAME=FILE for each
    #[arg(short, long, value_name = "OUT")]
    pub output: Vec<PathBuf>,
    /// Replace an output that is another kind of file, but never a secret key or an input
    #[arg(long)]
    pub force: bool,
    /// Write a CSV result without column names
    #[arg(long)]
    pub no_header: bool,
    /// Put this column beside a CSV result. It is not encrypted
    #[arg(long, value_name = "[NAME:]COLUMN", requires = "output")]
    pub id: Vec<String>,
    #[command(flatten)]
    pub options: PlanOptions,
    #[command(flatten)]
    pub tables: TableOptions,
    #[command(flatten)]
    pub bounds: BoundsOptions,
    #[command(flatten)]
    pub rows: BadRowsOption,
}

#[derive(Debug, clap::Args)]
#[command(
    after_help = "A SPEC is a table to take bounds from, or DIMS:LO..HI[:norm=R], such as \
    2048x768:-2.0..2.0:norm=8. It declares integers when both ends are written as integers. \
    R limits the 2-norm of each vector that the product sums over. A table may have :limits=A,B,... for the magnitude in each column. A plain matrix may also have \
    :spectral=S for its spectral norm, and :norm1=L for the sum of the magnitudes in each column. \
    Last may come :names=A,B,... for the names of the columns."
)]
pub struct Plan {
    /// A formula in numpy's notation, such as 'x @ w + b', a file of it that ends in .formula, or a model that ends in .onnx
    #[arg(allow_hyphen_values = true)]
    pub formula: String,
    /// An operand that the client encrypts, or a kept ciphertext. Kept parts under one name are joined by rows
    #[arg(short, long, value_name = "NAME=SPEC", value_parser = named, required = true)]
    pub encrypted: Vec<Named>,
    /// An operand that the server holds in the clear
    #[arg(short, long, value_name = "NAME=SPEC", value_parser = named_or_tensors)]
    pub plain: Vec<Named>,
    /// The file to write the plan to, or - for standard output
    #[arg(short, long, value_name = "PLAN")]
    pub output: PathBuf,
    /// Replace a different plan or another kind of file, but never a secret key or an input
    #[arg(long)]
    pub force: bool,
    /// Take an encrypted operand's bounds and column names from its table, and ranges from a sample, although the plan makes them public
    #[arg(long)]
    pub public_bounds: bool,
    /// Keep the inputs and results at the server for later plans, with room for this many more multiplications in a row, or with `unlimited` for any depth and for activations
    #[arg(long, value_name = "DEPTH", value_parser = depth)]
    pub keep: Option<Depth>,
    /// Let a formula such as 'total + x' add to its own kept result, up to this many times
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub terms: Option<u64>,
    #[command(flatten)]
    pub options: PlanOptions,
    #[command(flatten)]
    pub tables: TableOptions,
    #[command(flatten)]
    pub bounds: BoundsOptions,
    #[command(flatten)]
    pub rows: BadRowsOption,
}

#[derive(Debug, clap::Args)]
pub struct Keygen {
    /// The plan's file
    pub plan: PathBuf,
    /// The file for the secret key, which stays with the client
    #[arg(long, value_name = "FILE", required_unless_present = "reuse")]
    pub secret: Option<PathBuf>,
    /// Make only the public keys, for this secret key of an earlier plan. It is not changed
    #[arg(long, value_name = "SECRET", conflicts_with = "secret")]
    pub reuse: Option<PathBuf>,
    /// The file for the public keys, which go to the server
    #[arg(long, value_name = "FILE")]
    pub public: PathBuf,
    /// Replace existing files, and lose whatever is encrypted under the old secret key
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub terms: ClientTerms,
}

#[derive(Debug, clap::Args)]
#[command(after_help = TABLES)]
pub struct Encrypt {
    /// The plan's file
    pub plan: PathBuf,
    /// The operand, as a table
    #[arg(value_name = "NAME=FILE", value_parser = named)]
    pub operand: Named,
    /// The secret key, or the public keys if the plan is additive or has --public-encryption
    #[arg(long, value_name = "FILE")]
    pub key: PathBuf,
    /// The file to write the ciphertext to, or - for standard output
    #[arg(short, long, value_name = "CIPHERTEXT")]
    pub output: PathBuf,
    /// Replace kept data or another kind of file, but never a secret key or an input
    #[arg(long)]
    pub force: bool,
    /// Send no column names. Otherwise those that the plan lacks are sealed, if the key is the secret one
    #[arg(long)]
    pub no_header: bool,
    /// Accept a plan under which a reply can reveal this operand to the key's holder
    #[arg(long)]
    pub public_plain: bool,
    /// Declare that the result is never shown or encrypted again, as a key past its counted budget or of format version 1 may need
    #[arg(long)]
    pub private_result: bool,
    #[command(flatten)]
    pub tables: TableOptions,
    #[command(flatten)]
    pub rows: BadRowsOption,
}

#[derive(Debug, clap::Args)]
#[command(after_help = TABLES)]
pub struct Prepare {
    /// The plan's file
    pub plan: PathBuf,
    /// A plain operand, as a table
    #[arg(short, long, value_name = "NAME=FILE", value_parser = named_or_tensors)]
    pub plain: Vec<Named>,
    /// The file to write the prepared weights to. It is as secret as the plain operands
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// Replace an output that is another kind of file, but never a secret key or an input
    #[arg(long)]
    pub force: bool,
    /// Accept a plan under which a reply can reveal the plain operands to the key's holder
    #[arg(long)]
    pub public_plain: bool,
    /// Accept a plan under which the client decrypts values that tell more than the result
    #[arg(long)]
    pub client_steps: bool,
    #[command(flatten)]
    pub tables: TableOptions,
}

#[derive(Debug, clap::Args)]
#[command(after_help = TABLES)]
pub struct Eval {
    /// The plan's file
    pub plan: PathBuf,
    /// The client's public keys
    #[arg(long, value_name = "FILE")]
    pub public: PathBuf,
    /// An encrypted operand. Kept parts under one name are joined by rows, and - reads them from standard input
    #[arg(short, long, value_name = "NAME=CIPHERTEXT", value_parser = named, required = true)]
    pub encrypted: Vec<Named>,
    /// A plain operand, as a table
    #[arg(short, long, value_name = "NAME=FILE", value_parser = named_or_tensors)]
    pub plain: Vec<Named>,
    /// What `prepare` wrote. Plain operands are then not needed, and any that is given must be the same
    #[arg(long, value_name = "FILE")]
    pub prepared: Option<PathBuf>,
    /// The file to write the encrypted result to, or - for standard output
    #[arg(short, long, value_name = "CIPHERTEXT")]
    pub output: PathBuf,
    /// Replace kept data or another kind of file, but never a secret key or an input
    #[arg(long)]
    pub force: bool,
    /// Evaluate only the row blocks from A up to but not including B, counting from 0. Of kept rows that are summed, it gives a partial sum
    #[arg(long, value_name = "A..B", value_parser = blocks)]
    pub blocks: Option<Range<usize>>,
    /// Send no column names, so that the client sees only those in the plan
    #[arg(long)]
    pub no_header: bool,
    /// For --blocks, any file of 32 random bytes that only the server's processes have
    #[arg(long, value_name = "FILE", requires = "blocks")]
    pub parts_key: Option<PathBuf>,
    #[command(flatten)]
    pub terms: ServerTerms,
    #[command(flatten)]
    pub tables: TableOptions,
}

#[derive(Debug, clap::Args)]
pub struct Decrypt {
    /// The plan's file, or the secret key, which holds a copy of it
    pub plan: PathBuf,
    /// The encrypted result, or all its parts in any order
    #[arg(value_name = "CIPHERTEXT", required = true)]
    pub parts: Vec<PathBuf>,
    /// The secret key
    #[arg(long, value_name = "FILE")]
    pub secret: PathBuf,
    /// The .npy, .csv or .npz file to write the result to, or - for CSV on standard output. Several results take an .npz file, or NAME=FILE for each
    #[arg(short, long, value_name = "OUT", required = true)]
    pub output: Vec<PathBuf>,
    /// Replace an output that is another kind of file, but never a secret key or an input
    #[arg(long)]
    pub force: bool,
    /// Write a CSV result without column names
    #[arg(long)]
    pub no_header: bool,
    /// Accept an error up to this, even if the result is no larger
    #[arg(long, value_name = "T", allow_hyphen_values = true, value_parser = tolerance)]
    pub tolerance: Option<f64>,
    /// What to do with the rows that are refused because a value left a network's range. A skipped row is NaN
    #[arg(long, value_name = "refuse|skip", default_value = "refuse", value_parser = refused_rows)]
    pub bad_rows: BadRows,
    /// Put this column of the table that was encrypted beside a CSV result
    #[arg(long, value_name = "FILE:COLUMN")]
    pub id: Vec<String>,
    /// Declare that the result is never shown or encrypted again. It then spends none of the key's counted budget
    #[arg(long)]
    pub private_result: bool,
    /// Accept a result whose operands had the same column names in different orders
    #[arg(long)]
    pub by_position: bool,
    #[command(flatten)]
    pub text: TextOptions,
}
