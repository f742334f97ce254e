//! `mercer predict`

use std::io;
use std::path::PathBuf;

use clap::Args;
use mercer::internal::{ContextExt, ModelExt};
use mercer::{Context, Model};

use crate::failure::{About, Result, refuse};
use crate::flags::{ReadingFlags, ResourceFlags, level};
use crate::input::Batch;
use crate::output::{Meter, Predictions, PredictionsWriter};
use crate::output::{check_writable, unwritten, warn, write_to};

#[derive(Debug, Args)]
pub struct Predict {
    /// A saved model
    model: PathBuf,

    /// The rows to predict, with or without the target
    data: PathBuf,

    /// Where to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Add a column with each class's probability
    #[arg(long)]
    probabilities: bool,

    /// Add the bounds that hold the truth for this share of rows, such as 0.9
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
        }
        self.radii(&model)?;
        write_to(self.output.as_deref(), |out| {
            let mut writer = PredictionsWriter::new(out, self.json);
            self.stream(&model, &mut writer).map_err(io::Error::other)?;
            writer.finish()
        })
    }

    /// How far each target's interval reaches, if intervals were asked for.
    fn radii(&self, model: &Model) -> Result<Vec<f64>> {
        self.interval.map_or(Ok(Vec::new()), |level| model.interval_radii(level)).about(&self.model)
    }

    fn stream(&self, model: &Model, writer: &mut PredictionsWriter) -> Result<()> {
        let (context, mut meter) = (self.resources.context()?, Meter::new());
        let (reading, mut warnings) = ((&self.keep[..], self.reading.options()), Vec::new());
        let (limit, mut note) = (context.memory_bytes(), |warning| warnings.push(warning));
        let outcome = Batch::for_each(&self.data, model, reading, limit, &mut note, |batch| {
            let context = meter.until(batch.fraction, &context);
            self.predict(model, batch, &context, |table| {
                let written = meter.suspend(|| writer.write(table));
                written.map_err(|error| unwritten(self.output.as_deref(), error))
            })
        });
        drop(meter);
        warnings.into_iter().for_each(warn);
        outcome
    }

    /// Hands `write` one batch's columns.
    fn predict(
        &self,
        model: &Model,
        Batch { rows, kept, .. }: Batch,
        context: &Context,
        write: impl FnOnce(&Predictions) -> Result<()>,
    ) -> Result<()> {
        let (predicted, probabilities) = match self.probabilities {
            true => model.predict_with_probabilities(&rows, context).map(|(y, p)| (y, Some(p))),
            false => model.predict(&rows, context).map(|y| (y, None)),
        }
        .about(&self.data)?;

        let mut table = Predictions::new(&predicted);
        if let (Some(probabilities), Some(classes)) = (&probabilities, model.classes()) {
            let names = classes.names().into_iter().map(|class| format!("probability_{class}"));
            table.add_numbers(names, probabilities);
        }
        if let Some(values) = predicted.values() {
            table.add_bounds(values, &self.radii(model)?);
        }
        for (name, cells) in kept {
            table.add(name, move |row| cells[row].as_str().into());
        }
        write(&table)
    }
}
