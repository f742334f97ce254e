//! The tuner's choices, its honest error, intervals and deviations.

use std::sync::Arc;

use mercer::internal::ModelExt;
use mercer::{Context, Dataset, Error, Folds, Gamma, HeldOut, Kernel, Labels, Logistic, Model};
use mercer::{Neighbors, Parameter, Ridge, Score, Svm, Target, Tuner};

use crate::support::data::{Form, Grid, Random, array, column, grid, map, of_array, of_matrix};
use crate::support::{Listener, assert_close, assert_refused, oracle};
use crate::{context, scores};

fn everything(estimator: impl Into<mercer::Estimator>) -> Tuner {
    use Parameter::{Alpha, C, Epsilon, Gamma, Neighbors};
    [Gamma, Alpha, C, Epsilon, Neighbors].into_iter().fold(Tuner::new(estimator), Tuner::search)
}

fn ridge() -> Ridge {
    Ridge::new(Kernel::rbf(Gamma::Scale))
}

fn held_out(model: &Model) -> &HeldOut {
    model.tuning().unwrap().held_out.as_ref().unwrap()
}

/// A wave far finer than γ = "scale" can follow, in large units, with noise of deviation 100.
fn ripples(random: &mut Random, rows: usize) -> (Grid, Grid) {
    let x = grid(rows, 1, |_, _| random.uniform());
    let y = grid(rows, 1, |i, _| 5e3 + 1e3 * (60.0 * x[i][0]).sin() + 100.0 * random.normal());
    (x, y)
}

#[test]
fn the_search_widens_until_the_model_fits() {
    let mut random = Random(1);
    let ((x, y), (new, truth)) = (ripples(&mut random, 320), ripples(&mut random, 2000));
    let (data, new) = (Form::Dense64.dataset(&x, &y), Form::Dense64.matrix(&new));
    let svm = Svm::new(Kernel::rbf(Gamma::Scale));
    // So few rows call for one neighbor, whose own noise makes its error at least √2 × 100.
    let knn = (everything(Neighbors::new(50)), 180.0);
    for (tuner, bound) in [(everything(ridge()), 150.0), (everything(svm), 150.0), knn] {
        let model = tuner.score(Score::Rmse).fit(&data, &context()).unwrap();
        let predicted = model.predict(&new, &context()).unwrap();
        let error = Score::Rmse.measure(&array(&truth).into(), &predicted, None, None).unwrap();
        let HeldOut { rows, score, spread, baseline, .. } = held_out(&model);
        assert!(error.unwrap() < bound, "{model:?}: {error:?}");
        assert!((score.unwrap() - error.unwrap()).abs() < 3.0 * spread.unwrap(), "{model:?}");
        assert!(*rows == 64 && (600.0..850.0).contains(&baseline.unwrap()));
    }
}

#[test]
fn only_the_free_parameters_move() {
    let (x, labels) = Random(2).blobs(15);
    let data = Dataset::new(Form::Dense32.matrix(&x), Labels::from_integers(&labels)).unwrap();
    let tuner = Tuner::new(Logistic::new(Kernel::rbf(0.25)).c(7.0));
    let model = tuner.clone().search(Parameter::Gamma).fit(&data, &context()).unwrap();
    assert!(model.parameters().contains(&("C", 7.0.into())));
    assert!(model.tuning().unwrap().chosen.keys().eq(["gamma"]));
    let model = tuner.among(Parameter::C, &[1e-3, 50.0]).fit(&data, &context()).unwrap();
    assert_eq!(model.kernel(), Some(&Kernel::rbf(0.25)));
    assert_eq!(model.tuning().unwrap().chosen["C"], 50.0);
    assert!((held_out(&model).baseline.unwrap() - 3_f64.ln()).abs() < 1e-12);
}

