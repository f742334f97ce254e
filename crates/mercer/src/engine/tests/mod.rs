//! Every operation of the engine against a naive oracle, at every instruction level.

mod algebra;
mod cancellation;
mod convolution;
mod linear;
mod nearest;
mod repeatability;
mod smo;
#[allow(dead_code, reason = "the integration tests use the rest")]
#[allow(clippy::wildcard_enum_match_arm, reason = "they see the public enums as non-exhaustive")]
#[path = "../../../tests/core/support/mod.rs"]
pub(super) mod support;
mod tiles;

use self::support::data::{Grid, array, of_array};
use self::support::kernels::Spec;
use super::{Algebra, Cpu, Real};
use crate as library;
use crate::context::Context;
use crate::kernel::Formula;

type Mat<T> = <Cpu as Algebra>::Mat<T>;

fn engines() -> Vec<Cpu> {
    Cpu::at_every_level(&Context::new().threads(2))
}

fn formula(spec: &Spec, features: usize) -> Formula {
    spec.kernel().formula(features).unwrap()
}

fn upload<T: Real>(cpu: &Cpu, rows: &[Vec<f64>]) -> Mat<T> {
    cpu.upload(&array(rows)).unwrap()
}

fn download<T: Real>(cpu: &Cpu, matrix: &Mat<T>) -> Grid {
    of_array(&cpu.download(matrix).unwrap())
}
