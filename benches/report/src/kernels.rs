//! The hot kernels with their inputs, on each instruction set. Their tests check their answers.

use std::hint::black_box;

use cipherblas_kernels::{
    Digit, Dot, Grouped, InnerSum, Isa, Modulus, NarrowStrip, NarrowWeights, Ntt, Panels,
    PointLanes, Points, Split, SquareModulus, Strip, pack, packed_bytes, unpack,
};
use curve25519_dalek::RistrettoPoint;

use crate::data;

const DEGREE: usize = 8192;
/// A prime of 50 bits that is 1 modulo twice the degree, as the NTT needs.
const PRIME: u64 = 0x3_ffff_ffd2_0001;
/// Rows, terms and columns of one tile of a product.
const TILE: [usize; 3] = [Panels::ROWS, 768, Panels::COLUMNS];
/// The passes that one call of a limit's loop makes.
const ROUNDS: usize = 10_000;
/// The field products in one addition of points.
const FIELD_PRODUCTS: usize = 8;
/// The multiply-adds in one of those, when a field element is 12 floats.
const FIELD_PRODUCT_IN_FLOATS: usize = 12 * 12;

/// One kernel on one instruction set.
#[expect(missing_debug_implementations)]
pub struct Kernel<'a> {
    /// What it does.
    pub name: &'a str,
    /// The instruction set.
    pub lanes: &'a str,
    /// One call.
    pub run: &'a mut dyn FnMut(),
    pub(crate) limit: Option<Limit<'a>>,
}

/// What bounds a kernel's speed.
pub(crate) struct Limit<'a> {
    pub unit: &'a str,
    /// How many one call needs.
    pub needed: usize,
    /// Does nothing else, and returns how many it did.
    pub spin: Box<dyn FnMut() -> usize + 'a>,
}

type Visit<'a> = &'a mut dyn FnMut(Kernel);

fn limit<'a>(unit: &'a str, needed: usize, spin: impl FnMut() -> usize + 'a) -> Option<Limit<'a>> {
    Some(Limit {
        unit,
        needed,
        spin: Box::new(spin),
    })
}

fn multiply_adds(isa: Isa, needed: usize) -> Option<Limit<'static>> {
    limit("multiply-adds", needed, move || isa.spin(ROUNDS, false))
}

/// Random residues of 50 bits, at the top of their words.
fn words(len: usize) -> Vec<u64> {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..len).map(|_| rng.u64(..) << (64 - 50)).collect()
}

fn integers(len: usize, bits: u32) -> Vec<f64> {
    data::integers(2, [1, len], bits)
        .into_raw_vec_and_offset()
        .0
}

/// Hands over each kernel in turn.
pub fn each_kernel(mut visit: impl FnMut(Kernel)) {
    Isa::available()
        .into_iter()
        .for_each(|isa| products(isa, &mut visit));
    Dot::available()
        .into_iter()
        .for_each(|dot| narrow(dot, &mut visit));
    Isa::available()
        .into_iter()
        .for_each(|isa| polynomials(isa, &mut visit));
    inner_sums(Isa::best(), &mut visit);
    // These have four lanes, so AVX-512 runs them as AVX2 does.
    for isa in Isa::available().into_iter().take(2) {
        let limit = multiply_adds(isa, 4 * FIELD_PRODUCTS * FIELD_PRODUCT_IN_FLOATS);
        points(isa, isa.name(), limit, &mut visit);
        powers(isa, &mut visit);
    }
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = cipherblas_kernels::Avx2Integers::detect() {
        /// The multiplications of one field product, when a field element is ten limbs.
        const FIELD_PRODUCT: usize = 10 * 10;
        let needed = cipherblas_kernels::Avx2Integers::LANES * FIELD_PRODUCTS * FIELD_PRODUCT;
        let limit = limit("integer multiplications", needed, || avx2.spin(ROUNDS));
        points(avx2, "vpmuldq", limit, &mut visit);
    }
    #[cfg(target_arch = "x86_64")]
    if let Some(ifma) = cipherblas_kernels::Ifma::detect() {
        /// The multiply-adds of one field product: the low and the high halves of 5² limb products.
        const FIELD_PRODUCT: usize = 2 * 5 * 5;
        let needed = cipherblas_kernels::Ifma::LANES * FIELD_PRODUCTS * FIELD_PRODUCT;
        let limit = limit("integer multiply-adds", needed, || ifma.spin(ROUNDS));
        points(ifma, "ifma", limit, &mut visit);
    }
}

