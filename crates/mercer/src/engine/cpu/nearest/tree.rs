//! A k-d tree for Minkowski distances in few dimensions.
//!
//! Nodes are split at the median of their most varied feature, and keep tight bounding boxes.
//! Leaves are full and stored feature by feature, so that one is scanned by whole vectors.

use fearless_simd::{f32x8, f64x8, prelude::*};

use super::candidates::lanes_of;
use super::exact::ExactDistance;
use super::heap::{NeighborHeap, NeighborLists};
use super::norm::{MAXIMUM, Norm, SQUARES, SUM};
use crate::engine::cpu::Cpu;
use crate::engine::cpu::buffer::Buffer;
use crate::engine::cpu::workers::JobScope;
use crate::engine::{Budget, NeighborLimit, Real, Rows};
use crate::error::Result;
use crate::kernel::dispatch;

const LANES: usize = 8;
const LEAF: usize = 64;
const MAX_FEATURES: usize = 32;

/// The type of a tree's coordinates.
pub trait Coordinate: Real {
    type Vector<S: Simd>: SimdFloat<S, Element = Self>;
}

impl Coordinate for f32 {
    type Vector<S: Simd> = f32x8<S>;
}

impl Coordinate for f64 {
    type Vector<S: Simd> = f64x8<S>;
}

pub struct KdTree<T> {
    norm: Norm,
    features: usize,
    /// Each feature's factor, and zeros up to a whole number of vectors.
    weights: Vec<T>,
    /// The rows, leaf by leaf.
    order: Vec<u32>,
    /// Each leaf's features. The last leaf is filled up with infinities.
    points: Buffer<T>,
    /// Each node's lower and upper corner, parents before children.
    boxes: Buffer<T>,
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
struct Scratch<T> {
    query: Vec<T>,
    /// A bound on how far rounding has moved the query.
    error: f64,
    stack: Vec<(f64, Node)>,
    /// The place among the leaves of each row that was within the limit when its leaf was scanned.
    candidates: Vec<(f64, usize)>,
}

impl<T: Coordinate> KdTree<T> {
    /// Builds the tree, if it applies to the distance, fits the budget and would save time.
    pub fn build(
        cpu: &Cpu,
        exact: &ExactDistance,
        count: usize,
        budget: Budget,
    ) -> Result<Option<Self>> {
        let (rows, features) = (&exact.rows, exact.rows.features());
        let Some(norm) = Norm::of(&exact.distance, features) else { return Ok(None) };
        let suitable = !rows.matrix.is_sparse() && features <= MAX_FEATURES;
        if !suitable
            || rows.len() < 4 * LEAF
            || (rows.len() * ((1 + size_of::<T>()) * features + 24)) as f64 > budget.left()
        {
            return Ok(None);
        }
        let atom = exact.formula.atoms()[0];
        let mut weights = Vec::from_iter((0..features).map(|j| T::nearest(atom.factor(j))));
        weights.resize(features.next_multiple_of(LANES), T::default());

        let leaves = rows.len().div_ceil(LEAF);
        let mut keys: Vec<u64> = (0..rows.len() as u64).collect();
        let mut points = Buffer::zeroed(leaves * LEAF * features)?;
        let mut boxes = Buffer::zeroed((2 * leaves - 1) * 2 * weights.len())?;
        cpu.workers.run(4e3 * rows.len() as f64, |scope| {
            Builder { scope, rows, weights: &weights }.build(&mut keys, &mut points, &mut boxes);
        })?;
        let order = keys.iter().map(|&key| key as u32).collect();
        let tree = Self { norm, features, weights, order, points, boxes };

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
                    for &(_, place) in &scratch.candidates {
                        let (leaf, mut values) = (
                            &self.points[place / LEAF * LEAF * self.features..],
                            [0.0; MAX_FEATURES],
                        );
                        (0..self.features)
                            .for_each(|j| values[j] = leaf[j * LEAF + place % LEAF].wide());
                        let row = self.order[place] as usize;
                        best.offer(exact.to_copy(query, row, &values[..self.features]), row);
                    }
                    results.set(number, best);
                }
            });
        })
    }

    fn load(&self, queries: &Rows, query: usize, scratch: &mut Scratch<T>) {
        scratch.query.clear();
        scratch.query.resize(self.weights.len(), T::default());
        // Below this, squares underflow.
        scratch.error = 8.0 * T::TINY.wide().sqrt();
        queries.row(query).for_each(|feature, value| {
            scratch.query[feature] = T::nearest(value);
            scratch.error +=
                self.weights[feature].wide() * (scratch.query[feature].wide() - value).abs();
        });
    }

    /// Leaves the rows that may be a query's neighbors in the scratch, and returns the number of
    /// leaves scanned.
    fn candidates(
        &self,
        cpu: &Cpu,
        queries: &Rows,
        query: usize,
        neighbor_limit: NeighborLimit,
        scratch: &mut Scratch<T>,
    ) -> usize {
        self.load(queries, query, scratch);
        dispatch!(cpu.level, simd => match self.norm.kind {
            SUM => walk::<_, T, SUM>(simd, self, neighbor_limit, scratch),
            SQUARES => walk::<_, T, SQUARES>(simd, self, neighbor_limit, scratch),
            _ => walk::<_, T, MAXIMUM>(simd, self, neighbor_limit, scratch),
        })
    }

    fn root(&self) -> Node {
        Node { place: 0, first: 0, leaves: self.order.len().div_ceil(LEAF) }
    }

    /// The distance from the query to the nearest point of a node's box.
    #[inline(always)]
    fn box_distance<S: Simd, const NORM: u8>(&self, simd: S, node: Node, query: &[T]) -> f64 {
        let width = self.weights.len();
        let (low, high) = self.boxes[node.place * 2 * width..][..2 * width].split_at(width);
        let mut total = T::Vector::splat(simd, T::default());
        let corners = low.as_chunks::<LANES>().0.iter().zip(high.as_chunks::<LANES>().0);
        let features = query.as_chunks::<LANES>().0.iter().zip(self.weights.as_chunks::<LANES>().0);
        for ((low, high), (x, weight)) in corners.zip(features) {
            let x = T::Vector::<S>::from_slice(simd, x);
            let outside = (T::Vector::<S>::from_slice(simd, low) - x)
                .max(x - T::Vector::<S>::from_slice(simd, high))
                .max(T::default());
            total = add::<S, T, NORM>(total, outside * T::Vector::<S>::from_slice(simd, weight));
        }
        if NORM == MAXIMUM { total.reduce_max().wide() } else { total.reduce_sum().wide() }
    }
}

