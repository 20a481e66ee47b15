use std::iter::once;

use anyhow::Result;
use cipherblas::BadRows;
use cipherblas::ndarray::{ArrayD, array};

use crate::table::{Decimal, HeaderRow, Heading, Hints, Rows, Separator, Source};

fn hints() -> Hints {
    Hints {
        operand: Some("x".into()),
        bad_rows: Some(BadRows::Refuse),
        ..Hints::default()
    }
}

fn open(text: impl AsRef<[u8]>, hints: Hints) -> Result<Source> {
    Source::of_text(text.as_ref(), hints, &mut drop)
}

fn parse_with(text: &str, hints: Hints) -> Result<ArrayD<f64>> {
    open(text, hints)?.read_all()
}

fn parse(text: &str) -> ArrayD<f64> {
    parse_with(text, hints()).unwrap_or_else(|error| panic!("{text:?}: {error:#}"))
}

fn refusal(text: &str, hints: Hints) -> String {
    match parse_with(text, hints) {
        Ok(values) => panic!("{text:?} gave {values}"),
        Err(error) => format!("{error:#}"),
    }
}

fn assert_refused(cases: &[(&str, &str)]) {
    for (text, cause) in cases {
        let message = refusal(text, hints());
        assert!(
            message.contains(cause),
            "{:?}: {message}",
            &text[..text.len().min(99)]
        );
    }
}

fn column(values: &[f64]) -> ArrayD<f64> {
    ArrayD::from_shape_vec(vec![values.len(), 1], values.into()).unwrap()
}

#[test]
fn saved_forms_give_the_clean_table() {
    let clean = array![[1.5, -2.0], [300.0, 0.25]].into_dyn();
    for text in [
        "1.5,-2\n300,0.25\n",
        "\u{feff}1.5,-2\r\n300,0.25",
        "1.5,-2\r300,0.25\r",
        "1.5;-2\n300;0.25\n",
        "1.5|-2\n300|0.25\n",
        "1.5\t-2\n300\t0.25\n",
        "1.5,\t-2\n300,\t0.25\n",
        "1,5;−2\n300;0,25\n",
        "1,5\t–2\n300\t0,25\n",
        "\"1,5\",(2)\n300,\"0,25\"\n",
        "$1.50,2-\n$300.00,0.25\n",
        "\"1.5\",\"-2\"\n\"3e2\",\"+.25\"\n",
        " 1.5 , -2 \n\n 300 , 0.25 \n,\n\n",
        "1.5,-2,\n300,0.25,\n",
        ",1.5,-2\n,300,0.25\n",
        "\"1.5\", \"-2\"\n \"300\" , \"0.25\"\n",
        "1.500e+00 -2.000e+00\n3.000e+02 2.500e-01\n",
        "   1.5    -2\n 300   0.25\n",
        "1,5 -2\n300 0,25\n",
        "sep=;\n1.5;-2\n300;0.25\n",
        "a,b\n1.5,-2\n300,0.25\n",
        "Weights, final\n\nx1;x2\n1.5;-2\n300;0.25\n",
        "Weights, final\nx1,x2\n1.5,-2\n300,0.25\n",
        ",\n2024 results,\nAuthor,me\n,\nx1,x2\n1.5,-2\n300,0.25\n,\n",
        "A title,\n,\n1.5,-2\n300,0.25\n",
        "         a     b\n17     1.5 -2.00\n3    300.0  0.25\n",
        "\n\nA title\n1.5,-2\n300,0.25\n",
        "Exported,2024-01-05\n\na,b\n1.5,-2\n300,0.25\n",
        "grid,2020 sales\n1.5,-2\n300,0.25\n",
        "# a b\n1.5 -2.0\n300.0 0.25\n# the end, at 12:00\n",
        "# Created by Octave 9.2\n# name: x\n# type: matrix\n# rows: 2\n# columns: 2\n 1.5 -2\n 300 0.25\n\n\n",
        "% made by hand\n1.5,-2\n#a remark\n300,0.25\n",
        "mass,speed\nkg,m/s\n1.5,-2\n300,0.25\n",
        "name,a,b\n,[furlong],-\np,1.5,-2\nq,300,0.25\n",
        ",a,b\n0,1.5,-2\n1,300,0.25\n",
        ",0,1\n7,1.5,-2\n3,300,0.25\n",
        "\"\",\"a\",\"b\"\n\"1\",1.5,-2\n\"2\",300,0.25\n",
        "\"a\" \"b\"\n\"9\" 1.5 -2\n\"4\" 300 0.25\n",
        "   first one  second one\n0        1.5       -2.00\n1      300.0        0.25\n",
        "Unnamed: 0,index,a,b,userId\n4,x,1.5,-2,17\n5,y,300,0.25,18\n",
        "No.,a,b\n1,1.5,-2\n2,300,0.25\n",
        "when,a,note,b,empty\n2024-01-05 12:00,1.5,\"x; 1, 2\",-2,\n05.01.2024,300,\"two\nlines\",0.25,NA\n",
        "order,a,b\n#1001,1.5,-2\n#1002,300,0.25\n",
        "1.5,-2,Iris-setosa\n300,0.25,Iris-virginica\n",
    ] {
        assert_eq!(parse(text), clean, "{text:?}");
    }
}

