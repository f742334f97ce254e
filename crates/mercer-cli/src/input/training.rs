//! Reads a training set.

use std::path::Path;

use mercer::{Column, Dataset, Header, Labels, Matrix, Scale, Table, Target};
use mercer_io::{Contents, Data, KernelRows, Options, Sheet};

use super::{Numbering, Origin, Warn, positions, read_labels, relay, relay_assumptions, target};
use crate::failure::{About, Failure, Result, refuse};
use crate::flags::{ColumnFlags, Goal, KernelFlags, ScaleName, Task};

/// Up to this many classes are believed, however few rows each has.
const MAX_SPARSE_CLASSES: usize = 100;

pub struct Training {
    pub dataset: Dataset<'static>,
    pub origin: Origin,
    /// If there is a target, what it calls for, and why.
    pub task: Option<(Task, String)>,
}

struct Reader<'a> {
    path: &'a Path,
    flags: &'a ColumnFlags,
    goal: Goal,
    options: Options,
    /// Whole numbers with more distinct values than this are taken for a quantity.
    max_classes: usize,
    warn: Warn<'a>,
}

impl Training {
    pub fn read(
        path: &Path,
        flags: &ColumnFlags,
        goal: Goal,
        kernel: &KernelFlags,
        mut options: Options,
        warn: Warn<'_>,
    ) -> Result<Self> {
        let named = flags.target.iter().chain(&flags.ignore).chain(&flags.categorical);
        let names = named
            .chain(&flags.weights)
            .chain(&flags.group)
            .filter(|name| !mercer_io::is_number(name));
        options.names = names.cloned().collect();
        options.kernel_rows = kernel.is_precomputed().then_some(KernelRows::Training);
        let data = mercer_io::read(path, &options)?;
        relay_assumptions(&data, warn);

        // Sets of images come with many numbered classes.
        let max_classes = if matches!(data, Data::Dense { pixels: true, .. }) { 256 } else { 30 };
        let mut reader = Reader { path, flags, goal, options, max_classes, warn };
        let (mut training, automatic) = match data {
            Data::Sheet(sheet) if kernel.needs_raw_values() || goal == Goal::Choose => {
                (reader.table(sheet)?, Scale::None)
            }
            Data::Sheet(sheet) => (reader.table(sheet)?, Scale::Standard),
            Data::Dense { rows, pixels } => {
                (reader.matrix(rows, None)?, if pixels { Scale::Bytes } else { Scale::None })
            }
            Data::Sparse { rows, labels, zero_based } => {
                let mut training = reader.matrix(rows, Some(labels))?;
                training.origin.zero_based = Some(zero_based);
                (training, Scale::None)
            }
        };
        let scale = match flags.scale {
            ScaleName::Auto => automatic,
            ScaleName::None => Scale::None,
            ScaleName::Standard => Scale::Standard,
            ScaleName::Quantile => Scale::Quantile,
        };
        training.dataset = training.dataset.scaled(scale).about(path)?;
        if flags.class_weight.is_some() {
            training.dataset = training.dataset.balanced()?;
        }
        Ok(training)
    }
}

