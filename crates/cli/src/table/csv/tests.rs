use cipherblas::ndarray::array;

use super::*;

fn parse(text: &str) -> Result<Table> {
    read(text, &mut drop)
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
    ] {
        assert_eq!(parse(text).unwrap(), clean, "{text:?}");
    }
}

#[test]
fn one_true_decimal_settles_what_a_point_means() {
    assert_eq!(parse("1.592;0.125\n").unwrap(), Table::Real(array![[1.592, 0.125]].into_dyn()));
}

#[test]
fn integers_stay_integers() {
    assert_eq!(parse("0,1\n-2,+3\n").unwrap(), Table::Integer(array![[0, 1], [-2, 3]].into_dyn()));
}

#[test]
fn ambiguous_files_name_the_line_and_the_cause() {
    for (text, cause) in [
        ("1,5;2\n3;4\n", "line 1, column 1: a comma"),
        ("1,2\n\"1,234\",4\n", "line 2, column 1: a comma"),
        ("1,2\r\n\r\n3,\r\n", "line 3, column 2: the cell is empty"),
        ("NA,NA\n1,2\n", "line 1, column 1: the cell is empty"),
        ("1,2\r3,4,5\r", "line 2 has 3 numbers"),
        ("1,2\n3\n", "line 2 has 1 numbers"),
        ("1,x\n3,4\n", "line 1, column 2: the line mixes"),
        ("1,2\ntotal,4\n", "line 2, column 1: the cell is not a number"),
        ("1 2\n3 4\n", "spaces"),
        (",a,b\n0,1,2\n1,3,4\n", "index"),
        ("a,b\n1,1,2\n2,3,4\n", "index"),
        ("Unnamed: 0,a\n0,1\n1,3\n", "line 1 names no first column"),
        ("\n0,0.5\n1,1.5\n2,0.1\n", "from line 2 on, the first column counts"),
        ("1 234.5\n", "spaces"),
        ("3;14\n-1.592;6\n", "line 2: between semicolons"),
        (&"name,".repeat(700_000), "3000000 bytes"),
        (&"text\n".repeat(1001), "no rows of numbers up to line 1001"),
        (&"1,".repeat(4_100_000), "4000000 cells"),
        (&format!("1\n\"2{}", "\n3".repeat(110_000)), "close its quote"),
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
    read("name\n1\n\"\"\n2\n", &mut |note| notes.push(note)).unwrap();
    assert!(
        notes.len() == 2 && notes[0].contains("line 3") && notes[1].contains("line 1"),
        "{notes:?}"
    );
}

#[test]
fn written_reals_read_back_unchanged() {
    let (values, mut text) = (array![[0.0, 1.0], [0.1 + 0.2, -1e-300]].into_dyn(), Vec::new());
    write(&[2, 2], &[], [Ok(&values)], &mut text).unwrap();
    assert_eq!(parse(std::str::from_utf8(&text).unwrap()).unwrap(), Table::Real(values));
}
