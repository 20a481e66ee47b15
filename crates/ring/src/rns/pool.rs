//! Buffers that are used again, so that a hot loop neither allocates nor touches new pages.

use std::io;
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use cipherblas_kernels::{ArrayReader, Storage};

/// Values in a cache line.
const LINE: usize = 8;
/// The values that may wait in any pool: 128 MiB.
const LEAST_IDLE: usize = 1 << 24;
/// A large ring's pool may hold this many of its whole polynomials, which is what one bootstrap leaves for the next.
const IDLE_POLYNOMIALS: usize = 64;

/// Values that start on a cache line.
#[derive(Default)]
pub(super) struct Buffer {
    storage: Storage<f64>,
    start: usize,
    len: usize,
}

impl Buffer {
    pub(super) fn zeros(len: usize) -> Self {
        let storage: Vec<f64> = cipherblas_kernels::zeros(len + LINE);
        let start = storage
            .as_ptr()
            .align_offset(LINE * size_of::<f64>())
            .min(LINE);
        Self {
            storage: storage.into(),
            start,
            len,
        }
    }

    /// The most values that it can be made to have.
    fn room(&self) -> usize {
        self.storage.len().saturating_sub(LINE)
    }

    /// The next array of a cache.
    pub(super) fn restore(reader: &mut ArrayReader) -> io::Result<Self> {
        let storage = reader.array()?;
        Ok(Self {
            start: 0,
            len: storage.len(),
            storage,
        })
    }
}

impl Deref for Buffer {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        &self.storage[self.start..][..self.len]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.storage.to_mut()[self.start..][..self.len]
    }
}

impl std::fmt::Debug for Buffer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Buffer({} values)", self.len)
    }
}

#[derive(Debug)]
pub(super) struct Pool {
    idle: Mutex<Idle>,
    /// The most values that wait.
    most_idle: usize,
}

#[derive(Debug, Default)]
struct Idle {
    buffers: Vec<Buffer>,
    values: usize,
}

impl Pool {
    /// For a ring whose polynomials have up to this many `values`.
    pub(super) fn new(values: usize) -> Self {
        Self {
            idle: Mutex::default(),
            most_idle: LEAST_IDLE.max(IDLE_POLYNOMIALS * values),
        }
    }

    fn idle(&self) -> MutexGuard<'_, Idle> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A buffer with any content. The last one given back is the likeliest to be in cache. It may have up to half as much
    /// room again, so that a ciphertext can go down its levels without new pages.
    pub(super) fn take(&self, len: usize) -> Buffer {
        let mut idle = self.idle();
        let last = |most: usize| {
            idle.buffers
                .iter()
                .rposition(|buffer| (len..=most).contains(&buffer.room()))
        };
        let Some(at) = last(len).or_else(|| last(len + len / 2)) else {
            drop(idle);
            return Buffer::zeros(len);
        };
        let buffer = idle.buffers.remove(at);
        idle.values -= buffer.room();
        Buffer { len, ..buffer }
    }

    /// The oldest buffers make room, so that the pool follows the sizes in use.
    pub(super) fn give_back(&self, buffer: Buffer) {
        let mut idle = self.idle();
        if buffer.len > 0 && !buffer.storage.is_mapped() {
            idle.values += buffer.room();
            idle.buffers.push(buffer);
        }
        while idle.values > self.most_idle {
            idle.values -= idle.buffers.remove(0).room();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buffers_are_aligned_and_used_again_up_to_a_limit() {
        let pool = Pool::new(64);
        let mut first = pool.take(64);
        assert_eq!(first.as_ptr().addr() % 64, 0);
        first[0] = 7.0;
        pool.give_back(first);
        let [far_smaller, smaller, again] = [32, 48, 64].map(|len| pool.take(len));
        assert_eq!([far_smaller[0], smaller[0], again[0]], [0.0, 7.0, 0.0]);
        assert_eq!(smaller.len(), 48);

        (0..5).for_each(|_| pool.give_back(Buffer::zeros(LEAST_IDLE / 2)));
        assert_eq!(pool.idle().buffers.len(), 2);
    }
}
