//! Each kernel on each instruction set of this processor. The kernels' tests check their answers.

use std::hint::black_box;
use std::time::Duration;

use cipherblas_benches::data;
use cipherblas_kernels::{
    Digit, Isa, Modulus, Ntt, Points, Split, Strip, gemm, pack, packed_bytes, unpack,
};
use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use curve25519_dalek::RistrettoPoint;

const DEGREE: usize = 2048;
const PRIME: u64 = 0x3_ffff_ffd2_0001;

fn words(len: usize) -> Vec<u64> {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..len).map(|_| rng.u64(..) << 14).collect()
}

/// One tile of a product. The throughput counts the multiply-adds of one GEMM.
fn modular_gemm(criterion: &mut Criterion) {
    let (tile, inner) = (256, 768);
    let weights = data::integers(2, [tile, inner], 17).into_raw_vec_and_offset().0;
    let residues = words(tile * inner);
    let mut group = criterion.benchmark_group("gemm 256x768x256");
    group.throughput(Throughput::Elements((tile * inner * tile) as u64));
    let mut product = vec![0.0; tile * tile];
    group.bench_function("f64", |b| b.iter(|| gemm(&weights, &weights, inner, &mut product)));
    for gemms in [1, 2] {
        let (mut strip, split) = (Strip::new(Isa::best()), Split::new(50, 1e8, gemms));
        strip.load(split, [tile, inner], |at, column| {
            column.copy_from_slice(&residues[at * tile..][..tile]);
        });
        group.bench_function(BenchmarkId::new("modular, digits", gemms), |b| {
            b.iter(|| strip.multiply(&weights, |_, column| _ = black_box(column)));
        });
    }
}

fn polynomials(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("2048 coefficients");
    group.throughput(Throughput::Elements(DEGREE as u64));
    let (ntt, source) = (Ntt::new(DEGREE, Modulus::prime(PRIME).unwrap()), words(DEGREE));
    let small = data::integers(3, [1, DEGREE], 30).into_raw_vec_and_offset().0;
    let (mut floats, mut words) = (small.clone(), source.clone());
    let mut bytes = vec![0; packed_bytes(DEGREE, 27)];
    for isa in Isa::available() {
        let mut bench = |name: &str, kernel: &mut dyn FnMut()| {
            group.bench_function(BenchmarkId::new(name, isa.name()), |b| b.iter(&mut *kernel));
        };
        bench("forward NTT", &mut || {
            floats.copy_from_slice(&small);
            ntt.forward(isa, &mut floats);
        });
        bench("product and inverse NTT", &mut || ntt.product(isa, &small, &small, &mut floats));
        let digit = Digit { skip: 0, width: 50 };
        bench("to f64", &mut || isa.digits(&source, digit, 1.0, &mut floats));
        bench("from f64", &mut || isa.add_fractions(&small, 1e-3, &mut words));
        bench("pack", &mut || pack(isa, &source, 27, &mut bytes));
        bench("unpack", &mut || unpack(isa, &bytes, 27, &mut words));
    }
}

/// The throughput counts points.
fn points(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("four Ristretto points");
    group.throughput(Throughput::Elements(4));
    let mut theirs = [1u8, 2, 3, 4].map(|scalar| RistrettoPoint::mul_base(&scalar.into()));
    let (bytes, addends) = (theirs.map(|point| point.compress().to_bytes()), theirs);
    group.bench_function("add/dalek", |b| {
        b.iter(|| {
            black_box(&mut theirs).iter_mut().zip(&addends).for_each(|(sum, addend)| *sum += addend)
        });
    });
    group.bench_function("encode/dalek", |b| {
        b.iter(|| black_box(theirs).map(|point| point.compress()))
    });
    for isa in Isa::available() {
        let mut ours = Points::decode(isa, &bytes).expect("dalek's encodings are valid");
        let addends = ours.prepare(isa);
        let mut bench = |name: &str, kernel: &mut dyn FnMut()| {
            group.bench_function(BenchmarkId::new(name, isa.name()), |b| b.iter(&mut *kernel));
        };
        bench("add", &mut || ours.add(isa, &addends, false));
        bench("double", &mut || ours.double(isa));
        bench("encode", &mut || _ = black_box(ours.encode(isa)));
        bench("decode", &mut || _ = black_box(Points::decode(isa, &bytes)));
    }
}

criterion_group! {
    name = kernels;
    config = Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1));
    targets = modular_gemm, polynomials, points
}
criterion_main!(kernels);
