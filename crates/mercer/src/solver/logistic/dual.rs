//! Newton's step for f = Σ aᵢk(xᵢ, ·).
//!
//! With γ the loss's gradient and W = RRᵀ its Hessian, the step is Δa = Rz − (a + γ), where
//! (I + RᵀKR)z = RᵀK(a + γ). That matrix has no eigenvalue below 1, and never divides by a
//! vanishing probability. The intercept enters as a constant feature whose step, not its value, is
//! slightly penalized: K becomes K + τ11ᵀ, and the optimum stays where it is.

use super::Problem;
use super::loss::Point;
use super::newton::{Function, Space};
use super::products::{self, Products};
use crate::data::{Array, Precision};
use crate::engine::{Budget, Engine, Op, Real, Shaped};
use crate::error::{Error, Result};
use crate::solver::cg::solve_coupled;
use crate::solver::pivoted_cholesky::{PROPOSALS, PivotedCholesky};

/// The multiply-adds that one step's preconditioner may always cost: a few milliseconds.
const FREE_SETUP: f64 = 2e8;
/// C times K's trace bounds the condition number. Below this value steps are easy, and the
/// preconditioner is made smaller.
const EASY: f64 = 2e4;
/// The entries of a preconditioner's features that are held at a time.
const BLOCK: usize = 1 << 20;

pub struct DualSpace<'a, E: Engine, T: Real> {
    engine: &'a E,
    problem: &'a Problem<'a>,
    k: Products<'a, E, T>,
    /// The F in K ≈ FFᵀ, and after it a column of ones.
    factor: E::Mat<f64>,
    /// The mean of K's diagonal.
    mean_diagonal: f64,
}

/// The memory of the operators, and of a preconditioner for the intercepts alone.
pub fn min_bytes<E: Engine>(engine: &E, problem: &Problem) -> f64 {
    let operator = engine.cost::<f64>(problem.formula, &problem.rows).bytes as f64;
    1.5 * operator
        + 24.0
            * (problem.functions().pow(2) + BLOCK.min(problem.rows.len() * problem.functions()))
                as f64
}

/// The rank that the preconditioner may have, and its memory.
pub fn capacity<T: Real>(
    engine: &impl Engine,
    problem: &Problem,
    trace: f64,
    budget: Budget,
) -> (usize, f64) {
    let (n, q) = (problem.rows.len(), problem.functions());
    // A step takes a number of passes about proportional to √C, and its preconditioner may cost
    // a fraction of that.
    let passes = (0.3 * (problem.c * trace / n as f64).sqrt()).clamp(3.0, 50.0);
    let setup = (passes * products::cost::<T>(engine, problem)).max(FREE_SETUP / n as f64)
        * (problem.c * trace / EASY).min(1.0).powi(2);
    let bytes = |rank: usize| {
        8.0 * (n * (2 * rank + 2 * PROPOSALS.min(rank))
            + 3 * (rank * q).pow(2)
            + 2 * BLOCK.min(n * rank * q)) as f64
    };
    let affordable = |&rank: &usize| {
        ((rank * q) as f64).powi(2) * (1.0 + (rank * q) as f64 / (3 * n) as f64) <= setup
            && bytes(rank) <= budget.left() / 2.0
    };
    let rank = (1..=n).take_while(affordable).count();
    (rank, bytes(rank))
}

impl<'a, E: Engine, T: Real> DualSpace<'a, E, T> {
    pub fn new(k: Products<'a, E, T>, trace: f64, capacity: usize) -> Result<Self> {
        let (engine, problem) = (k.engine, k.problem);
        let (formula, rows, n) = (problem.formula, &problem.rows, problem.rows.len());
        let exact = engine.operator::<f64>(formula, rows.clone())?;
        let mut pivoted = PivotedCholesky::<E, f64>::new(
            engine,
            formula,
            rows,
            Some(&problem.weights),
            capacity,
            problem.seed,
        )?;
        while problem.c * pivoted.remaining() > 1.0 && pivoted.grow(&exact)? > 0 {
            engine.report(
                "preconditioning",
                (pivoted.factor.columns() as f64 / capacity as f64).powi(2),
            )?;
        }
        let rank = pivoted.factor.columns();
        let mut factor = engine.reserve(n, rank + 1)?;
        engine.append(&mut factor, &pivoted.factor)?;
        engine.append(&mut factor, &engine.upload(&vec![1.0; n].into())?)?;
        let mean_diagonal = trace / problem.weights.iter().sum::<f64>();
        Ok(Self { engine, problem, k, factor, mean_diagonal })
    }

