//! Progress on standard error: a bar on a terminal, and a line now and then in a log.

use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};

use crate::terminal::note;

const LOG_INTERVAL: Duration = Duration::from_secs(20);

pub struct Progress {
    bar: ProgressBar,
    first: u64,
    logged: Option<Instant>,
    /// Nothing is shown before then.
    delay: Duration,
}

impl Progress {
    pub fn new(done: u64, total: Option<u64>) -> Self {
        let template = if total.is_some() { "{bar:20} {wide_msg}" } else { "{spinner} {wide_msg}" };
        let style = ProgressStyle::with_template(template).expect("a valid template");
        let bar = total.map_or_else(ProgressBar::no_length, ProgressBar::new);
        Self {
            bar: bar.with_style(style).with_position(done),
            first: done,
            logged: None,
            delay: Duration::ZERO,
        }
    }

    /// Shows nothing for a job that is soon over.
    pub fn unless_brief(mut self) -> Self {
        (self.logged, self.delay) = (Some(Instant::now()), Duration::from_secs(1));
        self
    }

    pub fn elapsed(&self) -> Duration {
        self.bar.elapsed()
    }

    /// Shows `status` and the time left.
    pub fn show(&mut self, done: u64, mut status: String) {
        if self.elapsed() < self.delay {
            return;
        }
        if let Some(left) = self.bar.length().and_then(|total| total.checked_sub(done)) {
            let left = self.elapsed().mul_f64(left as f64 / (done - self.first).max(1) as f64);
            status += &format!(", {} left", HumanDuration(left));
        }
        if self.bar.is_hidden() && self.logged.is_none_or(|at| at.elapsed() >= LOG_INTERVAL) {
            self.logged = Some(Instant::now());
            note(&status);
        }
        self.bar.set_message(status);
        self.bar.set_position(done);
    }

    /// A line that stays, above the bar.
    pub fn note(&self, message: String) {
        self.suspend(|| note(message));
    }

    /// Takes the bar down while `write` runs.
    pub fn suspend<T>(&self, write: impl FnOnce() -> T) -> T {
        if self.elapsed() < self.delay { write() } else { self.bar.suspend(write) }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
