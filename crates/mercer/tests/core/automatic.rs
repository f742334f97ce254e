//! The automatic model: what it learns, what it promises of new rows, and odd data.

use std::sync::Arc;

use mercer::{
    Auto, Column, Context, Dataset, Error, Folds, Header, Labels, Matrix, Model, Scale, Score,
    Table, Tuning,
};

use crate::support::data::{Form, Grid, Random, column, grid, map, of_array};
use crate::support::{Listener, assert_close, assert_refused};
use crate::{context, scores};

/// One split instead of several, which makes a test several times as quick.
fn quick(rows: usize) -> Auto {
    Auto::new().folds(Folds::Given(vec![(0..rows).partition(|row| row % 4 > 0)]))
}

fn fit(auto: &Auto, x: &Grid, y: &Grid) -> Model {
    auto.fit(&Form::Dense64.dataset(x, y), &context()).unwrap()
}

fn tuning(model: &Model) -> &Tuning {
    model.tuning().unwrap()
}

/// Rows of normal features, and a function of each with this much noise.
fn problem(seed: u64, shape: (usize, usize), noise: f64, f: fn(&[f64]) -> f64) -> (Grid, Grid) {
    let mut random = Random(seed);
    let x = random.normals(shape.0, shape.1);
    let y = grid(shape.0, 1, |i, _| f(&x[i]) + noise * random.normal());
    (x, y)
}

fn errors(model: &Model, x: &Grid, y: &Grid) -> Vec<f64> {
    let predicted = scores(model, &Form::Dense64.matrix(x));
    predicted.iter().zip(y).map(|(p, y)| (p[0] - y[0]).abs()).collect()
}

fn rms(values: &[f64]) -> f64 {
    (values.iter().map(|value| value * value).sum::<f64>() / values.len() as f64).sqrt()
}

#[test]
fn length_scales_find_the_features_that_matter() {
    let f = |x: &[f64]| (2.0 * x[1]).sin() + x[4].abs();
    let ((x, y), (queries, truth)) = (problem(1, (160, 12), 0.1, f), problem(2, (500, 12), 0.0, f));
    let model = fit(&quick(160), &x, &y);
    let shares = model.feature_importances().unwrap();
    assert!(shares[1].1 + shares[4].1 > 0.8 && shares[4].0 == "5", "{shares:?}");
    // It does nearly as well as if it had been told which they are.
    let chosen = |x: &Grid| grid(x.len(), 2, |i, j| x[i][[1, 4][j]]);
    let told = rms(&errors(&fit(&quick(160), &chosen(&x), &y), &chosen(&queries), &truth));
    let found = rms(&errors(&model, &queries, &truth));
    assert!(found < 1.5 * told, "{found} against {told}");
    assert!(tuning(&model).trials[0].score < Some(0.5), "one length scale would not do");
}

#[test]
fn a_metric_finds_a_direction_between_the_axes_and_is_saved() {
    let f = |x: &[f64]| (x[0] + x[1] - x[2] + x[3]).sin();
    let ((x, y), (queries, truth)) = (problem(3, (160, 4), 0.05, f), problem(4, (500, 4), 0.0, f));
    let model = fit(&quick(160), &x, &y);
    assert_eq!(tuning(&model).choices["metric"], "full");
    assert!(rms(&errors(&model, &queries, &truth)) < 0.15);

    let loaded = Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
    for form in [Form::Dense64, Form::Sparse64] {
        assert_eq!(scores(&loaded, &form.matrix(&queries)), scores(&model, &form.matrix(&queries)));
    }
    assert_eq!(loaded.feature_importances(), model.feature_importances());
}

#[test]
fn the_held_out_error_and_the_intervals_hold_for_new_rows() {
    let f = |x: &[f64]| x[0].sin();
    let ((x, y), (queries, truth)) = (problem(5, (1500, 1), 0.3, f), problem(6, (4000, 1), 0.3, f));
    let model = fit(&Auto::new().score(Score::Rmse).scale(Scale::Standard), &x, &y);
    let (errors, held_out) = (errors(&model, &queries, &truth), tuning(&model).held_out.clone());
    let (score, spread) =
        held_out.and_then(|held_out| held_out.score.zip(held_out.spread)).unwrap();
    assert!((score - rms(&errors)).abs() < 3.0 * spread && rms(&errors) < 0.31, "{score}");

    // 300 rows set the radius, so the share that it covers has a deviation of 0.017.
    let radius = model.interval_radii(0.9).unwrap()[0];
    let covered = errors.iter().filter(|&&error| error <= radius).count() as f64 / 4000.0;
    assert!((covered - 0.9).abs() < 0.04, "{covered}");
}

