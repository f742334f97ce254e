//! Memory limits, threads, progress and cancellation.

use std::sync::Arc;
use std::thread;

use mercer::{Context, Dataset, Error, Kernel, Model, Neighbors, Result, Ridge, RidgeSolver};

use crate::support::data::{Form, Random};
use crate::support::{Listener, assert_close};
use crate::{context, scores};

fn dataset(rows: usize, features: usize) -> Dataset<'static> {
    let mut random = Random(1);
    let x = random.low_rank(rows, features, 3);
    Form::Dense32.dataset(&x, &random.targets(&x, 2))
}

fn each_solver() -> [Ridge; 3] {
    [RidgeSolver::Cholesky, RidgeSolver::ConjugateGradient, RidgeSolver::Primal]
        .map(|solver| Ridge::new(Kernel::polynomial(0.05, 1.0, 3)).solver(solver))
}

#[track_caller]
fn needed<T: std::fmt::Debug>(result: Result<T>) -> u64 {
    match result {
        Err(Error::Memory { needed, limit, .. }) if needed > limit => needed,
        other => panic!("expected a refusal for want of memory, not {other:?}"),
    }
}

fn solution(model: Result<Model>) -> (Vec<f64>, Vec<f64>) {
    let model = model.unwrap();
    let expansion = model.expansion().unwrap();
    (expansion.coefficients().values().into(), expansion.intercepts().into())
}

#[test]
fn a_tight_limit_gives_the_same_answer() {
    let (data, queries) = (dataset(900, 40), Form::Dense32.matrix(&Random(2).normals(20, 40)));
    let ridge = Ridge::new(Kernel::rbf(0.01)).tolerance(1e-10);
    let free = ridge.fit(&data, &context()).unwrap();
    assert_eq!(free.report().solver, "cholesky");
    for (limit, tiles) in [(6_800_000, "tiles, kept"), (3_500_000, "% kept")] {
        let tight = ridge.fit(&data, &context().memory_limit(limit)).unwrap();
        let report = tight.report();
        assert!(report.converged && report.solver == "cg", "{report:?}");
        assert!(report.reason.contains("memory") && report.reason.contains(tiles), "{report:?}");
        // The tolerance, times a condition number below n.
        assert_close(&scores(&tight, &queries), &scores(&free, &queries), 1e-7, tiles);
    }
}

#[test]
fn what_cannot_fit_is_refused_with_its_size() {
    let (data, tight) = (dataset(500, 2), context().memory_limit(100_000));
    let cholesky = Ridge::new(Kernel::rbf(1.0)).solver(RidgeSolver::Cholesky);
    assert!(needed(cholesky.fit(&data, &tight)) >= 8 * 500 * 500);
    let message = cholesky.fit(&data, &tight).unwrap_err().to_string();
    assert!(message.contains(" MB") && message.contains("100.0 kB"), "{message}");

    let rows = Form::Dense32.matrix(&Random(3).normals(500, 2));
    assert!(needed(Kernel::rbf(1.0).matrix(&rows, &rows, &tight)) >= 4 * 500 * 500);
    let neighbors = Neighbors::new(3).fit(&data, &context()).unwrap();
    assert!(needed(neighbors.nearest(&rows, 500, &tight)) >= 16 * 500 * 500);
    assert!(needed(neighbors.within(&rows, 1e9, &tight)) >= 16 * 500 * 500);
}

#[test]
fn the_size_in_a_refusal_is_the_least_limit_that_works() {
    let data = dataset(200, 3);
    for ridge in each_solver() {
        let fit = |limit| ridge.fit(&data, &context().memory_limit(limit));
        let least = needed(fit(1));
        assert_eq!(needed(fit(least - 1)), least);
        assert!(fit(least).unwrap().report().converged);
    }
}

#[test]
fn prediction_needs_no_matrix_of_queries_by_rows() {
    // That matrix would take 48 MB. With four features, no fast sum depends on the limit.
    let (data, queries) = (dataset(300, 4), Form::Dense64.matrix(&Random(4).normals(20_000, 4)));
    for model in [
        Ridge::new(Kernel::rbf(1.0)).fit(&data, &context()),
        Neighbors::new(5).fit(&data, &context()),
    ] {
        let model = model.unwrap();
        let tight = model.scores(&queries, &context().memory_limit(2_000_000)).unwrap();
        assert!(tight == model.scores(&queries, &context()).unwrap(), "{model:?}");
    }
}

#[test]
fn fits_are_the_same_at_any_thread_count() {
    let data = dataset(800, 8);
    for ridge in each_solver() {
        let at = |threads| solution(ridge.fit(&data, &Context::new().threads(threads)));
        let alone = at(1);
        assert!(at(2) == alone && at(5) == alone, "{ridge:?}");
    }
}

#[test]
fn fits_under_a_tight_limit_are_the_same_at_any_thread_count() {
    let (data, ridge) = (dataset(900, 40), Ridge::new(Kernel::rbf(0.01)).tolerance(1e-4));
    let at = |threads| {
        solution(ridge.fit(&data, &Context::new().threads(threads).memory_limit(4_000_000)))
    };
    let alone = at(1);
    assert!(at(2) == alone && at(5) == alone);
}

#[test]
fn the_seed_moves_a_fit_only_within_its_tolerance() {
    let data = dataset(500, 8);
    let ridge = Ridge::new(Kernel::rbf(0.1)).solver(RidgeSolver::ConjugateGradient).tolerance(1e-8);
    let at = |seed| solution(ridge.clone().seed(seed).fit(&data, &context())).0;
    let (first, second) = (at(1), at(2));
    assert!(first == at(1) && first != second);
    // The tolerance, times a condition number below n.
    assert_close(&[first], &[second], 5e-6, "seeds");
}

#[test]
fn progress_is_reported_on_the_calling_thread() {
    let data = dataset(500, 3);
    for ridge in each_solver() {
        let listener = Arc::new(Listener::patient());
        ridge.fit(&data, &context().observer(listener.clone())).unwrap();
        let heard = listener.heard.lock().unwrap();
        assert!(heard.len() >= 2, "{ridge:?}");
        for (progress, thread) in heard.iter() {
            assert!((0.0..=1.0).contains(&progress.fraction), "{progress:?}");
            assert_eq!(*thread, thread::current().id());
        }
    }
}

#[test]
fn a_fit_stops_whenever_it_is_cancelled() {
    let data = dataset(200, 3);
    for ridge in each_solver() {
        for patience in 0.. {
            let listener = Arc::new(Listener::cancelling_after(patience));
            let result = ridge.fit(&data, &context().observer(listener.clone()));
            if listener.asked() <= patience {
                assert!(result.is_ok() && patience > 1, "{ridge:?}");
                break;
            }
            assert!(matches!(result, Err(Error::Cancelled)), "{ridge:?} after {patience}");
        }
    }
}

#[test]
fn a_cancelled_prediction_leaves_the_model_usable() {
    let (data, queries) = (dataset(800, 40), Form::Dense32.matrix(&Random(5).normals(400, 40)));
    let models = || {
        [
            Ridge::new(Kernel::rbf(0.01)).fit(&data, &context()),
            Neighbors::new(5).fit(&data, &context()),
        ]
        .map(Result::unwrap)
    };
    for (model, untouched) in models().iter().zip(&models()) {
        for patience in [0, 1] {
            let canceling = context().observer(Arc::new(Listener::cancelling_after(patience)));
            assert!(matches!(model.scores(&queries, &canceling), Err(Error::Cancelled)));
        }
        assert!(scores(model, &queries) == scores(untouched, &queries));
    }
}
