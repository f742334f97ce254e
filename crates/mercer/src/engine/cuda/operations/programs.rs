//! Puts together the source of the CUDA programs from the files in `kernels/`.

use super::shared;
use crate::data::Precision;
use crate::engine::Real;
use crate::engine::cuda::driver::{Argument, CudaDevice, Grid, Program};
use crate::error::Result;

const COMMON: &str =
    concat!(include_str!("kernels/common.cu"), include_str!("kernels/formulas.cu"));
const FUSED: &str = include_str!("kernels/fused.cu");
const GENERAL: &str = concat!(
    include_str!("kernels/algebra.cu"),
    include_str!("kernels/rows.cu"),
    include_str!("kernels/tiles.cu"),
    include_str!("kernels/normal.cu"),
    include_str!("kernels/smo.cu"),
    include_str!("kernels/nearest.cu"),
);

/// Every CUDA kernel but the fused one, in precision `T`.
pub fn general<T: Real>() -> Program {
    Program {
        name: "general",
        definitions: precision::<T>().into(),
        body: || [&shared::declarations(), COMMON, GENERAL].concat(),
        // Converting to float16 needs subnormal numbers.
        flush_subnormals: false,
    }
}

/// The fused CUDA kernel in precision `T`, with the `definitions` that `fused.cu` asks for.
pub fn fused<T: Real>(definitions: &str) -> Program {
    Program {
        name: "fused",
        definitions: [precision::<T>(), definitions].concat(),
        body: || [&shared::declarations(), COMMON, FUSED].concat(),
        // That makes exp2 one instruction.
        flush_subnormals: true,
    }
}

fn precision<T: Real>() -> &'static str {
    match T::PRECISION {
        Precision::Single => "typedef float T;\n#define SINGLE 1\n",
        Precision::Double => "typedef double T;\n#define SINGLE 0\n",
    }
}

impl CudaDevice {
    /// Queues one of the [`general`] CUDA kernels in precision `T`.
    pub(super) fn run<T: Real>(
        &self,
        name: &'static str,
        grid: Grid,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        self.launch(general::<T>(), name, grid, arguments)
    }
}
