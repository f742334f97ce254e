//! Support vector machines, judged by KKT conditions that are recomputed from the fitted model.

use std::sync::Arc;

use mercer::{Context, Dataset, Error, Kernel, Labels, Matrix, Model, Svm};

use crate::support::data::{Form, Grid, Random, grid, map, of_array, repeat};
use crate::support::kernels::Spec;
use crate::support::{Listener, assert_close, assert_refused};
use crate::{context, scores};

const C: f64 = 2.0;
const NU: f64 = 0.6;
const EPSILON: f64 = 0.15;
const TOLERANCE: f64 = 1e-3;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Problem {
    Svc,
    NuSvc,
    Svr,
    NuSvr,
    OneClass,
}
use Problem::{NuSvc, NuSvr, OneClass, Svc, Svr};
const PROBLEMS: [Problem; 5] = [Svc, NuSvc, Svr, NuSvr, OneClass];

/// Weighted rows with noisy targets, and classes of about equal size that follow the targets.
struct Sample {
    x: Grid,
    targets: Vec<f64>,
    labels: Vec<i64>,
    weights: Vec<f64>,
}

/// One dual variable: its value, its bounds, and its slope t − Kβ.
type Variable = (f64, (f64, f64), f64);

/// How far the variables of one equality constraint are from all agreeing on its multiplier.
#[track_caller]
fn gap(variables: impl Iterator<Item = Variable>) -> f64 {
    let (mut rising, mut falling) = (f64::NEG_INFINITY, f64::INFINITY);
    for (value, (a, b), slope) in variables {
        let (lower, upper, slack) = (a.min(b), a.max(b), 1e-9 * (a - b).abs());
        assert!(lower - slack <= value && value <= upper + slack, "{value} is not in {a}..{b}");
        if value < upper - slack {
            rising = rising.max(slope);
        }
        if value > lower + slack {
            falling = falling.min(slope);
        }
    }
    rising - falling
}

impl Sample {
    fn new(x: Grid, classes: usize) -> Self {
        let mut random = Random(7);
        let targets: Vec<f64> =
            x.iter().map(|x| x[0].sin() + x[1] + 0.3 * random.normal()).collect();
        let rank = |target: &f64| targets.iter().filter(|&other| other < target).count();
        let labels =
            targets.iter().map(|target| (rank(target) * classes / x.len()) as i64).collect();
        let weights =
            x.iter().map(|_| [1.0, 1.0, 2.0, 1.0, 3.0, 1.0, 0.0][random.below(7)]).collect();
        Self { x, targets, labels, weights }
    }

