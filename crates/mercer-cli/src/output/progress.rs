//! A progress bar, drawn only when standard error is a terminal.

use std::sync::Arc;

use indicatif::{ProgressBar, ProgressStyle};
use mercer::{Context, Observer, Progress};

const STEPS: u64 = 1000;

struct Bar(ProgressBar);

impl Observer for Bar {
    fn progress(&self, progress: &Progress) {
        if self.0.message() != progress.stage {
            self.0.set_message(progress.stage);
        }
        self.0.set_position((progress.fraction * STEPS as f64) as u64);
        self.0.tick();
    }
}

/// Does the work with a bar that follows it, and leaves no trace of the bar.
pub fn watched<T>(context: &Context, work: impl FnOnce(&Context) -> T) -> T {
    let style = ProgressStyle::with_template("{msg:18} {wide_bar} {percent:>3}% {elapsed:>4}")
        .expect("the template is valid");
    let bar = ProgressBar::new(STEPS).with_style(style);
    let outcome = work(&context.clone().observer(Arc::new(Bar(bar.clone()))));
    bar.finish_and_clear();
    outcome
}
