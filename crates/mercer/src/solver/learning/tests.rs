use rand::RngExt;

use super::*;
use crate::engine::Cpu;
use crate::{Context, Dataset, Ridge};

const ROWS: usize = 23;
/// In time order, the number of rows that predict the rest.
const EARLIER: usize = 15;
const FEATURES: usize = 3;
const SHAPES: [Option<Smoothness>; 4] =
    [Some(Smoothness::Half), Some(Smoothness::ThreeHalves), Some(Smoothness::FiveHalves), None];

/// Two targets and uneven weights. The last row repeats the first, at Matérn ½'s cusp.
fn training(groups: Option<Vec<usize>>) -> TrainingRows<'static> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut x: Vec<f64> = (0..ROWS * FEATURES).map(|_| random.random_range(-1.0..2.0)).collect();
    x.copy_within(..FEATURES, (ROWS - 1) * FEATURES);
    TrainingRows {
        targets: Array::from_fn(ROWS, 2, |i, j| x[i * FEATURES + j].sin() + random.random::<f64>()),
        weights: (0..ROWS).map(|_| random.random_range(0.2..1.8)).collect(),
        rows: Matrix::dense(x, ROWS, FEATURES).unwrap(),
        groups,
        time_order: None,
        spans: &[],
        batch: ROWS,
        least_alpha: 1e-7,
        seed: 0,
    }
}

fn cases() -> impl Iterator<Item = (TrainingRows<'static>, Setting)> {
    let both = |smoothness| {
        let setting = Setting { smoothness, gamma: 0.4, alpha: 0.05, linear_map: None };
        let times = Vec::from_iter((0..ROWS).map(|row| row as f64));
        let forward = TrainingRows { time_order: Some(TimeOrder::new(&times)), ..training(None) };
        [training(None), training(Some((0..ROWS).map(|row| row * row % 7).collect())), forward]
            .map(|training| (training, setting.clone()))
    };
    SHAPES.into_iter().flat_map(both)
}

fn fitted(training: &TrainingRows, setting: &Setting) -> (Cpu, Batch, loss::Fit<Cpu>) {
    let engine = Cpu::new(&Context::new());
    let first_scored = training.time_order.as_ref().map(|_| EARLIER);
    let rows = BatchRows { rows: (0..ROWS).collect(), first_scored };
    let batch = training.batch(&engine, setting, &rows).unwrap();
    let fit = batch.fit(&engine, setting.profile().unwrap(), setting.alpha).unwrap().unwrap();
    (engine, batch, fit)
}

#[test]
fn the_closed_form_equals_refitting() {
    for (training, setting) in cases() {
        let first_scored = if training.time_order.is_some() { EARLIER } else { 0 };
        let group = |row: usize| match &training.groups {
            Some(groups) => groups[row],
            None if first_scored > 0 => usize::from(row >= first_scored),
            None => row,
        };
        let error = |row: usize| {
            let others = (0..ROWS).map(|other| f64::from(group(other) != group(row)));
            let data = Dataset::new(training.rows.clone(), training.targets.clone()).unwrap();
            let data = data.weighted(&training.weights).unwrap();
            let data = data.weighted(&Vec::from_iter(others)).unwrap();
            let (ridge, context) = (Ridge::new(setting.kernel()), Context::new());
            let model = ridge.alpha(setting.alpha).fit(&data, &context).unwrap();
            let scores = model.scores(&training.rows, &context).unwrap();
            let squares = (0..2).map(|j| (scores[row][j] - training.targets[row][j]).powi(2));
            training.weights[row] * squares.sum::<f64>()
        };
        let (refitted, closed) =
            ((first_scored..ROWS).map(error).sum::<f64>(), fitted(&training, &setting).2.error);
        assert!((closed / refitted - 1.0).abs() < 1e-9, "{setting:?}: {closed} and {refitted}");
    }
}

#[test]
fn gradients_equal_finite_differences() {
    const STEP: f64 = 1e-5;
    for (training, setting) in cases() {
        let check = |name: &str, slope: f64, moved: &dyn Fn(&mut Setting, f64)| {
            let [up, down] = [STEP, -STEP].map(|step| {
                let mut setting = setting.clone();
                moved(&mut setting, step);
                fitted(&training, &setting).2.error.ln()
            });
            let expected = (up - down) / (2.0 * STEP);
            assert!(
                (slope - expected).abs() < 1e-7,
                "{name}, {setting:?}: {slope}, not {expected}"
            );
        };
        let (engine, batch, fit) = fitted(&training, &setting);
        let gradient = batch.gradient(&engine, fit).unwrap();
        check("gamma", gradient.gamma, &|setting, step| setting.gamma *= step.exp());
        check("alpha", gradient.alpha, &|setting, step| setting.alpha *= step.exp());

        let [diagonal, full] =
            [false, true].map(|full| batch.map_gradient(&engine, &gradient, full).unwrap());
        for (i, j) in (0..FEATURES).flat_map(|i| (0..FEATURES).map(move |j| (i, j))) {
            let moved = |setting: &mut Setting, step: f64| {
                let entry = |a, b| f64::from(a == b) + if (a, b) == (i, j) { step } else { 0.0 };
                let map = (0..FEATURES).map(|a| (0..FEATURES).map(|b| entry(a, b)).collect());
                setting.linear_map = Some(LinearMap::Full(map.collect()));
            };
            check("metric", full[i][j], &moved);
            if i == j {
                check("length scale", diagonal[i][0], &moved);
            }
        }
    }
}

#[test]
fn in_time_order_every_scored_row_is_later_than_the_rows_that_predict_it() {
    let times = Vec::from_iter((0..ROWS).map(|row| (row * row % 11) as f64));
    let time_order = Some(TimeOrder::new(&times));
    let training = TrainingRows { time_order, batch: 12, ..training(None) };
    let (engine, mut random) = (Cpu::new(&Context::new()), Xoshiro256PlusPlus::seed_from_u64(2));
    for local in [false, true] {
        for batch in training.draw(&engine, &Setting::default(), local, 20, &mut random).unwrap() {
            let (earlier, later) = batch.rows.split_at(batch.first_scored.unwrap());
            assert!(!earlier.is_empty() && !later.is_empty() && batch.rows.len() <= 12);
            assert!(earlier.iter().all(|&a| later.iter().all(|&b| times[a] < times[b])));
        }
    }
}
