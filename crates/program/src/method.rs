//! The algorithms, as users name them.

use std::fmt;

/// An algorithm for the products of a formula. Those from `FewestAdditions` on are for additive schemes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Method {
    /// Reduction to floating-point GEMM, after Bae, Cheon, Hanrot, Park and Stehlé, and polynomial
    /// products for thin shapes.
    Blas,
    /// Diagonals and rotations, after Halevi and Shoup, which suit a few vectors. Naming it lets
    /// a plan state in public which diagonals of a sparse plain factor are empty.
    Diagonal,
    /// Bicyclic encoding, after Chen, Yang, Wu, Liu and Feng, for two encrypted factors and for
    /// chains. It takes a product with one plain factor only when it is named.
    Bicyclic,
    /// Each axis in some bits of a slot's number, with diagonals for plain matrices. It computes
    /// every formula, where the others compute one chain of matrix products plus a plain term.
    Tensor,
    /// Layer by layer in a ring of real slots, with a polynomial for each activation. It is the only method for a formula
    /// that has those.
    Network,
    /// Whichever of `Cussen`, `BosCoster` and `Table` needs the fewest additions for the server's
    /// weights. `Server::method` says which.
    FewestAdditions,
    /// A ladder for every weight. On a curve, its timing reveals nothing about the weights.
    Schoolbook,
    /// Strassen's recursion over those ladders.
    Strassen,
    /// Cussen's compression of each column, after Ramapragada and Banerjee.
    Cussen,
    /// Bos and Coster's method, which suits few outputs.
    BosCoster,
    /// Subset-sum tables, which suit dense weights.
    Table,
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Blas => "blas",
            Self::Diagonal => "diagonal",
            Self::Bicyclic => "bicyclic",
            Self::Tensor => "tensor",
            Self::Network => "network",
            Self::FewestAdditions => "fewest-additions",
            Self::Schoolbook => "schoolbook",
            Self::Strassen => "strassen",
            Self::Cussen => "cussen",
            Self::BosCoster => "bos-coster",
            Self::Table => "table",
        })
    }
}