#[test]
fn names_are_read_in_every_encoding() {
    let text = "größe,crème\n1,–2\n";
    let wide = Vec::from_iter(
        "\u{feff}"
            .encode_utf16()
            .chain(text.encode_utf16())
            .flat_map(u16::to_le_bytes),
    );
    for bytes in [text.as_bytes(), b"gr\xf6\xdfe,cr\xe8me\n1,\x962\n", &wide] {
        let mut source = open(bytes, hints()).unwrap();
        assert_eq!(source.names(), ["größe", "crème"]);
        assert_eq!(source.read_all().unwrap(), array![[1.0, -2.0]].into_dyn());
    }
}

#[test]
fn a_number_with_one_reading_settles_the_others() {
    for (text, want) in [
        ("1.592;0.125\n", [1.592, 0.125]),
        ("1.200;2,5\n", [1200.0, 2.5]),
        ("\"52,000.25\",\"1,200\"\n", [52000.25, 1200.0]),
        ("1 234 567,5;1,200\n", [1234567.5, 1.2]),
        ("1\u{202f}234;1'234.5\n", [1234.0, 1234.5]),
        ("\"12,34,567\",1.234.567\n", [1234567.0; 2]),
        ("True,FALSE\n", [1.0, 0.0]),
    ] {
        assert_eq!(
            parse(text),
            array![[want[0], want[1]]].into_dyn(),
            "{text:?}"
        );
    }
}

#[test]
fn integers_stay_integers() {
    for (text, is_integer) in [
        ("1,2\n3,4", true),
        ("1 2\n3 4", true),
        ("a,b\nTrue,+2\n3,4", true),
        ("# by numpy\n1,2\n3,4", true),
        ("t,a,b\n0.5s,1,2\nx,3,4", true),
        ("1,2\n3,4.0", false),
    ] {
        assert_eq!(
            parse(text),
            array![[1.0, 2.0], [3.0, 4.0]].into_dyn(),
            "{text:?}"
        );
        assert_eq!(
            open(text, hints()).unwrap().is_integer().unwrap(),
            is_integer,
            "{text:?}"
        );
    }
}

#[test]
fn one_column_needs_no_option_as_programs_write_it() {
    for (text, values) in [
        ("x\n0.125\n1.250", [0.125, 1.25]),
        ("x\n1.125\n2.375\n", [1.125, 2.375]),
        ("1.200\n3.400\n", [1.2, 3.4]),
        ("+0\n1\n", [0.0, 1.0]),
        ("# one\n# two\n1.200\n3.400\n", [1.2, 3.4]),
        ("\nA title\n\nx\n1.5\n2\n\n\n", [1.5, 2.0]),
        ("x\r\r\n1.5\r\r\n2\r\r\n", [1.5, 2.0]),
        ("\"two\nlines\"\n1.5\n2\n", [1.5, 2.0]),
        ("price\n7\n1.002,25\n", [7.0, 1002.25]),
        ("price\n\"1,5\"\n\"2,25\"\n", [1.5, 2.25]),
        ("amount\n\"1,200.5\"\n7\n", [1200.5, 7.0]),
        ("amount\n1 200\n3 400\n", [1200.0, 3400.0]),
        ("1 234.5\n950\n", [1234.5, 950.0]),
        (",0\nage,1.5\nweight,2\n", [1.5, 2.0]),
        ("\"x\"\n\"1\",5.5\n\"2\",7\n", [5.5, 7.0]),
        ("\"\" \"x\"\n16 1.5\n8 2\n", [1.5, 2.0]),
        ("who\tflag\nA\tTrue\nB;C\tFalse\n", [1.0, 0.0]),
        ("id,flag\nA,True\nB,False\n", [1.0, 0.0]),
    ] {
        assert_eq!(parse(text), column(&values), "{text:?}");
    }
}

