//! The command line. Scripts depend on these spellings, so they can only be added to.

use std::ops::Range;
use std::path::{Path, PathBuf};

use cipherblas::{Limits, Security};
use clap::{Parser, Subcommand, ValueEnum, value_parser};

use crate::table::csv::{Decimal, HeaderRow};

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

/// One field of the limits, and its value.
type Limit = (fn(&mut Limits) -> &mut u64, u64);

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
            Command::Run(args) => args.output.iter().collect(),
            Command::Keygen(args) => vec![&args.secret, &args.public],
            Command::Plan(Plan { output, .. })
            | Command::Encrypt(Encrypt { output, .. })
            | Command::Eval(Eval { output, .. })
            | Command::Decrypt(Decrypt { output, .. }) => vec![output],
            Command::Inspect { .. } | Command::Demo => Vec::new(),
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
    /// Compute the formula on encrypted operands, with no secret key
    Eval(Eval),
    /// Decrypt a result into a table
    Decrypt(Decrypt),
    /// Describe a plan, key or ciphertext, and verify its checksums
    Inspect {
        /// Any file that cipherblas wrote, other than a table
        file: PathBuf,
    },
    /// Classify handwritten digits under encryption, and time a large product
    Demo,
}

const TABLES: &str = "A table is a .npy, .csv or .tsv file, or a tensor of a .safetensors or .npz file, \
    such as model.safetensors:layer.weight.";

#[derive(Debug, clap::Args)]
#[command(after_help = TABLES)]
pub struct Run {
    /// A formula in numpy's notation, such as 'x @ w + b'
    #[arg(allow_hyphen_values = true)]
    pub formula: String,
    /// An operand to encrypt, as a table
    #[arg(short, long, value_name = "NAME=FILE", value_parser = named, required = true)]
    pub encrypted: Vec<Named>,
    /// A plain operand, as a table
    #[arg(short, long, value_name = "NAME=FILE", value_parser = named)]
    pub plain: Vec<Named>,
    /// The .npy or .csv table to write the result to, or - for CSV on standard output
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// Replace an output that is another kind of file, but never a secret key or an input
    #[arg(long)]
    pub force: bool,
    /// Write a CSV result without column names
    #[arg(long)]
    pub no_header: bool,
    #[command(flatten)]
    pub options: PlanOptions,
    #[command(flatten)]
    pub tables: TableOptions,
}

#[derive(Debug, clap::Args)]
#[command(
    after_help = "A SPEC is a table to take bounds from, or DIMS:LO..HI[:norm=R], such as \
    2048x768:-2.0..2.0:norm=8. It declares integers when both ends are written as integers. \
    R limits the 2-norm of each vector that the product sums over. A table may have :limits=A,B,... for the magnitude in each column. A plain matrix may also have \
    :spectral=S for its spectral norm, and :norm1=L for the sum of the magnitudes in each column."
)]
pub struct Plan {
    /// A formula in numpy's notation, such as 'x @ w + b'
    #[arg(allow_hyphen_values = true)]
    pub formula: String,
    /// An operand that the client encrypts
    #[arg(short, long, value_name = "NAME=SPEC", value_parser = named, required = true)]
    pub encrypted: Vec<Named>,
    /// An operand that the server holds in the clear
    #[arg(short, long, value_name = "NAME=SPEC", value_parser = named)]
    pub plain: Vec<Named>,
    /// The file to write the plan to, or - for standard output
    #[arg(short, long, value_name = "PLAN")]
    pub output: PathBuf,
    /// Replace a different plan or another kind of file, but never a secret key or an input
    #[arg(long)]
    pub force: bool,
    /// Take an encrypted operand's bounds from its table, although the plan makes them public
    #[arg(long)]
    pub public_bounds: bool,
    #[command(flatten)]
    pub options: PlanOptions,
    #[command(flatten)]
    pub tables: TableOptions,
}

