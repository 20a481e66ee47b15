//! The compressor and the schedules, against plain products.

mod compress;
mod schedule;
