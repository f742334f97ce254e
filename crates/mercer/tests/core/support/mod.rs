//! What the tests share: seeded data, a naive float64 oracle, and comparisons.
//!
//! The engine's unit tests include this folder too, so it reaches the crate as `library`.

pub mod data;
pub mod kernels;
pub mod oracle;

use std::fmt::Debug;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::{self, ThreadId};

use super::library::{self, Error, Observer, Progress};

/// Asserts that two tables have one shape, and that entry (i, j) differs by at most `bound(i, j)`.
#[track_caller]
pub fn assert_within(
    actual: &[Vec<f64>],
    expected: &[Vec<f64>],
    bound: impl Fn(usize, usize) -> f64,
    case: &str,
) {
    assert_eq!(actual.len(), expected.len(), "{case}: rows");
    for (i, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert_eq!(actual.len(), expected.len(), "{case}: columns");
        for (j, (a, e)) in actual.iter().zip(expected).enumerate() {
            let bound = bound(i, j);
            assert!((a - e).abs() <= bound, "{case}: ({i}, {j}) is {a:e}, not {e:e} ± {bound:.1e}");
        }
    }
}

/// Asserts that two tables agree to `tolerance` times the largest expected entry.
#[track_caller]
pub fn assert_close(actual: &[Vec<f64>], expected: &[Vec<f64>], tolerance: f64, case: &str) {
    let largest = expected.iter().flatten().fold(0.0, |top: f64, value| top.max(value.abs()));
    assert_within(actual, expected, |_, _| tolerance * largest, case);
}

/// Asserts that the input was refused as invalid, in a message that holds these words.
#[track_caller]
pub fn assert_refused<T: Debug>(result: Result<T, Error>, words: &str) {
    match result {
        Err(Error::Invalid(message)) => assert!(message.contains(words), "{message:?}: {words:?}"),
        other => panic!("expected a refusal that mentions {words:?}, not {other:?}"),
    }
}

/// An observer that records what it hears, and cancels once it has been asked often enough.
pub struct Listener {
    pub heard: Mutex<Vec<(Progress, ThreadId)>>,
    asked: AtomicUsize,
    patience: usize,
}

impl Listener {
    pub fn patient() -> Self {
        Self::cancelling_after(usize::MAX)
    }

    pub fn cancelling_after(patience: usize) -> Self {
        Self { heard: Mutex::default(), asked: AtomicUsize::new(0), patience }
    }

    /// How often it has been asked whether to cancel.
    pub fn asked(&self) -> usize {
        self.asked.load(Relaxed)
    }
}

impl Observer for Listener {
    fn progress(&self, progress: &Progress) {
        self.heard.lock().unwrap().push((*progress, thread::current().id()));
    }

    fn is_cancelled(&self) -> bool {
        self.asked.fetch_add(1, Relaxed) >= self.patience
    }
}
