//! Principal components, explicit feature maps and Mercer's condition.

use mercer::{Dataset, Error, ExplicitMap, Kernel, MercerCheck, Model, Pca};

use crate::support::data::{Form, Grid, Random, column, grid, map, of_matrix, repeat};
use crate::support::kernels::Spec;
use crate::support::oracle::{dot, eigenvalues, product, transpose};
use crate::support::{assert_close, assert_refused};
use crate::{context, scores};

fn fit(pca: Pca, form: Form, x: &Grid) -> Model {
    pca.fit(&Dataset::unlabeled(form.matrix(x)).unwrap(), &context()).unwrap()
}

/// Asserts that the rows' scores are orthogonal eigenvectors of the centered kernel matrix, for
/// its largest eigenvalues, with those as their squared lengths. Any basis of an eigenspace passes.
#[track_caller]
fn assert_principal(model: &Model, solver: &str, spec: &Spec, x: &Grid) {
    let (k, n, case) = (spec.matrix(x, x), x.len(), format!("{model:?} {:?}", model.report()));
    assert!(model.report().solver == solver && model.report().converged, "{case}");
    let means: Vec<f64> = k.iter().map(|row| row.iter().sum::<f64>() / n as f64).collect();
    let mean = means.iter().sum::<f64>() / n as f64;
    let centered = grid(n, n, |i, j| k[i][j] - means[i] - means[j] + mean);
    let (values, z) = (model.eigenvalues().unwrap(), scores(model, &Form::Dense64.matrix(x)));
    let count = values.len();
    assert_close(&column(values), &column(&eigenvalues(&centered)[..count]), 1e-10, &case);
    assert_close(&product(&centered, &z), &grid(n, count, |i, j| values[j] * z[i][j]), 1e-8, &case);
    let lengths = grid(count, count, |i, j| if i == j { values[i] } else { 0.0 });
    assert_close(&product(&transpose(&z), &z), &lengths, 1e-8, &case);
}

#[test]
fn components_match_a_naive_eigendecomposition() {
    let specs = Spec::named(4).into_iter().filter(Spec::is_mercer);
    for (spec, form) in specs.zip(Form::ALL.into_iter().cycle()) {
        for (rows, solver) in [(31, "eigen"), (131, "lanczos")] {
            let x = spec.admissible(&Random(1).normals(rows, 4));
            assert_principal(
                &fit(Pca::new(spec.kernel()).components(3), form, &x),
                solver,
                &spec,
                &x,
            );
        }
    }
}

#[test]
fn a_weight_equals_repeated_rows() {
    let (spec, mut random) = (Spec::Rbf(0.3), Random(2));
    for (rows, solver) in [(30, "eigen"), (170, "lanczos")] {
        let x = random.normals(rows, 3);
        let weights = Vec::from_iter((0..rows).map(|i| [1.0, 0.0, 2.0, 1.0, 1.0][i % 5]));
        let data =
            Dataset::unlabeled(Form::Dense64.matrix(&x)).unwrap().weighted(&weights).unwrap();
        let model = Pca::new(spec.kernel()).components(2).fit(&data, &context()).unwrap();
        assert_principal(&model, solver, &spec, &repeat(&x, &weights));
    }
}

#[test]
fn components_beyond_the_rank_are_zero() {
    for (rows, solver) in [(20, "eigen"), (150, "lanczos")] {
        let x = Random(3).normals(rows, 2);
        let model = fit(Pca::new(Kernel::linear()).components(4), Form::Dense64, &x);
        assert_principal(&model, solver, &Spec::Linear, &x);
        assert_eq!(model.eigenvalues().unwrap()[2..], [0.0, 0.0]);
        assert_eq!(
            fit(Pca::new(Kernel::linear()), Form::Dense64, &x).eigenvalues().unwrap().len(),
            2
        );

        let same = grid(rows, 2, |_, _| 1.5);
        let model = fit(Pca::new(Kernel::rbf(1.0)).components(2), Form::Dense64, &same);
        assert_eq!(scores(&model, &Form::Dense64.matrix(&x)), grid(rows, 2, |_, _| 0.0));
    }
}

#[test]
fn every_component_of_a_kernel_with_few_features_needs_no_matrix() {
    let (spec, x) = (Spec::Polynomial(0.5, 1.0, 2), Random(5).normals(60, 3));
    let weights = Vec::from_iter((0..60).map(|i| [1.0, 0.0, 2.0][i % 3]));
    let data = Dataset::unlabeled(Form::Dense64.matrix(&x)).unwrap().weighted(&weights).unwrap();
    let model = Pca::new(spec.kernel()).fit(&data, &context()).unwrap();
    assert_principal(&model, "eigen", &spec, &repeat(&x, &weights));
    // Centering removes the constant one of its ten features.
    assert_eq!(model.eigenvalues().unwrap().len(), 9);

    let long = Dataset::unlabeled(Form::Dense64.matrix(&Random(5).normals(2000, 3))).unwrap();
    let model = Pca::new(Kernel::linear()).fit(&long, &context().memory_limit(4_000_000)).unwrap();
    assert_eq!(model.eigenvalues().unwrap().len(), 3);
}

