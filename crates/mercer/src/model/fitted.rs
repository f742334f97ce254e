//! A fitted model of any kind.

use std::collections::BTreeMap;
use std::fmt;

use super::expansion::Expansion;
use super::known::Known;
use super::method::{Method, first_greatest, one_each};
use super::neighbors::Voters;
use super::transform::cosines;
use super::tuning::Tuning;
use crate::context::Context;
use crate::data::{Array, Classes, Dataset, Labels, Matrix, Preparation, Target};
use crate::engine::{Backend, Budget, Engine, Neighborhoods};
use crate::error::{Error, Result, ensure};
use crate::kernel::Kernel;
use crate::solver::FitReport;

/// A fitted model. It owns all that it needs, can be shared among threads, and can be saved.
///
/// Queries may differ from the training rows in precision and in being dense or sparse. They must
/// have as many columns, unless both are sparse: then missing columns are 0, and unseen ones still
/// count in distances.
pub struct Model {
    pub(super) body: Body,
    pub(super) classes: Option<Classes>,
    pub(super) features: usize,
    pub(super) training_rows: usize,
    pub(super) preparation: Option<Preparation>,
    pub(super) report: FitReport,
    pub(super) metadata: BTreeMap<String, String>,
    pub(super) tuning: Option<Tuning>,
    /// For ridge, the weights of its stored rows, which its deviations depend on.
    pub(super) weights: Option<Vec<f64>>,
}

#[allow(clippy::large_enum_variant, reason = "there is one for each model")]
pub(super) enum Body {
    Expansion(Method, Expansion),
    Neighbors(Voters),
}

/// The number of classes, if a model with an output for each can be fitted to them.
pub(super) fn require_classes(labels: &Labels) -> Result<usize> {
    check_classes(labels.classes().count(), labels.indices().len())
}

pub(super) fn check_classes(classes: usize, rows: usize) -> Result<usize> {
    ensure!(
        classes >= 2,
        "a classifier needs at least two classes, but the labels have only one class"
    );
    ensure!(
        classes <= 1000 || classes <= rows / 2,
        "there are {classes} classes in {rows} rows; the labels look like row ids, or like a number to regress on"
    );
    Ok(classes)
}

impl Model {
    pub(super) fn new(mut body: Body, data: &Dataset, report: FitReport) -> Self {
        let weights = match &body {
            Body::Expansion(Method::Ridge { .. }, sum) => data.weights_of(sum.support()),
            _ => None,
        };
        if let Body::Expansion(method, expansion) = &mut body
            && !method.transforms()
        {
            expansion.known = Known::of(data.target.as_ref(), expansion.support());
        }
        Self {
            body,
            classes: data
                .target
                .as_ref()
                .and_then(Target::labels)
                .map(|labels| labels.classes().clone()),
            features: data.rows.columns(),
            training_rows: data.rows.rows(),
            preparation: data.preparation.clone(),
            report,
            metadata: BTreeMap::new(),
            tuning: None,
            weights,
        }
    }

    /// Each row's label, or its predicted numbers.
    pub fn predict(&self, rows: &Matrix, context: &Context) -> Result<Target> {
        let Some(classes) = &self.classes else {
            return self.scores(rows, context).map(Target::Values);
        };
        let indices = match &self.body {
            Body::Neighbors(voters) => voters.vote(&self.prepare(rows)?, context)?,
            Body::Expansion(method, expansion) => {
                let winner = |scores: &[f64], out: &mut [f64]| {
                    out[0] = method.winner(scores, classes.count()) as f64
                };
                self.digest(expansion, rows, 1, context, winner)?
                    .values()
                    .iter()
                    .map(|&class| class as usize)
                    .collect()
            }
        };
        Labels::new(classes.clone(), indices).map(Target::Labels)
    }

    /// The numbers behind each prediction. In regression they are the prediction; a classifier
    /// gives its decision values, and neighbours give their shares of the vote.
    pub fn scores(&self, rows: &Matrix, context: &Context) -> Result<Array> {
        let rows = self.prepare(rows)?;
        match &self.body {
            Body::Expansion(Method::Fourier { .. }, angles) => {
                angles.evaluate(&rows, context).map(cosines)
            }
            Body::Expansion(_, expansion) => expansion.evaluate(&rows, context),
            Body::Neighbors(voters) => {
                voters.average(&rows, self.classes.as_ref().map_or(0, Classes::count), context)
            }
        }
    }

    /// A classifier's score for each class, or the one that two classes share. They are its
    /// [`scores`](Self::scores), unless those are for pairs of classes: then each class gets its votes,
    /// and up to ±⅓ for their margins.
    pub fn class_scores(&self, rows: &Matrix, context: &Context) -> Result<Array> {
        match (&self.body, self.classes.as_ref().map(Classes::count)) {
            (Body::Expansion(method, expansion), Some(classes)) => {
                self.digest(expansion, rows, one_each(classes), context, |scores, out| {
                    method.class_scores(scores, classes, out)
                })
            }
            (Body::Neighbors(_), Some(_)) => self.scores(rows, context),
            (_, None) => Err(Error::Invalid("this model is not a classifier".into())),
        }
    }

