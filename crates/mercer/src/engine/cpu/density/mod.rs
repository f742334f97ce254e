//! Sums of a density kernel over weighted points, to a tolerance for each query.
//!
//! A query first sums its nearest leaf, which gives a lower bound on its total. It then walks the
//! tree. Where a node's box bounds the kernel tightly enough, the node counts at the middle of those
//! bounds, and spends a share of the tolerance in proportion to its weight. Each sum is kept relative
//! to its largest term, so its logarithm is right even where every term underflows.

mod tree;
mod window;

use fearless_simd::Level;

pub use self::tree::DensityTree;

use self::tree::{LEAF_SIZE, RUN};
use self::window::Window;
use super::Cpu;
use super::lanes::{LANES, lane_sum};
use super::tile::{TILE, apply_profile};
use crate::engine::Rows;
use crate::error::Result;
use crate::kernel::{DensityKernel, PointMetric, Profile, dispatch};

/// The queries that walk the tree together, so that they share each load of a leaf.
const GROUP: usize = 16;

/// What is summed, and how accurately.
#[derive(Clone, Copy)]
pub struct DensitySum {
    pub kernel: DensityKernel,
    pub bandwidth: f64,
    pub metric: PointMetric,
    /// Each sum's error is at most `rtol` times the sum, plus the exponential of `log_atol`.
    pub rtol: f64,
    pub log_atol: f64,
    /// Whether the queries are rows of the tree's own matrix, each of which leaves itself out.
    pub leaves_out: bool,
}

/// One query, whose total so far is `sum`·exp(−`shift`).
struct Query<'a> {
    point: &'a [f64],
    /// The position of the point that it leaves out.
    own: Option<usize>,
    /// The first position of the leaf that it starts from.
    home: usize,
    sum: f64,
    shift: f64,
    /// The absolute tolerance, in the units of `sum`.
    atol: f64,
}

struct Walk<'a> {
    tree: &'a DensityTree,
    task: DensitySum,
    window: Window,
    level: Level,
    values: [[f64; TILE]; 1],
}

impl DensityTree {
    /// For each query, the logarithm of Σ wᵢk(distance/bandwidth).
    pub fn log_sums(&self, cpu: &Cpu, task: DensitySum, queries: &Rows) -> Result<Vec<f64>> {
        // The running total is itself only within the tolerance.
        let task =
            DensitySum { rtol: (task.rtol / (1.0 + task.rtol)).max(f64::EPSILON / 2.0), ..task };
        let (window, features) = (Window::new(task.kernel, task.bandwidth), self.features);
        let walk = || Walk { tree: self, task, window, level: cpu.level, values: [[0.0; TILE]] };
        let mut logs = vec![0.0; queries.len()];
        let cost = (queries.len() * self.positions.len()) as f64 * (40 + 4 * features) as f64;
        cpu.workers.run(cost, |scope| {
            scope.for_each(logs.chunks_mut(GROUP).enumerate(), walk, |walk, (group, logs)| {
                let mut points = vec![0.0; logs.len() * features];
                let mut members = Vec::with_capacity(GROUP);
                for (at, point) in (group * GROUP..).zip(points.chunks_exact_mut(features)) {
                    queries.row(at).for_each(|j, value| point[j] = value);
                    let own = task.leaves_out.then(|| self.positions[queries.number(at)]);
                    members.push(walk.start(point, own));
                }
                walk.visit(0, &mut members, (1 << logs.len()) - 1, &|| scope.is_cancelled());
                logs.iter_mut().zip(members).for_each(|(log, own)| *log = own.sum.ln() - own.shift);
            });
        })?;
        Ok(logs)
    }
}

