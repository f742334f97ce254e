//! Copies of rows stay together in validation, and rows that are equal by chance do not.

use std::sync::{Arc, Mutex};

use mercer::internal::{AutoExt, Scorer};
use mercer::{
    Auto, Dataset, Folds, Gamma, Kernel, Labels, Model, Neighbors, Parameter, Ridge, Scale, Svm,
    Target, Tuner,
};

use crate::support::assert_close;
use crate::support::data::{Form, Grid, Random, grid, repeat, select};
use crate::{context, scores};

fn held_out(model: &Model) -> f64 {
    model.tuning().unwrap().held_out.as_ref().unwrap().score.unwrap()
}

/// The number of rows that tuning takes for copies.
fn copies(data: &Dataset) -> usize {
    let model = Tuner::new(Neighbors::new(1)).fit(data, &context()).unwrap();
    let reason = model.tuning().unwrap().reasons.iter().find(|reason| reason.contains(" cop"));
    reason.map_or(0, |reason| reason.split(' ').next().unwrap().parse().unwrap())
}

fn labels(count: usize, mut class: impl FnMut(usize) -> bool) -> Target {
    Labels::from_integers(&Vec::from_iter((0..count).map(|row| i64::from(class(row))))).into()
}

fn dataset(x: &Grid, target: impl Into<Target>) -> Dataset<'static> {
    Dataset::new(Form::Dense64.matrix(x), target).unwrap()
}

fn one_hot(x: &Grid, levels: usize) -> Grid {
    grid(x.len(), x[0].len() * levels, |i, j| f64::from(x[i][j / levels] == (j % levels) as f64))
}

#[test]
fn copies_give_the_model_that_weights_give() {
    let mut random = Random(1);
    let x = random.normals(60, 2);
    let y = grid(60, 1, |i, _| x[i][0] + random.normal());
    let weights = Vec::from_iter((0..60).map(|row| [1.0, 2.0, 5.0][row % 3]));
    let tuner = Tuner::new(Ridge::new(Kernel::rbf(Gamma::Scale))).search(Parameter::Alpha);
    for form in [Form::Dense64, Form::Sparse64] {
        let repeated = form.dataset(&repeat(&x, &weights), &repeat(&y, &weights));
        let weighted = form.dataset(&x, &y).weighted(&weights).unwrap();
        let fits: [&dyn Fn(&Dataset) -> Model; 2] =
            [&|data| Auto::new().fit(data, &context()).unwrap(), &|data| {
                tuner.fit(data, &context()).unwrap()
            }];
        for fit in fits {
            let (found, expected, queries) = (fit(&repeated), fit(&weighted), form.matrix(&x));
            assert_close(&scores(&found, &queries), &scores(&expected, &queries), 1e-6, "");
            assert!((held_out(&found) - held_out(&expected)).abs() < 1e-6);
            let [found, expected] = [found, expected].map(|m| m.interval_radii(0.9).unwrap()[0]);
            assert!((found - expected).abs() < 1e-6);
        }
    }
}

#[test]
fn an_oversampled_class_is_not_memorized() {
    let mut random = Random(2);
    let x = random.normals(1300, 4);
    let is_rare = Vec::from_iter(x.iter().map(|row| row[0] - row[1] + random.normal() > 2.0));
    let (rare, common): (Vec<_>, Vec<_>) = (0..300).partition(|&row| is_rare[row]);
    let rows = [common.clone(), rare.into_iter().cycle().take(common.len()).collect()].concat();
    let data = dataset(&select(&x, &rows), labels(rows.len(), |at| is_rare[rows[at]]));
    let svm = Tuner::new(Svm::new(Kernel::rbf(Gamma::Scale)));
    let svm = svm.search(Parameter::Gamma).search(Parameter::C);
    for model in [Auto::new().fit(&data, &context()), svm.fit(&data, &context())] {
        let model = model.unwrap();
        let predicted = model.predict(&Form::Dense64.matrix(&x[300..]), &context()).unwrap();
        let rare = (300..1300).filter(|&row| is_rare[row]);
        let found =
            rare.clone().filter(|row| predicted.labels().unwrap().indices()[row - 300] == 1);
        let recall = found.count() as f64 / rare.count() as f64;
        assert!(recall > 0.6 && held_out(&model) < 0.97, "{recall}, {}", held_out(&model));
    }
}

#[test]
fn rows_that_are_equal_by_chance_are_not_copies() {
    let mut random = Random(3);
    for (columns, levels) in [(1, 5), (2, 12), (3, 4), (5, 4), (10, 2)] {
        let x = random.integers(800, columns, levels);
        let value = |row: usize| x[row].iter().fold(1.0, |hash, v| (hash * 7.3 + v * 3.1).sin());
        // The same columns again add nothing, as a state adds nothing to a city.
        let redundant = grid(800, 3 * columns, |i, j| x[i][j % columns] * (j as f64 + 0.37));
        let targets = [
            labels(800, |row| value(row) > 0.0),
            labels(800, |row| value(row) + random.normal() > 0.0),
            Vec::from_iter((0..800).map(value)).into(),
            Vec::from_iter((0..800).map(|row| (value(row) + random.normal()).round())).into(),
        ];
        for (form, x) in [&x, &one_hot(&x, levels), &redundant].into_iter().enumerate() {
            for (kind, target) in targets.iter().enumerate() {
                let found = copies(&dataset(x, target.clone()));
                assert_eq!(found, 0, "{columns} × {levels} levels, form {form}, target {kind}");
            }
        }
    }
    let shops = random.integers(800, 1, 90);
    let target = labels(800, |row| shops[row][0] % 3.0 == 0.0);
    assert_eq!(copies(&dataset(&one_hot(&shops, 90), target)), 0);
}

