//! Decides which party takes each step.

use std::collections::{HashMap, HashSet};

use cipherblas_base::{Error, Result, limits};

use super::owners::{Owner, owners};
use crate::bounds::Declared;
use crate::language::function::Function;
use crate::language::point_at;
use crate::language::skeleton::{Action, Side, Skeleton, Step};

/// What the key's holder has, and what it may see.
#[derive(Clone, Copy, Debug)]
pub struct Consent {
    /// Whether others may encrypt operands.
    pub public_encryption: bool,
    /// Whether it may decrypt values that tell more than the results.
    pub may_see_more: bool,
    /// Whether the operands are kept. Later plans read them as they are, so no sender takes a step or fills a table up.
    pub uses_kept_data: bool,
    /// Whether the results are kept, so that nothing is decrypted.
    pub keeps_results: bool,
    /// Whether the server may take a last step that would show the key's holder too much.
    pub is_sampled: bool,
}

/// The functions of encrypted values that the server takes, as *activations*.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Activations {
    None,
    /// Those that come before a plain operand or a watch.
    Needed,
    All,
}

/// The steps at which a value passes from one stage to the next.
pub(super) struct Placement {
    pub(super) owners: Vec<Owner>,
    /// For each operand, the values that its sender encrypts. A plain one has none.
    pub(super) forms: Vec<Vec<usize>>,
    /// The plain values that come from functions, and that the server's graph reads.
    pub(super) derived: Vec<usize>,
    pub(super) replies: Vec<usize>,
}

struct Placer<'a> {
    skeleton: &'a Skeleton,
    owners: Vec<Owner>,
    /// For each step, those that read it.
    readers: Vec<Vec<usize>>,
    /// For each step, whether it is an activation.
    activated: Vec<bool>,
}

impl Placement {
    /// Unless the client may see more than the results, the server takes every step that it can.
    pub(super) fn of(
        skeleton: &Skeleton,
        text: &str,
        operands: &[Declared],
        consent: Consent,
        activations: Activations,
    ) -> Result<Self> {
        let may_see_more = consent.may_see_more;
        let mut placer = Placer::new(skeleton, operands);
        if skeleton
            .results
            .iter()
            .any(|&result| !placer.owners[result].is_secret())
        {
            let subject = if skeleton.results.len() == 1 {
                "the formula"
            } else {
                "a result of the formula"
            };
            return Err(Error::Invalid(format!(
                "{subject} has no encrypted operand; give one, or compute it in the clear"
            )));
        }
        let forms = if consent.uses_kept_data {
            let as_it_is = |(operand, declared): (usize, &Declared)| {
                Vec::from_iter(declared.encrypted.then_some(operand))
            };
            Vec::from_iter(operands.iter().enumerate().map(as_it_is))
        } else {
            let opened = placer.opened(operands);
            Vec::from_iter(
                (0..operands.len())
                    .map(|operand| placer.forms(&operands[operand], operand, &opened)),
            )
        };
        let before_encryption = skeleton.needed(&forms.concat(), |_| false);
        placer.activate(activations, &before_encryption);
        let closing = placer.closing(&before_encryption, may_see_more);
        let replies = if consent.keeps_results {
            placer.check_no_closing(&closing, text)?;
            skeleton.results.clone()
        } else {
            placer.check_closing(&closing, text)?;
            placer.replies(&closing, &before_encryption, may_see_more)
        };
        Ok(Self {
            derived: placer.derived(),
            replies,
            forms,
            owners: placer.owners,
        })
    }
}

impl<'a> Placer<'a> {
    fn new(skeleton: &'a Skeleton, operands: &[Declared]) -> Self {
        let owners = owners(skeleton, operands);
        let mut readers = vec![Vec::new(); skeleton.steps.len()];
        for (index, step) in skeleton.steps.iter().enumerate() {
            step.sides
                .iter()
                .for_each(|side| readers[side.step].push(index));
        }
        Self {
            skeleton,
            owners,
            activated: vec![false; readers.len()],
            readers,
        }
    }

