//! Products X·W and Xᵀ·V in float64, which give the linear kernel without its matrix.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};

use super::Cpu;
use super::algebra::MEMORY_COST;
use super::dense::Dense;
use super::tile::RowTransform;
use crate::data::{Array, Row};
use crate::engine::{Algebra, Rows, Shaped};
use crate::error::Result;
use crate::kernel::Statistic;

/// The rows that are widened and multiplied at a time.
const RUN: usize = 96;
/// The most partial sums of Xᵀ·V. It does not depend on the thread count, so neither does the
/// result.
const PARTS: usize = 16;

fn cost(x: &Rows, columns: usize) -> f64 {
    let filled = x.matrix.stored().len() as f64 / x.matrix.rows().max(1) as f64;
    x.len() as f64 * (filled + 8.0) * (2.0 * MEMORY_COST + 2.0 * columns as f64)
}

/// Whether a matrix product beats a loop over the stored values.
fn by_blocks(x: &Rows, columns: usize) -> bool {
    !x.matrix.is_sparse() && columns > 2 && x.len() > 4
}

/// `count` rows from `first` on, as the columns of a matrix.
fn widen<'a>(
    transform: &RowTransform,
    x: &Rows,
    first: usize,
    count: usize,
    buffer: &'a mut Vec<f64>,
) -> MatRef<'a, f64> {
    buffer.resize(count * x.features(), 0.0);
    buffer
        .chunks_exact_mut(x.features())
        .zip(first..)
        .for_each(|(out, row)| transform.apply(x.row(row), out));
    MatRef::from_column_major_slice(buffer, x.features(), count)
}

pub fn project(cpu: &Cpu, x: &Rows, w: &Dense<f64>) -> Result<Dense<f64>> {
    let (columns, view) = (w.columns(), w.view());
    let transform = by_blocks(x, columns).then(|| RowTransform::new(x.features()));
    let mut sums = vec![0.0; x.len() * columns];
    cpu.workers.run(cost(x, columns), |scope| {
        scope.for_each(
            sums.chunks_mut(RUN * columns).enumerate(),
            Vec::new,
            |buffer, (run, sums)| {
                let (first, count) = (run * RUN, sums.len() / columns);
                if let Some(transform) = &transform {
                    let out = MatMut::from_row_major_slice_mut(sums, count, columns);
                    return matmul(
                        out,
                        Accum::Replace,
                        widen(transform, x, first, count, buffer).transpose(),
                        view,
                        1.0,
                        Par::Seq,
                    );
                }
                for (sums, row) in
                    sums.chunks_exact_mut(columns).zip((first..).map(|row| x.row(row)))
                {
                    for (column, sum) in sums.iter_mut().enumerate() {
                        let weights = w.column(column);
                        match row.columns {
                            None => *sum = Statistic::Dot.of(row, Row::dense(weights), None),
                            Some(_) => row.for_each(|j, value| {
                                *sum += value * weights.get(j).unwrap_or(&0.0)
                            }),
                        }
                    }
                }
            },
        );
    })?;
    cpu.upload(&Array::new(sums, x.len(), columns)?)
}

pub fn accumulate(cpu: &Cpu, x: &Rows, v: &Dense<f64>) -> Result<Dense<f64>> {
    let (features, columns) = (x.features(), v.columns());
    let transform = by_blocks(x, columns).then(|| RowTransform::new(features));
    // Each part has its own copy of the result, so it must have enough work to justify one.
    let parts = ((cost(x, columns) / (1e6 + 64.0 * MEMORY_COST * (features * columns) as f64))
        as usize)
        .clamp(1, PARTS);
    let mut sums =
        (0..parts).map(|_| Dense::<f64>::zeros(features, columns)).collect::<Result<Vec<_>>>()?;
    cpu.workers.run(cost(x, columns), |scope| {
        scope.for_each(sums.iter_mut().enumerate(), Vec::new, |buffer, (part, sums)| {
            let end = x.len() * (part + 1) / parts;
            for first in
                (x.len() * part / parts..end).step_by(RUN).take_while(|_| !scope.is_cancelled())
            {
                let count = RUN.min(end - first);
                if let Some(transform) = &transform {
                    let rows = widen(transform, x, first, count, buffer);
                    matmul(
                        sums.view_mut(),
                        Accum::Add,
                        rows,
                        v.view().subrows(first, count),
                        1.0,
                        Par::Seq,
                    );
                    continue;
                }
                for (column, sums) in sums.columns_mut().enumerate() {
                    for (row, &weight) in (first..).zip(&v.column(column)[first..first + count]) {
                        x.row(row).for_each(|j, value| sums[j] += weight * value);
                    }
                }
            }
        });
    })?;
    let mut total = sums.swap_remove(0);
    for part in &sums {
        total.values_mut().iter_mut().zip(part.values()).for_each(|(total, value)| *total += value);
    }
    Ok(total)
}
