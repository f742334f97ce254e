//! The initial matrix of L-BFGS: an inverse Hessian for each function, on the span of a few rows.
//!
//! A class's curvature lies mostly in the rows near its own boundary, so each class draws its own
//! centers P by curvature. With many classes that captures far more of the Hessian than shared
//! centers do at the same cost. On their span and the intercept, the Hessian is
//! K(P, P) + Σ wᵢK(P, xᵢ)K(xᵢ, P), and a sample of the rows estimates the sum.

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::index::sample_weighted;
use rand::{RngExt, SeedableRng};

use super::Problem;
use super::loss::{Point, centered};
use super::newton::Function;
use super::products::{self, Products};
use crate::data::Array;
use crate::engine::{Budget, Engine, Op, Real};
use crate::error::{Error, Result};

/// The rows that are sampled for each center.
const SAMPLES: usize = 8;
/// The multiply-adds that blocks may always cost: a few milliseconds.
const FREE_SETUP: f64 = 5e7;
/// The sampled rows whose kernel values are held at a time.
const PANEL: usize = 512;

/// How many centers each block has, and how many blocks are worked on at a time.
#[derive(Clone, Copy)]
pub struct Size {
    pub centers: usize,
    concurrency: usize,
    pub bytes: f64,
}

impl Size {
    /// The largest blocks that take about as long to build as a product with K, and fit.
    pub fn new<T: Real>(engine: &impl Engine, problem: &Problem, budget: Budget) -> Self {
        let (n, q) = (problem.rows.len(), problem.functions());
        let entry = engine.cost::<f64>(problem.formula, &problem.rows).entry;
        let setup = (n as f64 * products::cost::<T>(engine, problem)).max(FREE_SETUP);
        let concurrency = q.min(16);
        let operator = engine.cost::<f64>(problem.formula, &problem.rows).bytes as f64 / n as f64;
        let bytes = |centers: usize| {
            let working = 8.0 * (2 * PANEL.min(n) + centers) as f64 + operator;
            centers as f64 * ((16 * q * centers) as f64 + concurrency as f64 * working)
        };
        let affordable = |&centers: &usize| {
            let sampled = n.min(SAMPLES * centers) + centers;
            (q * centers * sampled) as f64 * (entry + centers as f64) <= setup
                && bytes(centers) <= budget.left() / 2.0
        };
        let centers = (1..=n).take_while(affordable).count();
        Self { centers, concurrency, bytes: bytes(centers) }
    }
}

pub struct ClassBlocks<'a, 'k, E: Engine, T: Real> {
    k: &'a Products<'k, E, T>,
    blocks: Vec<Block<E>>,
    concurrency: usize,
}

struct Block<E: Engine> {
    centers: Vec<usize>,
    /// The Cholesky factor of K(P, P).
    kernel: E::Mat<f64>,
    /// That of the Hessian, after the rows' kernel values are centered so that the intercept stands
    /// apart.
    hessian: E::Mat<f64>,
    /// Their mean by curvature, and the reciprocal of the intercept's curvature. Both are 0 if there
    /// is no intercept.
    mean: Vec<f64>,
    inverse: f64,
}

/// One function's part in solving with the blocks.
struct Solved {
    /// Its values at the centers, and the coefficients of its projection on their span.
    values: Vec<f64>,
    projection: Vec<f64>,
    /// The coefficients and the intercept of the inverse Hessian times it.
    coefficients: Vec<f64>,
    intercept: f64,
}

impl<'a, 'k, E: Engine, T: Real> ClassBlocks<'a, 'k, E, T> {
    /// The blocks at `point`, or `None` if one is not positive definite.
    pub fn new(
        k: &'a Products<'k, E, T>,
        diagonal: &[f64],
        point: &Point,
        Size { centers, concurrency, .. }: Size,
        seed: u64,
    ) -> Result<Option<Self>> {
        let (curvatures, q) = (point.curvatures(), k.problem.functions());
        let cost = (q * SAMPLES * centers.pow(3) + 100 * q * diagonal.len()) as f64;
        let blocks = k.engine.map_parallel(q, concurrency, cost, |j| {
            let own = Vec::from_iter((0..diagonal.len()).map(|row| curvatures[row][j]));
            let random = Xoshiro256PlusPlus::seed_from_u64(seed.wrapping_add(j as u64));
            Block::new(k.engine, k.problem, (&own, diagonal), centers, random)
        })?;
        Ok(blocks.into_iter().collect::<Option<_>>().map(|blocks| Self { k, blocks, concurrency }))
    }

    fn solve(&self, v: &Function) -> Result<Vec<Solved>> {
        let (engine, q) = (self.k.engine, self.blocks.len());
        let cost = self.blocks.iter().map(|block| 32.0 * block.centers.len().pow(2) as f64).sum();
        engine.map_parallel(q, self.concurrency, cost, |j| {
            let (Block { centers, kernel, hessian, mean, inverse }, b) =
                (&self.blocks[j], v.intercepts[j]);
            let solve = |root: &E::Mat<f64>, values: Vec<f64>| {
                let mut column = engine.upload(&values.into())?;
                engine.solve_cholesky(root, &mut column)?;
                Ok::<_, Error>(engine.download(&column)?.into_vec())
            };
            let values = Vec::from_iter(centers.iter().map(|&row| v.values[row][j]));
            let reduced = values.iter().zip(mean).map(|(value, mean)| value - mean * b).collect();
            let (projection, coefficients) =
                (solve(kernel, values.clone())?, solve(hessian, reduced)?);
            let intercept = inverse * b - dot(mean, &coefficients);
            Ok(Solved { values, projection, coefficients, intercept })
        })
    }