impl Reader<'_> {
    fn matrix(&mut self, rows: Matrix<'static>, own: Option<Sheet>) -> Result<Training> {
        let Self { path, flags, .. } = *self;
        let column_flags = [
            ("--target", !flags.target.is_empty()),
            ("--ignore", !flags.ignore.is_empty()),
            ("--categorical", !flags.categorical.is_empty()),
            ("--weights", flags.weights.is_some()),
            ("--group", flags.group.is_some()),
        ];
        refuse(&column_flags, format_args!("{}, which is not a table", path.display()))?;
        if self.goal == Goal::Describe {
            let dataset = Dataset::unlabeled(rows).about(path)?;
            return Ok(Training { dataset, origin: Origin::default(), task: None });
        }
        let (labels, columns) = match (&flags.labels, own) {
            (Some(file), _) => read_labels(file, rows.rows(), &self.options, self.warn)?,
            (None, Some(own)) => (own, vec![0]),
            (None, None) => {
                return Err(Failure::Usage(format!(
                    "{} has no labels; give --labels FILE",
                    path.display()
                )));
            }
        };
        let (target, task) = self.target(&labels, &columns, flags.task)?;
        let dataset = Dataset::new(rows, target).about(path)?;
        Ok(Training { dataset, origin: Origin::default(), task: Some(task) })
    }

    fn table(&mut self, mut sheet: Sheet) -> Result<Training> {
        let Self { path, flags, .. } = *self;
        let header = sheet.header().clone();
        let names = |columns: &[usize]| -> Vec<String> {
            columns.iter().map(|&column| header.names()[column].clone()).collect()
        };
        if !sheet.has_header() && self.options.header.is_none() {
            (self.warn)(format!(
                "{}: no header was found, so the columns are named 1 to {}; \
                 if there is one, give --header yes",
                path.display(),
                sheet.columns()
            ));
        }
        let targets = positions(&header, &flags.target, path)?;
        let ignored = positions(&header, &flags.ignore, path)?;
        let categorical = positions(&header, &flags.categorical, path)?;
        let weight = positions(&header, flags.weights.as_slice(), path)?.pop();
        let group = positions(&header, flags.group.as_slice(), path)?.pop();

        let mut numbering = Numbering::default();
        let target = match &flags.labels {
            _ if self.goal == Goal::Describe => None,
            Some(file) => {
                let (labels, columns) = read_labels(file, sheet.rows(), &self.options, self.warn)?;
                Some(self.target(&labels, &columns, flags.task)?)
            }
            None if targets.is_empty() => {
                let advice = "name the column to predict with --target COLUMN";
                return Err(Failure::Usage(format!("{} is a table, so {advice}", path.display())));
            }
            None => {
                numbering = target::drop_unlabeled(&mut sheet, &targets, self.warn)?;
                let is_categorical = targets.iter().any(|column| categorical.contains(column));
                Some(self.target(
                    &sheet,
                    &targets,
                    flags.task.or(is_categorical.then_some(Task::Classify)),
                )?)
            }
        };
        let (target, task) = target.unzip();
        let weights = weight.map(|column| weights(&sheet, column)).transpose()?;
        let groups = group.map(|column| groups(&sheet, column)).transpose()?;

        let is_feature = |j: &usize| {
            !targets.contains(j) && !ignored.contains(j) && ![weight, group].contains(&Some(*j))
        };
        let (index, features): (Vec<usize>, Vec<usize>) = (0..sheet.columns())
            .filter(is_feature)
            .partition(|j| sheet.is_index(*j) && !categorical.contains(j));
        for name in names(&index) {
            (self.warn)(format!("column {name:?} was the data frame's index, so it is left out"));
        }
        if features.is_empty() {
            return Err(Failure::about(path, "no column is left to learn from"));
        }
        let column = |&j: &usize| self.column(&sheet, j, categorical.contains(&j));
        let columns = features.iter().map(column).collect::<Result<_>>()?;
        let origin = Origin {
            targets: names(&targets),
            columns: header.names().to_vec(),
            headerless: !sheet.has_header(),
            zero_based: None,
            numbering,
        };
        drop(sheet);

        let table = Table::new(Some(Header::new(names(&features))), columns).about(path)?;
        let (mut dataset, warnings) =
            Dataset::from_table(&table, target, weights.as_deref()).about(path)?;
        relay(warnings, self.warn);
        if let Some(groups) = groups {
            dataset = dataset.grouped(groups.indices())?;
        }
        Ok(Training { dataset, origin, task })
    }

    fn column(&mut self, sheet: &Sheet, column: usize, is_categorical: bool) -> Result<Column> {
        let advice = "name it in --ignore";
        sheet.check(column).map_err(|error| Failure::Other(format!("{error}; {advice}")))?;
        if !is_categorical {
            let advice = "correct it, or name the column in --categorical or --ignore";
            match sheet
                .contents(column)
                .map_err(|error| Failure::Other(format!("{error}; {advice}")))?
            {
                Contents::Numbers(numbers) => return Ok(Column::numbers(numbers)),
                Contents::Texts(warning) => warning.into_iter().for_each(&mut self.warn),
            }
        }
        Ok(Column::texts(sheet.texts(column)))
    }

    fn target(
        &mut self,
        sheet: &Sheet,
        columns: &[usize],
        task: Option<Task>,
    ) -> Result<(Target, (Task, String))> {
        let task = task.or((self.goal == Goal::Classify).then_some(Task::Classify));
        let (target, reason) = target::read(sheet, columns, task, self.max_classes, self.warn)?;
        let Some(labels) = target.labels() else {
            let class_flags = [("--class-weight", self.flags.class_weight.is_some())];
            refuse(&class_flags, format_args!("regression ({reason})"))?;
            return Ok((target, (Task::Regress, reason)));
        };
        let (classes, rows) = (labels.classes().count(), sheet.rows());
        let path = self.flags.labels.as_deref().unwrap_or(self.path);
        if classes == 1 {
            let only = &labels.classes().names()[0];
            return Err(Failure::about(path, format!("every row has the one class {only:?}")));
        }
        if classes > MAX_SPARSE_CLASSES && 2 * classes > rows {
            let cause = format!("the target has {classes} classes in {rows} rows; is it an id?");
            return Err(Failure::about(path, cause));
        }
        Ok((target, (Task::Classify, reason)))
    }
}

fn groups(sheet: &Sheet, column: usize) -> Result<Labels> {
    match sheet.texts(column).position(|name| name.is_none()) {
        Some(row) => Err(sheet.error(row, column, "the group is missing").into()),
        None => target::text_labels(sheet, column),
    }
}

fn weights(sheet: &Sheet, column: usize) -> Result<Vec<f64>> {
    let weights = target::complete(sheet, column)?;
    match weights.iter().position(|&weight| weight < 0.0) {
        Some(row) => Err(sheet.error(row, column, "the weight is negative").into()),
        None => Ok(weights),
    }
}
