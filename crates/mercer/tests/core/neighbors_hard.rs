//! Neighbors where distances cancel, saturate, tie or overflow.

use mercer::{Kernel, Metric, Model, Neighborhoods, Neighbors, Weighting};

use crate::neighbors::searcher;
use crate::support::assert_close;
use crate::support::data::{DOUBLE, Form, Random, SINGLE, column, grid, map};
use crate::support::oracle::{self, assert_neighbors, ranking};
use crate::{context, scores};

fn nearest(model: &Model, form: Form, queries: &[Vec<f64>], count: usize) -> Neighborhoods {
    model.nearest(&form.matrix(queries), count, &context()).unwrap()
}

#[test]
fn offsets_and_far_clusters_change_no_list() {
    for (features, offsets) in [(3, [4096.0; 2]), (32, [4096.0; 2]), (32, [4096.0, -4096.0])] {
        let near = Random(1).lattice(420, features);
        let all = grid(420, features, |i, j| near[i][j] + offsets[i % 2]);
        let (x, queries) = all.split_at(400);
        for (metric, expected) in [
            (Metric::Euclidean, ranking(x, queries, oracle::euclidean)),
            (Metric::Manhattan, ranking(x, queries, oracle::manhattan)),
        ] {
            for form in Form::ALL {
                let found = nearest(&searcher(metric.clone(), form, x), form, queries, 5);
                assert_neighbors(
                    &found,
                    &expected,
                    (5, f64::INFINITY),
                    &format!("{metric} {form:?}"),
                );
            }
        }
    }
}

#[test]
fn a_training_row_is_at_distance_zero_from_itself() {
    let mut random = Random(2);
    let (x, y) = (map(&random.normals(50, 30), |value| 32.0 * value), random.normals(50, 1));
    let kernels =
        [Kernel::rbf(1e-4), Kernel::polynomial(1.0, 1.0, 3), Kernel::tanimoto() + Kernel::cosine()];
    for metric in [Metric::Euclidean, Metric::Manhattan, Metric::Cosine]
        .into_iter()
        .chain(kernels.map(Metric::Kernel))
    {
        for form in Form::ALL {
            let neighbors = Neighbors::new(5).metric(metric.clone()).weighting(Weighting::Distance);
            let model = neighbors.fit(&form.dataset(&x, &y), &context()).unwrap();
            let found = model.within(&form.matrix(&x), 0.0, &context()).unwrap();
            assert_eq!(
                (found.rows, found.distances),
                ((0..50).collect(), vec![0.0; 50]),
                "{model:?}"
            );
            assert_eq!(scores(&model, &form.matrix(&x)), y, "{model:?}");
        }
    }
}

fn assert_ranked_despite_saturation(kernel: Kernel) {
    let model = searcher(Metric::Kernel(kernel), Form::Dense64, &column(&[90.0, 60.0, 30.0]));
    assert_eq!(nearest(&model, Form::Dense64, &[vec![0.0]], 3).rows, [2, 1, 0], "{model:?}");
}

#[test]
fn a_saturated_radial_kernel_still_ranks_by_distance() {
    assert_ranked_despite_saturation(Kernel::rbf(1.0));
    assert_ranked_despite_saturation(3.0 * Kernel::laplacian(100.0));
}

#[test]
fn saturated_sums_and_products_of_radial_kernels_still_rank_by_distance() {
    assert_ranked_despite_saturation(Kernel::rbf(1.0) + Kernel::rbf(2.0));
    assert_ranked_despite_saturation(Kernel::rbf(1.0) * Kernel::laplacian(1.0));
}

#[test]
fn a_tiny_kernel_distance_keeps_its_digits() {
    for kernel in [Kernel::rbf(0.5), Kernel::rbf(0.25) * Kernel::rbf(0.25)] {
        let model = searcher(Metric::Kernel(kernel), Form::Dense64, &[vec![1e-10]]);
        let found = nearest(&model, Form::Dense64, &[vec![0.0]], 1);
        assert_close(&[found.distances], &[vec![1e-10]], 8.0 * DOUBLE, &format!("{model:?}"));
    }
}

