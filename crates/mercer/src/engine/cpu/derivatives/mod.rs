//! Derivatives of weighted sums of kernel values, which Gaussian processes learn and predict by.
//! Imports the tiles' profiles.
//!
//! No array of derivatives is ever stored. One pass over the pairs gives the gradient for all of the
//! hyperparameters together.

mod local;
mod signs;
mod tape;

pub use self::local::{Conditioning, LocalSystems, NO_ROW};

use self::tape::{Pairs, Tape, Variables};
use super::Cpu;
use super::dense::Dense;
use super::tile::TILE;
use crate::data::{Array, Row};
use crate::engine::Rows;
use crate::error::Result;
use crate::kernel::{LearnableAtom, Tree};

/// The rows of X that one task takes against a tile of Z.
const TASK_ROWS: usize = 128;

/// A kernel whose derivatives the engine takes.
#[derive(Clone, Copy)]
pub struct Derivatives<'a> {
    pub cpu: &'a Cpu,
    pub kernel: &'a Tree<LearnableAtom>,
    pub features: usize,
}

impl<'a> Derivatives<'a> {
    fn tape(self) -> Tape<'a> {
        Tape::new(self.kernel, self.features, self.cpu.level)
    }

    /// The time of both passes for one pair, in float32 multiply-adds.
    fn pair_cost(self) -> f64 {
        (self.kernel.leaves().len() * (100 + 16 * self.features)) as f64
    }

    /// The gradient of Σ Wᵢⱼ k(zᵢ, xⱼ) in the logarithms of the hyperparameters.
    pub fn of_block(self, (z, x): (&Rows, &Rows), weights: &Dense<f64>) -> Result<Vec<f64>> {
        self.contract((z, x), weights, None)
    }

    /// The gradient of ½ tr(WK) for the lower triangle of a symmetric W. White leaves have the value
    /// `white` on the diagonal.
    pub fn of_trace(self, rows: &Rows, white: &[f64], weights: &Dense<f64>) -> Result<Vec<f64>> {
        self.contract((rows, rows), weights, Some(white))
    }

    fn contract(
        self,
        (z, x): (&Rows, &Rows),
        weights: &Dense<f64>,
        white: Option<&[f64]>,
    ) -> Result<Vec<f64>> {
        let tops = (0..z.len()).step_by(TILE);
        let tasks =
            tops.flat_map(|top| (0..x.len()).step_by(TASK_ROWS).map(move |left| (top, left)));
        let tasks =
            Vec::from_iter(tasks.filter(|&(top, left)| white.is_none() || left < top + TILE));
        let cost = (z.len() * x.len()) as f64 * self.pair_cost();
        self.add_up(tasks.len(), cost, &|tape, task, gradient| {
            let (top, left) = tasks[task];
            let rows = top..z.len().min(top + TILE);
            rows.clone().for_each(|i| set_pair(&mut tape.z, i - top, z.row(i)));
            for j in left..x.len().min(left + TASK_ROWS) {
                let diagonal = white.filter(|_| j >= top).map(|white| (j - top, white[j]));
                if let Some((at, white)) = diagonal {
                    tape.white[at] = white;
                }
                tape.set_every_x(x.row(j));
                tape.forward(rows.len());
                let own = tape.weights();
                own[..rows.len()].copy_from_slice(&weights.column(j)[rows.clone()]);
                if let Some((at, _)) = diagonal {
                    own[..at].fill(0.0);
                    own[at] /= 2.0;
                    tape.white[at] = 0.0;
                }
                tape.backward(Variables::LogHyperparameters, gradient);
            }
        })
    }

    /// The gradient of Σ wᵢ k(xᵢ, xᵢ), where white leaves have the value `white`, or else 0.
    pub fn of_diagonal(
        self,
        rows: &Rows,
        white: Option<&[f64]>,
        weights: &[f64],
    ) -> Result<Vec<f64>> {
        let cost = rows.len() as f64 * self.pair_cost();
        self.add_up(rows.len().div_ceil(TILE), cost, &|tape, tile, gradient| {
            let span = tile * TILE..rows.len().min((tile + 1) * TILE);
            span.clone().enumerate().for_each(|(at, i)| set_pair(&mut tape.x, at, rows.row(i)));
            tape.z.copy_from_slice(&tape.x);
            white
                .iter()
                .for_each(|white| tape.white[..span.len()].copy_from_slice(&white[span.clone()]));
            tape.forward(span.len());
            tape.weights()[..span.len()].copy_from_slice(&weights[span]);
            tape.backward(Variables::LogHyperparameters, gradient);
        })
    }

    /// For each column of weights, a row with the gradient in x of Σ wᵢ k(x, zᵢ).
    pub fn in_features(self, x: Row, z: &Rows, weights: &Array) -> Array {
        let (mut tape, mut gradients) =
            (self.tape(), Array::zeros(weights.columns(), self.features));
        tape.set_every_x(x);
        for top in (0..z.len()).step_by(TILE) {
            let count = TILE.min(z.len() - top);
            (0..count).for_each(|at| set_pair(&mut tape.z, at, z.row(top + at)));
            tape.forward(count);
            for column in 0..weights.columns() {
                let own = tape.weights();
                (0..count).for_each(|at| own[at] = weights[top + at][column]);
                tape.backward(Variables::Features, &mut gradients[column]);
            }
        }
        gradients
    }

    /// Runs tasks that each give part of a gradient, and adds those up in a fixed order.
    fn add_up(
        self,
        tasks: usize,
        cost: f64,
        task: &(dyn Fn(&mut Tape, usize, &mut [f64]) + Sync),
    ) -> Result<Vec<f64>> {
        let mut parts = Array::zeros(tasks, self.tape().parameters);
        let size = parts.columns().max(1);
        let work = parts.values_mut().chunks_mut(size).enumerate();
        self.cpu.workers.run(cost, |scope| {
            scope.for_each(work, || self.tape(), |tape, (at, part)| task(tape, at, part));
        })?;
        Ok(parts.column_sums())
    }
}

/// Makes a row one side of the pair at this position.
fn set_pair(side: &mut [Pairs], at: usize, row: Row) {
    side.iter_mut().enumerate().for_each(|(j, all)| all[at] = row.at(j));
}
