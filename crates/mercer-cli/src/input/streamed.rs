//! A training file that is too large to hold, and is read again for each pass of the fit.

use std::collections::BTreeMap;
use std::sync::mpsc;
use std::thread;

use bytesize::ByteSize;
use mercer::internal::{
    AutoExt, ContextExt, DatasetExt, Encoder, ModelExt, PreparationExt, TableExt, TableStats,
    TunerExt,
};
use mercer::{Context, Dataset, Error, Estimator, Model};
use mercer::{Preparation, Scale, Stream};
use mercer_io::{Data, LabelFile, Reader, Sheet};

use super::passes::{Batch, TrainingFiles};
use super::roles::ColumnRoles;
use super::target::{TargetStats, TargetType};
use super::training::{Request, Rows, Training};
use super::{Warn, warn_of_assumptions, warn_of_columns};
use crate::failure::{About, Failure, Result};
use crate::flags::Plan;

/// The size of the batches of the first pass over the file, unless the memory limit is small.
const FIRST_PASS_BYTES: u64 = 8 << 20;

pub struct Streamed {
    files: TrainingFiles,
    target_type: TargetType,
    /// An array that is not scaled has no preparation.
    preparation: Option<Preparation>,
    /// The memory that a row takes once it is encoded.
    row_bytes: usize,
    /// If classes are to weigh the same, what each one's weights are multiplied by.
    factors: Option<BTreeMap<String, f64>>,
    /// The memory that the reader needs in addition to the batches.
    working_bytes: u64,
    /// The size of a batch in the passes that no solver drives.
    bytes: usize,
}

impl Streamed {
    /// Reads the file to learn its task and its preparation. `reader` has just opened it.
    pub(super) fn open(
        request: &Request,
        mut reader: Reader,
        limit: u64,
        warn: Warn<'_>,
    ) -> Result<Training<Rows>> {
        let Request { path, flags, goal, options, .. } = request;
        let (rows, working_bytes) = (reader.rows().unwrap_or(0), reader.working_bytes()? as u64);
        if working_bytes > limit - limit / 4 {
            let [size, most] = [working_bytes, limit].map(|bytes| ByteSize(bytes).display().si());
            let cause = format!(
                "a page of each column takes {size}, which leaves too little of the memory limit of \
                 {most}; raise --memory-limit, or write the file with smaller row groups"
            );
            return Err(Failure::about(path, cause));
        }
        let first = reader.batch(1, 0)?.ok_or_else(|| Failure::about(path, "it has no rows"))?;
        drop(reader);
        warn_of_assumptions(&first, warn);
        let roles = match &first {
            Data::Sheet(sheet) => Some(ColumnRoles::of(sheet, flags, *goal, path, warn)?),
            _ => request.check_matrix(false).map(|()| None)?,
        };
        let labels = flags.labels.as_ref().map(|file| LabelFile::open(file, rows, options));
        let mut origin = roles.as_ref().map(ColumnRoles::origin).unwrap_or_default();
        let are_images = matches!(first, Data::Dense { pixels: true, .. });
        let mut target_stats = TargetStats::new(request.task(roles.as_ref()), are_images);
        let (options, labels) = (options.clone(), labels.transpose()?);
        let files = TrainingFiles { path: path.to_path_buf(), options, labels, roles };

        let (scale, room) = (request.scale(&first), limit - working_bytes);
        let (mut table_stats, mut above) = (TableStats::new(scale, room as usize / 4), 0);
        let bytes = FIRST_PASS_BYTES.min(room / 16) as usize;
        let features = |sheet: &Sheet, roles: &ColumnRoles| {
            roles.features(sheet, files.options.date_order, path)
        };
        // The type of a column of text depends on all of its cells, so it takes a pass of its own.
        if let (Data::Sheet(sheet), Some(roles)) = (&first, &files.roles)
            && features(sheet, roles)?.has_untyped_columns()
        {
            files.for_each(usize::MAX, bytes, |batch| match &batch.data {
                Data::Sheet(sheet) => table_stats.infer_types(&features(sheet, roles)?).about(path),
                _ => Err(files.changed()),
            })?;
        }
        let (unlabeled, last_row_warning) = files.for_each(usize::MAX, bytes, |batch| {
            origin.numbering.extend(above, &batch.kept);
            above += batch.data.rows();
            if batch.data.rows() == 0 {
                return Ok(());
            }
            batch.labels.iter().flat_map(Sheet::warnings).cloned().for_each(&mut *warn);
            target_stats.add(batch.targets(), &batch.columns, warn)?;
            match (batch.data, &files.roles) {
                (Data::Sheet(sheet), Some(roles)) => table_stats
                    .add_table(&features(&sheet, roles)?, batch.weights.as_deref())
                    .map_err(|error| roles.locate(error, &sheet, path)),
                (Data::Dense { rows, .. }, None) => table_stats.add_rows(&rows).about(path),
                _ => Err(files.changed()),
            }
        })?;
        last_row_warning.into_iter().for_each(&mut *warn);
        unlabeled.report(warn)?;
        let (target_type, task) = target_stats.finish(flags, path, warn)?;
        let (preparation, warnings) = table_stats.finish().about(path)?;
        warn_of_columns(warnings, warn);

        let row_bytes = match &first {
            Data::Dense { rows, .. } if rows.values::<f32>().is_some() => 4 * rows.columns(),
            _ => 8 * preparation.output_columns(),
        };
        let preparation = (files.roles.is_some() || scale != Scale::None).then_some(preparation);
        let balance = flags.class_weight.map(|_| files.balance(&target_type, bytes));
        let factors = balance.transpose()?;
        let file =
            Self { files, target_type, preparation, row_bytes, factors, working_bytes, bytes };
        Ok(Training { dataset: Rows::Streamed(file), origin, task: Some(task) })
    }

