//! Rows that come in batches, against the same rows in memory.

use std::cell::Cell;

use mercer::{Dataset, Gamma, Kernel, Labels, Logistic, Model, Result, Ridge, Stream};

use crate::support::data::{Form, Grid, Random};
use crate::support::{assert_close, assert_refused};
use crate::{context, scores};

/// Gives its batches, and after `passes` passes leaves out the last.
struct Batches {
    batches: Vec<Dataset<'static>>,
    passes: Cell<usize>,
}

impl Stream for Batches {
    fn for_each_batch(
        &self,
        _: usize,
        visit: &mut dyn FnMut(&Dataset) -> Result<()>,
    ) -> Result<()> {
        let short = self.passes.replace(self.passes.get().saturating_sub(1)) == 0;
        self.batches[..self.batches.len() - usize::from(short)].iter().try_for_each(visit)
    }
}

/// Rows sorted by class, so that no batch has every class, with a run of weightless ones.
fn sample() -> (Grid, Dataset<'static>, Batches) {
    let mut x = Random(1).lattice(300, 4);
    x.sort_by(|a, b| b[0].total_cmp(&a[0]));
    let labels = Vec::from_iter((0..300).map(|row| ["pear", "fig", "apple"][row / 100]));
    let weight = |row: usize| if (40..50).contains(&row) { 0.0 } else { (row % 3) as f64 };
    let weights = Vec::from_iter((0..300).map(weight));
    let part = |(rows, form): (std::ops::Range<usize>, Form)| {
        let matrix = form.matrix(&x[rows.clone()]);
        let data = Dataset::new(matrix.clone(), Labels::from_texts(&labels[rows.clone()])).unwrap();
        data.weighted(&weights[rows]).or_else(|_| Dataset::unlabeled(matrix)).unwrap()
    };
    let cuts = [0..40, 40..50, 50..51, 51..170, 170..300];
    let batches = cuts.into_iter().zip(Form::ALL.into_iter().cycle()).map(part).collect();
    let whole = part((0..300, Form::Dense64));
    (x, whole, Batches { batches, passes: usize::MAX.into() })
}

#[test]
fn a_stream_gives_the_model_that_the_same_rows_give_in_memory() {
    let ((x, whole, stream), context) = (sample(), context());
    let ridge = Ridge::new(Kernel::rbf(Gamma::Scale)).alpha(0.1).centers(40);
    let logistic = Logistic::new(Kernel::rbf(Gamma::Scale)).c(10.0).centers(40);
    for pair in [
        [ridge.fit(&whole, &context), ridge.fit_stream(&stream, &context)],
        [logistic.fit(&whole, &context), logistic.fit_stream(&stream, &context)],
    ] {
        let [held, streamed] = pair.map(Result::unwrap);
        assert!(streamed.report().converged, "{:?}", streamed.report());
        let facts = |model: &Model| {
            (
                model.classes().cloned(),
                model.training_rows(),
                model.expansion().unwrap().support().to_vec(),
            )
        };
        assert_eq!(facts(&streamed), facts(&held));
        let rows = Form::Dense64.matrix(&x);
        assert_close(&scores(&streamed, &rows), &scores(&held, &rows), 1e-7, held.kind());
    }
}

#[test]
fn streams_that_cannot_be_fitted_are_refused() {
    let ((_, _, mut stream), context) = (sample(), context());
    let ridge = Ridge::new(Kernel::rbf(1.0));
    assert_refused(ridge.fit_stream(&stream, &context), "a number of centers");
    let ridge = ridge.centers(20);
    for passes in [1, 3] {
        stream.passes.set(passes);
        assert_refused(ridge.fit_stream(&stream, &context), "the rows changed");
    }
    stream.passes.set(usize::MAX);
    stream.batches.push(Form::Dense64.dataset(&[vec![1.0]], &[vec![1.0]]));
    assert_refused(ridge.fit_stream(&stream, &context), "4 features, and others 1");
    stream.batches.clear();
    assert_refused(ridge.fit_stream(&stream, &context), "no rows");
}