fn products(isa: Isa, visit: Visit) {
    let [rows, inner, columns] = TILE;
    let lanes = isa.name();
    let weights = integers(inner * columns, 12);
    let residues = words(rows * inner);
    let grouped = Grouped::new(weights.clone(), inner);
    let left = integers(rows * inner, 12);
    let limit = || multiply_adds(isa, TILE.iter().product());

    let mut panels = Panels::new(isa);
    panels.load([rows, inner], |at, column| {
        column.copy_from_slice(&left[at * rows..][..rows])
    });
    let run = &mut || _ = black_box(panels.multiply(&grouped, 0..columns).next());
    visit(Kernel {
        name: "GEMM, 256×768×384",
        lanes,
        run,
        limit: limit(),
    });

    let mut strip = Strip::new(isa);
    strip.load(Split::new(50, 1e8, 1), [rows, inner], |at, column| {
        column.copy_from_slice(&residues[at * rows..][..rows]);
    });
    let run = &mut || strip.multiply(&grouped, 0..columns, |_, column| _ = black_box(column));
    visit(Kernel {
        name: "The same modulo a power of two",
        lanes,
        run,
        limit: limit(),
    });

    let prime = Modulus::prime((1 << 24) - 3).expect("it is prime");
    let mut sums = vec![0.0; rows * columns];
    let left = Vec::from_iter(left.chunks(rows));
    let right = Vec::from_iter(weights.chunks(columns));
    let mut sums = Vec::from_iter(sums.chunks_mut(rows));
    let run = &mut || isa.residue_gemm(prime, &left, &right, &mut sums);
    visit(Kernel {
        name: "The same modulo a prime",
        lanes,
        run,
        limit: limit(),
    });
}

fn narrow(dot: Dot, visit: Visit) {
    let [rows, inner, columns] = TILE;
    let mut strip = NarrowStrip::default();
    let weights =
        NarrowWeights::new(dot, &integers(inner * columns, 8), inner).expect("they are bytes");
    let residues = words(rows * inner);
    strip.load(&weights, 48, [rows, inner], |at, column| {
        column.copy_from_slice(&residues[at * rows..][..rows])
    });
    visit(Kernel {
        name: "The same with 48-bit by 8-bit terms",
        lanes: dot.name(),
        run: &mut || strip.multiply(&weights, 0..columns, |_, column| _ = black_box(column)),
        limit: limit("bytes multiplied", 6 * rows * inner * columns, || {
            dot.spin(ROUNDS)
        }),
    });
}

fn polynomials(isa: Isa, visit: Visit) {
    let ntt = Ntt::new(DEGREE, Modulus::prime(PRIME).expect("it is prime"));
    let source = words(DEGREE);
    let small = integers(DEGREE, 30);
    let lanes = isa.name();
    let mut words = source.clone();
    let mut bytes = vec![0; packed_bytes(DEGREE, 27)];
    // Polynomials start on a cache line.
    let mut floats = vec![1.0; DEGREE + 8];
    let start = floats.as_ptr().align_offset(64);
    let floats = &mut floats[start..][..DEGREE];

    // Two stages take 35 operations for four values, about half of them additions.
    let needed = DEGREE * DEGREE.ilog2() as usize * 35 / 8;
    let limit = limit("multiply-adds and additions", needed, || {
        isa.spin(ROUNDS, true)
    });
    visit(Kernel {
        name: "NTT, N = 8192",
        lanes,
        run: &mut || ntt.forward(isa, floats),
        limit,
    });
    let mut other = |name, run: &mut dyn FnMut()| {
        visit(Kernel {
            name,
            lanes,
            run,
            limit: None,
        })
    };
    other("Product and inverse NTT", &mut || {
        ntt.product(isa, &small, &small, floats)
    });
    other("To f64", &mut || {
        isa.digits(&source, Digit { skip: 0, width: 50 }, 1.0, floats)
    });
    other("From f64", &mut || {
        isa.add_fractions(&small, 1e-3, &mut words)
    });
    other("Pack", &mut || pack(isa, &source, 27, &mut bytes));
    other("Unpack", &mut || unpack(isa, &bytes, 27, &mut words));
}

