use crate::harness::{Folder, npy};

#[test]
fn every_npy_type_order_and_endianness_gives_the_same_answer() {
    let folder = Folder::new();
    folder.write("w.csv", "1\n10\n100\n");
    let little_endian = |element: &str, value: i8| match element {
        "f8" => f64::from(value).to_le_bytes().to_vec(),
        "f4" => f32::from(value).to_le_bytes().to_vec(),
        "f2" => npyz::half::f16::from(value).to_le_bytes().to_vec(),
        _ => i64::from(value).to_le_bytes()[..element[1..].parse().unwrap()].to_vec(),
    };
    for element in [
        "f8", "f4", "f2", "i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1", "b1",
    ] {
        let (values, want) = match &element[..1] {
            "b" => ([1, 0, 1, 0, 1, 1], "101\n110\n"),
            "u" => ([1, 2, 3, 4, 5, 6], "321\n654\n"),
            _ => ([1, -2, 3, 4, 5, -6], "281\n-546\n"),
        };
        for (mark, fortran) in [("<", false), (">", false), ("<", true), (">", true)] {
            let order = if fortran {
                [0, 3, 1, 4, 2, 5]
            } else {
                [0, 1, 2, 3, 4, 5]
            };
            let mut data = order.map(|at| little_endian(element, values[at]));
            data.iter_mut()
                .filter(|_| mark == ">")
                .for_each(|bytes| bytes.reverse());
            folder.write(
                "x.npy",
                npy(
                    &format!("{mark}{element}"),
                    fortran,
                    "(2, 3)",
                    &data.concat(),
                ),
            );
            folder.ok("run x@w -e x=x.npy -p w=w.csv --exact -o y.csv");
            assert_eq!(folder.read("y.csv"), want.as_bytes(), "{mark}{element}");
        }
    }
}

#[test]
fn npy_headers_are_read_as_numpy_reads_them() {
    let folder = Folder::new();
    let data = [1i64, -2, 3, 4, 5, -6].map(i64::to_ne_bytes).concat();
    for (element, shape) in [("=i8", "(2, 3)"), ("i8", "(2, 3)"), ("|i8", "(2L, 3L)")] {
        folder.write("x.npy", npy(element, false, shape, &data));
        folder.ok("run x*1 -e x=x.npy -o y.csv");
        assert_eq!(
            folder.read("y.csv"),
            b"1,-2,3\n4,5,-6\n",
            "{element} {shape}"
        );
    }
}

#[test]
fn an_npy_result_keeps_its_rank_and_type() {
    let folder = Folder::new();
    folder.write(
        "x.npy",
        npy(
            "|i1",
            false,
            "(2, 3)",
            &[1i8, -2, 3, 4, 5, -6].map(|value| value as u8),
        ),
    );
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
        (
            npy(
                "<f8",
                false,
                "(4000000000, 4000000000, 4000000000)",
                &[0; 48],
            ),
            "x.npy",
        ),
        (npy("<f8", false, "(0, 3)", &[]), "empty"),
        (
            npy(
                "<f8",
                false,
                &format!("{}2,{}", "(".repeat(25), ")".repeat(25)),
                &[0; 16],
            ),
            "not a whole",
        ),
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
    folder.write(
        "X.CSV",
        "\u{feff}a;b;c\r\n0.5;-1;0.25\r\n1.5;0;-0.75\r\n;;\r\n",
    );
    let report = folder.ok("run x@w+b -e x=X.CSV -p w=w.csv -p b=b.csv -o y.csv");
    folder.assert_answer("y.csv", &report["error_bound"]);
    let wide = "\u{feff}größe\tb\tc\r\n0.5\t-1\t0.25\r\n1.5\t0\t-0.75\r\n".encode_utf16();
    for unit in [u16::to_le_bytes, u16::to_be_bytes] {
        folder.write("x.tsv", Vec::from_iter(wide.clone().flat_map(unit)));
        let report = folder.ok("run x@w+b -e x=x.tsv -p w=w.csv -p b=b.csv -o y.csv");
        folder.assert_answer("y.csv", &report["error_bound"]);
    }
}

#[test]
fn tables_and_formulas_past_a_limit_are_refused() {
    let folder = Folder::evaluated();
    folder.write("x.npy", npy("|u1", false, "(2, 3)", &[1; 6]));
    for (table, limit, cause) in [
        ("x.csv", "file=20", "raise --limit file"),
        ("x.csv", "entries=5", "the limit of 5 entries"),
        ("x.npy", "entries=5", "the limit of 5 entries"),
        ("x.npy", "memory=47", "raise --limit memory"),
        (
            "x.csv",
            "formula=2",
            "length in bytes is 5, and the limit is 2",
        ),
        ("x.csv", "nesting=1", "depth of nesting is 2"),
    ] {
        folder.refused(
            &format!("run x@w+1 -e x={table} -p w=w.csv --limit {limit}"),
            cause,
        );
    }
    folder.refused(
        "decrypt plan y.ct --secret secret -o y.csv --limit file=1kB",
        "encrypted result",
    );
    let deep = format!("run {}x -e x=x.csv", "+".repeat(200));
    folder.refused(&deep, "which can be raised");
    folder.ok(&format!("{deep} --limit nesting=300"));
}
