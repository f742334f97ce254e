//! Runs whole fits in parallel. Each has its own engine and thread, and hands its large jobs to the
//! shared pool. The calling thread reports progress to the observer.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::context::{Context, Observer};
use crate::engine::{Backend, Budget, Engine};
use crate::error::{Error, Result};

const POLL: Duration = Duration::from_millis(100);
const MAX_CONCURRENCY: usize = 16;

struct Stop(AtomicBool);

impl Observer for Stop {
    fn is_cancelled(&self) -> bool {
        self.0.load(Relaxed)
    }
}

/// How many tasks that would each like `bytes` may run at once. A task's share of the memory can
/// move its result, so this does not depend on the threads.
pub(super) fn max_concurrency(budget: Budget, bytes: f64) -> usize {
    ((budget.left() / bytes) as usize).clamp(1, MAX_CONCURRENCY)
}

/// Runs `count` tasks, at most `concurrency` at a time, each with an equal share of the `budget`.
pub(super) fn run_in_parallel<R: Send>(
    context: &Context,
    budget: Budget,
    (count, concurrency): (usize, usize),
    task: impl Fn(usize, &Context) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let (engine, concurrency) = (Backend::new(context), concurrency.min(count).max(1));
    let (stop, next) = (Arc::new(Stop(AtomicBool::new(false))), AtomicUsize::new(0));
    let share = (budget.left() / concurrency as f64) as u64;
    let inner = context.clone().memory_limit(share).observer(stop.clone());
    let (sender, receiver) = mpsc::channel();
    let mut results: Vec<Option<R>> = (0..count).map(|_| None).collect();
    let work = |sender: mpsc::Sender<_>| {
        let open = |&index: &usize| index < count && !stop.is_cancelled();
        while let Some(index) = Some(next.fetch_add(1, Relaxed)).filter(open) {
            drop(sender.send((index, task(index, &inner))));
        }
    };
    thread::scope(|scope| {
        let watch = || {
            for sender in vec![sender; concurrency.min(context.thread_count())] {
                (thread::Builder::new().spawn_scoped(scope, || work(sender)))
                    .map_err(|error| Error::System(format!("could not start a thread: {error}")))?;
            }
            let mut done = 0;
            loop {
                engine.report("tuning", done as f64 / count as f64)?;
                match receiver.recv_timeout(POLL) {
                    Ok((index, result)) => (results[index], done) = (Some(result?), done + 1),
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => return Ok(()),
                }
            }
        };
        watch().inspect_err(|_| stop.0.store(true, Relaxed))
    })
    .map_err(|error| match error {
        // Report the limit that the user set, not one task's share of it.
        Error::Memory { task, needed, .. } => {
            let limit = context.memory_bytes();
            Error::Memory { task, needed: (needed - share + limit).div_ceil(15) * 16, limit }
        }
        other => other,
    })?;
    Ok(results.into_iter().flatten().collect())
}
