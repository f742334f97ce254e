//! A fitted model of any kind.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::density::FittedDensity;
use super::expansion::Expansion;
use super::kind::ModelKind;
use super::method::Method;
use super::neighbors::FittedNeighbors;
use super::process::FittedProcess;
use super::stored_targets::StoredTargets;
use super::tuning::{Residuals, Tuning};
use crate::context::Context;
use crate::data::{Array, Classes, CodedMatrix, Convolution, Dataset, Matrix, Preparation, Target};
use crate::engine::Neighborhoods;
use crate::error::{Error, Result, ensure};
use crate::kernel::Kernel;
use crate::solver::FitReport;
use crate::solver::gp::{Basis, Factored};
use crate::solver::link::Link;

/// A fitted model. It owns all that it needs, can be shared among threads, and can be saved.
///
/// Queries may differ from the training rows in precision and in being dense or sparse. They must
/// have as many columns, unless both are sparse: then missing columns are 0, and unseen ones still
/// count in distances.
pub struct Model {
    pub(in crate::model) predictor: Predictor,
    pub(in crate::model) classes: Option<Classes>,
    pub(in crate::model) features: usize,
    pub(in crate::model) training_rows: usize,
    pub(in crate::model) preparation: Option<Preparation>,
    pub(in crate::model) images: Option<Box<ImageStep>>,
    pub(in crate::model) report: FitReport,
    pub(in crate::model) metadata: BTreeMap<String, String>,
    pub(in crate::model) tuning: Option<Tuning>,
    /// The probability above which the second of two classes is predicted.
    pub(in crate::model) threshold: Option<f64>,
    /// For ridge, the weights of its stored rows, which its deviations depend on.
    pub(in crate::model) weights: Option<Vec<f64>>,
    /// A Gaussian process of ridge's residuals. It takes the rows as they are before they are scaled.
    pub(in crate::model) correction: Option<Box<Model>>,
    pub(in crate::model) blend: Option<Box<Blend>>,
    pub(in crate::model) spread: Option<Box<Spread>>,
    /// For ridge, what the first call for deviations leaves for later ones.
    pub(in crate::model) factors: OnceLock<Vec<(Factored, Basis)>>,
    /// The stored rows before a full metric mixed their columns, if that form is much smaller. The
    /// model file holds them instead of the mapped rows.
    pub(in crate::model) unmapped_rows: Option<CodedMatrix>,
}

/// What happens to rows that are images, after any scaling.
pub struct ImageStep {
    pub convolution: Convolution,
    /// The images behind the expansion's rows, if those are features.
    pub stored: Option<Matrix<'static>>,
}

/// A second model, whose outputs are added to the first's.
pub struct Blend {
    pub mixing: Mixing,
    /// It takes the rows as they are before the first model scales them.
    pub second: Model,
}

/// How two models' outputs are added.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Mixing {
    pub weights: [f64; 2],
    /// If the second model predicts the target's logarithm, what its exponential is multiplied by.
    pub exponential: Option<f64>,
}

/// What makes a regression's intervals differ from row to row.
pub struct Spread {
    /// Ridge on the logarithm of each target's error.
    pub model: Model,
    /// The held-out errors, each divided by its row's spread.
    pub residuals: Residuals,
}

/// What turns a prepared row into scores.
#[allow(clippy::large_enum_variant, reason = "there is one for each model")]
pub enum Predictor {
    Expansion(Method, Expansion),
    Neighbors(FittedNeighbors),
    Density(FittedDensity),
    Process(FittedProcess),
    /// Nothing: the features of the images are the result.
    Features,
}

