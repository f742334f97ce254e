//! Splits of the rows into training rows and held-out rows.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use super::labeled::LabeledRows;
use super::time_order;
use crate::data::Dataset;
use crate::error::{Result, ensure};

/// The default number of folds.
pub(super) const DEFAULT_FOLDS: usize = 5;

/// How cross-validation splits the rows. Except in [`Given`](Self::Given), the rows of a
/// [group](crate::Dataset::grouped) stay together, and so do copies of a row.
///
/// If the rows have [times](crate::Dataset::timed), k folds are the latest k of k + 1 periods, and
/// each is predicted from all earlier rows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Folds {
    /// Leave-one-out where its closed form is quick and there are no groups; otherwise five folds.
    #[default]
    Auto,
    /// This many shuffled folds, stratified by class. There are fewer folds if there are fewer rows
    /// or groups than that.
    Count(usize),
    /// Each row in turn, or each group.
    LeaveOneOut,
    /// These pairs of training rows and held-out rows.
    Given(Vec<(Vec<usize>, Vec<usize>)>),
}

#[derive(Clone, Debug)]
pub(super) struct Split {
    pub test: Vec<usize>,
    /// The training rows, or `None` if they are all rows that are not held out.
    pub explicit_train: Option<Vec<usize>>,
}

impl Split {
    pub fn holding_out(test: Vec<usize>) -> Self {
        Self { test, explicit_train: None }
    }

    /// The training rows, out of `rows` rows in all.
    pub fn train(&self, rows: usize) -> Vec<usize> {
        self.explicit_train.clone().unwrap_or_else(|| {
            let mut held = vec![false; rows];
            self.test.iter().for_each(|&row| held[row] = true);
            (0..rows).filter(|&row| !held[row]).collect()
        })
    }
}

impl Folds {
    /// Checks the folds against a data set of `rows` rows, and renumbers explicit splits to refer
    /// to the `present` rows only.
    pub(super) fn among(&self, present: &[usize], rows: usize) -> Result<Self> {
        if let Self::Count(count) = self {
            ensure!(*count >= 2, "cross-validation needs at least 2 folds, not {count}");
        }
        let Self::Given(pairs) = self else { return Ok(self.clone()) };
        let renumber = |listed: &Vec<usize>| {
            let last = listed.iter().copied().max().unwrap_or(0);
            ensure!(last < rows, "a split names row {last}, but there are only {rows} rows");
            Ok(listed.iter().filter_map(|row| present.binary_search(row).ok()).collect())
        };
        let pairs = pairs.iter().map(|(train, test)| Ok((renumber(train)?, renumber(test)?)));
        pairs.collect::<Result<_>>().map(Self::Given)
    }

    /// The splits that leave something to learn from. There are none if the rows are too few.
    pub(super) fn splits(&self, labeled: &LabeledRows, closed_form: bool, seed: u64) -> Vec<Split> {
        let held_out = |folds: Vec<Vec<usize>>| folds.into_iter().map(Split::holding_out).collect();
        let k_folds = |count: usize| match &labeled.data.times {
            Some(times) => time_order::splits(times, count, 1.0 - 1.0 / (count as f64 + 1.0)),
            None => held_out(k_fold(labeled, count, seed)),
        };
        let is_independent = labeled.data.groups.is_none() && labeled.data.times.is_none();
        let mut splits: Vec<Split> = match self {
            Self::Auto if closed_form && is_independent => held_out(row_groups(labeled)),
            Self::Auto => k_folds(DEFAULT_FOLDS),
            Self::Count(count) => k_folds(*count),
            Self::LeaveOneOut => held_out(row_groups(labeled)),
            Self::Given(pairs) => {
                let split = |(train, test): &(Vec<usize>, Vec<usize>)| {
                    let mut all = [&train[..], test].concat();
                    all.sort_unstable();
                    let is_rest = all.into_iter().eq(0..labeled.len());
                    Split { test: test.clone(), explicit_train: (!is_rest).then(|| train.clone()) }
                };
                pairs.iter().map(split).collect()
            }
        };
        // Holding out fewer rows than lie outside the commonest class leaves two classes.
        let mut counts = BTreeMap::<usize, usize>::new();
        classes_of(labeled)
            .unwrap_or(&[0])
            .iter()
            .for_each(|&c| *counts.entry(c).or_default() += 1);
        let safe = labeled.len() - counts.into_values().max().unwrap_or(0);
        splits.retain(|split| {
            (split.explicit_train.is_none() && (1..safe).contains(&split.test.len()))
                || labeled.admits(split)
        });
        splits
    }
}