/// The constants take 134 MB, which is more than a cache.
fn inner_sums(isa: Isa, visit: Visit) {
    let prime = Modulus::prime(PRIME).expect("it is prime");
    let places = Vec::from_iter(0..32);
    let constants = integers(64 * 32 * DEGREE, 30);
    let inputs = integers(32 * 2 * DEGREE, 30);
    let pairs = Vec::from_iter(
        inputs
            .chunks(2 * DEGREE)
            .map(|pair| pair.split_at(DEGREE).into()),
    );
    let mut totals = vec![0.0; 64 * 2 * DEGREE];
    let sums = constants
        .chunks(32 * DEGREE)
        .zip(totals.chunks_mut(2 * DEGREE));
    let mut sums = Vec::from_iter(sums.map(|(constants, totals)| InnerSum {
        pairs: &places,
        constants,
        sums: totals.split_at_mut(DEGREE).into(),
    }));
    let bytes = size_of_val(&constants[..]);
    let read = || {
        // One value of each cache line.
        black_box(
            black_box(&constants)
                .iter()
                .step_by(8)
                .fold(0, |all, value| all ^ value.to_bits()),
        );
        bytes
    };
    visit(Kernel {
        name: "Sums over 134 MB of diagonals",
        lanes: isa.name(),
        run: &mut || isa.inner_sums(prime, &pairs, &mut sums),
        limit: limit("bytes read", bytes, read),
    });
}

fn powers(isa: Isa, visit: Visit) {
    /// Those of Paillier's modulus.
    const BYTES: usize = 384;
    const DIGITS: usize = 136;
    /// An exponent of 32 bytes takes 256 squares, and 81 other products with its table. They are four and five products of digits.
    const DIGIT_PRODUCTS: usize = (256 * 4 + 81 * 5) * DIGITS * DIGITS;
    let mut rng = fastrand::Rng::with_seed(1);
    let mut odd = |len: usize| Vec::from_iter((0..len).map(|_| rng.u8(..) | 1));
    // The time does not depend on the numbers, so a random one stands in for R².
    let modulus = SquareModulus::new(isa, &odd(BYTES), &odd(2 * BYTES));
    let mut residues = odd(SquareModulus::LANES * 2 * BYTES);
    let exponent = odd(32);
    visit(Kernel {
        name: "4 powers of 256 bits, modulo Paillier's N²",
        lanes: isa.name(),
        run: &mut || modulus.raise(&mut residues, &exponent),
        limit: multiply_adds(isa, SquareModulus::LANES * DIGIT_PRODUCTS),
    });
}

fn points<P: PointLanes>(with: P, lanes: &str, limit: Option<Limit>, visit: Visit) {
    let multiples = (1..=P::LANES as u8).map(|scalar| RistrettoPoint::mul_base(&scalar.into()));
    let bytes = Vec::from_iter(multiples.map(|point| point.compress().to_bytes()));
    let mut points = Points::decode(with, &bytes).expect("dalek's encodings are valid");
    let addends = with.prepare(&points);
    let name = format!("{} Ristretto additions", P::LANES);
    visit(Kernel {
        name: &name,
        lanes,
        run: &mut || with.add(&mut points, &addends, false),
        limit,
    });
    let mut other = |name, run: &mut dyn FnMut()| {
        visit(Kernel {
            name,
            lanes,
            run,
            limit: None,
        })
    };
    other("Double points", &mut || with.double(&mut points));
    other("Encode points", &mut || {
        _ = black_box(points.encode(with).next())
    });
    other("Decode points", &mut || {
        _ = black_box(Points::decode(with, &bytes))
    });
}
