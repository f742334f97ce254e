//! The mean target, or the shares of the vote, of the nearest rows.

use super::expansion::computed;
use super::graph::Value;
use super::kernel::{Pairs, log_value};
use super::proto::Element;
use super::search::ordered_sum;
use crate::data::Array;
use crate::error::{Error, Result, ensure};
use crate::kernel::{Atom, Statistic};
use crate::model::fitted::{FittedNeighbors, StoredTargets, mahalanobis_factor};
use crate::model::params::{Metric, Weighting};

pub fn scores<'g>(model: &FittedNeighbors, classes: usize, x: Value<'g>) -> Result<Value<'g>> {
    let (graph, rows, wanted) = (x.graph, model.rows(), model.params.count);
    ensure!(
        !matches!(model.targets, StoredTargets::Nothing),
        "a neighbor search with no targets cannot be exported to ONNX"
    );
    let count = model.needed.ok_or_else(|| {
        Error::Invalid(format!("{wanted} neighbors were asked for, but there are fewer rows"))
    })?;
    let (z, features) = (graph.columns(rows)?, rows.columns());
    let pairs = Pairs { x, z, features, count: rows.rows(), stored: None };
    let [distances, found] = nearest(&model.params.metric, pairs, count)?;

    let mut votes = match &model.weights {
        None => found.double() * 0.0 + 1.0,
        Some(weights) => {
            let own = graph.vector(weights).gather(0, found);
            let before = own.call("CumSum", &[graph.integer(1)], &[("exclusive", 1)]);
            own.with("Min", (wanted as f64 - before).with("Max", 0.0))
        }
    };
    match &model.params.weighting {
        Weighting::Uniform => {}
        Weighting::Distance => {
            let first = distances.slice(1, 0..1);
            votes = votes * distances.with("Equal", first).choose(1.0, first / distances);
        }
        Weighting::Kernel(kernel) => {
            let formula = kernel.formula(features)?;
            let (_, atom) = computed(&formula)?.single().ok_or_else(|| {
                let cause = "neighbors weighted by a sum or product of kernels";
                Error::Invalid(format!("{cause} cannot be exported to ONNX"))
            })?;
            let logs = log_value(atom.profile, pairs.at(found, count).statistic(atom));
            let logs = votes.with("Greater", 0.0).choose(logs, f64::NEG_INFINITY);
            let top = logs.max(1);
            votes = votes * top.with("Greater", f64::MIN).choose((logs - top).apply("Exp"), 1.0);
        }
    }
    let (targets, columns) = match &model.targets {
        StoredTargets::Values(values) => (graph.array(values).gather(0, found), values.columns()),
        StoredTargets::Classes(labels) => {
            let labels = graph.indices(labels.iter().copied()).gather(0, found);
            (labels.unsqueeze(-1).one_hot(classes).double(), classes)
        }
        StoredTargets::Nothing => unreachable!("it was refused above"),
    };
    graph.hold(count * columns);
    Ok(votes.unsqueeze(1).dot(targets).squeeze(1) / votes.sum(1))
}

/// The distances of each query's `count` nearest rows, and their positions.
fn nearest<'g>(metric: &Metric, pairs: Pairs<'g, '_>, count: usize) -> Result<[Value<'g>; 2]> {
    let (Pairs { x, z, features, .. }, graph) = (pairs, pairs.x.graph);
    graph.hold(pairs.count);
    // A metric that is Euclidean once `map` has been applied to the rows of a matrix.
    let euclidean = |map: &dyn Fn(Value<'g>) -> Value<'g>, features: usize| {
        let z = map(z.transpose(&[1, 0])).transpose(&[1, 0]);
        let [squares, found] = Pairs { x: map(x), z, features, ..pairs }.nearest(count);
        [squares.apply("Sqrt"), found]
    };
    let (gaps, size) = (|| pairs.differences().apply("Abs"), features as f64);
    let total = |terms: Value<'g>| terms.sum(1).squeeze(1);
    let is_set = |values: Value<'g>| values.with("Equal", 0.0).apply("Not").double();
    let sizes = || x.apply("Abs").unsqueeze(-1) + z.apply("Abs");
    // A metric of the number of features that are true in one row only, and in both.
    let boolean = |distance: &dyn Fn(Value<'g>, Value<'g>) -> Value<'g>| {
        let (x, z) = (is_set(x), is_set(z));
        let shared = x.dot(z);
        distance(x.sum(1) + z.sum(0) - shared - shared, shared)
    };
    let distances = match *metric {
        Metric::Euclidean | Metric::Minkowski(2.0) => return Ok(euclidean(&|own| own, features)),
        Metric::SquaredEuclidean => return Ok(pairs.nearest(count)),
        Metric::Mahalanobis(ref matrix) => {
            let lower = mahalanobis_factor(matrix, features)?;
            let entry = |i: usize, j: usize| if i >= j { lower[i][j] } else { 0.0 };
            let lower = graph.array(&Array::from_fn(features, features, entry));
            let origin = z.slice(1, 0..1).transpose(&[1, 0]);
            return Ok(euclidean(&|rows| (rows - origin).dot(lower), features));
        }
        Metric::Haversine => {
            let [chords, found] = euclidean(&on_the_sphere, 3);
            // Runtimes have `Asin` only for floats. The weights of the neighbors need no more.
            let sines = (chords / 2.0).with("Min", 1.0).cast(Element::Float);
            return Ok([sines.apply("Asin").double() * 2.0, found]);
        }
        Metric::Manhattan | Metric::Minkowski(1.0) => ordered_sum(gaps(), features),
        Metric::Chebyshev => gaps().max(1).squeeze(1),
        Metric::Minkowski(p) => {
            let gaps = gaps();
            let top = gaps.max(1);
            top.squeeze(1) * total(gaps.ratio(top).with("Pow", p)).with("Pow", p.recip())
        }
        Metric::Cosine => {
            (1.0 - pairs.statistic(&Atom::bare(Statistic::Cosine, None))).with("Max", 0.0)
        }
        Metric::Hamming => total(is_set(pairs.differences())) / size,
        Metric::Canberra => total(gaps().ratio(sizes())),
        Metric::BrayCurtis => total(gaps()).ratio(total(sizes())),
        Metric::Jaccard => boolean(&|one, both| one.ratio(one + both)),
        Metric::Dice => boolean(&|one, both| one.ratio(one + both + both)),
        Metric::RogersTanimoto => boolean(&|one, _| 2.0 * one / (size + one)),
        Metric::RussellRao => boolean(&|_, both| (size - both) / size),
        Metric::SokalSneath => boolean(&|one, both| one.ratio(one + 0.5 * both)),
        Metric::Kernel(_) | Metric::Precomputed => {
            let cause = "a kernel's distance, or a precomputed or callable metric,";
            return Err(Error::Invalid(format!("{cause} cannot be exported to ONNX")));
        }
    };
    Ok(distances.least(graph.indices([count])))
}

/// The unit vectors of latitudes and longitudes.
fn on_the_sphere(rows: Value) -> Value {
    let [latitude, longitude] = [0, 1].map(|j| rows.slice(1, j..j + 1));
    let radius = latitude.cos();
    Value::join(&[radius * longitude.cos(), radius * longitude.apply("Sin"), latitude.apply("Sin")])
}
