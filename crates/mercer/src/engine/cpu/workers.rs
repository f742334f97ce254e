//! Threads, progress and cancellation.
//!
//! The calling thread does small jobs itself. It hands larger ones to a private pool, and spends
//! the wait talking to the observer, which is therefore never called from a worker.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, ThreadId};
use std::time::Duration;

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use crate::context::{Context, Observer, Progress};
use crate::error::{Error, Result};

/// Smaller jobs stay on the calling thread. This many multiply-adds take about twice as long as
/// waking the pool.
const MIN_PARALLEL_COST: f64 = 6e6;
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// More threads than any machine has cores, and few enough that the system will grant them.
const MAX_THREADS: usize = 1024;
/// The pools that are kept, for the thread counts that were used last.
const MAX_POOLS: usize = 3;

pub struct Workers {
    threads: usize,
    observer: Option<Arc<dyn Observer>>,
    /// The thread that may call the observer.
    owner: ThreadId,
    stage: Mutex<Option<&'static str>>,
    cancelled: AtomicBool,
}

/// One job's access to the threads.
pub struct JobScope<'a> {
    threads: usize,
    cancelled: &'a AtomicBool,
    done: AtomicUsize,
    total: AtomicUsize,
}

impl Workers {
    pub fn new(context: &Context) -> Self {
        Self {
            threads: context.thread_count().min(MAX_THREADS),
            observer: context.observer.clone(),
            owner: thread::current().id(),
            stage: Mutex::new(None),
            cancelled: AtomicBool::new(false),
        }
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Runs a job of about `cost` multiply-adds. It fails if the job was cancelled part way.
    pub fn run(&self, cost: f64, job: impl FnOnce(&JobScope) + Send) -> Result<()> {
        let mut job = Some(job);
        self.run_dyn(cost, &mut |scope| {
            if let Some(job) = job.take() {
                job(scope);
            }
        })
    }

    /// The body of [`run`](Self::run). It is not generic, so that the code for the thread pool and
    /// the channel is compiled once, and not for every job.
    fn run_dyn(&self, cost: f64, job: &mut (dyn FnMut(&JobScope) + Send)) -> Result<()> {
        let small = cost < MIN_PARALLEL_COST;
        let scope = JobScope {
            threads: if small { 1 } else { self.threads },
            cancelled: &self.cancelled,
            done: AtomicUsize::new(0),
            total: AtomicUsize::new(1),
        };
        if small {
            job(&scope);
            return Ok(());
        }
        if self.is_owner() {
            pool(self.threads)?.in_place_scope(|pool_scope| {
                // The channel carries nothing: it closes when the job returns or panics.
                let (scope, (running, receiver)) = (&scope, mpsc::channel::<()>());
                pool_scope.spawn(move |_| {
                    job(scope);
                    drop(running);
                });
                while receiver.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    self.poll(scope.fraction());
                }
            });
            self.poll(scope.fraction());
        } else {
            // This is already a task on the pool, whose idle workers steal parts of the job.
            job(&scope);
        }
        if scope.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Runs a job that cannot check for cancellation. If the observer cancels, the job is left to
    /// finish on its own thread.
    pub fn run_detached<R: Send + 'static>(
        &self,
        job: impl FnOnce() -> R + Send + 'static,
    ) -> Result<R> {
        let (sender, receiver) = mpsc::channel();
        let failed = |cause: &dyn std::fmt::Display| {
            Error::System(format!("a worker thread failed: {cause}"))
        };
        thread::Builder::new()
            .spawn(move || drop(sender.send(job())))
            .map_err(|error| failed(&error))?;
        while !self.cancelled.load(Relaxed) {
            match receiver.recv_timeout(POLL_INTERVAL) {
                Err(RecvTimeoutError::Timeout) => self.poll(0.0),
                finished => return finished.map_err(|error| failed(&error)),
            }
        }
        Err(Error::Cancelled)
    }

    /// Runs `task` on every item of a job of about `cost` multiply-adds.
    pub fn for_each<I: Send>(
        &self,
        cost: f64,
        items: impl ExactSizeIterator<Item = I> + Send,
        task: impl Fn(I) + Sync,
    ) -> Result<()> {
        self.run(cost, |scope| scope.for_each(items, || (), |(), item| task(item)))
    }

    pub fn map_parallel<R: Send + Sync>(
        &self,
        count: usize,
        concurrency: usize,
        cost: f64,
        task: impl Fn(usize) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        if count == 1 {
            return task(0).map(|result| vec![result]);
        }
        let results: Vec<OnceLock<Result<R>>> = (0..count).map(|_| OnceLock::new()).collect();
        self.run(cost, |scope| {
            scope.for_each_limited(
                concurrency,
                results.iter().enumerate(),
                || (),
                |(), (index, slot)| drop(slot.set(task(index))),
            );
        })?;
        results.into_iter().map(|slot| slot.into_inner().unwrap_or(Err(Error::Cancelled))).collect()
    }

    fn is_owner(&self) -> bool {
        thread::current().id() == self.owner
    }

