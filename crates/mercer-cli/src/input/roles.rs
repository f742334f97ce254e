//! What each column of a training table is for.

use std::path::Path;

use mercer::internal::{TableError, TableExt, TableOptions};
use mercer::{DateOrder, Header, Labels, Table};
use mercer_io::{REMEDIES, Sheet};

use super::{Origin, Warn, locate, positions, target};
use crate::failure::{About, Failure, Result};
use crate::flags::{ColumnFlags, Goal};

pub struct ColumnRoles {
    header: Header,
    has_header: bool,
    pub targets: Vec<usize>,
    features: Vec<usize>,
    categorical: Vec<usize>,
    /// The columns that are not dropped as row counters, and whose spellings are not merged.
    as_is: Vec<usize>,
    weight: Option<usize>,
    group: Option<usize>,
    /// Unlike the weight and the group, the time may also be a feature.
    pub time: Option<usize>,
}

impl ColumnRoles {
    pub fn of(
        sheet: &Sheet,
        flags: &ColumnFlags,
        goal: Goal,
        path: &Path,
        warn: Warn<'_>,
    ) -> Result<Self> {
        let header = sheet.header().clone();
        let targets = positions(&header, &flags.target, path)?;
        let ignored = positions(&header, &flags.ignore, path)?;
        let categorical = positions(&header, &flags.categorical, path)?;
        let time = positions(&header, flags.time.as_slice(), path)?.pop();
        let mut as_is = positions(&header, &flags.as_is, path)?;
        as_is.extend(time);
        let weight = positions(&header, flags.weights.as_slice(), path)?.pop();
        let group = positions(&header, flags.group.as_slice(), path)?.pop();
        if goal != Goal::Describe && flags.labels.is_none() && targets.is_empty() {
            let advice = "name the column to predict with --target COLUMN";
            return Err(Failure::Usage(format!("{} is a table, so {advice}", path.display())));
        }
        let is_free = |j: &usize| {
            !targets.contains(j) && !ignored.contains(j) && ![weight, group].contains(&Some(*j))
        };
        let (index, features): (Vec<usize>, Vec<usize>) = (0..sheet.columns())
            .filter(is_free)
            .partition(|j| sheet.is_index(*j) && !categorical.contains(j) && !as_is.contains(j));
        for name in index.into_iter().map(|j| &header.names()[j]) {
            warn(format!(
                "column {name:?} was the data frame's index, so it is left out; to use it, {}",
                REMEDIES.as_is
            ));
        }
        if features.is_empty() {
            return Err(Failure::about(path, "no column is left to learn from"));
        }
        Ok(Self {
            header,
            has_header: sheet.has_header(),
            targets,
            features,
            categorical,
            as_is,
            weight,
            group,
            time,
        })
    }

    /// Whether another batch has the same columns.
    pub fn matches(&self, sheet: &Sheet) -> bool {
        sheet.header().names() == self.header.names()
    }

    pub fn has_categorical_target(&self) -> bool {
        self.targets.iter().any(|column| self.categorical.contains(column))
    }

    pub fn has_groups(&self) -> bool {
        self.group.is_some()
    }

    pub fn origin(&self) -> Origin {
        Origin {
            targets: self.names(&self.targets),
            columns: self.header.names().to_vec(),
            headerless: !self.has_header,
            ..Origin::default()
        }
    }

    /// The column of weights, multiplied by any instance weights that the file gives.
    pub fn weights(&self, sheet: &Sheet) -> Result<Option<Vec<f64>>> {
        let Some(column) = self.weight else { return Ok(sheet.weights().map(<[_]>::to_vec)) };
        let mut weights = target::complete(sheet, column)?;
        weights.iter_mut().zip(sheet.weights().unwrap_or_default()).for_each(|(a, b)| *a *= b);
        match weights.iter().position(|&weight| weight < 0.0) {
            Some(row) => Err(sheet.error(row, column, "the weight is negative").into()),
            None => Ok(Some(weights)),
        }
    }

    pub fn groups(&self, sheet: &Sheet) -> Result<Option<Labels>> {
        let Some(column) = self.group else { return Ok(None) };
        sheet.check(column)?;
        match sheet.texts(column).position(|name| name.is_none()) {
            Some(row) => Err(sheet.error(row, column, "the group is missing").into()),
            None => target::text_labels(sheet, column).map(Some),
        }
    }

    pub fn times(&self, sheet: &Sheet, date_order: Option<DateOrder>) -> Result<Option<Vec<f64>>> {
        let Some(column) = self.time else { return Ok(None) };
        sheet.check(column)?;
        let times = sheet.times(column, date_order)?;
        match times.iter().position(|time| time.is_nan()) {
            Some(row) => Err(sheet.error(row, column, "the time is missing").into()),
            None => Ok(Some(times)),
        }
    }

    /// The columns to learn from.
    pub fn features(
        &self,
        sheet: &Sheet,
        date_order: Option<DateOrder>,
        path: &Path,
    ) -> Result<Table> {
        let column = |&j: &usize| {
            sheet
                .check(j)
                .map_err(|error| Failure::Other(format!("{error}; name it in --ignore")))?;
            Ok(if self.categorical.contains(&j) {
                sheet.categories(j)?
            } else {
                sheet.column(j)?
            })
        };
        let columns = self.features.iter().map(column).collect::<Result<_>>()?;
        let those = |test: &dyn Fn(usize) -> bool| {
            (0..self.features.len()).filter(|&at| test(self.features[at])).collect()
        };
        let options = TableOptions {
            date_order,
            as_is: those(&|j| self.as_is.contains(&j)),
            unnamed: those(&|j| sheet.is_unnamed(j)),
            starts_without_header: !self.has_header && self.features[0] == 0,
            remedies: REMEDIES,
        };
        let table =
            Table::new(Some(Header::new(self.names(&self.features))), columns).about(path)?;
        Ok(table.with_options(options))
    }

    /// An error in the table of [`features`](Self::features), with its place in the file.
    pub fn locate(&self, error: TableError, sheet: &Sheet, path: &Path) -> Failure {
        locate(error, sheet, |column| Some(self.features[column]), path)
    }

    fn names(&self, columns: &[usize]) -> Vec<String> {
        columns.iter().map(|&column| self.header.names()[column].clone()).collect()
    }
}
