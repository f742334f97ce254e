//! Blocks, diagonals and products, at sizes around the edges of vectors, bands and tiles.

use super::support::data::{DOUBLE, Form, Grid, Random, grid, select};
use super::support::kernels::{Spec, entry_tolerance};
use super::support::{assert_close, assert_within, oracle};
use super::{download, engines, formula, upload};
use crate::engine::{Cpu, Engine, Real, Rows};
use crate::kernel::{FeatureMap, Formula};

/// What the oracle says of K(X, Z) and of its product with V.
struct Expected {
    name: String,
    features: usize,
    v: Grid,
    transposed: Grid,
    product: Grid,
    x_magnitudes: Vec<f64>,
    z_magnitudes: Vec<f64>,
}

impl Expected {
    fn new(spec: &Spec, x: &[Vec<f64>], z: &[Vec<f64>], v: &[Vec<f64>]) -> Self {
        let k = spec.matrix(x, z);
        Self {
            name: format!(
                "{:.80}, {} × {} × {}",
                spec.kernel().to_string(),
                x.len(),
                z.len(),
                x[0].len()
            ),
            features: x[0].len(),
            v: v.into(),
            transposed: oracle::transpose(&k),
            product: oracle::product(&k, v),
            x_magnitudes: spec.magnitudes(x),
            z_magnitudes: spec.magnitudes(z),
        }
    }

    /// Checks `block` and `apply`, and `apply_symmetric` if X is Z.
    fn check<T: Real>(&self, cpu: &Cpu, formula: &Formula, x: Option<&Rows>, z: &Rows) {
        let (symmetric, x) = (x.is_none(), x.unwrap_or(z));
        let sparse = (x.matrix.is_sparse(), z.matrix.is_sparse());
        let case = format!("{}, {:?}, sparse {sparse:?}", self.name, T::PRECISION);
        let tolerance = entry_tolerance(self.features, T::PRECISION.roundoff());
        let (k, v) = (cpu.operator::<T>(formula, z.clone()).unwrap(), upload(cpu, &self.v));

        let products = if symmetric {
            cpu.apply_symmetric(&k, &v)
        } else {
            let bound =
                |j: usize, i: usize| tolerance * self.x_magnitudes[i] * self.z_magnitudes[j];
            assert_within(
                &download(cpu, &cpu.block(&k, x).unwrap()),
                &self.transposed,
                bound,
                &case,
            );
            cpu.apply(&k, x, &v)
        };
        let mass =
            |t: usize| self.v.iter().zip(&self.z_magnitudes).map(|(v, m)| v[t].abs() * m).sum();
        let masses: Vec<f64> = (0..self.v[0].len()).map(mass).collect();
        let bound = |i: usize, t: usize| tolerance * self.x_magnitudes[i] * masses[t];
        assert_within(&download(cpu, &products.unwrap()), &self.product, bound, &case);
    }

    fn check_everywhere(&self, formula: &Formula, x: Option<&Rows>, z: &Rows) {
        for cpu in engines() {
            self.check::<f32>(&cpu, formula, x, z);
            self.check::<f64>(&cpu, formula, x, z);
        }
    }
}

/// The rows of X, the rows of Z, the features, and the columns of V. Distances are direct up to
/// 24 features and expanded above, and sums take two passes above 256.
const SHAPES: [(usize, usize, usize, usize); 9] = [
    (1, 1, 1, 1),
    (5, 7, 2, 2),
    (7, 5, 24, 3),
    (31, 127, 25, 4),
    (7, 31, 300, 5),
    (1, 385, 257, 6),
    (127, 383, 3, 7),
    (7, 800, 17, 12),
    (385, 5, 16, 11),
];

fn check_rectangles(generate: fn(&mut Random, usize, usize) -> Grid, forms: &[(Form, Form)]) {
    let mut random = Random(1);
    for (m, n, features, columns) in SHAPES {
        let (x, z) = (generate(&mut random, m, features), generate(&mut random, n, features));
        let v = random.normals(n, columns);
        for spec in Spec::all(features) {
            let (x, z) = (spec.admissible(&x), spec.admissible(&z));
            let expected = Expected::new(&spec, &x, &z, &v);
            for (x_form, z_form) in forms {
                let (x, z) = (Rows::all(&x_form.matrix(&x)), Rows::all(&z_form.matrix(&z)));
                expected.check_everywhere(&formula(&spec, features), Some(&x), &z);
            }
        }
    }
}

#[test]
fn dense_blocks_and_products_match_the_oracle() {
    let forms = [(Form::Dense32, Form::Dense32), (Form::Dense64, Form::Dense64)];
    check_rectangles(Random::normals, &forms);
}

