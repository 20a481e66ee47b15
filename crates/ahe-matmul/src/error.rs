use cipherblas_base::Error;

/// Converts an error of `cipherblas_cussen`, which is `no_std` and so has a type of its own.
pub(crate) fn matrix_error(error: cipherblas_cussen::Error) -> Error {
    match error {
        cipherblas_cussen::Error::TooLarge => Error::Limit(error.to_string()),
        _ => Error::Invalid(error.to_string()),
    }
}
