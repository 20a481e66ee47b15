//! Fetches one row of a table, while the server learns nothing about which.
//!
//! The query is an encrypted vector with a single 1, so its product with the table is that row.
//! A reply shows the client only the row that it asked for.

use cipherblas::ndarray::{Array1, Array2};
use cipherblas::{Client, Job, Method, Operand, Server};

const RECORDS: usize = 4096;
const RECORD_BYTES: usize = 64;

fn record(index: usize) -> String {
    format!(
        "{:RECORD_BYTES$}",
        format!("Record {index}: its square is {}.", index * index)
    )
}

fn main() -> cipherblas::Result<()> {
    // The query's norm of 1 keeps the results small, and with them the ciphertexts.
    let plan = Job::new("query @ table")?
        .encrypted("query", Operand::integer([RECORDS], 0..=1).norm(1.0))
        .plain("table", Operand::integer([RECORDS, RECORD_BYTES], 0..=255))
        .method(Method::Diagonal)
        .plan()?;
    println!("{plan}");

    let records: Vec<String> = (0..RECORDS).map(record).collect();
    let table = Array2::from_shape_fn((RECORDS, RECORD_BYTES), |(row, at)| {
        records[row].as_bytes()[at]
    });
    let server = Server::builder(&plan).plain("table", &table)?.prepare()?;

    let client = Client::generate(&plan)?;
    let wanted = 2718;
    let query = client.encrypt(
        "query",
        &Array1::from_shape_fn(RECORDS, |row| u8::from(row == wanted)),
    )?;
    let reply = server.eval(client.public_keys(), [&query])?;
    let row: Array1<u8> = client.decrypt(&reply)?;

    let text = String::from_utf8_lossy(&row.to_vec()).into_owned();
    println!("{}", text.trim_end());
    assert_eq!(text, record(wanted));
    Ok(())
}

#[test]
fn the_wanted_record_comes_back() -> cipherblas::Result<()> {
    main()
}
