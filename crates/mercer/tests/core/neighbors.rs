//! Every metric, weighting and search method against brute force.

use mercer::{Dataset, Gamma, Kernel, Labels, Metric, Model, Neighbors, Weighting};

use crate::support::data::{Form, Random, column, grid, map, of_array, repeat};
use crate::support::kernels::Spec;
use crate::support::oracle::{self, assert_neighbors, ranking};
use crate::support::{assert_close, assert_refused};
use crate::{context, scores};

pub fn searcher(metric: Metric, form: Form, rows: &[Vec<f64>]) -> Model {
    let data = Dataset::unlabeled(form.matrix(rows)).unwrap();
    Neighbors::new(5).metric(metric).fit(&data, &context()).unwrap()
}

/// Checks searches for one row, for several, for all of them, and by radius.
#[track_caller]
fn check_searches(model: &Model, form: Form, queries: &[Vec<f64>], expected: &[Vec<(f64, usize)>]) {
    let (queries, n, case) =
        (form.matrix(queries), expected[0].len(), format!("{model:?} {form:?}"));
    for count in [1, 7, n] {
        let found = model.nearest(&queries, count, &context()).unwrap();
        assert_neighbors(&found, expected, (count, f64::INFINITY), &case);
    }
    for radius in [0.0, expected[0][9].0 * (1.0 + 1e-9), f64::INFINITY] {
        let found = model.within(&queries, radius, &context()).unwrap();
        assert_neighbors(&found, expected, (n, radius), &case);
    }
}

#[test]
fn every_metric_matches_brute_force() {
    let mut random = Random(1);
    let (x, queries) = (random.normals(400, 6), random.normals(7, 6));
    for (metric, expected) in [
        (Metric::Euclidean, ranking(&x, &queries, oracle::euclidean)),
        (Metric::Manhattan, ranking(&x, &queries, oracle::manhattan)),
        (Metric::Cosine, ranking(&x, &queries, oracle::cosine_distance)),
    ] {
        for form in Form::ALL {
            let model = searcher(metric.clone(), form, &x);
            Form::ALL
                .into_iter()
                .for_each(|form| check_searches(&model, form, &queries, &expected));
        }
    }
    let distances =
        |rows: &[Vec<f64>]| grid(rows.len(), 400, |i, j| oracle::euclidean(&rows[i], &x[j]));
    let model = searcher(Metric::Precomputed, Form::Dense64, &distances(&x));
    check_searches(
        &model,
        Form::Dense64,
        &distances(&queries),
        &ranking(&x, &queries, oracle::euclidean),
    );
}

#[test]
fn every_kernel_distance_matches_brute_force() {
    let mut random = Random(2);
    let (x, queries) = (random.normals(400, 6), random.normals(7, 6));
    for spec in Spec::all(6).into_iter().filter(Spec::is_mercer) {
        let (x, queries) = (spec.admissible(&x), spec.admissible(&queries));
        let expected = ranking(&x, &queries, |x, z| spec.distance(x, z));
        for form in [Form::Dense32, Form::Sparse64] {
            check_searches(
                &searcher(Metric::Kernel(spec.kernel()), form, &x),
                form,
                &queries,
                &expected,
            );
        }
    }
}

#[test]
fn the_tree_and_the_pruned_scan_give_the_plain_scans_lists() {
    let stretched = |features| Metric::Kernel(Spec::Rbf(0.01).stretched(features).kernel());
    for (n, features, metric, method) in [
        (2000, 3, Metric::Euclidean, "tree"),
        (2000, 3, Metric::Manhattan, "tree"),
        (2000, 3, stretched(3), "tree"),
        (4100, 96, Metric::Euclidean, "pruned-scan"),
        (4100, 96, Metric::Cosine, "pruned-scan"),
        (4100, 96, stretched(96), "pruned-scan"),
    ] {
        let mut random = Random(3);
        let mut x = random.low_rank(n + 20, features, if features == 3 { 2 } else { 4 });
        // Queries like the rows, equal to some, unlike any, far from all, and zero.
        let mut queries = x.split_off(n);
        (x[1], x[2]) = (x[0].clone(), vec![0.0; features]);
        queries.extend_from_slice(&x[..3]);
        let unlike = random.normals(20, features);
        let far = map(&unlike[..3], |value| value * 1e6);
        let [fast, plain] =
            [Form::Dense32, Form::Sparse32].map(|form| searcher(metric.clone(), form, &x));
        assert_eq!([&fast.report().solver, &plain.report().solver], [method, "scan"]);
        for queries in [queries, unlike, far].map(|rows| Form::Dense64.matrix(&rows)) {
            let [found, expected] =
                [&fast, &plain].map(|model| model.nearest(&queries, 5, &context()).unwrap());
            assert_eq!(found, expected, "{fast:?}");
            // A radius that is one of the distances exactly.
            let radius = found.distances[4];
            let [inside, expected] =
                [&fast, &plain].map(|model| model.within(&queries, radius, &context()).unwrap());
            assert!(inside == expected && inside.rows[..5] == found.rows[..5], "{fast:?}");
        }
    }
}

