//! Points sorted into the cells of a grid, which is refined only where the method asks.
//!
//! Every width is a power of two, and every corner is a multiple of it. So a point's position within
//! its cell keeps all of its digits, however far the data is from the origin.

use std::ops::Range;

use crate::engine::Rows;
use crate::engine::cpu::fast::stationary::{MAX_FEATURES, Position, position_of};

#[derive(Clone, Copy)]
pub struct Point {
    pub position: Position,
    /// The point's position among the rows that were given.
    pub row: usize,
}

/// A box of the grid, with a run of the points.
#[derive(Clone)]
pub struct Cell {
    /// The least value of each feature.
    pub corner: Position,
    pub points: Range<usize>,
}

pub fn points_of(rows: &Rows) -> Vec<Point> {
    (0..rows.len()).map(|row| Point { position: position_of(rows.row(row)), row }).collect()
}

/// The corner and the widths of one cell that holds all the points, in about the proportions of
/// the length scales.
pub fn root<'a>(
    points: impl Iterator<Item = &'a Point>,
    length_scales: Position,
) -> (Position, Position) {
    let aspect = length_scales.map(|scale| scale.log2().round().exp2());
    let (mut low, mut high) = ([f64::INFINITY; MAX_FEATURES], [f64::NEG_INFINITY; MAX_FEATURES]);
    for point in points {
        for j in 0..MAX_FEATURES {
            low[j] = low[j].min(point.position[j]);
            high[j] = high[j].max(point.position[j]);
        }
    }
    let extent = (0..MAX_FEATURES).map(|j| (high[j] - low[j]) / aspect[j]).fold(1e-90, f64::max);
    // The points lie within two adjacent cells of this width, which become the root's children.
    let halves = aspect.map(|aspect| aspect * (extent.log2().floor() + 1.0).exp2());
    let corner = std::array::from_fn(|j| (low[j] / halves[j]).floor() * halves[j]);
    (corner, halves.map(|half| 2.0 * half))
}

impl Cell {
    pub fn len(&self) -> usize {
        self.points.len()
    }

    /// Sorts the cell's own `points` among its children, which have these widths. Returns those
    /// that are not empty.
    pub fn split(&self, points: &mut [Point], widths: Position, features: usize) -> Vec<Cell> {
        let (first, mut cells) = (self.points.start, vec![self.clone()]);
        for (j, width) in widths.into_iter().enumerate().take(features) {
            let middle = self.corner[j] + width;
            // In a cell narrower than the spacing of floats, every point is on the corner.
            if middle - self.corner[j] != width {
                continue;
            }
            for at in 0..cells.len() {
                let Range { start, end } = cells[at].points;
                let cut = start + partition(&mut points[start - first..end - first], j, middle);
                let mut upper = Cell { corner: cells[at].corner, points: cut..end };
                upper.corner[j] = middle;
                cells[at].points.end = cut;
                cells.push(upper);
            }
        }
        cells.retain(|cell| cell.len() > 0);
        cells.sort_by_key(|cell| cell.points.start);
        cells
    }

    /// How many widths this cell lies beyond another of the same level.
    pub fn offset_from(&self, other: &Cell, inverse_widths: Position) -> Position {
        std::array::from_fn(|j| (self.corner[j] - other.corner[j]) * inverse_widths[j])
    }
}

/// Moves the points below `middle` to the front, and counts them. It has no branch to mispredict.
fn partition(points: &mut [Point], feature: usize, middle: f64) -> usize {
    let mut below = 0;
    for at in 0..points.len() {
        let is_below = points[at].position[feature] < middle;
        points.swap(at, below);
        below += usize::from(is_below);
    }
    below
}
