//! Whether equal rows could have arisen by chance.
//!
//! There are two kinds of evidence. Rows with equal features but different targets were certainly
//! observed separately. And the distinct rows show how likely it is that a separate observation
//! matches a given row in every feature: almost impossible with a continuous column, and common
//! with a few discrete ones.

use std::collections::{BTreeMap, BTreeSet};

use super::{Cells, target_key};
use crate::data::{Dataset, Matrix, Row, Target};

/// A row's repeats are put down to chance if it is expected to match this many distinct rows.
const EXPECTED_MATCHES: f64 = 0.1;
/// If more than this share of the repeated cells have several targets, features coincide by chance.
const MIXED_SHARE: f64 = 0.25;
/// Up to this many cells, each with several rows, are taken for a list of categories.
const FEW_CELLS: usize = 32;
/// The number of repeated cells that are examined to judge the whole table.
const EXAMINED: usize = 63;
/// The most rows, and about the most nonzero values, from which frequencies are estimated.
const REFERENCE: (usize, usize) = (2048, 100_000);
/// The number of features that another feature's value may be found to depend on.
const PARENTS: usize = 32;

/// The cells in which chance does not explain rows that agree in both features and target.
pub fn unexplained<'a>(data: &Dataset, target: &Target, cells: &'a Cells) -> Vec<&'a Vec<usize>> {
    let targets_of =
        |cell: &Vec<usize>| BTreeSet::from_iter(cell.iter().map(|&row| target_key(target, row)));
    let (pure, mixed): (Vec<_>, Vec<_>) =
        cells.repeated.iter().partition(|cell| targets_of(cell).len() == 1);
    let mixed_share = mixed.len() as f64 / cells.repeated.len() as f64;
    // A noisy, continuous target does not repeat by chance, however discrete the features are.
    if mixed_share > MIXED_SHARE / 5.0 && is_continuous(target, cells) {
        return cells.repeated.iter().collect();
    }
    let distinct = cells.firsts.len();
    let rows = distinct + cells.repeated.iter().map(|cell| cell.len() - 1).sum::<usize>();
    let is_list = (distinct <= FEW_CELLS && rows >= 4 * distinct)
        || cells.firsts.iter().all(|&row| is_one_hot(data.rows.row(row)));
    if mixed_share > MIXED_SHARE || is_list {
        return Vec::new();
    }

    let reference = Reference::new(&data.rows, &cells.firsts);
    let is_likely = |cell: &Vec<usize>| {
        reference.is_matched_with_probability(cell[0], EXPECTED_MATCHES / distinct as f64)
    };
    let examined = Vec::from_iter(pure.iter().step_by(pure.len().div_ceil(EXAMINED)));
    if 2 * examined.iter().filter(|cell| is_likely(cell)).count() >= examined.len() {
        return Vec::new();
    }
    // A table with copies may also have a few very common rows, such as one of nothing but zeros.
    cells.repeated.iter().filter(|cell| 100 * cell.len() < rows || !is_likely(cell)).collect()
}

/// Whether two separate observations in one cell would rarely have the same target.
fn is_continuous(target: &Target, cells: &Cells) -> bool {
    if target.labels().is_some() {
        return false;
    }
    let mut counts = BTreeMap::<Vec<u64>, f64>::new();
    let is_single = |row: &&usize| cells.repeated.binary_search_by_key(*row, |c| c[0]).is_err();
    let singles = cells.firsts.iter().filter(is_single).map(std::slice::from_ref);
    for cell in singles.chain(cells.repeated.iter().map(Vec::as_slice)) {
        let targets = BTreeSet::from_iter(cell.iter().map(|&row| target_key(target, row)));
        targets.into_iter().for_each(|key| *counts.entry(key).or_default() += 1.0);
    }
    let total: f64 = counts.values().sum();
    let equal_pairs: f64 = counts.values().map(|count| count * (count - 1.0)).sum();
    let per_cell = total / cells.firsts.len() as f64;
    per_cell * equal_pairs < 0.02 * total * (total - 1.0)
}