#[test]
fn groups_keep_near_copies_of_a_row_from_inflating_the_score() {
    let mut random = Random(3);
    let (x, y) = (random.normals(40, 4), random.normals(40, 1));
    let groups: Vec<usize> = (0..160).map(|row| row % 40).collect();
    let copies = |rows: &Grid| Grid::from_iter(groups.iter().map(|&row| rows[row].clone()));
    let near = grid(160, 4, |i, j| x[groups[i]][j] + 1e-6 * i as f64);
    let data = Form::Dense64.dataset(&near, &copies(&y));
    let score =
        |data: &Dataset| held_out(&everything(ridge()).fit(data, &context()).unwrap()).score;
    assert!(score(&data) > Some(0.9));
    assert!(score(&Form::Dense64.dataset(&copies(&x), &copies(&y))) < Some(0.2));
    assert!(score(&data.clone().grouped(&groups).unwrap()) < Some(0.2));
    assert_refused(
        everything(ridge()).fit(&data.grouped(&[5; 160]).unwrap(), &context()),
        "two groups",
    );
}

#[test]
fn long_data_is_sampled_and_its_intervals_cover() {
    let mut random = Random(4);
    let ((x, y), (new, truth)) = (ripples(&mut random, 5000), ripples(&mut random, 5000));
    // So little memory that the samples are short.
    let (tight, data) = (context().memory_limit(9_000_000), Form::Dense64.dataset(&x, &y));
    let model = everything(ridge().centers(100)).fit(&data, &tight).unwrap();
    let trials = &model.tuning().unwrap().trials;
    assert!(trials[0].rows < 1000 && trials[trials.len() - 1].rows > 2000, "{trials:?}");

    let model = Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
    let predicted = scores(&model, &Form::Dense64.matrix(&new));
    for level in [0.5, 0.9] {
        let radius = model.interval_radii(level).unwrap()[0];
        let inside = truth.iter().zip(&predicted).filter(|(y, f)| (y[0] - f[0]).abs() <= radius);
        assert!((inside.count() as f64 / 5000.0 - level).abs() < 0.04, "{level}");
    }
    assert_refused(
        model.interval_radii(0.9999),
        "1000 held-out rows allow a level of at most 0.999",
    );
    assert_refused(ridge().centers(9).fit(&data, &tight).unwrap().interval_radii(0.9), "had none");
}

#[test]
fn tuning_repeats_at_any_thread_count_and_can_be_cancelled() {
    let (x, y) = ripples(&mut Random(5), 260);
    let labels = Vec::from_iter(y.iter().map(|y| i64::from(y[0] > 5e3)));
    let data = Dataset::new(Form::Dense32.matrix(&x), Labels::from_integers(&labels)).unwrap();
    for tuner in [everything(ridge()), everything(Svm::new(Kernel::rbf(300.0)))] {
        let bytes = |threads| tuner.fit(&data, &Context::new().threads(threads))?.to_bytes();
        assert_eq!(bytes(1).unwrap(), bytes(3).unwrap());
        let listener = Arc::new(Listener::cancelling_after(3));
        let outcome = tuner.fit(&data, &context().observer(listener.clone()));
        assert!(matches!(outcome, Err(Error::Cancelled)));
        let heard = listener.heard.lock().unwrap();
        assert!(heard.iter().all(|(_, thread)| *thread == std::thread::current().id()));
    }
}

