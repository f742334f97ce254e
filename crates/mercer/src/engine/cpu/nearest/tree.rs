//! A k-d tree for Euclidean and Manhattan distances in few dimensions.
//!
//! Nodes are split at the median of their most varied feature, and keep tight bounding boxes.
//! Leaves are full and stored feature by feature, so that one is scanned by whole vectors.

use fearless_simd::{f64x8, prelude::*};

use super::exact::ExactDistance;
use super::heap::{NeighborHeap, NeighborLists};
use crate::engine::cpu::Cpu;
use crate::engine::cpu::buffer::Buffer;
use crate::engine::cpu::workers::JobScope;
use crate::engine::{Budget, Distance, NeighborLimit, Rows};
use crate::error::Result;
use crate::kernel::{Statistic, dispatch};

const LANES: usize = 8;
const LEAF: usize = 32;
const MAX_FEATURES: usize = 32;
/// The tree's distances round differently from the exact ones, so its limit is widened by this
/// factor.
const SLACK: f64 = 1.0 + 1e-13;

pub struct KdTree {
    squared: bool,
    features: usize,
    /// Each feature's factor, and zeros up to a whole number of vectors.
    weights: Vec<f64>,
    /// The rows, leaf by leaf.
    order: Vec<u32>,
    /// Each leaf's features. The last leaf is filled up with infinities.
    points: Buffer<f64>,
    /// Each node's lower and upper corner, parents before children.
    boxes: Buffer<f64>,
}

/// The node that holds `leaves` leaves from `first` on, and its place among the boxes.
#[derive(Clone, Copy)]
struct Node {
    place: usize,
    first: usize,
    leaves: usize,
}

impl Node {
    #[inline(always)]
    fn children(self) -> (Self, Self) {
        let half = self.leaves / 2;
        (
            Self { place: self.place + 1, first: self.first, leaves: half },
            Self {
                place: self.place + 2 * half,
                first: self.first + half,
                leaves: self.leaves - half,
            },
        )
    }
}

/// What one thread reuses from query to query.
#[derive(Default)]
struct Scratch {
    query: Vec<f64>,
    stack: Vec<(f64, Node)>,
    /// Each row that was within the limit when its leaf was scanned.
    candidates: Vec<(f64, usize)>,
}

impl KdTree {
    /// Builds the tree, if it applies to the distance, fits the budget and would save time.
    pub fn build(
        cpu: &Cpu,
        exact: &ExactDistance,
        count: usize,
        budget: Budget,
    ) -> Result<Option<Self>> {
        let (rows, features) = (&exact.rows, exact.rows.features());
        let Distance::Statistic(atom) = &exact.distance else { return Ok(None) };
        let squared = match atom.statistic {
            Statistic::SquaredDistance => true,
            Statistic::Manhattan => false,
            Statistic::Dot | Statistic::Cosine | Statistic::Tanimoto | Statistic::Chi2 => {
                return Ok(None);
            }
        };
        let suitable = !rows.matrix.is_sparse() && features <= MAX_FEATURES;
        if !suitable
            || rows.len() < 8 * LEAF
            || (rows.len() * (9 * features + 24)) as f64 > budget.left()
        {
            return Ok(None);
        }
        let mut weights = atom.factors.as_deref().map_or(vec![1.0; features], <[f64]>::to_vec);
        weights.resize(features.next_multiple_of(LANES), 0.0);

        let leaves = rows.len().div_ceil(LEAF);
        let mut keys: Vec<u64> = (0..rows.len() as u64).collect();
        let mut points = Buffer::zeroed(leaves * LEAF * features)?;
        let mut boxes = Buffer::zeroed((2 * leaves - 1) * 2 * weights.len())?;
        cpu.workers.run(4e3 * rows.len() as f64, |scope| {
            Builder { scope, rows, weights: &weights }.build(&mut keys, &mut points, &mut boxes);
        })?;
        let order = keys.iter().map(|&key| key as u32).collect();
        let tree = Self { squared, features, weights, order, points, boxes };

        // A row in a leaf costs about four times what it does in a tile.
        let (probes, mut scratch) = (rows.evenly_spaced(16), Scratch::default());
        let neighbor_limit =
            NeighborLimit { count: count.saturating_add(1), radius: f64::INFINITY };
        let visited: usize = (0..probes.len())
            .map(|probe| tree.candidates(cpu, &probes, probe, neighbor_limit, &mut scratch))
            .sum();
        Ok((4 * visited <= probes.len() * leaves).then_some(tree))
    }

