//! Reads a training set, or finds that it is too large and opens it to be streamed.

use std::path::Path;

use bytesize::ByteSize;
use mercer::internal::TableExt;
use mercer::{Dataset, Matrix, Scale, Target};
use mercer_io::{Data, KernelRows, Options, Reader, Sheet};

use super::roles::ColumnRoles;
use super::target::{self, TargetStats};
use super::{
    Origin, Streamed, Warn, read_labels, read_whole, warn_of_assumptions, warn_of_columns,
};
use crate::failure::{About, Failure, Result, refuse};
use crate::flags::{ColumnFlags, Goal, KernelFlags, ScaleName, Task};

pub struct Training<R = Dataset<'static>> {
    pub dataset: R,
    pub origin: Origin,
    /// If there is a target, what it calls for, and why.
    pub task: Option<(Task, String)>,
}

#[allow(clippy::large_enum_variant, reason = "there is one for each command")]
pub enum Rows {
    Held(Dataset<'static>),
    Streamed(Streamed),
}

/// A training file, and how the flags say to read it.
pub struct Request<'a> {
    pub(super) path: &'a Path,
    pub(super) flags: &'a ColumnFlags,
    pub(super) goal: Goal,
    pub(super) options: Options,
    kernel: &'a KernelFlags,
    needs_raw_values: bool,
}

impl<'a> Request<'a> {
    pub fn new(
        path: &'a Path,
        flags: &'a ColumnFlags,
        goal: Goal,
        kernel: &'a KernelFlags,
        mut options: Options,
    ) -> Self {
        let used = flags.target.iter().chain(&flags.weights).chain(&flags.group).chain(&flags.time);
        let named = used.clone().chain(&flags.ignore).chain(&flags.categorical).chain(&flags.as_is);
        options.names = named.filter(|name| !mercer_io::is_number(name)).cloned().collect();
        let used = mercer::Header::new(used);
        options.unwanted =
            flags.ignore.iter().filter(|name| !used.contains(name)).cloned().collect();
        options.kernel_rows = kernel.is_precomputed().then_some(KernelRows::Training);
        Self { path, flags, goal, options, kernel, needs_raw_values: kernel.needs_raw_values() }
    }

    /// Leaves the features unscaled by default, if the model has a metric that `needs` that.
    pub fn raw_values(self, needs: bool) -> Self {
        Self { needs_raw_values: self.needs_raw_values || needs, ..self }
    }

    pub fn reader(&self) -> Result<Reader> {
        Ok(Reader::open(self.path, &self.options)?)
    }

    /// Reads all the rows, if they fit within `limit`.
    pub fn read(&self, limit: u64, warn: Warn<'_>) -> Result<Training> {
        self.read_all(self.reader()?, limit, "give fewer rows", warn)
    }

    /// The same, unless they would take most of `limit` and can be streamed.
    pub fn open(
        &self,
        reader: Reader,
        limit: u64,
        has_centers: bool,
        warn: Warn<'_>,
    ) -> Result<Training<Rows>> {
        let bytes = reader.bytes().filter(|_| !self.kernel.is_precomputed()).unwrap_or(0.0);
        let streaming_obstacle = self.streaming_obstacle(&reader, has_centers);
        // A table is held twice over while it is encoded, and the fit needs room of its own.
        let copies = if reader.is_table() { 3.0 } else { 2.0 };
        if streaming_obstacle.is_none() && copies * bytes > limit as f64 {
            let [size, most] = [bytes as u64, limit].map(|bytes| ByteSize(bytes).display().si());
            warn(format!(
                "{}: its rows take {size}, too much to fit within {most}, so they are streamed: \
                 the file is read again for each pass",
                self.path.display()
            ));
            return Streamed::open(self, reader, limit, warn);
        }
        let remedy = streaming_obstacle.as_deref().unwrap_or("give fewer rows");
        let Training { dataset, origin, task } = self.read_all(reader, limit, remedy, warn)?;
        Ok(Training { dataset: Rows::Held(dataset), origin, task })
    }

