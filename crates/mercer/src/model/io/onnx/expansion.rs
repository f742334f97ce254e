//! The scores of a kernel expansion.

use super::graph::{Value, check_size};
use super::kernel::Pairs;
use crate::data::{Array, Moments, Row};
use crate::error::{Error, Result};
use crate::kernel::{Atom, FeatureMap, Formula, Tree};
use crate::model::fitted::{Expansion, StoredTargets, pair_column, pairs};

/// The share of the targets' spread that rounding in the kernel's values may add to a score.
const TOLERANCE: f64 = 1e-7;

pub fn computed(formula: &Formula) -> Result<&Tree<Atom>> {
    match formula {
        Formula::Computed(tree) => Ok(tree),
        Formula::Precomputed => Err(Error::Invalid(
            "a precomputed or callable kernel cannot be exported to ONNX".into(),
        )),
    }
}

pub fn scores<'g>(expansion: &Expansion, x: Value<'g>) -> Result<Value<'g>> {
    let (graph, tree, rows) = (x.graph, computed(&expansion.formula)?, expansion.rows());
    let (intercepts, features) = (graph.vector(expansion.intercepts()), rows.columns());
    graph.hold(features.max(2 * expansion.intercepts().len()));
    let transposed = |weights: &Array| graph.array(weights).transpose(&[1, 0]);
    if expansion.formula.linear().is_some() {
        check_size(features.saturating_mul(8 * expansion.intercepts().len()))?;
    }
    if let Some(weights) = expansion.linear_weights() {
        return Ok(x.dot(transposed(&weights)) + intercepts);
    }
    let is_polynomial = tree.leaves().iter().all(|atom| !atom.statistic.normalizes_rows());
    if let Some(weights) = expansion.primal().filter(|_| is_polynomial) {
        let map = FeatureMap::new(tree, features)?;
        return Ok(monomials(&map, features, x).dot(transposed(weights)) + intercepts);
    }
    if rows.rows() == 0 {
        return Ok(x.slice(1, 0..1) * 0.0 + intercepts);
    }
    let tolerance = TOLERANCE / (tree.evaluate(&|_| 1.0) * cancellation(expansion)).max(1.0);
    let (z, stored) = (graph.columns(rows)?, Some((rows, tolerance)));
    let values = Pairs { x, z, features, count: rows.rows(), stored }.kernel(tree);
    let (coefficients, sizes) = (expansion.coefficients(), expansion.class_sizes());
    if sizes.len() <= 2 {
        return Ok(values.dot(graph.array(coefficients)) + intercepts);
    }

    // Each class's rows have a coefficient against every other class.
    let (mut end, others) = (0, sizes.len() - 1);
    let sums = |&size: &usize| {
        let run = end..end + size;
        end += size;
        if size == 0 {
            return values.slice(1, 0..1) * graph.vector(&vec![0.0; others]);
        }
        values.slice(1, run.clone()).dot(graph.array(&coefficients.select(&Vec::from_iter(run))))
    };
    let sums = Value::join(&Vec::from_iter(sizes.iter().map(sums)));
    let side = |column: &dyn Fn((usize, usize)) -> usize| {
        sums.gather(1, graph.indices(pairs(sizes.len()).map(column)))
    };
    let place = |own: usize, other: usize| own * others + pair_column(own, other);
    Ok(side(&|(i, j)| place(i, j)) + side(&|(i, j)| place(j, i)) + intercepts)
}

/// The greatest ratio of a score's coefficients' norm to its targets' spread.
fn cancellation(expansion: &Expansion) -> f64 {
    let a = expansion.coefficients();
    let ratio = |j: usize| {
        let spread = match &expansion.targets {
            StoredTargets::Values(y) => {
                Moments::of((0..y.rows()).map(|i| (y[i][j], 1.0))).deviation
            }
            StoredTargets::Classes(_) | StoredTargets::Nothing => 1.0,
        };
        (0..a.rows()).map(|i| a[i][j]).fold(0.0, f64::hypot) / spread
    };
    (0..a.columns()).map(ratio).fold(0.0, f64::max)
}

/// A polynomial kernel's φ(x). Its weights are accurate where the sum over the rows would cancel.
fn monomials<'g>(map: &FeatureMap, features: usize, x: Value<'g>) -> Value<'g> {
    let graph = x.graph;
    graph.hold(map.size());
    // Doubling a feature multiplies each monomial by 2 to the power that the feature has in it.
    let mut probe = vec![1.0; features];
    let (scales, mut factors) = (map.apply(Row::dense(&probe)), vec![Vec::new(); map.size()]);
    for j in 0..features {
        probe[j] = 2.0;
        for (at, doubled) in map.apply(Row::dense(&probe)).into_iter().enumerate() {
            factors[at].extend(vec![j; (doubled / scales[at]).log2().round() as usize]);
        }
        probe[j] = 1.0;
    }
    let with_one = Value::join(&[x, x.slice(1, 0..1) * 0.0 + 1.0]);
    let factor = |slot: usize| {
        let columns = factors.iter().map(|own| own.get(slot).copied().unwrap_or(features));
        with_one.gather(1, graph.indices(columns))
    };
    let degree = factors.iter().map(Vec::len).fold(1, usize::max);
    (0..degree).map(factor).fold(graph.vector(&scales), |product, factor| product * factor)
}
