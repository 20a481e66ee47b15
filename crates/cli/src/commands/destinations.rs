//! The files that the results go to.

use std::fmt;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use cipherblas::ndarray::ArrayD;
use cipherblas_formula::names::{listed, quoted};

use super::answers::Block;
use crate::args::split_output;
use crate::output::Output;
use crate::table::npz::{self, Member};
use crate::table::{Format, Heading, Ids, Rows, csv, npy};

struct Destination {
    output: Output,
    format: Format,
    /// The places of the results that it takes. Only an `.npz` file takes several.
    results: Vec<usize>,
}

pub struct Destinations {
    all: Vec<Destination>,
    names: Vec<String>,
}

/// All of the results but their values.
pub struct Headings {
    /// Of each whole result.
    pub shapes: Vec<Vec<usize>>,
    /// The names of each one's last axis, or none.
    pub columns: Vec<Vec<String>>,
    /// They go into the [only CSV file](Destinations::result_for_ids).
    pub ids: Vec<Ids>,
    pub has_header: bool,
}

impl Destinations {
    /// Checks the `arguments` of `-o`, for results of these `names`.
    pub fn new(
        arguments: &[PathBuf],
        names: Vec<String>,
        inputs: &[&Path],
        force: bool,
    ) -> Result<Self> {
        let mut all = Vec::<Destination>::new();
        for argument in arguments {
            let (results, file) = match split_output(argument) {
                Some((name, file)) if names.iter().any(|own| own == name) => (
                    Vec::from_iter(names.iter().position(|own| own == name)),
                    file,
                ),
                Some((name, _)) if names.len() > 1 => bail!(
                    "the formula has no result {}; its results are {}",
                    quoted(name),
                    listed(&names)
                ),
                _ => (Vec::from_iter(0..names.len()), argument.as_path()),
            };
            let (output, format) = Output::table(file, inputs, force)?;
            ensure!(
                results.len() == 1 || format == Format::Npz,
                "the formula has the results {}, and {output} holds one; write them to an .npz file, or give each as in -o {}={}",
                listed(&names),
                names[0],
                file.display()
            );
            ensure!(
                all.iter()
                    .all(|earlier| !earlier.output.collides_with(&output)),
                "{output} is given twice; give each result its own file"
            );
            all.push(Destination {
                output,
                format,
                results,
            });
        }
        Ok(Self { all, names })
    }

    /// The result that these `ids` go beside.
    pub fn result_for_ids(&self, ids: &[String]) -> Result<usize> {
        match Vec::from_iter(self.all.iter().filter(|own| own.format == Format::Csv))[..] {
            [only] => Ok(only.results[0]),
            _ if ids.is_empty() => Ok(0),
            [] => bail!(
                "an .npy or .npz file holds no ids; write the result as .csv, or leave out --id"
            ),
            _ => bail!(
                "--id goes beside one CSV result, and there are several; write the others as .npy"
            ),
        }
    }

    /// Whether a result goes into a file that has a header.
    pub fn has_csv(&self, result: usize) -> bool {
        self.all
            .iter()
            .any(|own| own.format == Format::Csv && own.results == [result])
    }

    /// Writes every file, or none. Each item of `blocks` has the next rows of every result.
    pub fn write(
        &self,
        mut headings: Headings,
        mut blocks: impl Iterator<Item = Result<Vec<Block>>>,
    ) -> Result<()> {
        match &self.all[..] {
            [] => return blocks.try_for_each(|block| block.map(drop)),
            // One table needs memory for only one block.
            [only] if only.format != Format::Npz => {
                let mut rows = blocks.map(|blocks| Ok(blocks?.swap_remove(only.results[0]).rows));
                return only
                    .output
                    .write(|writer| headings.write_table(only, &mut rows, writer));
            }
            _ => {}
        }
        let blocks = blocks.collect::<Result<Vec<_>>>()?;
        let mut staged = Vec::new();
        for destination in &self.all {
            staged.push(destination.output.stage(Box::new(|writer| {
                if destination.format == Format::Npz {
                    let members = destination.results.iter().flat_map(|&result| {
                        self.members(result, &headings.shapes[result], &blocks)
                    });
                    return npz::write(members.collect(), writer);
                }
                let mut rows = blocks
                    .iter()
                    .map(|block| Ok(block[destination.results[0]].rows.clone()));
                headings.write_table(destination, &mut rows, writer)
            }))?);
        }
        staged
            .into_iter()
            .try_for_each(|file| file.commit())
            .context("not all results were written")
    }

    /// A result as an array of an archive, with a mask of its uncertain entries if it has any.
    fn members(&self, result: usize, shape: &[usize], blocks: &[Vec<Block>]) -> Vec<Member> {
        let own = || blocks.iter().map(|blocks| &blocks[result]);
        let mut name = self.names[result].clone();
        let mut members = vec![Member {
            name: name.clone(),
            shape: shape.into(),
            blocks: own().map(|block| block.rows.clone()).collect(),
        }];
        if own().any(|block| block.uncertain.is_some()) {
            while self.names.contains(&name) {
                name += "_uncertain";
            }
            let mask = |block: &Block| {
                block
                    .uncertain
                    .clone()
                    .unwrap_or_else(|| ArrayD::from_elem(block.rows.shape(), false))
            };
            members.push(Member {
                name,
                shape: shape.into(),
                blocks: own().map(mask).map(Rows::Boolean).collect(),
            });
        }
        members
    }
}

impl Headings {
    fn write_table(
        &mut self,
        destination: &Destination,
        rows: &mut dyn Iterator<Item = Result<Rows>>,
        writer: &mut dyn Write,
    ) -> Result<()> {
        let result = destination.results[0];
        let shape = &self.shapes[result];
        if destination.format == Format::Npy {
            return npy::write(shape, rows, writer);
        }
        let heading = Heading {
            shape,
            columns: &self.columns[result],
            ids: std::mem::take(&mut self.ids),
            has_header: self.has_header,
        };
        csv::write(heading, rows, writer)
    }
}

/// The files, as the user knows them.
impl fmt::Display for Destinations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.all.iter().map(|own| own.output.to_string())).join(", "))
    }
}
