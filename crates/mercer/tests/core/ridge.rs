//! Every ridge solver against a naive solve of the bordered system.

use mercer::{Dataset, Gamma, Kernel, Labels, Model, Ridge, RidgeSolver};

use crate::support::data::{Form, Random, column, grid, of_array, repeat, select};
use crate::support::kernels::Spec;
use crate::support::{assert_close, assert_refused, oracle};
use crate::{DUAL_SOLVERS, context, scores};

/// Small fits go on to a residual of 1e-13, and these systems' condition numbers are below 1e4.
pub const CONVERGED: f64 = 1e-9;

const SOLVERS: [(RidgeSolver, &str); 3] = [
    (RidgeSolver::Cholesky, "cholesky"),
    (RidgeSolver::ConjugateGradient, "cg"),
    (RidgeSolver::Primal, "primal"),
];

#[track_caller]
fn assert_solution(model: &Model, expected: &oracle::Function, case: &str) {
    let (report, expansion) = (model.report(), model.expansion().unwrap());
    assert!(report.converged && report.warnings.is_empty(), "{case}: {report:?}");
    let joined = |mut a: Vec<Vec<f64>>, b: &[f64]| {
        a.push(b.into());
        a
    };
    let actual = joined(of_array(expansion.coefficients()), expansion.intercepts());
    assert_close(
        &actual,
        &joined(expected.coefficients.clone(), &expected.intercepts),
        CONVERGED,
        case,
    );
}

#[test]
fn all_three_solvers_solve_the_bordered_system() {
    let mut random = Random(1);
    let (x, queries) = (random.patchy(47, 4), random.patchy(7, 4));
    let y = random.targets(&x, 4);
    let uneven: Vec<f64> = (0..47).map(|_| 0.2 + 3.0 * random.uniform()).collect();
    let mixture = Spec::Linear.stretched(4).by(2.0).plus(Spec::Cosine.times(Spec::Linear));
    for spec in [Spec::Linear, Spec::Cosine, Spec::Polynomial(0.25, 1.0, 3), mixture] {
        let (k, across) = (spec.matrix(&x, &x), spec.matrix(&queries, &x));
        for (weights, intercept, alphas) in [
            (None, false, &[0.5][..]),
            (None, true, &[30.0, 0.2, 1.0, 0.2]),
            (Some(&uneven[..]), false, &[30.0, 0.2, 1.0, 0.2]),
            (Some(&uneven[..]), true, &[0.5]),
        ] {
            let expected = oracle::ridge(&k, &y, weights, alphas, intercept);
            for form in Form::ALL {
                let data = form.dataset(&x, &y);
                let data = weights.map_or(data.clone(), |weights| data.weighted(weights).unwrap());
                for (solver, name) in SOLVERS {
                    let ridge = Ridge::new(spec.kernel()).alphas(alphas).intercept(intercept);
                    let model = ridge.solver(solver).fit(&data, &context()).unwrap();
                    let case = format!("{model:?} {name} {form:?} weighted {}", weights.is_some());
                    assert_eq!(model.report().solver, name, "{case}");
                    assert_solution(&model, &expected, &case);
                    let predicted = scores(&model, &form.matrix(&queries));
                    assert_close(&predicted, &expected.at(&across), CONVERGED, &case);
                }
            }
        }
    }
}

#[test]
fn every_kernel_fits_computed_and_precomputed() {
    let mut random = Random(2);
    let (x, queries) = (random.normals(40, 5), random.normals(7, 5));
    let y = random.targets(&x, 2);
    for spec in Spec::all(5) {
        let (x, queries) = (spec.admissible(&x), spec.admissible(&queries));
        let (k, across) = (spec.matrix(&x, &x), spec.matrix(&queries, &x));
        let expected = oracle::ridge(&k, &y, None, &[0.3], true);
        for (kernel, rows, queries) in
            [(spec.kernel(), &x, &queries), (Kernel::precomputed(), &k, &across)]
        {
            for solver in DUAL_SOLVERS {
                let ridge = Ridge::new(kernel.clone()).alpha(0.3).solver(solver);
                let model = ridge.fit(&Form::Dense64.dataset(rows, &y), &context()).unwrap();
                let case = format!("{spec:?} as {kernel} by {solver:?}");
                assert_solution(&model, &expected, &case);
                let predicted = scores(&model, &Form::Dense64.matrix(queries));
                assert_close(&predicted, &expected.at(&across), CONVERGED, &case);
            }
        }
    }
}

