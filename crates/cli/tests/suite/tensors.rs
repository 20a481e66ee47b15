//! Tensors by name from `.safetensors` and `.npz`.

use zip::CompressionMethod::{Deflated, Stored};

use crate::harness::{Folder, npy, npz, safetensors};

const VALUES: [i8; 3] = [1, -2, 100];

fn bytes<const N: usize>(encode: impl Fn(i8) -> [u8; N]) -> Vec<u8> {
    VALUES.into_iter().flat_map(encode).collect()
}

/// A folder in which `x @ w` is `w`.
fn identity() -> Folder {
    let folder = Folder::new();
    folder.write("x.csv", "1,0,0\n0,1,0\n0,0,1\n");
    folder
}

fn assert_reads(folder: &Folder, tensor: &str, want: [f64; 3]) {
    folder.ok(&format!(
        "run x@w -e x=x.csv -p w={tensor} --exact -o y.csv"
    ));
    assert_eq!(folder.csv("y.csv").concat(), want, "{tensor}");
}

#[test]
fn every_safetensors_type_is_read() {
    let signed = VALUES.map(f64::from);
    let unsigned = [1.0, 254.0, 100.0];
    let cases = [
        ("F64", bytes(|v| f64::from(v).to_le_bytes()), signed),
        ("F32", bytes(|v| f32::from(v).to_le_bytes()), signed),
        (
            "F16",
            [0x3c00u16, 0xc000, 0x5640].map(u16::to_le_bytes).concat(),
            signed,
        ),
        (
            "BF16",
            [0x3f80u16, 0xc000, 0x42c8].map(u16::to_le_bytes).concat(),
            signed,
        ),
        ("I64", bytes(|v| i64::from(v).to_le_bytes()), signed),
        ("I32", bytes(|v| i32::from(v).to_le_bytes()), signed),
        ("I16", bytes(|v| i16::from(v).to_le_bytes()), signed),
        ("I8", bytes(i8::to_le_bytes), signed),
        ("U64", bytes(|v| u64::from(v as u8).to_le_bytes()), unsigned),
        ("U32", bytes(|v| u32::from(v as u8).to_le_bytes()), unsigned),
        ("U16", bytes(|v| u16::from(v as u8).to_le_bytes()), unsigned),
        ("U8", bytes(i8::to_le_bytes), unsigned),
        ("BOOL", vec![1, 0, 1], [1.0, 0.0, 1.0]),
    ];
    let tensors = cases
        .each_ref()
        .map(|(dtype, data, _)| (*dtype, *dtype, &[3, 1][..], &data[..]));
    let folder = identity();
    folder.write("model.safetensors", safetensors(&tensors));
    for (name, _, want) in cases {
        assert_reads(&folder, &format!("model.safetensors:{name}"), want);
    }
}

#[test]
fn a_tensor_is_found_by_its_name_or_the_operands() {
    let folder = identity();
    let [one, other] = [[1, 2, 3], [4, 5, 6]].map(|data| npy("|i1", false, "(3,)", &data));
    for method in [Stored, Deflated] {
        folder.write("only.npz", npz(method, &[("arr_0", &one)]));
        folder.write(
            "two.NPZ",
            npz(method, &[("dense/kernel:0", &one), ("w", &other)]),
        );
        assert_reads(&folder, "only.npz", [1.0, 2.0, 3.0]);
        assert_reads(&folder, "two.NPZ", [4.0, 5.0, 6.0]);
        assert_reads(&folder, "two.NPZ:dense/kernel:0", [1.0, 2.0, 3.0]);
    }
    folder.refused("run x@v -e x=x.csv -p v=two.NPZ", "`dense/kernel:0`, `w`");
    folder.refused(
        "run x@w -e x=x.csv -p w=only.npz:w",
        "no tensor `w`; it holds `arr_0`",
    );
    folder.refused("run x@w -e x=x.csv -p w=absent.npz:w", "absent.npz");
}

#[test]
fn the_only_tensor_does_not_stand_in_for_a_second_operand() {
    let folder = identity();
    let array = npy("|i1", false, "(3,)", &[1, 2, 3]);
    folder.write("m.npz", npz(Stored, &[("g", &array)]));
    folder.write(
        "m.safetensors",
        safetensors(&[("gamma", "I8", &[3], &[1, 2, 3])]),
    );
    folder.refused(
        "run x*g+b -e x=x.csv -p g=m.npz -p b=m.npz",
        "no tensor `b`",
    );
    folder.refused(
        "run x*g+b -e x=x.csv -p g=m.safetensors -p b=./m.safetensors",
        "`gamma`",
    );

    folder.ok("plan x*g+b -e x=x.csv -p g=m.npz -e b=m.npz:g -o plan");
    folder.ok("keygen plan --secret secret --public public");
    folder.refused("encrypt plan b=m.npz --key secret -o b.ct", "no tensor `b`");
    folder.ok("run x*g+b -e x=x.csv -p g=m.npz -p b=m.npz:g -o y.csv");
    assert_eq!(folder.read("y.csv"), b"2,2,3\n1,4,3\n1,2,6\n");
}

