//! Large buffers.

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
