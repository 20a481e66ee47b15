//! Dot-product instructions: each 32-bit lane gains the products of its narrow parts.

#[cfg(target_arch = "aarch64")]
use std::arch::aarch64::*;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

/// A dot-product instruction that this processor is known to have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dot(pub(super) Kind);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Madd,
    #[cfg(target_arch = "x86_64")]
    Vnni,
    #[cfg(target_arch = "aarch64")]
    Sdot,
}

impl Dot {
    /// Every instruction on this processor, after their portable twin.
    pub fn available() -> Vec<Self> {
        let found = [
            (Kind::Portable, true),
            #[cfg(target_arch = "x86_64")]
            (Kind::Madd, is_x86_feature_detected!("avx2")),
            #[cfg(target_arch = "x86_64")]
            (
                Kind::Vnni,
                crate::Isa::best().name() == "avx512" && is_x86_feature_detected!("avx512vnni"),
            ),
            #[cfg(target_arch = "aarch64")]
            (
                Kind::Sdot,
                std::arch::is_aarch64_feature_detected!("dotprod"),
            ),
        ];
        found
            .into_iter()
            .filter(|&(_, present)| present)
            .map(|(kind, _)| Self(kind))
            .collect()
    }

    /// The one whose vectors are as wide as GEMM's, if there is one. Then it is the faster.
    pub fn best() -> Option<Self> {
        let best = Self::available().pop()?;
        #[cfg(target_arch = "x86_64")]
        if best.0 == Kind::Madd && is_x86_feature_detected!("avx512f") {
            return None;
        }
        (best.0 != Kind::Portable).then_some(best)
    }

    /// As [`Isa::spin`](crate::Isa::spin), counting the bytes of digits that are multiplied.
    pub fn spin(self, rounds: usize) -> usize {
        with_dot!(self, D => {
            let (weights, mut chains) = std::hint::black_box((D::splat(3), [D::splat(1); 12]));
            for _ in 0..rounds {
                for chain in &mut chains {
                    *chain = chain.add_dot(*chain, weights);
                }
            }
            rounds * size_of_val(&std::hint::black_box(chains))
        })
    }

    /// A name for reports.
    pub fn name(self) -> &'static str {
        with_dot!(self, D => { D::NAME })
    }
}

/// Lanes of 32 bits. The types are named only by `with_dot!`, which makes their methods safe.
pub(super) trait DotLanes: Copy + bytemuck::Pod {
    const NAME: &'static str;
    /// The width of a digit and of a weight.
    const BITS: u32;
    /// Whether digits are signed. Weights always are.
    const SIGNED: bool;
    /// The vectors in one panel of rows.
    const VECTORS: usize;

    fn splat(word: u32) -> Self;
    fn add_dot(self, digits: Self, weights: Self) -> Self;
}

/// Defines lanes as a wrapper of a vector type, with the body of `add_dot` on the inner values.
macro_rules! dot_lanes {
    ($name:ident($inner:ty), $label:literal, $bits:literal, $signed:literal, $vectors:literal,
     |$sum:ident, $digits:ident, $weights:ident| $body:expr) => {
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub(super) struct $name($inner);

        // SAFETY: it is a vector of integers, for which any bits are valid.
        unsafe impl bytemuck::Zeroable for $name {}
        // SAFETY: as above, and it has no padding.
        unsafe impl bytemuck::Pod for $name {}

        impl DotLanes for $name {
            const NAME: &'static str = $label;
            const BITS: u32 = $bits;
            const SIGNED: bool = $signed;
            const VECTORS: usize = $vectors;

            #[inline(always)]
            fn splat(word: u32) -> Self {
                bytemuck::cast([word; size_of::<$inner>() / 4])
            }

            #[inline(always)]
            fn add_dot(self, Self($digits): Self, Self($weights): Self) -> Self {
                let $sum = self.0;
                Self($body)
            }
        }
    };
}

