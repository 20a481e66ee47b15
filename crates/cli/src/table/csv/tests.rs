use std::iter::once;

use anyhow::Result;
use cipherblas::ndarray::{ArrayD, arr2, array};

use super::{Decimal, HeaderRow, Hints, read, write};
use crate::table::array::Table;

fn parse(text: &str) -> Result<Table> {
    parse_with(text, None, None)
}

fn parse_with(
    text: &str,
    header_row: Option<HeaderRow>,
    decimal: Option<Decimal>,
) -> Result<Table> {
    read(
        text,
        Hints {
            operand: "x",
            header_row,
            decimal,
            ..Hints::default()
        },
        &mut drop,
    )
}

fn column(values: &[f64]) -> Table {
    Table::Real(ArrayD::from_shape_vec(vec![values.len(), 1], values.into()).unwrap())
}

#[test]
fn saved_forms_give_the_clean_table() {
    let clean = Table::Real(array![[1.5, -2.0], [300.0, 0.25]].into_dyn());
    for text in [
        "1.5,-2\n300,0.25\n",
        "\u{feff}1.5,-2\r\n300,0.25",
        "1.5,-2\r300,0.25\r",
        "1.5;-2\n300;0.25\n",
        "1.5\t-2\n300\t0.25\n",
        "1.5,\t-2\n300,\t0.25\n",
        "\"1.5\",\"-2\"\n\"3e2\",\"+.25\"\n",
        " 1.5 , -2 \n\n 300 , 0.25 \n,\n\n",
        "1.5,-2,\n300,0.25,\n",
        "\"1.5\", \"-2\"\n \"300\" , \"0.25\"\n",
        "1.500e+00 -2.000e+00\n3.000e+02 2.500e-01\n",
        "sep=;\n1.5;-2\n300;0.25\n",
        "a,b\n1.5,-2\n300,0.25\n",
        "Weights, final\n\nx1;x2\n1.5;-2\n300;0.25\n",
        "Weights, final\nx1,x2\n1.5,-2\n300,0.25\n",
        ",\n2024 results,\nAuthor,me\n,\nx1,x2\n1.5,-2\n300,0.25\n,\n",
        "\n\nA title\n1.5,-2\n300,0.25\n",
        "# a b\n1.5 -2.0\n300.0 0.25\n",
        "grid,2020 sales\n1.5,-2\n300,0.25\n",
    ] {
        assert_eq!(parse(text).unwrap(), clean, "{text:?}");
    }
}

#[test]
fn one_true_decimal_settles_what_a_point_means() {
    assert_eq!(
        parse("1.592;0.125\n").unwrap(),
        Table::Real(array![[1.592, 0.125]].into_dyn())
    );
}

#[test]
fn integers_stay_integers() {
    assert_eq!(
        parse("1,0\n-2,+3\n").unwrap(),
        Table::Integer(array![[1, 0], [-2, 3]].into_dyn())
    );
    for text in ["1,2\n3,4", "a,b\n1,2\n3,4", "# by numpy\n1,2\n3,4"] {
        assert_eq!(
            parse(text).unwrap(),
            Table::Integer(array![[1, 2], [3, 4]].into_dyn())
        );
    }
    assert_eq!(
        parse("+0\n1\n1\n").unwrap(),
        Table::Integer(array![[0], [1], [1]].into_dyn())
    );
}

#[test]
fn one_column_needs_no_option_as_programs_write_it() {
    for (text, values) in [
        ("x\n0.125\n1.250", [0.125, 1.25]),
        ("x\n1.125\n2.375\n", [1.125, 2.375]),
        ("1.200\n3.400\n", [1.2, 3.4]),
        ("# one\n# two\n1.200\n3.400\n", [1.2, 3.4]),
        ("\nA title\n\nx\n1.5\n2\n\n\n", [1.5, 2.0]),
        ("x\r\r\n1.5\r\r\n2\r\r\n", [1.5, 2.0]),
        ("\"two\nlines\"\n1.5\n2\n", [1.5, 2.0]),
    ] {
        assert_eq!(parse(text).unwrap(), column(&values), "{text:?}");
    }
}

