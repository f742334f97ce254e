//! Copies of rows, as oversampling, a join or a file appended twice leave them.
//!
//! A model that is validated on a copy of one of its training rows is rewarded for memorizing. So
//! tuning merges the copies into their original, whose weight becomes their total. That changes no
//! fit, because weights mean repetition, and no split can then separate them.
//!
//! Equal rows are not always copies. In a table of a few discrete columns they arise by chance, new
//! rows will repeat old ones too, and merging would make each row a poor witness for its equals.
//! Such repeats are left alone. `chance` tells the two kinds apart.

mod chance;

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use super::scorer::Scorer;
use crate::data::{Dataset, Target};

/// Copies are ignored if they are less than the first share of all rows, and less than the second
/// share of every class.
const NEGLIGIBLE: (f64, f64) = (0.02, 0.1);

/// For each row that has copies, the rows that copy it, all later in the input.
#[derive(Clone, Default)]
pub(super) struct Copies(BTreeMap<usize, Vec<usize>>);

impl Copies {
    /// A copy has the features, the target and the time of its original.
    pub fn find(data: &Dataset) -> Self {
        let Some(target) = &data.target else { return Self::default() };
        let present = data.present();
        let cells = equal_features(data, &present);
        let outcome = |&row: &usize| {
            (target_key(target, row), data.times.as_ref().map(|times| key(times[row])))
        };
        let equal_rows = |cell: &Vec<usize>| {
            let mut sets = BTreeMap::<_, Vec<usize>>::new();
            cell.iter().for_each(|row| sets.entry(outcome(row)).or_default().push(*row));
            sets.into_values().filter(|set| set.len() > 1)
        };
        if cells.repeated.iter().flat_map(equal_rows).next().is_none() {
            return Self::default();
        }
        let sets = chance::unexplained(data, target, &cells).into_iter().flat_map(equal_rows);
        let copies = Self(sets.map(|set| (set[0], set[1..].to_vec())).collect());
        if copies.are_negligible(target, &present) { Self::default() } else { copies }
    }

    /// Copies flatter a score by about their share of its error. If that is far below the score's
    /// standard error, it does not justify the second copy of the rows that merging takes.
    fn are_negligible(&self, target: &Target, present: &[usize]) -> bool {
        let class = |row: usize| target.labels().map_or(0, |labels| labels.indices()[row]);
        // Each class's numbers of rows and of copies.
        let mut counts = BTreeMap::<usize, (f64, f64)>::new();
        present.iter().for_each(|&row| counts.entry(class(row)).or_default().0 += 1.0);
        self.pairs().for_each(|(_, copy)| counts.entry(class(copy)).or_default().1 += 1.0);
        (self.pairs().count() as f64) < NEGLIGIBLE.0 * present.len() as f64
            && counts.into_values().all(|(rows, copies)| copies < NEGLIGIBLE.1 * rows)
    }

    /// The number of rows that are copies or have one.
    pub fn rows_involved(&self) -> usize {
        self.0.values().map(|copies| 1 + copies.len()).sum()
    }

    /// What the tuning record says of the copies, if there are any.
    pub fn reason(&self) -> Option<String> {
        let count = self.0.values().map(Vec::len).sum();
        match count {
            0 => None,
            1 => Some("1 row is a copy of another, and was kept with it in validation".into()),
            _ => Some(format!(
                "{count} rows are copies of others, and were kept with them in validation"
            )),
        }
    }

