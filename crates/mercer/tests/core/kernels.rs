//! One conformance suite for every kernel, the rules for γ, and the parameters that are refused.

use mercer::{Dataset, Error, Gamma, Kernel, Matrix, Ridge, Smoothness};

use crate::context;
use crate::support::data::{DOUBLE, Form, Grid, Random, SINGLE};
use crate::support::data::{array, column, grid, map, of_array, of_matrix, repeat};
use crate::support::kernels::{Spec, entry_tolerance};
use crate::support::{assert_close, assert_refused, assert_within, oracle};

fn matrix(kernel: &Kernel, x: &Matrix, z: &Matrix) -> Grid {
    of_matrix(&kernel.matrix(x, z, &context()).unwrap())
}

#[test]
fn every_kernel_is_its_formula_symmetric_and_as_definite_as_it_should_be() {
    for features in [3, 30] {
        let (x, v) = (Random(1).patchy(31, features), Random(2).normals(31, 2));
        for spec in Spec::all(features) {
            let (x, kernel) = (spec.admissible(&x), spec.kernel());
            let (expected, m) = (spec.matrix(&x, &x), spec.magnitudes(&x));
            let trace = oracle::dot(&m, &m);
            for form in Form::ALL {
                let (rows, case) = (form.matrix(&x), format!("{kernel} {form:?}"));
                let (k, tolerance) =
                    (matrix(&kernel, &rows, &rows), entry_tolerance(features, form.roundoff()));
                let bound = |i: usize, j: usize| tolerance * m[i] * m[j];
                assert_within(&k, &expected, bound, &case);
                assert_within(&k, &oracle::transpose(&k), bound, &case);
                assert_eq!(oracle::is_definite(&k, tolerance * trace), spec.is_mercer(), "{case}");

                let product =
                    of_array(&kernel.apply(&rows, &rows, &array(&v), &context()).unwrap());
                let mass = oracle::product(std::slice::from_ref(&m), &map(&v, f64::abs));
                let bound = |i: usize, t: usize| tolerance * m[i] * mass[0][t];
                assert_within(&product, &oracle::product(&expected, &v), bound, &case);
            }
        }
    }
}

#[test]
fn known_values_anchor_the_formulas() {
    let (x, z) = (Form::Dense64.matrix(&[vec![3.0, 4.0]]), Form::Dense64.matrix(&[vec![3.0, 0.0]]));
    for (kernel, expected) in [
        (Kernel::linear(), 9.0),
        (Kernel::polynomial(1.0, 1.0, 2), 100.0),
        (Kernel::rbf(0.125), (-2.0_f64).exp()),
        (Kernel::laplacian(0.125), (-0.5_f64).exp()),
        // At a distance of σ: (1 + √3)·exp(−√3), and (1 + √5 + 5/3)·exp(−√5).
        (Kernel::matern(1.0 / 32.0, Smoothness::ThreeHalves), 0.4833577245965077),
        (Kernel::matern(1.0 / 32.0, Smoothness::FiveHalves), 0.5239941088318203),
        (Kernel::cosine(), 0.6),
        (Kernel::chi2(0.25), (-1.0_f64).exp()),
        (Kernel::tanimoto(), 0.36),
        (Kernel::linear().length_scales(&[3.0]).length_scales(&[0.5, 7.0]), 4.0),
        (Kernel::rbf(0.0), 1.0),
    ] {
        let tolerance = entry_tolerance(2, DOUBLE);
        assert_close(
            &matrix(&kernel, &x, &z),
            &column(&[expected]),
            tolerance,
            &kernel.to_string(),
        );
    }
}

#[test]
fn a_matrix_is_float32_only_if_both_inputs_are() {
    let [single, double] = [Form::Dense32, Form::Dense64].map(|form| form.matrix(&[vec![1.0]]));
    let is_single =
        |x, z| Kernel::rbf(1.0).matrix(x, z, &context()).unwrap().values::<f32>().is_some();
    assert!(is_single(&single, &single));
    assert!(!is_single(&single, &double) && !is_single(&double, &single));
}

#[test]
fn gamma_rules_come_from_the_second_matrix() {
    let (x, z) = (Random(3).normals(5, 4), Random(4).patchy(20, 4));
    let scale = |rows: &[Vec<f64>]| {
        let all = rows.concat();
        let mean = all.iter().sum::<f64>() / 80.0;
        80.0 / (4.0 * all.iter().map(|value| (value - mean).powi(2)).sum::<f64>())
    };
    let scales = vec![1.0, 2.0, 4.0, 8.0];
    let stretched = Spec::Rbf(scale(&grid(20, 4, |i, j| z[i][j] / scales[j])));
    for (kernel, spec) in [
        (Kernel::rbf(Gamma::Auto), Spec::Rbf(0.25)),
        (Kernel::laplacian(Gamma::Scale), Spec::Laplacian(scale(&z))),
        (
            Kernel::rbf(Gamma::Scale).length_scales(&scales),
            Spec::LengthScales(scales, stretched.into()),
        ),
    ] {
        for form in [Form::Dense64, Form::Sparse64] {
            let actual = matrix(&kernel, &form.matrix(&x), &form.matrix(&z));
            assert_close(
                &actual,
                &spec.matrix(&x, &z),
                entry_tolerance(80, DOUBLE),
                &kernel.to_string(),
            );
        }
    }
}

