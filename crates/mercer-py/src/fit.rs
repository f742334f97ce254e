//! One function for each kind of model. Each takes the data, the resources and a dict of settings.

use mercer::{
    Kernel, Logistic, LogisticSolver, Metric, Neighbors, Pca, Ridge, RidgeSolver, Svm, Weighting,
};
use pyo3::prelude::*;

use crate::dataset::Data;
use crate::json::Json;
use crate::model::Model;
use crate::parts::fit_source;
use crate::resources::Resources;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct RidgeSettings {
    kernel: Json<Kernel>,
    alphas: Vec<f64>,
    intercept: bool,
    centers: Option<usize>,
    solver: Json<RidgeSolver>,
    tolerance: Option<f64>,
    max_iterations: Option<usize>,
    pub seed: u64,
}

impl RidgeSettings {
    pub fn ridge(&self) -> Ridge {
        let mut ridge = Ridge::new(self.kernel.0.clone())
            .alphas(&self.alphas)
            .intercept(self.intercept)
            .solver(self.solver.0)
            .seed(self.seed);
        ridge = self.centers.into_iter().fold(ridge, Ridge::centers);
        ridge = self.tolerance.into_iter().fold(ridge, Ridge::tolerance);
        self.max_iterations.into_iter().fold(ridge, Ridge::max_iterations)
    }
}

#[pyfunction]
pub fn fit_ridge(
    rows: &Bound<PyAny>,
    resources: Resources,
    settings: RidgeSettings,
) -> PyResult<Model> {
    fit_source(rows, resources, &settings.ridge().into())
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct LogisticSettings {
    kernel: Json<Kernel>,
    c: f64,
    intercept: bool,
    centers: Option<usize>,
    /// Whether to solve for the weights or for the coefficients, unless the kernel is to decide.
    primal: Option<bool>,
    tolerance: Option<f64>,
    max_iterations: Option<usize>,
    seed: u64,
}

#[pyfunction]
pub fn fit_logistic(
    rows: &Bound<PyAny>,
    resources: Resources,
    settings: LogisticSettings,
) -> PyResult<Model> {
    let solver = match settings.primal {
        None => LogisticSolver::Auto,
        Some(true) => LogisticSolver::Primal,
        Some(false) => LogisticSolver::NewtonCg,
    };
    let mut logistic = Logistic::new(settings.kernel.0)
        .c(settings.c)
        .intercept(settings.intercept)
        .solver(solver)
        .seed(settings.seed);
    logistic = settings.centers.into_iter().fold(logistic, Logistic::centers);
    logistic = settings.tolerance.into_iter().fold(logistic, Logistic::tolerance);
    logistic = settings.max_iterations.into_iter().fold(logistic, Logistic::max_iterations);
    fit_source(rows, resources, &logistic.into())
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct SvmSettings {
    kernel: Json<Kernel>,
    c: Option<f64>,
    nu: Option<f64>,
    epsilon: Option<f64>,
    probabilities: bool,
    break_ties: bool,
    tolerance: f64,
    max_iterations: Option<usize>,
    seed: u64,
}

#[pyfunction]
pub fn fit_svm(
    py: Python,
    data: Data,
    resources: Resources,
    settings: SvmSettings,
) -> PyResult<Model> {
    let mut svm = Svm::new(settings.kernel.0)
        .probabilities(settings.probabilities)
        .break_ties(settings.break_ties)
        .tolerance(settings.tolerance)
        .seed(settings.seed);
    svm = settings.c.into_iter().fold(svm, Svm::c);
    svm = settings.nu.into_iter().fold(svm, Svm::nu);
    svm = settings.epsilon.into_iter().fold(svm, Svm::epsilon);
    svm = settings.max_iterations.into_iter().fold(svm, Svm::max_iterations);
    let dataset = data.dataset()?;
    resources.run(py, |context| svm.fit(&dataset, context)).map(Model)
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct NeighborSettings {
    count: usize,
    metric: Json<Metric>,
    weighting: Json<Weighting>,
}

#[pyfunction]
pub fn fit_neighbors(
    py: Python,
    data: Data,
    resources: Resources,
    settings: NeighborSettings,
) -> PyResult<Model> {
    let NeighborSettings { count, metric, weighting } = settings;
    let neighbors = Neighbors::new(count).metric(metric.0).weighting(weighting.0);
    let dataset = data.dataset()?;
    resources.run(py, |context| neighbors.fit(&dataset, context)).map(Model)
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct PcaSettings {
    kernel: Json<Kernel>,
    components: Option<usize>,
    tolerance: Option<f64>,
    max_iterations: Option<usize>,
    seed: u64,
}

#[pyfunction]
pub fn fit_pca(
    py: Python,
    data: Data,
    resources: Resources,
    settings: PcaSettings,
) -> PyResult<Model> {
    let mut pca = Pca::new(settings.kernel.0).seed(settings.seed);
    pca = settings.components.into_iter().fold(pca, Pca::components);
    pca = settings.tolerance.into_iter().fold(pca, Pca::tolerance);
    pca = settings.max_iterations.into_iter().fold(pca, Pca::max_iterations);
    let dataset = data.dataset()?;
    resources.run(py, |context| pca.fit(&dataset, context)).map(Model)
}