#[test]
fn the_decimal_mark_settles_what_is_refused_without_it() {
    use Decimal::{Comma, Point};
    for (text, line, decimal, want) in [
        (
            "price\n1,5\n2,25\n3,75\n",
            2,
            Comma,
            column(&[1.5, 2.25, 3.75]),
        ),
        (
            "amount\n1,200\n3,400\n",
            2,
            Point,
            column(&[1200.0, 3400.0]),
        ),
        ("1,200\n950\n", 1, Point, column(&[1200.0, 950.0])),
        ("1,05\n2,50\n", 1, Comma, column(&[1.05, 2.5])),
        (
            "Betrag\n1.200\n3.400\n950\n",
            2,
            Comma,
            column(&[1200.0, 3400.0, 950.0]),
        ),
        (
            "Betrag\n1.200\n3.400\n",
            2,
            Comma,
            column(&[1200.0, 3400.0]),
        ),
        ("1.234\n950\n", 1, Point, column(&[1.234, 950.0])),
        (
            "1,2\n\"1,234\",4\n",
            2,
            Point,
            array![[1.0, 2.0], [1234.0, 4.0]].into_dyn(),
        ),
        (
            "3;14\n-1.592;6\n",
            2,
            Point,
            array![[3.0, 14.0], [-1.592, 6.0]].into_dyn(),
        ),
        (
            "1.200,\"2,5\"\n",
            1,
            Comma,
            array![[1200.0, 2.5]].into_dyn(),
        ),
        (
            "2020\t1.200\n2021\t950\n",
            1,
            Comma,
            array![[2020.0, 1200.0], [2021.0, 950.0]].into_dyn(),
        ),
    ] {
        let message = refusal(text, hints());
        assert!(
            message.contains(&format!("line {line}")) && message.contains("--decimal x=comma"),
            "{text:?}: {message}"
        );
        let hints = Hints {
            decimal: Some(decimal),
            ..hints()
        };
        assert_eq!(parse_with(text, hints).unwrap(), want, "{text:?}");
    }
}

#[test]
fn a_mark_in_the_wrong_place_is_refused_under_either_setting() {
    for (text, decimal) in [
        ("price\n1,5\n", Decimal::Point),
        ("1.5;2\n", Decimal::Comma),
        ("0.125;2\n", Decimal::Comma),
        ("1,2,3;4\n5;6\n", Decimal::Comma),
        ("1.5,200;4\n7;8888\n", Decimal::Point),
    ] {
        let message = refusal(
            text,
            Hints {
                decimal: Some(decimal),
                ..hints()
            },
        );
        assert!(message.contains("line "), "{text:?}: {message}");
    }
}

#[test]
fn the_separator_settles_spaces_that_may_group_digits() {
    let text = "10 200\n30 400\n";
    assert!(refusal(text, hints()).contains("--separator x=space"));
    let under = |separator| {
        parse_with(
            text,
            Hints {
                separator: Some(separator),
                ..hints()
            },
        )
        .unwrap()
    };
    assert_eq!(
        under(Separator::Spaces),
        array![[10.0, 200.0], [30.0, 400.0]].into_dyn()
    );
    assert_eq!(under(Separator::Absent), column(&[10200.0, 30400.0]));
}