#[test]
fn probabilities_approach_the_true_ones_and_agree_with_predictions() {
    // Normal classes about points on a line, the first three times as common as each other.
    for classes in [2, 3] {
        let mut random = Random(7);
        let labels = Vec::from_iter((0..1500).map(|_| random.below(classes + 2).saturating_sub(2)));
        let x = grid(1500, 1, |i, _| 1.5 * labels[i] as f64 + random.normal());
        let labels = Labels::from_integers(&Vec::from_iter(labels.iter().map(|&c| c as i64)));
        let data = Dataset::new(Form::Dense32.matrix(&x), labels).unwrap();
        let model = Auto::new().scale(Scale::None).fit(&data, &context()).unwrap();
        let model = Model::from_bytes(&model.to_bytes().unwrap()).unwrap();

        let found = of_array(&model.probabilities(data.rows(), &context()).unwrap());
        let predicted = model.predict(data.rows(), &context()).unwrap();
        let gap = |row: usize| {
            let (p, winner) = (&found[row], predicted.labels().unwrap().indices()[row]);
            assert!((0..classes).all(|class| class == winner || p[class] < p[winner]));
            let prior = |class: usize| if class == 0 { 3.0 } else { 1.0 };
            let odds = |c: usize| prior(c) * (-(x[row][0] - 1.5 * c as f64).powi(2) / 2.0).exp();
            p[0] - odds(0) / (0..classes).map(odds).sum::<f64>()
        };
        let gap = rms(&Vec::from_iter((0..1500).map(gap)));
        assert!(gap < 0.05, "{classes} classes: {gap}");
    }
}

#[test]
fn groups_keep_the_model_from_learning_which_group_a_row_is_in() {
    // Each group has its own place and its own random target, so nothing carries over to a new one.
    let (places, levels) = problem(8, (25, 4), 1.0, |_| 0.0);
    // Its rows differ a little, or they would stay together as copies.
    let x = grid(75, 4, |i, j| places[i / 3][j] + 1e-3 * (i % 3) as f64);
    let y = grid(75, 1, |i, _| levels[i / 3][0]);
    let data = Form::Dense64.dataset(&x, &y);
    let grouped = data.clone().grouped(&Vec::from_iter((0..75).map(|row| row / 3))).unwrap();
    let [leaky, honest] = [data, grouped].map(|data| {
        let model = Auto::new().scale(Scale::None).fit(&data, &context()).unwrap();
        tuning(&model).held_out.as_ref().unwrap().score.unwrap()
    });
    assert!(leaky > 0.7 && honest < 0.2, "{leaky} and {honest}");
}

#[test]
fn a_category_has_one_length_scale_and_outliers_have_no_hold() {
    let (x, mut y) = problem(9, (120, 2), 0.05, |x| x[0]);
    let kinds = Vec::from_iter((0..120).map(|row| Some(["a", "b", "c"][row % 3])));
    (0..120).step_by(3).for_each(|row| y[row][0] += 2.0);
    let skewed = x.iter().map(|row| (8.0 * row[0]).exp()).collect();
    let [skewed, noise, empty] =
        [skewed, x.iter().map(|row| row[1]).collect(), vec![f64::NAN; 120]].map(Column::numbers);
    let header = Header::new(["skewed", "kind", "empty", "noise"]);
    let table = Table::new(Some(header), vec![skewed, Column::texts(kinds), empty, noise]).unwrap();
    let data = Dataset::from_table(&table, Some(y.concat().into()), None).unwrap().0;
    let model = quick(120).fit(&data, &context()).unwrap();

    assert_eq!(tuning(&model).choices["scale"], "quantile");
    assert!(tuning(&model).best_score > Some(0.95));
    let (names, shares): (Vec<_>, Vec<_>) =
        model.feature_importances().unwrap().into_iter().unzip();
    assert_eq!(names, ["skewed", "kind", "empty", "noise"]);
    assert!(shares[2] == 0.0 && shares[3] < shares[0].min(shares[1]) / 2.0, "{shares:?}");
    assert_eq!(model.preparation().unwrap().length_scales().unwrap()[2], f64::INFINITY);
}

#[test]
fn units_weightless_rows_and_threads_change_nothing() {
    let mut random = Random(10);
    let x = random.normals(44, 2);
    let (y, queries) = (random.targets(&x, 2), Form::Dense64.matrix(&x));
    let plain = scores(&fit(&Auto::new(), &x[..40].to_vec(), &y[..40].to_vec()), &queries);

    let units = grid(44, 2, |i, j| y[i][j] * [1.0, 2_f64.powi(40)][j]);
    let weights = Vec::from_iter((0..44).map(|row| if row < 40 { 4.0 } else { 0.0 }));
    let data = Form::Dense64.dataset(&x, &units).weighted(&weights).unwrap();
    let other = scores(&Auto::new().fit(&data, &Context::new().threads(1)).unwrap(), &queries);
    assert_close(&grid(44, 2, |i, j| other[i][j] / [1.0, 2_f64.powi(40)][j]), &plain, 1e-9, "");
}