    pub fn search(
        &self,
        cpu: &Cpu,
        exact: &ExactDistance,
        queries: &Rows,
        neighbor_limit: NeighborLimit,
        results: &NeighborLists,
    ) -> Result<()> {
        const RUN: usize = 64;
        let mut order: Vec<(usize, usize)> = (0..queries.len()).map(|query| (0, query)).collect();
        cpu.workers.run(1e5 * queries.len() as f64, |scope| {
            // Queries that fall in nearby leaves go together, and find those leaves in cache.
            scope.for_each(order.chunks_mut(RUN), Scratch::default, |scratch, run| {
                for (leaf, query) in run {
                    self.load(queries, *query, scratch);
                    *leaf = dispatch!(cpu.level, simd => nearest_leaf(simd, self, &scratch.query));
                }
            });
            order.sort_unstable();
            scope.for_each(order.chunks(RUN), Scratch::default, |scratch, run| {
                for &(_, number) in run {
                    self.candidates(cpu, queries, number, neighbor_limit, scratch);
                    let (query, mut best) =
                        (exact.query(queries.row(number)), NeighborHeap::new(neighbor_limit));
                    scratch
                        .candidates
                        .iter()
                        .for_each(|&(_, row)| best.offer(exact.to(query, row), row));
                    results.set(number, best);
                }
            });
        })
    }

    fn load(&self, queries: &Rows, query: usize, scratch: &mut Scratch) {
        scratch.query.clear();
        scratch.query.resize(self.weights.len(), 0.0);
        queries.row(query).for_each(|feature, value| scratch.query[feature] = value);
    }

    /// Leaves the rows that may be a query's neighbors in the scratch, and returns the number of
    /// leaves scanned.
    fn candidates(
        &self,
        cpu: &Cpu,
        queries: &Rows,
        query: usize,
        neighbor_limit: NeighborLimit,
        scratch: &mut Scratch,
    ) -> usize {
        self.load(queries, query, scratch);
        dispatch!(cpu.level, simd => match self.squared {
            true => walk::<_, true>(simd, self, neighbor_limit, scratch),
            false => walk::<_, false>(simd, self, neighbor_limit, scratch),
        })
    }

    fn root(&self) -> Node {
        Node { place: 0, first: 0, leaves: self.order.len().div_ceil(LEAF) }
    }

    /// The distance from the query to the nearest point of a node's box.
    #[inline(always)]
    fn box_distance<S: Simd, const SQUARED: bool>(
        &self,
        simd: S,
        node: Node,
        query: &[f64],
    ) -> f64 {
        let width = self.weights.len();
        let (low, high) = self.boxes[node.place * 2 * width..][..2 * width].split_at(width);
        let mut total = f64x8::splat(simd, 0.0);
        let corners = low.as_chunks::<LANES>().0.iter().zip(high.as_chunks::<LANES>().0);
        let features = query.as_chunks::<LANES>().0.iter().zip(self.weights.as_chunks::<LANES>().0);
        for ((low, high), (x, weight)) in corners.zip(features) {
            let x = f64x8::from_slice(simd, x);
            let outside =
                (f64x8::from_slice(simd, low) - x).max(x - f64x8::from_slice(simd, high)).max(0.0);
            total = add::<S, SQUARED>(total, outside * f64x8::from_slice(simd, weight));
        }
        total.reduce_sum()
    }
}

#[inline(always)]
fn add<S: Simd, const SQUARED: bool>(total: f64x8<S>, difference: f64x8<S>) -> f64x8<S> {
    if SQUARED { difference.mul_add(difference, total) } else { total + difference.abs() }
}

/// The leaf that a greedy descent ends in.
#[inline(always)]
fn nearest_leaf<S: Simd>(simd: S, tree: &KdTree, query: &[f64]) -> usize {
    let mut node = tree.root();
    while node.leaves > 1 {
        let (left, right) = node.children();
        node = if tree.box_distance::<S, false>(simd, left, query)
            <= tree.box_distance::<S, false>(simd, right, query)
        {
            left
        } else {
            right
        };
    }
    node.first
}