    /// The Cholesky factor of P + Σ Wᵢ ⊗ fᵢfᵢᵀ, for the Woodbury identity. P is the identity, but
    /// for the ones' entries, which are 1/τ.
    fn capacitance(&self, point: &Point, tau: f64) -> Result<Option<E::Mat<f64>>> {
        let (engine, n, rank, q) =
            (self.engine, self.factor.rows(), self.factor.columns(), self.problem.functions());
        let mut own =
            (0..q).map(|_| engine.zeros(rank, rank)).collect::<Result<Vec<E::Mat<f64>>>>()?;
        let mut shared = engine
            .zeros::<f64>(if q > 1 { rank * q } else { 0 }, if q > 1 { rank * q } else { 0 })?;
        let height = (BLOCK / (rank * q)).max(1);
        for top in (0..n).step_by(height) {
            let rows: Vec<usize> = (top..n.min(top + height)).collect();
            let features = engine.select_rows(&self.factor, &rows)?;
            let scaled = |factor: &dyn Fn(usize) -> f64| {
                let mut scaled: E::Mat<f64> = engine.convert(&features)?;
                engine.scale_rows(
                    &mut scaled,
                    &engine.upload(&Vec::from_iter(rows.iter().map(|&row| factor(row))).into())?,
                )?;
                Ok::<_, Error>(scaled)
            };
            let mut joint = engine.reserve(rows.len(), shared.columns())?;
            for (j, own) in own.iter_mut().enumerate() {
                engine.add_gram(own, Op::Plain(&scaled(&|row| point.factors(row, j).0)?))?;
                if q > 1 {
                    engine.append(&mut joint, &scaled(&|row| point.factors(row, j).1)?)?;
                }
            }
            engine.add_gram(&mut shared, Op::Plain(&joint))?;
        }
        let (own, shared) = (
            own.iter().map(|own| engine.download(own)).collect::<Result<Vec<_>>>()?,
            engine.download(&shared)?,
        );
        let entry = |a: usize, b: usize| {
            let within = if a / rank == b / rank { own[a / rank][a % rank][b % rank] } else { 0.0 };
            // The last term keeps the matrix definite where the two sums cancel.
            let prior = if a != b {
                0.0
            } else if a % rank + 1 == rank {
                tau.recip() + 1e-14 * within
            } else {
                1.0 + 1e-14 * within
            };
            prior + within - if q > 1 { shared[a][b] } else { 0.0 }
        };
        let mut matrix = engine.upload(&Array::from_fn(rank * q, rank * q, entry))?;
        Ok(engine.cholesky(&mut matrix)?.then_some(matrix))
    }

    fn precondition(&self, point: &Point, lower: &E::Mat<f64>, mut z: Array) -> Result<Array> {
        let (engine, rank, q) = (self.engine, self.factor.columns(), z.columns());
        let mut rooted = z.clone();
        point.root(&mut rooted);
        let components =
            engine.download(&engine.product(
                Op::Transposed(&engine.upload::<f64>(&rooted)?),
                Op::Plain(&self.factor),
            )?)?;
        let mut stacked = engine.upload(&components.into_vec().into())?;
        engine.solve_cholesky(lower, &mut stacked)?;
        let components =
            engine.upload(&Array::new(engine.download(&stacked)?.into_vec(), q, rank)?)?;
        let mut explained = engine
            .download(&engine.product(Op::Plain(&self.factor), Op::Transposed(&components))?)?;
        point.root_transposed(&mut explained);
        z.add_scaled(-1.0, &explained);
        Ok(z)
    }
}

impl<E: Engine, T: Real> Space for DualSpace<'_, E, T> {
    fn inner(&self, f: &Function, g: &Function) -> f64 {
        f.coefficients.dot(&g.values)
    }

    fn step(
        &mut self,
        f: &Function,
        point: &Point,
        accuracy: f64,
        expected: f64,
    ) -> Result<Function> {
        let curvature: f64 =
            point.curvatures().values().iter().sum::<f64>() / self.problem.functions() as f64;
        // So large that the penalty on the intercept's step is a ten-thousandth of its curvature.
        let tau = if self.problem.intercept {
            1e4 * (self.mean_diagonal + curvature.max(1e-12).recip())
        } else {
            1e-300
        };
        let constant = |v: &Array| {
            v.column_sums()
                .iter()
                .map(|sum| if self.problem.intercept { tau * sum } else { 0.0 })
                .collect::<Vec<f64>>()
        };
        let lower = self.capacitance(point, tau)?;
        let precondition = |z: Array| {
            lower.as_ref().map_or(Ok(z.clone()), |lower| self.precondition(point, lower, z))
        };
        let apply = |z: Array| {
            let mut coefficients = z.clone();
            point.root(&mut coefficients);
            let mut image = Function {
                values: self.k.apply(&coefficients)?,
                intercepts: constant(&coefficients),
                coefficients,
            }
            .scores();
            point.root_transposed(&mut image);
            image.add_scaled(1.0, &z);
            Ok(image)
        };

        let mut z = Array::zeros(f.values.rows(), f.values.columns());
        let mut round = 0;
        loop {
            let mut coefficients = z.clone();
            point.root(&mut coefficients);
            coefficients.add_scaled(-1.0, &point.gradient);
            let intercepts = constant(&coefficients);
            coefficients.add_scaled(-1.0, &f.coefficients);
            let step = Function { values: self.k.apply(&coefficients)?, coefficients, intercepts };

            // The system's residual is −(z + Rᵀδ), and it bounds the step's error in the Hessian's
            // norm.
            let mut residual = step.scores();
            point.root_transposed(&mut residual);
            let length = (self.inner(&step, &step).abs() + residual.dot(&residual)).sqrt();
            residual.add_scaled(1.0, &z);
            if residual.dot(&residual).sqrt() <= accuracy * length || round == 5 {
                return Ok(step);
            }
            let goal = 0.7
                * accuracy
                * if round == 0 { expected.min(length) } else { length / f64::from(round) };
            let (correction, broke_down) =
                solve_coupled(self.engine, &apply, &precondition, &residual, goal)?;
            if broke_down
                && T::PRECISION == Precision::Double
                && self.problem.formula.is_precomputed()
            {
                return Err(Error::Invalid(
                    "logistic regression needs a kernel matrix that is positive semi-definite"
                        .into(),
                ));
            }
            z.add_scaled(-1.0, &correction);
            round += 1;
        }
    }

    fn correct(&mut self, f: &mut Function) -> Result<bool> {
        self.k.correct(f)
    }
}