#[inline(always)]
fn add<S: Simd, T: Coordinate, const NORM: u8>(
    total: T::Vector<S>,
    difference: T::Vector<S>,
) -> T::Vector<S> {
    match NORM {
        SUM => total + difference.abs(),
        SQUARES => difference.mul_add(difference, total),
        _ => total.max(difference.abs()),
    }
}

/// The leaf that a greedy descent ends in.
#[inline(always)]
fn nearest_leaf<S: Simd, T: Coordinate>(simd: S, tree: &KdTree<T>, query: &[T]) -> usize {
    let mut node = tree.root();
    while node.leaves > 1 {
        let (left, right) = node.children();
        node = if tree.box_distance::<S, SUM>(simd, left, query)
            <= tree.box_distance::<S, SUM>(simd, right, query)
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
fn walk<S: Simd, T: Coordinate, const NORM: u8>(
    simd: S,
    tree: &KdTree<T>,
    neighbor_limit: NeighborLimit,
    scratch: &mut Scratch<T>,
) -> usize {
    let Scratch { query, error, stack, candidates } = scratch;
    let relative = (tree.features + 8) as f64 * 2.0 * T::PRECISION.roundoff();
    let reach = tree.norm.reach(neighbor_limit.radius, relative, *error);
    let (count, mut limit, mut scanned) = (neighbor_limit.count, reach.radius, 0);
    // Selecting now and then among all the candidates mispredicts fewer branches than a heap would.
    let mut due = count;
    let tighten = |candidates: &mut Vec<(f64, usize)>| {
        let (_, last, beyond) =
            candidates.select_nth_unstable_by_key(count - 1, |own| own.0.to_bits());
        let (limit, mut kept) = (reach.limit(last.0), 0);
        for at in 0..beyond.len() {
            beyond[kept] = beyond[at];
            kept += usize::from(beyond[at].0 <= limit);
        }
        candidates.truncate(count + kept);
        limit
    };
    candidates.clear();
    stack.push((0.0, tree.root()));
    while let Some((mut box_distance, mut node)) = stack.pop() {
        while box_distance <= limit && node.leaves > 1 {
            let (left, right) = node.children();
            let left = (tree.box_distance::<S, NORM>(simd, left, query), left);
            let right = (tree.box_distance::<S, NORM>(simd, right, query), right);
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
        let mut totals = [T::Vector::splat(simd, T::default()); LEAF / LANES];
        for ((points, &x), &weight) in points.iter().zip(&*query).zip(&tree.weights) {
            for (total, points) in totals.iter_mut().zip(points.as_chunks::<LANES>().0) {
                *total = add::<S, T, NORM>(
                    *total,
                    (T::Vector::<S>::from_slice(simd, points) - x) * weight,
                );
            }
        }
        let (mut distances, mut mask) = ([T::default(); LEAF], 0);
        for (vector, total) in totals.into_iter().enumerate() {
            total.store_slice(&mut distances[vector * LANES..][..LANES]);
            mask |= total.simd_le(T::nearest(limit)).to_bitmask() << (vector * LANES);
        }
        let first = node.first * LEAF;
        mask &= u64::MAX >> (u64::BITS as usize - LEAF.min(tree.order.len() - first));
        candidates.extend(lanes_of(mask).map(|at| (distances[at].wide(), first + at)));
        if candidates.len() >= due {
            limit = tighten(candidates);
            due = candidates.len() + candidates.len() / 2 + 1;
        }
    }
    if candidates.len() > count {
        tighten(candidates);
    }
    scanned
}

struct Builder<'a, T> {
    scope: &'a JobScope<'a>,
    rows: &'a Rows<'a>,
    weights: &'a [T],
}

impl<T: Real> Builder<'_, T> {
    /// Builds the subtree of the rows whose numbers are the low halves of `keys`.
    fn build(&self, keys: &mut [u64], points: &mut [T], boxes: &mut [T]) {
        let (features, width) = (self.rows.features(), self.weights.len());
        let (own, rest) = boxes.split_at_mut(2 * width);
        let (low, high) = own.split_at_mut(width);
        if keys.len() <= LEAF {
            points.fill(T::nearest(f64::INFINITY));
            for (at, &key) in keys.iter().enumerate() {
                self.rows
                    .row(key as u32 as usize)
                    .for_each(|feature, value| points[feature * LEAF + at] = T::nearest(value));
            }
            for (feature, values) in points.chunks_exact(LEAF).enumerate() {
                low[feature] = values[..keys.len()].iter().copied().fold(values[0], least);
                high[feature] = values[..keys.len()].iter().copied().fold(values[0], greatest);
            }
            return;
        }
        if self.scope.is_cancelled() {
            return;
        }
        let (feature, mean) = self.split_feature(keys);
        let typed = self.rows.matrix.values::<T>();
        for key in &mut *keys {
            let row = *key as u32 as usize;
            let value = match typed {
                Some(values) => values[self.rows.number(row) * features + feature].wide(),
                None => self.rows.row(row).values.get(feature),
            };
            // The key's high 32 bits sort as the value does. Rounding them can only make a split
            // less even.
            let bits = ((value - mean) as f32).to_bits();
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
            low[feature] = least(left[feature], right[feature]);
            high[feature] = greatest(left[width + feature], right[width + feature]);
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
            |j: usize| (squares[j] - sums[j] * sums[j] / count) * self.weights[j].wide().powi(2);
        let feature =
            (0..self.rows.features()).max_by(|&a, &b| spread(a).total_cmp(&spread(b))).unwrap_or(0);
        (feature, origin.get(feature) + sums[feature] / count)
    }
}

fn least<T: Real>(a: T, b: T) -> T {
    if a < b { a } else { b }
}

fn greatest<T: Real>(a: T, b: T) -> T {
    if a > b { a } else { b }
}