#[test]
fn repeated_eigenvalues_are_all_found() {
    // On a circle the eigenvalues come in pairs, and far-apart rows have only one.
    for (rows, solver) in [(24, "eigen"), (150, "lanczos")] {
        let turn = std::f64::consts::TAU / rows as f64;
        let circle = grid(rows, 2, |i, j| [f64::cos, f64::sin][j](turn * i as f64));
        for x in [circle, grid(rows, 1, |i, _| 100.0 * i as f64)] {
            let model = fit(Pca::new(Kernel::rbf(1.0)).components(3), Form::Dense64, &x);
            assert_principal(&model, solver, &Spec::Rbf(1.0), &x);
        }
    }
}

#[test]
fn explicit_maps_give_their_kernels() {
    let x = map(&Random(4).patchy(15, 3), |value| value / 4.0);
    for (explicit, spec, size) in [
        (ExplicitMap::polynomial(3, 1.0, 1.0, 2), Spec::Polynomial(1.0, 1.0, 2), 10),
        (ExplicitMap::polynomial(3, 0.7, 0.0, 3), Spec::Polynomial(0.7, 0.0, 3), 10),
        (ExplicitMap::polynomial(3, 2.0, 0.3, 5), Spec::Polynomial(2.0, 0.3, 5), 56),
        (ExplicitMap::gaussian(3, 0.5, 16), Spec::Rbf(0.5), 969),
    ] {
        let explicit = explicit.unwrap();
        assert_eq!([explicit.size(), explicit.names(&["a", "b", "c"]).unwrap().len()], [size; 2]);
        for form in Form::ALL {
            let phi = of_matrix(&explicit.apply(&form.matrix(&x), &context()).unwrap());
            let k = product(&phi, &transpose(&phi));
            assert_close(&k, &spec.matrix(&x, &x), 64.0 * form.roundoff(), &format!("{spec:?}"));
        }
    }
}

#[test]
fn impossible_maps_are_refused() {
    assert_refused(ExplicitMap::polynomial(3, 1.0, -1.0, 2), "no real feature map");
    assert_refused(ExplicitMap::polynomial(784, 1.0, 1.0, 3), "80931145 terms");
    assert_refused(ExplicitMap::gaussian(0, 1.0, 3), "at least one");
    let (explicit, x) = (ExplicitMap::gaussian(3, 1.0, 9).unwrap(), Random(5).normals(100, 3));
    let tight = explicit.apply(&Form::Dense64.matrix(&x), &context().memory_limit(10_000));
    assert!(matches!(tight, Err(Error::Memory { .. })));
    assert_refused(explicit.apply(&Form::Dense64.matrix(&transpose(&x)), &context()), "not 100");
}

#[test]
fn only_the_sigmoid_fails_mercers_condition() {
    for (spec, form) in Spec::all(3).into_iter().zip(Form::ALL.into_iter().cycle()) {
        let x = spec.admissible(&Random(6).normals(40, 3));
        let check = MercerCheck::of_kernel(&spec.kernel(), &form.matrix(&x), &context()).unwrap();
        let k = spec.matrix(&x, &x);
        assert!(check.symmetric && check.passed == spec.is_mercer(), "{spec:?}: {check:?}");
        let values = eigenvalues(&k);
        assert!((check.min_eigenvalue - values[39]).abs() < 1e-12 * values[0].max(-values[39]));
        assert_eq!(check.witness.is_some(), !check.passed);
        if let Some(a) = check.witness {
            let form = dot(&a, &product(&k, &column(&a)).concat());
            assert!((form - check.min_eigenvalue).abs() < 1e-10 && form < 0.0, "{spec:?}");
        }
    }
}

#[test]
fn a_matrix_is_judged_in_its_own_precision_and_scale() {
    let x = Random(7).normals(50, 2);
    let check = |form: Form, k: &Grid| MercerCheck::of_matrix(&form.matrix(k), &context());
    for scale in [1e-20, 1.0, 1e20] {
        let mut k = map(&Spec::Linear.matrix(&x, &x), |value| scale * value);
        assert!(Form::ALL.iter().all(|&form| check(form, &k).unwrap().passed), "{scale}");
        k[3][4] += 0.01 * scale;
        assert!(!check(Form::Dense32, &k).unwrap().symmetric, "{scale}");
    }
    assert_refused(check(Form::Dense64, &x), "square");
}