#[test]
fn the_header_row_settles_what_is_refused_without_it() {
    let under = |header_row| Hints {
        header_row: Some(header_row),
        ..hints()
    };
    for (text, header) in [
        ("0,1\n5,6\n7,8\n", 1),
        ("2019,2020\n5,6\n7,8\n", 1),
        ("country,2010,2020\nPeru,5,6\nChad,7,8\n", 1),
        ("1st,2nd\nkg,m\n5,6\n7,8\n", 1),
        ("A title,\n5,6\n7,8\n", 1),
        ("mass,length\nlow,high\n5,6\n7,8\n", 2),
    ] {
        let message = refusal(text, hints());
        assert!(message.contains("--header-row x="), "{text:?}: {message}");
        let read = parse_with(text, under(HeaderRow::Line(header))).unwrap();
        assert_eq!(read, array![[5.0, 6.0], [7.0, 8.0]].into_dyn());
    }
    let as_data = parse_with("0,1\n5,6\n", under(HeaderRow::Absent)).unwrap();
    assert_eq!(as_data, array![[0.0, 1.0], [5.0, 6.0]].into_dyn());
    for (header, cause) in [
        (1, "line 1 is empty"),
        (2, "line 3, column 1"),
        (9, "no rows"),
    ] {
        let message = refusal("\nconc\nND\n1.5\n", under(HeaderRow::Line(header)));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_missing_value_is_refused_or_keeps_its_row() {
    let skipping = || Hints {
        bad_rows: Some(BadRows::Skip),
        ..hints()
    };
    for (text, cause, rows, missing) in [
        ("1,1\n,\n3,3\n4,4\n", "line 2 is empty", 4, 1),
        (",\n1,1\n", "line 1 is empty", 2, 0),
        ("a\tb\n\t\n1\t1\n", "line 2 is empty", 2, 0),
        ("1\n\n3\n", "line 2 is empty", 3, 1),
        ("1\r\n \r\n3\r\n", "line 2 is empty", 3, 1),
        ("x\n\n1\n", "line 2 is empty", 2, 0),
        ("x\n1\n\"\"\n3\n", "line 3 is empty", 3, 1),
        ("x\n1\n\"\"\n", "line 3 is empty", 2, 1),
        ("1\nnan\n3\n", "line 2, column 1: the cell is empty", 3, 1),
        (
            "1,2\r\n\r\n3,\r\n",
            "line 3, column 2: the cell is empty",
            2,
            1,
        ),
        ("1,\n3,4\n", "line 1, column 2: the cell is empty", 2, 0),
        ("NA,NA\n1,2\n", "line 1, column 1: the cell is empty", 2, 0),
        (
            "a,b\n#DIV/0!,#DIV/0!\n1,2\n",
            "line 2, column 1 (`a`)",
            2,
            0,
        ),
        ("#VALUE!\n1\n", "line 1, column 1", 2, 0),
        ("name,a\nAnn,\nBob,3\n", "line 2, column 2 (`a`)", 2, 0),
    ] {
        let message = refusal(text, hints());
        assert!(
            message.contains(cause) && message.contains("--bad-rows skip"),
            "{text:?}: {message}"
        );
        let values = parse_with(text, skipping()).unwrap();
        let has_nan = Vec::from_iter(values.outer_iter().map(|row| row.sum().is_nan()));
        assert_eq!(
            has_nan,
            Vec::from_iter((0..rows).map(|row| row == missing)),
            "{text:?}"
        );
    }
}

#[test]
fn no_row_is_dropped_or_taken_for_a_title() {
    assert_refused(&[
        ("conc\nND\nND\n1.5\n3.5\n", "line 3 may be a row"),
        ("conc\npending\n1.5\n", "line 2 may be a row"),
        ("ND\n1.5\n", "line 1 may be a row"),
        ("a,b\nlow,high\n1,2\n", "line 2 may be a row"),
        ("a,b,c\nlow,,\n1,2,3\n", "line 2 may be a row"),
        ("72kg,180cm\n80,175\n", "line 1 may be a row"),
        ("P1,pending\nP2,80\n", "line 1 may be a row"),
        ("about 12\n7\n", "line 1 may be a row"),
        ("１２\n7\n", "line 1 may be a row"),
        ("<LOD,-\n80,175\n", "line 1 may be a row"),
        ("name,a\n# of cats,5\ndogs,6\n", "line 2 may be a comment"),
        ("1,\"open\n2,b\n3,c\n", "line 1 opens a quote"),
        (
            "# name: a\n1 2\n\n# name: b\n3 4\n",
            "line 4 starts another",
        ),
    ]);
}

#[test]
fn nothing_is_taken_for_data_that_may_be_none() {
    assert_refused(&[
        ("0\n5\n6\n", "line 1 counts like the labels"),
        ("0,1\n0.5,1.5\n", "may be a header"),
        ("sample,400,410,420\nA,1,2,3\n", "may be a header"),
        ("sample,402,417\nA,0.1,0.2\nB,0.3,0.4\n", "may be a header"),
        (
            "\n0,0.5\n1,1.5\n2,0.1\n",
            "from line 2 on, the first column counts",
        ),
        (
            "name,a\np,1\nq,3\nTotal,4\n",
            "line 4, column 1 (`name`): this label",
        ),
        (
            "id,a\n1,1\n2,3\nmean,2\n",
            "line 4, column 1 (`id`): this label",
        ),
    ]);
}

#[test]
fn a_column_that_is_partly_numbers_is_refused_with_its_line_and_its_name() {
    assert_refused(&[
        (
            "a,b\n1,2\n3,high\n",
            "line 3, column 2 (`b`): the cell is not a number",
        ),
        ("a,b\n1,2\n3,high\n", "--drop x:b"),
        ("1,x\n3,4\n", "line 1, column 2: the cell is not a number"),
        ("a,b\n1,12%\n3,15%\n", "line 2, column 2 (`b`)"),
        ("a,b\n1,72 kg\n3,80 kg\n", "line 2, column 2 (`b`)"),
        ("a,b\n1,2 3\n4,5 6\n", "line 2, column 2 (`b`)"),
        ("a,b\n1,$2\n3,€4\n", "line 3, column 2 (`b`): the currency"),
        (
            "a;b\n1,5;2\n3.5;4\n",
            "line 3, column 1 (`a`): lines 3 and 2 have different",
        ),
        ("1\n-inf\n", "line 2, column 1: the number is infinite"),
    ]);
}

#[test]
fn broken_files_name_the_line_and_the_cause() {
    assert_refused(&[
        ("1,2\r3,4,5\r", "line 1 has 2 cells, but line 2 has 3"),
        ("1,-2\n3\n", "line 2 has 1 cells"),
        (
            "a,b\n1,2\n3,4,5\n",
            "line 3 has 3 cells, but line 1 names 2",
        ),
        ("a,b\n1,5,2,5\n", "line 1 names 2 columns, but line 2 has 4"),
        (&"name,".repeat(700_000), "3000000 bytes"),
        (&"text\n".repeat(1001), "no rows of numbers"),
        (&"1,".repeat(4_100_000), "4000000 cells"),
        (
            &format!("1\n\"2{}", "\n3".repeat(110_000)),
            "close its quote",
        ),
        ("1,2\0\n", "line 1 is not text"),
        ("a,b\n", "no rows"),
        ("", "no rows"),
    ]);
}

#[test]
fn skipped_lines_are_reported() {
    let mut notes = Vec::new();
    let text = b"Title\na,b\nkg,m\n1,2\n# done\n,\n";
    Source::of_text(text, hints(), &mut |note| notes.push(note)).unwrap();
    assert_eq!(
        notes,
        [
            "skipped line 1 as a title",
            "took line 2 as the header",
            "skipped line 3 as a row of units",
            "skipped a comment",
            "skipped the empty rows at the end, from line 6 on"
        ]
    );
}

fn written(columns: &[String], rows: Rows) -> String {
    let heading = Heading {
        shape: &[2, 2],
        columns,
        ids: Vec::new(),
        has_header: true,
    };
    let mut text = Vec::new();
    super::write(heading, &mut once(Ok(rows)), &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

#[test]
fn written_integers_and_names_read_back_with_no_option() {
    let values = array![[0, 1], [2, 300]].into_dyn();
    for names in [
        &[][..],
        &["0", "1"],
        &["1st", "2nd"],
        &["Na", "K"],
        &["a, b", "c"],
        &["# a", "true"],
    ] {
        let names = Vec::from_iter(names.iter().map(|&name| String::from(name)));
        let text = written(&names, Rows::Integer(values.clone()));
        assert_eq!(parse(&text), values.mapv(|value| value as f64), "{names:?}");
        let read = open(&text, hints()).unwrap().names();
        assert!(
            cipherblas_formula::names::are_equal(&read, &names),
            "{read:?}"
        );
    }
}

#[test]
fn written_reals_read_back_unchanged() {
    let values = array![[0.0, 1.0], [0.1 + 0.2, -1e-300]].into_dyn();
    assert_eq!(parse(&written(&[], Rows::Real(values.clone()))), values);
}