#[test]
fn more_targets_than_rows_are_each_solved_as_if_alone() {
    let (x, y) = (Random(3).normals(6, 9), Random(4).normals(6, 15));
    let alphas: Vec<f64> = (0..15).map(|j| 0.01 * 3.0_f64.powi(j * 4 % 15)).collect();
    let expected = oracle::ridge(&Spec::Linear.matrix(&x, &x), &y, None, &alphas, true);
    for (solver, name) in SOLVERS {
        let ridge = Ridge::new(Kernel::linear()).alphas(&alphas).solver(solver);
        assert_solution(
            &ridge.fit(&Form::Dense64.dataset(&x, &y), &context()).unwrap(),
            &expected,
            name,
        );
    }
}

#[test]
fn integer_weights_equal_repeated_rows_and_zero_weights_deleted_ones() {
    let mut random = Random(5);
    let (mut x, queries) = (random.normals(30, 2), Form::Dense64.matrix(&random.normals(7, 2)));
    let (y, mut weights) = (random.targets(&x, 2), random.integers(30, 1, 4).concat());
    (x[4], weights[4]) = (vec![1e3, 1e3], 0.0);
    let present: Vec<usize> = (0..30).filter(|&row| weights[row] > 0.0).collect();
    let weighted = Form::Dense64.dataset(&x, &y).weighted(&weights).unwrap();
    let repeated = Form::Dense64.dataset(&repeat(&x, &weights), &repeat(&y, &weights));
    for (solver, name) in SOLVERS {
        let ridge = Ridge::new(Kernel::polynomial(Gamma::Scale, 1.0, 3)).solver(solver);
        let [model, copies] =
            [&weighted, &repeated].map(|data| ridge.fit(data, &context()).unwrap());
        assert_close(&scores(&model, &queries), &scores(&copies, &queries), CONVERGED, name);
        let expansion = model.expansion().unwrap();
        assert_eq!(expansion.support(), present);
        assert_eq!(expansion.rows().to_vec::<f64>(), select(&x, &present).concat());
    }
}

#[test]
fn a_precomputed_kernel_keeps_the_columns_of_weightless_rows() {
    let mut random = Random(6);
    let (x, spec) = (random.normals(20, 2), Spec::Rbf(0.5));
    let (y, weights) = (random.targets(&x, 1), random.integers(20, 1, 3).concat());
    let copies = repeat(&x, &weights);
    let expected =
        oracle::ridge(&spec.matrix(&copies, &copies), &repeat(&y, &weights), None, &[1.0], true);
    let k = spec.matrix(&x, &x);
    for solver in DUAL_SOLVERS {
        let data = Form::Dense64.dataset(&k, &y).weighted(&weights).unwrap();
        let model =
            Ridge::new(Kernel::precomputed()).solver(solver).fit(&data, &context()).unwrap();
        let predicted = scores(&model, &Form::Dense64.matrix(&k));
        assert_close(&predicted, &expected.at(&spec.matrix(&x, &copies)), CONVERGED, "precomputed");
    }
}

#[test]
fn labels_are_fitted_as_plus_and_minus_one() {
    let (x, classes) = Random(7).blobs(10);
    let (rows, k) = (Form::Dense64.matrix(&x), Spec::Rbf(0.5).matrix(&x, &x));
    let sign = |is: bool| if is { 1.0 } else { -1.0 };
    let two: Vec<i64> = classes.iter().map(|&class| if class == 0 { 9 } else { -4 }).collect();
    for (labels, y) in [
        (&classes, grid(30, 3, |i, j| sign(classes[i] == j as i64))),
        (&two, grid(30, 1, |i, _| sign(two[i] == 9))),
    ] {
        let labels = Labels::from_integers(labels);
        let data = Dataset::new(rows.clone(), labels.clone()).unwrap();
        let model = Ridge::new(Kernel::rbf(0.5)).fit(&data, &context()).unwrap();
        assert_solution(&model, &oracle::ridge(&k, &y, None, &[1.0], true), "labels");
        assert_eq!(model.predict(&rows, &context()).unwrap().labels(), Some(&labels));
    }
}