impl Model {
    /// A model that was fitted to this data.
    pub(in crate::model) fn new(predictor: Predictor, data: &Dataset, report: FitReport) -> Self {
        let labels = data.target.as_ref().and_then(Target::labels);
        Self {
            predictor,
            classes: labels.map(|labels| labels.classes().clone()),
            features: data.rows.columns(),
            training_rows: data.rows.rows(),
            preparation: data.preparation.clone(),
            images: None,
            report,
            metadata: BTreeMap::new(),
            tuning: None,
            threshold: None,
            weights: None,
            factors: OnceLock::new(),
            correction: None,
            blend: None,
            spread: None,
            unmapped_rows: None,
        }
    }

    /// A kernel model that was fitted to this data. A transformer ignores the data's target.
    pub(in crate::model) fn of_expansion(
        method: Method,
        mut expansion: Expansion,
        data: &Dataset,
        report: FitReport,
    ) -> Self {
        let (kind, support) = (method.kind(), expansion.support());
        let weights = (kind == ModelKind::Ridge).then(|| data.weights_of(support)).flatten();
        let target = data.target.as_ref().filter(|_| !kind.is_transformer());
        expansion.targets = StoredTargets::of(target, support);
        let model = Self::new(Predictor::Expansion(method, expansion), data, report);
        Self { classes: target.and(model.classes), weights, ..model }
    }

    /// Gives a ridge classifier probabilities through this link.
    pub(crate) fn with_link(mut self, fitted: Link) -> Self {
        if let Predictor::Expansion(Method::Ridge { link, .. }, _) = &mut self.predictor {
            *link = Some(fitted);
        }
        self
    }

    /// Gives an SVM the probabilities of another of the same classes, fitted to fewer rows.
    pub(crate) fn with_calibrations_of(mut self, other: &Self) -> Self {
        if let (
            Predictor::Expansion(Method::Svm(own), _),
            Predictor::Expansion(Method::Svm(other), _),
        ) = (&mut self.predictor, &other.predictor)
        {
            own.calibrations.clone_from(&other.calibrations);
        }
        self
    }

    /// Adds a warning to the fit report.
    pub(crate) fn with_warning(mut self, warning: String) -> Self {
        self.report.warnings.push(warning);
        self
    }

    /// Gives the model its stored rows as they were before its learned metric was applied.
    pub(crate) fn with_unmapped_rows(self, rows: &Matrix) -> Self {
        Self { unmapped_rows: CodedMatrix::encode(rows), ..self }
    }

    /// Attaches the record of how the model's parameters were chosen.
    pub(crate) fn with_tuning(self, tuning: Tuning) -> Result<Self> {
        ensure!(
            (tuning.residuals.as_ref())
                .is_none_or(|sizes| Some(sizes.0.columns()) == self.target_count()),
            "the tuning's residuals do not match the model's targets"
        );
        let kinds = self.preparation.as_ref().map_or(0, |preparation| preparation.kinds().len());
        let columns = if kinds == 0 { self.features } else { kinds };
        ensure!(
            [0, columns].contains(&tuning.importances.len()),
            "the tuning's importances do not match the model's columns"
        );
        let model = tuning.threshold.into_iter().try_fold(self, Self::with_threshold)?;
        Ok(Self { tuning: Some(Tuning { threshold: None, ..tuning }), ..model })
    }

    /// For a neighbor model, the `count` training rows nearest to each row.
    pub fn nearest(&self, rows: &Matrix, count: usize, context: &Context) -> Result<Neighborhoods> {
        self.neighbors()?.search(&self.prepare(rows, context)?, Some(count), None, context)
    }

    /// For a neighbor model, the training rows no farther than `radius` from each row.
    pub fn within(&self, rows: &Matrix, radius: f64, context: &Context) -> Result<Neighborhoods> {
        ensure!(radius >= 0.0, "the radius may not be negative, but is {radius}");
        self.neighbors()?.search(&self.prepare(rows, context)?, None, Some(radius), context)
    }

