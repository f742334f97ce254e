//! Eigenvectors of a symmetric matrix, built from faer's routines. Householder reflections make it
//! tridiagonal, divide and conquer solves that, and the reflections are then undone on blocks of
//! vectors in parallel.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::tridiag::tridiag_in_place;
use faer::linalg::evd::{
    ComputeEigenvectors, self_adjoint_evd_scratch, tridiagonal_self_adjoint_evd,
};
use faer::linalg::householder::{
    apply_block_householder_sequence_on_the_left_in_place_scratch as reflect_scratch,
    apply_block_householder_sequence_on_the_left_in_place_with_conj as reflect,
};
use faer::{Col, ColMut, Conj, Mat, Par};

use super::dense::{Dense, grid};
use super::workers::Workers;
use crate::engine::Shaped;
use crate::error::{Error, Result};

/// The number of reflections in a block, and of vectors that a block is applied to at a time.
const REFLECTIONS: usize = 32;
const VECTORS: usize = 128;
/// The first two steps cannot be interrupted. Above this size they run on a thread that can be
/// abandoned.
const LONG: usize = 768;

/// The eigenvalues, ascending, and their vectors. Only the lower triangle is read.
pub fn eigen(workers: &Workers, mut matrix: Dense<f64>) -> Result<(Vec<f64>, Dense<f64>)> {
    let size = matrix.rows();
    let (mut values, mut vectors) = (vec![0.0; size], Dense::zeros(size, size)?);
    if size == 0 {
        return Ok((values, vectors));
    }
    let block = REFLECTIONS.min(size.div_ceil(8));
    let decompose = move || {
        let (mut reduced, mut factors) = (matrix.view_mut(), Mat::zeros(block, size - 1));
        let (all, settings) = (ComputeEigenvectors::Yes, Default::default());
        let mut scratch =
            MemBuffer::new(self_adjoint_evd_scratch::<f64>(size, all, Par::Seq, settings));
        let stack = MemStack::new(&mut scratch);
        tridiag_in_place(reduced.as_mut(), factors.as_mut(), Par::Seq, stack, Default::default());
        let below = Col::from_fn(size, |i| if i + 1 < size { reduced[(i + 1, i)] } else { 0.0 });
        tridiagonal_self_adjoint_evd(
            reduced.as_ref().diagonal(),
            below.as_diagonal(),
            ColMut::from_slice_mut(&mut values).as_diagonal_mut(),
            Some(vectors.view_mut()),
            Par::Seq,
            stack,
            settings,
        )
        .map(|()| (values, vectors, matrix, factors))
    };
    let outcome = if size <= LONG { decompose() } else { workers.run_detached(decompose)? };
    let (values, mut vectors, reduced, factors) = outcome.map_err(|_| {
        Error::Numerical("an eigendecomposition did not converge; scale the features".into())
    })?;

    let basis = reduced.view().submatrix(1, 0, size - 1, size - 1);
    let parts = grid(vectors.view_mut().subrows_mut(1, size - 1), size, VECTORS).into_iter();
    workers.for_each(2.0 * (size as f64).powi(3), parts, |(_, _, part)| {
        let mut scratch = MemBuffer::new(reflect_scratch::<f64>(size - 1, block, VECTORS));
        reflect(basis, factors.as_ref(), Conj::No, part, Par::Seq, MemStack::new(&mut scratch));
    })?;
    Ok((values, vectors))
}
