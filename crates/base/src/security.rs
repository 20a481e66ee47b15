/// The work of the best known classical attack, as a power of two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Security {
    /// 128 bits, the default.
    #[default]
    Bits128,
    /// 192 bits.
    Bits192,
    /// 256 bits.
    Bits256,
}

impl Security {
    /// The level with this many bits, if there is one.
    pub fn from_bits(bits: u32) -> Option<Self> {
        [Self::Bits128, Self::Bits192, Self::Bits256]
            .into_iter()
            .find(|level| level.bits() == bits)
    }

    /// 128, 192 or 256.
    pub fn bits(self) -> u32 {
        match self {
            Self::Bits128 => 128,
            Self::Bits192 => 192,
            Self::Bits256 => 256,
        }
    }
}
