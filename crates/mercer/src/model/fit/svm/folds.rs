//! The folds from which a support vector classifier learns its probabilities.
//!
//! They depend on the kernel's values and not on how the rows are listed: copies of a row share a
//! fold, as one heavier row would, and reordering the rows changes nothing.

use std::cmp::Ordering;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use crate::data::Row;
use crate::engine::Smo;
use crate::error::Result;
use crate::model::fit::training::Training;

/// The distinct rows of one class, in a random order.
pub(super) struct ShuffledClass {
    /// Each row's position in that order.
    pub positions: Vec<usize>,
    pub distinct: usize,
}

impl ShuffledClass {
    /// Shuffles the training rows at these positions.
    pub fn new(training: &Training, positions: &[usize], seed: u64) -> Result<Self> {
        let rows = training.rows.select(positions.iter().copied());
        let weights = Vec::from_iter(positions.iter().map(|&row| training.weight(row)));
        // Σ sⱼk(x, xⱼ) sorts precomputed rows as it does computed ones. Its last digits are noise.
        let sums =
            training.engine.apply_once::<f64>(&training.formula, &rows, rows.clone(), weights)?;
        let largest = sums.iter().fold(f64::MIN_POSITIVE, |top, sum| top.max(sum.abs()));
        let key = |row: usize| (sums[row] / largest) as f32;
        let compare = |&a: &usize, &b: &usize| {
            key(a).total_cmp(&key(b)).then_with(|| first_difference(rows.row(a), rows.row(b)))
        };
        let mut order = Vec::from_iter(0..positions.len());
        order.sort_by(compare);
        let mut copies = Vec::from_iter(order.chunk_by(|a, b| compare(a, b).is_eq()));
        copies.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));

        let mut shuffled = vec![0; positions.len()];
        for (position, rows) in copies.iter().enumerate() {
            rows.iter().for_each(|&row| shuffled[row] = position);
        }
        Ok(Self { positions: shuffled, distinct: copies.len() })
    }
}

fn first_difference(a: Row, b: Row) -> Ordering {
    let mut order = Ordering::Equal;
    a.merge(b, |_, a, b| order = order.then(a.partial_cmp(&b).unwrap_or(Ordering::Equal)));
    order
}
