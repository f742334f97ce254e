//! Explanations, against the textbook kernel and the model's own scores.

use mercer::internal::{ModelExt, PreparationExt};
use mercer::{Column, Dataset, ExplainOptions, Explanation, Kernel, Labels, Logistic, Matrix};
use mercer::{Model, Neighbors, Pca, Ridge, RidgeSolver, Scale, Svm, Table, Target, Weighting};

use crate::support::data::{Form, Random, array, of_matrix, select};
use crate::support::kernels::Spec;
use crate::support::{assert_close, assert_refused, oracle};
use crate::{context, scores};

fn all() -> ExplainOptions {
    ExplainOptions::top(usize::MAX)
}

fn explain(model: &Model, queries: &Matrix, options: ExplainOptions) -> Vec<Explanation> {
    model.explain(queries, options, &context()).unwrap()
}

fn classes(rows: usize, count: usize) -> Target {
    Labels::from_integers(&Vec::from_iter((0..rows).map(|row| (row * 7 % count) as i64))).into()
}

/// Checks every score of a model read back from its file, where `k` is K(queries, training rows).
#[track_caller]
fn assert_adds_up(model: &Model, queries: &Matrix, k: &[Vec<f64>], target: Option<&Target>) {
    let model = &Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
    let expected = scores(model, queries);
    for (score, expected) in oracle::transpose(&expected).iter().enumerate() {
        for (query, why) in explain(model, queries, all().score(score)).iter().enumerate() {
            let sum = why.intercept + why.contributions.iter().sum::<f64>();
            assert!((sum - expected[query]).abs() < 1e-9, "{model:?}: {why:?}");
            assert!(why.contributions.is_sorted_by(|a, b| a.abs() >= b.abs()));
            assert_eq!((why.value, why.score), (expected[query], score));

            let values = Vec::from_iter(why.rows.iter().map(|&row| k[query][row]));
            assert_close(std::slice::from_ref(&why.similarities), &[values], 1e-12, "similarities");
            let (labels, values) =
                (target.and_then(Target::labels), target.and_then(Target::values));
            let rows = || why.rows.iter();
            assert_eq!(
                why.labels,
                Vec::from_iter(rows().flat_map(|&i| Some(labels?.indices()[i])))
            );
            assert_eq!(why.targets, Vec::from_iter(rows().flat_map(|&i| Some(values?[i][score]))));
        }
    }
}

#[test]
fn contributions_and_the_intercept_add_up_to_every_score() {
    let mut random = Random(1);
    let (x, q, weights) = (random.patchy(41, 3), random.patchy(4, 3), random.integers(41, 1, 3));
    let (one, two) = (array(&random.targets(&x, 1)), array(&random.targets(&x, 2)));
    let targets =
        [Some(one.into()), Some(two.into()), Some(classes(41, 2)), Some(classes(41, 4)), None];
    let spec = Spec::Rbf(0.4);
    let k = spec.matrix(&q, &x);
    let cases = [
        (spec.kernel(), Form::Dense64.matrix(&x), Form::Dense64.matrix(&q)),
        (spec.kernel(), Form::Sparse64.matrix(&x), Form::Sparse64.matrix(&q)),
        (
            Kernel::precomputed(),
            Form::Dense64.matrix(&spec.matrix(&x, &x)),
            Form::Dense64.matrix(&k),
        ),
    ];
    for (kernel, rows, queries) in cases {
        for (case, target) in targets.iter().enumerate() {
            let data = match target {
                Some(target) => Dataset::new(rows.clone(), target.clone()),
                None => Dataset::unlabeled(rows.clone()),
            };
            // Rows of weight 0 are left out, and the others must keep their numbers.
            let data = data.unwrap().weighted(&weights.concat()).unwrap();
            let (ridge, svm) = (Ridge::new(kernel.clone()), Svm::new(kernel.clone()));
            let mut models = Vec::new();
            if target.is_some() {
                models.push(ridge.fit(&data, &context()));
            }
            if target.is_some() && kernel != Kernel::precomputed() {
                models.push(ridge.centers(9).fit(&data, &context()));
            }
            if case != 1 {
                models.extend([svm.fit(&data, &context()), svm.nu(0.3).fit(&data, &context())]);
            }
            if let Some(Target::Labels(_)) = target {
                models.push(Logistic::new(kernel.clone()).fit(&data, &context()));
            }
            for model in models {
                assert_adds_up(&model.unwrap(), &queries, &k, target.as_ref());
            }
            let pca = Pca::new(kernel.clone()).components(2).fit(&data, &context()).unwrap();
            assert_adds_up(&pca, &queries, &k, None);
        }
    }
}

