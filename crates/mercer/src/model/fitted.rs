//! A fitted model of any kind.

use std::collections::BTreeMap;
use std::fmt;

use super::expansion::Expansion;
use super::known::StoredTargets;
use super::method::Method;
use super::neighbors::FittedNeighbors;
use super::tuning::Tuning;
use crate::context::Context;
use crate::data::{Classes, Dataset, Labels, MAX_CLASSES, Matrix, Preparation, Target};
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
    pub(super) tuning: Option<Tuning>,
    /// For ridge, the weights of its stored rows, which its deviations depend on.
    pub(super) weights: Option<Vec<f64>>,
}

#[allow(clippy::large_enum_variant, reason = "there is one for each model")]
pub(super) enum Body {
    Expansion(Method, Expansion),
    Neighbors(FittedNeighbors),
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
    ensure!(
        classes <= MAX_CLASSES,
        "there are {classes} classes, and a model may have at most {MAX_CLASSES}"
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
            expansion.known = StoredTargets::of(data.target.as_ref(), expansion.support());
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

    /// For a neighbor model, the `count` training rows nearest to each row.
    pub fn nearest(&self, rows: &Matrix, count: usize, context: &Context) -> Result<Neighborhoods> {
        self.voters()?.search(&self.prepare(rows)?, Some(count), None, context)
    }

    /// For a neighbor model, the training rows no further than `radius` from each row.
    pub fn within(&self, rows: &Matrix, radius: f64, context: &Context) -> Result<Neighborhoods> {
        ensure!(radius >= 0.0, "the radius may not be negative, but is {radius}");
        self.voters()?.search(&self.prepare(rows)?, None, Some(radius), context)
    }

    /// For a neighbor model, the rows that it stores, after any scaling.
    pub(crate) fn stored_rows(&self) -> Option<&Matrix<'static>> {
        self.voters().ok().map(FittedNeighbors::rows)
    }

    /// For a neighbor model, what its [`stored_rows`](Self::stored_rows) are labeled with, if anything.
    pub(crate) fn stored_targets(&self) -> Option<Target> {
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

    /// For principal components, the eigenvalues of the centered kernel matrix, from the largest down.
    pub fn eigenvalues(&self) -> Option<&[f64]> {
        match &self.body {
            Body::Expansion(Method::Pca { eigenvalues }, _) => Some(eigenvalues),
            _ => None,
        }
    }

    /// For a support vector machine, the SMO steps of each of its problems.
    pub(crate) fn steps(&self) -> Option<&[usize]> {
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
    pub(crate) fn parameters(&self) -> Vec<(&'static str, String)> {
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

    /// For an automatic model of 2 to 4,096 features, how far shuffling each column of the input moves
    /// its scores: shares that add up to 1, in the columns' order. A category counts as one column,
    /// and columns with no names are numbered from 1.
    pub fn feature_importances(&self) -> Option<Vec<(String, f64)>> {
        let shares =
            self.tuning.as_ref().map(|own| &own.importances).filter(|all| !all.is_empty())?;
        let names = self.preparation.as_ref().and_then(Preparation::names);
        let name = |j: usize| names.map_or((j + 1).to_string(), |all| all[j].clone());
        Some(shares.iter().enumerate().map(|(j, &share)| (name(j), share)).collect())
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

    fn voters(&self) -> Result<&FittedNeighbors> {
        match &self.body {
            Body::Neighbors(voters) => Ok(voters),
            Body::Expansion(..) => Err(Error::Invalid(format!(
                "a {} model does not search for neighbors",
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
