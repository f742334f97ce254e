//! Logistic regression, judged by a gradient that is recomputed from the fitted model.

use std::sync::Arc;

use mercer::{Context, Dataset, Error, Kernel, Labels, Logistic, LogisticSolver, Model};

use crate::support::data::{Form, Grid, Random, grid, of_array};
use crate::support::kernels::Spec;
use crate::support::oracle::{Function, dot, product, transpose};
use crate::support::{Listener, assert_close, assert_refused};
use crate::{context, scores};

struct Sample {
    x: Grid,
    labels: Vec<i64>,
    weights: Vec<f64>,
}

impl Sample {
    fn new(x: Grid, classes: usize) -> Self {
        let mut random = Random(7);
        let top = classes as f64 - 1.0;
        let labels = x
            .iter()
            .map(|x| (x[0] + top / 2.0 + 0.7 * random.normal()).round().clamp(0.0, top) as i64);
        let labels = labels.collect();
        Self { weights: random.integers(x.len(), 1, 4).concat(), labels, x }
    }

    fn dataset(&self, form: Form) -> Dataset<'static> {
        let data = Dataset::new(form.matrix(&self.x), Labels::from_integers(&self.labels));
        data.unwrap().weighted(&self.weights).unwrap()
    }

    /// Asserts that the objective is within a relative `excess` of its minimum. The objective is
    /// 1-strongly convex in f, so half the gradient's squared norm bounds that.
    #[track_caller]
    fn assert_optimal(&self, model: &Model, spec: &Spec, (c, intercept): (f64, bool), excess: f64) {
        let case = format!("{model:?} {:?}", model.report());
        assert!(model.report().converged, "{case}");
        let (f, n) = (model.expansion().unwrap(), self.x.len());
        let (intercepts, q) = (f.intercepts().to_vec(), f.intercepts().len());
        let primal = model.report().solver == "primal";
        let (basis, coefficients) = if primal {
            (self.x.clone(), transpose(&of_array(&f.linear_weights().unwrap())))
        } else {
            let mut a = grid(n, q, |_, _| 0.0);
            f.support().iter().enumerate().for_each(|(at, &i)| a[i] = f.coefficients()[at].into());
            (spec.matrix(&self.x, &self.x), a)
        };
        let function = Function { coefficients, intercepts };
        let values = function.at(&basis);
        let rows = Form::Dense64.matrix(&self.x);
        assert_close(&scores(model, &rows), &values, 1e-9, &case);
        let softmax = |scores: &Vec<f64>| {
            let scores = if q == 1 { vec![0.0, scores[0]] } else { scores.clone() };
            let total: f64 = scores.iter().map(|score| score.exp()).sum();
            scores.iter().map(|score| score.exp() / total).collect()
        };
        let p: Grid = values.iter().map(softmax).collect();
        assert_close(&of_array(&model.probabilities(&rows, &context()).unwrap()), &p, 1e-9, &case);

        let loss: f64 =
            (0..n).map(|i| -c * self.weights[i] * p[i][self.labels[i] as usize].ln()).sum();
        let pull = grid(n, q, |i, j| {
            let class = if q == 1 { 1 } else { j };
            c * self.weights[i] * (p[i][class] - f64::from(self.labels[i] == class as i64))
        });
        let own = if primal { product(&transpose(&self.x), &pull) } else { pull.clone() };
        let gradient = grid(own.len(), q, |i, j| own[i][j] + function.coefficients[i][j]);
        let image = if primal { gradient.clone() } else { product(&basis, &gradient) };
        let square = dot(&gradient.concat(), &image.concat());
        assert!(square / 2.0 <= excess * loss, "{case}: {:e}", square / 2.0 / loss);
        if intercept {
            let sums = transpose(&pull).into_iter().map(|pull| pull.iter().sum::<f64>().powi(2));
            assert!(sums.sum::<f64>() / 2.0 <= excess * loss, "{case}: the intercepts");
        } else {
            assert!(f.intercepts().iter().all(|&b| b == 0.0), "{case}");
        }
    }
}

#[test]
fn small_fits_are_optimal_for_every_mercer_kernel() {
    let specs = Spec::named(3).into_iter().filter(Spec::is_mercer);
    for ((spec, form), turn) in specs.zip(Form::ALL.into_iter().cycle()).zip(0..) {
        let sample = Sample::new(spec.admissible(&Random(1).normals(70, 3)), 2 + turn % 2);
        let (c, intercept) = ([0.1, 1.0, 100.0][turn % 3], turn % 4 < 3);
        let logistic = Logistic::new(spec.kernel()).c(c).intercept(intercept);
        let model = logistic.fit(&sample.dataset(form), &context()).unwrap();
        sample.assert_optimal(&model, &spec, (c, intercept), 1e-14);
    }
}

#[test]
fn both_solvers_are_optimal_for_the_linear_kernel() {
    for (form, classes) in [(Form::Dense32, 4), (Form::Sparse64, 2), (Form::Sparse32, 3)] {
        let sample = Sample::new(Random(2).patchy(150, 30), classes);
        for solver in [LogisticSolver::Primal, LogisticSolver::NewtonCg] {
            let logistic = Logistic::new(Kernel::linear()).c(3.0).solver(solver);
            let model = logistic.fit(&sample.dataset(form), &context()).unwrap();
            sample.assert_optimal(&model, &Spec::Linear, (3.0, true), 1e-14);
        }
    }
}