/// Depth first, nearer child first.
#[inline(always)]
fn walk<S: Simd, const SQUARED: bool>(
    simd: S,
    tree: &KdTree,
    neighbor_limit: NeighborLimit,
    scratch: &mut Scratch,
) -> usize {
    let Scratch { query, stack, candidates } = scratch;
    let (mut best, mut scanned) = (NeighborHeap::new(neighbor_limit), 0);
    candidates.clear();
    stack.push((0.0, tree.root()));
    while let Some((mut box_distance, mut node)) = stack.pop() {
        let limit = best.limit() * SLACK;
        while box_distance <= limit && node.leaves > 1 {
            let (left, right) = node.children();
            let left = (tree.box_distance::<S, SQUARED>(simd, left, query), left);
            let right = (tree.box_distance::<S, SQUARED>(simd, right, query), right);
            let (near, far) = if left.0 <= right.0 { (left, right) } else { (right, left) };
            stack.push(far);
            (box_distance, node) = near;
        }
        if box_distance > limit {
            continue;
        }
        scanned += 1;
        let points = tree.points[node.first * LEAF * tree.features..][..LEAF * tree.features]
            .as_chunks::<LEAF>()
            .0;
        let mut totals = [f64x8::splat(simd, 0.0); LEAF / LANES];
        for ((points, &x), &weight) in points.iter().zip(&*query).zip(&tree.weights) {
            for (total, points) in totals.iter_mut().zip(points.as_chunks::<LANES>().0) {
                *total = add::<S, SQUARED>(*total, (f64x8::from_slice(simd, points) - x) * weight);
            }
        }
        let (mut distances, mut mask) = ([0.0; LEAF], 0);
        for (vector, total) in totals.into_iter().enumerate() {
            total.store_slice(&mut distances[vector * LANES..][..LANES]);
            mask |= total.simd_le(limit.min(f64::MAX)).to_bitmask() << (vector * LANES);
        }
        while mask != 0 {
            let at = mask.trailing_zeros() as usize;
            let row = tree.order[node.first * LEAF + at] as usize;
            candidates.push((distances[at], row));
            best.offer(distances[at], row);
            mask &= mask - 1;
        }
    }
    candidates.retain(|&(distance, _)| distance <= best.limit() * SLACK);
    scanned
}

struct Builder<'a> {
    scope: &'a JobScope<'a>,
    rows: &'a Rows<'a>,
    weights: &'a [f64],
}

impl Builder<'_> {
    /// Builds the subtree of the rows whose numbers are the low halves of `keys`.
    fn build(&self, keys: &mut [u64], points: &mut [f64], boxes: &mut [f64]) {
        let (features, width) = (self.rows.features(), self.weights.len());
        let (own, rest) = boxes.split_at_mut(2 * width);
        let (low, high) = own.split_at_mut(width);
        if keys.len() <= LEAF {
            points.fill(f64::INFINITY);
            for (at, &key) in keys.iter().enumerate() {
                self.rows
                    .row(key as u32 as usize)
                    .for_each(|feature, value| points[feature * LEAF + at] = value);
            }
            for (feature, values) in points.chunks_exact(LEAF).enumerate() {
                low[feature] = values[..keys.len()].iter().copied().fold(f64::MAX, f64::min);
                high[feature] = values[..keys.len()].iter().copied().fold(f64::MIN, f64::max);
            }
            return;
        }
        if self.scope.is_cancelled() {
            return;
        }
        let (feature, mean) = self.split_feature(keys);
        for key in &mut *keys {
            // The key's high 32 bits sort as the value does. Rounding them can only make a split
            // less even.
            let bits =
                ((self.rows.row(*key as u32 as usize).values.get(feature) - mean) as f32).to_bits();
            let ordered = bits ^ ((bits as i32 >> 31) as u32 | 1 << 31);
            *key = u64::from(ordered) << 32 | u64::from(*key as u32);
        }
        let half = keys.len().div_ceil(LEAF) / 2;
        keys.select_nth_unstable(half * LEAF);
        let (keys, points) =
            (keys.split_at_mut(half * LEAF), points.split_at_mut(half * LEAF * features));
        let (left, right) = rest.split_at_mut((2 * half - 1) * 2 * width);
        self.scope
            .join(|| self.build(keys.0, points.0, left), || self.build(keys.1, points.1, right));
        for feature in 0..features {
            low[feature] = left[feature].min(right[feature]);
            high[feature] = left[width + feature].max(right[width + feature]);
        }
    }

    /// The feature of the greatest variance in a sample of the rows, and its mean.
    fn split_feature(&self, keys: &[u64]) -> (usize, f64) {
        let origin = self.rows.row(keys[0] as u32 as usize).values;
        let ([mut sums, mut squares], mut count) = ([[0.0; MAX_FEATURES]; 2], 0.0);
        for &key in keys.iter().step_by(keys.len().div_ceil(48)) {
            self.rows.row(key as u32 as usize).for_each(|feature, value| {
                let difference = value - origin.get(feature);
                sums[feature] += difference;
                squares[feature] += difference * difference;
            });
            count += 1.0;
        }
        let spread =
            |j: usize| (squares[j] - sums[j] * sums[j] / count) * self.weights[j] * self.weights[j];
        let feature =
            (0..self.rows.features()).max_by(|&a, &b| spread(a).total_cmp(&spread(b))).unwrap_or(0);
        (feature, origin.get(feature) + sums[feature] / count)
    }
}
