//! The rates that every estimate of cost shares.

/// One multiply-add inside a GEMM, at 40 GFLOP/s.
pub(crate) const MULTIPLY_ADD: f64 = 5e-11;

/// Keys are made and sent once for many evaluations, and so are plain operands prepared.
pub(crate) const SETUP_SHARE: f64 = 0.01;
