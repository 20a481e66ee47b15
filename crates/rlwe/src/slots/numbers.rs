use zeroize::Zeroizing;

/// N numbers that may be secret.
pub(super) type Numbers = Zeroizing<Vec<f64>>;

pub(super) fn zeros(len: usize) -> Numbers {
    Zeroizing::new(vec![0.0; len])
}