    /// The same data, with each copy's weight moved to its original.
    pub fn merged<'a>(&self, data: &Dataset<'a>) -> Dataset<'a> {
        let mut merged = data.clone();
        for (original, copy) in self.pairs() {
            let weights = merged.weights.get_or_insert_with(|| vec![1.0; data.rows.rows()]);
            weights[original] += std::mem::take(&mut weights[copy]);
        }
        self.join_groups(merged)
    }

    /// The same data, with each copy in its original's group, for splits that name every row.
    pub fn grouped<'a>(&self, data: &Dataset<'a>) -> Dataset<'a> {
        let mut grouped = data.clone();
        if grouped.groups.is_none() && !self.0.is_empty() {
            grouped.groups = Some((0..data.rows.rows()).collect());
        }
        self.join_groups(grouped)
    }

    /// A scorer for the merged rows, which shows `scorer` each original together with its copies.
    pub fn expanding(&self, scorer: &Scorer) -> Scorer {
        let (copies, scorer) = (self.clone(), scorer.clone());
        Arc::new(move |rows, target, outputs| {
            let with_copies = |(position, row): (usize, &usize)| {
                let all = [row].into_iter().chain(copies.0.get(row).into_iter().flatten());
                Vec::from_iter(all.map(|&row| (position, row)))
            };
            let (positions, rows): (Vec<_>, Vec<_>) =
                rows.iter().enumerate().flat_map(with_copies).unzip();
            scorer(&rows, target, &outputs.select(&positions))
        })
    }

    fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        self.0.iter().flat_map(|(&original, all)| all.iter().map(move |&copy| (original, copy)))
    }

    /// Joins the groups that share a row, unless that would leave too few to cross-validate.
    fn join_groups<'a>(&self, mut data: Dataset<'a>) -> Dataset<'a> {
        let Some(groups) = &data.groups else { return data };
        // A forest in which each joined group points to one with a lower number.
        let mut parents = BTreeMap::<usize, usize>::new();
        let root = |parents: &mut BTreeMap<usize, usize>, mut group: usize| {
            // Each step halves the path, which keeps later searches short.
            while let Some(&parent) = parents.get(&group) {
                let above = *parents.get(&parent).unwrap_or(&parent);
                parents.insert(group, above);
                group = above;
            }
            group
        };
        for (original, copy) in self.pairs() {
            let [a, b] = [original, copy].map(|row| root(&mut parents, groups[row]));
            if a != b {
                parents.insert(a.max(b), a.min(b));
            }
        }
        let joined = Vec::from_iter(groups.iter().map(|&group| root(&mut parents, group)));
        let mut sizes = BTreeMap::<usize, usize>::new();
        joined.iter().for_each(|&group| *sizes.entry(group).or_default() += 1);
        if sizes.into_values().all(|size| 2 * size <= joined.len()) {
            data.groups = Some(joined);
        }
        data
    }
}

/// The rows, partitioned into cells of equal features.
struct Cells {
    /// The first row of every cell, in ascending order.
    firsts: Vec<usize>,
    /// The cells of more than one row, each in ascending order, and sorted by their first rows.
    repeated: Vec<Vec<usize>>,
}

fn equal_features(data: &Dataset, rows: &[usize]) -> Cells {
    let hash = |row: usize| {
        let mut hasher = DefaultHasher::new();
        data.rows.row(row).for_each(|column, value| {
            if value != 0.0 {
                (column as u32, value.to_bits()).hash(&mut hasher);
            }
        });
        hasher.finish()
    };
    let are_equal = |a: usize, b: usize| {
        let mut equal = true;
        data.rows.row(a).merge(data.rows.row(b), |_, x, z| equal &= x == z);
        equal
    };
    let mut hashed = Vec::from_iter(rows.iter().map(|&row| (hash(row), row)));
    hashed.sort_unstable();
    let mut cells = Cells { firsts: Vec::new(), repeated: Vec::new() };
    for run in hashed.chunk_by(|a, b| a.0 == b.0) {
        let mut rest = Vec::from_iter(run.iter().map(|&(_, row)| row));
        while let Some(&first) = rest.first() {
            let cell: Vec<usize>;
            (cell, rest) = rest.iter().partition(|&&row| row == first || are_equal(first, row));
            cells.firsts.push(first);
            cells.repeated.extend((cell.len() > 1).then_some(cell));
        }
    }
    cells.firsts.sort_unstable();
    cells.repeated.sort_unstable();
    cells
}

/// Equal numbers have equal keys. Adding 0 turns −0 into 0.
fn key(value: f64) -> u64 {
    (value + 0.0).to_bits()
}

fn target_key(target: &Target, row: usize) -> Vec<u64> {
    match target {
        Target::Values(values) => values[row].iter().copied().map(key).collect(),
        Target::Labels(labels) => vec![labels.indices()[row] as u64],
    }
}