#[derive(Debug, clap::Args)]
pub struct Keygen {
    /// The plan's file
    pub plan: PathBuf,
    /// The file for the secret key, which stays with the client
    #[arg(long, value_name = "FILE")]
    pub secret: PathBuf,
    /// The file for the public keys, which go to the server
    #[arg(long, value_name = "FILE")]
    pub public: PathBuf,
    /// Replace existing files, and lose whatever is encrypted under the old secret key
    #[arg(long)]
    pub force: bool,
    /// Accept a plan under which a decrypted result must never be shown or encrypted again
    #[arg(long)]
    pub private_result: bool,
    #[command(flatten, next_help_heading = "Refuse a plan that is weaker than")]
    pub required: Guarantees,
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
    /// Replace an output that is another kind of file, but never a secret key or an input
    #[arg(long)]
    pub force: bool,
    /// Leave a CSV table's column names out. Otherwise they are sealed, if the key is the secret one
    #[arg(long)]
    pub no_header: bool,
    /// Accept a plan under which a reply can reveal this operand to the key's holder
    #[arg(long)]
    pub public_plain: bool,
    /// For a key of format version 1, accept a plan under which a decrypted result must never be shown or encrypted again
    #[arg(long)]
    pub private_result: bool,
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
    /// An encrypted operand
    #[arg(short, long, value_name = "NAME=CIPHERTEXT", value_parser = named, required = true)]
    pub encrypted: Vec<Named>,
    /// A plain operand, as a table
    #[arg(short, long, value_name = "NAME=FILE", value_parser = named)]
    pub plain: Vec<Named>,
    /// The file to write the encrypted result to, or - for standard output
    #[arg(short, long, value_name = "CIPHERTEXT")]
    pub output: PathBuf,
    /// Replace an output that is another kind of file, but never a secret key or an input
    #[arg(long)]
    pub force: bool,
    /// Evaluate only the row blocks from A up to but not including B, counting from 0
    #[arg(long, value_name = "A..B", value_parser = blocks)]
    pub blocks: Option<Range<usize>>,
    /// Leave column names out, so that the client does not see those of plain operands
    #[arg(long)]
    pub no_header: bool,
    /// For --blocks, any file of 32 random bytes that only the server's processes have
    #[arg(long, value_name = "FILE", requires = "blocks")]
    pub parts_key: Option<PathBuf>,
    /// Accept a plan under which a reply can reveal the plain operands to the key's holder
    #[arg(long)]
    pub public_plain: bool,
    /// Refuse a plan whose replies are not exact and flooded
    #[arg(long, conflicts_with = "public_plain")]
    pub hide_plain: bool,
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
    /// The .npy or .csv table to write the result to, or - for CSV on standard output
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
    /// Replace an output that is another kind of file, but never a secret key or an input
    #[arg(long)]
    pub force: bool,
    /// Write a CSV result without column names
    #[arg(long)]
    pub no_header: bool,
    /// Accept an error up to this, even if the result is no larger
    #[arg(long, value_name = "T", allow_hyphen_values = true, value_parser = tolerance)]
    pub tolerance: Option<f64>,
}

/// What settles a CSV table that could be read in two ways.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "CSV options")]
pub struct TableOptions {
    /// The line that holds the column names, counting from 1, in one operand's table or in all
    #[arg(long, value_name = "[NAME=]N|none", value_parser = header_row)]
    pub header_row: Vec<Setting<HeaderRow>>,
    /// The decimal mark, in one operand's table or in all. The other mark may group thousands
    #[arg(long, value_name = "[NAME=]point|comma", value_parser = decimal)]
    pub decimal: Vec<Setting<Decimal>>,
    /// Read this operand's single row or column as a vector, and not as a matrix
    #[arg(long, value_name = "NAME")]
    pub vector: Vec<String>,
}

/// An option's value for the table of one operand, or for all tables.
#[derive(Clone, Debug)]
pub struct Setting<T> {
    pub operand: Option<String>,
    pub value: T,
}

