//! `mercer predict`

use std::path::PathBuf;

use clap::Args;
use mercer::Model;

use crate::failure::{About, Result, refuse};
use crate::flags::{ReadingFlags, ResourceFlags};
use crate::input::Queries;
use crate::output::{Predictions, check_writable, warn, watched, write_to};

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
        let mut queries =
            Queries::read(&self.data, &model, &self.keep, self.reading.options(), &mut warn)?;
        let kept = queries.copy_columns(&self.keep)?;
        let rows = queries.into_rows(&mut warn)?;
        let context = self.resources.context();
        let predicted =
            watched(&context, |context| model.predict(&rows, context)).about(&self.data)?;
        let probabilities = (self.probabilities)
            .then(|| watched(&context, |context| model.probabilities(&rows, context)))
            .transpose()?;

        let mut table = Predictions::new(&predicted);
        if let (Some(probabilities), Some(classes)) = (&probabilities, model.classes()) {
            let names = classes.names().into_iter().map(|class| format!("probability_{class}"));
            table.add_numbers(names, probabilities);
        }
        for (name, cells) in kept {
            table.add(name, move |row| cells[row].as_str().into());
        }
        let write = if self.json { Predictions::write_json } else { Predictions::write_csv };
        write_to(self.output.as_deref(), |out| write(&table, out))
    }
}
