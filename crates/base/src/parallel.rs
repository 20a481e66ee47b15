//! Coarse loops on the current rayon pool.
//!
//! Rayon's iterators are generic, and each loop compiles its own copy of their splitting and
//! joining. Here every loop goes through one function that is not generic. That costs a lock and an
//! indirect call for each item, so an item should take a microsecond or more.

use std::sync::{Mutex, PoisonError};

use rayon::iter::{IntoParallelIterator, ParallelIterator};

use crate::Result;

/// The number of threads in the current pool.
pub fn threads() -> usize {
    rayon::current_num_threads()
}

/// Runs `task` on every item, and returns the results in the order of the items.
///
/// # Errors
///
/// It returns the error of one task that failed. Tasks that have not started by then are skipped.
pub fn try_map<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    task: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let slots = Vec::from_iter(items.into_iter().map(Slot::new));
    for_each_index(slots.len(), &|index| slots[index].run(&task))?;
    Ok(slots.into_iter().map(Slot::into_output).collect())
}

/// Runs `task` on every item.
///
/// # Errors
///
/// It returns the error of one task that failed. Tasks that have not started by then are skipped.
pub fn try_for_each<I: Send>(
    items: impl IntoIterator<Item = I>,
    task: impl Fn(I) -> Result<()> + Sync,
) -> Result<()> {
    try_map(items, task).map(drop)
}

/// Runs a `task` that cannot fail on every item, and returns the results in the order of the items.
pub fn map<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    task: impl Fn(I) -> T + Sync,
) -> Vec<T> {
    try_map(items, |item| Ok(task(item))).expect("no task fails")
}

/// Runs a `task` that cannot fail on every item.
pub fn for_each<I: Send>(items: impl IntoIterator<Item = I>, task: impl Fn(I) + Sync) {
    map(items, task);
}

#[inline(never)]
fn for_each_index(count: usize, task: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
    (0..count).into_par_iter().try_for_each(task)
}

/// Hands one item to the thread that runs it, and its output back.
struct Slot<I, T>(Mutex<(Option<I>, Option<T>)>);

impl<I, T> Slot<I, T> {
    fn new(item: I) -> Self {
        Self(Mutex::new((Some(item), None)))
    }

    fn run(&self, task: impl Fn(I) -> Result<T>) -> Result<()> {
        let (item, output) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *output = Some(task(item.take().expect("each item runs once"))?);
        Ok(())
    }

    fn into_output(self) -> T {
        let (_, output) = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        output.expect("every task has succeeded")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    #[test]
    fn results_keep_the_order_of_their_items() {
        let mut cells = vec![0; 1000];
        for_each(cells.iter_mut().enumerate(), |(index, cell)| *cell = index);
        let doubled = Vec::from_iter((0..2000).step_by(2));
        assert_eq!(map(cells, |cell| 2 * cell), doubled);
    }

    #[test]
    fn a_failure_is_returned() {
        let fails_once = |index| match index {
            700 => Err(Error::Cancelled),
            _ => Ok(index),
        };
        let outcome = try_map(0..1000, fails_once);
        assert!(matches!(outcome, Err(Error::Cancelled)));
    }
}