#[test]
fn the_decimal_mark_settles_what_is_refused_without_it() {
    use Decimal::{Comma, Point};
    let integers = |rows: &[[i64; 1]]| Table::Integer(arr2(rows).into_dyn());
    let reals = || Table::Real(array![[1234.5, 2.0], [-0.25, 3.0]].into_dyn());
    for (text, line, decimal, want) in [
        (
            "price\n1,5\n2,25\n3,75\n",
            2,
            Comma,
            column(&[1.5, 2.25, 3.75]),
        ),
        ("price\n7\n1.002,25\n", 3, Comma, column(&[7.0, 1002.25])),
        (
            "amount\n1,200\n3,400\n",
            2,
            Point,
            integers(&[[1200], [3400]]),
        ),
        ("amount\n\"1,200.5\"\n7\n", 2, Point, column(&[1200.5, 7.0])),
        ("1,200\n950\n", 1, Point, integers(&[[1200], [950]])),
        ("1,05\n2,50\n", 1, Comma, column(&[1.05, 2.5])),
        (
            "Betrag\n1.200\n3.400\n950\n",
            2,
            Comma,
            integers(&[[1200], [3400], [950]]),
        ),
        (
            "Betrag\n1.200\n3.400\n",
            2,
            Comma,
            integers(&[[1200], [3400]]),
        ),
        ("1.234\n950\n", 1, Point, column(&[1.234, 950.0])),
        ("a;b\n1.234,5;2\n-0,25;3\n", 2, Comma, reals()),
        ("\"1234,5\",2\n\"-0,25\",3\n", 1, Comma, reals()),
        ("\"1,234.5\",2\n-0.25,3\n", 1, Point, reals()),
        (
            "2020\t1.200\n2021\t950\n",
            1,
            Comma,
            Table::Integer(array![[2020, 1200], [2021, 950]].into_dyn()),
        ),
    ] {
        let message = parse(text).unwrap_err().to_string();
        assert!(
            message.starts_with(&format!("line {line}")),
            "{text:?}: {message}"
        );
        assert!(message.contains("--decimal x=comma"), "{text:?}: {message}");
        assert_eq!(
            parse_with(text, None, Some(decimal)).unwrap(),
            want,
            "{text:?}"
        );
    }
}

#[test]
fn a_mark_in_the_wrong_place_is_refused_under_either_setting() {
    for (text, decimal) in [
        ("price\n1,5\n", Decimal::Point),
        ("1.5;2\n", Decimal::Comma),
        ("0.125;2\n", Decimal::Comma),
        ("1,2,3;4\n", Decimal::Comma),
        ("1.5,200;4\n", Decimal::Point),
    ] {
        let message = parse_with(text, None, Some(decimal))
            .unwrap_err()
            .to_string();
        assert!(message.contains("column 1"), "{text:?}: {message}");
    }
}

