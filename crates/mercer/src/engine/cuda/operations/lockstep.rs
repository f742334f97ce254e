//! Runs many tasks in step, so that one launch serves a request from each.
//!
//! Every task has its own thread, but only a few run at a time. A task that submits a request gives up its
//! turn, and waits until all the others have submitted one or ended. The threads are not the pool's, since
//! a pool's worker may take up a second task while it waits, and the first could then never submit.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;
use std::time::Duration;

use super::MAX_CONCURRENCY;
use crate::engine::cpu::lock;
use crate::error::{Error, Result};

/// How often the calling thread reports progress while it waits for the tasks.
const POLL: Duration = Duration::from_millis(50);

pub struct Lockstep<Q> {
    state: Mutex<State<Q>>,
    /// These announce that a turn is free, and that the requests are complete or have been served.
    turn: Condvar,
    served: Condvar,
}

struct State<Q> {
    /// The threads that have not ended, and those of them that have a turn.
    live: usize,
    running: usize,
    requests: Vec<Q>,
    batches: u64,
    /// Why a batch failed, which ends every task.
    failure: Option<String>,
}

/// A thread's place among the live ones, which it gives up however it ends.
struct Place<'a, Q>(&'a Lockstep<Q>);

impl<Q> Drop for Place<'_, Q> {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        (state.live, state.running) = (state.live - 1, state.running.saturating_sub(1));
        self.0.turn.notify_one();
        self.0.served.notify_one();
    }
}

impl<Q> Lockstep<Q> {
    pub fn new() -> Self {
        let state = State { live: 0, running: 0, requests: Vec::new(), batches: 0, failure: None };
        Self { state: Mutex::new(state), turn: Condvar::new(), served: Condvar::new() }
    }

    /// The results of `count` tasks, of which `width` are in step at a time. The calling thread gives `poll`
    /// the share of them that has ended.
    pub fn map<R: Send + Sync>(
        &self,
        (count, width): (usize, usize),
        poll: impl Fn(f64),
        task: impl Fn(usize) -> Result<R> + Sync,
    ) -> Result<Vec<R>>
    where
        Q: Send,
    {
        let results = Vec::from_iter((0..count).map(|_| OnceLock::new()));
        let (next, width) = (AtomicUsize::new(0), width.min(count));
        lock(&self.state).live = width;
        let work = |_place: Place<Q>, _alive: mpsc::Sender<()>| {
            self.take_turn(lock(&self.state));
            while let index = next.fetch_add(1, Relaxed)
                && index < count
            {
                drop(results[index].set(task(index)));
            }
        };
        thread::scope(|scope| {
            let (alive, ended) = mpsc::channel();
            // If the system refuses a thread, the others do its share.
            for place in (0..width).map(|_| Place(self)) {
                let (work, alive) = (&work, alive.clone());
                drop(thread::Builder::new().spawn_scoped(scope, move || work(place, alive)));
            }
            drop(alive);
            while ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                poll(results.iter().filter_map(OnceLock::get).count() as f64 / count as f64);
            }
        });
        let refused = || Err(Error::System("the system refused a thread".into()));
        results.into_iter().map(|slot| slot.into_inner().unwrap_or_else(refused)).collect()
    }

    /// Returns once some task has given `serve` this request, together with every other task's. Outside
    /// [`map`](Self::map) it is served at once.
    pub fn submit(&self, request: Q, serve: impl FnOnce(&[Q]) -> Result<()>) -> Result<()> {
        let mut state = lock(&self.state);
        let batch = state.batches;
        state.requests.push(request);
        state.running = state.running.saturating_sub(1);
        self.turn.notify_one();
        let is_early = |own: &mut State<Q>| own.batches == batch && own.requests.len() < own.live;
        state = self.served.wait_while(state, is_early).unwrap_or_else(PoisonError::into_inner);
        if state.batches == batch {
            let requests = std::mem::take(&mut state.requests);
            state.batches += 1;
            self.served.notify_all();
            if let Err(error) = serve(&requests) {
                state.failure = Some(error.to_string());
            }
        }
        let failure = state.failure.clone();
        self.take_turn(state);
        failure.map_or(Ok(()), |cause| Err(Error::Device(cause)))
    }

    fn take_turn(&self, state: MutexGuard<State<Q>>) {
        let state = self.turn.wait_while(state, |own| own.running >= MAX_CONCURRENCY);
        state.unwrap_or_else(PoisonError::into_inner).running += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_batch_has_a_request_from_every_task_that_is_left() {
        let (lockstep, sizes) = (Lockstep::new(), Mutex::new(Vec::new()));
        let serve = |requests: &[usize]| {
            lock(&sizes).push(requests.len());
            Ok(())
        };
        let task = |index: usize| {
            (0..index).try_for_each(|_| lockstep.submit(index, serve)).map(|()| index)
        };
        assert_eq!(lockstep.map((12, 12), drop, task).unwrap(), Vec::from_iter(0..12));
        assert_eq!(*lock(&sizes), Vec::from_iter((1..12).rev()));
        assert_eq!(lockstep.map((12, 5), drop, task).unwrap(), Vec::from_iter(0..12));
    }

    #[test]
    fn a_failed_batch_ends_every_task() {
        let lockstep = Lockstep::new();
        let task = |_| lockstep.submit((), |_| Err(Error::Device("lost".into())));
        assert_eq!(lockstep.map((9, 6), drop, task).unwrap_err().to_string(), "lost");
    }
}