#[test]
fn gamma_scale_counts_weights_and_ignores_offsets() {
    let resolved = |x: &[Vec<f64>], weights: &[f64]| {
        let data = Dataset::new(Form::Dense64.matrix(x), vec![1.0; x.len()]).unwrap();
        let model =
            Ridge::new(Kernel::rbf(Gamma::Scale)).fit(&data.weighted(weights).unwrap(), &context());
        model.unwrap().expansion().unwrap().kernel().clone()
    };
    // The mean is 2, and the variance 12.
    let (x, weights) = (column(&[0.0, 8.0, 1e3]), [3.0, 1.0, 0.0]);
    assert_eq!(resolved(&x, &weights), Kernel::rbf(1.0 / 12.0));
    assert_eq!(resolved(&repeat(&x, &weights), &[1.0; 4]), Kernel::rbf(1.0 / 12.0));
    assert_eq!(resolved(&map(&x, |value| value + 1e12), &weights), Kernel::rbf(1.0 / 12.0));
    assert_eq!(resolved(&column(&[0.1; 7]), &[1.0; 7]), Kernel::rbf(1.0));
}

#[test]
fn bad_parameters_are_refused_by_name() {
    let x = Form::Dense64.matrix(&[vec![1.0, -2.0]]);
    for (kernel, words) in [
        (Kernel::rbf(-1.0), "gamma"),
        (Kernel::laplacian(f64::NAN), "gamma"),
        (Kernel::matern(f64::INFINITY, Smoothness::Half), "gamma"),
        (Kernel::polynomial(1.0, f64::NAN, 2), "coef0"),
        (Kernel::sigmoid(1.0, f64::INFINITY), "coef0"),
        (Kernel::polynomial(1.0, 1.0, u32::MAX), "degree"),
        (Kernel::linear() * 0.0, "factor"),
        (Kernel::linear() + -1.0 * Kernel::cosine(), "factor"),
        (Kernel::rbf(1.0).length_scales(&[1.0, 2.0, 3.0]), "length scales"),
        (Kernel::rbf(Gamma::Scale).length_scales(&[]), "length scales"),
        (Kernel::rbf(1.0).length_scales(&[1.0, 0.0]), "length scales"),
        (Kernel::chi2(1.0), "negative"),
        (Kernel::precomputed(), "precomputed"),
        (Kernel::precomputed() + Kernel::linear(), "precomputed"),
        ((0..40).fold(Kernel::linear(), |kernel, _| kernel * 1.0), "nested"),
    ] {
        assert_refused(kernel.matrix(&x, &x, &context()), words);
    }
}

#[test]
fn mismatched_shapes_are_refused() {
    let (x, z) = (Form::Dense64.matrix(&[vec![1.0, 2.0]]), Form::Dense64.matrix(&[vec![1.0]]));
    let kernel = Kernel::linear();
    assert_refused(kernel.matrix(&x, &z, &context()), "X has 2 features but Z has 1");
    assert_refused(
        kernel.apply(&x, &x, &vec![1.0; 2].into(), &context()),
        "Z has 1 rows but V has 2",
    );
    assert_refused(kernel.apply(&x, &x, &vec![f64::NAN].into(), &context()), "NaN");
}

#[test]
fn the_cosine_ignores_length_and_is_zero_for_a_zero_row() {
    let x = grid(4, 2, |i, j| [0.0, 1e-25, 1.0, 1e25][i] * [3.0, 4.0][j]);
    let expected = grid(4, 4, |i, j| f64::from(i > 0 && j > 0));
    for form in Form::ALL {
        let k = matrix(&Kernel::cosine(), &form.matrix(&x), &form.matrix(&x));
        assert_close(&k, &expected, entry_tolerance(2, form.roundoff()), &format!("{form:?}"));
    }
}

#[test]
fn values_beyond_float32_are_promoted_or_named() {
    let (x, spec) = (vec![vec![10.0, 12.0], vec![50.0, 55.0]], Spec::Polynomial(1.0, 1.0, 12));
    let (rows, ones) = (Form::Dense32.matrix(&x), column(&[1.0; 2]));
    let product = spec.kernel().apply(&rows, &rows, &array(&ones), &context()).unwrap();
    assert_close(
        &of_array(&product),
        &oracle::product(&spec.matrix(&x, &x), &ones),
        SINGLE,
        "degree 12",
    );
    for kernel in [spec.kernel(), Kernel::polynomial(1.0, 1.0, 100)] {
        let result = kernel.matrix(&rows, &rows, &context());
        assert!(matches!(result, Err(Error::Numerical(message)) if message.contains("overflow")));
    }
}

#[test]
fn float32_rows_of_any_size_give_float32_accuracy() {
    let unit = Random(5).lattice(7, 30);
    for size in [-100, -58, -30, 30, 60, 100].map(|power| 2.0_f64.powi(power)) {
        let x = map(&unit, |value| value.abs() * size);
        let specs =
            [Spec::Rbf(0.1 / size / size), Spec::Laplacian(0.1 / size), Spec::Chi2(0.1 / size)];
        for spec in specs.into_iter().chain([Spec::Tanimoto, Spec::Cosine]) {
            for rows in [Form::Dense32.matrix(&x), Form::Sparse32.matrix(&x)] {
                let (k, case) =
                    (matrix(&spec.kernel(), &rows, &rows), format!("{spec:?} at {size:e}"));
                assert_close(&k, &spec.matrix(&x, &x), entry_tolerance(30, SINGLE), &case);
            }
        }
    }
}
