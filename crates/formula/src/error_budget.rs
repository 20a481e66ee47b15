//! How the error of the server's computation becomes that of the result.

/// How the error of the ops becomes that of the result.
#[derive(Clone, Copy, Debug)]
pub struct ErrorBudget {
    /// What the client multiplies by, at most.
    pub factor: f64,
    /// What computing the plain parts in `f64` adds, before that.
    pub rounding: f64,
    /// What fixed point and the client's adding of the centre add, last of all.
    pub afterwards: f64,
}

impl ErrorBudget {
    pub fn of_result(self, ops: f64) -> f64 {
        (ops + self.rounding) * self.factor + self.afterwards
    }

    /// What the ops may have, for a result within `tolerance`. It is positive.
    pub fn allowed(self, tolerance: f64) -> f64 {
        let share = ((tolerance - self.afterwards) / self.factor).min(f64::MAX)
            * (1.0 - 4.0 * f64::EPSILON);
        (share - self.rounding).max(f64::MIN_POSITIVE)
    }
}

/// A method saves bytes until its bound reaches this share of the tolerance. The rest is for a
/// result to be rounded to `f32`.
pub const TOLERANCE_SPENT: f64 = 31.0 / 32.0;
