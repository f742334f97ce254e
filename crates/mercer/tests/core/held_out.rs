//! What cross-validation predicts for held-out rows equals what a model fitted without them does.

use std::sync::{Arc, Mutex};

use mercer::internal::TunerExt;
use mercer::{Dataset, Estimator, Folds, Kernel, Labels, Logistic, Neighbors, Parameter, Ridge};
use mercer::{Svm, Target, Tuner, Weighting};

use crate::context;
use crate::support::data::{Form, Grid, Random, array, grid, of_array, of_matrix, select};
use crate::support::{assert_close, oracle};

type Splits = Vec<(Vec<usize>, Vec<usize>)>;

/// Each row is held out once, in this many splits.
fn splits(rows: usize, count: usize) -> Splits {
    (0..count).map(|split| (0..rows).partition(|row| row % count != split)).collect()
}

/// The rows and outputs that the tuner scores, value after value and split after split.
fn scored(tuner: Tuner, data: &Dataset) -> Vec<(Vec<usize>, Grid)> {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let record = Arc::clone(&seen);
    let tuner = tuner.scorer(Arc::new(move |rows, _, outputs| {
        record.lock().unwrap().push((rows.to_vec(), of_array(outputs)));
        Ok(0.0)
    }));
    tuner.choose(data, &context()).unwrap();
    seen.lock().unwrap().clone()
}

fn pick(values: &[f64], rows: &[usize]) -> Vec<f64> {
    rows.iter().map(|&row| values[row]).collect()
}

#[test]
fn ridge_in_closed_form_equals_refitting() {
    let mut random = Random(1);
    let (n, x) = (31, random.normals(31, 3));
    let (y, rows) = (random.targets(&x, 2), Form::Dense64.matrix(&x));
    let weights: Vec<f64> = (0..n).map(|_| 0.25 + 3.0 * random.uniform()).collect();
    let partial: Splits = vec![((0..12).collect(), (20..25).collect()), splits(n, 3).remove(0)];
    // Eigenvectors or Cholesky, by the number of α; a few features; and an indefinite kernel.
    let (many, few) = ([1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0], [0.05]);
    let cases: [(Kernel, &[f64]); 5] = [
        (Kernel::rbf(0.4), &many),
        (Kernel::rbf(0.4), &few),
        (Kernel::linear(), &many),
        (Kernel::polynomial(0.5, 1.0, 2), &few),
        (Kernel::sigmoid(0.5, 0.0), &few),
    ];
    for (kernel, alphas) in cases {
        let k = of_matrix(&kernel.matrix(&rows, &rows, &context()).unwrap());
        let part = |a: &[usize], b: &[usize]| grid(a.len(), b.len(), |i, j| k[a[i]][b[j]]);
        let all = [splits(n, n), splits(n, 4), splits(n, 11), partial.clone()];
        for (splits, (intercept, weighted)) in
            all.iter().flat_map(|splits| [(false, false), (true, true)].map(|how| (splits, how)))
        {
            let mut data = Dataset::new(rows.clone(), array(&y)).unwrap();
            if weighted {
                data = data.weighted(&weights).unwrap();
            }
            let tuner = Tuner::new(Ridge::new(kernel.clone()).intercept(intercept));
            let tuner = tuner.among(Parameter::Alpha, alphas).folds(Folds::Given(splits.clone()));
            let found: Grid = scored(tuner, &data).into_iter().flat_map(|seen| seen.1).collect();
            let refit = |alpha: f64, (train, test): &(Vec<usize>, Vec<usize>)| {
                let weights = weighted.then(|| pick(&weights, train));
                let (k, y) = (part(train, train), select(&y, train));
                oracle::ridge(&k, &y, weights.as_deref(), &[alpha], intercept)
                    .at(&part(test, train))
            };
            let expected = |&alpha: &f64| splits.iter().flat_map(move |split| refit(alpha, split));
            let expected: Grid = alphas.iter().flat_map(expected).collect();
            assert_close(&found, &expected, 1e-8, &format!("{kernel}, {} splits", splits.len()));
        }
    }
}

#[test]
fn folds_that_are_iterated_together_equal_the_closed_form() {
    let mut random = Random(4);
    let x = random.normals(400, 3);
    let (y, weights) = (random.targets(&x, 2), Vec::from_iter((0..400).map(|_| random.uniform())));
    let data = Form::Dense64.dataset(&x, &y).weighted(&weights).unwrap();
    for intercept in [false, true] {
        let tuner = Tuner::new(Ridge::new(Kernel::rbf(0.3)).intercept(intercept).tolerance(1e-9));
        let tuner =
            tuner.among(Parameter::Alpha, &[3.0, 0.01, 0.02]).folds(Folds::Given(splits(400, 3)));
        // The smaller limit has no room for a factorization.
        let [factorized, iterated] = [1e9, 2.6e6].map(|limit| {
            let context = context().memory_limit(limit as u64);
            let trials = tuner.choose(&data, &context).unwrap().1.trials;
            Grid::from_iter(
                trials.into_iter().map(|trial| trial.by_split.into_iter().flatten().collect()),
            )
        });
        assert_ne!(iterated, factorized);
        assert_close(&iterated, &factorized, 1e-8, "each fold's R²");
    }
}

