//! The mean of a Gaussian process.

use super::expansion::{self, computed};
use super::graph::Value;
use super::kernel::Pairs;
use crate::context::Context;
use crate::data::Array;
use crate::error::Result;
use crate::model::fitted::{FittedProcess, process_engine};

/// Noise so large that a row has no weight.
const ABSENT: f64 = 1e150;

pub fn means<'g>(process: &FittedProcess, x: Value<'g>, context: &Context) -> Result<Value<'g>> {
    let (graph, trend, data) = (x.graph, &process.mean.trend, &process.data);
    let means = match process.is_local() {
        true => local(process, x, context)? * graph.vector(&data.scales) + graph.vector(&trend[0]),
        false => expansion::scores(&process.expansion, x)?,
    };
    if trend.rows() == 1 {
        return Ok(means);
    }
    let slopes = graph.array(&trend.select(&Vec::from_iter(1..trend.rows())));
    Ok(means + (x - graph.vector(&data.rows.select(&[0]).to_vec())).dot(slopes))
}

/// The regression of each query on its neighbors in every level of a random order of the rows.
fn local<'g>(process: &FittedProcess, x: Value<'g>, context: &Context) -> Result<Value<'g>> {
    let (graph, tree) = (x.graph, computed(&process.expansion.formula)?);
    let posterior = process.posterior(&process_engine(context)?, context)?;
    let (local, rows) = (posterior.local(), &process.data.rows);
    let (z, features) = (graph.columns(&rows.select(&local.order))?, rows.columns());
    let metric = graph.vector(&local.metric);
    let (queries, points) = (x * metric, z * metric.unsqueeze(1));
    let noise = graph.vector(&Vec::from_iter(local.order.iter().map(|&i| local.vecchia.noise[i])));

    let (mut neighbors, mut noises, mut size) = (Vec::new(), Vec::new(), 0);
    for (level, &count) in local.levels.iter().zip(&local.counts) {
        let z = points.slice(1, 0..level.rows);
        let [_, mut found] =
            Pairs { x: queries, z, features, count: level.rows, stored: None }.nearest(level.count);
        let mut added = graph.scalar(0.0);
        if !neighbors.is_empty() {
            // The rows that a finer level gave go last, and count for nothing if they are taken.
            let matches = found.unsqueeze(2).with("Equal", Value::join(&neighbors).unsqueeze(1));
            let [is_known, places] =
                matches.double().max(2).squeeze(2).least(graph.indices([count]));
            (found, added) = (found.gather_each(places), is_known * ABSENT);
        }
        neighbors.push(found);
        noises.push(noise.gather(0, found) + added);
        size += count;
    }
    let neighbors = Value::join(&neighbors);
    let with_query = Pairs { x, z, features, count: size, stored: None }.at(neighbors, size);
    let (own, others) = (with_query.z.transpose(&[0, 2, 1]), with_query.z.unsqueeze(1));
    let among = Pairs { x: own, z: others, count: size * size, ..with_query }.kernel(tree);
    let diagonal = graph.indices(0..size).unsqueeze(1).one_hot(size).double();
    let covariance = among + diagonal * Value::join(&noises).unsqueeze(1);
    let weights = Value::join(&[covariance, with_query.kernel(tree).unsqueeze(2)]).solve(size)?;
    let residuals = Array::from_fn(rows.rows(), process.data.scales.len(), |i, j| {
        posterior.residual(local.order[i], j)
    });
    Ok((weights * graph.array(&residuals).gather(0, neighbors)).sum(1).squeeze(1))
}