#[test]
fn primal_ridge_is_explained_by_rows_and_primal_logistic_by_features() {
    let mut random = Random(2);
    let (x, q, labels) = (random.normals(30, 4), random.normals(3, 4), classes(30, 3));
    let data = Dataset::new(Form::Dense64.matrix(&x), labels.clone()).unwrap();
    let queries = Form::Dense64.matrix(&q);
    for spec in [Spec::Linear, Spec::Polynomial(0.5, 1.0, 2)] {
        let ridge = Ridge::new(spec.kernel()).solver(RidgeSolver::Primal).fit(&data, &context());
        assert_adds_up(&ridge.unwrap(), &queries, &spec.matrix(&q, &x), Some(&labels));
    }
    let model = Logistic::new(Kernel::linear()).fit(&data, &context()).unwrap();
    let weights = model.expansion().unwrap().linear_weights().unwrap();
    for (why, query) in explain(&model, &queries, all()).iter().zip(&q) {
        let products = why.features.iter().map(|&j| weights[why.score][j] * query[j]);
        assert_eq!(why.contributions, Vec::from_iter(products));
        assert!(why.rows.is_empty() && why.features.len() == 4 && why.remainder.abs() < 1e-12);
    }
}

#[test]
fn the_top_few_come_with_the_remainder_and_concern_the_predicted_class() {
    let mut random = Random(3);
    let (x, queries) = (random.normals(60, 2), Form::Dense64.matrix(&random.normals(20, 2)));
    let data = Dataset::new(Form::Dense64.matrix(&x), classes(60, 4)).unwrap();
    let kernel = Kernel::rbf(2.0);
    for model in [
        Ridge::new(kernel.clone()).fit(&data, &context()).unwrap(),
        Svm::new(kernel).fit(&data, &context()).unwrap(),
        Neighbors::new(7).weighting(Weighting::Distance).fit(&data, &context()).unwrap(),
    ] {
        let predicted = model.predict(&queries, &context()).unwrap();
        let (few, whole) =
            (explain(&model, &queries, ExplainOptions::top(3)), explain(&model, &queries, all()));
        for ((few, whole), &class) in
            few.iter().zip(&whole).zip(predicted.labels().unwrap().indices())
        {
            assert_eq!((&few.rows[..], few.predicted), (&whole.rows[..3], Some(class)));
            assert!((few.remainder - whole.contributions[3..].iter().sum::<f64>()).abs() < 1e-12);
            assert!(few.positive == Some(class) || few.negative == Some(class));
            // A pair's support vectors each pull toward their own class.
            for (label, part) in
                few.negative.iter().flat_map(|_| whole.labels.iter().zip(&whole.contributions))
            {
                assert!(
                    *part == 0.0
                        || Some(*label) == if *part > 0.0 { few.positive } else { few.negative }
                );
            }
        }
        assert_refused(model.explain(&queries, all().score(6), &context()), "no score 6");
    }
}

#[test]
fn neighbors_are_listed_with_their_shares() {
    let rows = Matrix::dense(vec![0.0, 3.0, 1.0, 6.0, 50.0], 5, 1).unwrap();
    let data = Dataset::new(rows, vec![10.0, 20.0, 30.0, 40.0, 50.0]).unwrap();
    let data = data.weighted(&[1.0, 1.0, 0.0, 8.0, 1.0]).unwrap();
    let model = Neighbors::new(8).fit(&data, &context()).unwrap();
    let query = Matrix::dense(vec![2.0], 1, 1).unwrap();
    let why = &explain(&model, &query, all())[0];
    assert_eq!((&why.rows[..], &why.distances[..]), (&[3, 1, 0][..], &[4.0, 1.0, 2.0][..]));
    assert_eq!((&why.shares[..], why.value), (&[0.75, 0.125, 0.125][..], 33.75));
    assert_eq!((&why.contributions[..], why.remainder), (&[30.0, 2.5, 1.25][..], 0.0));
    assert_eq!(explain(&model, &query, all().nearest(true))[0].rows, [1, 0, 3]);
}

