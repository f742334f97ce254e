//! Ridge restricted to centers, against a naive solve over the same centers.

use mercer::{Context, Error, Kernel, Model, Ridge, RidgeSolver};

use crate::support::data::{Form, Grid, Random, grid, select};
use crate::support::kernels::Spec;
use crate::support::{assert_close, assert_refused, oracle};
use crate::{context, scores};

/// The normal equations (KᵀSK + αK(Z, Z))a = KᵀSy, with a column of ones for the intercept.
fn restricted(
    spec: &Spec,
    (x, y): (&Grid, &Grid),
    weights: &[f64],
    z: &Grid,
    alpha: f64,
    intercept: bool,
    queries: &Grid,
) -> Grid {
    let features = |rows: &Grid| {
        let mut k = spec.matrix(rows, z);
        k.iter_mut().for_each(|row| row.extend(intercept.then_some(1.0)));
        k
    };
    let (k, penalty) = (features(x), spec.matrix(z, z));
    let weighed = grid(k[0].len(), x.len(), |j, i| weights[i] * k[i][j]);
    let mut normal = oracle::product(&weighed, &k);
    for (normal, penalty) in normal.iter_mut().zip(&penalty) {
        normal.iter_mut().zip(penalty).for_each(|(entry, penalty)| *entry += alpha * penalty);
    }
    oracle::product(&features(queries), &oracle::solve(&normal, &oracle::product(&weighed, y)))
}

fn centers(model: &Model, x: &Grid) -> Grid {
    select(x, model.expansion().unwrap().support())
}

#[test]
fn the_objective_is_minimized_over_the_centers() {
    let mut random = Random(1);
    let (x, queries) = (random.patchy(403, 6), random.patchy(9, 6));
    let y = random.targets(&x, 3);
    let weights: Vec<f64> = (0..x.len()).map(|row| (row % 4) as f64).collect();
    for spec in [Spec::Rbf(0.5), Spec::Laplacian(0.3).plus(Spec::Linear)] {
        for (form, intercept) in Form::ALL.into_iter().zip([true, false, false, true]) {
            let data = form.dataset(&x, &y).weighted(&weights).unwrap();
            let ridge = Ridge::new(spec.kernel()).alpha(0.1).intercept(intercept).centers(31);
            let model = ridge.fit(&data, &context()).unwrap();
            let support = model.expansion().unwrap().support();
            assert!(model.report().converged && support.len() == 31, "{:?}", model.report());
            assert!(support.iter().all(|&row| weights[row] > 0.0));
            let expected = restricted(
                &spec,
                (&x, &y),
                &weights,
                &centers(&model, &x),
                0.1,
                intercept,
                &queries,
            );
            assert_close(
                &scores(&model, &form.matrix(&queries)),
                &expected,
                1e-8,
                &format!("{spec:?} {form:?}"),
            );
        }
    }
}

#[test]
fn float32_tiles_reach_the_tolerance_whether_kept_or_not_and_at_any_thread_count() {
    let mut random = Random(2);
    let x = random.lattice(4500, 40);
    let (y, spec) = (random.targets(&x, 2), Spec::Rbf(0.03));
    let data = Form::Dense32.dataset(&x, &y);
    let ridge = Ridge::new(spec.kernel()).alpha(0.05).centers(520).tolerance(1e-7);
    let model = ridge.fit(&data, &context()).unwrap();
    assert!(
        model.report().converged && model.report().reason.contains("float32"),
        "{:?}",
        model.report()
    );
    let queries = select(&x, &[0, 7, 4499]);
    let expected = restricted(
        &spec,
        (&x, &y),
        &vec![1.0; x.len()],
        &centers(&model, &x),
        0.05,
        true,
        &queries,
    );
    assert_close(&scores(&model, &Form::Dense64.matrix(&queries)), &expected, 1e-6, "kept");

    let Err(Error::Memory { needed, .. }) = ridge.fit(&data, &Context::new().memory_limit(1000))
    else {
        panic!("it was not refused")
    };
    for context in [Context::new().threads(1), Context::new().threads(5).memory_limit(needed)] {
        let again = ridge.fit(&data, &context).unwrap();
        assert_eq!(
            again.expansion().unwrap().coefficients(),
            model.expansion().unwrap().coefficients()
        );
    }
}

