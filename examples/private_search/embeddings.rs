//! Named unit vectors, from files or from a seed.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use cipherblas::ndarray::{Array2, ArrayD, Axis};
use ndarray_npy::{ReadNpyError, read_npy};

pub struct Embeddings {
    /// Each row has length 1, so a product of two rows is their cosine.
    pub vectors: Array2<f64>,
    pub names: Vec<String>,
}

impl Embeddings {
    /// Scales the rows, and names them "`noun` 0" and so on.
    fn new(mut vectors: Array2<f64>, noun: &str) -> Result<Self> {
        for (index, mut row) in vectors.outer_iter_mut().enumerate() {
            let length = row.dot(&row).sqrt();
            ensure!(length.is_normal(), "{noun} {index} is zero or not finite");
            row /= length;
        }
        let names = (0..vectors.nrows())
            .map(|index| format!("{noun} {index}"))
            .collect();
        Ok(Self { vectors, names })
    }

    pub fn load(vectors: &Path, names: Option<&Path>, noun: &str) -> Result<Self> {
        let reading = |path: &Path| format!("cannot read {}", path.display());
        let mut loaded = Self::new(
            read_matrix(vectors).with_context(|| reading(vectors))?,
            noun,
        )?;
        if let Some(path) = names {
            let text = fs::read_to_string(path).with_context(|| reading(path))?;
            loaded.names = text.lines().map(String::from).collect();
            let lines = loaded.names.len();
            let rows = loaded.vectors.nrows();
            ensure!(
                lines == rows,
                "{} has {lines} lines for {rows} rows",
                path.display()
            );
        }
        Ok(loaded)
    }

    pub fn random(count: usize, width: usize) -> Result<Self> {
        Self::new(noise(1, (count, width)), "document")
    }

    /// One query that is a noisy copy of this row.
    pub fn query_near(&self, row: usize) -> Result<Self> {
        let noise = Self::new(noise(2, (1, self.vectors.ncols())), "noise")?.vectors;
        Self::new(noise + self.vectors.row(row), "query")
    }
}

fn noise(seed: u64, shape: (usize, usize)) -> Array2<f64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    Array2::from_shape_simple_fn(shape, || rng.f64() - 0.5)
}

/// Reads a matrix of floats. A vector becomes one row.
fn read_matrix(path: &Path) -> Result<Array2<f64>> {
    let array = match read_npy::<_, ArrayD<f32>>(path) {
        Err(ReadNpyError::WrongDescriptor(_)) => {
            read_npy(path).context("the array must hold float32 or float64")?
        }
        singles => singles?.mapv(f64::from),
    };
    let matrix = match array.ndim() {
        1 => array.insert_axis(Axis(0)),
        2 => array,
        _ => bail!("the array must have one or two axes"),
    };
    Ok(matrix.into_dimensionality()?)
}

#[test]
fn loads_unit_rows_and_as_many_names() -> Result<()> {
    use cipherblas::ndarray::array;

    let folder = tempfile::tempdir()?;
    let vectors = folder.path().join("v.npy");
    let names = folder.path().join("v.txt");
    ndarray_npy::write_npy(&vectors, &array![3.0_f32, -4.0])?;

    fs::write(&names, "only\n")?;
    let loaded = Embeddings::load(&vectors, Some(&names), "row")?;
    assert_eq!(loaded.vectors, array![[0.6, -0.8]]);
    assert_eq!(loaded.names, ["only"]);

    fs::write(&names, "one\ntwo\n")?;
    assert!(Embeddings::load(&vectors, Some(&names), "row").is_err());

    ndarray_npy::write_npy(&vectors, &array![[3.0, 0.0], [-4.0, 2.0]].t())?;
    let loaded = Embeddings::load(&vectors, Some(&names), "row")?;
    assert_eq!(loaded.vectors, array![[0.6, -0.8], [0.0, 1.0]]);
    Ok(())
}