#[test]
fn cosine_distance_ignores_length_and_is_one_for_a_zero_row() {
    let mut x = grid(5, 3, |i, j| [0.0, 1e-25, 1.0, 1e25, 0.0][i] * [3.0, 4.0, 0.0][j]);
    x[4][2] = 1.0;
    for form in Form::ALL {
        let mut found = nearest(&searcher(Metric::Cosine, form, &x), form, &x[2..3], 5);
        assert_close(
            &[found.distances],
            &[vec![0.0, 0.0, 0.0, 1.0, 1.0]],
            4.0 * DOUBLE + SINGLE * SINGLE,
            "cosine",
        );
        found.rows[..3].sort_unstable();
        assert_eq!(found.rows[..3], [1, 2, 3]);
    }
}

#[test]
fn rows_that_share_no_feature_tie_at_a_cosine_distance_of_one() {
    let mut random = Random(3);
    let all = grid(21, 63, |i, j| if j / 3 == i { random.normal() } else { 0.0 });
    let found = nearest(
        &searcher(Metric::Cosine, Form::Sparse64, &all[..20]),
        Form::Sparse64,
        &all[20..],
        20,
    );
    assert_eq!((found.rows, found.distances), ((0..20).collect(), vec![1.0; 20]));
}

#[test]
fn ties_go_to_the_lower_row_so_each_list_is_a_prefix_of_the_next() {
    let mut random = Random(4);
    // The larger set has more ties than a search lets wait.
    for (n, features, values) in [(200, 3, 3), (9000, 1, 2)] {
        let (x, queries) = (random.integers(n, features, values), random.integers(7, features, 3));
        let expected = ranking(&x, &queries, oracle::euclidean);
        for form in Form::ALL {
            let model = searcher(Metric::Euclidean, form, &x);
            for count in (1..12).chain([100, n]) {
                let found = nearest(&model, form, &queries, count);
                assert_neighbors(&found, &expected, (count, f64::INFINITY), &format!("{form:?}"));
            }
            let found = model.within(&form.matrix(&queries), 1.0, &context()).unwrap();
            assert_neighbors(&found, &expected, (n, 1.0), "the radius is inclusive");
        }
    }
}

#[test]
fn kernel_weights_that_underflow_or_are_negative_still_give_a_mean() {
    let data = Form::Dense64.dataset(&column(&[0.0, 1.0, 2.0]), &column(&[3.0, 5.0, 7.0]));
    for (kernel, query, expected) in [
        (Kernel::rbf(1.0), 50.0, 7.0),
        (Kernel::rbf(1.0) + Kernel::rbf(2.0), 50.0, 7.0),
        (Kernel::linear(), -1.0, 5.0),
    ] {
        let model =
            Neighbors::new(3).weighting(Weighting::Kernel(kernel)).fit(&data, &context()).unwrap();
        assert_eq!(
            scores(&model, &Form::Dense64.matrix(&[vec![query]])),
            [[expected]],
            "{model:?}"
        );
    }
}

#[test]
fn squares_beyond_float32_neither_overflow_nor_vanish() {
    for size in [2.0_f64.powi(66), 2.0_f64.powi(-80)] {
        // With and without an ordinary row, which hides the others' size from a range check.
        for last in [9.0 * size, 1.0] {
            let x = column(&[3.0 * size, size, 0.0, last]);
            let expected = ranking(&x, &x, oracle::euclidean);
            for (form, count) in [(Form::Dense32, 2), (Form::Sparse32, 2), (Form::Dense32, 4)] {
                let found = nearest(&searcher(Metric::Euclidean, form, &x), form, &x, count);
                assert_neighbors(&found, &expected, (count, f64::INFINITY), &format!("{size:e}"));
            }
        }
    }
}
