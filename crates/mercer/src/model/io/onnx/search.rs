//! The exact search for the nearest rows. It rounds as the engine does, so that the same rows tie.

use super::graph::Value;
use super::kernel::Pairs;
use super::proto::Element;

/// The engine adds feature j into lane j mod this, and then adds the lanes by halves.
const LANES: usize = 16;
/// Up to this many differences for each query, a screening would save nothing.
const MAX_DIRECT: usize = 1 << 12;

/// The sums over the features of terms with shape (rows, d, m), in the engine's order.
pub fn ordered_sum(terms: Value, features: usize) -> Value {
    let mut lanes = features.next_power_of_two().min(LANES);
    let padded = features.next_multiple_of(lanes);
    let mut sums = terms;
    if padded > features {
        sums = sums.with("Pad", terms.graph.indices([0, 0, 0, 0, padded - features, 0]));
    }
    if padded > lanes {
        sums = sums.reshape(&[0, (padded / lanes) as i64, lanes as i64, -1]).sum(1).squeeze(1);
    }
    while lanes > 1 {
        lanes /= 2;
        sums = sums.slice(1, 0..lanes) + sums.slice(1, lanes..2 * lanes);
    }
    sums.squeeze(1)
}

impl<'g> Pairs<'g, '_> {
    /// The same queries, each against the columns at its own `count` positions.
    pub fn at(self, positions: Value<'g>, count: usize) -> Self {
        Self { z: self.z.gather(1, positions).transpose(&[1, 0, 2]), count, stored: None, ..self }
    }

    fn squared_distances(self) -> Value<'g> {
        let differences = self.differences();
        ordered_sum(differences * differences, self.features)
    }

    /// The squared Euclidean distances of each query's `count` nearest columns, and their positions.
    pub fn nearest(self, count: usize) -> [Value<'g>; 2] {
        let (graph, wanted) = (self.x.graph, self.x.graph.indices([count]));
        if self.count * self.features <= MAX_DIRECT {
            return self.squared_distances().least(wanted);
        }
        // A matrix product bounds each distance from both sides. Only the columns that could be among
        // the nearest then get exact distances.
        graph.hold(self.count);
        let mean = self.z.sum(1) / self.count as f64;
        let (x, z) = (self.x - mean.transpose(&[1, 0]), self.z - mean);
        let (xx, zz) = ((x * x).sum(1), (z * z).sum(0));
        let rounding = 4.0 * (self.features + 4) as f64 * f64::EPSILON;
        let lower = x.dot(z * -2.0) + zz * (1.0 - rounding);
        let [bounds, _] = (lower + zz * (2.0 * rounding)).least(wanted);
        let is_candidate = lower.with("LessOrEqual", bounds.max(1) + xx * (2.0 * rounding));
        let most = is_candidate.cast(Element::Integer).sum(1).max(0).squeeze(0).with("Max", wanted);
        let [candidates, _] = lower.least(most)[1].least(most);
        let [squares, places] = self.at(candidates, 2 * count).squared_distances().least(wanted);
        [squares, candidates.gather_each(places)]
    }
}
