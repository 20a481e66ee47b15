//! Runs the compressor in a program that has no standard library and no allocator.

#![no_std]
#![no_main]

use cipherblas_cussen::{Compressed, Error, Integers, buffer_len};

#[link(name = "c")]
unsafe extern "C" {
    safe fn abort() -> !;
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    abort()
}

fn multiples_of_ten() -> Result<[i64; 4], Error> {
    let compressed = Compressed::new([3, 1, 4, 9], 2, [0; buffer_len(4, 2)])?;
    let (mut multiples, mut scratch) = ([0; 4], [0; 4]);
    compressed.multiply(&Integers, &10, &mut multiples, &mut scratch)?;
    Ok(multiples)
}

#[unsafe(no_mangle)]
extern "C" fn main() -> i32 {
    i32::from(multiples_of_ten() != Ok([30, 10, 40, 90]))
}
