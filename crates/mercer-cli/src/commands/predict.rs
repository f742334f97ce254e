//! `mercer predict`

use std::io;
use std::path::PathBuf;

use clap::Args;
use mercer::internal::{ContextExt, ModelExt};
use mercer::{Context, Matrix, Model};

use crate::failure::{About, Result, refuse};
use crate::flags::{ReadingFlags, ResourceFlags, level};
use crate::input::Batches;
use crate::output::{Predictions, PredictionsWriter, ProgressMeter};
use crate::output::{check_writable, warn, write_failure, write_to};

#[derive(Debug, Args)]
pub struct Predict {
    /// A saved model
    model: PathBuf,

    /// The data file to predict. It does not need a target column
    data: PathBuf,

    /// Where to write the predictions [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Add a column of predicted probabilities for each class
    #[arg(long)]
    probabilities: bool,

    /// Add a classifier's decision values, or a one-class model's anomaly score
    #[arg(long)]
    scores: bool,

    /// Add the columns lower and upper, a prediction interval with this coverage, such as 0.9
    #[arg(long, value_name = "LEVEL", value_parser = level)]
    interval: Option<f64>,

    /// Columns of DATA to copy to the output, such as an id
    #[arg(long, value_name = "COLUMN", num_args = 1..)]
    keep: Vec<String>,

    /// Write JSON instead of CSV
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    reading: ReadingFlags,
    #[command(flatten)]
    resources: ResourceFlags,
}

impl Predict {
    pub fn run(self) -> Result<()> {
        if let Some(output) = &self.output {
            check_writable(output, [self.model.as_path(), &self.data])?;
        }
        let model = Model::load(&self.model)?;
        if !model.has_probabilities() {
            let subject = format_args!("this {} model, which gives none", model.kind());
            refuse(&[("--probabilities", self.probabilities)], subject)?;
        }
        if model.classes().is_some() {
            refuse(&[("--interval", self.interval.is_some())], "a classifier")?;
        } else {
            refuse(&[("--scores", self.scores)], "a model with no classes")?;
        }
        if let Some(level) = self.interval.filter(|_| model.process().is_err()) {
            // A model that has no such intervals is refused before any data is read.
            model.interval_radii(level).about(&self.model)?;
        }
        write_to(self.output.as_deref(), |out| {
            let mut writer = PredictionsWriter::new(out, self.json);
            self.stream(&model, &mut writer).map_err(io::Error::other)?;
            writer.finish()
        })
    }

    fn stream(&self, model: &Model, writer: &mut PredictionsWriter) -> Result<()> {
        let (context, options, mut progress) =
            (self.resources.context()?, self.reading.options(), ProgressMeter::new());
        let mut batches =
            Batches::open(&self.data, model, &self.keep, options, context.memory_bytes())?;
        while let Some(mut queries) = batches.read(&mut |text| progress.suspend(|| warn(text)))? {
            let kept = queries.copy_columns(&self.keep)?;
            let rows = batches.encode(queries, &mut |text| progress.suspend(|| warn(text)))?;
            self.predict(
                model,
                &rows,
                kept,
                &progress.context_until(batches.fraction(), &context),
                |table| {
                    let written = progress.suspend(|| writer.write(table));
                    written.map_err(|error| write_failure(self.output.as_deref(), error))
                },
            )?;
        }
        drop(progress);
        batches.finish(&mut warn);
        Ok(())
    }

    /// Predicts one batch, appends the `kept` columns, and passes the table to `write`.
    fn predict(
        &self,
        model: &Model,
        rows: &Matrix,
        kept: Vec<(String, Vec<String>)>,
        context: &Context,
        write: impl FnOnce(&Predictions) -> Result<()>,
    ) -> Result<()> {
        let (mut probabilities, mut scores, mut predicted) = (None, None, None);
        if self.scores {
            let both = model.predict_with_scores(rows, context).about(&self.data)?;
            (predicted, scores) = (Some(both.0), Some(both.1));
        }
        if self.probabilities {
            let both = model.predict_with_probabilities(rows, false, context).about(&self.data)?;
            (predicted, probabilities) = (Some(both.0), Some(both.1));
        }
        let predicted =
            predicted.map_or_else(|| model.predict(rows, context), Ok).about(&self.data)?;
        let radii = self.interval.map(|level| model.radii_given(rows, None, level, context));
        let radii = radii.transpose().about(&self.data)?;
        let mut table = Predictions::new(&predicted);
        if let (Some(probabilities), Some(classes)) = (&probabilities, model.classes()) {
            let names = classes.names().into_iter().map(|class| format!("probability_{class}"));
            table.add_numbers(names, probabilities);
        }
        if let Some((scores, classes)) = scores.as_ref().zip(model.classes()) {
            let name = |class| {
                if scores.columns() == 1 { "score".into() } else { format!("score_{class}") }
            };
            table.add_numbers(classes.names().into_iter().map(name), scores);
        }
        if let Some((values, radii)) = predicted.values().zip(radii.as_ref()) {
            table.add_intervals(values, radii);
        }
        for (name, cells) in kept {
            table.add(name, move |row| cells[row].as_str().into());
        }
        write(&table)
    }
}
