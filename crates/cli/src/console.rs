//! What the user sees: reports on standard output, and notes and progress on standard error.

use std::borrow::Borrow;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use cipherblas::{Progress, Warning};
use indicatif::{ProgressBar, ProgressStyle};

/// The outcome of a command, for people and for scripts.
pub struct Report {
    pub text: String,
    pub json: serde_json::Value,
}

impl Report {
    pub fn shown(&self, json: bool) -> &dyn Display {
        if json { &self.json } else { &self.text }
    }

    pub fn print(&self, json: bool) -> Result<()> {
        match writeln!(io::stdout(), "{}", self.shown(json)) {
            // A reader such as `head` has seen all that it wants.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.context("cannot write to standard output"),
        }
    }
}

/// The warnings of one command.
#[derive(Default)]
pub struct Warnings(Vec<String>);

impl Warnings {
    /// Shows them at once, since the user may want to stop the work that follows.
    pub fn add(&mut self, warnings: impl IntoIterator<Item = impl Borrow<Warning>>) {
        for warning in warnings {
            self.say(warning.borrow());
        }
    }

    /// Shows one warning, unless it has been shown.
    pub fn say(&mut self, message: impl Display) {
        let message = message.to_string();
        if !self.0.contains(&message) {
            note(format_args!("warning: {message}"));
            self.0.push(message);
        }
    }

    /// Shows one warning, also if it has been shown.
    pub fn say_again(&mut self, message: impl Display) {
        let message = message.to_string();
        self.0.retain(|earlier| *earlier != message);
        self.say(message);
    }

    pub fn json(self) -> serde_json::Value {
        self.0.into()
    }
}

/// Writes a line to standard error. If that fails, there is nowhere left to say so.
pub fn note(message: impl Display) {
    writeln!(io::stderr(), "{message}").ok();
}

/// Runs `work`, and returns its result with the seconds that it took.
pub fn timed<T, E>(work: impl FnOnce() -> Result<T, E>) -> Result<(T, f64), E> {
    let start = Instant::now();
    Ok((work()?, start.elapsed().as_secs_f64()))
}

/// Runs `work` under a progress bar, and returns its result with the seconds that it took. The bar
/// shows only if standard error is a terminal.
pub fn with_bar<T, E>(
    label: String,
    work: impl FnOnce(&Progress) -> Result<T, E>,
) -> Result<(T, f64), E> {
    let progress = Progress::new();
    let _bar = Bar::show(label, &progress);
    timed(|| work(&progress))
}

/// A progress bar that a thread of its own keeps up to date. Dropping it clears the bar.
struct Bar {
    stop: Sender<()>,
    painter: Option<JoinHandle<()>>,
}

impl Bar {
    const STEPS: u64 = 1000;
    const BETWEEN_FRAMES: Duration = Duration::from_millis(80);

    fn show(label: String, progress: &Progress) -> Self {
        let bar = ProgressBar::new(Self::STEPS).with_message(label);
        if let Ok(style) = ProgressStyle::with_template("{msg:>16} {wide_bar} {percent:>3}%") {
            bar.set_style(style);
        }
        let is_shown = !bar.is_hidden();
        let progress = progress.clone();
        let (stop, stopped) = mpsc::channel();
        let paint = move || {
            while stopped.recv_timeout(Self::BETWEEN_FRAMES) == Err(RecvTimeoutError::Timeout) {
                bar.set_position((progress.fraction() * Self::STEPS as f64) as u64);
            }
            bar.finish_and_clear();
        };
        let painter = is_shown.then(|| thread::spawn(paint));
        Self { stop, painter }
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        // Waiting for the painter keeps the bar apart from whatever is printed next.
        self.stop.send(()).ok();
        if let Some(painter) = self.painter.take() {
            painter.join().ok();
        }
    }
}