    fn dataset(&self, problem: Problem, rows: Matrix<'static>) -> Dataset<'static> {
        let data = match problem {
            Svc | NuSvc => Dataset::new(rows, Labels::from_integers(&self.labels)),
            Svr | NuSvr => Dataset::new(rows, self.targets.clone()),
            OneClass => Dataset::unlabeled(rows),
        };
        data.unwrap().weighted(&self.weights).unwrap()
    }

    fn fit(
        &self,
        problem: Problem,
        kernel: Kernel,
        rows: &Matrix<'static>,
        context: &Context,
    ) -> Model {
        let svm = Svm::new(kernel).c(C).epsilon(EPSILON);
        let svm = if matches!(problem, Svc | Svr) { svm } else { svm.nu(NU) };
        svm.fit(&self.dataset(problem, rows.clone()), context).unwrap()
    }

    /// Asserts that every machine of the model is optimal for the kernel matrix `k`, and that the
    /// model's scores are those machines' values.
    #[track_caller]
    fn assert_optimal(&self, problem: Problem, model: &Model, k: &Grid, rows: &Matrix) {
        let case = format!("{problem:?} {model:?} {:?}", model.report());
        assert!(model.report().converged, "{case}");
        let (f, n) = (model.expansion().unwrap(), self.x.len());
        let (classes, scores) = (f.class_sizes().len().max(2) as i64, scores(model, rows));
        let pairs = (0..classes).flat_map(|a| (a + 1..classes).map(move |b| (a, b)));
        for (machine, (a, b)) in pairs.enumerate() {
            let (positive, classifies) =
                (if classes == 2 { b } else { a }, matches!(problem, Svc | NuSvc));
            let is_own = |&i: &usize| !classifies || [a, b].contains(&self.labels[i]);
            let own: Vec<usize> = (0..n).filter(is_own).collect();
            let mut beta = vec![0.0; n];
            for (at, &i) in f.support().iter().enumerate().filter(|(_, i)| is_own(i)) {
                let column = if !classifies {
                    0
                } else if self.labels[i] == a {
                    b - 1
                } else {
                    a
                };
                beta[i] = f.coefficients()[at][column as usize];
            }
            let sum = |i: usize| f.support().iter().map(|&j| k[i][j] * beta[j]).sum();
            let fitted: Vec<f64> = (0..n).map(sum).collect();
            let value = |i: usize| fitted[i] + f.intercepts()[machine];
            let error = (0..n).map(|i| (scores[i][machine] - value(i)).abs()).fold(0.0, f64::max);
            assert!(error < TOLERANCE, "{case}: a score is off by {error:e}");

            let (w, t) = (&self.weights, &self.targets);
            let y = |i: usize| if self.labels[i] == positive { 1.0 } else { -1.0 };
            let total: f64 = own.iter().map(|&i| w[i]).sum();
            let size: f64 = beta.iter().map(|beta| beta.abs()).sum();
            let expected = if problem == OneClass { NU * total } else { 0.0 };
            assert!((beta.iter().sum::<f64>() - expected).abs() < 1e-10 * size, "{case}: the sum");
            // ν-SVC's coefficients are divided by its margin, which Σ|β| = ν·Σw gives back.
            let margin = if problem == NuSvc { NU * total / size } else { 1.0 };
            // The variables of each sign. Their slopes include the intercept, so it is tested too.
            let side = |sign: f64, tube: f64| -> Vec<Variable> {
                let variable = |&i: &usize| match problem {
                    Svc => {
                        (y(i) == sign).then(|| (beta[i], (0.0, sign * C * w[i]), sign - value(i)))
                    }
                    NuSvc => (y(i) == sign).then(|| {
                        (margin * beta[i], (0.0, sign * w[i]), margin * (sign - value(i)))
                    }),
                    Svr | NuSvr => Some((
                        sign * (sign * beta[i]).max(0.0),
                        (0.0, sign * C * w[i]),
                        t[i] - sign * tube - value(i),
                    )),
                    OneClass => (sign > 0.0).then(|| (beta[i], (0.0, w[i]), -value(i))),
                };
                own.iter().filter_map(variable).collect()
            };
            let unspent = C * NU * total - size;
            let worst = if problem == NuSvr && unspent > 1e-10 * size {
                // Only a tube of no width may leave Σ|β| short. Each side brings its own gap.
                gap([side(1.0, 0.0), side(-1.0, 0.0)].concat().into_iter()) / 2.0
            } else if problem == NuSvr {
                assert!(unspent > -1e-10 * size, "{case}: the tube");
                gap(side(1.0, 0.0).into_iter()).max(gap(side(-1.0, 0.0).into_iter()))
            } else {
                let intercept = [(0.0, (-1.0, 1.0), 0.0)];
                let sides =
                    [1.0, -1.0].map(|sign| gap(side(sign, EPSILON).into_iter().chain(intercept)));
                let both = gap([side(1.0, EPSILON), side(-1.0, EPSILON)].concat().into_iter());
                sides[0].max(sides[1]).max(if problem == NuSvc { 0.0 } else { both })
            };
            assert!(worst <= TOLERANCE, "{case}: machine {machine} has a gap of {worst:e}");
        }
    }

    #[track_caller]
    fn check(&self, problems: &[Problem], spec: &Spec, form: Form, context: &Context) {
        let (k, rows) = (spec.matrix(&self.x, &self.x), form.matrix(&self.x));
        for &problem in problems {
            let model = self.fit(problem, spec.kernel(), &rows, context);
            self.assert_optimal(problem, &model, &k, &rows);
        }
    }
}

#[test]
fn small_problems_are_optimal_for_every_kernel() {
    for (spec, form) in Spec::named(4).into_iter().zip(Form::ALL.into_iter().cycle()) {
        let sample = Sample::new(spec.admissible(&Random(1).normals(90, 4)), 3);
        sample.check(&[Svc, Svr, OneClass], &spec, form, &context());
    }
    Sample::new(Random(1).normals(90, 4), 3).check(
        &PROBLEMS,
        &Spec::Rbf(0.5),
        Form::Dense64,
        &context(),
    );
}

#[test]
fn small_problems_reach_machine_precision_even_if_ill_conditioned() {
    let (sample, spec) = (Sample::new(Random(8).normals(200, 2), 2), Spec::Rbf(0.5));
    let (k, rows) = (spec.matrix(&sample.x, &sample.x), Form::Dense64.matrix(&sample.x));
    for problem in PROBLEMS {
        let model = sample.fit(problem, spec.kernel(), &rows, &context());
        sample.assert_optimal(problem, &model, &k, &rows);
        let report = model.report();
        assert!(report.residual.unwrap() < 1e-11, "{problem:?} {report:?}");
    }
}

#[test]
fn long_problems_are_optimal_despite_shrinking_and_float32_tiles() {
    let sample = Sample::new(Random(2).normals(2500, 3), 2);
    sample.check(&PROBLEMS, &Spec::Rbf(0.7), Form::Dense32, &context());
    let model = sample.fit(Svc, Kernel::rbf(0.7), &Form::Dense32.matrix(&sample.x), &context());
    assert!(model.report().reason.contains("float32"), "{:?}", model.report());
}

#[test]
fn wide_and_sparse_problems_are_optimal_from_stored_rows() {
    let wide = Sample::new(Random(3).low_rank(1400, 48, 4), 3);
    wide.check(&PROBLEMS, &Spec::Rbf(0.005), Form::Dense32, &context());
    let sparse = Sample::new(Random(4).patchy(1400, 60), 3);
    sparse.check(&PROBLEMS, &Spec::Rbf(0.1), Form::Sparse64, &context());
}

#[test]
fn a_gradient_that_is_corrected_only_near_the_margin_is_optimal_everywhere() {
    // Heavy weights make the coefficients so large that float32's error exceeds the tolerance.
    let mut sample = Sample::new(Random(9).normals(2500, 4), 2);
    sample.weights.iter_mut().for_each(|weight| *weight *= 100.0);
    sample.check(&[Svc, Svr], &Spec::Rbf(0.5), Form::Dense32, &context());
}

#[test]
fn long_pairs_that_share_rows_are_optimal_and_the_same_at_any_thread_count() {
    let (mut sample, spec) = (Sample::new(Random(10).low_rank(4800, 41, 4), 3), Spec::Rbf(0.005));
    sample.weights.fill(1.0);
    let rows = Form::Dense32.matrix(&sample.x);
    let [one, five] = [1, 5]
        .map(|threads| sample.fit(Svc, spec.kernel(), &rows, &Context::new().threads(threads)));
    sample.assert_optimal(Svc, &one, &spec.matrix(&sample.x, &sample.x), &rows);
    assert!(one.to_bytes().unwrap() == five.to_bytes().unwrap());
}

#[test]
fn evicting_stored_rows_changes_nothing() {
    // The limit leaves the cache room for over 2,048 rows, so it is used, but not for all of them.
    let (mut sample, spec) = (Sample::new(Random(5).normals(3200, 41), 2), Spec::Rbf(0.02));
    sample.weights.fill(1.0);
    sample.targets.iter_mut().for_each(|target| *target *= 10.0);
    let rows = Form::Dense32.matrix(&sample.x);
    let [free, tight] = [context(), context().memory_limit(82_000_000)]
        .map(|context| sample.fit(Svr, spec.kernel(), &rows, &context));
    sample.assert_optimal(Svr, &tight, &spec.matrix(&sample.x, &sample.x), &rows);
    assert!(tight.expansion().unwrap().support().len() > 2600);
    assert!(tight.to_bytes().unwrap() == free.to_bytes().unwrap());
}

#[test]
fn linear_problems_are_optimal() {
    let sample = Sample::new(Random(6).patchy(1300, 6), 2);
    sample.check(&[Svc, NuSvc, Svr, NuSvr], &Spec::Linear, Form::Sparse32, &context());
    let shifted = Sample::new(map(&Random(6).lattice(1300, 6), |value| value + 0.5), 2);
    shifted.check(&[Svc, OneClass], &Spec::Linear, Form::Dense64, &context());
}

#[test]
fn precomputed_problems_are_optimal() {
    for (rows, form) in [(60, Form::Sparse64), (1300, Form::Dense64)] {
        let sample = Sample::new(Random(7).normals(rows, 3), 3);
        let k = Spec::Laplacian(0.5).matrix(&sample.x, &sample.x);
        let rows = form.matrix(&k);
        for problem in PROBLEMS {
            let model = sample.fit(problem, Kernel::precomputed(), &rows, &context());
            sample.assert_optimal(problem, &model, &k, &rows);
        }
    }
}

#[test]
fn fits_are_the_same_at_any_thread_count() {
    for (features, problem) in [(3, Svc), (3, NuSvr), (45, NuSvc), (45, OneClass)] {
        let sample = Sample::new(Random(8).normals(1400, features), 4);
        let (kernel, rows) = (Kernel::rbf(1.0 / features as f64), Form::Dense32.matrix(&sample.x));
        let [one, two, five] = [1, 2, 5].map(|threads| {
            sample
                .fit(problem, kernel.clone(), &rows, &Context::new().threads(threads))
                .to_bytes()
                .unwrap()
        });
        assert!(one == two && one == five, "{problem:?}");
    }
}

#[test]
fn a_weight_equals_repeated_rows() {
    let weighted = Sample::new(Random(9).normals(60, 3), 3);
    let copies =
        |column: Vec<f64>| repeat(&grid(60, 1, |i, _| column[i]), &weighted.weights).concat();
    let targets = copies(weighted.targets.clone());
    let labels = copies(weighted.labels.iter().map(|&label| label as f64).collect());
    let repeated = Sample {
        x: repeat(&weighted.x, &weighted.weights),
        labels: labels.into_iter().map(|label| label as i64).collect(),
        weights: vec![1.0; targets.len()],
        targets,
    };
    for problem in PROBLEMS {
        let [a, b] = [&weighted, &repeated].map(|sample| {
            let model =
                sample.fit(problem, Kernel::rbf(0.5), &Form::Dense64.matrix(&sample.x), &context());
            scores(&model, &Form::Dense64.matrix(&weighted.x))
        });
        assert_close(&a, &b, 1e-8, &format!("{problem:?}"));
    }
}

#[test]
fn a_cancelled_fit_stops() {
    let sample = Sample::new(Random(10).normals(1400, 3), 2);
    for problem in [Svc, Svr, OneClass] {
        for patience in [0, 2] {
            let canceling = context().observer(Arc::new(Listener::cancelling_after(patience)));
            let data = sample.dataset(problem, Form::Dense32.matrix(&sample.x));
            let result = Svm::new(Kernel::rbf(1.0)).fit(&data, &canceling);
            assert!(matches!(result, Err(Error::Cancelled)), "{problem:?}: {result:?}");
        }
    }
}

#[test]
fn a_stall_ends_with_advice_to_scale() {
    let x = map(&Random(11).normals(24, 2), |value| 500.0 + 20.0 * value);
    let labels = Labels::from_integers(&[0, 1].repeat(12));
    let data = Dataset::new(Form::Dense64.matrix(&x), labels).unwrap();
    for svm in
        [Svm::new(Kernel::polynomial(1.0, 0.0, 3)), Svm::new(Kernel::linear()).max_iterations(2)]
    {
        let model = svm.fit(&data, &context()).unwrap();
        let report = model.report();
        assert!(!report.converged && report.warnings[0].contains("scaling"), "{report:?}");
    }
}

#[test]
fn a_tube_that_holds_every_row_needs_no_support_vectors() {
    for (form, kernel) in
        Form::ALL.into_iter().zip([Kernel::rbf(1.0), Kernel::linear()].into_iter().cycle())
    {
        let rows = form.matrix(&Random(12).normals(3, 2));
        let data = Dataset::new(rows.clone(), vec![1.0, 2.0, 5.0]).unwrap();
        let model = Svm::new(kernel).epsilon(10.0).fit(&data, &context()).unwrap();
        assert!(model.expansion().unwrap().support().is_empty());
        let saved = Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
        let exported = Model::from_libsvm(&model.to_libsvm().unwrap()).unwrap();
        let sparse = Form::Sparse64.matrix(&Random(12).normals(3, 2));
        for scores in [scores(&model, &rows), scores(&saved, &rows), scores(&exported, &sparse)] {
            assert_close(&scores, &grid(3, 1, |_, _| 3.0), 1e-14, "the middle of the range");
        }
    }
}

#[test]
fn a_class_with_no_weight_is_never_predicted() {
    let (x, labels) = Random(13).blobs(8);
    let rows = Form::Dense64.matrix(&x);
    let data = Dataset::new(rows.clone(), Labels::from_integers(&labels)).unwrap();
    let svm = Svm::new(Kernel::rbf(0.2)).probabilities(true);
    for absent in 0..3 {
        let weights: Vec<f64> = labels.iter().map(|&label| f64::from(label != absent)).collect();
        let model = svm.fit(&data.clone().weighted(&weights).unwrap(), &context()).unwrap();
        let predicted = model.predict(&rows, &context()).unwrap();
        let p = model.probabilities(&rows, &context()).unwrap();
        for (i, &class) in predicted.labels().unwrap().indices().iter().enumerate() {
            assert!(class as i64 != absent && p[i][absent as usize] < 1e-6, "{:?}", &p[i]);
            assert!(labels[i] == absent || labels[i] == class as i64);
        }
    }
    let alone: Vec<f64> = labels.iter().map(|&label| f64::from(label == 1)).collect();
    assert_refused(svm.fit(&data.weighted(&alone).unwrap(), &context()), "only one class");
}

#[test]
fn probabilities_sum_to_one_and_agree_with_predictions() {
    for (rows, classes, break_ties) in
        [(200, 2, false), (200, 5, false), (200, 5, true), (5, 3, false)]
    {
        let mut sample = Sample::new(Random(14).normals(rows, 3), classes);
        sample.weights.fill(1.0);
        let data = sample.dataset(Svc, Form::Dense64.matrix(&sample.x));
        let svm = Svm::new(Kernel::rbf(0.5)).break_ties(break_ties);
        let plain = svm.fit(&data, &context()).unwrap();
        let model = svm.probabilities(true).fit(&data, &context()).unwrap();
        let queries = Form::Dense64.matrix(&Random(15).normals(400, 3));
        assert_eq!(scores(&model, &queries), scores(&plain, &queries));
        let predicted = model.predict(&queries, &context()).unwrap();
        let p = of_array(&model.probabilities(&queries, &context()).unwrap());
        for (p, &class) in p.iter().zip(predicted.labels().unwrap().indices()) {
            assert!((p.iter().sum::<f64>() - 1.0).abs() < 1e-9, "{p:?}");
            assert!((0..classes).all(|j| p[j] >= 0.0 && (j == class || p[j] < p[class])), "{p:?}");
        }
    }
}

#[test]
fn probabilities_approach_the_true_ones() {
    // Unit normals at ∓1 have log-odds of 2x.
    let (mut random, labels) = (Random(16), [0, 1].repeat(500));
    let x = grid(1000, 1, |i, _| random.normal() + 2.0 * labels[i] as f64 - 1.0);
    let data = Dataset::new(Form::Dense64.matrix(&x), Labels::from_integers(&labels)).unwrap();
    let model = Svm::new(Kernel::linear()).probabilities(true).fit(&data, &context()).unwrap();
    let at = grid(9, 1, |i, _| i as f64 / 2.0 - 2.0);
    let p = of_array(&model.probabilities(&Form::Dense64.matrix(&at), &context()).unwrap());
    let truth = grid(9, 2, |i, j| 1.0 / (1.0 + ((2.0 - 4.0 * j as f64) * at[i][0]).exp()));
    // About three standard errors of a logistic fit to this many rows.
    assert_close(&p, &truth, 0.07, "probabilities");
}

#[test]
fn bad_parameters_are_refused() {
    let rows = Form::Dense64.matrix(&Random(17).normals(4, 2));
    let labeled = Dataset::new(rows.clone(), Labels::from_integers(&[0, 0, 0, 1])).unwrap();
    let svm = || Svm::new(Kernel::rbf(1.0));
    assert_refused(svm().c(0.0).fit(&labeled, &context()), "C must");
    assert_refused(svm().nu(f64::NAN).fit(&labeled, &context()), "nu must");
    assert_refused(svm().nu(0.6).fit(&labeled, &context()), "at most 0.5");
    let unlabeled = Dataset::unlabeled(rows).unwrap();
    assert_refused(svm().probabilities(true).fit(&unlabeled, &context()), "only a classifier");
}
