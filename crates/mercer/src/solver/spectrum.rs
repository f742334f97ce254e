//! The largest eigenvalues of a centred kernel matrix, and their eigenvectors.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::FitReport;
use super::cg::Map;
use super::weighing::Weighing;
use super::whitening::whiten;
use crate::data::{Array, Precision};
use crate::engine::{Budget, Engine, Op, Real, Rows, Shaped};
use crate::error::Result;
use crate::kernel::Formula;

/// The blocks that the Krylov basis may hold before it restarts from the best vectors so far.
const BLOCKS: usize = 8;
/// Vectors beyond those wanted, so that a small gap after the last costs few steps.
const SPARE: usize = 5;
const MAX_ITERATIONS: usize = 500;

pub struct Problem<'a> {
    pub formula: &'a Formula,
    pub rows: Rows<'a>,
    /// The least precision whose range holds the kernel's values.
    pub range: Precision,
    pub weights: Option<&'a [f64]>,
    pub count: usize,
    pub tolerance: Option<f64>,
    pub max_iterations: Option<usize>,
    pub seed: u64,
}

/// Eigenpairs (λ, u) of ΠDKDΠ, from the largest down.
pub struct Spectrum {
    pub values: Vec<f64>,
    /// Du for each.
    pub coefficients: Array,
    /// The weighted mean of K·Du for each.
    pub means: Vec<f64>,
    /// Below this, an eigenvalue is rounding.
    pub noise: f64,
}

struct Pairs<M> {
    values: Vec<f64>,
    vectors: M,
    iterations: usize,
}

pub fn solve<E: Engine>(
    engine: &E,
    problem: &Problem,
    budget: Budget,
) -> Result<(Spectrum, FitReport)> {
    let n = problem.rows.len();
    let precision = problem.range.max(problem.rows.matrix.precision());
    // The matrix of a small problem costs little in float64.
    match precision == Precision::Single && n > 4096 && !wants_matrix(problem) {
        true => solve_in::<E, f32>(engine, problem, budget),
        false => solve_in::<E, f64>(engine, problem, budget),
    }
}

fn wants_matrix(problem: &Problem) -> bool {
    2 * BLOCKS * (problem.count + SPARE) > problem.rows.len()
}

fn solve_in<E: Engine, T: Real>(
    engine: &E,
    problem: &Problem,
    budget: Budget,
) -> Result<(Spectrum, FitReport)> {
    let (n, count, dense) = (problem.rows.len(), problem.count, wants_matrix(problem));
    let columns = if dense { 5 * n } else { (2 * BLOCKS + 8) * (count + SPARE) };
    let bytes = engine.cost::<T>(problem.formula, &problem.rows).bytes as f64
        + 8.0 * n as f64 * columns as f64;
    let budget = budget.spend(bytes, &format!("finding {count} components of {n} rows"))?;
    let weighing = Weighing::new(engine, n, problem.weights, true)?;
    let mut k = engine.operator::<T>(problem.formula, problem.rows.clone())?;
    let diagonal = engine.diagonal(problem.formula, &problem.rows);
    let weighted = diagonal
        .iter()
        .enumerate()
        .map(|(i, entry)| entry.abs() * problem.weights.map_or(1.0, |weights| weights[i]));
    // Rounding errors of independent signs move the spectrum by about the diagonal's norm times theirs.
    let noise =
        16.0 * T::PRECISION.roundoff() * weighted.map(|entry| entry * entry).sum::<f64>().sqrt();
    let tolerance =
        problem.tolerance.unwrap_or(if T::PRECISION == Precision::Single { 1e-4 } else { 1e-8 });

    let (pairs, report) = if dense {
        let mut matrix = engine.convert(&engine.block(&k, &problem.rows)?)?;
        weighing.transform(&mut matrix, 0.0)?;
        let (values, vectors) =
            engine.stage("finding the eigenvectors", || engine.eigen(&matrix))?;
        let vectors =
            engine.product(Op::Plain(&vectors), Op::Plain(&last_columns(engine, n, count)?))?;
        let pairs = Pairs {
            values: values.into_iter().rev().take(count).collect(),
            vectors,
            iterations: 0,
        };
        (
            pairs,
            FitReport::exact("eigen", format!("{count} components are a large share of {n} rows")),
        )
    } else {
        engine
            .stage("computing the kernel matrix", || engine.keep(&mut k, budget.left() as usize))?;
        let aim = problem.tolerance.unwrap_or(if T::PRECISION == Precision::Single {
            1e-5
        } else {
            1e-12
        });
        let pairs = lanczos(
            engine,
            problem,
            &|u| weighing.sandwich(u, |a| engine.apply_symmetric(&k, a)),
            aim,
            noise,
        )?;
        (
            pairs,
            FitReport::exact("lanczos", "few components are wanted, so no matrix is needed".into()),
        )
    };

    let Pairs { values, mut vectors, iterations } = pairs;
    weighing.centre(&mut vectors)?;
    let coefficients = weighing.weighed(&vectors)?;
    let mut residual = weighing.weighed(&engine.apply_symmetric(&k, &coefficients)?)?;
    let means = weighing.centre(&mut residual)?.unwrap_or_default();
    engine.combine(&mut residual, &vectors, |j| (1.0, -values[j]))?;
    let worst = engine.column_norms(&residual)?.into_iter().fold(0.0, f64::max);
    let largest = values.iter().fold(0.0, |top: f64, value| top.max(value.abs()));
    let noise = noise.max(n as f64 * f64::EPSILON * largest);
    // Where the whole spectrum is rounding, the components are all 0, and that is exact.
    let error = if largest > noise { (worst + noise) / largest } else { 0.0 };
    let spectrum = Spectrum { values, coefficients: engine.download(&coefficients)?, means, noise };
    Ok((
        spectrum,
        report.judged(iterations, error, tolerance, "allow more iterations, or scale the features"),
    ))
}

