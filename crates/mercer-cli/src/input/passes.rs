//! One pass over a training file and its labels, in step.

use std::collections::BTreeMap;
use std::path::PathBuf;

use mercer::internal::{CellError, ColumnExt, TableOptions, is_missing};
use mercer::{Column, Labels, Target};
use mercer_io::{Data, LabelFile, Options, REMEDIES, Reader, Sheet};

use super::roles::ColumnRoles;
use super::target::{TargetType, Unlabeled};
use crate::failure::{Failure, Result};

pub struct TrainingFiles {
    pub path: PathBuf,
    pub options: Options,
    pub labels: Option<LabelFile>,
    /// An array has no named columns, and so no roles.
    pub roles: Option<ColumnRoles>,
}

/// A batch of rows that all have targets. It may be empty.
pub struct Batch {
    pub data: Data,
    pub labels: Option<Sheet>,
    /// The targets' columns, in the labels or else in the data.
    pub columns: Vec<usize>,
    pub weights: Option<Vec<f64>>,
    /// For each row that was read from a table, whether it had a target and so was kept.
    pub kept: Vec<bool>,
}

impl TrainingFiles {
    /// Visits batches of at most `rows` rows and about `bytes`, and returns what was left out:
    /// the rows with no target, and a warning about a last row of totals.
    pub fn for_each(
        &self,
        rows: usize,
        bytes: usize,
        mut visit: impl FnMut(Batch) -> Result<()>,
    ) -> Result<(Unlabeled, Option<String>)> {
        let (mut reader, mut unlabeled) =
            (Reader::open(&self.path, &self.options)?, Unlabeled::default());
        let mut label_reader = self.labels.as_ref().map(LabelFile::reader).transpose()?;
        while let Some(mut data) = reader.batch(rows, bytes)? {
            let labels =
                label_reader.as_mut().map(|labels| labels.batch(data.rows())).transpose()?;
            let count = data.rows();
            let (mut columns, mut weights, mut kept) = (Vec::new(), None, Vec::new());
            match (&mut data, &self.roles) {
                (Data::Sheet(sheet), Some(roles)) if roles.matches(sheet) => {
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
            visit(Batch { data, labels, columns, weights, kept })?;
        }
        Ok((unlabeled, reader.last_row_warning()))
    }

    /// The factors that make every class weigh the same, and leave the total as it is.
    pub fn balance(&self, target_type: &TargetType, bytes: usize) -> Result<BTreeMap<String, f64>> {
        let mut totals: BTreeMap<String, f64> = BTreeMap::new();
        self.for_each(usize::MAX, bytes, |batch| {
            if let Target::Labels(labels) = target_type.read(batch.targets(), &batch.columns)? {
                let mut own = vec![0.0; labels.classes().count()];
                let weight = |row: usize| batch.weights.as_ref().map_or(1.0, |all| all[row]);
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
        self.for_each(usize::MAX, bytes, |batch| {
            let Data::Sheet(sheet) = &batch.data else { return Ok(()) };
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

    /// The times of the rows with these ascending numbers, if there is a column of them.
    pub fn times(&self, numbers: &[usize], bytes: usize) -> Result<Option<Vec<f64>>> {
        let Some(column) = self.roles.as_ref().and_then(|roles| roles.time) else {
            return Ok(None);
        };
        let (mut cells, mut above) = (Vec::new(), 0);
        self.for_each(usize::MAX, bytes, |batch| {
            let Data::Sheet(sheet) = &batch.data else { return Ok(()) };
            sheet.check(column)?;
            for (row, cell) in sheet.texts(column).enumerate() {
                let cell = cell.filter(|cell| !is_missing(cell));
                let cell = cell.ok_or_else(|| sheet.error(row, column, "the time is missing"))?;
                if numbers.get(cells.len()) == Some(&(above + row)) {
                    cells.push(cell.to_owned());
                }
            }
            above += sheet.rows();
            Ok(())
        })?;
        // The cells are read together, because one batch may not show the order of day and month.
        let options = TableOptions {
            date_order: self.options.date_order,
            remedies: REMEDIES,
            ..TableOptions::default()
        };
        let times =
            Column::untyped(cells.iter().map(|cell| Some(cell.as_str()))).to_ordering(&options);
        let unreadable = |CellError { cause, .. }| {
            Failure::about(&self.path, format!("in the column of --time, {cause}"))
        };
        times.map(Some).map_err(unreadable)
    }

    pub fn changed(&self) -> Failure {
        Failure::about(&self.path, "the file or its labels changed while they were being read")
    }
}

impl Batch {
    pub fn targets(&self) -> &Sheet {
        match (&self.labels, &self.data) {
            (Some(sheet), _) | (None, Data::Sheet(sheet)) => sheet,
            _ => unreachable!("an array is refused unless it has labels"),
        }
    }
}
