//! Every kernel, through the real NVRTC, which needs no GPU. What they compute is tested from
//! Python, in python/tests/cuda.

use std::io::Write;

use super::fused::Fused;
use super::programs;
use crate::data::Matrix;
use crate::engine::cuda::driver::{Program, compiler_version};
use crate::engine::{Real, Rows};
use crate::kernel::{Kernel, Smoothness};

fn has_compiler() -> bool {
    let present = compiler_version().is_ok();
    if !present {
        assert!(
            std::env::var_os("MERCER_NEEDS_NVRTC").is_none(),
            "NVRTC is not on the loader's path"
        );
        // The test harness would hide `eprintln!`.
        writeln!(std::io::stderr(), "skipped: NVRTC is not on the loader's path").unwrap();
    }
    present
}

fn assert_compiles(program: &Program, architecture: i32) {
    let code = program.compile(architecture).unwrap_or_else(|error| panic!("{error}"));
    assert!(code.starts_with(b"\x7fELF"));
}

#[test]
fn the_general_kernels_compile_for_the_oldest_gpu_and_for_hopper() {
    for architecture in [75, 90].into_iter().filter(|_| has_compiler()) {
        assert_compiles(&programs::general::<f32>(), architecture);
        assert_compiles(&programs::general::<f64>(), architecture);
    }
}

#[test]
fn the_fused_kernel_compiles_with_every_leaf_and_at_its_largest() {
    fn check<T: Real>(kernel: &Kernel, features: usize, columns: usize) {
        let rows = Rows::all(&Matrix::dense(vec![1.0; features], 1, features).unwrap());
        let fused = Fused::<T>::new(&kernel.formula(features).unwrap(), &rows).unwrap();
        assert_compiles(&fused.program(columns).0, 90);
    }
    let every_leaf = Kernel::rbf(1.0).length_scales(&[1.0, 2.0, 3.0])
        * Kernel::polynomial(1.0, 1.0, 3)
        + Kernel::laplacian(1.0) * 2.0
        + Kernel::matern(1.0, Smoothness::FiveHalves) * Kernel::chi2(1.0)
        + Kernel::sigmoid(1.0, 0.0)
        + Kernel::rational_quadratic(1.0, 2.0) * Kernel::periodic(1.0, 2.0)
        + Kernel::linear();
    for (kernel, features, columns) in
        [(every_leaf, 3, 3), (Kernel::rbf(1.0), 1, 1), (Kernel::rbf(1.0), 32, 16)]
    {
        if has_compiler() {
            check::<f32>(&kernel, features, columns);
            check::<f64>(&kernel, features, columns);
        }
    }
}

#[test]
fn a_gpu_that_is_too_old_is_refused_by_name() {
    if has_compiler() {
        let message = programs::general::<f32>().compile(35).unwrap_err().to_string();
        assert!(message.contains("compute capability 35"), "{message}");
    }
}