pub(super) fn classes_of<'a>(labeled: &'a LabeledRows) -> Option<&'a [usize]> {
    labeled.target().labels().map(|labels| labels.indices())
}

/// The sets of rows that must stay in one fold: each group, or without groups each single row.
pub(super) fn row_groups(labeled: &LabeledRows) -> Vec<Vec<usize>> {
    let mut groups = BTreeMap::<usize, Vec<usize>>::new();
    for row in 0..labeled.len() {
        let group = labeled.data.groups.as_ref().map_or(row, |groups| groups[row]);
        groups.entry(group).or_default().push(row);
    }
    groups.into_values().collect()
}

pub(super) fn check_groups(labeled: &LabeledRows) -> Result<()> {
    ensure!(
        labeled.data.groups.is_none() || row_groups(labeled).len() > 1,
        "cross-validation needs at least two groups, but every row is in one"
    );
    Ok(())
}

/// The rows sorted by class, and in random order within each class.
fn shuffled(mut order: Vec<usize>, classes: Option<&[usize]>, seed: u64) -> Vec<usize> {
    order.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
    classes.into_iter().for_each(|classes| order.sort_by_key(|&row| classes[row]));
    order
}

/// Up to `count` folds, none empty and each in ascending order, that are as alike in size and in
/// their classes as the groups allow.
pub(super) fn k_fold(labeled: &LabeledRows, count: usize, seed: u64) -> Vec<Vec<usize>> {
    let mut folds = vec![Vec::new(); count.min(labeled.len())];
    let count = folds.len();
    if labeled.data.groups.is_none() {
        shuffled((0..labeled.len()).collect(), classes_of(labeled), seed)
            .into_iter()
            .zip(0..)
            .for_each(|(row, at)| folds[at % count].push(row));
    } else {
        let class = |row: usize| classes_of(labeled).map_or(0, |classes| classes[row]);
        let mut totals = vec![0.0; (0..labeled.len()).map(class).max().unwrap_or(0) + 1];
        (0..labeled.len()).for_each(|row| totals[class(row)] += 1.0);
        let mut shares = vec![vec![0.0; totals.len()]; count];
        let mut groups = row_groups(labeled);
        groups.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
        groups.sort_by_key(|group| Reverse(group.len()));
        // Each group goes where it adds least to the sum of the squares of the classes' shares.
        for group in groups {
            let cost = |fold: usize| {
                let rise = group.iter().map(|&row| shares[fold][class(row)] / totals[class(row)]);
                (rise.sum::<f64>(), folds[fold].len())
            };
            let best = (1..count).fold(0, |best, at| if cost(at) < cost(best) { at } else { best });
            group.iter().for_each(|&row| shares[best][class(row)] += totals[class(row)].recip());
            folds[best].extend(group);
        }
        folds.retain(|fold| !fold.is_empty());
    }
    folds.iter_mut().for_each(|fold| fold.sort_unstable());
    folds
}

/// About `size` rows in ascending order, with each class in proportion, except that a rare one
/// keeps enough rows to be in every fold.
pub(super) fn sample(labeled: &LabeledRows, size: usize, seed: u64) -> Vec<usize> {
    sample_of(&labeled.data, size, seed)
}

/// The same, from the rows of a data set that have weight.
pub(super) fn sample_of(data: &Dataset, size: usize, seed: u64) -> Vec<usize> {
    let classes = data.target.as_ref().and_then(|target| Some(target.labels()?.indices()));
    let order = shuffled(data.present(), classes, seed);
    let share = |class: &[usize]| (class.len() * size).div_ceil(order.len()).max(DEFAULT_FOLDS);
    let mut rows: Vec<usize> = (order.chunk_by(|&a, &b| classes.is_none_or(|of| of[a] == of[b])))
        .flat_map(|class| class.iter().copied().take(share(class)))
        .collect();
    rows.sort_unstable();
    rows
}
