//! An allocator that can keep all that a piece of code leaves on the heap.
//!
//! While it records, blocks come from an arena and are never used again. So a freed secret stays
//! there to be found, where another allocator might overwrite it by luck.
#![expect(unsafe_code, reason = "an allocator cannot be written without it")]

use std::alloc::{GlobalAlloc, Layout, System, handle_alloc_error};
use std::ptr;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

/// Only the pages that are used take memory.
const ARENA_BYTES: usize = 1 << 29;

static ARENA: LazyLock<AtomicPtr<u8>> = LazyLock::new(|| {
    let layout = Layout::array::<u8>(ARENA_BYTES).expect("the arena is not too large");
    // SAFETY: the layout is not empty.
    let arena = unsafe { System.alloc_zeroed(layout) };
    if arena.is_null() {
        handle_alloc_error(layout);
    }
    AtomicPtr::new(arena)
});
/// The bytes of the arena that have been handed out.
static USED: AtomicUsize = AtomicUsize::new(0);
static RECORDING: AtomicBool = AtomicBool::new(false);

fn arena() -> *mut u8 {
    ARENA.load(SeqCst)
}

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: a block is the system's, or an aligned part of the arena that no other block shares.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if !RECORDING.load(SeqCst) {
            // SAFETY: the caller's promises are those that the system asks for.
            return unsafe { System.alloc(layout) };
        }
        let padded = layout.size() + layout.align();
        let start = USED.fetch_add(padded, SeqCst);
        if start + padded > ARENA_BYTES {
            return ptr::null_mut();
        }
        arena()
            .wrapping_add(start)
            .map_addr(|address| address.next_multiple_of(layout.align()))
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if !(arena()..arena().wrapping_add(ARENA_BYTES)).contains(&block) {
            // SAFETY: a block outside the arena came from the system.
            unsafe { System.dealloc(block, layout) }
        }
    }
}

/// The part of the arena that has been handed out since [`start`](Self::start).
pub struct Recording {
    start: usize,
}

impl Recording {
    /// A recording with no blocks yet.
    pub fn start() -> Self {
        Self {
            start: USED.load(SeqCst),
        }
    }

    /// Runs `work`, and records the blocks that any thread allocates meanwhile.
    pub fn record<T>(&self, work: impl FnOnce() -> T) -> T {
        RECORDING.store(true, SeqCst);
        let result = work();
        RECORDING.store(false, SeqCst);
        result
    }

    /// A copy of every recorded block as it is now, be it in use or freed.
    pub fn bytes(&self) -> Vec<u8> {
        let len = USED.load(SeqCst) - self.start;
        // SAFETY: the range is inside the arena, and no work is running that could change it.
        unsafe { std::slice::from_raw_parts(arena().add(self.start), len) }.to_vec()
    }
}