    fn observer(&self) -> Option<&dyn Observer> {
        self.observer.as_deref().filter(|_| self.is_owner())
    }

    pub fn report(&self, stage: &'static str, fraction: f64) -> Result<()> {
        if let Some(observer) = self.observer() {
            let fraction = if fraction.is_nan() { 0.0 } else { fraction.clamp(0.0, 1.0) };
            observer.progress(&Progress { stage, fraction });
        }
        self.check_cancelled()
    }

    pub fn check_cancelled(&self) -> Result<()> {
        if self.observer().is_some_and(Observer::is_cancelled) {
            self.cancelled.store(true, Relaxed);
        }
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    pub fn stage<R>(&self, stage: &'static str, work: impl FnOnce() -> Result<R>) -> Result<R> {
        let (mut work, mut result) = (Some(work), None);
        self.stage_dyn(stage, &mut || {
            result = work.take().map(|work| work()).transpose()?;
            Ok(())
        })?;
        Ok(result.expect("a stage that succeeds has run its work"))
    }

    /// The body of [`stage`](Self::stage), which is compiled once.
    fn stage_dyn(&self, stage: &'static str, work: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        if !self.is_owner() {
            return work();
        }
        self.report(stage, 0.0)?;
        let outer = lock(&self.stage).replace(stage);
        let result = work();
        *lock(&self.stage) = outer;
        result?;
        self.report(stage, 1.0)
    }

    /// Tells the observer how far the current stage has come, and notes whether it cancels.
    pub fn poll(&self, fraction: f64) {
        let Some(observer) = self.observer() else { return };
        if let Some(stage) = { *lock(&self.stage) } {
            observer.progress(&Progress { stage, fraction });
        }
        if observer.is_cancelled() {
            self.cancelled.store(true, Relaxed);
        }
    }
}

impl JobScope<'_> {
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }

    /// Declares the job to have `total` steps, for [`advance`](Self::advance) to count.
    pub fn set_total(&self, total: usize) {
        self.done.store(0, Relaxed);
        self.total.store(total.max(1), Relaxed);
    }

    pub fn advance(&self) {
        self.done.fetch_add(1, Relaxed);
    }

    fn fraction(&self) -> f64 {
        (self.done.load(Relaxed) as f64 / self.total.load(Relaxed) as f64).min(1.0)
    }

    pub fn join(&self, a: impl FnOnce() + Send, b: impl FnOnce() + Send) {
        if self.threads > 1 {
            rayon_core::join(a, b);
        } else {
            a();
            b();
        }
    }

    /// Runs `task` on every item, each thread taking the next as it comes free and keeping one
    /// `scratch` for all of its items.
    pub fn for_each<I: Send, S>(
        &self,
        items: impl ExactSizeIterator<Item = I> + Send,
        scratch: impl Fn() -> S + Sync,
        task: impl Fn(&mut S, I) + Sync,
    ) {
        self.for_each_limited(self.threads, items, scratch, task);
    }

    fn for_each_limited<I: Send, S>(
        &self,
        concurrency: usize,
        items: impl ExactSizeIterator<Item = I> + Send,
        scratch: impl Fn() -> S + Sync,
        task: impl Fn(&mut S, I) + Sync,
    ) {
        let threads = self.threads.min(concurrency).min(items.len());
        self.set_total(items.len());
        let items = Mutex::new(items);
        let next = || if self.is_cancelled() { None } else { lock(&items).next() };
        self.on_threads(threads, &|| {
            let mut state = None;
            while let Some(item) = next() {
                task(state.get_or_insert_with(&scratch), item);
                self.advance();
            }
        });
    }

    fn on_threads(&self, threads: usize, work: &(dyn Fn() + Sync)) {
        match threads {
            0 | 1 => work(),
            _ => self.join(
                || self.on_threads(threads / 2, work),
                || self.on_threads(threads - threads / 2, work),
            ),
        }
    }
}

/// Locks a mutex whose contents a panic elsewhere cannot have left half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// This process's pool of that many threads. A forked child inherits its parent's pools without
/// their threads, so it makes its own and leaves those alone.
fn pool(threads: usize) -> Result<Arc<ThreadPool>> {
    static POOLS: Mutex<(u32, Vec<Arc<ThreadPool>>)> = Mutex::new((0, Vec::new()));
    let (owner, pools) = &mut *lock(&POOLS);
    if std::mem::replace(owner, std::process::id()) != *owner {
        std::mem::forget(std::mem::take(pools));
    }
    if let Some(at) = pools.iter().position(|pool| pool.current_num_threads() == threads) {
        pools[..=at].rotate_right(1);
        return Ok(Arc::clone(&pools[0]));
    }
    let pool = ThreadPoolBuilder::new()
        .num_threads(threads)
        .thread_name(|index| format!("mercer-{index}"))
        .build()
        .map(Arc::new)
        .map_err(|error| Error::System(format!("could not start {threads} threads: {error}")))?;
    pools.insert(0, Arc::clone(&pool));
    // A pool's threads end once the jobs that still use it have finished.
    pools.truncate(MAX_POOLS);
    Ok(pool)
}
