//! Ridge on singular, indefinite and badly scaled systems, and the honesty of its report.

use mercer::{Dataset, Error, Kernel, Labels, Model, Ridge, RidgeSolver};

use crate::ridge::CONVERGED;
use crate::support::data::{DOUBLE, Form, Random, SINGLE, column, grid, map, narrow, of_array};
use crate::support::kernels::Spec;
use crate::support::{assert_close, oracle};
use crate::{DUAL_SOLVERS, context, scores};

fn fit(ridge: Ridge, data: &Dataset) -> Model {
    ridge.fit(data, &context()).unwrap()
}

/// ‖y − (K + αI)a − b‖ / ‖y − ȳ‖ for one target, with the oracle's kernel.
fn true_residual(model: &Model, spec: &Spec, x: &[Vec<f64>], y: &[f64], alpha: f64) -> f64 {
    let expansion = model.expansion().unwrap();
    let (a, b) = (expansion.coefficients().values(), expansion.intercepts()[0]);
    let mut rest: Vec<f64> = y.iter().zip(a).map(|(y, a)| y - b - alpha * a).collect();
    for i in 0..x.len() {
        rest[i] -= spec.value(&x[i], &x[i]) * a[i];
        for j in 0..i {
            let k = spec.value(&x[i], &x[j]);
            rest[i] -= k * a[j];
            rest[j] -= k * a[i];
        }
    }
    let mean = y.iter().sum::<f64>() / y.len() as f64;
    oracle::dot(&rest, &rest).sqrt() / oracle::euclidean(y, &vec![mean; y.len()])
}

/// Fits, and asserts that the report does not flatter the fit.
#[track_caller]
fn fit_honestly(
    ridge: Ridge,
    spec: &Spec,
    form: Form,
    (x, y): (&[Vec<f64>], &[Vec<f64>]),
    alpha: f64,
) -> Model {
    let model = fit(ridge.alpha(alpha), &form.dataset(x, y));
    let (report, truth) = (model.report(), true_residual(&model, spec, x, &y.concat(), alpha));
    // Two float64 evaluations of Ka differ by a few roundings of Σ|a|.
    let mass: f64 =
        model.expansion().unwrap().coefficients().values().iter().map(|a| a.abs()).sum();
    assert!(truth <= report.residual.unwrap() + 8.0 * DOUBLE * mass, "truly {truth:e}: {report:?}");
    assert_eq!(report.converged, report.residual <= report.tolerance);
    assert_eq!(report.converged, report.warnings.is_empty());
    model
}

fn iterative(spec: &Spec) -> Ridge {
    Ridge::new(spec.kernel()).solver(RidgeSolver::ConjugateGradient)
}

#[test]
fn the_reported_residual_holds_for_the_float64_kernel() {
    for (n, features, form, alpha, tolerance) in [
        (500, 3, Form::Dense32, 1e-5, 1e-4),
        (500, 40, Form::Dense32, 1e-5, 1e-8),
        (500, 10, Form::Sparse64, 1e-2, 1e-6),
        // Above 3,072 rows the rounding of float32 tiles is estimated from a sample.
        (3200, 2, Form::Dense32, 1.0, 1e-4),
        (3200, 2, Form::Dense64, 1e-2, 1e-6),
    ] {
        let mut random = Random(1);
        let (x, spec) = (random.low_rank(n, features, 2), Spec::Rbf(0.3 / features as f64));
        let y = random.targets(&x, 1);
        let model =
            fit_honestly(iterative(&spec).tolerance(tolerance), &spec, form, (&x, &y), alpha);
        assert!(model.report().converged, "{:?}", model.report());
    }
}

#[test]
fn the_reported_residual_covers_a_few_far_rows() {
    let mut random = Random(2);
    let (mut x, spec) = (random.normals(3200, 2), Spec::Rbf(0.5));
    let y = random.targets(&x, 1);
    // Float32 spaces these rows a sixteenth apart.
    x[1..6].iter_mut().flatten().for_each(|value| *value += 1e6);
    fit_honestly(iterative(&spec).tolerance(1e-4), &spec, Form::Dense64, (&x, &y), 1.0);
}

