//! Builds [Vecchia's factor](VecchiaFactor) for a stationary kernel on up to three features.

mod tree;

use self::tree::KdTree;
use super::stationary::{Band, Block, MAX_FEATURES, Position, Stationary, position_of};
use crate::engine::cpu::Cpu;
use crate::engine::cpu::tile::TILE;
use crate::engine::{Rows, VecchiaFactor};
use crate::error::Result;
use crate::kernel::{Formula, dispatch};

const SIZE: usize = VecchiaFactor::COLUMN_SIZE;
/// The columns of the factor that one task computes.
const TASK_COLUMNS: usize = 256;
/// The least noise, relative to k(x, x), at which each small system is sure to factorize.
const MIN_NOISE: f64 = 1e-12;

/// One thread's scratch space.
struct Scratch {
    found: Vec<(f64, u32)>,
    positions: Vec<Position>,
    band: Band,
    block: Box<Block>,
    matrix: [[f64; SIZE]; SIZE],
}

pub fn supports(formula: &Formula, z: &Rows) -> bool {
    formula.is_stationary() && z.features() <= MAX_FEATURES && z.len() <= u32::MAX as usize
}

/// The factor for K + diag(`noise`). The kernel must be [supported](supports).
pub fn factorize(cpu: &Cpu, formula: &Formula, z: &Rows, noise: &[f64]) -> Result<VecchiaFactor> {
    let Formula::Computed(tree) = formula else { unreachable!("the kernel is stationary") };
    let kernel = Stationary::new(tree, z.features(), cpu.level);
    let (origin, scales) = (position_of(z.row(0)), kernel.length_scales());
    let scaled = |row: usize| {
        let position = position_of(z.row(row));
        std::array::from_fn(|j| (position[j] - origin[j]) / scales[j])
    };
    let tree = KdTree::new((0..z.len()).map(scaled));
    let order = tree.maximin(|| cpu.workers.check_cancelled())?;
    let rows = Vec::from_iter(tree.points.iter().map(|own| own.1));
    let positions = Vec::from_iter(rows.iter().map(|&row| position_of(z.row(row))));
    let min_noise = MIN_NOISE * kernel.at([0.0; MAX_FEATURES]);
    let noise = Vec::from_iter(rows.iter().map(|&row| noise[row].max(min_noise)));

    let mut factor = VecchiaFactor::zeros(rows);
    let scratch = || Scratch {
        found: Vec::new(),
        positions: Vec::new(),
        band: kernel.band(SIZE),
        block: Box::new([[0.0; TILE]; MAX_FEATURES]),
        matrix: [[0.0; SIZE]; SIZE],
    };
    cpu.workers.run(VecchiaFactor::SETUP_COST * z.len() as f64, |scope| {
        scope.for_each(
            factor.columns.chunks_mut(TASK_COLUMNS).enumerate(),
            scratch,
            |own, (task, columns)| {
                for (point, column) in (task * TASK_COLUMNS..).zip(columns) {
                    tree.earlier_neighbors(&order, point, SIZE - 1, &mut own.found);
                    let count = own.found.len() + 1;
                    // The point itself comes last, and also fills the places that are not used.
                    column.points.fill(point as u32);
                    column
                        .points
                        .iter_mut()
                        .zip(&own.found)
                        .for_each(|(slot, found)| *slot = found.1);

                    own.positions.clear();
                    own.positions
                        .extend(column.points[..count].iter().map(|&at| positions[at as usize]));
                    for (at, position) in own.positions.iter().enumerate() {
                        (0..MAX_FEATURES).for_each(|j| own.block[j][at] = position[j]);
                    }
                    let values = kernel.evaluate(&mut own.band, &own.positions, &own.block, count);
                    for (at, (row, values)) in
                        own.matrix[..count].iter_mut().zip(values).enumerate()
                    {
                        row.copy_from_slice(&values[..SIZE]);
                        row[at] += noise[column.points[at] as usize];
                    }
                    let solution =
                        dispatch!(cpu.level, _ => last_column(&mut own.matrix[..count], min_noise));
                    column.values = solution;
                }
            },
        );
    })?;
    Ok(factor)
}

/// The last column of R⁻¹, where RᵀR is the given matrix and R is upper triangular. It holds the last
/// point's regression on the others, negated and divided by the conditional standard deviation.
#[inline(always)]
fn last_column(matrix: &mut [[f64; SIZE]], min_pivot: f64) -> [f64; SIZE] {
    const RUN: usize = 8;
    let count = matrix.len();
    for i in 0..count {
        let (earlier, rest) = matrix.split_at_mut(i);
        let mut row = rest[0];
        // Whole runs are quicker than exact triangles, and what lies below the diagonal is not read.
        for (run, values) in row.as_chunks_mut::<RUN>().0.iter_mut().enumerate().skip(i / RUN) {
            for above in &*earlier {
                let others = &above.as_chunks::<RUN>().0[run];
                (0..RUN).for_each(|at| values[at] -= above[i] * others[at]);
            }
        }
        let root = row[i].max(min_pivot).sqrt();
        rest[0] = row.map(|value| value * root.recip());
        rest[0][i] = root;
    }
    let mut solution = [0.0; SIZE];
    for i in (0..count).rev() {
        let known: f64 = (i + 1..count).map(|j| matrix[i][j] * solution[j]).sum();
        solution[i] = (f64::from(i + 1 == count) - known) / matrix[i][i];
    }
    solution
}