/// What a plan is asked for, or required to give.
#[derive(Debug, clap::Args)]
pub struct Guarantees {
    /// The largest absolute error in any entry of the result. A plan without one aims for 0.001 or less
    #[arg(long, value_name = "T", allow_hyphen_values = true, value_parser = tolerance)]
    pub tolerance: Option<f64>,
    /// An exact integer result
    #[arg(long, conflicts_with = "tolerance")]
    pub exact: bool,
    /// Bits of security: 128, 192 or 256
    #[arg(long, value_name = "BITS", default_value = "128", value_parser = security)]
    pub security: Security,
    /// A decrypted result with no noise, which depends on the operands alone
    #[arg(long)]
    pub share_result: bool,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Plan options")]
pub struct PlanOptions {
    #[command(flatten)]
    pub guarantees: Guarantees,
    /// The tolerance as a share of the largest possible result
    #[arg(long, value_name = "SHARE", conflicts_with_all = ["tolerance", "exact"], allow_hyphen_values = true, value_parser = tolerance)]
    pub relative_tolerance: Option<f64>,
    /// What to spend the least of [default: time, with traffic counted at 1 Gbit/s]
    #[arg(long, value_enum, value_name = "GOAL")]
    pub least: Option<Goal>,
    /// The largest size of the public keys, such as 500kB
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub max_keys: Option<u64>,
    /// The most memory that the server may need, by estimate [default and most: the limit on memory]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub max_memory: Option<u64>,
    /// The encryption scheme [default: ckks or bfv, as the job needs]
    #[arg(long, value_enum)]
    pub scheme: Option<Scheme>,
    /// The algorithm [default: the cheapest]
    #[arg(long, value_enum)]
    pub method: Option<Method>,
    /// Let anyone who has the public keys encrypt
    #[arg(long)]
    pub public_encryption: bool,
    /// The key's holder may learn all other operands, which saves sanitising the replies
    #[arg(long, conflicts_with = "hide_plain")]
    pub public_plain: bool,
    /// No result is ever shown to the server or encrypted again, which saves the noise that protects the key
    #[arg(long, conflicts_with = "share_result")]
    pub private_result: bool,
    /// Make replies exact, and flood them, so that not even their errors depend on the plain operands
    #[arg(long)]
    pub hide_plain: bool,
    /// List the candidates with their estimates and why each lost, on standard error
    #[arg(long)]
    pub explain: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Goal {
    /// The time to encrypt, evaluate and decrypt
    Time,
    /// The bytes that are sent and returned
    Traffic,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Scheme {
    /// Approximate reals
    Ckks,
    /// Exact integers
    Bfv,
    /// EC-ElGamal on Ristretto255: small ciphertexts, and results up to 2^40
    Ristretto,
    /// EC-ElGamal on NIST P-256
    P256,
    /// Paillier at 3072 bits
    Paillier,
    /// The cheapest of all these, although the last three are not post-quantum
    Any,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Method {
    /// Reduction to floating-point GEMM, for ckks and bfv
    Blas,
    /// Diagonals and rotations, for a few vectors under ckks and bfv
    Diagonal,
    /// Bicyclic encoding, for two encrypted factors and for chains under ckks and bfv
    Bicyclic,
    /// Axes in the bits of a slot's number, for any formula under ckks and bfv
    Tensor,
    /// A ladder for every weight. This and the rest are for ristretto, p256 and paillier
    Schoolbook,
    /// Strassen's recursion
    Strassen,
    /// Cussen's compression
    Cussen,
    /// Bos and Coster's method
    BosCoster,
    /// Subset-sum tables
    Table,
}

/// An argument of the form `NAME=VALUE`.
#[derive(Clone, Debug)]
pub struct Named {
    pub name: String,
    pub value: PathBuf,
}

impl Named {
    /// The file that the value names, without the name of a tensor in it.
    pub fn file(&self) -> &Path {
        crate::table::locate(&self.value).0
    }
}

fn named(text: &str) -> Result<Named, &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() && !value.is_empty() => Ok(Named {
            name: name.into(),
            value: value.into(),
        }),
        _ => Err("give a name, `=` and a value, such as x=data.npy"),
    }
}

fn setting<T>(text: &str, parse: fn(&str) -> Option<T>) -> Option<Setting<T>> {
    Some(match text.split_once('=') {
        Some((operand, value)) => Setting {
            operand: Some(operand.into()),
            value: parse(value)?,
        },
        None => Setting {
            operand: None,
            value: parse(text)?,
        },
    })
}

fn header_row(text: &str) -> Result<Setting<HeaderRow>, &'static str> {
    let parse = |value: &str| match value {
        "none" => Some(HeaderRow::Absent),
        _ => value
            .parse()
            .ok()
            .filter(|&line| line > 0)
            .map(HeaderRow::Line),
    };
    setting(text, parse).ok_or("give a line from 1 on or `none`, such as 1 or x=none")
}

fn decimal(text: &str) -> Result<Setting<Decimal>, &'static str> {
    let parse = |value: &str| match value {
        "point" => Some(Decimal::Point),
        "comma" => Some(Decimal::Comma),
        _ => None,
    };
    setting(text, parse).ok_or("give `point` or `comma`, such as comma or x=point")
}

fn blocks(text: &str) -> Result<Range<usize>, &'static str> {
    let end = |text: &str, open| {
        if text.is_empty() {
            Some(open)
        } else {
            text.parse().ok()
        }
    };
    let range = text
        .split_once("..")
        .and_then(|(a, b)| Some(end(a, 0)?..end(b, usize::MAX)?));
    range
        .filter(|range| !range.is_empty())
        .ok_or("give A..B with A below B, or A.. for the rest")
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    let positive = text
        .parse()
        .ok()
        .filter(|value: &f64| *value > 0.0 && value.is_finite());
    positive.ok_or("give a positive number, or use --exact")
}

fn size(text: &str) -> Result<u64, &'static str> {
    parse_size::parse_size(text).map_err(|_| "give a number of bytes, such as 500kB or 2GiB")
}

fn limit(text: &str) -> Result<Limit, &'static str> {
    let (name, value) = text.split_once('=').unwrap_or_default();
    let field: fn(&mut Limits) -> &mut u64 = match name {
        "file" => |limits| &mut limits.file_bytes,
        "memory" => |limits| &mut limits.memory_bytes,
        "entries" => |limits| &mut limits.entries,
        "rows" => |limits| &mut limits.rows,
        "formula" => |limits| &mut limits.formula_bytes,
        "nesting" => |limits| &mut limits.formula_depth,
        _ => {
            return Err(
                "give file, memory, entries, rows, formula or nesting, then `=` and a number",
            );
        }
    };
    Ok((field, size(value)?))
}

fn security(text: &str) -> Result<Security, &'static str> {
    text.parse()
        .ok()
        .and_then(Security::from_bits)
        .ok_or("give 128, 192 or 256")
}
