//! Rows with times: tuning, the held-out score and the intervals describe forecasts.

use std::sync::{Arc, Mutex};

use mercer::internal::{AutoExt, Scorer};
use mercer::{
    Auto, Dataset, Folds, Gamma, Kernel, Labels, Model, Neighbors, Parameter, Ridge, Scale, Score,
    Tuner,
};

use crate::support::assert_refused;
use crate::support::data::{Form, Grid, Random, column, grid};
use crate::{context, scores};

/// Rows of a day and a feature, in no order. Each day has its own level, which the other rows of
/// that day give away and earlier days do not.
fn days(seed: u64, rows: usize, days: std::ops::Range<usize>) -> (Grid, Grid, Vec<f64>) {
    let mut random = Random(seed);
    let levels = random.normals(days.len(), 1).concat();
    let times = Vec::from_iter((0..rows).map(|_| (days.start + random.below(days.len())) as f64));
    let x = grid(rows, 2, |i, j| if j == 0 { times[i] } else { random.normal() });
    let level = |row: usize| levels[times[row] as usize - days.start];
    let y = grid(rows, 1, |i, _| 2.0 * x[i][1] + level(i) + 0.1 * random.normal());
    (x, y, times)
}

fn held_out(model: &Model) -> f64 {
    model.tuning().unwrap().held_out.as_ref().unwrap().score.unwrap()
}

#[test]
fn the_held_out_score_and_the_intervals_hold_for_later_rows() {
    let ((x, y, times), (later, truth, _)) = (days(1, 1500, 0..150), days(2, 2000, 150..250));
    let data = Form::Dense64.dataset(&x, &y);
    let auto = Auto::new().score(Score::Rmse).scale(Scale::Standard);
    let [shuffled, timed] = [data.clone(), data.timed(&times).unwrap()].map(|data| {
        let model = auto.fit(&data, &context()).unwrap();
        let predicted = scores(&model, &Form::Dense64.matrix(&later));
        let errors = Vec::from_iter(predicted.iter().zip(&truth).map(|(p, y)| (p[0] - y[0]).abs()));
        let rmse = (errors.iter().map(|error| error * error).sum::<f64>() / 2000.0).sqrt();
        let radius = model.interval_radii(0.9).unwrap()[0];
        let covered = errors.iter().filter(|&&error| error <= radius).count() as f64 / 2000.0;
        assert_eq!(model.expansion().unwrap().support().len(), 1500);
        (held_out(&model), rmse, covered)
    });
    assert!(shuffled.0 < 0.6 * shuffled.1 && shuffled.2 < 0.6, "{shuffled:?}");
    // No model can foresee the levels, whose deviation is 1. Thirty days are held out.
    assert!((timed.0 - timed.1).abs() < 0.3 && timed.1 < 1.25 && timed.2 > 0.8, "{timed:?}");
}

#[test]
fn probabilities_are_calibrated_on_later_rows() {
    // The class is the day's own, so a later row's is a toss of a coin.
    let ((x, y, times), (later, ..)) = (days(3, 1300, 0..130), days(4, 300, 130..135));
    let classes = Vec::from_iter((0..1300).map(|i| i64::from(y[i][0] > 2.0 * x[i][1])));
    let data = Dataset::new(Form::Dense64.matrix(&x), Labels::from_integers(&classes)).unwrap();
    let auto = Auto::new().scale(Scale::Standard);
    let model = auto.fit(&data.timed(&times).unwrap(), &context()).unwrap();
    let found = model.probabilities(&Form::Dense64.matrix(&later), &context()).unwrap();
    assert!(found.values().iter().all(|&probability| probability < 0.8));
    assert!(held_out(&model) < 0.75);
}

