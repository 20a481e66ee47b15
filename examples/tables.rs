//! The small tables that ship with the examples.

use cipherblas::ndarray::Array2;

/// The numbers of a CSV file.
pub fn parse(text: &str, has_header: bool) -> anyhow::Result<Array2<f64>> {
    let reader = csv::ReaderBuilder::new()
        .has_headers(has_header)
        .from_reader(text.as_bytes());
    let rows: Vec<Vec<f64>> = reader.into_deserialize().collect::<Result<_, _>>()?;
    Ok(Array2::from_shape_vec(
        (rows.len(), rows[0].len()),
        rows.concat(),
    )?)
}