#[test]
fn the_header_row_settles_what_is_refused_without_it() {
    let want = Table::Integer(array![[5, 6], [7, 8]].into_dyn());
    for (above, header) in [
        ("0,1", 1),
        ("2019,2020", 1),
        ("1st,2nd", 1),
        ("Na,K", 1),
        ("A title,", 1),
        ("mass,length\nkg,m", 2),
    ] {
        let text = format!("{above}\n5,6\n7,8\n");
        let message = parse(&text).unwrap_err().to_string();
        assert!(message.contains("--header-row x="), "{text:?}: {message}");
        assert_eq!(
            parse_with(&text, Some(HeaderRow::Line(header)), None).unwrap(),
            want
        );
    }
    let as_data = parse_with("0,1\n5,6\n", Some(HeaderRow::Absent), None).unwrap();
    assert_eq!(as_data, Table::Integer(array![[0, 1], [5, 6]].into_dyn()));
    for (header, cause) in [
        (1, "line 1 is empty"),
        (2, "line 3, column 1"),
        (9, "no rows"),
    ] {
        let error =
            parse_with("\nconc\nND\n1.5\n", Some(HeaderRow::Line(header)), None).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn no_row_is_dropped_or_taken_for_a_title() {
    for (text, cause) in [
        ("1,1\n,\n3,3\n4,4\n", "line 2 is empty"),
        (",\n1,1\n", "line 1 is empty"),
        ("a\tb\n\t\n1\t1\n", "line 2 is empty"),
        ("1\n\n3\n", "line 2 is empty"),
        ("1\r\n \r\n3\r\n", "line 2 is empty"),
        ("x\n\n1\n", "line 2 is empty"),
        ("x\n1\n\"\"\n3\n", "line 3 is empty"),
        ("x\n1\n\"\"\n", "line 3 is empty"),
        (
            "1\nnan\n3\n",
            "line 2, column 1: the cell is empty or marked as missing",
        ),
        ("1\n-inf\n", "line 2, column 1: the number is infinite"),
        ("conc\nND\nND\n1.5\n3.5\n", "line 3 may be a row"),
        ("conc\npending\n1.5\n", "line 2 may be a row"),
        ("ND\n1.5\n", "line 1 may be a row"),
        ("a,b\nlow,high\n1,2\n", "line 2 may be a row"),
        ("a,b,c\nlow,,\n1,2,3\n", "line 2 may be a row"),
        ("a,b\n#DIV/0!,#DIV/0!\n1,2\n", "line 2, column 1"),
        ("#VALUE!\n1\n", "line 1, column 1"),
        ("72kg,180cm\n80,175\n", "line 1 may be a row"),
        ("about 12\n7\n", "line 1 may be a row"),
        ("１２\n7\n", "line 1, column 1"),
        ("<LOD,-\n80,175\n", "line 1 may be a row"),
        ("0\n5\n6\n", "line 1 counts like the labels"),
        ("0\n1.5\n2.5\n", "line 1 counts like the labels"),
    ] {
        let message = parse(text).unwrap_err().to_string();
        assert!(message.contains(cause), "{text:?}: {message}");
    }
}

#[test]
fn ambiguous_files_name_the_line_and_the_cause() {
    for (text, cause) in [
        (
            "1,5;2\n3;4\n",
            "line 1, column 1: the number has a decimal comma",
        ),
        ("1,2\n\"1,234\",4\n", "line 2, column 1: the number has a"),
        ("1,2\r\n\r\n3,\r\n", "line 3, column 2: the cell is empty"),
        ("NA,NA\n1,2\n", "line 1, column 1: the cell is empty"),
        ("1,2\r3,4,5\r", "line 2 has 3 numbers"),
        ("1,-2\n3\n", "line 2 has 1 numbers"),
        ("a,b\n1,5,2,5\n", "line 1 names 2 columns, but line 2 has 4"),
        ("id,a\n7,1\n", "line 1, column 1: `id` labels the rows"),
        (
            "a,Patient ID\n7,1\n",
            "line 1, column 2: `Patient ID` labels",
        ),
        ("userId,a\n7,1\n", "`userId` labels"),
        ("index,a\n0,5\n1,6\n", "`index` labels"),
        ("\"x\"\n\"1\",5\n\"2\",7\n", "line 1 names no first column"),
        ("1,x\n3,4\n", "line 1, column 2: the cell is not a number"),
        (
            "1,2\ntotal,4\n",
            "line 2, column 1: the cell is not a number",
        ),
        ("1 2\n3 4\n", "spaces"),
        (",a,b\n0,1,2\n1,3,4\n", "index"),
        ("a,b\n1,1,2\n2,3,4\n", "index"),
        ("Unnamed: 0,a\n0,1\n1,3\n", "line 1 names no first column"),
        (
            "\n0,0.5\n1,1.5\n2,0.1\n",
            "from line 2 on, the first column counts",
        ),
        ("1 234.5\n", "spaces"),
        ("3;14\n-1.592;6\n", "line 2: a point before"),
        (&"name,".repeat(700_000), "3000000 bytes"),
        (&"text\n".repeat(1001), "no rows of numbers up to line 1001"),
        (&"1,".repeat(4_100_000), "4000000 cells"),
        (
            &format!("1\n\"2{}", "\n3".repeat(110_000)),
            "close its quote",
        ),
        ("a,b,c\n1,2,\n3,4,\n", "names 3 columns"),
        ("0,1\n0.5,1.5\n", "may be a header"),
        ("a,b\n", "no rows"),
        ("", "no rows"),
    ] {
        let message = parse(text).unwrap_err().to_string();
        assert!(message.contains(cause), "{text:?}: {message}");
    }
}

#[test]
fn skipped_lines_are_reported() {
    let mut notes = Vec::new();
    read("Title\na,b\n1,2\n,\n", Hints::default(), &mut |note| {
        notes.push(note)
    })
    .unwrap();
    assert_eq!(
        notes,
        [
            "skipped line 1 as a title",
            "took line 2 as the header",
            "skipped the empty rows at the end, from line 4 on"
        ]
    );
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
    ] {
        let names = Vec::from_iter(names.iter().map(|&name| String::from(name)));
        let mut text = Vec::new();
        write(&[2, 2], &names, &mut once(Ok(values.clone())), &mut text).unwrap();
        let read = parse(str::from_utf8(&text).unwrap()).unwrap();
        assert_eq!(read, Table::Integer(values.clone()), "{names:?}");
    }
}

#[test]
fn written_reals_read_back_unchanged() {
    let values = array![[0.0, 1.0], [0.1 + 0.2, -1e-300]].into_dyn();
    let mut text = Vec::new();
    write(&[2, 2], &[], &mut once(Ok(values.clone())), &mut text).unwrap();
    assert_eq!(
        parse(std::str::from_utf8(&text).unwrap()).unwrap(),
        Table::Real(values)
    );
}