#[test]
fn a_long_list_of_names_is_cut_short_after_the_nearest() {
    let folder = identity();
    let names = Vec::from_iter((0..500).map(|at| format!("h.{at}.weight")));
    let tensors = names
        .iter()
        .map(|name| (&name[..], "I8", &[3][..], &[0u8; 3][..]));
    folder.write("m.safetensors", safetensors(&Vec::from_iter(tensors)));
    folder.refused("run x@w -e x=x.csv -p w=m.safetensors", "and 480 more");
    folder.refused(
        "run x@w -e x=x.csv -p w=m.safetensors:h.499.wieght",
        "holds `h.499.weight`",
    );
}

#[test]
fn every_command_takes_tensors() {
    let folder = Folder::new();
    let tensors = [
        ("0", "I8", &[2, 2][..], &[1u8, 2, 3, 4][..]),
        ("1", "U8", &[2], &[10, 1]),
    ];
    folder.write("7b.safetensors", safetensors(&tensors));
    let plan = "plan x@w -e x=7b.safetensors:0 -p w=7b.safetensors:1 -o";
    folder.refused(&format!("{plan} 7b.safetensors"), "also an input");
    folder.ok(&format!("{plan} plan"));
    folder.ok("keygen plan --secret secret --public public");
    folder.ok("encrypt plan x=7b.safetensors:0 --key secret -o x.ct");
    folder.ok("eval plan --public public -e x=x.ct -p w=7b.safetensors:1 -o y.ct");
    folder.ok("decrypt plan y.ct --secret secret -o y.csv");
    assert_eq!(folder.read("y.csv"), b"12\n34\n");
}

#[test]
fn broken_safetensors_files_are_refused() {
    let folder = identity();
    let file = |dtype, shape: &[usize], data: &[u8]| safetensors(&[("w", dtype, shape, data)]);
    let good = file("I8", &[3], &[1, 2, 3]);
    for (content, cause) in [
        (good[..good.len() - 1].to_vec(), "truncated"),
        (good[..20].to_vec(), "not a whole"),
        ([&good[..], &[0]].concat(), "more bytes"),
        ([&[255; 8], &good[8..]].concat(), "not a whole"),
        (file("F64", &[1 << 30, 1 << 20], &[0; 8]), "not a whole"),
        (file("F64", &[1 << 40, 1 << 40], &[]), "not a whole"),
        (file("F64", &[0, 3], &[]), "empty"),
        (
            file("F8_E4M3", &[3], &[0; 3]),
            "F8_E4M3, which is not supported",
        ),
        (safetensors(&[]), "no tensor"),
        (Vec::new(), "not a whole"),
    ] {
        folder.write("w.safetensors", content);
        folder.refused("run x@w -e x=x.csv -p w=w.safetensors", cause);
    }
}

#[test]
fn broken_npz_files_and_zip_bombs_are_refused() {
    let folder = identity();
    let file = |method, array: &[u8]| npz(method, &[("w", array)]);
    let good = file(Stored, &npy("|i1", false, "(3,)", b"abc"));
    let mut flipped = good.clone();
    flipped[good.windows(3).position(|data| data == b"abc").unwrap()] ^= 1;
    let bomb = npy("|i1", false, "(3, 23000000)", &vec![0; 69_000_000]);
    for (content, cause) in [
        (good[..good.len() - 30].to_vec(), "not a whole .npz"),
        (flipped, "checksum"),
        (
            file(Deflated, &npy("<f8", false, "(3, 4000000000)", &[0; 8])),
            "truncated",
        ),
        (
            file(Deflated, &npy("|i1", false, "(3,)", &[0; 100_000])),
            "more bytes",
        ),
        (file(Deflated, &bomb), "zip bomb"),
        (
            file(Deflated, &npy("|O", false, "(3,)", b"pickle")),
            "not supported",
        ),
        (file(Deflated, b"1,2,3"), "not a whole .npy"),
        (npz(Stored, &[]), "no tensor"),
        (Vec::new(), "not a whole .npz"),
    ] {
        folder.write("w.npz", content);
        folder.refused("run x@w -e x=x.csv -p w=w.npz", cause);
    }
}
