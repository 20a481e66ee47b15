//! The options that say what kind of plan is wanted.

use cipherblas::Security;
use clap::ValueEnum;

use super::values::{Named, named, security, size, tolerance};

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
    /// The largest error on the sample, with noise simulated. It is no promise, and costs far less than one
    #[arg(long, value_name = "T", conflicts_with_all = ["tolerance", "exact", "relative_tolerance"], requires = "sample", allow_hyphen_values = true, value_parser = tolerance)]
    pub measured_tolerance: Option<f64>,
    /// Typical public rows of an operand, from which a network's ranges are taken. A row that leaves them is refused
    #[arg(long, value_name = "NAME=FILE", value_parser = named)]
    pub sample: Vec<Named>,
    /// What to spend the least of [default: time, with traffic counted at 1 Gbit/s]
    #[arg(long, value_enum, value_name = "GOAL")]
    pub least: Option<Goal>,
    /// The requests that share one preparing of the plain operands [default: 100]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub requests: Option<u64>,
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
    /// Let the client take last steps that lose information, such as argmax or solve. It then sees their arguments
    #[arg(long)]
    pub client_steps: bool,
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
    /// Layer by layer under ckks, with a polynomial for each activation
    Network,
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
