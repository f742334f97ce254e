//! What a fast method is asked for, and what it may spend.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::engine::cpu::Cpu;
use crate::engine::cpu::apply::rectangular;
use crate::engine::cpu::dense::Dense;
use crate::engine::cpu::operator::Operator;
use crate::engine::{Rows, Shaped};
use crate::error::Result;
use crate::kernel::{Atom, Formula, Tree};

/// K(X, Z)·V, with the norm of each column's error within `rtol` times that column of |K|·|V|.
pub struct Problem<'a> {
    pub formula: &'a Formula,
    pub tree: &'a Tree<Atom>,
    pub x: &'a Rows<'a>,
    pub z: &'a Rows<'a>,
    /// Without V, X is Z. The plan is then for any V: it stands for a symmetric matrix whose
    /// error has row sums, in absolute value, within `rtol` times the greatest of K's.
    pub v: Option<&'a Dense<f64>>,
    pub columns: usize,
    pub rtol: f64,
    /// Whether the tolerance holds for every entry.
    pub is_entrywise: bool,
    /// The number of products that share the cost of planning.
    pub uses: f64,
    /// The time for each product beyond which the method is not worth using.
    pub time: f64,
    pub bytes: f64,
}

impl Problem<'_> {
    pub fn is_symmetric(&self) -> bool {
        self.v.is_none()
    }

    /// The number of columns whose errors are bounded separately.
    pub fn bounded_columns(&self) -> usize {
        self.v.map_or(1, Shaped::columns)
    }

    /// For each of those columns, the sum of |v| over these rows of Z.
    pub fn masses(&self, rows: impl ExactSizeIterator<Item = usize> + Clone) -> Vec<f64> {
        let Some(v) = self.v else { return vec![rows.len() as f64] };
        let mass = |column: &[f64]| rows.clone().map(|row| column[row].abs()).sum();
        (0..v.columns()).map(|j| mass(v.column(j))).collect()
    }

    /// For each of those columns, a size that many entries of |K|·|V| exceed: half the median of a
    /// random sample, found by direct sums. Smaller entries need be no more accurate than that one.
    pub fn typical_sums(&self, cpu: &Cpu) -> Result<Vec<f64>> {
        const SAMPLE: usize = 24;
        if self.is_entrywise {
            return Ok(vec![0.0; self.bounded_columns()]);
        }
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        let x = self.x.select((0..SAMPLE).map(|_| random.random_range(0..self.x.len())));
        let size = |i: usize, j: usize| self.v.map_or(1.0, |v| v.column(j)[i].abs());
        // Z is packed a part at a time, so that this takes little memory.
        const PART: usize = 1 << 14;
        let part = |at: usize| {
            let rows = at * PART..self.z.len().min((at + 1) * PART);
            let sizes =
                Dense::from_fn(rows.len(), self.bounded_columns(), |i, j| size(rows.start + i, j))?;
            rectangular(
                cpu,
                &Operator::<f64>::new(cpu, self.formula, self.z.select(rows))?,
                &x,
                &sizes,
            )
        };
        let cost =
            (SAMPLE * self.z.len()) as f64 * Operator::<f64>::cost(self.formula, self.z).entry;
        let parts =
            cpu.workers.map_parallel(self.z.len().div_ceil(PART), usize::MAX, cost, part)?;
        let typical = |j: usize| {
            let sum = |i: usize| parts.iter().map(|part| part.column(j)[i]).sum::<f64>();
            let mut sums = Vec::from_iter((0..SAMPLE).map(sum));
            sums.sort_by(f64::total_cmp);
            0.5 * sums[SAMPLE / 2 - 1]
        };
        Ok((0..self.bounded_columns()).map(typical).collect())
    }

    pub fn is_affordable(&self, planning: f64, product: f64, bytes: f64) -> bool {
        planning / self.uses + product <= self.time && bytes <= self.bytes
    }
}
