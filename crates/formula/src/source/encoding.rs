//! From a secret operand to the array that is encrypted for it.

use cipherblas_base::{Error, Result};
use ndarray::{ArrayD, Axis, CowArray, IxDyn};

use super::checked::Source;
use crate::language::printable;
use crate::skipping::{self, Counts, Filler, Obstacle};
use crate::stages::{AnySize, Opening, Padding};
use crate::violation::Labelling;

type Table<'a> = CowArray<'a, f64, IxDyn>;

pub struct Encoded<'a> {
    pub values: Table<'a>,
    pub adjustment: Adjustment,
}

/// What the client must do to the replies, because of how one operand was encoded.
#[derive(Clone, Debug, Default)]
pub struct Adjustment {
    /// The rows that were left out, in order.
    pub skipped: Vec<usize>,
    /// For each reply, the axes that have a place for each row. It may be empty if there are none.
    pub axes: Vec<Vec<usize>>,
    /// What each reply is multiplied by. It may be empty if all are 1.
    pub factors: Vec<f64>,
    /// For rows of any size, the code of each one's scale.
    pub scales: Vec<u16>,
}

impl Source {
    /// Encodes operand `index`, whose `values` have been admitted and start at `first_row` of its table. If rows may be
    /// `skipped`, it has those that were bad.
    pub fn encode<'a>(
        &self,
        index: usize,
        mut values: Table<'a>,
        first_row: usize,
        mut skipped: Option<Vec<usize>>,
    ) -> Result<Encoded<'a>> {
        let stages = &self.stages;
        if let Some(opening) = &stages.openings[index] {
            values = self
                .opened(index, opening, &values, first_row, &mut skipped)?
                .into();
        }
        let mut adjustment = Adjustment::default();
        if let Some(padding) = stages.padding(index) {
            adjustment = self.pad(index, padding, &mut values, skipped.unwrap_or_default())?;
        } else if let Some(skipped) = skipped {
            adjustment = self.skip(index, &mut values, skipped)?;
        }
        if stages.any_size.is_some() {
            let (scaled, scales) = AnySize::scaled(values.view());
            values = scaled.into();
            adjustment.scales = scales;
        }
        if stages.openings[index].is_some() {
            self.check_encoded(index, &values)?;
        }
        Ok(Encoded { values, adjustment })
    }

    fn name(&self, index: usize) -> String {
        printable(&self.operand(index).name)
    }

    /// A row that has no finite value afterwards is refused, or else skipped too.
    fn opened(
        &self,
        index: usize,
        opening: &Opening,
        values: &Table,
        first_row: usize,
        skipped: &mut Option<Vec<usize>>,
    ) -> Result<ArrayD<f64>> {
        if skipped.is_some() && !opening.keeps_rows {
            return Err(self.obstacle(index, Obstacle::Counted));
        }
        let mut opened = opening.apply(values.view())?;
        if opened.iter().any(|entry| !entry.is_finite()) {
            let is_bad = |&row: &usize| {
                opened
                    .index_axis(Axis(0), row)
                    .iter()
                    .any(|entry| !entry.is_finite())
            };
            let rows = Vec::from_iter(
                (0..if opening.keeps_rows {
                    opened.len_of(Axis(0))
                } else {
                    0
                })
                    .filter(is_bad),
            );
            let Some(skipped) = skipped else {
                let row = rows.first().map(|row| first_row + row);
                let place = row
                    .map(|row| format!("row {row} (counting from 0) of "))
                    .unwrap_or_default();
                let message = format!(
                    "the steps before encryption give no finite number for {place}`{}`, as with a division by zero or the root of a negative number; fix the data",
                    self.name(index)
                );
                return Err(Error::out_of_bounds_at(row, None, message));
            };
            skipped.extend(rows);
            skipped.sort_unstable();
            skipped.dedup();
        }
        // The true values are in this range, so only a rounding can have left it.
        let [low, high] = self.stages.operands[index].bounds.range;
        opened.mapv_inplace(|entry| entry.clamp(low, high));
        Ok(opened)
    }

    fn obstacle(&self, index: usize, obstacle: Obstacle) -> Error {
        obstacle.into_error(
            &Vec::from_iter(self.stages.operands.iter().map(|own| &own.name[..])),
            index,
        )
    }

    fn too_few_rows(&self, index: usize, rows: usize) -> Error {
        let name = self.name(index);
        Error::out_of_bounds(match rows {
            0 => format!(
                "every row of `{name}` is outside the plan's bounds, so none is left to sum"
            ),
            _ => format!("`{name}` has too few rows for the formula's `ddof`: it has {rows}"),
        })
    }

    fn pad(
        &self,
        index: usize,
        padding: &Padding,
        values: &mut Table,
        skipped: Vec<usize>,
    ) -> Result<Adjustment> {
        if let Some(&other) = padding
            .operands
            .iter()
            .find(|&&other| other != index && !skipped.is_empty())
        {
            return Err(self.obstacle(index, Obstacle::SharedWith(other)));
        }
        let kept = Vec::from_iter(
            (0..values.len_of(Axis(0))).filter(|row| skipped.binary_search(row).is_err()),
        );
        let factors = padding
            .factors(kept.len())
            .ok_or_else(|| self.too_few_rows(index, kept.len()))?;
        if kept.len() < padding.capacity {
            *values = padding
                .filled(&self.stages.operands[index], values.view(), &kept)
                .into();
            self.check_encoded(index, values)?;
        }
        // Tables whose rows meet share their sums, so only the first one corrects them.
        let factors = if padding.operands[0] == index {
            factors
        } else {
            vec![1.0; factors.len()]
        };
        Ok(Adjustment {
            skipped,
            factors,
            ..Adjustment::default()
        })
    }

    fn skip(&self, index: usize, values: &mut Table, skipped: Vec<usize>) -> Result<Adjustment> {
        let stages = &self.stages;
        let bounds = &stages.operands[index].bounds;
        let chosen = skipping::choose(&stages.server, index, &bounds.fillers());
        let (filler, effects) = chosen.map_err(|obstacle| self.obstacle(index, obstacle))?;
        let axes = Vec::from_iter(effects.iter().map(|effect| effect.axes.clone()));
        if let Some(closing) = &stages.closing {
            let starts = Vec::from_iter(
                axes.iter()
                    .enumerate()
                    .filter_map(|(reply, axes)| Some((reply, *axes.first()?))),
            );
            if axes.iter().any(|axes| axes.len() > 1) || !closing.skeleton.course(&starts).is_apart
            {
                return Err(self.obstacle(index, Obstacle::Counted));
            }
        }
        let all = values.len_of(Axis(0));
        let counts = Counts {
            all,
            real: all - skipped.len(),
            copies: 1,
        };
        let factors = Vec::from_iter(effects.iter().map(|effect| effect.factor(counts)));
        if counts.real == 0 && filler != Filler::Any
            || !factors.iter().all(|factor| factor.is_normal())
        {
            return Err(self.too_few_rows(index, counts.real));
        }
        if stages.any_size.is_none() {
            let mut filled = values.to_owned();
            bounds.fill(&mut filled, &skipped, filler);
            // A made-up row could leave a watched range, and ruin the others.
            let may_be_watched = self.statement.is_sampled || self.graph.has_curves();
            let real = (0..all).find(|row| skipped.binary_search(row).is_err());
            if let Some(real) = real.filter(|_| may_be_watched && filler == Filler::Any) {
                skipped.iter().for_each(|&row| {
                    filled
                        .index_axis_mut(Axis(0), row)
                        .assign(&values.index_axis(Axis(0), real))
                });
            }
            self.check_encoded(index, &filled.view().into())?;
            *values = filled.into();
        }
        Ok(Adjustment {
            skipped,
            axes,
            factors,
            scales: Vec::new(),
        })
    }

    fn check_encoded(&self, index: usize, values: &Table) -> Result<()> {
        let declared = &self.stages.operands[index];
        declared.bounds.enforce(Labelling::whole(&declared.name), values.view()).map_err(|_| {
            Error::out_of_bounds(format!(
                "once `{}` is filled up to its rows and its first steps are taken, it passes the plan's norms; plan again for this table, or with larger norms",
                self.name(index)
            ))
        })
    }
}
