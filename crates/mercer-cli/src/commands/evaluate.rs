//! `mercer evaluate`

use std::path::PathBuf;

use clap::Args;
use mercer::Model;
use mercer::internal::{ContextExt, ModelExt, ModelKind};

use crate::failure::{About, Failure, Result};
use crate::flags::{ReadingFlags, ResourceFlags};
use crate::input::{Batches, TrueTargets, joined, stacked};
use crate::output::{Evaluation, Evidence, ModelNames, ProgressMeter, Scores, print, warn};

/// With more classes than this, each row's scores would take too much memory to keep.
const MAX_SCORED_CLASSES: usize = 256;

#[derive(Debug, Args)]
pub struct Evaluate {
    /// A saved model
    pub model: PathBuf,

    /// The test data: rows that the model was not trained on
    pub data: PathBuf,

    /// The column that holds the true targets [default: the target column used in training]
    #[arg(long, value_name = "COLUMN", num_args = 1..)]
    target: Vec<String>,

    /// A file that holds the true targets, with one row for each row of DATA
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
        if model.model_kind().is_transformer() {
            let cause = format!(
                "a {} model is a transformer, so there are no right answers to score it against; \
                 use predict to write its features",
                model.kind()
            );
            return Err(Failure::about(&self.model, cause));
        }
        if model.model_kind() == ModelKind::Density {
            let cause = "a density has no right answers to score it against; use predict to write its logarithm";
            return Err(Failure::about(&self.model, cause));
        }
        print(&self.evaluate(&model, self.open(&model)?, &mut warn)?.scores, self.json)
    }

    pub fn open<'a>(&'a self, model: &'a Model) -> Result<Batches<'a>> {
        let limit = self.resources.context()?.memory_bytes();
        Batches::open(&self.data, model, &self.target, self.reading.options(), limit)
    }

    /// Predicts the rows, and scores the predictions. Only the last batch's rows are kept.
    pub fn evaluate<'a>(
        &self,
        model: &'a Model,
        mut batches: Batches,
        warn: &mut dyn FnMut(String),
    ) -> Result<Evaluation<'a>> {
        let (context, mut progress) = (self.resources.context()?, ProgressMeter::new());
        let mut truth = TrueTargets::new(model, self.labels.as_deref(), &self.target)?;
        let (mut predicted, mut evidence, mut last, mut count) = (Vec::new(), Vec::new(), None, 0);
        while let Some(mut queries) = batches.read(&mut |text| progress.suspend(|| warn(text)))? {
            truth.add(&mut queries)?;
            if queries.rows() == 0 {
                continue;
            }
            let rows = batches.encode(queries, &mut |text| progress.suspend(|| warn(text)))?;
            let context = progress.context_until(batches.fraction(), &context);
            if model.has_probabilities() {
                let (labels, logarithms) =
                    model.predict_with_probabilities(&rows, true, &context).about(&self.data)?;
                predicted.push(labels);
                evidence.push(logarithms);
            } else if model.classes().is_some_and(|own| own.count() <= MAX_SCORED_CLASSES) {
                let (labels, scores) =
                    model.predict_with_scores(&rows, &context).about(&self.data)?;
                predicted.push(labels);
                evidence.push(scores);
            } else {
                predicted.push(model.predict(&rows, &context).about(&self.data)?);
            }
            count += rows.rows();
            last = Some(rows);
        }
        drop(progress);
        let (truth, numbering) = truth.finish(&self.reading.options(), warn)?;
        batches.finish(warn);
        let rows = last.ok_or_else(|| Failure::about(&self.data, "it has no rows"))?;
        let predicted = joined(predicted)?;
        let values = (!evidence.is_empty()).then(|| stacked(&evidence)).transpose()?;
        drop(evidence);

        let mut scores = Scores::of(count);
        if let Some(labels) =
            predicted.labels().filter(|_| model.model_kind() == ModelKind::OneClass)
        {
            scores.count_outliers(labels);
        }
        if let Some(truth) = &truth {
            let source = self.labels.as_ref().unwrap_or(&self.data);
            let evidence = values.as_ref().map(|values| Evidence { model, values });
            scores.compare(&predicted, evidence, truth, warn).about(source)?;
        }
        let names = ModelNames::of(model);
        Ok(Evaluation {
            model,
            names,
            rows,
            numbering,
            predicted,
            log_probabilities: values.filter(|_| model.has_probabilities()),
            truth,
            scores,
        })
    }
}