#[test]
fn the_nearest_rows_are_found_even_where_the_kernel_underflows() {
    let mut random = Random(4);
    let (x, q) = (random.normals(40, 3), [vec![0.1, 0.2, 0.3], vec![90.0, 0.0, -70.0]]);
    for kernel in [Kernel::rbf(1.0), Kernel::linear()] {
        let model = Ridge::new(kernel).fit(&Form::Dense64.dataset(&x, &x), &context()).unwrap();
        let found = explain(&model, &Form::Dense64.matrix(&q), all().nearest(true));
        for (why, query) in found.iter().zip(&q) {
            assert_eq!(why.rows.len(), 40);
            assert!(why.rows.iter().map(|&row| oracle::euclidean(query, &x[row])).is_sorted());
        }
    }
}

#[test]
fn a_machine_with_no_support_vectors_is_its_intercept() {
    let x = Random(5).normals(6, 2);
    let data = Dataset::new(Form::Dense64.matrix(&x), vec![3.0; 6]).unwrap();
    let model = Svm::new(Kernel::rbf(1.0)).fit(&data, &context()).unwrap();
    let why = &explain(&model, data.rows(), all())[0];
    assert!(why.rows.is_empty() && why.value == why.intercept);
}

#[test]
fn training_rows_are_recalled_in_their_own_units() {
    let x = Random(6).patchy(600, 3);
    for form in Form::ALL {
        for scale in [Scale::None, Scale::Standard, Scale::Quantile, Scale::Bytes] {
            let data = form.dataset(&x, &x).scaled(scale).unwrap();
            let model = Neighbors::new(1).fit(&data, &context()).unwrap();
            let numbers = Vec::from_iter((0..600).rev());
            let (recalled, given) =
                (of_matrix(&model.recall(&numbers).unwrap()), select(&x, &numbers));
            assert_close(&recalled, &given, 1e3 * form.roundoff(), &format!("{form:?} {scale:?}"));
            let zeros = |rows: &[Vec<f64>]| rows.iter().flatten().filter(|x| **x == 0.0).count();
            assert_eq!(zeros(&recalled), zeros(&given), "{form:?} {scale:?}");
            assert_refused(model.recall(&[600]), "does not keep training row 600");
        }
    }
    let columns = vec![Column::numbers(vec![7.0, 9.0]), Column::texts([Some("b"), Some("a")])];
    let table = Table::new(None, columns).unwrap();
    let (data, _) = Dataset::from_table(&table, Some(vec![1.0, 2.0].into()), None).unwrap();
    let data = data.scaled(Scale::Standard).unwrap();
    let model = Ridge::new(Kernel::rbf(1.0)).fit(&data, &context()).unwrap();
    assert_eq!(model.preparation().unwrap().feature_labels(1), [" = a", " = b"]);
    assert_close(&of_matrix(&model.recall(&[1]).unwrap()), &[vec![9.0, 1.0, 0.0]], 1e-15, "table");
}

#[test]
fn shuffling_a_feature_moves_a_linear_model_by_its_weight() {
    let x = Random(7).patchy(1000, 3);
    let y = Vec::from_iter(x.iter().map(|row| vec![3.0 * row[0] - row[1]]));
    // Two independent draws differ by √2 deviations.
    let spread = |values: &[f64]| {
        let mean = values.iter().sum::<f64>() / 1000.0;
        (2.0 * (oracle::dot(values, values) / 1000.0 - mean * mean)).sqrt()
    };
    let columns = oracle::transpose(&x);
    let expected = [vec![3.0 * spread(&columns[0]), spread(&columns[1]), 0.0, spread(&y.concat())]];
    let groups = [vec![0], vec![1], vec![2], vec![0, 1]];
    for form in Form::ALL {
        let (data, ridge) = (form.dataset(&x, &y), Ridge::new(Kernel::linear()).alpha(1e-6));
        let model = ridge.fit(&data, &context()).unwrap();
        let of = |groups| model.permutation_importances(data.rows(), groups, 1, &context());
        assert_close(&[of(&groups).unwrap()], &expected, 0.05, &format!("{form:?}"));
        assert_eq!(of(&groups).unwrap(), of(&groups).unwrap());
        assert_refused(of(&[vec![3]]), "no feature 3");
    }
}
