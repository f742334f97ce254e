//! The interactions between cells that add up to a product. They are chosen once, and can serve many
//! products.

use super::cells::{Cell, Point};
use super::interpolant::Interpolant;
use super::polynomial::Terms;
use crate::engine::cpu::fast::stationary::{Position, Stationary};

pub struct Plan {
    pub(super) kernel: Stationary,
    pub(super) terms: Terms,
    pub(super) targets: Vec<Point>,
    pub(super) sources: Vec<Point>,
    pub levels: Vec<GridLevel>,
    /// The time of one product, in float32 multiply-adds.
    pub cost: f64,
    /// The memory that the plan holds, and that a product needs.
    pub bytes: f64,
}

/// The cells of one width that interact.
pub struct GridLevel {
    pub widths: Position,
    /// The target cells, in the order of their points.
    pub targets: Vec<(Cell, Interactions)>,
    pub sources: Vec<Cell>,
    /// For each source cell, the number of its moments that are needed.
    pub moments: Vec<usize>,
    pub interpolants: Vec<Option<Interpolant>>,
}

/// The source cells that one target cell takes sums from.
#[derive(Default)]
pub struct Interactions {
    /// Those that act through their moments, from the highest degree down.
    pub interpolated: Vec<Translation>,
    /// Those that act point by point.
    pub direct: Vec<u32>,
}

#[derive(Clone, Copy)]
pub struct Translation {
    pub source: u32,
    /// The interpolant's position, and in the lowest byte the degree.
    packed: u32,
}

impl Translation {
    pub const MAX_INTERPOLANTS: usize = 1 << 24;

    pub fn new(source: u32, interpolant: usize, degree: usize) -> Self {
        Self { source, packed: (interpolant << 8 | degree) as u32 }
    }

    pub fn interpolant(self) -> usize {
        (self.packed >> 8) as usize
    }

    pub fn degree(self) -> usize {
        (self.packed & 0xff) as usize
    }
}

impl Interactions {
    pub fn degree(&self) -> Option<usize> {
        self.interpolated.first().map(|first| first.degree())
    }

    pub fn is_empty(&self) -> bool {
        self.interpolated.is_empty() && self.direct.is_empty()
    }
}
