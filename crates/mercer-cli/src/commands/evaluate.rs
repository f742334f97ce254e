//! `mercer evaluate`

use std::path::PathBuf;

use clap::Args;
use mercer::Model;

use crate::failure::{About, Result};
use crate::flags::{ReadingFlags, ResourceFlags};
use crate::input::Queries;
use crate::output::{Scores, print, warn, watched};

#[derive(Debug, Args)]
pub struct Evaluate {
    /// A saved model
    model: PathBuf,

    /// Rows that the model was not trained on
    data: PathBuf,

    /// The column with the true answers [default: the one that the model was trained on]
    #[arg(long, value_name = "COLUMN", num_args = 1..)]
    target: Vec<String>,

    /// A file with the true answers, one row for each row of DATA
    #[arg(long, value_name = "FILE", conflicts_with = "target")]
    labels: Option<PathBuf>,

    /// Print the scores as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    reading: ReadingFlags,
    #[command(flatten)]
    resources: ResourceFlags,
}

impl Evaluate {
    pub fn run(self) -> Result<()> {
        let model = Model::load(&self.model)?;
        let mut queries =
            Queries::read(&self.data, &model, &self.target, self.reading.options(), &mut warn)?;
        let truth = queries.truth(self.labels.as_deref(), &self.target, &mut warn)?;
        let rows = queries.into_rows(&mut warn)?;
        let predicted = watched(&self.resources.context(), |context| model.predict(&rows, context));
        let scores = Scores::new(&predicted.about(&self.data)?, &truth, warn);
        print(&scores.about(self.labels.as_ref().unwrap_or(&self.data))?, self.json)
    }
}
