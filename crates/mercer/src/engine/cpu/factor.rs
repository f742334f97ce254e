//! Cholesky factorization and triangular solves.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Par};

use super::algebra::MEMORY_COST;
use super::dense::{Dense, grid};
use super::workers::Workers;
use crate::engine::{Op, Real, Shaped};
use crate::error::Result;

/// The columns that one step of Cholesky eliminates.
const PANEL: usize = 192;
/// With at most this many rows left, panels are half as wide, because the triangular solves are
/// then much of the work.
const SHORT: usize = 1536;

/// Right-looking blocked Cholesky, so that it can be cancelled between blocks.
pub fn cholesky(workers: &Workers, matrix: &mut Dense<f64>) -> Result<bool> {
    let size = matrix.rows();
    let mut rest = matrix.view_mut();
    let mut scratch =
        MemBuffer::new(cholesky_in_place_scratch::<f64>(PANEL, Par::Seq, Default::default()));
    while rest.nrows() > 0 {
        let width = if rest.nrows() > SHORT { PANEL } else { rest.nrows().min(PANEL / 2) };
        let (mut corner, _, mut below, mut trailing) = rest.split_at_mut(width, width);
        let stack = MemStack::new(&mut scratch);
        if cholesky_in_place(
            corner.rb_mut(),
            Default::default(),
            Par::Seq,
            stack,
            Default::default(),
        )
        .is_err()
        {
            return Ok(false);
        }
        let (corner, height) = (corner.rb(), below.nrows() as f64);
        let strips = grid(below.rb_mut(), PANEL, width).into_iter();
        workers.for_each(height * (width * width) as f64, strips, |(_, _, strip)| {
            solve_lower_triangular_in_place(corner, strip.transpose_mut(), Par::Seq);
        })?;
        let (below, side) = (below.rb(), if height > 3000.0 { 2 * PANEL } else { PANEL });
        let mut blocks = grid(trailing.rb_mut(), side, side);
        blocks.retain(|(top, left, _)| top >= left);
        workers.for_each(
            height * height * width as f64,
            blocks.into_iter(),
            |(top, left, block)| {
                let (a, b) =
                    (below.subrows(top, block.nrows()), below.subrows(left, block.ncols()));
                let whole = BlockStructure::Rectangular;
                let part = if top == left { BlockStructure::TriangularLower } else { whole };
                matmul(block, part, Accum::Add, a, whole, b.transpose(), whole, -1.0, Par::Seq);
            },
        )?;
        // A small factorization is part of some other stage, and reports no progress of its own.
        if size > 2048 {
            workers.report("factorizing", 1.0 - (height / size as f64).powi(3))?;
        }
        rest = trailing;
    }
    Ok(true)
}

pub fn solve_triangular<T: Real>(
    workers: &Workers,
    lower: Op<Dense<T>>,
    b: &mut Dense<T>,
) -> Result<()> {
    let (triangle, size) = (lower.view(), b.rows());
    let cost = (size * size) as f64 * (b.columns() as f64 + MEMORY_COST);
    // Even a few columns are split between two threads, because one core cannot read a large
    // triangle fast enough.
    let least = if size > 1024 { b.columns().div_ceil(2).clamp(2, 32) } else { 32 };
    let width = (b.columns() / 8).clamp(least, 192);
    workers.for_each(cost, grid(b.view_mut(), size.max(1), width).into_iter(), |(_, _, block)| {
        match lower {
            Op::Plain(_) => solve_lower_triangular_in_place(triangle, block, Par::Seq),
            Op::Transposed(_) => solve_upper_triangular_in_place(triangle, block, Par::Seq),
        }
    })
}