    /// Fits all the rows, after any tuning on a sample.
    pub fn fit(&self, plan: &Plan, seed: u64, context: &Context) -> mercer::Result<Model> {
        let fit = |estimator: &Estimator| {
            self.pass_to(context, |rows, left| estimator.fit_stream(rows, left))
        };
        match plan {
            Plan::Fixed(estimator) => fit(estimator),
            Plan::Automatic(auto) => {
                let sample = self.sample(seed, context)?;
                self.pass_to(context, |rows, left| auto.fit_stream(&sample, rows, left))
            }
            Plan::Learned(_) => Err(Error::Invalid("this model cannot stream its rows".into())),
            Plan::Tuned(tuner) => {
                let (estimator, tuning) = tuner.choose(&self.sample(seed, context)?, context)?;
                fit(&estimator)?.with_tuning(tuning)
            }
        }
    }

    /// A uniform sample of the prepared rows, small enough to tune on in memory.
    fn sample(&self, seed: u64, context: &Context) -> mercer::Result<Dataset<'static>> {
        const MAX_ROWS: usize = 50_000;
        let (mut sample, numbers) = self.pass_to(context, |stream, context| {
            let rows = (context.memory_bytes() as usize / 8 / self.row_bytes).clamp(1, MAX_ROWS);
            mercer::internal::sample(stream, rows, seed, context)
        })?;
        if let Some(groups) = self.files.groups(&numbers, self.bytes).map_err(invalid)? {
            sample = sample.grouped(groups.indices())?;
        }
        if let Some(times) = self.files.times(&numbers, self.bytes).map_err(invalid)? {
            sample = sample.timed(&times)?;
        }
        Ok(sample)
    }

    /// Runs `work` on the rows, with the reader's own memory taken off the limit.
    fn pass_to<T>(
        &self,
        context: &Context,
        work: impl FnOnce(&dyn Stream, &Context) -> mercer::Result<T>,
    ) -> mercer::Result<T> {
        let left = context.memory_bytes() - self.working_bytes;
        let mut outcome = work(self, &context.clone().memory_limit(left));
        if let Err(Error::Memory { needed, limit, .. }) = &mut outcome {
            (*needed, *limit) = (*needed + self.working_bytes, *limit + self.working_bytes);
        }
        outcome
    }

    fn dataset(&self, batch: Batch) -> Result<Dataset<'static>> {
        let TrainingFiles { path, roles, options, .. } = &self.files;
        let target = self.target_type.read(batch.targets(), &batch.columns)?;
        let mut weights = batch.weights;
        if let (Some(factors), Some(labels)) = (&self.factors, target.labels()) {
            let own: Vec<f64> = labels
                .classes()
                .names()
                .iter()
                .map(|name| *factors.get(name).unwrap_or(&0.0))
                .collect();
            let weights = weights.get_or_insert_with(|| vec![1.0; labels.indices().len()]);
            weights.iter_mut().zip(labels.indices()).for_each(|(weight, &j)| *weight *= own[j]);
        }
        let rows = match (batch.data, roles, &self.preparation) {
            (Data::Sheet(sheet), Some(roles), Some(preparation)) => {
                let table = roles.features(&sheet, options.date_order, path)?;
                let rows = Encoder::for_training(preparation).encode(&table);
                rows.map_err(|error| roles.locate(error, &sheet, path))?
            }
            (Data::Dense { rows, .. }, None, _) => rows,
            _ => return Err(self.files.changed()),
        };
        let dataset = match weights {
            Some(weights) if weights.iter().all(|&weight| weight == 0.0) => {
                Dataset::unlabeled(rows)
            }
            Some(weights) => Dataset::new(rows, target).and_then(|data| data.weighted(&weights)),
            None => Dataset::new(rows, target),
        };
        self.preparation.iter().try_fold(dataset.about(path)?, DatasetExt::prepared).about(path)
    }
}

impl Stream for Streamed {
    /// A thread reads and prepares each batch while the one before it is visited.
    fn for_each_batch(
        &self,
        bytes: usize,
        visit: &mut dyn FnMut(&Dataset<'_>) -> mercer::Result<()>,
    ) -> mercer::Result<()> {
        let (sender, receiver) = mpsc::sync_channel(0);
        let read = move || {
            let send = |batch: Batch| match batch.data.rows() {
                0 => Ok(()),
                _ => sender.send(Ok(self.dataset(batch)?)).or(Err(Failure::ClosedPipe)),
            };
            if let Err(failure) = self.files.for_each(bytes / self.row_bytes, bytes, send) {
                // If nobody is listening, the visitor has an error of its own.
                let _ = sender.send(Err(invalid(failure)));
            }
        };
        thread::scope(|scope| {
            let refused = |error| Error::System(format!("no thread can read the file: {error}"));
            thread::Builder::new().spawn_scoped(scope, read).map_err(refused)?;
            receiver.into_iter().try_for_each(|batch| visit(&batch?))
        })
    }
}

fn invalid(failure: Failure) -> Error {
    Error::Invalid(failure.to_string())
}
