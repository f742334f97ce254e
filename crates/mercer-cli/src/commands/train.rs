//! `mercer train`

use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use mercer::internal::{ContextExt, PreparationExt};

use crate::failure::{Failure, Result};
use crate::flags::{ColumnFlags, Goal, ModelFlags, ReadingFlags, ResourceFlags};
use crate::input::{Request, Rows, Training};
use crate::output::{Summary, check_writable, print, warn, with_progress, write_to};

#[derive(Debug, Args)]
#[command(allow_negative_numbers = true)]
pub struct Train {
    /// The training data: a CSV, ARFF, Parquet, LIBSVM, IDX or .npy file, which may be gzipped, or a
    /// folder of Parquet files
    data: PathBuf,

    /// Where to save the model
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,

    /// Print the summary as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    columns: ColumnFlags,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    reading: ReadingFlags,
    #[command(flatten)]
    resources: ResourceFlags,
}

impl Train {
    pub fn run(self) -> Result<()> {
        // Check the flags first, since reading the data may take a long time.
        self.model.params()?;
        let inputs = [Some(self.data.as_path()), self.columns.labels.as_deref()];
        check_writable(&self.output, inputs.into_iter().flatten())?;

        let (goal, options) = (self.model.goal(&self.columns)?, self.reading.options());
        let (context, has_centers) = (self.resources.context()?, self.model.has_centers());
        let request = Request::new(&self.data, &self.columns, goal, &self.model.kernel, options)
            .raw_values(self.model.knn.needs_raw_values());
        let reader = request.reader()?;
        let (given, found) = (self.model.image, reader.image_shape());
        if let Some((given, found)) = given.zip(found).filter(|(given, found)| given != found) {
            let path = self.data.display();
            return Err(Failure::Usage(format!(
                "--image is {given}, but {path} holds images of {found}"
            )));
        }
        let Training { dataset, origin, task } =
            request.open(reader, context.memory_bytes(), has_centers, &mut warn)?;
        if let Some((task, reason)) = &task {
            self.model.check_task(*task, reason)?;
        }
        let plan = self
            .model
            .plan(&self.columns, task.as_ref().map(|(task, _)| *task))?
            .of_images(given.or(found));
        let start = Instant::now();
        let mut model = with_progress(&context, |context| match &dataset {
            Rows::Held(dataset) => plan.fit(dataset, context),
            Rows::Streamed(file) => file.fit(&plan, self.model.seed, context),
        })?;
        let seconds = start.elapsed().as_secs_f64();
        drop(dataset);
        origin.store_in(&mut model);
        let bytes = model.to_bytes()?;
        write_to(Some(&self.output), |out| out.write_all(&bytes))?;

        let mut summary = Summary::new(&model);
        summary.task_reason = task.map(|(_, reason)| reason);
        summary.seconds = Some(seconds);
        let held_out = model.tuning().and_then(|tuning| tuning.held_out.as_ref());
        let findings = held_out.iter().flat_map(|held_out| &held_out.warnings);
        model.report().warnings.iter().chain(findings).cloned().for_each(warn);
        if self.columns.time.is_none()
            && !matches!(goal, Goal::Describe | Goal::Regress)
            && let Some(column) = model.preparation().and_then(PreparationExt::date_column)
        {
            warn(format!(
                "{column} holds dates; to score the model on later rows, name it in --time"
            ));
        }
        print(&summary, self.json)
    }
}