#[test]
fn candidates_are_scored_on_the_latest_whole_days_before_the_held_out_ones() {
    let (x, y, times) = days(5, 400, 0..20);
    let seen = Arc::new(Mutex::new(Vec::new()));
    let record = seen.clone();
    let scorer: Scorer = Arc::new(move |rows, _, _| {
        *record.lock().unwrap() = rows.to_vec();
        Ok(0.0)
    });
    let data = Form::Dense64.dataset(&x, &y).timed(&times).unwrap();
    let auto = Auto::new().folds(Folds::Count(2)).scale(Scale::Standard).scorer(scorer);
    let model = auto.fit(&data, &context()).unwrap();

    let mut rows = seen.lock().unwrap().clone();
    rows.sort_unstable();
    let first = rows.iter().map(|&row| times[row]).fold(f64::INFINITY, f64::min);
    let last = rows.iter().map(|&row| times[row]).fold(0.0, f64::max);
    assert_eq!(rows, Vec::from_iter((0..400).filter(|&row| (first..=last).contains(&times[row]))));
    let later = times.iter().filter(|&&time| time > last).count();
    assert_eq!(model.tuning().unwrap().held_out.as_ref().unwrap().rows, later);
    assert!(first > 0.0 && (60..100).contains(&later), "{first}, {later}");
}

#[test]
fn quantile_scaling_tells_the_latest_rows_apart() {
    let times = Vec::from_iter((0..300).map(f64::from));
    let y = Vec::from_iter(times.iter().map(|time| time / 30.0));
    let data = Form::Dense64.dataset(&column(&times), &column(&y)).timed(&times).unwrap();
    let model = Auto::new().scale(Scale::Quantile).fit(&data, &context()).unwrap();
    let latest = scores(&model, &Form::Dense64.matrix(&column(&[250.0, 295.0])));
    assert!((latest[1][0] - latest[0][0] - 1.5).abs() < 0.2, "{latest:?}");
}

#[test]
fn other_models_are_tuned_and_scored_in_time_order() {
    for rows in [200, 600] {
        let (x, y, times) = days(6, rows, 0..rows / 20);
        let data = Form::Dense64.dataset(&x, &y);
        let ridge = Tuner::new(Ridge::new(Kernel::rbf(Gamma::Scale)));
        for tuner in [
            ridge.search(Parameter::Gamma).search(Parameter::Alpha),
            Tuner::new(Neighbors::new(5)).search(Parameter::Neighbors),
        ] {
            let [shuffled, timed] = [data.clone(), data.clone().timed(&times).unwrap()]
                .map(|data| tuner.clone().score(Score::Rmse).fit(&data, &context()).unwrap());
            assert!(held_out(&timed) > 1.3 * held_out(&shuffled), "{tuner:?}");
            assert!(timed.tuning().unwrap().reasons[0].contains("holding out the latest"));
        }
    }
}

#[test]
fn few_distinct_times_still_fit() {
    for (count, has_score) in [(2, false), (3, true)] {
        let (x, y, times) = days(7, 40, 0..count);
        let data = Form::Dense64.dataset(&x, &y).timed(&times).unwrap();
        let model = Auto::new().fit(&data, &context()).unwrap();
        assert_eq!(model.tuning().unwrap().held_out.is_some(), has_score);
        model.interval_radii(0.5).unwrap();
    }
}

#[test]
fn what_contradicts_the_times_is_refused() {
    let (x, y, _) = days(8, 30, 0..10);
    let (plain, mut times) =
        (Form::Dense64.dataset(&x, &y), Vec::from_iter((0..30).map(f64::from)));
    let data = plain.clone().timed(&times).unwrap();
    let split = |train: std::ops::Range<usize>, test: std::ops::Range<usize>| {
        Folds::Given(vec![(train.collect(), test.collect())])
    };
    for (data, folds, words) in [
        (data.clone(), Folds::LeaveOneOut, "give a number of folds"),
        (data.clone(), split(10..30, 0..10), "trains on row 29"),
        (data.clone(), split(0..20, 20..31), "only 30 rows"),
        (data.clone().grouped(&Vec::from_iter(0..30)).unwrap(), Folds::Auto, "times and groups"),
        (plain.clone().timed(&[5.0; 30]).unwrap(), Folds::Auto, "two different times"),
    ] {
        assert_refused(Auto::new().folds(folds.clone()).fit(&data, &context()), words);
        let tuner = Tuner::new(Neighbors::new(3)).folds(folds);
        assert_refused(tuner.fit(&data, &context()), words);
    }
    let model = Auto::new().folds(split(0..20, 25..30)).fit(&data, &context()).unwrap();
    assert!(model.tuning().unwrap().reasons[0].contains("5 of 30 rows"));

    assert_refused(plain.clone().timed(&times[1..]), "30 rows but 29 times");
    times[4] = f64::NAN;
    assert_refused(plain.timed(&times), "row 4 is missing");
}