    /// ⟨v, Hv⟩, where H is the matrix of [`apply`](Self::apply) with a scale of 1.
    pub fn square(&self, v: &Function) -> Result<f64> {
        let gain = |(own, b): (&Solved, &f64)| {
            dot(&own.values, &own.coefficients) - dot(&own.values, &own.projection)
                + own.intercept * b
        };
        let gains: f64 = self.solve(v)?.iter().zip(&v.intercepts).map(gain).sum();
        Ok(v.coefficients.dot(&v.values) + gains)
    }

    /// The inverse Hessian times v on the span of the centers, plus `scale` times the rest of v.
    pub fn apply(&self, mut v: Function, scale: f64) -> Result<Function> {
        let (engine, Problem { formula, rows, .. }) = (self.k.engine, self.k.problem);
        let (solved, n, q) = (self.solve(&v)?, rows.len(), self.blocks.len());
        let changes = Vec::from_iter(solved.iter().map(|own| {
            let pairs = own.coefficients.iter().zip(&own.projection);
            Vec::from_iter(pairs.map(|(solved, projected)| solved - scale * projected))
        }));
        v.scale(scale);
        for (j, (block, change)) in self.blocks.iter().zip(&changes).enumerate() {
            block.centers.iter().zip(change).for_each(|(&row, own)| v.coefficients[row][j] += own);
        }

        let centers: usize = changes.iter().map(Vec::len).sum();
        let cost = centers as f64 * (engine.cost::<T>(formula, rows).entry + 1.0);
        if cost < products::cost::<T>(engine, self.k.problem) {
            let columns = engine.map_parallel(q, self.concurrency, cost * n as f64, |j| {
                let centers = rows.select(self.blocks[j].centers.iter().copied());
                let (k, change) = (engine.operator::<T>(formula, centers)?, changes[j].clone());
                engine.download(&engine.apply(&k, rows, &engine.upload(&change.into())?)?)
            })?;
            v.values.add_scaled(1.0, &Array::from_fn(n, q, |i, j| columns[j].values()[i]));
        } else {
            v.values = self.k.apply(&v.coefficients)?;
        }
        let intercepts = Array::from_fn(1, q, |_, j| solved[j].intercept);
        Ok(Function {
            coefficients: centered(v.coefficients),
            values: centered(v.values),
            intercepts: centered(intercepts).into_vec(),
        })
    }
}

impl<E: Engine> Block<E> {
    fn new(
        engine: &E,
        Problem { formula, rows, intercept, .. }: &Problem,
        (curvatures, diagonal): (&[f64], &[f64]),
        size: usize,
        mut random: Xoshiro256PlusPlus,
    ) -> Result<Option<Self>> {
        // Each row's term in the trace of the loss's Hessian.
        let importance = |row: usize| curvatures[row] * diagonal[row].abs() + f64::MIN_POSITIVE;
        let trace: f64 = (0..rows.len()).map(importance).sum();
        let relative = |row: usize| importance(row) / trace + 1e-12;
        let Ok(centers) = sample_weighted(&mut random, rows.len(), relative, size) else {
            return Ok(None);
        };
        let (centers, wanted) = (centers.into_vec(), (SAMPLES * size) as f64);
        // The sampled rows, and the roots of their weights.
        let sample = Vec::from_iter((0..rows.len()).filter_map(|row| {
            let chance = (wanted * relative(row)).min(1.0);
            random.random_bool(chance).then(|| (row, (curvatures[row] / chance).sqrt()))
        }));

        let among = rows.select(centers.iter().copied());
        let k = engine.operator::<f64>(formula, among.clone())?;
        let mut kernel = engine.block(&k, &among)?;
        // Directions that this jitter hides add less to the Hessian than the penalty does.
        let mean_diagonal =
            centers.iter().map(|&row| diagonal[row].abs()).sum::<f64>() / size as f64;
        let jitter = mean_diagonal * (0.1 * size as f64 / trace).clamp(1e-10, 1e-2);
        engine.add_to_diagonal(&mut kernel, jitter)?;
        let (mut hessian, mut sums) = (engine.convert(&kernel)?, engine.zeros::<f64>(size, 1)?);
        for panel in sample.chunks(PANEL) {
            let roots = Vec::from_iter(panel.iter().map(|&(_, root)| root));
            let mut block = engine.block(&k, &rows.select(panel.iter().map(|&(row, _)| row)))?;
            engine.scale_columns(&mut block, &roots)?;
            engine.add_gram(&mut hessian, Op::Transposed(&block))?;
            let roots = engine.upload(&roots.into())?;
            engine.add_product(&mut sums, 1.0, Op::Plain(&block), Op::Plain(&roots))?;
        }
        let total: f64 = sample.iter().map(|(_, root)| root * root).sum();
        let inverse = if *intercept { (total + 1e-12).recip() } else { 0.0 };
        engine.add_product(&mut hessian, -inverse, Op::Plain(&sums), Op::Transposed(&sums))?;
        let mean = engine.download(&sums)?.values().iter().map(|sum| sum * inverse).collect();
        let is_definite = engine.cholesky(&mut kernel)? && engine.cholesky(&mut hessian)?;
        Ok(is_definite.then_some(Self { centers, kernel, hessian, mean, inverse }))
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
