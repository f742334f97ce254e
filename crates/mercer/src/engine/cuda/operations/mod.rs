//! The engine's operations on a GPU, and the CUDA kernels in `kernels/` that carry them out. Sums
//! have a fixed order, and use no floating-point atomics.
//!
//! Imports `cuda::driver`, `cpu` and the engine's traits.

mod algebra;
mod contract;
mod fused;
mod linear;
mod lockstep;
mod nearest;
mod normal;
mod operator;
mod plan;
mod programs;
mod rows;
mod shared;
mod smo;
#[cfg(test)]
mod tests;
mod tiles;

use std::sync::{Arc, Mutex};

use self::linear::Transposed;
use self::operator::Operator;
use self::rows::{DeviceRows, Stored};
use crate::context::Context;
use crate::engine::cpu::Cpu;
use crate::engine::cuda::driver::{CudaDevice, Mat};
use crate::engine::{Cost, Engine, Real, Rows};
use crate::error::Result;
use crate::kernel::Formula;

/// The most tasks that use the GPU at one time, as each has its own scratch memory.
const MAX_CONCURRENCY: usize = 4;

pub struct Cuda {
    pub device: &'static CudaDevice,
    /// The CPU engine, which calls the observer and does work that is too small for the GPU.
    pub host: Cpu,
    /// The memory limit, or half of the GPU's free memory if that is less. Optional storage stays
    /// within it.
    memory_limit: usize,
    /// The matrices that are on the GPU, by their identities.
    uploaded: Mutex<Vec<(u64, Arc<Stored>)>>,
    transposed: Mutex<Option<Transposed>>,
}

impl Cuda {
    /// An engine on a GPU that a context has opened.
    pub fn new(number: usize, context: &Context) -> Self {
        let device =
            CudaDevice::opened(number).expect("a context names only GPUs that it has opened");
        device.engine_started();
        let (memory_limit, (uploaded, transposed)) =
            (context.device_bytes() as usize, Default::default());
        Self { device, host: Cpu::new(context), memory_limit, uploaded, transposed }
    }

    /// The memory for one operation's tiles and panels: the headroom that a budget leaves.
    fn scratch(&self) -> usize {
        (self.memory_limit / 16).clamp(1 << 16, 1 << 31)
    }

    /// The most that a matrix of rows may take and still stay on the GPU.
    fn max_row_bytes(&self) -> usize {
        self.memory_limit / 4
    }

    fn source<'a>(&self, rows: Rows<'a>) -> Result<DeviceRows<'a>> {
        DeviceRows::new(self, rows, self.max_row_bytes())
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        (self.uploaded, self.transposed) = Default::default();
        self.device.engine_ended();
    }
}

/// Waits for the GPU from time to time, so that progress and cancellation are not delayed by a long
/// queue of work.
struct Throttle<'a> {
    cuda: &'a Cuda,
    total: f64,
    done: f64,
    /// How much was done at the last wait.
    waited: f64,
}

impl<'a> Throttle<'a> {
    /// The multiply-adds between waits: 10 ms on a fast GPU, and under a second in float64 on a
    /// slow one.
    const WORK_BETWEEN_WAITS: f64 = 2e11;

    /// For a job of about `total` multiply-adds.
    fn new(cuda: &'a Cuda, total: f64) -> Self {
        Self { cuda, total, done: 0.0, waited: 0.0 }
    }

    fn queued(&mut self, work: f64) -> Result<()> {
        self.done += work;
        if self.done - self.waited >= Self::WORK_BETWEEN_WAITS {
            self.waited = self.done;
            self.cuda.device.wait()?;
            self.cuda.host.workers().poll((self.done / self.total).min(1.0));
        }
        self.cuda.check_cancelled()
    }
}

impl Engine for Cuda {
    type Operator<'a, T: Real> = Operator<'a, T>;

    fn cost<T: Real>(&self, formula: &Formula, z: &Rows) -> Cost {
        Operator::<T>::cost(self, formula, z)
    }

    fn operator<'a, T: Real>(&self, formula: &Formula, z: Rows<'a>) -> Result<Operator<'a, T>> {
        Operator::new(self, formula, z)
    }

    fn cache_tiles<T: Real>(&self, k: &mut Operator<T>, bytes: usize) -> Result<()> {
        k.cache_tiles(self, bytes)
    }

    fn diagonal(&self, formula: &Formula, x: &Rows) -> Vec<f64> {
        self.host.diagonal(formula, x)
    }

    fn block<T: Real>(&self, k: &Operator<T>, x: &Rows) -> Result<Mat<T>> {
        k.block(self, &self.source(x.clone())?)
    }

    fn apply<T: Real>(&self, k: &Operator<T>, x: &Rows, v: &Mat<f64>) -> Result<Mat<f64>> {
        k.apply(self, &self.source(x.clone())?, v)
    }

    fn apply_symmetric<T: Real>(&self, k: &Operator<T>, v: &Mat<f64>) -> Result<Mat<f64>> {
        k.apply_symmetric(self, v)
    }

    fn project(&self, x: &Rows, w: &Mat<f64>) -> Result<Mat<f64>> {
        self.times(x, w)
    }

    fn accumulate(&self, x: &Rows, v: &Mat<f64>) -> Result<Mat<f64>> {
        self.transposed_times(x, v)
    }

    /// The tasks share the GPU's one stream, so what overlaps is their work on the host.
    fn map_parallel<R: Send + Sync>(
        &self,
        count: usize,
        concurrency: usize,
        cost: f64,
        task: impl Fn(usize) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.host.map_parallel(count, concurrency.min(MAX_CONCURRENCY), cost, task)
    }

    fn report(&self, stage: &'static str, fraction: f64) -> Result<()> {
        self.host.report(stage, fraction)
    }

    fn check_cancelled(&self) -> Result<()> {
        self.host.check_cancelled()
    }

    fn stage<R>(&self, stage: &'static str, work: impl FnOnce() -> Result<R>) -> Result<R> {
        self.host.stage(stage, work)
    }
}
