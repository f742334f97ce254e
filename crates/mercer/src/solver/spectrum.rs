//! The largest eigenvalues of a centered kernel matrix, and their eigenvectors.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::cg::Map;
use super::row_weights::RowWeights;
use super::whitening::whiten;
use super::{FitReport, fast_sums};
use crate::data::{Array, Precision};
use crate::engine::{Budget, Engine, Op, Real, Rows, Shaped};
use crate::error::Result;
use crate::kernel::{FeatureMap, Formula};

/// The blocks that the Krylov basis may hold before it restarts from the best vectors so far.
const BLOCKS: usize = 8;
/// Vectors beyond those wanted, so that a small gap after the last costs few steps.
const SPARE: usize = 5;
const MAX_ITERATIONS: usize = 500;
/// Up to the first number of rows, tiles are float64. Up to the second, they are unless every wanted
/// eigenvalue is far above float32's rounding.
const SMALL: (usize, usize) = (512, 4096);
/// The most eigenvectors of a direct method whose residuals are measured.
const CHECKED: usize = 8;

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

/// Eigenpairs (λ, u) of ΠDKDΠ, from the largest down. Those beyond its rank may be left out.
pub struct Spectrum {
    pub values: Vec<f64>,
    /// Du for each.
    pub coefficients: Array,
    /// The weighted mean of K·Du for each.
    pub means: Vec<f64>,
    /// An eigenvalue below this is only rounding error.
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
    if precision == Precision::Single && n > SMALL.0 && !wants_matrix(problem) {
        let (spectrum, report) = solve_in::<E, f32>(engine, problem, budget)?;
        let is_clear =
            report.converged && spectrum.values.iter().all(|value| *value > 1e4 * spectrum.noise);
        if is_clear || n > SMALL.1 {
            return Ok((spectrum, report));
        }
    }
    solve_in::<E, f64>(engine, problem, budget)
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
    let size = FeatureMap::size_of(problem.formula, problem.rows.features());
    let map = match problem.formula {
        Formula::Computed(tree) if dense && 2.0 * size <= n as f64 => {
            Some(FeatureMap::new(tree, problem.rows.features())?)
        }
        Formula::Computed(_) | Formula::Precomputed => None,
    };
    let columns = match &map {
        Some(map) => 6 * map.size() + 6 * CHECKED,
        None if dense => 5 * n,
        None => (2 * BLOCKS + 8) * (count + SPARE),
    };
    let bytes = engine.cost::<T>(problem.formula, &problem.rows).bytes as f64
        + 8.0 * n as f64 * columns as f64;
    let budget = budget.spend(bytes, &format!("finding {count} components of {n} rows"))?;
    let row_weights = RowWeights::new(engine, n, problem.weights, true)?;
    let mut k = engine.operator::<T>(problem.formula, problem.rows.clone())?;
    let diagonal = engine.diagonal(problem.formula, &problem.rows);
    let weighted = diagonal
        .iter()
        .enumerate()
        .map(|(i, entry)| entry.abs() * problem.weights.map_or(1.0, |weights| weights[i]));
    // Rounding errors of independent signs move the spectrum by about the diagonal's norm times
    // theirs.
    let noise =
        16.0 * T::PRECISION.roundoff() * weighted.map(|entry| entry * entry).sum::<f64>().sqrt();
    let tolerance =
        problem.tolerance.unwrap_or(if T::PRECISION == Precision::Single { 1e-4 } else { 1e-8 });

    let mut is_fast = false;
    let (pairs, report) = if let Some(map) = map {
        let reason = format!("the kernel has only {} explicit features", map.size());
        (
            by_features(engine, problem, &map, &row_weights, noise)?,
            FitReport::exact("eigen", reason),
        )
    } else if dense {
        let exact = engine.operator::<f64>(problem.formula, problem.rows.clone())?;
        let mut matrix = engine.block(&exact, &problem.rows)?;
        row_weights.transform(&mut matrix, 0.0)?;
        let reason = format!(
            "finding all eigenvectors is faster when {count} components of {n} rows are requested"
        );
        (leading(engine, matrix, count)?, FitReport::exact("eigen", reason))
    } else {
        is_fast =
            fast_sums::prepare(engine, &mut k, problem.formula, count + SPARE, budget.left())?;
        let target_residual =
            problem.tolerance.unwrap_or(match (T::PRECISION, problem.rows.matrix.precision()) {
                (Precision::Single, _) if n <= SMALL.1 => 1e-6,
                (Precision::Single, _) => 1e-5,
                // This is far below the error that rounding the rows to float32 has already caused.
                (_, Precision::Single) => 1e-9,
                _ => 1e-12,
            });
        let pairs = lanczos(
            engine,
            problem,
            &|u| row_weights.transformed_product(u, |a| engine.apply_symmetric(&k, a)),
            target_residual,
            noise,
        )?;
        (
            pairs,
            FitReport::exact(
                "lanczos",
                "few components were requested, so the kernel matrix need not be factorized".into(),
            ),
        )
    };