#[test]
fn sparse_blocks_and_products_match_the_oracle() {
    let forms = [(Form::Sparse32, Form::Sparse32), (Form::Sparse64, Form::Sparse64)];
    check_rectangles(Random::patchy, &forms);
}

#[test]
fn mixed_blocks_and_products_match_the_oracle() {
    let forms = [(Form::Sparse64, Form::Dense32), (Form::Dense32, Form::Sparse64)];
    check_rectangles(Random::patchy, &forms);
}

#[test]
fn binary_rows_match_the_oracle_against_any_others() {
    let mut random = Random(8);
    for (n, features, density) in [(64, 64, 0.3), (449, 130, 0.05), (70, 700, 0.7)] {
        let z = grid(n, features, |_, _| f64::from(random.uniform() < density));
        let x = [
            z[..5].to_vec(),
            vec![vec![1.0; features], vec![0.0; features]],
            random.patchy(2, features),
        ]
        .concat();
        let (v, rows) = (random.normals(n, 2), Rows::all(&Form::Dense32.matrix(&z)));
        for spec in [Spec::Linear, Spec::Tanimoto, Spec::Rbf(0.02)] {
            let formula = formula(&spec, features);
            for form in [Form::Dense32, Form::Sparse64] {
                let queries = Rows::all(&form.matrix(&x));
                Expected::new(&spec, &x, &z, &v).check_everywhere(&formula, Some(&queries), &rows);
            }
            Expected::new(&spec, &z, &z, &v).check_everywhere(&formula, None, &rows);
        }
    }
}

#[test]
fn dense_rows_of_mostly_zeros_match_the_oracle() {
    let mut random = Random(7);
    // Zeros are skipped from 64 features and 128 rows, in runs of 64 features.
    for (m, n, features) in [(1, 128, 64), (13, 130, 131), (7, 390, 70)] {
        let (mut x, mut z) = (random.patchy(m, features), random.patchy(n, features));
        // One feature is never zero, and so is centered. One query has no zeros, and one is in Z.
        x[m / 2] = random.normals(1, features).remove(0);
        x.iter_mut().chain(&mut z).for_each(|row| row[5] = 4.0 + random.below(4) as f64 / 4.0);
        x[0] = z[1].clone();
        let v = random.normals(n, 2);
        for spec in Spec::all(features) {
            let (x, z) = (spec.admissible(&x), spec.admissible(&z));
            let (x_rows, z_rows) = (Form::Dense32.matrix(&x), Form::Dense32.matrix(&z));
            Expected::new(&spec, &x, &z, &v).check_everywhere(
                &formula(&spec, features),
                Some(&Rows::all(&x_rows)),
                &Rows::all(&z_rows),
            );
        }
        let (spec, rows) = (Spec::Rbf(0.1), Rows::all(&Form::Dense64.matrix(&z)));
        Expected::new(&spec, &z, &z, &v).check_everywhere(&formula(&spec, features), None, &rows);
    }
}

#[test]
fn symmetric_products_match_the_oracle() {
    let mut random = Random(2);
    let small = [(1, 3, 1), (5, 1, 12), (7, 300, 2), (31, 25, 9), (127, 7, 3)];
    // Beyond one tile only the sweep is new, and it does not depend on the kernel.
    let large = [(383, 2, 4), (385, 26, 8), (800, 3, 10), (800, 2, 3), (1160, 1, 1)];
    for (n, features, columns) in small.into_iter().chain(large) {
        let (z, v) = (random.patchy(n, features), random.normals(n, columns));
        let mixture = Spec::Rbf(0.3).plus(Spec::Linear.by(0.1));
        for spec in if n < 383 { Spec::all(features) } else { vec![mixture] } {
            let z = spec.admissible(&z);
            let expected = Expected::new(&spec, &z, &z, &v);
            for form in [Form::Dense64, Form::Sparse32] {
                let z = Rows::all(&form.matrix(&z));
                expected.check_everywhere(&formula(&spec, features), None, &z);
            }
        }
    }
}