#[test]
fn sparse_rows_stay_sparse_at_any_width() {
    let (x, y) = problem(11, (80, 3), 0.05, |x| x[0].max(0.0));
    let x = map(&x, |value| value.max(0.0));
    let narrow = Form::Sparse64.matrix(&x);
    for width in [3, 1 << 30] {
        let ((offsets, indices), values) =
            (narrow.pattern().unwrap(), narrow.values::<f64>().unwrap());
        let data =
            Dataset::new(Matrix::sparse(offsets, indices, values, width).unwrap(), y.concat());
        let model = quick(80).fit(&data.unwrap(), &context()).unwrap();
        assert!(model.expansion().unwrap().rows().pattern().is_some());
        assert_eq!(model.feature_importances().is_some(), width == 3);
        assert!(tuning(&model).best_score > Some(0.95));
    }
}

#[test]
fn tiny_and_constant_data_fit() {
    for rows in [1, 2, 3, 9, 12] {
        let x = Random(12).normals(rows, 2);
        let constant = fit(&Auto::new(), &x, &column(&vec![7.0; rows]));
        assert_close(
            &scores(&constant, &Form::Dense64.matrix(&x)),
            &column(&vec![7.0; rows]),
            1e-12,
            "",
        );
        let blind = fit(&Auto::new(), &grid(rows, 2, |_, _| 1.0), &grid(rows, 1, |i, _| i as f64));
        let mean = (rows - 1) as f64 / 2.0;
        assert_close(
            &scores(&blind, &Form::Dense64.matrix(&x)),
            &column(&vec![mean; rows]),
            1e-6,
            "",
        );
    }
    // A row of each class, two of each, and a class of one row beside two of ten.
    let (x, labels) = Random(13).blobs(10);
    for keep in
        [|row| row < 3, |row| row < 6, |row| row % 3 < 2 || row == 2] as [fn(usize) -> bool; 3]
    {
        let (x, labels): (Grid, Vec<i64>) =
            (0..30).filter(|&row| keep(row)).map(|row| (x[row].clone(), labels[row])).unzip();
        let (x, labels) = (Form::Dense64.matrix(&x), Labels::from_integers(&labels));
        let model =
            Auto::new().fit(&Dataset::new(x.clone(), labels.clone()).unwrap(), &context()).unwrap();
        assert_eq!(model.predict(&x, &context()).unwrap().labels(), Some(&labels));
        assert_eq!(model.probabilities(&x, &context()).unwrap().columns(), 3);
    }
}

#[test]
fn a_tight_memory_limit_brings_centers_and_says_so() {
    let (x, y) = problem(14, (8000, 1), 0.1, |x| x[0].sin());
    let data = Form::Dense32.dataset(&x, &y);
    let model = Auto::new().fit(&data, &context().memory_limit(4_000_000)).unwrap();
    assert!(tuning(&model).reasons.concat().contains("centers"), "{:?}", tuning(&model).reasons);
    assert_eq!(tuning(&model).chosen["centers"], model.expansion().unwrap().support().len() as f64);
    assert!(rms(&errors(&model, &x, &y)) < 0.105);

    let refused = Auto::new().fit(&data, &context().memory_limit(50_000));
    assert!(matches!(refused, Err(Error::Memory { limit: 50_000, .. })), "{refused:?}");
}

#[test]
fn it_can_be_cancelled_and_refuses_what_makes_no_sense() {
    let (x, y) = problem(15, (30, 2), 0.1, |x| x[0]);
    let data = Form::Dense64.dataset(&x, &y);
    for patience in [0, 3, 300] {
        let context = context().observer(Arc::new(Listener::cancelling_after(patience)));
        assert!(matches!(Auto::new().fit(&data, &context), Err(Error::Cancelled)));
    }
    assert_refused(Auto::new().score(Score::Accuracy).fit(&data, &context()), "is for classes");
    assert_refused(Auto::new().folds(Folds::Count(1)).fit(&data, &context()), "at least 2 folds");
    assert_refused(quick(31).fit(&data, &context()), "only 30 rows");
    assert_refused(Auto::new().fit(&data.grouped(&[0; 30]).unwrap(), &context()), "two groups");
}
