//! The one place where an instruction set is detected and entered.

/// An instruction set that this processor is known to have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa(pub(crate) Level);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Level {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "aarch64")]
    Neon,
}

impl Isa {
    /// Plain Rust, the twin that the other sets are tested against.
    pub const PORTABLE: Self = Self(Level::Portable);

    /// The fastest set on this processor.
    pub fn best() -> Self {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("bmi2")
        {
            let wide = is_x86_feature_detected!("avx512f")
                && is_x86_feature_detected!("avx512bw")
                && is_x86_feature_detected!("avx512dq")
                && is_x86_feature_detected!("avx512vl");
            return Self(if wide { Level::Avx512 } else { Level::Avx2 });
        }
        #[cfg(target_arch = "aarch64")]
        if std::arch::is_aarch64_feature_detected!("neon") {
            return Self(Level::Neon);
        }
        Self::PORTABLE
    }

    /// Every set on this processor, slowest first.
    pub fn available() -> Vec<Self> {
        let mut sets = vec![Self::PORTABLE, Self::best()];
        #[cfg(target_arch = "x86_64")]
        if Self::best() == Self(Level::Avx512) {
            sets.insert(1, Self(Level::Avx2));
        }
        sets.dedup();
        sets
    }

    /// This set, or AVX2 in place of AVX-512, for kernels that gain nothing by wider vectors.
    pub(crate) fn with_four_lanes(self) -> Self {
        #[cfg(target_arch = "x86_64")]
        if self.0 == Level::Avx512 {
            return Self(Level::Avx2);
        }
        self
    }

    /// A name for reports.
    pub fn name(self) -> &'static str {
        match self.0 {
            Level::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => "avx2",
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => "avx512",
            #[cfg(target_arch = "aarch64")]
            Level::Neon => "neon",
        }
    }
}

/// Inlines `kernel` into a function that may use AVX2.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,bmi2")]
pub(crate) fn with_avx2<T>(kernel: impl FnOnce() -> T) -> T {
    kernel()
}

/// Inlines `kernel` into a function that may use AVX-512.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,bmi2,avx512f,avx512bw,avx512dq,avx512vl")]
pub(crate) fn with_avx512<T>(kernel: impl FnOnce() -> T) -> T {
    kernel()
}

/// Compiles `$body` once for each instruction set, and runs the one that `$isa` names.
///
/// With `L: Four =>`, or `Eight` or `Widest`, the body sees that set's [lanes](crate::lanes) as
/// the type `L`. Without it, the body is a plain loop that the compiler vectorises. Whatever the
/// body calls must be `#[inline(always)]`, or it is compiled for the baseline processor.
macro_rules! dispatch {
    ($isa:expr, $($lanes:ident: $width:ident =>)? $body:block) => {
        match $isa.0 {
            $crate::isa::Level::Portable => {
                $(type $lanes = $crate::lanes::portable::$width;)?
                $body
            }
            #[cfg(target_arch = "x86_64")]
            $crate::isa::Level::Avx2 => {
                $(type $lanes = $crate::lanes::avx2::$width;)?
                // SAFETY: `Isa` makes this level only after it has detected the features.
                unsafe { $crate::isa::with_avx2(#[inline(always)] || $body) }
            }
            #[cfg(target_arch = "x86_64")]
            $crate::isa::Level::Avx512 => {
                $(type $lanes = $crate::lanes::avx512::$width;)?
                // SAFETY: as above.
                unsafe { $crate::isa::with_avx512(#[inline(always)] || $body) }
            }
            #[cfg(target_arch = "aarch64")]
            $crate::isa::Level::Neon => {
                $(type $lanes = $crate::lanes::neon::$width;)?
                $body
            }
        }
    };
}
pub(crate) use dispatch;
