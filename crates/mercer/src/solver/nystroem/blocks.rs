//! The preconditioner of Newton's method: RRᵀ ≈ each class's or machine's own block of the Hessian.
//!
//! Pivoting puts the features that vary most first. A block is a sketch of the leading ones,
//! centered so that the intercept stands apart, and a diagonal for the rest. With m/√q leading
//! features, the blocks of q classes take the space of one whole matrix.

use super::Problem;
use super::features::{Features, Moments, Sketch, buckets};
use super::shards::Curvature;
use crate::data::Array;
use crate::engine::{Normal, Op};
use crate::error::Result;

/// The multiply-adds that blocks may always cost: a few hundredths of a second.
pub const FREE_SETUP: f64 = 2e9;

pub struct Blocks<'a, E: Normal> {
    engine: &'a E,
    pub leading: usize,
    blocks: Vec<Block<E>>,
}

struct Block<E: Normal> {
    /// The column of the unknowns that it is for.
    class: usize,
    root: E::Mat<f64>,
    /// The mean of the leading features, by curvature.
    mean: Vec<f64>,
    /// The reciprocal root of the diagonal for the other features, and then for the intercept.
    units: Vec<f64>,
}

/// The buckets of a block's sketch. Among many classes, only a share of the rows matters to each.
pub fn length(leading: usize, functions: usize, rows: usize) -> usize {
    buckets(leading, rows.div_ceil(functions)).max(rows.min(2 * leading))
}

/// The multiply-adds that blocks of this many leading features take.
pub fn cost(leading: usize, functions: usize, rows: usize) -> f64 {
    functions as f64
        * (leading as f64).powi(2)
        * (length(leading, functions, rows) + leading) as f64
}

/// The most leading features that memory is set aside for.
pub fn max_leading(centers: usize, functions: usize) -> usize {
    let free = (FREE_SETUP / functions as f64).cbrt();
    centers.min((centers as f64 / (functions as f64).sqrt()).max(free) as usize).max(1)
}

impl<'a, E: Normal> Blocks<'a, E> {
    /// The blocks for these curvatures at these functions, or `None` if rounding has made one indefinite.
    /// Each takes a sketch of `buckets`, and its intercept's curvature is at least `floor`.
    pub fn new(
        features: &Features<'a, E>,
        problem: &Problem,
        (functions, curvatures): (&Array, &[Curvature]),
        (c, floor): (f64, f64),
        (leading, buckets): (usize, usize),
    ) -> Result<Option<Self>> {
        let (engine, settings, seed) = (features.engine, problem.settings, problem.settings.seed);
        let mut blocks = Vec::new();
        for &curvature in curvatures {
            let class = match curvature {
                Curvature::Logistic { class, .. } => class,
                Curvature::Hinges(machine) => machine.column,
            };
            let curvature = Some((functions, curvature));
            let sketch = Sketch { leading, buckets, mean: None, curvature, seed };
            let Moments { mut gram, diagonal, sums, total } = features.moments(&sketch)?;
            let (rounding, _) = features.rounding(&gram)?;
            let inverse = if settings.intercept { total.max(floor).recip() } else { 0.0 };
            engine.add_product(&mut gram, -inverse, Op::Plain(&sums), Op::Transposed(&sums))?;
            engine.scale_columns(&mut gram, &vec![c; leading])?;
            engine.add_to_diagonal(&mut gram, (c * rounding).max(1.0))?;
            if !engine.cholesky(&mut gram)? {
                return Ok(None);
            }
            let mean = engine.download(&sums)?.values().iter().map(|sum| sum * inverse).collect();
            let unit = |j: usize| (1.0 + c * extrapolate(&diagonal, j)).sqrt().recip();
            let units = (leading..features.count()).map(unit).chain([(inverse / c).sqrt()]);
            blocks.push(Block { class, root: gram, mean, units: units.collect() });
        }
        Ok(Some(Self { engine, leading, blocks }))
    }

    /// R⁻¹g, for a column of weights and an intercept for each class.
    pub fn forward(&self, mut g: Array) -> Result<Array> {
        let last = g.rows() - 1;
        for block @ &Block { class, .. } in &self.blocks {
            (0..self.leading).for_each(|j| g[j][class] -= block.mean[j] * g[last][class]);
        }
        self.solve(g, false)
    }

    /// R⁻ᵀu.
    pub fn backward(&self, u: Array) -> Result<Array> {
        let (last, mut w) = (u.rows() - 1, self.solve(u, true)?);
        for block @ &Block { class, .. } in &self.blocks {
            w[last][class] -= (0..self.leading).map(|j| block.mean[j] * w[j][class]).sum::<f64>();
        }
        Ok(w)
    }

    fn solve(&self, mut v: Array, transposed: bool) -> Result<Array> {
        let (engine, leading, q) = (self.engine, self.leading, self.blocks.len());
        let solved = engine.map_parallel(q, q, (8 * q * leading * leading) as f64, |at| {
            let (root, class) = (&self.blocks[at].root, self.blocks[at].class);
            let mut column = engine.upload(&Array::from_fn(leading, 1, |j, _| v[j][class]))?;
            let root = if transposed { Op::Transposed(root) } else { Op::Plain(root) };
            engine.solve_triangular(root, &mut column)?;
            engine.download(&column)
        })?;
        for (block @ &Block { class, .. }, solved) in self.blocks.iter().zip(solved) {
            (0..leading).for_each(|j| v[j][class] = solved[j][0]);
            block.units.iter().zip(leading..).for_each(|(unit, j)| v[j][class] *= unit);
        }
        Ok(v)
    }
}

/// Entry j of a diagonal that goes on falling by the power that its last two octaves show.
fn extrapolate(diagonal: &[f64], j: usize) -> f64 {
    let mean = |run: &[f64]| run.iter().sum::<f64>() / run.len().max(1) as f64;
    let known = diagonal.len();
    let (earlier, later) = (mean(&diagonal[known / 4..known / 2]), mean(&diagonal[known / 2..]));
    let fall = if later < earlier { later / earlier } else { 1.0 };
    later * fall.powf((j as f64 / (0.7 * known as f64)).log2())
}