    /// For a density, `count` random rows drawn from it. It must use the Euclidean metric, and have
    /// been fitted to rows that were neither encoded nor scaled.
    pub fn sample(&self, count: usize, seed: u64, context: &Context) -> Result<Array> {
        let Predictor::Density(density) = &self.predictor else {
            return Err(Error::Invalid(format!(
                "a {} model has no density to sample",
                self.kind()
            )));
        };
        ensure!(
            self.preparation.is_none(),
            "a density of encoded or scaled rows cannot be sampled"
        );
        density.sample(count, seed, context)
    }

    /// For a density, its bandwidth.
    pub fn bandwidth(&self) -> Option<f64> {
        let Predictor::Density(density) = &self.predictor else { return None };
        density.params.width()
    }

    /// For a neighbor model, a density or a Gaussian process, the rows that it stores, after any scaling.
    pub(crate) fn stored_rows(&self) -> Option<&Matrix<'static>> {
        match &self.predictor {
            Predictor::Expansion(..) | Predictor::Features => None,
            Predictor::Neighbors(neighbors) => Some(neighbors.rows()),
            Predictor::Density(density) => Some(&density.rows),
            Predictor::Process(process) => Some(&process.data.rows),
        }
    }

    /// For a density, the weights of its [`stored_rows`](Self::stored_rows), if it was given any.
    pub(crate) fn stored_weights(&self) -> Option<&[f64]> {
        let Predictor::Density(density) = &self.predictor else { return None };
        density.weights.as_deref()
    }

    /// For a neighbor model, what its [`stored_rows`](Self::stored_rows) are labeled with, if anything.
    pub(crate) fn stored_targets(&self) -> Option<Target> {
        self.neighbors().ok()?.target(self.classes.as_ref())
    }

    /// For a kernel model, the functions that it sums. A Gaussian process's leave out the slopes of
    /// a linear trend, and it has none if its mean comes from each query's neighbors. Where an
    /// [automatic model](crate::Auto) is a sum of several, this is the first, before it is weighted.
    pub fn expansion(&self) -> Option<&Expansion> {
        match &self.predictor {
            Predictor::Expansion(_, expansion) => Some(expansion),
            Predictor::Process(process) => (!process.is_local()).then_some(&process.expansion),
            Predictor::Neighbors(_) | Predictor::Density(_) | Predictor::Features => None,
        }
    }

    /// The model's kernel, if it has one, with every γ a number. It is that of the
    /// [`expansion`](Self::expansion).
    pub fn kernel(&self) -> Option<&Kernel> {
        match &self.predictor {
            Predictor::Expansion(_, expansion) => Some(expansion.kernel()),
            Predictor::Neighbors(neighbors) => neighbors.kernel(),
            Predictor::Process(process) => Some(process.expansion.kernel()),
            Predictor::Density(_) | Predictor::Features => None,
        }
    }

    /// For principal components, the eigenvalues of the centered kernel matrix, from the largest down.
    pub fn eigenvalues(&self) -> Option<&[f64]> {
        let Predictor::Expansion(Method::Pca { eigenvalues }, _) = &self.predictor else {
            return None;
        };
        Some(eigenvalues)
    }

    /// For a support vector machine, the SMO steps of each of its problems.
    pub(crate) fn steps(&self) -> Option<&[usize]> {
        let Predictor::Expansion(Method::Svm(machines), _) = &self.predictor else { return None };
        Some(&machines.steps)
    }

    /// The kind of model, which is `"ridge"`, `"logistic"`, `"svm"`, `"one-class"`, `"knn"`,
    /// `"gp"`, `"density"`, or for a transformer `"pca"`, `"nystroem"`, `"fourier"` or
    /// `"convolution"`.
    pub fn kind(&self) -> &'static str {
        self.model_kind().name()
    }

    /// The kind of model, to match on.
    pub(crate) fn model_kind(&self) -> ModelKind {
        match &self.predictor {
            Predictor::Expansion(method, _) => method.kind(),
            Predictor::Neighbors(_) => ModelKind::Neighbors,
            Predictor::Density(_) => ModelKind::Density,
            Predictor::Process(_) => ModelKind::Process,
            Predictor::Features => ModelKind::Convolution,
        }
    }

    /// A classifier's classes.
    pub fn classes(&self) -> Option<&Classes> {
        self.classes.as_ref()
    }

    /// The number of columns of the training matrix.
    pub fn features(&self) -> usize {
        self.features
    }

    /// The number of rows of the training matrix.
    pub fn training_rows(&self) -> usize {
        self.training_rows
    }

    /// How the training data was encoded and scaled. The model scales its queries itself; a table
    /// must first go through [`Preparation::encode`].
    pub fn preparation(&self) -> Option<&Preparation> {
        self.preparation.as_ref()
    }

    /// The permutation importance of each input column, in order, as fractions that add up to 1.
    /// Only an automatic model of 2 to 4,096 features has them. A categorical column counts as one
    /// column, and columns with no names are numbered from 1.
    pub fn feature_importances(&self) -> Option<Vec<(String, f64)>> {
        let shares =
            self.tuning.as_ref().map(|own| &own.importances).filter(|all| !all.is_empty())?;
        let names = self.preparation.as_ref().and_then(Preparation::names);
        let name = |j: usize| names.map_or((j + 1).to_string(), |all| all[j].clone());
        Some(shares.iter().enumerate().map(|(j, &share)| (name(j), share)).collect())
    }

    /// How the model's parameters were chosen, if they were tuned.
    pub fn tuning(&self) -> Option<&Tuning> {
        self.tuning.as_ref()
    }

    /// Whether the automatic model chose it.
    pub(crate) fn is_automatic(&self) -> bool {
        self.tuning.as_ref().is_some_and(|tuning| !tuning.choices.is_empty())
    }

    /// How the model was fitted.
    pub fn report(&self) -> &FitReport {
        &self.report
    }

    /// Notes that are saved with the model, and otherwise left alone.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.metadata
    }

    /// Gives the notes for editing.
    pub fn metadata_mut(&mut self) -> &mut BTreeMap<String, String> {
        &mut self.metadata
    }

    /// The number of targets, if the model is a regression.
    pub(in crate::model) fn target_count(&self) -> Option<usize> {
        if self.classes.is_some() {
            return None;
        }
        match &self.predictor {
            Predictor::Expansion(_, expansion) => Some(expansion.intercepts().len()),
            Predictor::Neighbors(neighbors) => Some(neighbors.target(None)?.values()?.columns()),
            Predictor::Density(_) | Predictor::Features => None,
            Predictor::Process(process) => Some(process.data.scales.len()),
        }
    }

    fn neighbors(&self) -> Result<&FittedNeighbors> {
        match &self.predictor {
            Predictor::Neighbors(neighbors) => Ok(neighbors),
            Predictor::Expansion(..)
            | Predictor::Density(_)
            | Predictor::Process(_)
            | Predictor::Features => Err(Error::Invalid(format!(
                "a {} model does not search for neighbors",
                self.kind()
            ))),
        }
    }

    /// The rows as the kernel takes them: scaled, and turned into features if they are images.
    pub(in crate::model) fn prepare<'a>(
        &self,
        rows: &Matrix<'a>,
        context: &Context,
    ) -> Result<Matrix<'a>> {
        let scaled = self.scaled(rows)?;
        match self.convolution() {
            Some(convolution) => convolution.apply::<f32>(&scaled, context),
            None => Ok(scaled),
        }
    }

    /// Checks the width of the rows, and scales them as the training rows were scaled.
    pub(super) fn scaled<'a>(&self, rows: &Matrix<'a>) -> Result<Matrix<'a>> {
        self.images.iter().try_for_each(|own| own.convolution.shape.check(rows.columns()))?;
        let any_width = match &self.predictor {
            Predictor::Expansion(_, expansion) => expansion.takes_any_width(),
            Predictor::Neighbors(neighbors) => neighbors.takes_any_width(),
            Predictor::Density(_) | Predictor::Process(_) | Predictor::Features => false,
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
