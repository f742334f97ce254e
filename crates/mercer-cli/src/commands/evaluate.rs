//! `mercer evaluate`

use std::path::PathBuf;

use clap::Args;
use mercer::internal::ModelExt;
use mercer::{Model, Target};

use crate::failure::{About, Failure, Result};
use crate::flags::{ReadingFlags, ResourceFlags};
use crate::input::Queries;
use crate::output::{Legend, Scores, Trial, print, warn, watched};

#[derive(Debug, Args)]
pub struct Evaluate {
    /// A saved model
    pub model: PathBuf,

    /// Rows that the model was not trained on
    pub data: PathBuf,

    /// The column with the true answers [default: the one that the model was trained on]
    #[arg(long, value_name = "COLUMN", num_args = 1..)]
    target: Vec<String>,

    /// A file with the true answers, one row for each row of DATA
    #[arg(long, value_name = "FILE", conflicts_with = "target")]
    pub labels: Option<PathBuf>,

    /// Print the scores as JSON
    #[arg(long)]
    pub json: bool,

    #[command(flatten)]
    reading: ReadingFlags,
    #[command(flatten)]
    pub resources: ResourceFlags,
}

impl Evaluate {
    pub fn run(self) -> Result<()> {
        let model = Model::load(&self.model)?;
        if model.is_transformer() {
            let cause = format!(
                "a {} model has no right answers to score; predict writes its features",
                model.kind()
            );
            return Err(Failure::about(&self.model, cause));
        }
        print(&self.trial(&model, &mut warn)?.scores, self.json)
    }

    /// Predicts the rows, and scores the predictions.
    pub fn trial<'a>(&self, model: &'a Model, warn: &mut dyn FnMut(String)) -> Result<Trial<'a>> {
        let mut queries =
            Queries::read(&self.data, model, &self.target, self.reading.options(), warn)?;
        let is_one_class = model.kind() == "one-class";
        let truth = if model.is_transformer() {
            None
        } else if is_one_class && self.labels.is_none() && self.target.is_empty() {
            // A file's own labels count only if they mark inliers and outliers.
            queries.truth(None, &[], warn).ok().filter(is_signs)
        } else {
            Some(queries.truth(self.labels.as_deref(), &self.target, warn)?)
        };
        let numbering = queries.numbering.clone();
        let rows = queries.into_rows(warn)?;
        let (predicted, logs) = watched(&self.resources.context()?, |context| {
            let logs = model.has_probabilities().then(|| model.log_probabilities(&rows, context));
            Ok::<_, mercer::Error>((model.predict(&rows, context)?, logs.transpose()?))
        })
        .about(&self.data)?;

        let mut scores = Scores::of(rows.rows());
        if let Some(labels) = predicted.labels().filter(|_| is_one_class) {
            scores.count_outliers(labels);
        }
        if let Some(truth) = &truth {
            let source = self.labels.as_ref().unwrap_or(&self.data);
            scores.compare(&predicted, logs.as_ref(), truth, warn).about(source)?;
        }
        let legend = Legend::of(model);
        Ok(Trial { model, legend, rows, numbering, predicted, logs, truth, scores })
    }
}

fn is_signs(truth: &Target) -> bool {
    let is_sign = |name: &String| name == "1" || name == "-1";
    truth.labels().is_some_and(|labels| labels.classes().names().iter().all(is_sign))
}