impl Walk<'_> {
    /// A query that has summed the leaf that it is in or nearest to.
    fn start<'q>(&mut self, point: &'q [f64], own: Option<usize>) -> Query<'q> {
        let (nodes, mut node) = (&self.tree.nodes, 0);
        while let Some(second) = nodes[node].second_child {
            let is_second = match own {
                Some(own) => own >= nodes[second].points.start,
                None => self.squares_to(second, point)[0] < self.squares_to(node + 1, point)[0],
            };
            node = if is_second { second } else { node + 1 };
        }
        let shift = if self.task.kernel.is_compact() { 0.0 } else { f64::MAX };
        let (home, atol) = (nodes[node].points.start, (self.task.log_atol + shift).exp());
        let mut query = Query { point, own, home, sum: 0.0, shift, atol };
        self.add_leaf(node, &mut query);
        query
    }

    /// Adds a node to the totals of the queries whose bits are set in `active`.
    fn visit(
        &mut self,
        node: usize,
        queries: &mut [Query],
        mut active: u32,
        is_cancelled: &dyn Fn() -> bool,
    ) {
        let (points, second_child) =
            (&self.tree.nodes[node].points, self.tree.nodes[node].second_child);
        for (at, query) in queries.iter_mut().enumerate() {
            if active >> at & 1 == 0 {
                continue;
            }
            let is_home = points.contains(&query.home);
            if !is_home && self.add_by_bounds(node, query) {
                active &= !(1 << at);
            } else if !is_home && second_child.is_none() {
                self.add_leaf(node, query);
            }
        }
        if let Some(second) = second_child.filter(|_| active != 0 && !is_cancelled()) {
            self.visit(node + 1, queries, active, is_cancelled);
            self.visit(second, queries, active, is_cancelled);
        }
    }

    /// The least and the greatest squared distance from a point to a node's box.
    fn squares_to(&self, node: usize, point: &[f64]) -> [f64; 2] {
        if !self.task.metric.is_monotone() {
            return [0.0, f64::INFINITY];
        }
        let extremes = point.iter().zip(self.tree.sides(node)).map(|(&x, &[low, high])| {
            (x, [x.max(low).min(high), if x - low > high - x { low } else { high }])
        });
        self.task.metric.squares(extremes, self.window.unit)
    }

    /// Adds the whole node at once, and says so, if its bounds are within the tolerance.
    fn add_by_bounds(&self, node: usize, query: &mut Query) -> bool {
        let mut bounds = self.squares_to(node, query.point);
        self.window.apply(&mut bounds);
        if !self.task.kernel.is_compact() {
            bounds = bounds.map(|exponent| (query.shift - exponent).exp());
        }
        let ([high, low], weight) = (bounds, self.tree.nodes[node].weight);
        let allowed = self.task.rtol * (query.sum + weight * low) + query.atol;
        let is_enough =
            high.is_finite() && 0.5 * (high - low) * self.tree.nodes[0].weight <= allowed;
        if is_enough {
            query.sum += 0.5 * (high + low) * weight;
        }
        is_enough
    }

    fn add_leaf(&mut self, node: usize, query: &mut Query) {
        let Self { tree, task, window, level, values } = self;
        let points = &tree.nodes[node].points;
        let width = points.len().next_multiple_of(RUN).min(LEAF_SIZE);
        let own = query.own.filter(|own| points.contains(own)).map(|own| own - points.start);
        let row = &mut values[0][..width];
        let least = dispatch!(*level, _ => {
            let runs = tree.runs(node).chunks_exact(tree.features);
            for (run, squares) in runs.zip(row.as_chunks_mut::<RUN>().0) {
                let features = query.point.iter().copied().zip(run.iter().copied());
                *squares = task.metric.squares(features, window.unit);
            }
            row[points.len()..].fill(f64::INFINITY);
            own.into_iter().for_each(|own| row[own] = f64::INFINITY);
            window.apply(row);
            least_of(row)
        });
        if !task.kernel.is_compact() {
            if least < query.shift {
                (query.sum, query.shift) = (query.sum * (least - query.shift).exp(), least);
                query.atol = (task.log_atol + least).exp();
            }
            row.iter_mut().for_each(|exponent| *exponent -= query.shift);
            apply_profile(*level, Profile::Decay { gamma: 1.0 }, values, width);
        }
        let (row, weights) = (&values[0][..width], &tree.weights[points.start..][..width]);
        query.sum += dispatch!(*level, _ => lane_sum(width, |at| row[at] * weights[at]));
    }
}

#[inline(always)]
fn least_of(values: &[f64]) -> f64 {
    let mut least = [f64::INFINITY; LANES];
    for chunk in values.as_chunks::<LANES>().0 {
        for at in 0..LANES {
            least[at] = if chunk[at] < least[at] { chunk[at] } else { least[at] };
        }
    }
    least.into_iter().fold(f64::INFINITY, f64::min)
}