#[test]
fn row_lists_may_be_shuffled_and_repeat_rows() {
    let mut random = Random(3);
    let (all, v) = (random.patchy(200, 30), random.normals(390, 2));
    let mut list = |count| (0..count).map(|_| random.below(200)).collect::<Vec<_>>();
    let (x_list, z_list, spec) = (list(31), list(390), Spec::Rbf(0.1));
    let (x, z) = (select(&all, &x_list), select(&all, &z_list));
    let (rectangle, square) = (Expected::new(&spec, &x, &z, &v), Expected::new(&spec, &z, &z, &v));
    let kernel_values = spec.matrix(&all, &all);
    for (formula, matrix) in [
        (formula(&spec, 30), Form::Dense32.matrix(&all)),
        (formula(&spec, 30), Form::Sparse64.matrix(&all)),
        (Formula::Precomputed, Form::Dense64.matrix(&kernel_values)),
        (Formula::Precomputed, Form::Sparse64.matrix(&kernel_values)),
    ] {
        // A list of a list, so that positions and row numbers differ twice over.
        let reversed = Rows::all(&matrix).select((0..200).rev());
        let rows = |list: &[usize]| reversed.select(list.iter().map(|row| 199 - row));
        rectangle.check_everywhere(&formula, Some(&rows(&x_list)), &rows(&z_list));
        square.check_everywhere(&formula, None, &rows(&z_list));
    }
}

#[test]
fn columns_of_any_size_keep_their_digits_in_float32_tiles() {
    let mut random = Random(4);
    let (z, sizes, spec) = (random.normals(31, 3), [1e-200, 0.0, 1.0, 1e200], Spec::Rbf(0.5));
    let v = grid(31, 4, |_, t| random.normal() * sizes[t]);
    let (expected, rows) = (Expected::new(&spec, &z, &z, &v), Rows::all(&Form::Dense32.matrix(&z)));
    expected.check_everywhere(&formula(&spec, 3), Some(&rows), &rows);
    expected.check_everywhere(&formula(&spec, 3), None, &rows);
}

#[test]
fn scalar_values_and_diagonals_match_the_oracle() {
    let cpu = &engines()[0];
    for features in [1, 15, 17, 300] {
        let x = Random(5).patchy(7, features);
        let tolerance = entry_tolerance(features, DOUBLE);
        for spec in Spec::all(features) {
            let (x, formula) = (spec.admissible(&x), formula(&spec, features));
            let (k, m, case) = (spec.matrix(&x, &x), spec.magnitudes(&x), format!("{spec:?}"));
            let Formula::Computed(tree) = &formula else { unreachable!() };
            for form in Form::ALL {
                let rows = Rows::all(&form.matrix(&x));
                let scalars = grid(7, 7, |i, j| tree.value(rows.row(i), rows.row(j)));
                assert_within(&scalars, &k, |i, j| tolerance * m[i] * m[j], &case);
                let (diagonal, bound) =
                    (cpu.diagonal(&formula, &rows), |_, i: usize| tolerance * m[i] * m[i]);
                assert_within(&[diagonal], &grid(1, 7, |_, i| k[i][i]), bound, &case);
            }
        }
    }
}

#[test]
fn a_precomputed_diagonal_follows_the_row_list() {
    let matrix = Form::Dense64.matrix(&grid(3, 3, |i, j| (10 * i + j) as f64));
    let rows = Rows::all(&matrix).select([2, 0, 1]);
    assert_eq!(engines()[0].diagonal(&Formula::Precomputed, &rows), [22.0, 0.0, 11.0]);
}

#[test]
fn feature_maps_reproduce_their_kernels() {
    let x = Random(6).patchy(12, 3);
    for (spec, size) in [
        (Spec::Linear, 3),
        (Spec::Cosine.stretched(3), 3),
        (Spec::Polynomial(1.0, 1.0, 2), 10),
        (Spec::Polynomial(0.3, 2.5, 4).stretched(3), 35),
        (Spec::Polynomial(0.5, 0.0, 3), 10),
        (Spec::Polynomial(0.5, 0.0, 0), 1),
        (Spec::Linear.by(3.0).plus(Spec::Cosine.times(Spec::Polynomial(2.0, 1.0, 1))), 15),
    ] {
        let (formula, case) = (formula(&spec, 3), format!("{spec:?}"));
        let Formula::Computed(tree) = &formula else { unreachable!() };
        let map = FeatureMap::new(tree, 3).unwrap();
        for form in Form::ALL {
            let matrix = form.matrix(&x);
            let phi: Grid = (0..x.len()).map(|i| map.apply(matrix.row(i))).collect();
            assert_eq!(
                [phi[0].len(), map.size(), FeatureMap::size_of(&formula, 3) as usize],
                [size; 3]
            );
            let inner = oracle::product(&phi, &oracle::transpose(&phi));
            assert_close(&inner, &spec.matrix(&x, &x), entry_tolerance(size, DOUBLE), &case);
        }
    }
    for spec in [Spec::Rbf(1.0), Spec::Tanimoto, Spec::Polynomial(1.0, -1.0, 2)] {
        assert_eq!(FeatureMap::size_of(&formula(&spec.plus(Spec::Linear), 3), 3), f64::INFINITY);
    }
}
