//! This family's parameters and layouts, as the scheme's own types.

use cipherblas_base::{Result, Security, limits};
use cipherblas_ir::{KeptBits, Layout, Packing, Parameters, Scale};
use cipherblas_rlwe::{Encoding, Params};
use cipherblas_rlwe_matmul::Orientation;

use crate::family::traits::foreign;

/// The values that a flood covers, for a result of this shape. The modulus has too few bits to cover
/// the most that any result has.
pub fn flooded_values(shape: &[usize]) -> u64 {
    limits::entries(shape).max(1 << 20)
}

/// Looks the parameters up in the security table.
pub fn params(parameters: &Parameters) -> Result<Params> {
    let &Parameters::PowerOfTwo { degree, log_q } = parameters else {
        return Err(foreign());
    };
    Params::new(degree, log_q, Security::default())
}

/// An encoding as a layout states it.
pub fn scale(encoding: Encoding) -> Scale {
    let integer = |bits| Scale::Integer { bits };
    encoding
        .integer_bits()
        .map_or(Scale::Real(encoding.scale()), integer)
}

pub fn parts(layout: &Layout) -> Result<(Orientation, Encoding, KeptBits)> {
    let &Layout::Coefficients {
        packing,
        scale,
        kept_bits,
        ..
    } = layout
    else {
        return Err(foreign());
    };
    let orientation = match packing {
        Packing::Columns => Orientation::ColumnWise,
        Packing::Rows => Orientation::RowWise,
    };
    let encoding = match scale {
        Scale::Real(scale) => Encoding::real(scale).map(Encoding::unchecked),
        Scale::Integer { bits } => Encoding::integer(bits).map(Encoding::unchecked),
    };
    Ok((orientation, encoding?, kept_bits))
}

pub(super) fn sharing(layout: &Layout) -> usize {
    if let Layout::Coefficients { sharing, .. } = *layout {
        sharing
    } else {
        1
    }
}