#[test]
fn awkward_data_is_tuned_or_refused_by_name() {
    let fit = |tuner: Tuner, x: &[f64], target: Target| {
        tuner.fit(&Dataset::new(Form::Dense64.matrix(&column(x)), target)?, &context())
    };
    let (line, rbf) = (Vec::from_iter((0..30).map(f64::from)), Kernel::rbf(Gamma::Scale));
    let lone = Labels::from_integers(&Vec::from_iter((0..30).map(|row| i64::from(row == 7))));
    for tuner in [everything(ridge()), everything(Svm::new(rbf)), everything(Neighbors::new(5))] {
        let constant = fit(tuner.clone(), &line, vec![2.0; 30].into()).unwrap();
        assert_eq!(held_out(&constant).score, None);
        fit(tuner.clone(), &[1.0; 30], line.clone().into()).unwrap();
        fit(tuner.clone(), &line, lone.clone().into()).unwrap();
        let tiny = fit(tuner, &[0.0, 1.0], Labels::from_integers(&[0, 1]).into()).unwrap();
        assert!(tiny.tuning().unwrap().reasons[0].contains("too few"));
        tiny.predict(&Form::Dense64.matrix(&column(&[0.2])), &context()).unwrap();
    }
    let numbers = |tuner| fit(tuner, &line, line.clone().into());
    assert_refused(numbers(everything(ridge()).score(Score::RocAuc)), "roc_auc is for classes");
    assert_refused(numbers(everything(ridge()).folds(Folds::Count(1))), "at least 2 folds");
    assert_refused(numbers(Tuner::new(ridge()).among(Parameter::C, &[1.0])), "no C to choose");
    assert_refused(numbers(Tuner::new(ridge()).among(Parameter::Alpha, &[-1.0])), "not -1");
    assert_refused(fit(everything(ridge()).score(Score::LogLoss), &line, lone.into()), "probab");

    let long = Form::Dense64.dataset(&column(&[0.5; 2000]), &column(&[0.5; 2000]));
    let outcome = everything(ridge())
        .all_rows(true)
        .folds(Folds::LeaveOneOut)
        .fit(&long, &context().memory_limit(20_000_000));
    assert!(outcome.unwrap_err().to_string().starts_with("leave-one-out on 2000 rows"));
}

#[test]
fn scores_have_their_textbook_values() {
    let labels = |indices: &[i64]| Target::from(Labels::from_integers(indices));
    let (truth, predicted) = (labels(&[0, 0, 1, 1]), labels(&[0, 1, 1, 1]));
    let logs =
        array(&map(&[[0.8, 0.2], [0.4, 0.6], [0.4, 0.6], [0.1, 0.9]].map(Vec::from), f64::ln));
    for (score, expected) in [
        (Score::Accuracy, 0.6),
        (Score::BalancedAccuracy, (1.0 / 3.0 + 1.0) / 2.0),
        (Score::MacroF1, (0.5 + 4.0 / 6.0) / 2.0),
        (Score::RocAuc, 5.0 / 6.0),
        (Score::LogLoss, -(0.8 * 0.4 * 0.4 * 0.6 * 0.9_f64).ln() / 5.0),
    ] {
        let value = score.measure(&truth, &predicted, Some(&logs), Some(&[1.0, 2.0, 1.0, 1.0]));
        assert!((value.unwrap().unwrap() - expected).abs() < 1e-12, "{score}");
    }
}

#[test]
fn deviations_are_those_of_the_gaussian_process() {
    let mut random = Random(6);
    let (x, new, kernel) = (random.normals(40, 2), random.normals(9, 2), Kernel::rbf(0.7));
    let (y, weights) =
        (random.targets(&x, 2), Vec::from_iter((1..=40).map(|i| f64::from(i) / 9.0)));
    let (rows, new, alphas) = (Form::Dense64.matrix(&x), Form::Dense64.matrix(&new), [0.3, 0.01]);
    let data = Dataset::new(rows.clone(), array(&y)).unwrap().weighted(&weights).unwrap();
    // A constant of great variance stands for the intercept's flat prior.
    for constant in [0.0, 1e7] {
        let between =
            |a, b| map(&of_matrix(&kernel.matrix(a, b, &context()).unwrap()), |k| k + constant);
        let (k, cross) = (between(&rows, &rows), between(&rows, &new));
        let explained = alphas.map(|alpha| {
            oracle::ridge(&k, &cross, Some(&weights), &[alpha], false)
                .at(&oracle::transpose(&cross))
        });
        let expected = grid(9, 2, |i, j| (1.0 + constant - explained[j][i][i]).sqrt());
        let ridge = Ridge::new(kernel.clone()).alphas(&alphas).intercept(constant > 0.0);
        let model = Model::from_bytes(&ridge.fit(&data, &context()).unwrap().to_bytes().unwrap());
        let found = of_array(&model.unwrap().deviations(&new, &context()).unwrap());
        assert_close(&found, &expected, 1e-6, "deviations");
        let bound = ridge.centers(15).fit(&data, &context()).unwrap().deviations(&new, &context());
        assert!(
            bound
                .unwrap()
                .values()
                .iter()
                .zip(found.concat())
                .all(|(bound, exact)| *bound >= exact)
        );
    }
}