    /// Whether the model gives [`probabilities`](Self::probabilities).
    pub fn has_probabilities(&self) -> bool {
        match &self.body {
            Body::Expansion(method, _) => method.has_probabilities(),
            Body::Neighbors(_) => self.classes.is_some(),
        }
    }

    /// Each row's probability of each class. The predicted class has the greatest.
    pub fn probabilities(&self, rows: &Matrix, context: &Context) -> Result<Array> {
        let classes = self.probable_classes()?;
        match &self.body {
            Body::Expansion(method, expansion) => {
                self.digest(expansion, rows, classes, context, |scores, out| {
                    method.probabilities(scores, out)
                })
            }
            Body::Neighbors(_) => self.scores(rows, context),
        }
    }

    /// What [`predict`](Self::predict) and [`probabilities`](Self::probabilities) give, for the
    /// cost of one of them.
    pub fn predict_with_probabilities(
        &self,
        rows: &Matrix,
        context: &Context,
    ) -> Result<(Target, Array)> {
        let (classes, mut winners) = (self.probable_classes()?, Vec::new());
        let probabilities = match &self.body {
            Body::Expansion(method, expansion) => {
                self.digest(expansion, rows, classes, context, |scores, out| {
                    winners.push(method.winner(scores, classes));
                    method.probabilities(scores, out)
                })?
            }
            Body::Neighbors(_) => {
                let shares = self.scores(rows, context)?;
                winners.extend(shares.values().chunks(classes).map(first_greatest));
                shares
            }
        };
        let classes = self.classes.clone().expect("only a classifier has probabilities");
        Ok((Labels::new(classes, winners)?.into(), probabilities))
    }

    /// The logarithms of the probabilities. Those of logistic regression never underflow.
    pub fn log_probabilities(&self, rows: &Matrix, context: &Context) -> Result<Array> {
        let classes = self.probable_classes()?;
        if let Body::Expansion(method, expansion) = &self.body {
            return self.digest(expansion, rows, classes, context, |scores, out| {
                method.log_probabilities(scores, out)
            });
        }
        let mut shares = self.scores(rows, context)?;
        shares.values_mut().iter_mut().for_each(|share| *share = share.ln());
        Ok(shares)
    }

    /// For a neighbour model, the `count` training rows nearest to each row.
    pub fn nearest(&self, rows: &Matrix, count: usize, context: &Context) -> Result<Neighborhoods> {
        self.voters()?.search(&self.prepare(rows)?, Some(count), None, context)
    }

    /// For a neighbour model, the training rows no further than `radius` from each row.
    pub fn within(&self, rows: &Matrix, radius: f64, context: &Context) -> Result<Neighborhoods> {
        ensure!(radius >= 0.0, "the radius may not be negative, but is {radius}");
        self.voters()?.search(&self.prepare(rows)?, None, Some(radius), context)
    }