#[test]
fn a_missed_tolerance_warns_and_says_what_to_try() {
    let mut random = Random(3);
    let (x, spec) = (random.normals(1200, 6), Spec::Laplacian(0.1));
    let y = random.targets(&x, 1);
    let model =
        fit_honestly(iterative(&spec).max_iterations(2), &spec, Form::Dense64, (&x, &y), 1e-3);
    let report = model.report();
    assert!(!report.converged && report.iterations == 2, "{report:?}");
    assert!(report.warnings[0].contains("more iterations"), "{report:?}");
}

#[test]
fn an_offset_changes_no_prediction() {
    let mut random = Random(4);
    let (x, queries) = (random.lattice(64, 32), random.lattice(16, 32));
    let y = random.targets(&x, 1);
    let moved = |rows| map(rows, |value| value + 4096.0);
    for spec in [Spec::Rbf(0.05), Spec::Rbf(0.05).stretched(32)] {
        let expected = oracle::ridge(&spec.matrix(&x, &x), &y, None, &[0.1], true);
        let expected = expected.at(&spec.matrix(&queries, &x));
        for (form, solver) in
            Form::ALL.into_iter().flat_map(|form| DUAL_SOLVERS.map(|solver| (form, solver)))
        {
            let ridge = Ridge::new(spec.kernel()).alpha(0.1).solver(solver);
            let predicted =
                scores(&fit(ridge, &form.dataset(&moved(&x), &y)), &form.matrix(&moved(&queries)));
            assert_close(&predicted, &expected, CONVERGED, &format!("{form:?} {solver:?}"));
        }
    }
}

fn check_duplicate_rows(solver: RidgeSolver) {
    let x = grid(16, 1, |i, _| (i % 8) as f64);
    let y = grid(16, 1, |i, _| x[i][0].sin() + if i < 8 { -0.5 } else { 0.5 });
    for alpha in [1e-6, 1e-9, 1e-12, 1e-14, 1e-16, 1e-30, 0.0] {
        for intercept in [false, true] {
            let ridge =
                Ridge::new(Kernel::rbf(1.0)).alpha(alpha).intercept(intercept).solver(solver);
            let model = fit(ridge, &Form::Dense32.dataset(&x, &y));
            // A fit may keep coefficients of 1/α until their rounding is a thousandth of the targets.
            let case = format!("{model:?} {:?}", model.report());
            assert_close(
                &scores(&model, &Form::Dense32.matrix(&x)),
                &map(&x, f64::sin),
                1e-3,
                &case,
            );
        }
    }
}

#[test]
fn factorizing_duplicate_rows_tends_to_their_mean_as_alpha_vanishes() {
    check_duplicate_rows(RidgeSolver::Cholesky);
}

#[test]
fn iterating_on_duplicate_rows_tends_to_their_mean_as_alpha_vanishes() {
    check_duplicate_rows(RidgeSolver::ConjugateGradient);
}

#[test]
fn without_a_penalty_collinear_features_get_the_least_norm_weights() {
    let x = grid(10, 2, |i, j| (i * (j + 1)) as f64);
    let data = Form::Dense64.dataset(&x, &grid(10, 1, |i, _| 5.0 * i as f64 + 1.0));
    for solver in [RidgeSolver::Primal, RidgeSolver::Cholesky, RidgeSolver::ConjugateGradient] {
        let model = fit(Ridge::new(Kernel::linear()).alpha(0.0).solver(solver), &data);
        let weights = of_array(&model.expansion().unwrap().linear_weights().unwrap());
        assert_close(&weights, &[vec![1.0, 2.0]], CONVERGED, &format!("{solver:?}"));
    }
}

#[test]
fn a_smooth_float32_problem_with_a_tiny_alpha_matches_the_float64_solve() {
    let (mut random, spec) = (Random(5), Spec::Rbf(0.5));
    let x = grid(200, 1, |_, _| narrow(6.0 * random.uniform() - 3.0));
    let (y, queries) = (random.targets(&x, 1), grid(21, 1, |i, _| i as f64 / 4.0 - 2.5));
    let expected = oracle::ridge(&spec.matrix(&x, &x), &y, None, &[1e-6], true);
    for solver in DUAL_SOLVERS {
        let model = fit_honestly(
            Ridge::new(spec.kernel()).solver(solver),
            &spec,
            Form::Dense32,
            (&x, &y),
            1e-6,
        );
        let predicted = scores(&model, &Form::Dense32.matrix(&queries));
        assert_close(
            &predicted,
            &expected.at(&spec.matrix(&queries, &x)),
            SINGLE,
            &format!("{solver:?}"),
        );
    }
}

