use crate::harness::{Folder, npy};

const VALUES: [i8; 6] = [1, -2, 3, 4, 5, -6];

fn bytes<const N: usize>(encode: impl Fn(i8) -> [u8; N]) -> Vec<u8> {
    VALUES.into_iter().flat_map(encode).collect()
}

#[test]
fn every_npy_type_and_order_gives_the_same_answer() {
    let folder = Folder::new();
    folder.write("w.csv", "1\n10\n100\n");
    let by_columns = [0, 3, 1, 4, 2, 5].map(|at| VALUES[at] as u8);
    let halves = [0x3c00u16, 0xc000, 0x4200, 0x4400, 0x4500, 0xc600].map(u16::to_le_bytes);
    for (element, fortran, data) in [
        ("<f8", false, bytes(|v| f64::from(v).to_le_bytes())),
        (">f8", false, bytes(|v| f64::from(v).to_be_bytes())),
        ("<f4", false, bytes(|v| f32::from(v).to_le_bytes())),
        ("<f2", false, halves.concat()),
        ("<i8", false, bytes(|v| i64::from(v).to_le_bytes())),
        (">i2", false, bytes(|v| i16::from(v).to_be_bytes())),
        ("|i1", true, by_columns.to_vec()),
    ] {
        folder.write("x.npy", npy(element, fortran, "(2, 3)", &data));
        folder.ok("run x@w -e x=x.npy -p w=w.csv --exact -o y.csv");
        assert_eq!(folder.read("y.csv"), b"281\n-546\n", "{element}");
    }
}

#[test]
fn an_npy_result_keeps_its_rank_and_type() {
    let folder = Folder::new();
    folder.write("x.npy", npy("|i1", false, "(2, 3)", &bytes(i8::to_le_bytes)));
    folder.write("w.npy", npy("|u1", false, "(3,)", &[1, 10, 200]));
    folder.ok("run x@w -e x=x.npy -p w=w.npy -o y.npy");
    let written = folder.read("y.npy");
    let file = npyz::NpyFile::new(&written[..]).unwrap();
    assert_eq!(file.shape(), [2]);
    assert_eq!(file.into_vec::<i64>().unwrap(), [581, -1146]);
}

#[test]
fn broken_npy_files_are_refused() {
    let folder = Folder::new();
    for (content, cause) in [
        (npy("<f8", false, "(2, 3)", &[0; 47]), "truncated"),
        (npy("<f8", false, "(2, 3)", &[0; 49]), "more bytes"),
        (npy("<f8", false, "(4000000000, 3)", &[0; 48]), "truncated"),
        (npy("<f8", false, "(4000000000, 4000000000, 4000000000)", &[0; 48]), "x.npy"),
        (npy("<f8", false, "(0, 3)", &[]), "empty"),
        (npy("<c16", false, "(2, 3)", &[0; 96]), "not supported"),
        (npy("<u8", false, "(2, 3)", &[255; 48]), "2^53"),
        (b"1,2,3\n".to_vec(), "not a whole .npy"),
        (Vec::new(), "not a whole .npy"),
    ] {
        folder.write("x.npy", content);
        folder.refused("run x@w -e x=x.npy -p w=w.csv -o y.npy", cause);
    }
}

#[test]
fn a_spreadsheet_export_gives_the_clean_answer() {
    let folder = Folder::new();
    folder.write("X.CSV", "\u{feff}a;b;c\r\n0.5;-1;0.25\r\n1.5;0;-0.75\r\n;;\r\n");
    let report = folder.ok("run x@w+b -e x=X.CSV -p w=w.csv -p b=b.csv -o y.csv");
    folder.assert_answer("y.csv", &report["error_bound"]);
    folder.write("wide.csv", b"\xff\xfe1\0,\x002\0");
    folder.refused("run x@w -e x=wide.csv -p w=w.csv", "UTF-8");
}
