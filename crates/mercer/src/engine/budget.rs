//! The memory limit, against which sizes are added up before anything is allocated.

use crate::context::Context;
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug)]
pub struct Budget {
    limit: u64,
    spent: u64,
    /// The limit of the device that computes. What is spent may lie on the host, so it is not counted
    /// against this.
    device_limit: u64,
}

impl Budget {
    pub fn new(context: &Context) -> Self {
        Self { limit: context.memory_bytes(), spent: 0, device_limit: context.device_bytes() }
    }

    /// Returns the budget after `bytes` more, or an error that names the task and its size. Sizes
    /// are floats so that products of dimensions cannot overflow.
    pub fn spend(self, bytes: f64, task: &str) -> Result<Self> {
        let after = self.hold(bytes);
        if after.spent > self.limit {
            return Err(Error::Memory {
                task: task.into(),
                needed: after.spent,
                limit: self.limit,
            });
        }
        Ok(after)
    }

    /// Sets `bytes` aside without checking the limit. A later [`spend`](Self::spend) checks it, and
    /// can then report the total size.
    pub fn hold(self, bytes: f64) -> Self {
        Self { spent: self.spent.saturating_add(bytes.ceil() as u64), ..self }
    }

    /// The bytes left for optional storage, after headroom for the threads' scratch.
    pub fn left(self) -> f64 {
        let usable = |limit: u64| limit - limit / 16;
        usable(self.limit).saturating_sub(self.spent).min(usable(self.device_limit)) as f64
    }
}
