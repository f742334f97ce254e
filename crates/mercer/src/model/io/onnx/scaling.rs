//! A model's scaling and learned map.

use super::graph::Value;
use super::proto::Element;
use crate::data::{Array, LinearMap, Map, Precision, Preparation, Scale, Scaling};

/// The rows as the kernel takes them. Each step rounds to the `precision`, as the model's own does.
pub fn scaled<'g>(preparation: &Preparation, rows: Value<'g>, precision: Precision) -> Value<'g> {
    let (graph, width) = (rows.graph, preparation.output_columns());
    let round = |rows: Value<'g>| match precision {
        Precision::Single => rows.cast(Element::Float).double(),
        Precision::Double => rows,
    };
    let rows = round(by_column(&preparation.scaling, rows, width));
    round(match &preparation.linear_map {
        None => return rows,
        Some((LinearMap::Diagonal(factors), _)) => rows * graph.vector(factors),
        Some((LinearMap::Full(map), _)) => {
            rows.dot(graph.array(&Array::from_fn(width, width, |i, j| map[i][j])))
        }
    })
}

fn by_column<'g>(scaling: &Scaling, rows: Value<'g>, width: usize) -> Value<'g> {
    let graph = rows.graph;
    if scaling.method == Scale::None {
        return rows;
    }
    let unit = if scaling.method == Scale::Bytes { 255.0 } else { 1.0 };
    let (mut centers, mut deviations, mut curves) = (vec![0.0; width], vec![unit; width], vec![]);
    for (column, map) in &scaling.maps {
        let j = *column as usize;
        match map {
            Map::Affine { deviation: 0.0, .. } => deviations[j] = f64::INFINITY,
            Map::Affine { center, deviation } => {
                (centers[j], deviations[j]) = (*center, *deviation)
            }
            Map::Knots { points, offset } => curves.push((j, &points[..], *offset)),
        }
    }
    let rows = (rows - graph.vector(&centers)) / graph.vector(&deviations);
    if curves.is_empty() {
        return rows;
    }
    let mut sources = Vec::from_iter(0..width);
    curves.iter().enumerate().for_each(|(at, own)| sources[own.0] = width + at);
    Value::join(&[rows, interpolated(rows, &curves)]).gather(1, graph.indices(sources))
}

/// A column, the points that straight lines join, and what is subtracted from the result.
type Curve<'a> = (usize, &'a [(f64, f64)], f64);

/// The value of each curve, which is constant beyond its ends.
fn interpolated<'g>(rows: Value<'g>, curves: &[Curve]) -> Value<'g> {
    let graph = rows.graph;
    let x = rows.gather(1, graph.indices(curves.iter().map(|own| own.0)));
    let size = curves.iter().map(|own| own.1.len()).max().unwrap_or(1).next_power_of_two();
    // Each curve fills its share of a table with copies of its last point.
    let table = |entry: fn((f64, f64), (f64, f64)) -> f64| {
        let entries = curves.iter().flat_map(|&(_, points, _)| {
            let point = move |at: usize| points[at.min(points.len() - 1)];
            (0..size).map(move |at| entry(point(at), point(at + 1)))
        });
        graph.vector(&Vec::from_iter(entries))
    };
    let knots = table(|start, _| start.0);
    // A binary search finds the last knot that is not beyond x.
    let mut at = graph.indices((0..curves.len()).map(|curve| curve * size));
    let x = x.with("Max", knots.gather(0, at));
    for power in (0..size.ilog2()).rev() {
        let next = at + graph.integer(1 << power);
        at = knots.gather(0, next).with("LessOrEqual", x).choose(next, at);
    }
    let run = table(|start, end| if end.0 > start.0 { end.0 - start.0 } else { f64::INFINITY });
    let (base, rise) = (table(|start, _| start.1), table(|start, end| end.1 - start.1));
    let [knot, run, base, rise] = [knots, run, base, rise].map(|own| own.gather(0, at));
    base + rise * ((x - knot) / run) - graph.vector(&Vec::from_iter(curves.iter().map(|own| own.2)))
}
