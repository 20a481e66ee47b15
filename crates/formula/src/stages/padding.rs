//! Tables that may have fewer rows than were declared, because the formula only sums over them.
//!
//! The sender fills such a table up, as it would one with [skipped rows](crate::skipping). Where a mean then needs a
//! factor, the table is first copied as often as it fits. That keeps the factor at 2 or less for any number of rows.

use ndarray::{ArrayD, ArrayViewD, Axis};

use crate::bounds::Declared;
use crate::language::skeleton::Skeleton;
use crate::meetings::{Meetings, OperandAxis};
use crate::skipping::{Counts, Effect, Filler, effects};

/// Each widening costs a plan one bit, so a formula with more than this many takes only its declared rows.
const MOST_WIDENINGS: i32 = 4;

#[derive(Clone, Debug)]
pub struct Padding {
    /// Those whose rows meet, and so must be as many.
    pub operands: Vec<usize>,
    /// The declared rows, which are the most.
    pub capacity: usize,
    filler: Filler,
    has_copies: bool,
    effects: Vec<Effect>,
}

impl Padding {
    /// All that the `server`'s steps allow. The bounds of the `operands` are widened to take their fillers. `keeps_rows`
    /// tells those whose rows are the ones that their senders have.
    pub(super) fn find(
        server: &Skeleton,
        operands: &mut [Declared],
        keeps_rows: impl Fn(usize) -> bool,
    ) -> Vec<Self> {
        let meetings = Meetings::of(server);
        let mut all = Vec::new();
        for operand in (0..operands.len()).filter(|&operand| keeps_rows(operand)) {
            let rows = OperandAxis { operand, axis: 0 };
            let group = meetings.group(rows);
            let may_be_short = |own: &OperandAxis| {
                let has_row_limits = operands[own.operand]
                    .bounds
                    .scales
                    .as_ref()
                    .is_some_and(|scales| scales.axis == 0);
                own.axis == 0 && keeps_rows(own.operand) && !has_row_limits
            };
            if group.first() == Some(&rows)
                && group.iter().all(may_be_short)
                && !meetings.is_placed(rows)
            {
                let members = Vec::from_iter(group.iter().map(|own| own.operand));
                all.extend(
                    Self::best(server, operands, &members)
                        .inspect(|padding| padding.widen(operands)),
                );
            }
        }
        all
    }

    /// One that widens no error, or else one with copies.
    fn best(server: &Skeleton, operands: &[Declared], members: &[usize]) -> Option<Self> {
        let declared = || members.iter().map(|&member| &operands[member]);
        // Integers take a mean only in a formula whose result could not be exact anyway.
        let has_fractions = server.steps.iter().any(|step| step.divisor() != 1.0);
        let takes = |filler: Filler| match filler {
            Filler::Zeros => declared().all(|own| own.centre.is_none()),
            _ => has_fractions || declared().all(|own| !own.bounds.integer),
        };
        let candidates = [
            (Filler::Zeros, false),
            (Filler::Mean, false),
            (Filler::Zeros, true),
            (Filler::Mean, true),
        ];
        candidates
            .into_iter()
            .filter(|&(filler, _)| takes(filler))
            .find_map(|(filler, has_copies)| {
                let effects = effects(server, members, filler, has_copies)?;
                let most = if has_copies { MOST_WIDENINGS } else { 0 };
                let suits = effects
                    .iter()
                    .all(|effect| effect.axes.is_empty() && effect.widenings() <= most);
                suits.then(|| Self {
                    operands: members.into(),
                    capacity: operands[members[0]].bounds.shape[0],
                    filler,
                    has_copies,
                    effects,
                })
            })
    }

    fn widen(&self, operands: &mut [Declared]) {
        for &member in &self.operands {
            let bounds = &mut operands[member].bounds;
            if self.filler == Filler::Zeros {
                bounds.range = [bounds.range[0].min(0.0), bounds.range[1].max(0.0)];
            } else {
                bounds.integer = false;
            }
        }
    }

    /// The largest of its [factors](Self::factors), for a `ddof` up to 1.
    pub(crate) fn reserve(&self) -> f64 {
        f64::from(
            1 << self
                .effects
                .iter()
                .map(Effect::widenings)
                .max()
                .unwrap_or(0),
        )
    }

    fn counts(&self, real: usize) -> Counts {
        Counts {
            all: self.capacity,
            real,
            copies: if self.has_copies {
                self.capacity / real
            } else {
                1
            },
        }
    }

    /// What to multiply each reply by, if the tables had this many rows. It is `None` if a mean needs more.
    pub fn factors(&self, rows: usize) -> Option<Vec<f64>> {
        (1..=self.capacity).contains(&rows).then_some(())?;
        let factors = self
            .effects
            .iter()
            .map(|effect| effect.factor(self.counts(rows)));
        factors
            .map(|factor| factor.is_normal().then_some(factor))
            .collect()
    }

    /// The rows of a `table` that are `kept`, filled up to the capacity.
    pub(crate) fn filled(
        &self,
        declared: &Declared,
        table: ArrayViewD<f64>,
        kept: &[usize],
    ) -> ArrayD<f64> {
        let copied = self.counts(kept.len()).copies * kept.len();
        let mut filled = table.select(
            Axis(0),
            &Vec::from_iter(kept.iter().copied().cycle().take(self.capacity)),
        );
        declared.bounds.fill(
            &mut filled,
            &Vec::from_iter(copied..self.capacity),
            self.filler,
        );
        filled
    }
}
