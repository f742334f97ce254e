//! The distances that rank the neighbors. They are computed in float64, by direct differences.

use crate::data::{Matrix, Precision, Row};
use crate::engine::cpu::Cpu;
use crate::engine::cpu::algebra::MEMORY_COST;
use crate::engine::{Distance, Rows};
use crate::error::{Result, ensure};
use crate::kernel::{Atom, Formula, Statistic, cosine_distance, inverse_norm};

pub struct ExactDistance {
    pub distance: Distance,
    pub rows: Rows<'static>,
    /// The kernel whose tiles bound the distance.
    pub formula: Formula,
    /// For the cosine, each row's inverse norm.
    units: Vec<f64>,
    /// For a radial kernel, k(x, x).
    peak: Option<f64>,
}

/// A query, with its inverse norm if the distance needs that.
#[derive(Clone, Copy)]
pub struct Query<'a>(Row<'a>, f64);

impl ExactDistance {
    pub fn new(cpu: &Cpu, distance: Distance, rows: Matrix<'static>) -> Result<Self> {
        let formula = match &distance {
            Distance::Statistic(atom) => atom.clone().into(),
            Distance::Cosine => Atom::bare(Statistic::Cosine, None).into(),
            Distance::Kernel(tree) => Formula::Computed((**tree).clone()),
            Distance::Precomputed(_) => Formula::Precomputed,
        };
        let mut units = Vec::new();
        if let Distance::Cosine = distance {
            const RUN: usize = 256;
            units.resize(rows.rows(), 0.0);
            cpu.workers.for_each(
                MEMORY_COST * rows.stored().len() as f64,
                units.chunks_mut(RUN).enumerate(),
                |(run, units)| {
                    for (unit, row) in units.iter_mut().zip(run * RUN..) {
                        *unit = inverse_norm(rows.row(row), None);
                    }
                },
            )?;
        }
        // Only the width of a precomputed matrix is stored.
        let rows = if let Distance::Precomputed(columns) = &distance {
            Rows::numbers(rows.columns(), columns.iter().copied())?
        } else {
            Rows::all(&rows)
        };
        let peak = match &distance {
            Distance::Kernel(tree) => tree.is_radial().then(|| tree.evaluate(&|_| 1.0)),
            Distance::Statistic(_) | Distance::Cosine | Distance::Precomputed(_) => None,
        };
        Ok(Self { distance, rows, formula, units, peak })
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Checks that the distance is defined on these rows, and returns the precision that their
    /// range needs.
    pub fn check_rows(&self, rows: &Matrix) -> Result<Precision> {
        ensure!(
            !(self.formula.is_precomputed() && rows.has_negatives()),
            "precomputed distances may not be negative"
        );
        self.formula.check_rows(rows)
    }

    pub fn query<'a>(&self, row: Row<'a>) -> Query<'a> {
        Query(row, if let Distance::Cosine = self.distance { inverse_norm(row, None) } else { 1.0 })
    }

    pub fn to(&self, Query(x, unit): Query, row: usize) -> f64 {
        match &self.distance {
            Distance::Statistic(atom) => atom.statistic_of(x, self.rows.row(row)),
            Distance::Cosine => cosine_distance((x, unit), (self.rows.row(row), self.units[row])),
            Distance::Kernel(tree) if self.peak.is_some() => {
                (tree.log_value(x, x) - tree.log_value(x, self.rows.row(row))).max(0.0)
            }
            Distance::Kernel(tree) => tree.squared_distance(x, self.rows.row(row)),
            Distance::Precomputed(columns) => x.at(columns[row]),
        }
    }

    /// Converts a limit on distances to the scale of the tiles' lower bounds.
    pub fn ceiling(&self, limit: f64) -> f64 {
        self.peak.map_or(limit, |peak| -2.0 * peak * (-limit).exp_m1())
    }

    /// The multiply-adds that one distance takes, most of them spent waiting for the row.
    pub fn cost(&self) -> f64 {
        4000.0 + 14.0 * self.rows.features() as f64
    }
}
