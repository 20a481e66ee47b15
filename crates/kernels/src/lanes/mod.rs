//! Lanes of `f64`, for kernels that the compiler cannot vectorise from a plain loop.
//!
//! Each instruction set's module names three types: `Four` and `Eight`, for kernels whose layout
//! fixes the width, and `Widest`, for those that take either. They are named only by `dispatch!`,
//! which is what makes their methods safe to call.

#[cfg(target_arch = "x86_64")]
pub(crate) mod avx2;
#[cfg(target_arch = "x86_64")]
pub(crate) mod avx512;
#[cfg(target_arch = "aarch64")]
pub(crate) mod neon;
pub(crate) mod portable;
mod twice;

/// Four values as they lie in memory.
pub(crate) type Quad = [f64; 4];
/// The eight values in one cache line.
pub(crate) type Line = [Quad; 2];

/// Every operation but the loose one gives the same bits on every instruction set.
pub(crate) trait Lanes: Copy {
    /// [`Quad`] or [`Line`].
    type Memory: bytemuck::Pod;

    fn load(values: &Self::Memory) -> Self;
    fn store(self) -> Self::Memory;
    fn splat(value: f64) -> Self;
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    /// `self + a * b`, rounded once.
    fn add_product(self, a: Self, b: Self) -> Self;
    /// `self - a * b`, rounded once.
    fn sub_product(self, a: Self, b: Self) -> Self;

    /// `self + a * b`, rounded once or twice. It is for where nothing rounds, or either will do.
    #[inline(always)]
    fn add_loose_product(self, a: Self, b: Self) -> Self {
        self.add_product(a, b)
    }
}

/// Lanes seen as quads side by side, each working on a small matrix of its own.
pub(crate) trait Quads: Lanes {
    const QUADS: usize = size_of::<Self::Memory>() / size_of::<Quad>();

    /// Takes quad i from `quad(i)`.
    fn from_quads(quad: impl Fn(usize) -> Quad) -> Self;
    fn quad(self, index: usize) -> Quad;
    /// Transposes each 4×4 matrix with these rows.
    fn transpose(rows: [Self; 4]) -> [Self; 4];
}