    /// What the user must do before the rows can be streamed.
    fn streaming_obstacle(&self, reader: &Reader, has_centers: bool) -> Option<String> {
        let is_pipe =
            |path: &Path| path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir());
        let steps = [
            (reader.rows().is_none(), "save them as Parquet or .npy"),
            (is_pipe(self.path), "read them from a file instead of a pipe"),
            (self.flags.labels.as_deref().is_some_and(is_pipe), "read the labels from a file"),
            (
                !has_centers,
                "leave out --model, or give --centers M with --model ridge, logistic or svm",
            ),
        ];
        let steps: Vec<_> = steps.iter().filter(|step| step.0).map(|step| step.1).collect();
        (!steps.is_empty()).then(|| format!("to stream them, {}", steps.join(" and ")))
    }

    fn read_all(
        &self,
        mut reader: Reader,
        limit: u64,
        remedy: &str,
        warn: Warn<'_>,
    ) -> Result<Training> {
        // A model holds no copy of a precomputed kernel, which is therefore outside its limit.
        let limit = if self.kernel.is_precomputed() { u64::MAX } else { limit };
        let data = read_whole(&mut reader, self.path, limit, remedy)?;
        warn_of_assumptions(&data, warn);
        reader.last_row_warning().into_iter().for_each(&mut *warn);
        drop(reader);
        let scale = self.scale(&data);
        let mut training = match data {
            Data::Sheet(sheet) => self.table(sheet, limit, warn)?,
            Data::Dense { rows, pixels } => self.matrix(rows, None, pixels, warn)?,
            Data::Sparse { rows, labels, zero_based } => {
                let mut training = self.matrix(rows, Some(labels), false, warn)?;
                training.origin.zero_based = Some(zero_based);
                training
            }
        };
        training.dataset = training.dataset.scaled(scale).about(self.path)?;
        if self.flags.class_weight.is_some() {
            training.dataset = training.dataset.balanced()?;
        }
        Ok(training)
    }

    pub(super) fn scale(&self, data: &Data) -> Scale {
        // The automatic model compares scalings for itself, and a Gaussian process learns its own.
        let is_raw = self.needs_raw_values || matches!(self.goal, Goal::Choose | Goal::Regress);
        match (self.flags.scale, data) {
            (ScaleName::Auto, Data::Sheet(_)) if !is_raw => Scale::Standard,
            (ScaleName::Auto, Data::Dense { pixels: true, .. }) => Scale::Bytes,
            (ScaleName::Auto | ScaleName::None, _) => Scale::None,
            (ScaleName::Standard, _) => Scale::Standard,
            (ScaleName::Quantile, _) => Scale::Quantile,
        }
    }

    /// The task that the flags ask for or imply.
    pub(super) fn task(&self, roles: Option<&ColumnRoles>) -> Option<Task> {
        let classify =
            self.goal == Goal::Classify || roles.is_some_and(ColumnRoles::has_categorical_target);
        let regress = (self.goal == Goal::Regress).then_some(Task::Regress);
        self.flags.task.or(regress).or(classify.then_some(Task::Classify))
    }

    /// Refuses flags that need a table, and rows that need labels and have none.
    pub(super) fn check_matrix(&self, has_own_labels: bool) -> Result<()> {
        let (path, flags) = (self.path.display(), self.flags);
        let column_flags = [
            ("--target", !flags.target.is_empty()),
            ("--ignore", !flags.ignore.is_empty()),
            ("--categorical", !flags.categorical.is_empty()),
            ("--as-is", !flags.as_is.is_empty()),
            ("--weights", flags.weights.is_some()),
            ("--group", flags.group.is_some()),
            ("--time", flags.time.is_some()),
        ];
        refuse(&column_flags, format_args!("{path}, which is not a table"))?;
        if self.goal != Goal::Describe && flags.labels.is_none() && !has_own_labels {
            return Err(Failure::Usage(format!("{path} has no labels; give --labels FILE")));
        }
        Ok(())
    }

    fn matrix(
        &self,
        rows: Matrix<'static>,
        own: Option<Sheet>,
        are_images: bool,
        warn: Warn<'_>,
    ) -> Result<Training> {
        self.check_matrix(own.is_some())?;
        let own = own.as_ref().map(|sheet| (sheet, &[0][..]));
        let target_stats = TargetStats::new(self.task(None), are_images);
        let (target, task) = self.target(rows.rows(), own, target_stats, warn)?.unzip();
        let dataset = match target {
            Some(target) => Dataset::new(rows, target),
            None => Dataset::unlabeled(rows),
        };
        Ok(Training { dataset: dataset.about(self.path)?, origin: Origin::default(), task })
    }

    fn table(&self, mut sheet: Sheet, limit: u64, warn: Warn<'_>) -> Result<Training> {
        let Self { path, flags, goal, .. } = *self;
        if !sheet.has_header() && self.options.header.is_none() {
            warn(format!(
                "{}: no header was found, so the columns are named 1 to {}; \
                 if there is one, give --header yes",
                path.display(),
                sheet.columns()
            ));
        }
        let roles = ColumnRoles::of(&sheet, flags, goal, path, warn)?;
        let mut origin = roles.origin();
        if goal != Goal::Describe {
            origin.numbering = target::drop_unlabeled(&mut sheet, &roles.targets, warn)?;
        }
        let (own, target_stats) =
            ((&sheet, &roles.targets[..]), TargetStats::new(self.task(Some(&roles)), false));
        let (target, task) = self.target(sheet.rows(), Some(own), target_stats, warn)?.unzip();
        let (weights, groups) = (roles.weights(&sheet)?, roles.groups(&sheet)?);
        let times = roles.times(&sheet, self.options.date_order)?;
        let table = roles.features(&sheet, self.options.date_order, path)?;
        sheet.release_cells();
        let (mut dataset, warnings) = table
            .to_dataset(target, weights.as_deref(), limit)
            .map_err(|error| roles.locate(error, &sheet, path))?;
        warn_of_columns(warnings, warn);
        if let Some(groups) = groups {
            dataset = dataset.grouped(groups.indices())?;
        }
        if let Some(times) = times {
            dataset = dataset.timed(&times)?;
        }
        Ok(Training { dataset, origin, task })
    }

    /// The target of so many rows, from `--labels` or else from their `own` columns, if any is wanted.
    fn target(
        &self,
        rows: usize,
        own: Option<(&Sheet, &[usize])>,
        mut target_stats: TargetStats,
        warn: Warn<'_>,
    ) -> Result<Option<(Target, (Task, String))>> {
        let file =
            self.flags.labels.as_ref().map(|file| read_labels(file, rows, &self.options, warn));
        let file = file.transpose()?;
        let source = file.as_ref().map(|(sheet, columns)| (sheet, &columns[..])).or(own);
        let Some((sheet, columns)) = source.filter(|_| self.goal != Goal::Describe) else {
            return Ok(None);
        };
        target_stats.add(sheet, columns, warn)?;
        let (target_type, task) = target_stats.finish(self.flags, self.path, warn)?;
        Ok(Some((target_type.read(sheet, columns)?, task)))
    }
}