    /// For a neighbour model, the rows that it stores, after any scaling.
    pub fn stored_rows(&self) -> Option<&Matrix<'static>> {
        self.voters().ok().map(Voters::rows)
    }

    /// For a neighbour model, what its [`stored_rows`](Self::stored_rows) are labelled with, if anything.
    pub fn stored_targets(&self) -> Option<Target> {
        self.voters().ok()?.targets(self.classes.as_ref())
    }

    /// For a kernel model, the functions that it sums.
    pub fn expansion(&self) -> Option<&Expansion> {
        match &self.body {
            Body::Expansion(_, expansion) => Some(expansion),
            Body::Neighbors(_) => None,
        }
    }

    /// The model's kernel, if it has one, with every γ a number.
    pub fn kernel(&self) -> Option<&Kernel> {
        match &self.body {
            Body::Expansion(_, expansion) => Some(expansion.kernel()),
            Body::Neighbors(voters) => voters.kernel(),
        }
    }

    /// For principal components, the eigenvalues of the centred kernel matrix, from the largest down.
    pub fn eigenvalues(&self) -> Option<&[f64]> {
        match &self.body {
            Body::Expansion(Method::Pca { eigenvalues }, _) => Some(eigenvalues),
            _ => None,
        }
    }

    /// For a support vector machine, the SMO steps of each of its problems.
    pub fn steps(&self) -> Option<&[usize]> {
        match &self.body {
            Body::Expansion(Method::Svm(machines), _) => Some(&machines.steps),
            _ => None,
        }
    }

    /// The kind of model, which is `"ridge"`, `"logistic"`, `"svm"`, `"one-class"`, `"knn"`, or for a
    /// transformer `"pca"`, `"nystroem"` or `"fourier"`.
    pub fn kind(&self) -> &'static str {
        match &self.body {
            Body::Expansion(method, _) => method.kind(),
            Body::Neighbors(_) => "knn",
        }
    }

    /// The parameters that define the model, as names and text for people.
    pub fn parameters(&self) -> Vec<(&'static str, String)> {
        match &self.body {
            // Its expansion is only the linear part.
            Body::Expansion(method @ Method::Fourier { .. }, _) => method.parameters(),
            Body::Expansion(method, expansion) => {
                [vec![("kernel", expansion.kernel().to_string())], method.parameters()].concat()
            }
            Body::Neighbors(voters) => voters.parameters(),
        }
    }

    /// A classifier's classes.
    pub fn classes(&self) -> Option<&Classes> {
        self.classes.as_ref()
    }

    /// The columns of the training matrix.
    pub fn features(&self) -> usize {
        self.features
    }

    /// The rows of the training matrix.
    pub fn training_rows(&self) -> usize {
        self.training_rows
    }

    /// How the training data was encoded and scaled. The model scales its queries itself; a table
    /// must first go through [`Preparation::encode`].
    pub fn preparation(&self) -> Option<&Preparation> {
        self.preparation.as_ref()
    }

    /// For a model that learned length scales or a metric, how much each column of the input counts
    /// in its distances: shares that add up to 1, in the columns' order. A category counts as one
    /// column, and columns with no names are numbered from 1.
    pub fn feature_importances(&self) -> Option<Vec<(String, f64)>> {
        let preparation = self.preparation.as_ref()?;
        let name = |j: usize| preparation.names().map_or((j + 1).to_string(), |all| all[j].clone());
        let shares = preparation.importances()?.into_iter().enumerate();
        Some(shares.map(|(j, share)| (name(j), share)).collect())
    }

    /// How the model was fitted.
    pub fn report(&self) -> &FitReport {
        &self.report
    }

    /// Notes that are saved with the model, and otherwise left alone.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.metadata
    }

    /// The notes, to change.
    pub fn metadata_mut(&mut self) -> &mut BTreeMap<String, String> {
        &mut self.metadata
    }

    /// The targets of a regression.
    pub(super) fn targets(&self) -> Option<usize> {
        match &self.body {
            _ if self.classes.is_some() => None,
            Body::Expansion(_, expansion) => Some(expansion.intercepts().len()),
            Body::Neighbors(voters) => Some(voters.targets(None)?.values()?.columns()),
        }
    }

    fn probable_classes(&self) -> Result<usize> {
        ensure!(self.has_probabilities(), "this {} model gives no probabilities", self.kind());
        Ok(self.classes.as_ref().map_or(0, Classes::count))
    }

    /// What `digest` makes of each row's scores. Those may be many, so they come a batch at a time.
    fn digest(
        &self,
        expansion: &Expansion,
        rows: &Matrix,
        columns: usize,
        context: &Context,
        mut digest: impl FnMut(&[f64], &mut [f64]),
    ) -> Result<Array> {
        const MOST_BYTES: f64 = 64e6;
        let (rows, engine) = (self.prepare(rows)?, Backend::new(context));
        let budget =
            Budget::new(context).spend(8.0 * rows.rows() as f64 * columns as f64, "predicting")?;
        let mut results = Array::zeros(rows.rows(), columns);
        rows.for_each_batch(
            expansion.row_bytes(),
            MOST_BYTES.min(budget.left() / 4.0),
            |first, batch| {
                let scores = expansion.evaluate(batch, context)?;
                (0..scores.rows()).for_each(|row| digest(&scores[row], &mut results[first + row]));
                engine.check_in()
            },
        )?;
        Ok(results)
    }

    fn voters(&self) -> Result<&Voters> {
        match &self.body {
            Body::Neighbors(voters) => Ok(voters),
            Body::Expansion(..) => Err(Error::Invalid(format!(
                "a {} model does not search for neighbours",
                self.kind()
            ))),
        }
    }

    pub(super) fn prepare<'a>(&self, rows: &Matrix<'a>) -> Result<Matrix<'a>> {
        let any_width = match &self.body {
            Body::Expansion(_, expansion) => expansion.takes_any_width(),
            Body::Neighbors(voters) => voters.takes_any_width(),
        };
        ensure!(
            rows.columns() == self.features || (any_width && rows.is_sparse()),
            "the model expects {} features, but the rows have {}",
            self.features,
            rows.columns()
        );
        self.preparation
            .as_ref()
            .map_or_else(|| Ok(rows.clone()), |preparation| preparation.scale(rows))
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Model");
        fields.field("kind", &self.kind());
        for (name, value) in self.parameters() {
            fields.field(name, &format_args!("{value}"));
        }
        fields.finish_non_exhaustive()
    }
}