/// Checks a path against models that are fitted to each split from nothing.
fn check_path<E: Into<Estimator>>(
    at: impl Fn(f64) -> E,
    (parameter, values): (Parameter, &[f64]),
    (x, target): (&Grid, impl Fn(&[usize]) -> Target),
    tolerance: f64,
) {
    let weights: Vec<f64> = (0..x.len()).map(|row| [1.0, 2.5, 0.5][row / 2 % 3]).collect();
    let data = |rows: &[usize]| {
        let data = Dataset::new(Form::Dense64.matrix(&select(x, rows)), target(rows)).unwrap();
        data.weighted(&pick(&weights, rows)).unwrap()
    };
    let splits = splits(x.len(), 2);
    let tuner = Tuner::new(at(1.0)).among(parameter, values).folds(Folds::Given(splits.clone()));
    let found = scored(tuner, &data(&Vec::from_iter(0..x.len())));
    assert_eq!(found.len(), 2 * values.len());
    let cases = values.iter().flat_map(|value| splits.iter().map(move |split| (*value, split)));
    for ((value, (train, test)), (rows, outputs)) in cases.zip(found) {
        let model = at(value).into().fit(&data(train), &context()).unwrap();
        let queries = Form::Dense64.matrix(&select(x, test));
        let expected = match model.classes() {
            Some(_) => model.class_scores(&queries, &context()),
            None => model.scores(&queries, &context()),
        };
        assert_eq!(&rows, test);
        assert_close(&outputs, &of_array(&expected.unwrap()), tolerance, &format!("{model:?}"));
    }
}

#[test]
fn warm_starts_shared_kernels_and_one_search_change_no_prediction() {
    let mut random = Random(2);
    // The wide rows are dear enough for the folds to share a float32 kernel matrix.
    for (features, tolerance) in [(3, 1e-7), (400, 1e-3)] {
        let x = random.low_rank(60, features, 3);
        let y = random.targets(&x, 1);
        let kernel = Kernel::rbf(0.3 / features as f64);
        let numbers = |rows: &[usize]| Target::from(array(&select(&y, rows)));
        let costs = (Parameter::C, &[0.1, 1.0, 30.0, 100.0, 3.0][..]);
        let counts = (Parameter::Neighbors, &[7.0, 1.0, 4.0][..]);
        let voters = |count: f64| Neighbors::new(count as usize).weighting(Weighting::Distance);
        check_path(|c| Svm::new(kernel.clone()).c(c), costs, (&x, &numbers), tolerance);
        check_path(voters, counts, (&x, &numbers), 1e-12);
        for classes in [2, 3] {
            let class = |&row: &usize| (2.0 * y[row][0]) as i64 % classes;
            let labels = |rows: &[usize]| {
                Target::from(Labels::from_integers(&Vec::from_iter(rows.iter().map(class))))
            };
            check_path(|c| Svm::new(kernel.clone()).c(c), costs, (&x, &labels), tolerance);
            check_path(|c| Logistic::new(kernel.clone()).c(c), costs, (&x, &labels), tolerance);
            check_path(|c| Logistic::new(Kernel::linear()).c(c), costs, (&x, &labels), 1e-6);
            check_path(voters, counts, (&x, &labels), 1e-12);
        }
    }
}

#[test]
fn rows_of_weight_zero_are_never_scored() {
    let mut random = Random(3);
    let x = random.normals(20, 2);
    let (y, weights) = (random.targets(&x, 1), Vec::from_iter((0..20).map(|i| f64::from(i % 4))));
    let kept: Vec<usize> = (0..20).filter(|row| row % 4 != 0).collect();
    let tuner = Tuner::new(Ridge::new(Kernel::rbf(0.5))).among(Parameter::Alpha, &[0.1]);
    let all = scored(tuner.clone(), &Form::Dense64.dataset(&x, &y).weighted(&weights).unwrap());
    let some = Form::Dense64.dataset(&select(&x, &kept), &select(&y, &kept));
    let some = scored(tuner, &some.weighted(&pick(&weights, &kept)).unwrap());
    assert_eq!((&all[0].0, &all[0].1), (&kept, &some[0].1));
}
