//! A classifier's classes and probabilities, from its scores.

use super::graph::Value;
use super::proto::Element;
use crate::data::Array;
use crate::error::Result;
use crate::model::fitted::{Machines, Method, pairs};
use crate::model::params::SvmTask;
use crate::solver::link::{KNOTS, Link};

/// The column of each row's class, and any probabilities.
pub type Decision<'g> = (Value<'g>, Option<Value<'g>>);

pub fn decide<'g>(method: &Method, scores: Value<'g>, classes: usize) -> Result<Decision<'g>> {
    let each = |scores| if classes == 2 { Value::join(&[scores * 0.0, scores]) } else { scores };
    let softmax = |logits| each(logits).apply("Softmax");
    Ok(match method {
        Method::Ridge { link, .. } => {
            (each(scores).argmax(), link.as_ref().map(|link| softmax(linked(link, scores))))
        }
        Method::Logistic(_) => (each(scores).argmax(), Some(softmax(scores))),
        Method::Svm(machines @ Machines { task: SvmTask::Classify, .. }) => {
            one_against_one(machines, scores, classes)?
        }
        Method::Svm(_) => (scores.with("GreaterOrEqual", 0.0).cast(Element::Integer), None),
        Method::Pca { .. } | Method::Nystroem | Method::Fourier { .. } => {
            unreachable!("a transformer has no classes")
        }
    })
}

/// The logits of ridge's scores.
pub fn linked<'g>(link: &Link, scores: Value<'g>) -> Value<'g> {
    let graph = scores.graph;
    let (low, high) = (graph.vector(&KNOTS[..KNOTS.len() - 1]), graph.vector(&KNOTS[1..]));
    let within = |values: Value<'g>| values.with("Max", low).with("Min", high);
    let runs = within(scores.unsqueeze(-1)) - within(graph.scalar(0.0));
    (runs * graph.vector(&link.slopes)).sum(-1).squeeze(-1)
}

fn one_against_one<'g>(
    machines: &Machines,
    scores: Value<'g>,
    classes: usize,
) -> Result<Decision<'g>> {
    let graph = scores.graph;
    graph.hold(classes * classes);
    let scores = if classes == 2 { scores.apply("Neg") } else { scores };
    // Entry (i, j) of a row's table is `first` of the pair if i < j, `second` if i > j, and else 0.
    let mut places = vec![classes * (classes - 1); classes * classes];
    for (at, (i, j)) in pairs(classes).enumerate() {
        (places[i * classes + j], places[j * classes + i]) = (at, at + classes * (classes - 1) / 2);
    }
    let places = graph.indices(places).reshape(&[classes as i64; 2]);
    let table = |first: Value<'g>, second: Value<'g>| {
        Value::join(&[first, second, first.slice(1, 0..1) * 0.0]).gather(1, places)
    };
    let wins = scores.with("Greater", 0.0).double();
    let mut votes = table(wins, 1.0 - wins).sum(2).squeeze(2);
    if machines.objective.break_ties {
        let margins = table(scores, scores.apply("Neg")).sum(2).squeeze(2);
        votes = votes + margins / (3.0 * (margins.apply("Abs") + 1.0));
    }
    let winner = votes.argmax();
    if machines.calibrations.is_empty() {
        return Ok((winner, None));
    }

    let calibrations = machines.calibrations.iter();
    let (negative, positive): (Vec<_>, Vec<_>) =
        calibrations.map(|own| (own.negative, own.positive)).unzip();
    let slopes = scores.with("Less", 0.0).choose(graph.vector(&negative), graph.vector(&positive));
    let first = 1.0 / (1.0 + (scores * slopes).apply("Neg").apply("Exp"));
    if classes == 2 {
        return Ok((winner, Some(most_probable(winner, Value::join(&[first, 1.0 - first]), 2))));
    }
    // The coupled probabilities minimize pᵀQp subject to Σp = 1, so they are a multiple of (Q + 11ᵀ)⁻¹1.
    let first = first.with("Max", 1e-9).with("Min", 1.0 - 1e-9);
    let (own, other) = (table(first, 1.0 - first), table(1.0 - first, first));
    let identity = graph.array(&Array::from_fn(classes, classes, |i, j| f64::from(i == j)));
    let matrix = identity * (other * other).sum(2) - own * other + 1.0;
    let ones = matrix.slice(2, 0..1) * 0.0 + 1.0;
    let shares = Value::join(&[matrix, ones]).solve(classes)?.squeeze(2).with("Max", 0.0);
    Ok((winner, Some(most_probable(winner, shares / shares.sum(1), classes))))
}

/// Averages the winner with the classes above it, and gives it a tiny margin over them.
fn most_probable<'g>(winner: Value<'g>, p: Value<'g>, classes: usize) -> Value<'g> {
    let (graph, is_winner, own) = (p.graph, winner.one_hot(classes), p.gather_each(winner));
    let [negated, _] = is_winner.choose(0.0, p).apply("Neg").least(graph.indices([classes - 1]));
    let sums = own - negated.with("CumSum", graph.integer(1));
    let level = (sums / graph.indices(2..=classes).double()).max(1).with("Max", own);
    is_winner.choose(level, p.with("Min", level - 1e-12).with("Max", 0.0))
}
