//! Work without the GIL: its threads and memory, its progress, and Ctrl-C.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use mercer::internal::ContextExt;
use mercer::{Context, Observer, Progress};
use pyo3::prelude::*;

use crate::error::exception;

/// Taking the GIL can mean waiting for another thread's turn to end, so quick loops do it no more
/// often than this.
const PAUSE: Duration = Duration::from_millis(80);

/// The threads (0 for every core), the memory limit, what displays progress, and any GPU's number.
#[derive(FromPyObject)]
pub struct Resources(usize, Option<u64>, Option<Py<PyAny>>, Option<usize>);

impl Resources {
    /// The memory limit, or its default for this machine.
    pub fn memory_bytes(&self) -> u64 {
        self.1.unwrap_or_else(|| Context::new().memory_bytes())
    }

    /// Runs `work` with the GIL released. An exception from a signal handler cancels it.
    pub fn run<T: Send>(
        self,
        py: Python,
        work: impl FnOnce(&Context) -> mercer::Result<T> + Send,
    ) -> PyResult<T> {
        let Self(threads, memory_limit, display, gpu) = self;
        let due = Instant::now() + if display.is_some() { Duration::ZERO } else { PAUSE };
        let state = Mutex::new(State { due, progress: None, raised: None });
        let watcher = Arc::new(Watcher { display, state });
        let mut context = Context::new().threads(threads).observer(watcher.clone());
        if let Some(bytes) = memory_limit {
            context = context.memory_limit(bytes);
        }
        let result = py.detach(|| match gpu {
            Some(number) => work(&context.cuda(number)?),
            None => work(&context),
        });
        if let Some(display) = &watcher.display {
            display.call_method0(py, "clear")?;
        }
        watcher.state().raised.take().map_or_else(|| result.map_err(exception), Err)
    }
}

struct Watcher {
    display: Option<Py<PyAny>>,
    state: Mutex<State>,
}

struct State {
    /// When Python next gets a turn.
    due: Instant,
    progress: Option<Progress>,
    raised: Option<PyErr>,
}

impl Watcher {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn visit(&self, py: Python, progress: Option<Progress>) -> PyResult<()> {
        if let Some((display, progress)) = self.display.as_ref().zip(progress) {
            display.call_method1(py, "show", (progress.stage, progress.fraction))?;
        }
        py.check_signals()
    }
}

impl Observer for Watcher {
    fn progress(&self, progress: &Progress) {
        self.state().progress = Some(*progress);
    }

    fn is_cancelled(&self) -> bool {
        let mut state = self.state();
        if state.raised.is_none() && Instant::now() >= state.due {
            // There is no one to ask while the interpreter shuts down.
            let visited = Python::try_attach(|py| self.visit(py, state.progress));
            state.raised = visited.and_then(Result::err);
            state.due = Instant::now() + PAUSE;
        }
        state.raised.is_some()
    }
}

/// The bytes in a size such as `"2GB"` or `"512 MiB"`, if it is one.
#[pyfunction]
pub fn parse_size(text: &str) -> Option<u64> {
    text.parse().ok().map(|size: ByteSize| size.as_u64())
}

/// Half of the machine's or container's memory, for the matrices that Python fills itself.
#[pyfunction]
pub fn default_memory_limit() -> u64 {
    Context::new().memory_bytes()
}
