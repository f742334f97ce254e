//! What a fit or prediction may use, and what observes it.

use std::num::NonZero;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::{fmt, fs};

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
    /// The most that optional storage may take of its memory.
    pub memory_limit: u64,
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
    /// Every core, and half of the memory, within the limits of a container or a batch job.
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
        // This counts the processor affinity, and the quotas of the control group and those above it.
        let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
        self.threads.map_or_else(|| *CORES.get_or_init(cores), NonZero::get)
    }

    /// The memory limit in force, in bytes.
    pub(crate) fn memory_bytes(&self) -> u64 {
        static TOTAL: OnceLock<u64> = OnceLock::new();
        self.memory_limit.unwrap_or_else(|| *TOTAL.get_or_init(total_memory) / 2)
    }

    /// The same for the device that computes, which on a GPU may be less.
    pub(crate) fn device_bytes(&self) -> u64 {
        self.gpu.iter().map(|gpu| gpu.memory_limit).fold(self.memory_bytes(), u64::min)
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
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    cgroup_limit(&groups, Path::new("/sys/fs/cgroup"))
        .into_iter()
        .fold(system.total_memory(), u64::min)
}

/// The least memory limit of the process's control group and of those above it, where Slurm and systemd
/// set theirs. `groups` has the lines of `/proc/self/cgroup`.
fn cgroup_limit(groups: &str, root: &Path) -> Option<u64> {
    let mut files = Vec::new();
    for (controllers, path) in
        groups.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'))
    {
        let (mount, names): (_, &[_]) = match controllers {
            "" => (root.to_owned(), &["memory.max", "memory.high"]),
            _ if controllers.split(',').any(|own| own == "memory") => {
                (root.join("memory"), &["memory.limit_in_bytes"])
            }
            _ => continue,
        };
        for group in Path::new(path.trim_start_matches('/')).ancestors() {
            files.extend(names.iter().map(|name| mount.join(group).join(name)));
        }
    }
    files.iter().filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok()).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_on_any_group_above_the_process_counts() {
        let root = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("slurm/memory.max", "9000\n"),
            ("slurm/job/memory.high", "4000\n"),
            ("slurm/job/task/memory.max", "max\n"),
            ("slurm/other/memory.max", "10\n"),
            ("memory/memory.limit_in_bytes", "7000\n"),
            ("memory/job/task/memory.limit_in_bytes", "9223372036854771712\n"),
        ] {
            let path = root.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let limit = |groups| cgroup_limit(groups, root.path());
        assert_eq!(limit("0::/slurm/job/task\n"), Some(4000));
        assert_eq!(limit("5:cpu,cpuacct:/slurm/other\n4:memory:/job/task\n0::/\n"), Some(7000));
        // In a container, the path may be the host's, of which only the root is mounted.
        assert_eq!(limit("4:memory:/docker/0123\n"), Some(7000));
        assert_eq!((limit("0::/user\n"), limit("")), (None, None));
    }
}
