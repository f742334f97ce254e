//! A stationary kernel on up to three features, evaluated between points.

use fearless_simd::Level;

use crate::data::Row;
use crate::engine::cpu::tile::{TILE, apply_profile};
use crate::kernel::{Atom, Statistic, Tree, dispatch};

pub const MAX_FEATURES: usize = 3;

/// A point, with zeros for the features that the data lacks.
pub type Position = [f64; MAX_FEATURES];

/// Up to a tile of points, feature by feature.
pub type Block = [[f64; TILE]; MAX_FEATURES];

/// A kernel of x − z that does not rise as any |xⱼ − zⱼ| grows.
pub struct Stationary {
    tree: Tree<Atom>,
    pub features: usize,
    level: Level,
}

/// The kernel values of some points against a block, and scratch space for sums and products.
pub struct Band {
    layers: Vec<Vec<[f64; TILE]>>,
}

pub fn position_of(row: Row) -> Position {
    let mut position = [0.0; MAX_FEATURES];
    row.for_each(|j, value| position[j] = value);
    position
}

impl Stationary {
    pub fn new(tree: &Tree<Atom>, features: usize, level: Level) -> Self {
        Self { tree: tree.clone(), features, level }
    }

    /// The kernel's value at this difference.
    pub fn at(&self, difference: Position) -> f64 {
        let (x, z) = (&difference[..self.features], &[0.0; MAX_FEATURES][..self.features]);
        self.tree.value(Row::dense(x), Row::dense(z))
    }

    /// Each feature's length scale, up to a common factor. It is the geometric mean over the leaves.
    pub fn length_scales(&self) -> Position {
        let atoms = self.tree.leaves();
        std::array::from_fn(|j| {
            let logs = atoms.iter().map(|atom| atom.factor(j).log2());
            (-logs.sum::<f64>() / atoms.len() as f64).clamp(-200.0, 200.0).exp2()
        })
    }

    pub fn band(&self, height: usize) -> Band {
        Band { layers: vec![vec![[0.0; TILE]; height]; 1 + self.tree.depth()] }
    }

    /// The values of each target against the first `width` points of the block. The other entries
    /// are meaningless, but finite.
    pub fn evaluate<'b>(
        &self,
        band: &'b mut Band,
        targets: &[Position],
        block: &Block,
        width: usize,
    ) -> &'b [[f64; TILE]] {
        // The vector loops read whole runs, so everything up to the end of the last is written.
        let width = width.next_multiple_of(32);
        self.write(&self.tree, &mut band.layers, targets, block, width);
        &band.layers[0]
    }

    fn write(
        &self,
        tree: &Tree<Atom>,
        layers: &mut [Vec<[f64; TILE]>],
        targets: &[Position],
        block: &Block,
        width: usize,
    ) {
        match tree {
            Tree::Leaf(atom) => {
                let out = &mut layers[0][..targets.len()];
                self.distances(atom, targets, block, width, out);
                apply_profile(self.level, atom.profile, out, width);
            }
            Tree::Scaled(scale, inner) => {
                self.write(inner, layers, targets, block, width);
                for row in &mut layers[0][..targets.len()] {
                    row[..width].iter_mut().for_each(|value| *value *= scale);
                }
            }
            Tree::Sum(parts) | Tree::Product(parts) => {
                self.write(&parts[0], layers, targets, block, width);
                for part in &parts[1..] {
                    let (totals, rest) = layers.split_at_mut(1);
                    self.write(part, rest, targets, block, width);
                    for (totals, values) in totals[0][..targets.len()].iter_mut().zip(&rest[0]) {
                        let pairs = totals[..width].iter_mut().zip(values);
                        match matches!(tree, Tree::Sum(_)) {
                            true => pairs.for_each(|(total, value)| *total += value),
                            false => pairs.for_each(|(total, value)| *total *= value),
                        }
                    }
                }
            }
        }
    }

    fn distances(
        &self,
        atom: &Atom,
        targets: &[Position],
        block: &Block,
        width: usize,
        out: &mut [[f64; TILE]],
    ) {
        let factors = std::array::from_fn(|j| atom.factor(j));
        match atom.statistic {
            Statistic::SquaredDistance => {
                dispatch!(self.level, _ => sum_terms(targets, block, factors, width, out, |d| d * d));
            }
            Statistic::Manhattan => {
                dispatch!(self.level, _ => sum_terms(targets, block, factors, width, out, f64::abs));
            }
            Statistic::Dot | Statistic::Cosine | Statistic::Tanimoto | Statistic::Chi2 => {
                unreachable!("the kernel is stationary")
            }
        }
    }
}

#[inline(always)]
fn sum_terms(
    targets: &[Position],
    [xs, ys, zs]: &Block,
    [a, b, c]: Position,
    width: usize,
    out: &mut [[f64; TILE]],
    term: impl Fn(f64) -> f64,
) {
    for (&[x, y, z], out) in targets.iter().zip(out) {
        for at in 0..width.min(TILE) {
            out[at] = term(a * (x - xs[at])) + term(b * (y - ys[at])) + term(c * (z - zs[at]));
        }
    }
}
