//! The training rows behind a Gaussian process's mean. The intercept is the trend at the query.

use super::rows::{ExplainOptions, Explanation, least};
use crate::context::Context;
use crate::data::Matrix;
use crate::error::Result;
use crate::kernel::Formula;
use crate::model::fitted::{FittedProcess, Model, process_engine};

impl Model {
    pub(super) fn explain_process(
        &self,
        process: &FittedProcess,
        rows: &Matrix,
        options: ExplainOptions,
        context: &Context,
    ) -> Result<Vec<Explanation>> {
        let mut all = match process.is_local() {
            true => by_neighbors(process, rows, options, context)?,
            false => self.explain_expansion(None, &process.expansion, rows, options, context)?,
        };
        for (i, why) in all.iter_mut().enumerate() {
            let drift = process.drift(rows.row(i), why.score);
            (why.value, why.intercept) = (why.value + drift, why.intercept + drift);
        }
        Ok(all)
    }
}

fn by_neighbors(
    process: &FittedProcess,
    rows: &Matrix,
    options: ExplainOptions,
    context: &Context,
) -> Result<Vec<Explanation>> {
    let (data, score, engine) =
        (process.data(), options.score.unwrap_or(0), process_engine(context)?);
    options.check(data.scales.len())?;
    process.expansion.formula.check_rows(rows)?;
    let Formula::Computed(kernel) = &process.expansion.formula else {
        unreachable!("neighbors need the rows")
    };
    let budget = options.reserve(rows, 1000, context)?;
    let terms =
        process.posterior(&engine, context)?.local_terms(engine.host(), rows, score, budget)?;
    let explain = |(i, terms): (usize, Vec<(usize, f64)>)| {
        let similarity = |at: usize| kernel.value(rows.row(i), data.rows.row(terms[at].0));
        let rank =
            |at: usize| (at, if options.nearest { -similarity(at) } else { -terms[at].1.abs() });
        let (listed, intercept) =
            (least((0..terms.len()).map(rank), options.top), process.expansion.intercepts()[score]);
        Explanation {
            score,
            intercept,
            value: intercept + data.scales[score] * terms.iter().map(|term| term.1).sum::<f64>(),
            contributions: listed.iter().map(|&at| data.scales[score] * terms[at].1).collect(),
            rows: listed.iter().map(|&at| data.numbers[terms[at].0]).collect(),
            targets: listed.iter().map(|&at| data.targets[terms[at].0][score]).collect(),
            similarities: listed.iter().copied().map(similarity).collect(),
            ..Explanation::default()
        }
    };
    Ok(terms.into_iter().enumerate().map(explain).collect())
}
