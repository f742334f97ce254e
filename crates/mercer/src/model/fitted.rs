//! A fitted model of any kind.

use std::collections::BTreeMap;
use std::fmt;

use super::expansion::Expansion;
use super::method::Method;
use super::neighbors::Voters;
use crate::context::Context;
use crate::data::{Array, Classes, Dataset, Labels, Matrix, Preparation, Target};
use crate::engine::Neighborhoods;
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
}

#[allow(clippy::large_enum_variant, reason = "there is one for each model")]
pub(super) enum Body {
    Expansion(Method, Expansion),
    Neighbors(Voters),
}

/// The number of classes, if a model with an output for each can be fitted to them.
pub(super) fn require_classes(labels: &Labels) -> Result<usize> {
    let (classes, rows) = (labels.classes().count(), labels.indices().len());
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
    pub(super) fn new(body: Body, data: &Dataset, report: FitReport) -> Self {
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
        }
    }

    /// Each row's label, or its predicted numbers.
    pub fn predict(&self, rows: &Matrix, context: &Context) -> Result<Target> {
        let Some(classes) = &self.classes else {
            return self.scores(rows, context).map(Target::Values);
        };
        let indices = match &self.body {
            Body::Neighbors(voters) => voters.vote(&self.prepare(rows)?, context)?,
            Body::Expansion(method, _) => {
                let scores = self.scores(rows, context)?;
                (0..scores.rows()).map(|row| method.winner(&scores[row])).collect()
            }
        };
        Labels::new(classes.clone(), indices).map(Target::Labels)
    }

    /// The numbers behind each prediction. In regression they are the prediction; a classifier
    /// gives its decision values, and neighbours give their shares of the vote.
    pub fn scores(&self, rows: &Matrix, context: &Context) -> Result<Array> {
        let rows = self.prepare(rows)?;
        match &self.body {
            Body::Expansion(_, expansion) => expansion.evaluate(&rows, context),
            Body::Neighbors(voters) => {
                voters.average(&rows, self.classes.as_ref().map_or(0, Classes::count), context)
            }
        }
    }

    /// Whether the model gives [`probabilities`](Self::probabilities).
    pub fn has_probabilities(&self) -> bool {
        self.classes.is_some() && matches!(self.body, Body::Neighbors(_))
    }

    /// Each row's probability of each class.
    pub fn probabilities(&self, rows: &Matrix, context: &Context) -> Result<Array> {
        ensure!(self.has_probabilities(), "this {} model gives no probabilities", self.kind());
        self.scores(rows, context)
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

    /// The kind of model, such as `"ridge"`, `"knn"` or `"pca"`.
    pub fn kind(&self) -> &'static str {
        match &self.body {
            Body::Expansion(method, _) => method.kind(),
            Body::Neighbors(_) => "knn",
        }
    }

    /// The parameters that define the model, as names and text for people.
    pub fn parameters(&self) -> Vec<(&'static str, String)> {
        match &self.body {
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

    fn voters(&self) -> Result<&Voters> {
        match &self.body {
            Body::Neighbors(voters) => Ok(voters),
            Body::Expansion(..) => Err(Error::Invalid(format!(
                "a {} model does not search for neighbours",
                self.kind()
            ))),
        }
    }

    fn prepare<'a>(&self, rows: &Matrix<'a>) -> Result<Matrix<'a>> {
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
