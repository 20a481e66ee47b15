//! Hints to the memory system.

/// One cache line, for scratch that vectors are loaded from.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(64))]
pub(crate) struct Aligned([f64; 8]);

// SAFETY: it is 64 bytes of floats with no padding, and any bits are a float.
unsafe impl bytemuck::Zeroable for Aligned {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for Aligned {}

/// `len` zeros. On Linux a large buffer asks for huge pages, because mapping a result 4 kB at a
/// time costs a tenth as much as computing it, and threads wait for each other to do so.
pub fn zeros<T: Copy + Default>(len: usize) -> Vec<T> {
    let values = vec![T::default(); len];
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let bytes = values.as_ptr_range();
        let start = bytes.start.addr().next_multiple_of(HUGE_PAGE);
        let advised = bytes.end.addr().saturating_sub(start) / HUGE_PAGE * HUGE_PAGE;
        if advised > 0 {
            let start = bytes.start.with_addr(start).cast_mut().cast();
            // SAFETY: the range lies inside the buffer, and this advice changes no content. If
            // the system declines it, the pages stay small.
            unsafe { libc::madvise(start, advised, libc::MADV_HUGEPAGE) };
        }
    }
    values
}

/// Asks for `value` to be brought into the cache. It changes nothing else.
#[inline(always)]
pub fn prefetch<T: ?Sized>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<i8>();
    for offset in (0..size_of_val(value)).step_by(64) {
        prefetch_line(start.wrapping_add(offset));
    }
}

/// Starts to load the cache line at any address.
#[inline(always)]
pub(crate) fn prefetch_line<T>(address: *const T) {
    let line = address.cast::<i8>();
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has this instruction, and it cannot fault.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(line);
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: the same holds for every AArch64 processor.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) line, options(nostack, readonly, preserves_flags));
    }
    let _ = line;
}
