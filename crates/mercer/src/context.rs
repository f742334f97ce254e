//! What a fit or prediction may use, and what observes it.

use std::fmt;
use std::num::NonZero;
use std::sync::{Arc, OnceLock};

use sysinfo::{MemoryRefreshKind, RefreshKind, System};

/// Receives progress reports, and may cancel the work.
///
/// It is called on the thread that started the work, never on a worker, and about ten times a
/// second while a long step runs.
pub trait Observer: Send + Sync {
    /// Reports how far the current stage has come.
    fn progress(&self, _progress: &Progress) {}

    /// Whether to stop, with [`Error::Cancelled`](crate::Error::Cancelled).
    fn is_cancelled(&self) -> bool {
        false
    }
}

/// How far one stage of the work has come.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// A few words for people, such as "solving".
    pub stage: &'static str,
    /// The fraction of the stage that is done, from 0 to 1. For iterative solvers it is an estimate.
    pub fraction: f64,
}

/// A GPU that has been opened.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Gpu {
    pub number: usize,
    pub memory: u64,
}

/// The device, threads and memory that work may use, and its observer.
#[derive(Clone, Default)]
pub struct Context {
    pub(crate) gpu: Option<Gpu>,
    threads: Option<NonZero<usize>>,
    memory_limit: Option<u64>,
    pub(crate) observer: Option<Arc<dyn Observer>>,
}

impl Context {
    /// Every core, and half of the machine's or container's memory.
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses this many threads, or every core if it is 0. Results do not depend on it.
    #[must_use]
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = NonZero::new(threads);
        self
    }

    /// Bounds what one fit or prediction allocates. Work that cannot fit is refused before it starts.
    #[must_use]
    pub fn memory_limit(mut self, bytes: u64) -> Self {
        self.memory_limit = Some(bytes);
        self
    }

    /// Sends progress to `observer`, and lets it cancel.
    #[must_use]
    pub fn observer(mut self, observer: Arc<dyn Observer>) -> Self {
        self.observer = Some(observer);
        self
    }

    pub(crate) fn thread_count(&self) -> usize {
        static CORES: OnceLock<usize> = OnceLock::new();
        let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
        self.threads.map_or_else(|| *CORES.get_or_init(cores), NonZero::get)
    }

    /// The memory limit in force, in bytes.
    pub(crate) fn memory_bytes(&self) -> u64 {
        static TOTAL: OnceLock<u64> = OnceLock::new();
        let total = || self.gpu.map_or_else(|| *TOTAL.get_or_init(total_memory), |gpu| gpu.memory);
        self.memory_limit.unwrap_or_else(|| total() / 2)
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("gpu", &self.gpu)
            .field("threads", &self.threads)
            .field("memory_limit", &self.memory_limit)
            .finish_non_exhaustive()
    }
}

fn total_memory() -> u64 {
    let ram = MemoryRefreshKind::nothing().with_ram();
    let system = System::new_with_specifics(RefreshKind::nothing().with_memory(ram));
    let container = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory);
    system.total_memory().min(container)
}
