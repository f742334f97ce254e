//! A k-d tree of weighted points, whose leaves are laid out for vector loops.

use std::ops::Range;

use crate::data::Matrix;
use crate::engine::cpu::Cpu;
use crate::error::Result;

/// The points whose distances are computed together.
pub const RUN: usize = 32;
/// The most points in a leaf. Bounding a node costs about as much as summing this many.
pub const LEAF_SIZE: usize = 4 * RUN;

pub struct DensityTree {
    pub(super) features: usize,
    /// For each run of points, each feature's values.
    runs: Vec<[f64; RUN]>,
    /// The points' weights, with zeros up to the end of the last run.
    pub(super) weights: Vec<f64>,
    /// Each row's position among the points.
    pub(super) positions: Vec<usize>,
    /// Each node comes just before its first child.
    pub(super) nodes: Vec<Node>,
    /// For each node, the least and the greatest value of each feature.
    boxes: Vec<[f64; 2]>,
}

pub struct Node {
    /// It starts at a multiple of [`RUN`].
    pub points: Range<usize>,
    pub weight: f64,
    pub second_child: Option<usize>,
}

impl DensityTree {
    /// The memory that it takes to build and hold the tree of these rows.
    pub fn bytes(rows: &Matrix) -> f64 {
        (rows.rows() + RUN) as f64 * (18.0 * rows.columns() as f64 + 32.0)
    }

    pub fn new(cpu: &Cpu, rows: &Matrix, weights: &[f64]) -> Result<Self> {
        let (count, features, values) = (rows.rows(), rows.columns(), rows.to_vec::<f64>());
        let (runs, positions, nodes, boxes) = Default::default();
        let mut tree = Self { features, runs, weights: Vec::new(), positions, nodes, boxes };
        let mut order = Vec::from_iter(0..count);
        tree.split(cpu, (&values, weights), &mut order, 0)?;

        tree.runs = vec![[0.0; RUN]; count.div_ceil(RUN) * features];
        (tree.weights, tree.positions) = (vec![0.0; count.next_multiple_of(RUN)], vec![0; count]);
        for (at, &row) in order.iter().enumerate() {
            let run = &mut tree.runs[at / RUN * features..][..features];
            run.iter_mut()
                .zip(&values[row * features..])
                .for_each(|(all, &own)| all[at % RUN] = own);
            (tree.weights[at], tree.positions[row]) = (weights[row], at);
        }
        Ok(tree)
    }

    /// Adds the node of these rows, which start at position `first`, and its descendants.
    fn split(
        &mut self,
        cpu: &Cpu,
        (values, weights): (&[f64], &[f64]),
        rows: &mut [usize],
        first: usize,
    ) -> Result<()> {
        let (node, features) = (self.nodes.len(), self.features);
        let weight = rows.iter().map(|&row| weights[row]).sum();
        self.nodes.push(Node { points: first..first + rows.len(), weight, second_child: None });
        self.boxes.resize((node + 1) * features, [f64::INFINITY, f64::NEG_INFINITY]);
        let sides = &mut self.boxes[node * features..];
        for &row in &*rows {
            for ([low, high], &value) in sides.iter_mut().zip(&values[row * features..]) {
                (*low, *high) = (low.min(value), high.max(value));
            }
        }
        if rows.len() <= LEAF_SIZE {
            return Ok(());
        }
        if rows.len() > 1 << 12 {
            cpu.workers.check_cancelled()?;
        }
        let width = |j: usize| sides[j][1] - sides[j][0];
        let widest = (0..features).max_by(|&a, &b| width(a).total_cmp(&width(b))).unwrap_or(0);
        let (cut, value) =
            ((rows.len() / 2).next_multiple_of(RUN), |row| values[row * features + widest]);
        rows.select_nth_unstable_by(cut, |&a, &b| f64::total_cmp(&value(a), &value(b)));
        self.split(cpu, (values, weights), &mut rows[..cut], first)?;
        self.nodes[node].second_child = Some(self.nodes.len());
        self.split(cpu, (values, weights), &mut rows[cut..], first + cut)
    }

    /// The least and the greatest value of each feature within a node.
    pub(super) fn sides(&self, node: usize) -> &[[f64; 2]] {
        &self.boxes[node * self.features..][..self.features]
    }

    /// A node's points, a run after another.
    pub(super) fn runs(&self, node: usize) -> &[[f64; RUN]] {
        let Range { start, end } = self.nodes[node].points;
        &self.runs[start / RUN * self.features..end.div_ceil(RUN) * self.features]
    }

    /// The sum of the widths of the box that holds every point.
    pub fn extent(&self) -> f64 {
        self.sides(0).iter().map(|[low, high]| high - low).sum()
    }
}
