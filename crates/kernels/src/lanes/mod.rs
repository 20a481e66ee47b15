//! Four `f64` lanes, for kernels that the compiler cannot vectorise from a plain loop.
//!
//! A lane type is named only by `dispatch!`, which is what makes its methods safe to call.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;

#[cfg(target_arch = "x86_64")]
pub(crate) use avx2::Avx2;
#[cfg(target_arch = "aarch64")]
pub(crate) use neon::Neon;
pub(crate) use portable::Portable;

/// Four values as they lie in memory.
pub(crate) type Quad = [f64; 4];

/// Every operation rounds as IEEE 754 prescribes, so all implementations agree bit for bit.
pub(crate) trait Lanes: Copy {
    fn load(values: &Quad) -> Self;
    fn store(self) -> Quad;
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    /// `self + a * b`, rounded once.
    fn add_product(self, a: Self, b: Self) -> Self;
    /// `self - a * b`, rounded once.
    fn sub_product(self, a: Self, b: Self) -> Self;
    /// Transposes the 4×4 matrix with these rows.
    fn transpose(rows: [Self; 4]) -> [Self; 4];

    /// `self + a * b`, where neither operation rounds.
    #[inline(always)]
    fn add_exact_product(self, a: Self, b: Self) -> Self {
        self.add_product(a, b)
    }

    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self::load(&[value; 4])
    }
}