fn is_one_hot(row: Row) -> bool {
    let (mut ones, mut others) = (0, 0);
    row.for_each(|_, value| {
        ones += usize::from(value == 1.0);
        others += usize::from(value != 0.0 && value != 1.0);
    });
    ones <= 1 && others == 0
}

/// A sample of the distinct rows, indexed by feature.
struct Reference<'a> {
    matrix: &'a Matrix<'a>,
    rows: Vec<usize>,
    /// For each feature, the positions in `rows` where it is not zero, and its values there.
    nonzeros: BTreeMap<usize, Vec<(usize, f64)>>,
}

impl<'a> Reference<'a> {
    fn new(matrix: &'a Matrix, distinct: &[usize]) -> Self {
        let spread =
            |count: usize| distinct.iter().copied().step_by(distinct.len().div_ceil(count));
        let (mut filled, mut counted) = (1, 0);
        for row in spread(64) {
            matrix.row(row).for_each(|_, value| filled += usize::from(value != 0.0));
            counted += 1;
        }
        let rows = Vec::from_iter(spread((REFERENCE.1 * counted / filled).clamp(16, REFERENCE.0)));
        let mut nonzeros = BTreeMap::<_, Vec<_>>::new();
        for (position, &row) in rows.iter().enumerate() {
            matrix.row(row).for_each(|feature, value| {
                if value != 0.0 {
                    nonzeros.entry(feature).or_default().push((position, value));
                }
            });
        }
        Self { matrix, rows, nonzeros }
    }

    /// Whether another observation matches `row` in every feature with at least this probability.
    ///
    /// By the chain rule, that is a product over the features. Each factor is the value's
    /// frequency, or its frequency given one earlier feature if that is clearly higher. Otherwise
    /// a column that follows from another, as a state does from a city, would count twice.
    fn is_matched_with_probability(&self, row: usize, threshold: f64) -> bool {
        let mut others = RowSet::empty(self.rows.len());
        (0..self.rows.len()).for_each(|position| others.set(position, self.rows[position] != row));

        // Nonzero values come first, since a category's 1 explains the zeros beside it.
        let (own, mut values) = (self.matrix.row(row), Vec::new());
        own.for_each(|feature, value| values.extend((value != 0.0).then_some((feature, value))));
        let zeros = self.nonzeros.keys().filter(|&&feature| own.at(feature) == 0.0);
        values.extend(zeros.map(|&feature| (feature, 0.0)));

        let (mut probability, mut parents) = (1.0, Vec::<RowSet>::new());
        values.into_iter().all(|(feature, value)| {
            let mut matching =
                if value == 0.0 { others.clone() } else { RowSet::empty(self.rows.len()) };
            for &(position, theirs) in self.nonzeros.get(&feature).into_iter().flatten() {
                matching.set(position, theirs == value && self.rows[position] != row);
            }
            let frequency = matching.shared(&others) / others.shared(&others).max(1.0);
            let given = |parent: &RowSet| {
                let (both, all) = (matching.shared(parent), parent.shared(parent));
                // One standard error below the estimate, since the largest of many is taken.
                if all < 4.0 { 0.0 } else { (both - (both * (1.0 - both / all)).sqrt()) / all }
            };
            probability *= parents.iter().map(given).fold(frequency, f64::max);
            parents.extend((parents.len() < PARENTS).then_some(matching));
            probability >= threshold
        })
    }
}

/// A set of reference rows, with one bit for each.
#[derive(Clone)]
struct RowSet(Vec<u64>);

impl RowSet {
    fn empty(rows: usize) -> Self {
        Self(vec![0; rows.div_ceil(64)])
    }

    fn set(&mut self, position: usize, is_member: bool) {
        let (word, bit) = (&mut self.0[position / 64], position % 64);
        *word = *word & !(1 << bit) | u64::from(is_member) << bit;
    }

    /// The number of rows in both sets.
    fn shared(&self, other: &Self) -> f64 {
        self.0.iter().zip(&other.0).map(|(a, b)| (a & b).count_ones()).sum::<u32>().into()
    }
}
