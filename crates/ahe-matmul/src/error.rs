use cipherblas_base::Error;

/// Converts an error of the schedules' crate, which has no standard library and so a type of its own.
pub(crate) fn matrix_error(error: cipherblas_cussen::Error) -> Error {
    match error {
        cipherblas_cussen::Error::TooLarge => Error::Limit(error.to_string()),
        _ => Error::Invalid(error.to_string()),
    }
}
