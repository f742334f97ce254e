//! A progress bar, drawn only when standard error is a terminal.

use std::ops::Range;
use std::sync::Arc;

use indicatif::{ProgressBar, ProgressStyle};
use mercer::{Context, Observer, Progress};

const STEPS: u64 = 1000;

/// Maps the progress of one part of the work to the given range of the bar.
struct BarObserver(ProgressBar, Range<f64>);

impl Observer for BarObserver {
    fn progress(&self, progress: &Progress) {
        if self.0.message() != progress.stage {
            self.0.set_message(progress.stage);
        }
        let fraction = self.1.start + progress.fraction * (self.1.end - self.1.start);
        self.0.set_position((fraction * STEPS as f64) as u64);
        self.0.tick();
    }
}

/// A progress bar for work that comes in parts. Dropping it clears it from the terminal.
pub struct ProgressMeter {
    bar: ProgressBar,
    done: f64,
}

impl ProgressMeter {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{msg:18} {wide_bar} {percent:>3}% {elapsed:>4}")
            .expect("the template is valid");
        Self { bar: ProgressBar::new(STEPS).with_style(style), done: 0.0 }
    }

    /// A context for the next part, which ends at the fraction `end` of all the work. If that is
    /// unknown, the part uses the whole bar.
    pub fn context_until(&mut self, end: Option<f64>, context: &Context) -> Context {
        let share = end.map_or(0.0..1.0, |end| std::mem::replace(&mut self.done, end)..end);
        context.clone().observer(Arc::new(BarObserver(self.bar.clone(), share)))
    }

    /// Takes the bar off the terminal while something else is printed.
    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        self.bar.suspend(print)
    }
}

impl Drop for ProgressMeter {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// Shows a progress bar while `work` runs, and clears it afterward.
pub fn with_progress<T>(context: &Context, work: impl FnOnce(&Context) -> T) -> T {
    work(&ProgressMeter::new().context_until(None, context))
}