#[test]
fn a_large_float32_model_predicts_well_however_its_coefficients_cancel() {
    // Enough stored numbers that predictions may use float32 tiles.
    let mut random = Random(6);
    let (all, spec) = (random.low_rank(330, 256, 2), Spec::Rbf(1e-3));
    let ((x, queries), y) = (all.split_at(300), random.targets(&all[..300], 1));
    for alpha in [1.0, 1e-7] {
        let model = fit(Ridge::new(spec.kernel()).alpha(alpha), &Form::Dense32.dataset(x, &y));
        let expansion = model.expansion().unwrap();
        let function = oracle::Function {
            coefficients: of_array(expansion.coefficients()),
            intercepts: expansion.intercepts().into(),
        };
        let predicted = scores(&model, &Form::Dense32.matrix(queries));
        // The tolerance of a float32 fit.
        assert_close(
            &predicted,
            &function.at(&spec.matrix(queries, x)),
            1e-4,
            &format!("{model:?}"),
        );
    }
}

#[test]
fn an_indefinite_kernel_is_solved_by_a_method_that_allows_it() {
    let mut random = Random(7);
    let (x, spec) = (random.normals(20, 3), Spec::Sigmoid(1.0, -1.0));
    let (y, k) = (random.targets(&x, 2), spec.matrix(&x, &x));
    assert!(!oracle::is_definite(&k, 1.0));
    for intercept in [false, true] {
        let expected = oracle::ridge(&k, &y, None, &[0.1], intercept).at(&k);
        for (kernel, rows) in [(spec.kernel(), &x), (Kernel::precomputed(), &k)] {
            for (solver, name) in DUAL_SOLVERS.into_iter().zip(["eigen", "minres"]) {
                let ridge =
                    Ridge::new(kernel.clone()).alpha(0.1).intercept(intercept).solver(solver);
                let model = fit(ridge, &Form::Dense64.dataset(rows, &y));
                let (report, case) = (model.report(), format!("{model:?} {:?}", model.report()));
                assert!(report.converged && report.solver == name, "{case}");
                assert_close(
                    &scores(&model, &Form::Dense64.matrix(rows)),
                    &expected,
                    CONVERGED,
                    &case,
                );
            }
        }
    }
}

#[test]
fn unscaled_rows_end_converged_or_flagged() {
    let mut random = Random(8);
    let near_500 = grid(24, 2, |_, _| 500.0 + 20.0 * random.normal());
    let one_huge_column = grid(40, 3, |_, j| random.normal() * [1.0, 1.0, 1e5][j]);
    for (spec, x) in [(Spec::Polynomial(1.0, 1.0, 3), near_500), (Spec::Linear, one_huge_column)] {
        let y = grid(x.len(), 1, |i, _| (i % 2) as f64);
        for solver in [RidgeSolver::Auto, RidgeSolver::Cholesky, RidgeSolver::ConjugateGradient] {
            let model =
                fit(Ridge::new(spec.kernel()).solver(solver), &Form::Dense64.dataset(&x, &y));
            // The minimum fits no worse than the constant ½ does.
            let predicted = scores(&model, &Form::Dense64.matrix(&x)).concat();
            let sound = oracle::squared_distance(&predicted, &y.concat()) <= x.len() as f64 / 4.0;
            let report = model.report();
            assert!(
                if report.converged { sound } else { !report.warnings.is_empty() },
                "{report:?}"
            );
        }
    }
}

#[test]
fn a_kernel_beyond_float32_is_fitted_and_one_beyond_float64_is_named() {
    let x = [[10, 12], [12, 9], [11, 11], [50, 55], [54, 49], [52, 52]];
    let rows = Form::Dense32.matrix(&grid(6, 2, |i, j| f64::from(x[i][j])));
    let labels = Labels::from_integers(&[0, 0, 0, 1, 1, 1]);
    let data = Dataset::new(rows.clone(), labels.clone()).unwrap();
    for solver in DUAL_SOLVERS {
        let ridge = |degree| Ridge::new(Kernel::polynomial(1.0, 1.0, degree)).solver(solver);
        assert_eq!(
            fit(ridge(12), &data).predict(&rows, &context()).unwrap().labels(),
            Some(&labels)
        );
        let result = ridge(100).fit(&data, &context());
        assert!(matches!(result, Err(Error::Numerical(message)) if message.contains("overflow")));
    }
}