#[test]
fn every_weighting_matches_brute_force() {
    let mut random = Random(4);
    let (x, queries) = (random.normals(60, 3), random.normals(31, 3));
    let (y, classes) = (random.targets(&x, 2), random.integers(60, 1, 3).concat());
    let indicators = grid(60, 3, |i, class| f64::from(classes[i] == class as f64));
    let labeled =
        Dataset::new(Form::Dense64.matrix(&x), Labels::from_numbers(&classes).unwrap()).unwrap();
    let (ranked, rows) = (ranking(&x, &queries, oracle::euclidean), Form::Dense64.matrix(&queries));

    let check = |weighting: Weighting, weight: &dyn Fn(&[f64], &[f64]) -> f64| {
        let means = |values: &[Vec<f64>]| {
            grid(31, values[0].len(), |query, j| {
                let nearest = || ranked[query][..4].iter().map(|&(_, row)| row);
                let weights: Vec<f64> =
                    nearest().map(|row| weight(&queries[query], &x[row])).collect();
                let values: Vec<f64> = nearest().map(|row| values[row][j]).collect();
                oracle::dot(&weights, &values) / weights.iter().sum::<f64>()
            })
        };
        let neighbors = Neighbors::new(4).weighting(weighting);
        let regressor = neighbors.fit(&Form::Dense64.dataset(&x, &y), &context()).unwrap();
        assert_close(&scores(&regressor, &rows), &means(&y), 1e-14, &format!("{regressor:?}"));

        let (classifier, shares) =
            (neighbors.fit(&labeled, &context()).unwrap(), means(&indicators));
        let probabilities = of_array(&classifier.probabilities(&rows, &context()).unwrap());
        assert_close(&probabilities, &shares, 1e-14, &format!("{classifier:?}"));
        let first_best =
            |s: &Vec<f64>| s.iter().position(|&mine| s.iter().all(|&other| mine >= other)).unwrap();
        let predicted = classifier.predict(&rows, &context()).unwrap();
        assert_eq!(
            predicted.labels().unwrap().indices(),
            shares.iter().map(first_best).collect::<Vec<_>>()
        );
    };
    check(Weighting::Uniform, &|_, _| 1.0);
    check(Weighting::Distance, &|x, z| oracle::euclidean(x, z).recip());
    let radial = Spec::Rbf(0.5).by(2.0).plus(Spec::Laplacian(1.0).times(Spec::Rbf(0.1)));
    for spec in Spec::named(3).drain(1..7).chain([radial]) {
        check(Weighting::Kernel(spec.kernel()), &|x, z| spec.value(x, z).max(0.0));
    }
}

#[test]
fn integer_weights_equal_repeated_rows() {
    let mut random = Random(5);
    let (x, queries) =
        (random.integers(40, 2, 6), Form::Dense64.matrix(&random.integers(31, 2, 7)));
    let (y, weights) = (random.targets(&x, 1), random.integers(40, 1, 4).concat());
    let weighted = Form::Dense64.dataset(&x, &y).weighted(&weights).unwrap();
    let repeated = Form::Dense64.dataset(&repeat(&x, &weights), &repeat(&y, &weights));
    for weighting in
        [Weighting::Uniform, Weighting::Distance, Weighting::Kernel(Kernel::rbf(Gamma::Scale))]
    {
        for count in [1, 5, weights.iter().sum::<f64>() as usize] {
            let neighbors = Neighbors::new(count).weighting(weighting.clone());
            let [model, copies] =
                [&weighted, &repeated].map(|data| neighbors.fit(data, &context()).unwrap());
            assert_close(
                &scores(&model, &queries),
                &scores(&copies, &queries),
                1e-14,
                &format!("{model:?}"),
            );
        }
    }
}

#[test]
fn weightless_rows_are_skipped_but_keep_their_numbers() {
    let data = Dataset::unlabeled(Form::Dense64.matrix(&column(&[0.0, 1.0, 2.0, 3.0]))).unwrap();
    let model =
        Neighbors::new(1).fit(&data.weighted(&[0.0, 1.0, 0.0, 5.0]).unwrap(), &context()).unwrap();
    let found = model.nearest(&Form::Dense64.matrix(&column(&[0.0])), 2, &context()).unwrap();
    assert_eq!((found.rows, found.distances), (vec![1, 3], vec![1.0, 3.0]));
}

#[test]
fn impossible_requests_are_refused() {
    let x = column(&[0.0, 1.0, 2.0]);
    let (data, rows) = (Form::Dense64.dataset(&x, &x), Form::Dense64.matrix(&x));
    let by = |metric| Neighbors::new(1).metric(metric).fit(&data, &context());
    assert_refused(Neighbors::new(0).fit(&data, &context()), "at least 1");
    assert_refused(by(Metric::Kernel(Kernel::sigmoid(1.0, 0.0))), "not a Mercer kernel");
    assert_refused(by(Metric::Kernel(Kernel::precomputed())), "precomputed");
    assert_refused(by(Metric::Precomputed), "square");

    let model = Neighbors::new(4).fit(&data, &context()).unwrap();
    assert_refused(model.predict(&rows, &context()), "only 3 training rows");
    assert_refused(model.nearest(&rows, 4, &context()), "only 3 training rows");
    assert_refused(model.nearest(&rows, 0, &context()), "at least 1");
    assert_refused(model.within(&rows, f64::NAN, &context()), "radius");
    assert_refused(model.probabilities(&rows, &context()), "no probabilities");
    assert_refused(
        searcher(Metric::Euclidean, Form::Dense64, &x).predict(&rows, &context()),
        "only search",
    );
}
