//! What a fit must know of all the rows before it begins.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::part::CHANGED;
use crate::data::{Array, Classes, Dataset, Moments, Precision, Preparation, Target};
use crate::engine::Rows;
use crate::error::{Error, Result, ensure};
use crate::kernel::Kernel;
use crate::solver::nystroem::Part;

#[derive(Debug, Serialize, Deserialize)]
pub struct DataSummary {
    pub rows: usize,
    /// The number of rows that have weight, and their total weight.
    pub present: usize,
    pub weight: f64,
    pub features: usize,
    /// The memory that the rows would take.
    pub bytes: usize,
    /// Only a stream's rows may have one, and never a cluster's.
    #[serde(skip)]
    pub preparation: Option<Preparation>,
    /// What the kernel's rules for γ need.
    pub entries: Vec<Moments>,
    pub targets: TargetSummary,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum TargetSummary {
    Values(Vec<Moments>),
    /// The classes, and each one's weight.
    Labels(Classes, Vec<f64>),
}

/// How targets and weights are scaled and numbered for the solver.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TargetEncoding {
    pub mean_weight: f64,
    /// For each function of ridge, the offset and scale of its target.
    pub units: Vec<(f64, f64)>,
    /// For each class's name, the number that the solver knows it by. With units, ridge fits +1
    /// for the class of that number and −1 for the rest, or with just one unit, for class 1.
    pub classes: BTreeMap<String, usize>,
}

impl DataSummary {
    pub fn of(data: &Dataset, kernel: Option<&Kernel>) -> Result<Self> {
        let rows = (0..data.rows.rows()).filter(|&row| data.weight(row) > 0.0);
        let targets = match &data.target {
            None => return Err(Error::Invalid("the model needs targets or labels".into())),
            Some(Target::Values(values)) => {
                let column =
                    |j| Moments::of(rows.clone().map(move |i| (values[i][j], data.weight(i))));
                TargetSummary::Values((0..values.columns()).map(column).collect())
            }
            Some(Target::Labels(labels)) => {
                let mut totals = vec![0.0; labels.classes().count()];
                rows.clone().for_each(|row| totals[labels.indices()[row]] += data.weight(row));
                TargetSummary::Labels(labels.classes().clone(), totals)
            }
        };
        let entries =
            kernel.map(|kernel| kernel.entry_moments(&data.rows, data.weights.as_deref()));
        Ok(Self {
            rows: data.rows.rows(),
            present: rows.clone().count(),
            weight: rows.map(|row| data.weight(row)).sum(),
            features: data.rows.columns(),
            bytes: data.rows.bytes(),
            preparation: data.preparation.clone(),
            entries: entries.transpose()?.unwrap_or_default(),
            targets,
        })
    }

    pub fn merge(&mut self, next: Self) -> Result<()> {
        ensure!(
            self.features == next.features,
            "some rows have {} features, and others {}",
            self.features,
            next.features
        );
        ensure!(self.preparation == next.preparation, "the batches were prepared differently");
        match (&mut self.targets, next.targets) {
            (TargetSummary::Values(all), TargetSummary::Values(next))
                if all.len() == next.len() =>
            {
                all.iter_mut().zip(next).for_each(|(all, next)| all.merge(next));
            }
            (TargetSummary::Labels(classes, totals), TargetSummary::Labels(more, theirs)) => {
                let united = classes.union(&more)?;
                let (numbers, mut all) = (numbers(&united), vec![0.0; united.count()]);
                for (classes, totals) in [(&*classes, &*totals), (&more, &theirs)] {
                    classes
                        .names()
                        .iter()
                        .zip(totals)
                        .for_each(|(name, total)| all[numbers[name]] += total);
                }
                (*classes, *totals) = (united, all);
            }
            _ => {
                return Err(Error::Invalid("the batches' targets differ in kind or number".into()));
            }
        }
        self.entries.iter_mut().zip(next.entries).for_each(|(all, next)| all.merge(next));
        self.rows += next.rows;
        self.present += next.present;
        self.bytes += next.bytes;
        self.weight += next.weight;
        ensure!(self.weight.is_finite(), "the sum of the weights overflows");
        Ok(())
    }

    /// The bytes that a fit holds for each row beside its features.
    pub fn row_overhead(&self) -> f64 {
        let outputs = match &self.targets {
            TargetSummary::Values(columns) => columns.len(),
            TargetSummary::Labels(classes, _) => classes.count(),
        };
        48.0 + 24.0 * outputs as f64
    }

    /// The encoding with these units, which numbers the classes that `counts` accepts.
    pub fn encoding(
        &self,
        units: Vec<(f64, f64)>,
        counts: impl Fn(usize) -> bool,
    ) -> TargetEncoding {
        let names = match &self.targets {
            TargetSummary::Values(_) => Vec::new(),
            TargetSummary::Labels(classes, _) => classes.names(),
        };
        let counted = names.into_iter().enumerate().filter(|(class, _)| counts(*class));
        let classes = counted.map(|(_, name)| name).zip(0..).collect();
        TargetEncoding { mean_weight: self.weight / self.present as f64, units, classes }
    }
}

/// Each class's position, by its name.
pub fn numbers(classes: &Classes) -> BTreeMap<String, usize> {
    classes.names().into_iter().zip(0..).collect()
}

impl TargetEncoding {
    /// The `present` rows of some data, as the solver takes them.
    pub fn part<'a>(
        &self,
        data: &Dataset,
        present: &[usize],
        (rows, range): (Rows<'a>, Precision),
        first: usize,
    ) -> Result<Part<'a>> {
        let (n, q) = (present.len(), self.units.len());
        let scaled = |value: f64, j: usize| (value - self.units[j].0) / self.units[j].1;
        let targets = match &data.target {
            Some(Target::Values(values)) if values.columns() == q => {
                Array::from_fn(n, q, |i, j| scaled(values[present[i]][j], j))
            }
            Some(Target::Labels(labels)) => {
                let known = Vec::from_iter(
                    labels.classes().names().iter().map(|name| self.classes.get(name)),
                );
                let class = |i: usize| known[labels.indices()[present[i]]];
                ensure!((0..n).all(|i| class(i).is_some()), "{CHANGED}");
                let class = |i: usize| class(i).copied().unwrap_or_default();
                let sign = |i, j| if class(i) == j + usize::from(q == 1) { 1.0 } else { -1.0 };
                match q {
                    0 => Array::from_fn(n, 1, |i, _| class(i) as f64),
                    _ => Array::from_fn(n, q, |i, j| scaled(sign(i, j), j)),
                }
            }
            _ => return Err(Error::Invalid(CHANGED.into())),
        };
        let weights = match &data.weights {
            None if self.mean_weight == 1.0 => None,
            _ => Some(present.iter().map(|&row| data.weight(row) / self.mean_weight).collect()),
        };
        Ok(Part { rows, range, targets, weights, first })
    }
}
