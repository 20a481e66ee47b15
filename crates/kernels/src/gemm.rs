//! The floating-point product, from the `gemm` crate.

/// Sets `product` to `left` times `right`, on this thread. All three are dense and column-major,
/// and `inner` is the dimension that is summed over.
pub fn gemm(left: &[f64], right: &[f64], inner: usize, product: &mut [f64]) {
    let (rows, columns) = (left.len() / inner, right.len() / inner);
    assert!(left.len() == rows * inner && right.len() == inner * columns);
    assert_eq!(product.len(), rows * columns);
    let (read_product, conjugate) = (false, false);
    // SAFETY: the assertions show that each slice holds exactly the matrix that its dimensions
    // and strides describe, and the borrows keep the product apart from the factors.
    unsafe {
        gemm_f64::gemm::f64::get_gemm_fn()(
            rows,
            columns,
            inner,
            product.as_mut_ptr(),
            rows as isize,
            1,
            read_product,
            left.as_ptr(),
            rows as isize,
            1,
            right.as_ptr(),
            inner as isize,
            1,
            0.0,
            1.0,
            conjugate,
            conjugate,
            conjugate,
            gemm_common::Parallelism::None,
        );
    }
}

/// The kernel that [`gemm`] runs on this processor, for reports.
pub fn gemm_kernel_name() -> &'static str {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512f") {
        return "avx512";
    }
    crate::Isa::best().name()
}