#[test]
fn a_table_of_a_few_discrete_columns_is_learned_cell_by_cell() {
    let mut random = Random(4);
    let (x, table) = (random.integers(500, 2, 7), random.normals(7, 7));
    let y = labels(500, |row| table[x[row][0] as usize][x[row][1] as usize] > 0.0);
    let model = Auto::new().fit(&dataset(&one_hot(&x, 7), y), &context()).unwrap();
    assert!(held_out(&model) > 0.98, "{}", held_out(&model));
}

#[test]
fn copies_are_found_among_discrete_rows_too() {
    let mut random = Random(5);
    let twice = |x: &Grid| repeat(x, &vec![2.0; x.len()]);
    // So many rows are possible that none would come twice by chance.
    let x = random.integers(200, 6, 10);
    for x in [one_hot(&x, 10), x] {
        assert_eq!(copies(&dataset(&twice(&x), labels(400, |row| row % 4 < 2))), 200);
    }
    // The features do repeat by chance, but the noisy target would not.
    let x = random.integers(200, 3, 6);
    assert_eq!(copies(&dataset(&twice(&x), twice(&random.normals(200, 1)).concat())), 200);
    // Half of the rows are all zeros, which is no accident of copying.
    let x = twice(&grid(200, 3, |i, j| match (i % 2, i / 2 % 3 == j) {
        (1, true) => random.normal(),
        _ => 0.0,
    }));
    assert_eq!(copies(&dataset(&x, labels(400, |row| row % 4 >= 2))), 100);
}

#[test]
fn a_row_at_another_time_is_no_copy() {
    let x = repeat(&Random(6).normals(50, 2), &[2.0; 50]);
    let data = dataset(&x, labels(100, |row| row % 4 < 2));
    for (rows_a_day, expected) in [(2, 50), (1, 0)] {
        let times = Vec::from_iter((0..100).map(|row| f64::from(row / rows_a_day)));
        assert_eq!(copies(&data.clone().timed(&times).unwrap()), expected);
    }
}

#[test]
fn groups_that_share_a_row_are_held_out_together() {
    // Each patient has two records, under two names. One visit is in both.
    let mut random = Random(7);
    let (places, levels) = (random.normals(40, 3), random.normals(40, 1));
    let visit = |row: usize| [0.0, 1e-3, 0.0, 2e-3][row % 4];
    let x = grid(160, 3, |i, j| places[i / 4][j] + visit(i));
    let data = dataset(&x, Vec::from_iter((0..160).map(|row| levels[row / 4][0])));
    let data = data.grouped(&Vec::from_iter((0..160).map(|row| row / 2))).unwrap();
    let model = Tuner::new(Neighbors::new(1)).fit(&data, &context()).unwrap();
    assert!(held_out(&model) < 0.0, "{}", held_out(&model));
}

#[test]
fn explicit_splits_and_custom_scorers_see_every_row() {
    let mut random = Random(8);
    let [x, y] = [2, 1].map(|columns| repeat(&random.normals(20, columns), &[2.0; 20]));
    let (train, test): (Vec<_>, Vec<_>) = (0..40).partition(|row| row % 2 == 0);
    let (data, given) = (Form::Dense64.dataset(&x, &y), Folds::Given(vec![(train, test.clone())]));
    let tuner = Tuner::new(Neighbors::new(1)).folds(given.clone());
    let best = tuner.fit(&data, &context()).unwrap().tuning().unwrap().best_score;
    assert_eq!(best, Some(1.0));

    for (folds, expected) in [(given, test), (Folds::Count(2), Vec::from_iter(0..40))] {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let record = seen.clone();
        let scorer: Scorer = Arc::new(move |rows, _, outputs| {
            assert_eq!(rows.len(), outputs.rows());
            *record.lock().unwrap() = rows.to_vec();
            Ok(0.0)
        });
        Auto::new().folds(folds).scale(Scale::None).scorer(scorer).fit(&data, &context()).unwrap();
        let mut rows = seen.lock().unwrap().clone();
        rows.sort_unstable();
        assert_eq!(rows, expected);
    }
}

#[test]
fn a_few_copies_matter_only_if_they_are_many_for_their_class() {
    let weights = Vec::from_iter((0..1000).map(|row| if row < 5 { 3.0 } else { 1.0 }));
    let x = repeat(&Random(10).normals(1000, 2), &weights);
    assert_eq!(copies(&dataset(&x, labels(1010, |row| row < 500))), 0);
    assert_eq!(copies(&dataset(&x, labels(1010, |row| row < 20))), 10);
}