    let Pairs { values, mut vectors, iterations } = pairs;
    row_weights.center(&mut vectors)?;
    let coefficients = row_weights.weighted(&vectors)?;
    let total = problem.weights.map_or(n as f64, |weights| weights.iter().sum());
    let shares = row_weights
        .weighted(&row_weights.weighted(&engine.upload(&vec![total.recip(); n].into())?)?)?;
    let means = engine
        .product(Op::Transposed(&coefficients), Op::Plain(&engine.apply_symmetric(&k, &shares)?))?;
    let means = engine.download(&means)?.into_vec();
    // A direct method is equally accurate in every column, so only a few are checked.
    let stride = if dense { values.len().div_ceil(CHECKED) } else { 1 };
    let picks = Array::from_fn(values.len(), values.len().div_ceil(stride), |i, j| {
        f64::from(i == j * stride)
    });
    let checked = engine.product(Op::Plain(&vectors), Op::Plain(&engine.upload(&picks)?))?;
    let mut residual = row_weights.transformed_product(&checked, |a| match is_fast {
        true => fast_sums::checked_product(
            engine,
            problem.formula,
            &problem.rows,
            a,
            budget.left() / 2.0,
        ),
        false => engine.apply_symmetric(&k, a),
    })?;
    engine.combine(&mut residual, &checked, |j| (1.0, -values[j * stride]))?;
    let worst = engine.column_norms(&residual)?.into_iter().fold(0.0, f64::max);
    let largest = values.iter().fold(0.0, |top: f64, value| top.max(value.abs()));
    let noise = noise.max(n as f64 * f64::EPSILON * largest);
    // If the whole spectrum is rounding error, the components are all 0, and that is exact.
    let error = if largest > noise { (worst + noise) / largest } else { 0.0 };
    let spectrum = Spectrum { values, coefficients: engine.download(&coefficients)?, means, noise };
    Ok((
        spectrum,
        report.with_residual(
            iterations,
            error,
            tolerance,
            "allow more iterations, or scale the features",
        ),
    ))
}

/// Up to `count` of a symmetric matrix's eigenpairs, from the largest down.
fn leading<E: Engine>(
    engine: &E,
    mut matrix: E::Mat<f64>,
    count: usize,
) -> Result<Pairs<E::Mat<f64>>> {
    let size = matrix.rows();
    // Negated, they come in the order that is wanted.
    engine.scale_columns(&mut matrix, &vec![-1.0; size])?;
    let (values, mut vectors) =
        engine.stage("finding the eigenvectors", || engine.eigen(&matrix))?;
    if count < size {
        let first = engine.upload(&Array::from_fn(size, count, |i, j| f64::from(i == j)))?;
        vectors = engine.product(Op::Plain(&vectors), Op::Plain(&first))?;
    }
    Ok(Pairs {
        values: values.iter().take(count).map(|value| -value).collect(),
        vectors,
        iterations: 0,
    })
}

/// With F = ΠDΦ, each eigenpair (λ, v) of the small FᵀF gives one of FFᵀ: λ and Fv/√λ.
fn by_features<E: Engine>(
    engine: &E,
    problem: &Problem,
    map: &FeatureMap,
    row_weights: &RowWeights<E>,
    noise: f64,
) -> Result<Pairs<E::Mat<f64>>> {
    let (rows, size) = (&problem.rows, map.size());
    let values = (0..rows.len()).flat_map(|row| map.apply(rows.row(row))).collect();
    let mut features = engine.upload(&Array::new(values, rows.len(), size)?)?;
    row_weights.apply_weights(&mut features)?;
    row_weights.center(&mut features)?;
    let mut gram = engine.zeros(size, size)?;
    engine.add_gram(&mut gram, Op::Plain(&features))?;
    let pairs = leading(engine, gram, problem.count)?;
    let mut vectors = engine.product(Op::Plain(&features), Op::Plain(&pairs.vectors))?;
    let floor = noise.max(rows.len() as f64 * f64::EPSILON * pairs.values[0]);
    let unit = |&value: &f64| if value > floor { value.sqrt().recip() } else { 0.0 };
    engine.scale_columns(&mut vectors, &Vec::from_iter(pairs.values.iter().map(unit)))?;
    Ok(Pairs { vectors, ..pairs })
}

/// The matrix that picks the last `count` of `total` columns, in reverse.
fn last_columns<E: Engine>(engine: &E, total: usize, count: usize) -> Result<E::Mat<f64>> {
    engine.upload(&Array::from_fn(total, count, |i, j| f64::from(i + j + 1 == total)))
}

/// Block Lanczos with full reorthogonalization and thick restarts: the basis grows by the
/// residuals of its best vectors.
fn lanczos<E: Engine>(
    engine: &E,
    problem: &Problem,
    a: Map<E::Mat<f64>>,
    target_residual: f64,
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
        let fresh = orthonormalize(engine, &basis, block)?;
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

        let (norms, goal) =
            (engine.column_norms(&block)?, (target_residual * values[0].abs() - noise).max(noise));
        let worst = norms[..problem.count].iter().copied().fold(0.0, f64::max);
        engine
            .report("solving", (worst / values[0].abs().max(worst)).ln() / target_residual.ln())?;
        let finished = worst <= goal || fresh.columns() == 0;
        if finished || iterations >= problem.max_iterations.unwrap_or(MAX_ITERATIONS) {
            return Ok(Pairs {
                vectors: best(&basis, problem.count)?,
                values: values[..problem.count].into(),
                iterations,
            });
        }
        // Only the vectors that have not converged, and the next one, are worth a pass. The other
        // spare vectors improve along with them.
        let wanted = |j: usize| f64::from(j <= problem.count && norms[j] > goal);
        engine.scale_columns(&mut block, &Vec::from_iter((0..width).map(wanted)))?;
        if size + width > BLOCKS * width {
            for matrix in [&mut basis, &mut image] {
                let kept = best(matrix, 3 * width)?;
                *matrix = empty()?;
                engine.append(matrix, &kept)?;
            }
        }
    }
}

/// Orthonormal columns that span what `block` adds to `basis`. Two passes are enough, once
/// directions that are only rounding error have been dropped.
fn orthonormalize<E: Engine>(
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
