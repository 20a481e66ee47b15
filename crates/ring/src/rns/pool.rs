//! Buffers that are used again, so that a hot loop neither allocates nor touches new pages.

use std::io;
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use cipherblas_kernels::{ArrayReader, Storage};

/// Values in a cache line.
const LINE: usize = 8;
/// The most values that wait in one pool: 128 MiB.
const MOST_IDLE: usize = 1 << 24;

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

#[derive(Debug, Default)]
pub(super) struct Pool(Mutex<Idle>);

#[derive(Debug, Default)]
struct Idle {
    buffers: Vec<Buffer>,
    values: usize,
}

impl Pool {
    fn idle(&self) -> MutexGuard<'_, Idle> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A buffer with any content. The last one given back is the likeliest to be in cache.
    pub(super) fn take(&self, len: usize) -> Buffer {
        let mut idle = self.idle();
        let Some(at) = idle.buffers.iter().rposition(|buffer| buffer.len == len) else {
            drop(idle);
            return Buffer::zeros(len);
        };
        idle.values -= len;
        idle.buffers.remove(at)
    }

    /// The oldest buffers make room, so that the pool follows the sizes in use.
    pub(super) fn give_back(&self, buffer: Buffer) {
        let mut idle = self.idle();
        if buffer.len > 0 && !buffer.storage.is_mapped() {
            idle.values += buffer.len;
            idle.buffers.push(buffer);
        }
        while idle.values > MOST_IDLE {
            idle.values -= idle.buffers.remove(0).len;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buffers_are_aligned_and_used_again_up_to_a_limit() {
        let pool = Pool::default();
        let mut first = pool.take(64);
        assert_eq!(first.as_ptr().addr() % 64, 0);
        first[0] = 7.0;
        pool.give_back(first);
        assert_eq!(
            [pool.take(32)[0], pool.take(64)[0], pool.take(64)[0]],
            [0.0, 7.0, 0.0]
        );

        (0..5).for_each(|_| pool.give_back(Buffer::zeros(MOST_IDLE / 2)));
        assert_eq!(pool.idle().buffers.len(), 2);
    }
}