#[test]
fn with_nothing_to_learn_the_fit_is_the_mean() {
    for (x, y) in [
        (column(&[2.0]), column(&[0.3])),
        (column(&[0.0; 3]), column(&[0.1, 0.2, 0.6])),
        (column(&[4.0; 3]), column(&[0.1, 0.2, 0.6])),
        (column(&[1.0, 2.0, 4.0]), column(&[0.3; 3])),
    ] {
        for form in [Form::Dense64, Form::Sparse32] {
            for solver in
                [RidgeSolver::Primal, RidgeSolver::Cholesky, RidgeSolver::ConjugateGradient]
            {
                let model = fit(Ridge::new(Kernel::linear()).solver(solver), &form.dataset(&x, &y));
                let case = format!("{x:?} {form:?} {:?}", model.report());
                assert!(model.report().converged, "{case}");
                assert_close(
                    &scores(&model, &form.matrix(&[vec![7.0]])),
                    &[vec![0.3]],
                    CONVERGED,
                    &case,
                );
            }
        }
    }
}

#[test]
fn the_units_of_targets_and_weights_do_not_matter() {
    let mut random = Random(9);
    let (x, spec) = (random.normals(20, 2), Spec::Polynomial(0.5, 1.0, 2));
    let (y, k) = (random.targets(&x, 1), spec.matrix(&x, &x));
    let expected = oracle::ridge(&k, &y, None, &[1.0], true).at(&k);
    for unit in [1e-200, 1e200] {
        let data = Form::Dense32.dataset(&x, &map(&y, |y| y * unit)).weighted(&[unit; 20]).unwrap();
        for solver in [RidgeSolver::Primal, RidgeSolver::Cholesky, RidgeSolver::ConjugateGradient] {
            let model = fit(Ridge::new(spec.kernel()).alpha(unit).solver(solver), &data);
            let predicted = map(&scores(&model, &Form::Dense32.matrix(&x)), |y| y / unit);
            assert_close(
                &predicted,
                &expected,
                CONVERGED,
                &format!("{solver:?} in units of {unit:e}"),
            );
        }
    }
}

#[test]
fn a_singular_fit_is_never_worse_than_no_fit() {
    let mut random = Random(10);
    let x = random.normals(60, 3);
    let y = random.targets(&x, 1);
    let ridge = iterative(&Spec::Linear).alpha(0.0).max_iterations(200);
    let model = fit(ridge, &Form::Dense64.dataset(&x, &y));
    // The mean alone leaves a residual of 1.
    let residual = true_residual(&model, &Spec::Linear, &x, &y.concat(), 0.0);
    assert!(residual <= 1.0 + CONVERGED, "{:?}", model.report());
}

#[test]
fn least_squares_does_not_depend_on_a_columns_units() {
    let mut random = Random(11);
    let x = random.normals(60, 3);
    let y = random.targets(&x, 1);
    let predicted = |unit: f64| {
        let x = grid(60, 3, |i, j| x[i][j] * [1.0, 1.0, unit][j]);
        let model = fit(Ridge::new(Kernel::linear()).alpha(0.0), &Form::Dense64.dataset(&x, &y));
        scores(&model, &Form::Dense64.matrix(&x))
    };
    for unit in [1e5, 1e9] {
        assert_close(&predicted(unit), &predicted(1.0), CONVERGED, &format!("units of {unit:e}"));
    }
}

#[test]
fn a_precomputed_matrix_with_float32_noise_converges() {
    let mut random = Random(12);
    let x = random.normals(60, 3);
    let (y, k) = (random.targets(&x, 1), Spec::Rbf(0.1).matrix(&x, &x));
    let noisy = grid(60, 60, |i, j| k[i][j] * (1.0 + SINGLE * random.normal()));
    for solver in DUAL_SOLVERS {
        let ridge = Ridge::new(Kernel::precomputed()).alpha(1e-3).solver(solver);
        let model = fit(ridge, &Form::Dense64.dataset(&noisy, &y));
        assert!(model.report().converged, "{:?}", model.report());
    }
}
