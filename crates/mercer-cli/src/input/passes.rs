//! One pass over a training file and its labels, in step.

use std::collections::BTreeMap;
use std::path::PathBuf;

use mercer::{Labels, Target};
use mercer_io::{Data, LabelFile, Options, Reader, Sheet};

use super::roles::Roles;
use super::target::{Reading, Unlabeled};
use crate::failure::{Failure, Result};

pub struct Files {
    pub path: PathBuf,
    pub options: Options,
    pub labels: Option<LabelFile>,
    /// An array has none.
    pub roles: Option<Roles>,
}

/// Some rows that all have targets. There may be none.
pub struct Part {
    pub data: Data,
    pub labels: Option<Sheet>,
    /// The targets' columns, in the labels or else in the data.
    pub columns: Vec<usize>,
    pub weights: Option<Vec<f64>>,
    /// For each row that a table had here, whether it had a target and so is among these.
    pub kept: Vec<bool>,
}

impl Files {
    /// Visits parts of at most `rows` rows and about `bytes`, and returns what was left out.
    pub fn for_each(
        &self,
        rows: usize,
        bytes: usize,
        mut visit: impl FnMut(Part) -> Result<()>,
    ) -> Result<Unlabeled> {
        let (mut reader, mut unlabeled) =
            (Reader::open(&self.path, &self.options)?, Unlabeled::default());
        let mut label_reader = self.labels.as_ref().map(LabelFile::reader).transpose()?;
        while let Some(mut data) = reader.batch(rows, bytes)? {
            let labels =
                label_reader.as_mut().map(|labels| labels.batch(data.rows())).transpose()?;
            let count = data.rows();
            let (mut columns, mut weights, mut kept) = (Vec::new(), None, Vec::new());
            match (&mut data, &self.roles) {
                (Data::Sheet(sheet), Some(roles)) if roles.suit(sheet) => {
                    columns.clone_from(&roles.targets);
                    kept = unlabeled.remove(sheet, &columns)?;
                    weights = roles.weights(sheet)?;
                }
                (Data::Dense { .. }, None) => {}
                _ => return Err(self.changed()),
            }
            let whole = |labels: Option<Sheet>| labels.filter(|labels| labels.rows() == count);
            let labels =
                labels.map(|labels| whole(labels).ok_or_else(|| self.changed())).transpose()?;
            columns.extend(labels.iter().flat_map(|labels| 0..labels.columns()));
            visit(Part { data, labels, columns, weights, kept })?;
        }
        Ok(unlabeled)
    }

    /// The factors that make every class weigh the same, and leave the total as it is.
    pub fn balance(&self, reading: Reading, bytes: usize) -> Result<BTreeMap<String, f64>> {
        let mut totals: BTreeMap<String, f64> = BTreeMap::new();
        self.for_each(usize::MAX, bytes, |part| {
            if let Target::Labels(labels) = reading.read(part.targets(), &part.columns)? {
                let mut own = vec![0.0; labels.classes().count()];
                let weight = |row: usize| part.weights.as_ref().map_or(1.0, |all| all[row]);
                labels
                    .indices()
                    .iter()
                    .enumerate()
                    .for_each(|(row, &class)| own[class] += weight(row));
                for (name, total) in labels.classes().names().into_iter().zip(own) {
                    *totals.entry(name).or_default() += total;
                }
            }
            Ok(())
        })?;
        totals.retain(|_, total| *total > 0.0);
        let share = totals.values().sum::<f64>() / totals.len() as f64;
        Ok(totals.into_iter().map(|(name, total)| (name, share / total)).collect())
    }

    /// The groups of the rows with these ascending numbers, if there is a column of them.
    pub fn groups(&self, numbers: &[usize], bytes: usize) -> Result<Option<Labels>> {
        let Some(roles) = self.roles.as_ref().filter(|roles| roles.has_groups()) else {
            return Ok(None);
        };
        let (mut found, mut above) = (Vec::new(), 0);
        self.for_each(usize::MAX, bytes, |part| {
            let Data::Sheet(sheet) = &part.data else { return Ok(()) };
            if let Some(groups) = roles.groups(sheet)? {
                let (names, wanted) = (groups.classes().names(), numbers[found.len()..].iter());
                let own = wanted.map_while(|number| groups.indices().get(number - above));
                found.extend(own.map(|&group| names[group].clone()));
            }
            above += sheet.rows();
            Ok(())
        })?;
        Ok(Some(Labels::from_texts(&found)))
    }

    pub fn changed(&self) -> Failure {
        Failure::about(&self.path, "it or its labels changed while they were being read")
    }
}

impl Part {
    pub fn targets(&self) -> &Sheet {
        match (&self.labels, &self.data) {
            (Some(sheet), _) | (None, Data::Sheet(sheet)) => sheet,
            _ => unreachable!("an array is refused unless it has labels"),
        }
    }
}
