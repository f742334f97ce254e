//! What each step of the method costs, in float32 multiply-adds. Choices are made from these counts,
//! so they are repeatable.

use super::interpolant::Interpolator;
use super::polynomial::Terms;
use crate::engine::cpu::fast::problem::Problem;
use crate::engine::cpu::tile::TileSource;

/// Deciding what to do with one pair of cells.
const PAIR: f64 = 400.0;
/// Sorting one point into a child cell, and adding up its mass.
const POINT: f64 = 150.0;
/// One multiply-add of a translation.
const TRANSLATION: f64 = 1.5;
/// Gathering one term of a translation.
const GATHER: f64 = 12.0;
/// One term of a polynomial at one point, apart from the columns, and then for each column.
const TERM: (f64, f64) = (1.5, 1.5);

pub struct Costs {
    /// One kernel value and its products with V.
    pub entry: f64,
    /// Fitting one interpolant, and its memory.
    pub fit: f64,
    pub fit_bytes: f64,
    /// A pair of cells whose direct sum costs more than this is split.
    pub split: f64,
    columns: f64,
    /// For each degree, one translation, and the number of terms.
    translations: Vec<(f64, usize)>,
}

impl Costs {
    pub fn new(problem: &Problem, terms: &Terms, interpolator: &Interpolator) -> Self {
        let columns = problem.columns as f64;
        let value = TileSource::<f64>::entry_cost(problem.formula, problem.z);
        let translation = |degree: usize| {
            let (size, count) = (terms.translation_size(degree), terms.count(degree));
            let each = TRANSLATION * size as f64 + GATHER / 2.0 * count as f64;
            (columns * each + GATHER / 2.0 * count as f64 + PAIR / 4.0, count)
        };
        let translations = Vec::from_iter((0..=terms.degree()).map(translation));
        let children = 4_f64.powi(problem.z.features() as i32);
        Self {
            entry: value + 2.0 * columns,
            fit: (value + 100.0) * interpolator.grid_size() as f64
                + 4.0 * interpolator.transform_size() as f64,
            fit_bytes: translations.iter().map(|own| 48.0 + 8.0 * own.1 as f64).sum(),
            split: children * (PAIR / problem.uses + translations[terms.degree() / 2].0),
            columns,
            translations,
        }
    }

    pub fn of_planning(&self, pairs: f64, points: f64) -> f64 {
        PAIR * pairs + POINT * points
    }

    pub fn of_direct(&self, targets: usize, sources: usize) -> f64 {
        self.entry * (targets * sources) as f64
    }

    /// One translation, with a share of the work on the points of its two cells. The rest of that
    /// work is left to the cells' other translations.
    pub fn of_translation(&self, degree: usize, points: usize) -> f64 {
        let (cost, count) = self.translations[degree];
        cost + self.of_terms(points, count) / 8.0
    }

    /// A cell's moments, or the values of its polynomial.
    pub fn of_terms(&self, points: usize, terms: usize) -> f64 {
        (points * terms) as f64 * (TERM.0 + TERM.1 * self.columns)
    }
}