dot_lanes!(
    Portable([i32; 4]),
    "portable",
    8,
    true,
    2,
    |sum, digits, weights| {
        let [digits, weights]: [[[i8; 4]; 4]; 2] = bytemuck::cast([digits, weights]);
        std::array::from_fn(|lane| {
            let terms = digits[lane].iter().zip(weights[lane]);
            sum[lane].wrapping_add(terms.map(|(&a, b)| i32::from(a) * i32::from(b)).sum())
        })
    }
);

#[cfg(target_arch = "x86_64")]
dot_lanes!(
    Madd(__m256i),
    "vpmaddwd",
    16,
    true,
    2,
    |sum, digits, weights| {
        // SAFETY: this type is used only where `Dot` has found AVX2.
        unsafe { _mm256_add_epi32(sum, _mm256_madd_epi16(digits, weights)) }
    }
);

#[cfg(target_arch = "x86_64")]
dot_lanes!(
    Vnni(__m512i),
    "vpdpbusd",
    8,
    false,
    4,
    |sum, digits, weights| {
        // SAFETY: this type is used only where `Dot` has found AVX-512 with VNNI.
        unsafe { _mm512_dpbusd_epi32(sum, digits, weights) }
    }
);

#[cfg(target_arch = "aarch64")]
dot_lanes!(
    Sdot(int32x4_t),
    "sdot",
    8,
    true,
    4,
    |sum, digits, weights| {
        // SAFETY: this type is used only where `Dot` has found the dot-product extension.
        unsafe { sdot(sum, digits, weights) }
    }
);

/// The intrinsic is not stable in the oldest Rust that we support.
#[cfg(target_arch = "aarch64")]
#[target_feature(enable = "dotprod")]
#[inline]
fn sdot(mut sum: int32x4_t, digits: int32x4_t, weights: int32x4_t) -> int32x4_t {
    // SAFETY: the instruction reads and writes these registers alone.
    unsafe {
        std::arch::asm!(
            "sdot {0:v}.4s, {1:v}.16b, {2:v}.16b",
            inout(vreg) sum, in(vreg) digits, in(vreg) weights,
            options(pure, nomem, nostack, preserves_flags)
        );
    }
    sum
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
pub(super) fn with_madd<T>(kernel: impl FnOnce() -> T) -> T {
    kernel()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")]
pub(super) fn with_vnni<T>(kernel: impl FnOnce() -> T) -> T {
    kernel()
}

#[cfg(target_arch = "aarch64")]
#[target_feature(enable = "dotprod")]
pub(super) fn with_sdot<T>(kernel: impl FnOnce() -> T) -> T {
    kernel()
}

/// As `dispatch!`, for a [`Dot`].
macro_rules! with_dot {
    ($dot:expr, $lanes:ident => $body:block) => {{
        use $crate::narrow::dot;
        match $dot.0 {
            dot::Kind::Portable => {
                type $lanes = dot::Portable;
                $body
            }
            #[cfg(target_arch = "x86_64")]
            dot::Kind::Madd => {
                type $lanes = dot::Madd;
                // SAFETY: `Dot` makes this kind only after it has detected the features.
                unsafe {
                    dot::with_madd(
                        #[inline(always)]
                        || $body,
                    )
                }
            }
            #[cfg(target_arch = "x86_64")]
            dot::Kind::Vnni => {
                type $lanes = dot::Vnni;
                // SAFETY: as above.
                unsafe {
                    dot::with_vnni(
                        #[inline(always)]
                        || $body,
                    )
                }
            }
            #[cfg(target_arch = "aarch64")]
            dot::Kind::Sdot => {
                type $lanes = dot::Sdot;
                // SAFETY: as above.
                unsafe {
                    dot::with_sdot(
                        #[inline(always)]
                        || $body,
                    )
                }
            }
        }
    }};
}
pub(super) use with_dot;
