//! A k-d tree that puts points in maximin order, and finds each one's nearest earlier points.

use std::ops::Range;

use crate::engine::cpu::fast::stationary::{MAX_FEATURES, Position};
use crate::error::Result;

const LEAF_SIZE: usize = 16;

/// Node i has children 2i and 2i + 1, which take the halves of its points. The root is node 1.
pub struct KdTree {
    /// The points in the tree's order, each with its position among those that were given.
    pub points: Vec<(Position, usize)>,
    /// The least and the greatest corner of each node's points.
    boxes: Vec<[Position; 2]>,
}

/// An order of the tree's points.
pub struct Ordering {
    /// Each point's place in the order.
    ranks: Vec<u32>,
    /// The least of those within each node.
    first_ranks: Vec<u32>,
}

/// The state of farthest-point sampling: each point's squared distance from those that have been
/// taken, or −1 if it is one of them, and the greatest of those within each node.
struct Distances {
    points: Vec<f64>,
    nodes: Vec<f64>,
}

#[derive(Clone)]
struct Node {
    index: usize,
    points: Range<usize>,
}

impl Node {
    fn children(&self) -> Option<[Node; 2]> {
        let (Range { start, end }, index) = (self.points.clone(), 2 * self.index);
        let middle = start.midpoint(end);
        (end - start > LEAF_SIZE).then_some([
            Node { index, points: start..middle },
            Node { index: index + 1, points: middle..end },
        ])
    }
}

impl KdTree {
    pub fn new(positions: impl Iterator<Item = Position>) -> Self {
        let points = Vec::from_iter(positions.zip(0..));
        let nodes = 2 * points.len().div_ceil(LEAF_SIZE).next_power_of_two();
        let mut tree = Self { points, boxes: vec![Default::default(); nodes] };
        tree.build(tree.root());
        tree
    }

    fn root(&self) -> Node {
        Node { index: 1, points: 0..self.points.len() }
    }

    fn build(&mut self, node: Node) {
        let points = &mut self.points[node.points.clone()];
        let [mut low, mut high] = [points[0].0; 2];
        for (position, _) in &*points {
            for j in 0..MAX_FEATURES {
                (low[j], high[j]) = (low[j].min(position[j]), high[j].max(position[j]));
            }
        }
        self.boxes[node.index] = [low, high];
        let Some(children) = node.children() else { return };
        let widest =
            (0..MAX_FEATURES).max_by(|&a, &b| (high[a] - low[a]).total_cmp(&(high[b] - low[b])));
        let j = widest.unwrap_or(0);
        points.select_nth_unstable_by(children[0].points.len(), |a, b| a.0[j].total_cmp(&b.0[j]));
        children.into_iter().for_each(|child| self.build(child));
    }

    fn distance_to(&self, node: &Node, position: Position) -> f64 {
        let [low, high] = self.boxes[node.index];
        squared_distance(std::array::from_fn(|j| position[j].max(low[j]).min(high[j])), position)
    }

    /// The order in which each point is the farthest from all those before it.
    pub fn maximin(&self, check_cancelled: impl Fn() -> Result<()>) -> Result<Ordering> {
        let (count, nodes) = (self.points.len(), self.boxes.len());
        let mut distances =
            Distances { points: vec![f64::INFINITY; count], nodes: vec![f64::INFINITY; nodes] };
        let mut order = Ordering { ranks: vec![0; count], first_ranks: vec![u32::MAX; nodes] };
        for rank in 0..count as u32 {
            if rank.is_multiple_of(1 << 14) {
                check_cancelled()?;
            }
            let (mut node, farthest) = (self.root(), distances.nodes[1]);
            loop {
                order.first_ranks[node.index] = order.first_ranks[node.index].min(rank);
                let Some([low, high]) = node.children() else { break };
                node = if distances.nodes[low.index] == farthest { low } else { high };
            }
            let taken = node.points.clone().find(|&at| distances.points[at] == farthest);
            let taken = taken.expect("a node's greatest distance is that of one of its points");
            (order.ranks[taken], distances.points[taken]) = (rank, -1.0);
            self.update(&mut distances, self.root(), taken);
        }
        Ok(order)
    }

    fn update(&self, distances: &mut Distances, node: Node, taken: usize) -> f64 {
        let position = self.points[taken].0;
        let is_near = || self.distance_to(&node, position) < distances.nodes[node.index];
        if node.points.contains(&taken) || is_near() {
            distances.nodes[node.index] = match node.children() {
                Some([low, high]) => {
                    self.update(distances, low, taken).max(self.update(distances, high, taken))
                }
                None => node.points.clone().fold(-1.0, |greatest: f64, at| {
                    let own = &mut distances.points[at];
                    *own = own.min(squared_distance(self.points[at].0, position));
                    greatest.max(*own)
                }),
            };
        }
        distances.nodes[node.index]
    }

    /// Fills `found` with up to `count` of the points before this one, nearest first, each after its
    /// squared distance.
    pub fn earlier_neighbors(
        &self,
        order: &Ordering,
        point: usize,
        count: usize,
        found: &mut Vec<(f64, u32)>,
    ) {
        found.clear();
        self.search(order, self.root(), point, count, found);
    }

    fn search(
        &self,
        order: &Ordering,
        node: Node,
        point: usize,
        count: usize,
        found: &mut Vec<(f64, u32)>,
    ) {
        let (position, rank) = (self.points[point].0, order.ranks[point]);
        let is_near = |found: &[(f64, u32)], distance: f64| {
            found.len() < count || distance < found[count - 1].0
        };
        if let Some(children) = node.children() {
            let mut children = children.map(|child| (self.distance_to(&child, position), child));
            if children[1].0 < children[0].0 {
                children.reverse();
            }
            for (distance, child) in children {
                if order.first_ranks[child.index] < rank && is_near(found, distance) {
                    self.search(order, child, point, count, found);
                }
            }
            return;
        }
        for at in node.points.filter(|&at| order.ranks[at] < rank) {
            let distance = squared_distance(self.points[at].0, position);
            if is_near(found, distance) {
                found.truncate(count - 1);
                found.insert(found.partition_point(|own| own.0 <= distance), (distance, at as u32));
            }
        }
    }
}

fn squared_distance(a: Position, b: Position) -> f64 {
    (a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2) + (a[2] - b[2]).powi(2)
}
