//! The kernel between two cells as a polynomial of each degree, with a bound on its error.

use std::f64::consts::PI;

use super::polynomial::Terms;
use crate::engine::cpu::fast::stationary::{Block, MAX_FEATURES, Position, Stationary};
use crate::engine::cpu::tile::TILE;

/// The grid resolves this many degrees beyond the highest that is used. Their coefficients are what
/// measures the error.
const SPARE_DEGREES: usize = 5;
/// The terms that are left out bound the error on the grid. This covers the points between.
const SAFETY: f64 = 2.0;

/// The polynomials in t − s of each degree, for one offset between cells.
pub struct Interpolant {
    /// For each degree, a bound on the difference from the kernel anywhere in the two cells.
    pub errors: Vec<f64>,
    /// For each degree, the polynomial's derivatives at 0.
    pub derivatives: Vec<Vec<f64>>,
}

/// What all the interpolants of one method share.
pub struct Interpolator {
    features: usize,
    /// The extrema of a Chebyshev polynomial of even degree. They include −1, 0 and 1, so the grid
    /// holds the point where the kernel peaks, however narrow it is.
    nodes: Vec<f64>,
    /// The matrix that takes values at the nodes to Chebyshev coefficients, a row for each node.
    transform: Vec<f64>,
    /// The coefficient of each power in each Chebyshev polynomial.
    powers: Vec<Vec<f64>>,
}

impl Interpolator {
    pub fn new(features: usize, degree: usize) -> Self {
        let last = (degree + SPARE_DEGREES).next_multiple_of(2);
        // As a sine, the cosine is exactly odd about the middle node.
        let cosine = |k: usize| {
            let k = (k % (2 * last)).min(2 * last - k % (2 * last));
            (PI * (0.5 * last as f64 - k as f64) / last as f64).sin()
        };
        let halved = |k: usize| if k == 0 || k == last { 0.5 } else { 1.0 };
        let entry = |node, n| 2.0 / last as f64 * halved(node) * halved(n) * cosine(node * n);
        let transform = (0..=last).flat_map(|node| (0..=last).map(move |n| (node, n)));
        let mut powers = vec![vec![1.0], vec![0.0, 1.0]];
        for n in 2..=degree {
            let own = |k: usize| {
                let raised = k.checked_sub(1).map_or(0.0, |k| 2.0 * powers[n - 1][k]);
                raised - powers[n - 2].get(k).unwrap_or(&0.0)
            };
            powers.push((0..=n).map(own).collect());
        }
        Self {
            features,
            nodes: (0..=last).map(cosine).collect(),
            transform: transform.map(|(node, n)| entry(node, n)).collect(),
            powers,
        }
    }

    /// The number of kernel values that one interpolant takes.
    pub fn grid_size(&self) -> usize {
        self.nodes.len().pow(self.features as u32)
    }

    /// The multiply-adds that one interpolant takes beside its kernel values.
    pub fn transform_size(&self) -> usize {
        self.features * self.nodes.len() * self.grid_size()
    }

    /// Interpolates the kernel between cells of these widths that are `offset` widths apart.
    pub fn fit(
        &self,
        kernel: &Stationary,
        terms: &Terms,
        offset: Position,
        widths: Position,
    ) -> Interpolant {
        let mut grid = self.values(kernel, offset, widths);
        let largest = grid.iter().copied().fold(0.0, f64::max);
        (0..self.features).for_each(|_| grid = self.transformed(&grid));

        // A coefficient at the level of rounding says nothing about the kernel.
        let noise = f64::EPSILON * largest;
        let mut left_out = vec![0.0; terms.degree() + 2];
        for (at, coefficient) in grid.iter().enumerate().filter(|(_, own)| own.abs() > noise) {
            let degree: usize = self.digits(at).iter().sum();
            left_out[degree.min(terms.degree() + 1)] += coefficient.abs();
        }

        let mut interpolant = Interpolant { errors: Vec::new(), derivatives: Vec::new() };
        let mut monomial = Vec::new();
        for degree in 0..=terms.degree() {
            let first = monomial.len();
            monomial.resize(terms.count(degree), 0.0);
            for &[a, b, c] in &terms.exponents[first..monomial.len()] {
                let coefficient = grid[a + self.nodes.len() * (b + self.nodes.len() * c)];
                if coefficient.abs() > noise {
                    self.add_powers(terms, [a, b, c], coefficient, &mut monomial);
                }
            }
            let rounding = f64::EPSILON * monomial.iter().map(|own| own.abs()).sum::<f64>();
            interpolant.errors.push(SAFETY * left_out[degree + 1..].iter().sum::<f64>() + rounding);
            let derivatives = monomial.iter().zip(&terms.factorials).map(|(own, by)| own * by);
            interpolant.derivatives.push(derivatives.collect());
        }
        interpolant
    }

    /// The kernel on the grid, whose first feature varies fastest.
    fn values(&self, kernel: &Stationary, offset: Position, widths: Position) -> Vec<f64> {
        let (mut band, mut block): (_, Block) = (kernel.band(1), [[0.0; TILE]; MAX_FEATURES]);
        let mut values = Vec::with_capacity(self.grid_size());
        while values.len() < self.grid_size() {
            let count = TILE.min(self.grid_size() - values.len());
            for (j, differences) in block.iter_mut().enumerate().take(self.features) {
                for (difference, at) in differences[..count].iter_mut().zip(values.len()..) {
                    *difference = (offset[j] + self.nodes[self.digits(at)[j]]) * widths[j];
                }
            }
            let found = kernel.evaluate(&mut band, &[[0.0; MAX_FEATURES]], &block, count);
            values.extend(&found[0][..count]);
        }
        values
    }

    /// Transforms the feature that varies slowest, and makes it the one that varies fastest.
    fn transformed(&self, grid: &[f64]) -> Vec<f64> {
        let (size, mut out) = (self.nodes.len(), vec![0.0; grid.len()]);
        let slices = grid.chunks_exact(grid.len() / size);
        for (values, row) in slices.zip(self.transform.chunks_exact(size)) {
            for (value, out) in values.iter().zip(out.chunks_exact_mut(size)) {
                out.iter_mut().zip(row).for_each(|(out, entry)| *out += value * entry);
            }
        }
        out
    }

    fn digits(&self, at: usize) -> [usize; MAX_FEATURES] {
        let (at, size) = (at as u32, self.nodes.len() as u32);
        [at % size, at / size % size, at / size / size].map(|digit| digit as usize)
    }

    /// Adds a multiple of a product of Chebyshev polynomials to a sum of monomials.
    fn add_powers(
        &self,
        terms: &Terms,
        degrees: [usize; MAX_FEATURES],
        coefficient: f64,
        monomial: &mut [f64],
    ) {
        // A Chebyshev polynomial has only every other power.
        let [xs, ys, zs] =
            degrees.map(|n| self.powers[n].iter().enumerate().skip(n % 2).step_by(2));
        for (c, z) in zs {
            for (b, y) in ys.clone() {
                for (a, x) in xs.clone() {
                    monomial[terms.position([a, b, c])] += coefficient * x * y * z;
                }
            }
        }
    }
}
