//! Cholesky factorization, triangular solves and the inverse.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Par};

use super::Cpu;
use super::algebra::MEMORY_COST;
use super::dense::{Dense, grid};
use super::workers::Workers;
use crate::engine::{Op, Real, Shaped};
use crate::error::Result;
use crate::kernel::dispatch;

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

impl Cpu {
    /// The lower triangle of `scale`·(LLᵀ)⁻¹.
    pub fn invert_cholesky(&self, lower: &Dense<f64>, scale: f64) -> Result<Dense<f64>> {
        let mut inverse = Dense::from_diagonal(lower.rows(), scale)?;
        solve_lower_part(&self.workers, lower, &mut inverse)?;
        Ok(inverse)
    }

    /// The same in float32, which takes half the time. It suits only a well-conditioned L.
    pub fn invert_cholesky_roughly(&self, lower: Dense<f64>, scale: f64) -> Result<Dense<f64>> {
        // Nothing is left far smaller than this, since subnormal numbers are very slow.
        const TINY: f32 = 1e-14;
        let size = lower.rows();
        let unit = (0..size).map(|j| lower.column(j)[j]).fold(0.0, f64::max);
        let (mut narrow, mut inverse) =
            (Dense::<f32>::zeros(size, size)?, Dense::<f32>::zeros(size, size)?);
        let cost = MEMORY_COST * (size * size) as f64;
        self.workers.for_each(
            cost,
            narrow.columns_mut().zip(inverse.columns_mut()).enumerate(),
            |(j, (to, side))| {
                for (to, from) in to[j..].iter_mut().zip(&lower.column(j)[j..]) {
                    let entry = (from * unit.recip()) as f32;
                    *to = if entry.abs() < TINY { 0.0 } else { entry };
                }
                side[j..].fill(TINY);
                side[j] = 1.0;
            },
        )?;
        solve_lower_part(&self.workers, &narrow, &mut inverse)?;
        let (mut wide, factor) = (lower, scale / (unit * unit));
        self.workers.for_each(cost, wide.columns_mut().enumerate(), |(j, to)| {
            to[j..]
                .iter_mut()
                .zip(&inverse.column(j)[j..])
                .for_each(|(to, from)| *to = factor * from.wide());
        })?;
        Ok(wide)
    }

    /// Overwrites one column b with L⁻¹b. For a small L, faer's recursion takes longer than the sums.
    pub fn solve_small(&self, lower: &Dense<f64>, b: &mut [f64]) {
        const GROUP: usize = 4;
        dispatch!(self.level, _ => for first in (0..b.len()).step_by(GROUP) {
            let end = b.len().min(first + GROUP);
            for j in first..end {
                b[j] /= lower.column(j)[j];
                (j + 1..end).for_each(|i| b[i] -= lower.column(j)[i] * b[j]);
            }
            let (known, rest) = b.split_at_mut(end);
            if let &[w, x, y, z] = &known[first..] {
                let [p, q, r, s] = [0, 1, 2, 3].map(|at| &lower.column(first + at)[end..][..rest.len()]);
                for i in 0..rest.len() {
                    rest[i] -= (p[i] * w + q[i] * x) + (r[i] * y + s[i] * z);
                }
            }
        });
    }
}

/// Overwrites the lower triangle of a diagonal B with that of (LLᵀ)⁻¹B.
///
/// From any row and column on, the inverse depends only on L from there on. So each strip of columns
/// is two solves with a corner of L, and all of them take 2n³/3 operations.
fn solve_lower_part<T: Real>(workers: &Workers, lower: &Dense<T>, b: &mut Dense<T>) -> Result<()> {
    let (size, triangle) = (lower.rows(), lower.view());
    let strips = grid(b.view_mut(), size.max(1), (size / 20).clamp(24, PANEL).next_multiple_of(24));
    workers.for_each((size as f64).powi(3), strips.into_iter(), |(_, left, strip)| {
        let corner = triangle.submatrix(left, left, size - left, size - left);
        let mut strip = strip.subrows_mut(left, size - left);
        solve_lower_triangular_in_place(corner, strip.rb_mut(), Par::Seq);
        solve_upper_triangular_in_place(corner.transpose(), strip, Par::Seq);
    })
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
