//! Coarse loops on the current rayon pool.
//!
//! Rayon's iterators are generic, and each loop compiles its own copy of their splitting and
//! joining. Here the loops go through a few functions that are not generic. That costs a lock and
//! an indirect call for each item, so an item should take a microsecond or more.

use std::sync::{Mutex, MutexGuard, PoisonError};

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

/// Runs `task` on every item with scratch space, and returns the results in the order of the items.
/// A thread takes a run of neighbouring items, and makes one scratch space for the whole run.
///
/// # Errors
///
/// It returns the error of one task that failed. Tasks that have not started by then are skipped.
pub fn try_map_with<I: Send, S, T: Send>(
    items: impl IntoIterator<Item = I>,
    new_scratch: impl Fn() -> S + Sync,
    task: impl Fn(&mut S, I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let slots = Vec::from_iter(items.into_iter().map(Slot::new));
    for_each_run(slots.len(), &|| {
        let mut scratch = new_scratch();
        let slots = &slots;
        let task = &task;
        Box::new(move |index| slots[index].run(|item| task(&mut scratch, item)))
    })?;
    Ok(slots.into_iter().map(Slot::into_output).collect())
}

/// Runs `task` on every item with scratch space. A thread takes a run of neighbouring items, and
/// makes one scratch space for the whole run.
///
/// # Errors
///
/// It returns the error of one task that failed. Tasks that have not started by then are skipped.
pub fn try_for_each_with<I: Send, S>(
    items: impl IntoIterator<Item = I>,
    new_scratch: impl Fn() -> S + Sync,
    task: impl Fn(&mut S, I) -> Result<()> + Sync,
) -> Result<()> {
    try_map_with(items, new_scratch, task).map(drop)
}

/// Runs `task` on every item, with one scratch space for each thread. The threads draw the items
/// one at a time, so an item is made only when a thread is ready for it, and a slow core delays
/// the end by one task at most. Drawing an item holds a lock, and must start no parallel work.
///
/// # Errors
///
/// It returns the error of one task that failed. No item is drawn after that.
pub fn try_for_each_queued<I, S>(
    items: impl IntoIterator<Item = I, IntoIter: Send>,
    new_scratch: impl Fn() -> S + Sync,
    task: impl Fn(&mut S, I) -> Result<()> + Sync,
) -> Result<()> {
    let items = items.into_iter();
    let workers = threads().min(items.size_hint().1.unwrap_or(usize::MAX));
    let queue = Mutex::new(Some(items.fuse()));
    let draw = || lock(&queue).as_mut()?.next();
    for_each_index(workers, &|_| {
        let mut scratch = None;
        while let Some(item) = draw() {
            task(scratch.get_or_insert_with(&new_scratch), item)
                .inspect_err(|_| *lock(&queue) = None)?;
        }
        Ok(())
    })
}

/// Runs two tasks, at the same time if a thread is idle, and returns both results.
pub fn join<A: Send, B: Send>(
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    let first = Slot::new(first);
    let second = Slot::new(second);
    let run = |index| match index {
        0 => first.run(|task| Ok(task())),
        _ => second.run(|task| Ok(task())),
    };
    for_each_index(2, &run).expect("no task fails");
    (first.into_output(), second.into_output())
}

#[inline(never)]
fn for_each_index(count: usize, task: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
    (0..count).into_par_iter().try_for_each(task)
}

/// A task with its scratch space, for one run of indices.
type Worker<'a> = Box<dyn FnMut(usize) -> Result<()> + 'a>;

#[inline(never)]
fn for_each_run<'a>(count: usize, new_worker: &(dyn Fn() -> Worker<'a> + Sync)) -> Result<()> {
    let indices = (0..count).into_par_iter();
    indices.try_for_each_init(new_worker, |worker, index| worker(index))
}

/// A poisoned lock means that a task has panicked, and the pool passes that panic on.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Hands one item to the thread that runs it, and its output back.
struct Slot<I, T>(Mutex<(Option<I>, Option<T>)>);

impl<I, T> Slot<I, T> {
    fn new(item: I) -> Self {
        Self(Mutex::new((Some(item), None)))
    }

    fn run(&self, task: impl FnOnce(I) -> Result<T>) -> Result<()> {
        let (item, output) = &mut *lock(&self.0);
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
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::Relaxed;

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

    #[test]
    fn scratch_space_serves_many_items() {
        let made = AtomicUsize::new(0);
        let new_scratch = || made.fetch_add(1, Relaxed);
        let one_thread = rayon::ThreadPoolBuilder::new()
            .num_threads(1)
            .build()
            .unwrap();
        let items = one_thread.install(|| try_map_with(0..1000, new_scratch, |_, item| Ok(item)));
        assert_eq!(items.unwrap(), Vec::from_iter(0..1000));
        assert!(made.into_inner() < 10);
    }

    #[test]
    fn a_queue_runs_every_item_with_one_scratch_space_for_each_thread() {
        let made = AtomicUsize::new(0);
        let mut cells = vec![0; 1000];
        let increment = |_: &mut usize, cell: &mut i32| {
            *cell += 1;
            Ok(())
        };
        try_for_each_queued(&mut cells, || made.fetch_add(1, Relaxed), increment).unwrap();
        assert_eq!(cells, [1; 1000]);
        assert!(made.into_inner() <= threads());
    }

    #[test]
    fn a_failure_ends_an_endless_queue() {
        let fails_once = |(): &mut (), index: u64| match index {
            700 => Err(Error::Cancelled),
            _ => Ok(()),
        };
        let outcome = try_for_each_queued(0.., || (), fails_once);
        assert!(matches!(outcome, Err(Error::Cancelled)));
    }

    #[test]
    fn a_join_returns_both_results() {
        let text = String::from("moved");
        assert_eq!(join(|| 1, || text), (1, "moved".into()));
    }
}