#[test]
fn balanced_classes_weigh_the_same() {
    let (x, y) = (column(&[0.0, 1.0, 2.0, 3.0]), column(&[-1.0, -1.0, -1.0, 1.0]));
    let data =
        Dataset::new(Form::Dense64.matrix(&x), Labels::from_integers(&[0, 0, 0, 1])).unwrap();
    let model = Ridge::new(Kernel::linear()).fit(&data.balanced().unwrap(), &context()).unwrap();
    let weights = [2.0 / 3.0, 2.0 / 3.0, 2.0 / 3.0, 2.0];
    let expected = oracle::ridge(&Spec::Linear.matrix(&x, &x), &y, Some(&weights), &[1.0], true);
    assert_solution(&model, &expected, "balanced");
}

#[test]
fn linear_weights_give_the_same_function() {
    let mut random = Random(8);
    let (x, spec) = (random.patchy(20, 3), Spec::Linear.stretched(3).by(2.0));
    let y = random.targets(&x, 2);
    let a = oracle::ridge(&spec.matrix(&x, &x), &y, None, &[1.0], true).coefficients;
    let axes = grid(3, 3, |i, j| f64::from(i == j));
    let expected = oracle::transpose(&oracle::product(&spec.matrix(&axes, &x), &a));
    let data = Form::Sparse64.dataset(&x, &y);
    for (solver, name) in SOLVERS {
        let model = Ridge::new(spec.kernel()).solver(solver).fit(&data, &context()).unwrap();
        let weights = model.expansion().unwrap().linear_weights().unwrap();
        assert_close(&of_array(&weights), &expected, CONVERGED, name);
    }
    let curved = Ridge::new(Kernel::rbf(1.0)).fit(&data, &context()).unwrap();
    assert_eq!(curved.expansion().unwrap().linear_weights(), None);
}

#[test]
fn the_automatic_choice_follows_the_size_of_the_problem() {
    let x = Random(9).normals(2500, 2);
    for (kernel, n, name) in [
        (Kernel::linear(), 2500, "primal"),
        (Kernel::rbf(0.5), 100, "cholesky"),
        (Kernel::rbf(0.5), 2500, "cg"),
    ] {
        let model =
            Ridge::new(kernel).fit(&Form::Dense32.dataset(&x[..n], &x[..n]), &context()).unwrap();
        let report = model.report();
        assert!(
            report.solver == name && report.converged && !report.reason.is_empty(),
            "{report:?}"
        );
    }
}

#[test]
fn bad_settings_are_refused() {
    let x = vec![vec![1.0, 2.0], vec![3.0, 4.0]];
    let (data, ridge) = (Form::Dense64.dataset(&x, &x), || Ridge::new(Kernel::rbf(1.0)));
    for (ridge, words) in [
        (ridge().alpha(-1.0), "alpha"),
        (ridge().alpha(f64::NAN), "alpha"),
        (ridge().alphas(&[]), "2 targets but 0"),
        (ridge().alphas(&[1.0; 3]), "2 targets but 3"),
        (ridge().tolerance(0.0), "tolerance"),
        (ridge().max_iterations(0), "iteration"),
        (ridge().solver(RidgeSolver::Primal), "finite feature map"),
        (Ridge::new(Kernel::precomputed()), "symmetric"),
    ] {
        assert_refused(ridge.fit(&data, &context()), words);
    }
    let wide = Form::Dense64.dataset(&x[..1], &x[..1]);
    assert_refused(Ridge::new(Kernel::precomputed()).fit(&wide, &context()), "square");
    let unlabeled = Dataset::unlabeled(Form::Dense64.matrix(&x)).unwrap();
    assert_refused(ridge().fit(&unlabeled, &context()), "targets");
}

#[test]
fn targets_that_are_zero_repeated_or_sums_of_others_share_their_steps() {
    let mut random = Random(41);
    let (x, spec) = (random.normals(300, 4), Spec::Rbf(0.5));
    let two = random.targets(&x, 2);
    let y = grid(300, 5, |i, j| [two[i][0], 0.0, two[i][1], two[i][0], two[i][0] - two[i][1]][j]);
    let ridge = Ridge::new(spec.kernel()).alpha(0.1).solver(RidgeSolver::ConjugateGradient);
    let model = ridge.fit(&Form::Dense64.dataset(&x, &y), &context()).unwrap();
    assert_solution(&model, &oracle::ridge(&spec.matrix(&x, &x), &y, None, &[0.1], true), "block");
}
