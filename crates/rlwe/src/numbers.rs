use zeroize::Zeroizing;

/// N numbers that may be secret.
pub(crate) type Numbers = Zeroizing<Vec<f64>>;

pub(crate) fn zeros(len: usize) -> Numbers {
    Zeroizing::new(vec![0.0; len])
}