#[test]
fn long_fits_are_optimal_and_the_same_at_any_thread_count() {
    let sample = Sample::new(Random(3).normals(1500, 5), 3);
    for spec in [Spec::Rbf(0.2), Spec::Linear] {
        let (logistic, data) = (Logistic::new(spec.kernel()), sample.dataset(Form::Dense32));
        let models =
            [1, 2, 5].map(|threads| logistic.fit(&data, &Context::new().threads(threads)).unwrap());
        // The documented 1e-8, times the Hessian's largest eigenvalue, which is below 1e3.
        sample.assert_optimal(&models[0], &spec, (1.0, true), 1e-5);
        let [one, two, five] = models.map(|model| model.to_bytes().unwrap());
        assert!(one == two && one == five, "{spec:?}");
    }
}

#[test]
fn the_tolerance_of_l_bfgs_bounds_the_gradient_for_every_mercer_kernel() {
    let specs =
        Spec::named(3).into_iter().filter(|spec| spec.is_mercer() && !matches!(spec, Spec::Linear));
    for ((spec, form), turn) in specs.zip(Form::ALL.into_iter().cycle()).zip(0..) {
        // Every row has a copy, which makes the centers' kernel matrices singular.
        let x = spec.admissible(&Random(1).normals([100, 600][usize::from(turn % 5 == 0)], 3));
        let sample = Sample::new([x.clone(), x].concat(), [2, 3, 5][turn % 3]);
        let (c, intercept) = ([1.0, 30.0][turn % 2], turn % 4 < 3);
        let logistic = Logistic::new(spec.kernel()).c(c).intercept(intercept).tolerance(1e-4);
        let model = logistic.fit(&sample.dataset(form), &context()).unwrap();
        sample.assert_optimal(&model, &spec, (c, intercept), 1e-8);
    }
}

#[test]
fn the_intercepts_of_a_softmax_sum_to_zero() {
    for (rows, kernel) in
        [70, 1500].into_iter().flat_map(|rows| [(rows, Kernel::linear()), (rows, Kernel::rbf(0.2))])
    {
        let data = Sample::new(Random(3).normals(rows, 5), 3).dataset(Form::Dense32);
        let model = Logistic::new(kernel).fit(&data, &context()).unwrap();
        let sum: f64 = model.expansion().unwrap().intercepts().iter().sum();
        assert!(sum.abs() < 1e-9, "{model:?} on {rows} rows: {sum:e}");
    }
}

#[test]
fn separable_classes_at_a_huge_c_keep_finite_logarithms() {
    let (x, labels) = Random(4).blobs(10);
    let data = Dataset::new(Form::Dense64.matrix(&x), Labels::from_integers(&labels)).unwrap();
    for kernel in [Kernel::linear(), Kernel::polynomial(0.1, 1.0, 2)] {
        let model = Logistic::new(kernel).c(1e10).fit(&data, &context()).unwrap();
        assert!(model.report().converged, "{:?}", model.report());
        let far = Form::Dense64.matrix(&[vec![1e4, 0.0]]);
        let logs = model.log_probabilities(&far, &context()).unwrap();
        assert!(logs[0][1] == 0.0 && (-1e30..-800.0).contains(&logs[0][0]), "{logs:?}");
    }
}

#[test]
fn a_class_with_no_weight_is_as_if_deleted() {
    let (x, labels) = Random(5).blobs(10);
    let (rows, logistic) = (Form::Dense64.matrix(&x), Logistic::new(Kernel::rbf(0.2)));
    let weights: Vec<f64> = labels.iter().map(|&label| f64::from(label != 1)).collect();
    let [three, two] =
        [labels.clone(), labels.iter().map(|label| label / 2).collect()].map(|labels| {
            let data = Dataset::new(rows.clone(), Labels::from_integers(&labels)).unwrap();
            let model = logistic.fit(&data.weighted(&weights).unwrap(), &context()).unwrap();
            of_array(&model.probabilities(&rows, &context()).unwrap())
        });
    assert_close(&three, &grid(30, 3, |i, j| if j == 1 { 0.0 } else { two[i][j / 2] }), 1e-12, "p");
}

#[test]
fn what_cannot_be_done_is_refused_or_flagged() {
    let data = Sample::new(Random(6).normals(50, 3), 3).dataset(Form::Dense64);
    let rbf = || Logistic::new(Kernel::rbf(1.0));
    assert_refused(Logistic::new(Kernel::sigmoid(1.0, 0.0)).fit(&data, &context()), "Mercer");
    assert_refused(rbf().solver(LogisticSolver::Primal).fit(&data, &context()), "linear kernel");
    let hurried = rbf().c(1e4).max_iterations(1).fit(&data, &context()).unwrap();
    assert!(!hurried.report().converged && hurried.report().warnings[0].contains("iterations"));
    let canceling = context().observer(Arc::new(Listener::cancelling_after(1)));
    assert!(matches!(rbf().fit(&data, &canceling), Err(Error::Cancelled)));
}