#[test]
fn with_every_row_a_center_it_is_the_exact_model() {
    let mut random = Random(3);
    let (x, queries) = (random.normals(150, 3), random.normals(9, 3));
    let y = random.targets(&x, 3);
    let (data, alphas) = (Form::Dense64.dataset(&x, &y), [1.0, 1e-4, 0.5]);
    for spec in [Spec::Rbf(0.5), Spec::Polynomial(0.5, 1.0, 2)] {
        let model =
            Ridge::new(spec.kernel()).alphas(&alphas).centers(1000).fit(&data, &context()).unwrap();
        let exact = oracle::ridge(&spec.matrix(&x, &x), &y, None, &alphas, true);
        assert_close(
            &scores(&model, &Form::Dense64.matrix(&queries)),
            &exact.at(&spec.matrix(&queries, &x)),
            1e-6,
            &format!("{spec:?}"),
        );
    }
}

#[test]
fn repeated_rows_and_a_vanishing_alpha_add_no_regularization() {
    let distinct = Random(4).normals(5, 3);
    let numbers: Vec<usize> = (0..60).map(|row| row % 5).collect();
    // Each row's targets lie evenly about its number.
    let y = grid(60, 1, |row, _| (row % 5) as f64 + if row < 30 { 0.5 } else { -0.5 });
    for (form, alpha) in [(Form::Dense32, 1e-12), (Form::Dense64, 0.0)] {
        let data = form.dataset(&select(&distinct, &numbers), &y);
        let model =
            Ridge::new(Kernel::rbf(0.5)).alpha(alpha).centers(30).fit(&data, &context()).unwrap();
        assert!(
            model.report().converged && model.expansion().unwrap().support().len() == 5,
            "{:?}",
            model.report()
        );
        assert_close(
            &scores(&model, &form.matrix(&distinct)),
            &grid(5, 1, |row, _| row as f64),
            1e-9,
            "repeated",
        );
    }
}

#[test]
fn a_precomputed_kernel_and_a_saved_model_predict_the_same() {
    let mut random = Random(5);
    let (x, spec) = (random.normals(90, 4), Spec::Rbf(0.25));
    let (y, k) = (random.targets(&x, 1), spec.matrix(&x, &x));
    let fit = |kernel, rows: &Grid| {
        Ridge::new(kernel).centers(20).fit(&Form::Dense64.dataset(rows, &y), &context()).unwrap()
    };
    let loaded = Model::from_bytes(&fit(Kernel::precomputed(), &k).to_bytes().unwrap()).unwrap();
    let expected = scores(&fit(spec.kernel(), &x), &Form::Dense64.matrix(&x));
    assert_close(&scores(&loaded, &Form::Dense64.matrix(&k)), &expected, 1e-9, "precomputed");
}

#[test]
fn a_kernel_that_is_zero_leaves_the_mean() {
    let (x, y) = (grid(4, 2, |_, _| 0.0), grid(4, 1, |row, _| row as f64));
    let model = Ridge::new(Kernel::linear())
        .centers(2)
        .fit(&Form::Dense64.dataset(&x, &y), &context())
        .unwrap();
    assert_eq!(scores(&model, &Form::Dense64.matrix(&x)), grid(4, 1, |_, _| 1.5));
}

#[test]
fn settings_that_centers_cannot_have_are_refused() {
    let x = Random(6).normals(10, 2);
    let data = Form::Dense64.dataset(&x, &x);
    let rbf = || Ridge::new(Kernel::rbf(1.0));
    assert_refused(rbf().centers(0).fit(&data, &context()), "at least one center");
    assert_refused(
        rbf().centers(5).solver(RidgeSolver::Cholesky).fit(&data, &context()),
        "conjugate gradients",
    );
    assert_refused(
        Ridge::new(Kernel::sigmoid(1.0, 0.0)).centers(5).fit(&data, &context()),
        "Mercer",
    );
}