    fn steps(&self) -> impl DoubleEndedIterator<Item = (usize, &'a Step)> + use<'a> {
        self.skeleton.steps.iter().enumerate()
    }

    fn is_result(&self, step: usize) -> bool {
        self.skeleton.results.contains(&step)
    }

    fn is_nonlinear(&self, step: &Step) -> bool {
        match step.action {
            Action::Function(_) => true,
            Action::Quotient => self.owners[step.sides[1].step].is_secret(),
            _ => false,
        }
    }

    /// For each step, whether it is taken before encryption.
    ///
    /// A function of one operand could often wait until after decryption. It does if it only finishes sums, as the root
    /// in `std` does, so that the server has the work. Otherwise the reply would have to hold the operand itself.
    fn opened(&self, operands: &[Declared]) -> Vec<bool> {
        let count = self.skeleton.steps.len();
        let mut is_unsummed = vec![false; count];
        for (index, step) in self.steps() {
            let keeps_entries = step.rank == step.lens.len()
                && step.sides.iter().any(|side| is_unsummed[side.step]);
            is_unsummed[index] = self.owners[index] == Owner::Sender(index) || keeps_entries;
        }
        let mut cannot_wait = vec![false; count];
        let mut functions = Vec::new();
        for (index, step) in self.steps().rev() {
            cannot_wait[index] = self.owners[index] == Owner::Several
                || step.sides.iter().any(|side| is_unsummed[side.step])
                || self.readers[index]
                    .iter()
                    .any(|&reader| cannot_wait[reader]);
            let may_open =
                matches!(self.owners[index], Owner::Sender(operand) if !operands[operand].any_size);
            if may_open && cannot_wait[index] && self.is_nonlinear(step) && !step.is_watch() {
                functions.push(index);
            }
        }
        self.skeleton.needed(&functions, |_| false)
    }

    /// The last values of one operand that are computed before encryption.
    fn forms(&self, declared: &Declared, operand: usize, opened: &[bool]) -> Vec<usize> {
        let is_own = |step: usize| {
            self.owners[step] == Owner::Sender(operand) && (step == operand || opened[step])
        };
        let leaves = |step: usize| {
            self.is_result(step) || self.readers[step].iter().any(|&reader| !opened[reader])
        };
        let forms = Vec::from_iter((0..opened.len()).filter(|&step| is_own(step) && leaves(step)));
        match forms[..] {
            [only] if !declared.any_size => vec![self.after_index_maps(only)],
            _ => forms,
        }
    }

    /// The last index map that all uses of a value go through, or else that value. The client applies it for free.
    fn after_index_maps(&self, form: usize) -> usize {
        let mut last = form;
        let mut current = form;
        while let [reader] = self.readers[current][..] {
            let step = &self.skeleton.steps[reader];
            // The client can cut an image into windows only if it has the image with all of its axes.
            let has_new_axes = self.skeleton.steps[current].rank > self.skeleton.steps[last].rank;
            if matches!(step.action, Action::Convolution(_))
                && has_new_axes
                && !self.is_result(current)
            {
                return current;
            }
            let is_cheap = matches!(
                step.action,
                Action::Moved
                    | Action::Select(..)
                    | Action::Negation
                    | Action::Sum
                    | Action::Difference
                    | Action::Product
                    | Action::Quotient
            );
            if !is_cheap
                || self.is_result(current)
                || self.owners[reader] != self.owners[form]
                || !self.reads_only(step, current)
            {
                break;
            }
            current = reader;
            if let Action::Select(..) = step.action {
                last = reader;
            }
        }
        last
    }

    /// Whether a step reads nothing but this value, as it is, and single numbers.
    fn reads_only(&self, step: &Step, value: usize) -> bool {
        let is_number = |side: usize| self.skeleton.steps[side].number().is_some();
        step.sides
            .iter()
            .all(|side| side.step == value || is_number(side.step))
            && !self.is_nonlinear(step)
    }

    /// Gives the server these `activations`, as far as polynomials can stand for them.
    fn activate(&mut self, activations: Activations, before_encryption: &[bool]) {
        let is_server = |side: &Side| self.owners[side.step] == Owner::Server;
        let needs_server = |(index, step): &(usize, &Step)| match activations {
            Activations::None => false,
            Activations::Needed => {
                step.is_watch()
                    || self.owners[*index].is_secret() && step.sides.iter().any(is_server)
            }
            Activations::All => true,
        };
        let last = Vec::from_iter(self.steps().filter(needs_server).map(|(index, _)| index));
        let needed = self.skeleton.needed(&last, |step| before_encryption[step]);
        for (index, step) in self.steps() {
            let has_polynomial = matches!(
                step.action,
                Action::Function(Function::Entrywise(_) | Function::Softmax(_))
                    | Action::Quotient
                    | Action::Centred(_)
            );
            self.activated[index] = needed[index] && has_polynomial;
        }
    }

    /// For each step, whether it can only be taken after decryption.
    fn closing(&self, before_encryption: &[bool], may_see_more: bool) -> Vec<bool> {
        let mut closing = Vec::<bool>::new();
        for (index, step) in self.steps() {
            let starts = self.is_nonlinear(step)
                || matches!(step.action, Action::Centred(_)) && may_see_more;
            let starts = starts && !self.activated[index];
            let is_encrypted = self.owners[index].is_secret() && !before_encryption[index];
            closing
                .push(is_encrypted && (starts || step.sides.iter().any(|side| closing[side.step])));
        }
        closing
    }

    /// Refuses any step after decryption.
    fn check_no_closing(&self, closing: &[bool], text: &str) -> Result<()> {
        let message = "the server cannot take this step under encryption, and a kept result is not decrypted. Keep its \
                       argument, and take this step in the plan that reads that";
        match self.steps().find(|&(index, _)| closing[index]) {
            Some((_, step)) => Err(Error::Unsupported(point_at(text, step.at, message))),
            None => Ok(()),
        }
    }

    /// Refuses a step after decryption that needs the server's operands, and points at the function that led there.
    fn check_closing(&self, closing: &[bool], text: &str) -> Result<()> {
        let reads_plain = |step: &Step| {
            step.sides
                .iter()
                .any(|side| self.owners[side.step] == Owner::Server)
        };
        let Some((index, step)) = self
            .steps()
            .find(|&(index, step)| closing[index] && reads_plain(step))
        else {
            return Ok(());
        };
        let earlier = self.skeleton.needed(&[index], |_| false);
        let is_cause = |&(index, step): &(usize, &Step)| {
            earlier[index] && closing[index] && self.is_nonlinear(step) && !self.activated[index]
        };
        let cause = self.steps().find(is_cause).map_or(step, |(_, cause)| cause);
        let name = if let Action::Function(function) = cause.action {
            function.name()
        } else {
            "division by an encrypted value"
        };
        let message = format_args!(
            "the server cannot compute {name} under encryption. The client cannot either, since it lacks a plain operand \
             that comes with this step or after it. Use a polynomial in its place, or end the formula here and run the rest as a second job"
        );
        Err(Error::Unsupported(point_at(text, cause.at, message)))
    }

    fn derived(&self) -> Vec<usize> {
        let mut has_function = Vec::<bool>::new();
        for step in &self.skeleton.steps {
            has_function.push(
                self.is_nonlinear(step) || step.sides.iter().any(|side| has_function[side.step]),
            );
        }
        let is_read = |step: usize| {
            self.readers[step]
                .iter()
                .any(|&reader| self.owners[reader].is_secret())
        };
        (0..has_function.len())
            .filter(|&step| has_function[step] && !self.owners[step].is_secret() && is_read(step))
            .collect()
    }

    /// The fewest values from which the client can take the `closing` steps.
    fn replies(
        &self,
        closing: &[bool],
        before_encryption: &[bool],
        may_see_more: bool,
    ) -> Vec<usize> {
        let is_encrypted = |step: &usize| self.owners[*step].is_secret() && !closing[*step];
        let before_maps = |step: usize| self.before_index_maps(step, before_encryption);
        let mut replies = Vec::new();
        for reply in self
            .skeleton
            .results
            .iter()
            .copied()
            .filter(is_encrypted)
            .map(before_maps)
        {
            if !replies.contains(&reply) {
                replies.push(reply);
            }
        }
        let read = self
            .steps()
            .filter(|&(index, _)| closing[index])
            .flat_map(|(_, step)| &step.sides);
        let mut read = Vec::from_iter(
            read.map(|side| side.step)
                .filter(is_encrypted)
                .map(before_maps),
        );

        if may_see_more {
            read = self.with_slices_joined(read, before_encryption);
        }

        let read = HashSet::<usize>::from_iter(read);

        // A value such as `-scores` needs no reply of its own if `scores` has one.
        let mut is_at_hand = Vec::<bool>::new();
        for (index, step) in self.steps() {
            let follows =
                !step.sides.is_empty() && step.sides.iter().all(|side| is_at_hand[side.step]);
            if read.contains(&index) && !replies.contains(&index) && !follows {
                replies.push(index);
            }
            is_at_hand
                .push(follows || self.owners[index] == Owner::Nobody || replies.contains(&index));
        }
        replies
    }

    /// Replaces several slices of one value by that value, if they cover half of it. One reply is then enough, and the
    /// columns of a system of equations keep their own scales.
    fn with_slices_joined(&self, mut values: Vec<usize>, before_encryption: &[bool]) -> Vec<usize> {
        let steps = &self.skeleton.steps;
        let entries = |step: usize| limits::entries(steps[step].shape());
        let whole = |mut step: usize| {
            while !before_encryption[step]
                && matches!(steps[step].action, Action::Select(..) | Action::Moved)
            {
                step = steps[step].sides[0].step;
            }
            step
        };
        values.sort_unstable();
        values.dedup();
        let mut slices = HashMap::<usize, Vec<u64>>::new();
        values
            .iter()
            .for_each(|&value| slices.entry(whole(value)).or_default().push(entries(value)));
        slices.retain(|&whole, sizes| {
            sizes.len() > 1 && 2 * sizes.iter().sum::<u64>() >= entries(whole)
        });
        let joined = |&value: &usize| {
            Some(whole(value))
                .filter(|whole| slices.contains_key(whole))
                .unwrap_or(value)
        };
        values.iter().map(joined).collect()
    }

    /// The value before the last index maps that keep all of its entries. The client applies those for free.
    fn before_index_maps(&self, value: usize, before_encryption: &[bool]) -> usize {
        let mut earliest = value;
        let mut current = value;
        while !before_encryption[current] && self.skeleton.keeps_entries(current) {
            let step = &self.skeleton.steps[current];
            current = step.sides[0].step;
            if step.action != Action::Moved {
                earliest = current;
            }
        }
        earliest
    }
}
