//! Rows on which ‖x‖² + ‖z‖² − 2⟨x, z⟩ loses its digits, and the ends of the exponential's range.

use super::support::assert_within;
use super::support::data::{Form, Grid, Random, column, grid, map};
use super::support::kernels::{Spec, entry_tolerance};
use super::support::oracle::transpose;
use super::{download, engines, formula};
use crate::engine::{Cpu, Engine, Real, Rows};
use crate::kernel::Smoothness;

/// K(X, Z) at each instruction level.
fn blocks<T: Real>(spec: &Spec, form: Form, x: &[Vec<f64>], z: &[Vec<f64>]) -> Vec<Grid> {
    let (formula, x, z) = (formula(spec, x[0].len()), form.matrix(x), form.matrix(z));
    let block = |cpu: &Cpu| {
        let k = cpu.operator::<T>(&formula, Rows::all(&z)).unwrap();
        transpose(&download(cpu, &cpu.block(&k, &Rows::all(&x)).unwrap()))
    };
    engines().iter().map(block).collect()
}

fn radial(features: usize) -> Vec<Spec> {
    let gamma = 1.0 / features as f64;
    let plain = [Spec::Rbf(gamma), Spec::Laplacian(gamma), Spec::Matern(gamma, Smoothness::Half)];
    plain.iter().flat_map(|spec| [spec.clone(), spec.clone().stretched(features)]).collect()
}

/// Moves row i of a cloud by `offset(i)`, and checks radial kernels on it.
fn check_moved<T: Real>(forms: [Form; 2], offset: fn(usize) -> f64) {
    for features in [3, 32] {
        let mut random = Random(1);
        let mut cloud = |rows| {
            let near = random.lattice(rows, features);
            grid(rows, features, |i, j| near[i][j] + offset(i))
        };
        let (x, z) = (cloud(31), cloud(100));
        let tolerance = entry_tolerance(features, T::PRECISION.roundoff());
        for spec in radial(features) {
            // The differences are exact, and a radial kernel depends on nothing else.
            let expected = grid(31, 100, |i, j| {
                let gap: Vec<f64> = x[i].iter().zip(&z[j]).map(|(x, z)| x - z).collect();
                spec.value(&gap, &vec![0.0; features])
            });
            for form in forms {
                for block in blocks::<T>(&spec, form, &x, &z) {
                    assert_within(
                        &block,
                        &expected,
                        |_, _| tolerance,
                        &format!("{spec:?} {form:?}"),
                    );
                }
            }
        }
    }
}

fn check_moved_in_both_precisions(offset: fn(usize) -> f64) {
    check_moved::<f32>([Form::Dense32, Form::Sparse32], offset);
    check_moved::<f64>([Form::Dense64, Form::Sparse64], offset);
}

#[test]
fn an_offset_cloud_keeps_its_digits() {
    check_moved_in_both_precisions(|_| 4096.0);
}

#[test]
fn two_far_clusters_keep_their_digits() {
    check_moved_in_both_precisions(|row| if row % 3 == 0 { 4096.0 } else { -4096.0 });
}

#[test]
fn a_few_far_rows_keep_their_digits() {
    check_moved_in_both_precisions(|row| if row == 1 || row == 2 { 4096.0 } else { 0.0 });
}

#[test]
fn float64_rows_are_centered_before_they_are_narrowed() {
    check_moved::<f32>([Form::Dense64; 2], |_| 1e9);
}

#[test]
fn equal_rows_give_exactly_one() {
    for features in [1, 20, 40, 300] {
        let x = map(&Random(2).normals(13, features), |value| 32.0 * value.abs());
        for spec in radial(features).into_iter().chain([Spec::Chi2(1.0)]) {
            for form in Form::ALL {
                let both = [blocks::<f32>(&spec, form, &x, &x), blocks::<f64>(&spec, form, &x, &x)];
                for block in both.concat() {
                    assert!((0..13).all(|i| block[i][i] == 1.0), "{spec:?} {form:?}");
                }
            }
        }
    }
}

#[test]
fn the_exponential_is_relatively_accurate_until_it_underflows() {
    fn check<T: Real>(step: f64) {
        let x = grid(1000, 1, |i, _| i as f64 * step);
        let expected = map(&x, |t| (-t).exp());
        // Rounding the argument t moves the value by t roundoffs.
        let relative = |i: usize| (4.0 + 2.0 * x[i][0]) * T::PRECISION.roundoff();
        let bound = |i: usize, _| relative(i) * expected[i][0] + T::TINY.wide();
        for block in blocks::<T>(&Spec::Laplacian(1.0), Form::Dense32, &x, &column(&[0.0])) {
            assert_within(&block, &expected, bound, "exp");
        }
    }
    check::<f32>(0.125);
    check::<f64>(0.875);
}

#[test]
fn tanh_is_relatively_accurate_near_zero_and_saturates() {
    fn check<T: Real>() {
        let x =
            grid(120, 1, |i, _| (-2.0_f64).powi(i as i32 / 2 - 40) * (1.0 + (i % 2) as f64 / 2.0));
        let expected = map(&x, f64::tanh);
        let bound =
            |i: usize, _| entry_tolerance(1, T::PRECISION.roundoff()) * expected[i][0].abs();
        for block in blocks::<T>(&Spec::Sigmoid(1.0, 0.0), Form::Dense32, &x, &column(&[1.0])) {
            assert_within(&block, &expected, bound, "tanh");
        }
    }
    check::<f32>();
    check::<f64>();
}