/// The matrix that picks the last `count` of `total` columns, in reverse.
fn last_columns<E: Engine>(engine: &E, total: usize, count: usize) -> Result<E::Mat<f64>> {
    engine.upload(&Array::from_fn(total, count, |i, j| f64::from(i + j + 1 == total)))
}

/// Block Lanczos with full reorthogonalisation and thick restarts: the basis grows by the
/// residuals of its best vectors.
fn lanczos<E: Engine>(
    engine: &E,
    problem: &Problem,
    a: Map<E::Mat<f64>>,
    aim: f64,
    noise: f64,
) -> Result<Pairs<E::Mat<f64>>> {
    let (n, width) = (problem.rows.len(), problem.count + SPARE);
    let mut random = Xoshiro256PlusPlus::seed_from_u64(problem.seed);
    let mut block =
        engine.upload(&Array::from_fn(n, width, |_, _| random.random_range(-1.0..1.0)))?;
    let empty = || engine.reserve::<f64>(n, BLOCKS * width);
    let (mut basis, mut image) = (empty()?, empty()?);
    let mut iterations = 0;
    loop {
        iterations += 1;
        let fresh = orthonormalise(engine, &basis, block)?;
        engine.append(&mut image, &a(&fresh)?)?;
        engine.append(&mut basis, &fresh)?;
        let size = basis.columns();
        let (ascending, rotation) =
            engine.eigen(&engine.product(Op::Transposed(&basis), Op::Plain(&image))?)?;
        let values: Vec<f64> = ascending.into_iter().rev().collect();
        let best = |of: &E::Mat<f64>, count: usize| {
            let leading = engine
                .product(Op::Plain(&rotation), Op::Plain(&last_columns(engine, size, count)?))?;
            engine.product(Op::Plain(of), Op::Plain(&leading))
        };
        block = best(&image, width)?;
        engine.combine(&mut block, &best(&basis, width)?, |j| (1.0, -values[j]))?;

        let worst =
            engine.column_norms(&block)?[..problem.count].iter().copied().fold(0.0, f64::max);
        engine.report("solving", (worst / values[0].abs().max(worst)).ln() / aim.ln())?;
        let finished = worst <= (aim * values[0].abs() - noise).max(noise) || fresh.columns() == 0;
        if finished || iterations >= problem.max_iterations.unwrap_or(MAX_ITERATIONS) {
            return Ok(Pairs {
                vectors: best(&basis, problem.count)?,
                values: values[..problem.count].into(),
                iterations,
            });
        }
        if size + width > BLOCKS * width {
            for matrix in [&mut basis, &mut image] {
                let kept = best(matrix, 3 * width)?;
                *matrix = empty()?;
                engine.append(matrix, &kept)?;
            }
        }
    }
}

/// Orthonormal columns that span what `block` adds to `basis`. Twice through is enough, once
/// directions that are lost in rounding have been dropped.
fn orthonormalise<E: Engine>(
    engine: &E,
    basis: &E::Mat<f64>,
    mut block: E::Mat<f64>,
) -> Result<E::Mat<f64>> {
    for _ in 0..2 {
        let norms = engine.column_norms(&block)?;
        engine.scale_columns(
            &mut block,
            &Vec::from_iter(
                norms.iter().map(|norm| if norm.is_normal() { norm.recip() } else { 0.0 }),
            ),
        )?;
        let overlap = engine.product(Op::Transposed(basis), Op::Plain(&block))?;
        engine.add_product(&mut block, -1.0, Op::Plain(basis), Op::Plain(&overlap))?;
        let gram = engine.product(Op::Transposed(&block), Op::Plain(&block))?;
        let (whitener, _) = whiten(engine, &gram, 1e-10, |_| 1.0)?;
        block = engine.product(Op::Plain(&block), Op::Plain(&engine.upload(&whitener)?))?;
    }
    Ok(block)
}
