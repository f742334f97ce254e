//! Odd and bad input, through every model that takes it.

use mercer::{
    Dataset, Kernel, Labels, Matrix, Metric, Model, Neighbors, Ridge, RidgeSolver, Weighting,
};

use crate::support::data::{Form, Random, column, grid};
use crate::support::{assert_close, assert_refused};
use crate::{context, scores};

fn one_model_of_each_kind(data: &Dataset) -> Vec<Model> {
    let ridge = |kernel, solver| Ridge::new(kernel).solver(solver).fit(data, &context()).unwrap();
    let neighbors = |metric| {
        Neighbors::new(3)
            .metric(metric)
            .weighting(Weighting::Distance)
            .fit(data, &context())
            .unwrap()
    };
    vec![
        ridge(Kernel::rbf(0.3), RidgeSolver::Auto),
        ridge(Kernel::laplacian(0.3).length_scales(&[1.0]) + Kernel::tanimoto(), RidgeSolver::Auto),
        ridge(Kernel::cosine() + Kernel::polynomial(1.0, 1.0, 2), RidgeSolver::Primal),
        neighbors(Metric::Euclidean),
        neighbors(Metric::Cosine),
    ]
}

#[test]
fn values_that_are_not_finite_are_refused_with_their_place() {
    assert_refused(Matrix::dense(vec![0.0, 0.0, f32::NAN, 1.0], 2, 2), "NaN at row 1, column 0");
    let sparse = Matrix::sparse(vec![0, 0, 1], vec![4], vec![f64::NEG_INFINITY], 5);
    assert_refused(sparse, "infinity at row 1, column 4");
    assert_refused(Matrix::sparse(vec![0, 2], vec![0, 0], vec![f32::MAX; 2], 1), "infinity");
    assert_refused(Dataset::new(Form::Dense64.matrix(&[vec![1.0]]), vec![f64::NAN]), "NaN");
    assert_refused(Labels::from_numbers(&[f64::NAN]), "NaN");
}

#[test]
fn malformed_matrices_are_refused() {
    assert_refused(Matrix::dense(vec![1.0; 5], 2, 3), "cannot hold 5");
    assert_refused(Matrix::dense(Vec::<f64>::new(), 2, 0), "at least one column");
    assert_refused(Matrix::sparse(vec![0, 1], vec![2], vec![1.0], 2), "column 2");
    assert_refused(Matrix::sparse(vec![0, 2, 1], vec![0], vec![1.0], 2), "offsets");
    assert_refused(Matrix::sparse(vec![0, 1], vec![0, 1], vec![1.0], 2), "2 indices for 1");
}

#[test]
fn bad_targets_and_weights_are_refused() {
    let rows = Form::Dense64.matrix(&column(&[1.0, 2.0]));
    assert_refused(Dataset::new(rows.clone(), vec![1.0]), "2 rows but 1 targets");
    assert_refused(Dataset::unlabeled(Matrix::dense(Vec::<f64>::new(), 0, 1).unwrap()), "no rows");
    let data = Dataset::unlabeled(rows).unwrap();
    assert_refused(data.clone().weighted(&[1.0]), "2 rows but 1 weights");
    assert_refused(data.clone().weighted(&[1.0, -1.0]), "row 1");
    assert_refused(data.clone().weighted(&[0.0, 0.0]), "zero");
    assert_refused(data.balanced(), "labels");
}

#[test]
fn row_ids_and_a_single_class_are_refused_as_labels() {
    let rows = Form::Dense32.matrix(&grid(46_400, 1, |i, _| i as f64));
    for (labels, words) in [((0..46_400).collect(), "row ids"), (vec![7; 46_400], "one class")] {
        let data = Dataset::new(rows.clone(), Labels::from_integers(&labels)).unwrap();
        assert_refused(Ridge::new(Kernel::rbf(1.0)).fit(&data, &context()), words);
    }
}

#[test]
fn unsorted_repeated_and_zero_sparse_entries_mean_what_the_dense_matrix_does() {
    let mut random = Random(1);
    let (x, y) = (random.normals(30, 2), random.normals(30, 1).concat());
    let halves = |x: &Vec<f64>| [x[1] / 2.0, 0.0, x[0], x[1] / 2.0];
    let values: Vec<f64> = x.iter().flat_map(halves).collect();
    let offsets: Vec<usize> = (0..=30).map(|row| 4 * row).collect();
    let odd = Matrix::sparse(offsets, [1, 2, 0, 1].repeat(30), values, 3).unwrap();
    let dense = Form::Dense64.matrix(&grid(30, 3, |i, j| x[i].get(j).copied().unwrap_or(0.0)));
    assert_eq!(odd.to_vec::<f64>(), dense.to_vec::<f64>());

    let fit =
        |rows: &Matrix| one_model_of_each_kind(&Dataset::new(rows.clone(), y.clone()).unwrap());
    for (sparse_model, dense_model) in fit(&odd).iter().zip(&fit(&dense)) {
        let case = format!("{dense_model:?}");
        assert_close(&scores(sparse_model, &odd), &scores(dense_model, &dense), 1e-12, &case);
    }
}

#[test]
fn sparse_queries_may_be_narrower_or_wider_than_the_training_rows() {
    let mut random = Random(2);
    let (x, y) = (random.normals(20, 3), random.normals(20, 1));
    let pad =
        |rows: &[Vec<f64>]| grid(rows.len(), 9, |i, j| rows[i].get(j).copied().unwrap_or(0.0));
    let models = one_model_of_each_kind(&Form::Sparse64.dataset(&x, &y));
    let padded = one_model_of_each_kind(&Form::Dense64.dataset(&pad(&x), &y));
    for queries in [random.normals(5, 2), random.normals(5, 9)] {
        for (model, padded) in models.iter().zip(&padded) {
            let expected = scores(padded, &Form::Dense64.matrix(&pad(&queries)));
            let actual = scores(model, &Form::Sparse64.matrix(&queries));
            assert_close(&actual, &expected, 1e-12, &format!("{model:?}"));
            assert_refused(
                model.scores(&Form::Dense64.matrix(&queries), &context()),
                "expects 3 features",
            );
        }
    }
}

#[test]
fn no_queries_get_no_predictions() {
    let x = Random(3).normals(10, 2);
    let none = Matrix::dense(Vec::<f32>::new(), 0, 2).unwrap();
    for model in one_model_of_each_kind(&Form::Dense32.dataset(&x, &x)) {
        let scores = model.scores(&none, &context()).unwrap();
        assert_eq!((scores.rows(), scores.columns()), (0, 2), "{model:?}");
    }
}

#[test]
fn a_weightless_row_cannot_make_a_fit_fail() {
    let (x, y) = (column(&[0.0, 1.0, 3.0, 1e200]), column(&[1.0, 2.0, 0.0, 5.0]));
    let weighted = Form::Dense64.dataset(&x, &y).weighted(&[1.0, 1.0, 1.0, 0.0]).unwrap();
    let deleted = one_model_of_each_kind(&Form::Dense64.dataset(&x[..3], &y[..3]));
    let queries = Form::Dense64.matrix(&column(&[0.5, 2.0]));
    for (model, deleted) in one_model_of_each_kind(&weighted).iter().zip(&deleted) {
        assert_close(
            &scores(model, &queries),
            &scores(deleted, &queries),
            1e-12,
            &format!("{model:?}"),
        );
    }
}
