//! Every kernel on every instruction set of this processor. The tests that Miri runs are apart, in
//! `portable.rs`.

mod edwards;
mod elementwise;
mod fft;
mod modular_gemm;
mod narrow;
mod ntt;
mod powers;
mod residues;
