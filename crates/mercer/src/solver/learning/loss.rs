//! Ridge's leave-one-out error on one batch of rows, and its gradient in the kernel.
//!
//! Let C be the inverse of K + αS⁻¹, bordered for the intercept, and D its diagonal, or with groups
//! its diagonal blocks. The coefficients are a = Cy, and the held-out residuals r = D⁻¹a. Since
//! dC = −C·dK·C, the error L = rᵀSr moves by 2⟨CBC − Cuaᵀ, dK⟩, where u = D⁻¹Sr and B is the part
//! of urᵀ that lies on D.

use crate::data::{Array, Matrix};
use crate::engine::{Engine, Op, Rows, Shaped};
use crate::error::Result;
use crate::kernel::{Atom, Profile, Statistic};

/// Rows in the current metric, with what they should predict.
pub struct Batch {
    rows: Matrix<'static>,
    distances: Array,
    targets: Array,
    weights: Vec<f64>,
    groups: Option<Vec<usize>>,
    /// The rows before this one help to predict, but their own errors do not count.
    first_scored: usize,
}

/// The derivatives of ln L.
pub struct Gradient {
    /// In ln γ and ln α.
    pub gamma: f64,
    pub alpha: f64,
    /// The Laplacian of the derivatives in each pair's squared distance.
    laplacian: Array,
}

/// What the error and its gradient share.
pub struct Fit<E: Engine> {
    pub error: f64,
    profile: Profile,
    alpha: f64,
    kernel: Array,
    /// An R with RᵀR = C.
    root: E::Mat<f64>,
    blocks: Blocks<E>,
    coefficients: E::Mat<f64>,
    residuals: Array,
}

/// D⁻¹.
enum Blocks<E: Engine> {
    Reciprocals(E::Mat<f64>),
    Cholesky(E::Mat<f64>),
}

impl<E: Engine> Blocks<E> {
    fn solve(&self, engine: &E, mut b: E::Mat<f64>) -> Result<E::Mat<f64>> {
        match self {
            Self::Reciprocals(factors) => engine.scale_rows(&mut b, factors)?,
            Self::Cholesky(lower) => engine.solve_cholesky(lower, &mut b)?,
        }
        Ok(b)
    }
}

/// ‖x − z‖², with a row for each z.
pub fn squared_distances<E: Engine>(engine: &E, z: &Rows, x: &Rows) -> Result<Array> {
    let formula = Atom::bare(Statistic::SquaredDistance, None).into();
    engine.download(&engine.block(&engine.operator::<f64>(&formula, z.clone())?, x)?)
}

impl Batch {
    pub fn new<E: Engine>(
        engine: &E,
        rows: Matrix<'static>,
        targets: Array,
        weights: Vec<f64>,
        groups: Option<Vec<usize>>,
    ) -> Result<Self> {
        let distances = squared_distances(engine, &Rows::all(&rows), &Rows::all(&rows))?;
        // Leaving out the only group would leave nothing.
        let groups = groups.filter(|groups| groups.iter().any(|&group| group != groups[0]));
        Ok(Self { rows, distances, targets, weights, groups, first_scored: 0 })
    }

    /// Scores only the rows from `first` on, which are left out together.
    pub fn scored_from(self, first: usize) -> Self {
        let groups = Some((0..self.weights.len()).map(|row| row.min(first)).collect());
        Self { groups, first_scored: first, ..self }
    }

    /// The median of some of the squared distances that are not 0.
    pub fn typical_distance(&self) -> Option<f64> {
        let some = self.distances.values().iter().step_by(self.weights.len() / 16 * 2 + 1);
        let mut some = Vec::from_iter(some.copied().filter(|distance| distance.is_normal()));
        let middle = some.len().checked_sub(1)? / 2;
        Some(*some.select_nth_unstable_by(middle, f64::total_cmp).1)
    }

    /// Ridge on the batch, unless α is too small for float64.
    pub fn fit<E: Engine>(
        &self,
        engine: &E,
        profile: Profile,
        alpha: f64,
    ) -> Result<Option<Fit<E>>> {
        let n = self.weights.len();
        let mut kernel = Array::zeros(n, n);
        for i in 0..n {
            (0..i).for_each(|j| kernel[i][j] = profile.value(self.distances[i][j]));
            kernel[i][i] = 1.0 + alpha / self.weights[i];
        }
        let mut lower = engine.upload(&kernel)?;
        if !engine.cholesky(&mut lower)? {
            return Ok(None);
        }
        let mut root = engine.zeros(n, n)?;
        engine.add_to_diagonal(&mut root, 1.0)?;
        engine.solve_triangular(Op::Plain(&lower), &mut root)?;
        // C = RᵀΠR, where R = L⁻¹ and Π projects away from R·1.
        let along =
            engine.product(Op::Plain(&root), Op::Plain(&engine.upload(&vec![1.0; n].into())?))?;
        let sums = engine.product(Op::Transposed(&root), Op::Plain(&along))?;
        let length = engine.column_dots(&along, &along)?[0];
        engine.add_product(&mut root, -length.recip(), Op::Plain(&along), Op::Transposed(&sums))?;

        let blocks = if self.groups.is_some() {
            let mut blocks = engine.upload(&self.within_groups(&gram(engine, &root)?))?;
            if !engine.cholesky(&mut blocks)? {
                return Ok(None);
            }
            Blocks::Cholesky(blocks)
        } else {
            let diagonal = engine.column_dots(&root, &root)?;
            Blocks::Reciprocals(engine.upload(&Array::from_fn(n, 1, |i, _| diagonal[i].recip()))?)
        };
        let coefficients = times_gram(engine, &root, &engine.upload(&self.targets)?)?;
        let residuals = engine.download(&blocks.solve(engine, engine.convert(&coefficients)?)?)?;
        let error = self.weighted(&residuals).dot(&residuals);
        let fit = Fit { error, profile, alpha, kernel, root, blocks, coefficients, residuals };
        Ok(error.is_finite().then_some(fit))
    }

    /// The gradient at a fit whose error is not 0.
    pub fn gradient<E: Engine>(&self, engine: &E, fit: Fit<E>) -> Result<Gradient> {
        let (n, r, a) = (self.weights.len(), &fit.residuals, &fit.coefficients);
        let u = fit.blocks.solve(engine, engine.upload(&self.weighted(r))?)?;
        let (image, u) = (times_gram(engine, &fit.root, &u)?, engine.download(&u)?);
        let b = |i: usize, j: usize| u[i].iter().zip(&r[j]).map(|(u, r)| u * r).sum::<f64>();
        // dK is symmetric, so the lower triangle of the symmetric part of CBC − Cuaᵀ is enough.
        let (mut inverse, mut kernel_gradient) =
            (engine.upload(&gram(engine, &fit.root)?)?, engine.zeros(n, n)?);
        if self.groups.is_some() {
            let b = self.within_groups(&Array::from_fn(n, n, |i, j| (b(i, j) + b(j, i)) / 2.0));
            let right = engine.product(Op::Plain(&engine.upload(&b)?), Op::Plain(&inverse))?;
            engine.add_product(
                &mut kernel_gradient,
                1.0,
                Op::Plain(&inverse),
                Op::Plain(&right),
            )?;
        } else {
            engine.scale_columns(&mut inverse, &Vec::from_iter((0..n).map(|i| b(i, i).sqrt())))?;
            engine.add_gram(&mut kernel_gradient, Op::Transposed(&inverse))?;
        }
        engine.add_product(&mut kernel_gradient, -0.5, Op::Plain(&image), Op::Transposed(a))?;
        engine.add_product(&mut kernel_gradient, -0.5, Op::Plain(a), Op::Transposed(&image))?;

        let (mut laplacian, mut degrees) = (engine.download(&kernel_gradient)?, vec![0.0; n]);
        let (mut gamma, mut alpha) = (0.0, 0.0);
        for i in 0..n {
            alpha += 2.0 * laplacian[i][i] * fit.alpha / (self.weights[i] * fit.error);
            for j in 0..i {
                let distance = self.distances[i][j];
                let slope = fit.kernel[i][j] * fit.profile.log_slope(distance);
                let pair = 4.0 * laplacian[i][j] * slope / fit.error;
                gamma += pair * distance;
                (laplacian[i][j], laplacian[j][i]) = (-pair, -pair);
                degrees[i] += pair;
                degrees[j] += pair;
            }
        }
        (0..n).for_each(|i| laplacian[i][i] = degrees[i]);
        Ok(Gradient { gamma, alpha, laplacian })
    }

    /// The derivatives of ln L in the E of Z ↦ Z(I + E), which are 2ZᵀΛZ for the Laplacian Λ: all
    /// of them, or the diagonal as one column.
    pub fn map_gradient<E: Engine>(
        &self,
        engine: &E,
        gradient: &Gradient,
        full: bool,
    ) -> Result<Array> {
        let (rows, features) = (Rows::all(&self.rows), self.rows.columns());
        let left =
            engine.download(&engine.accumulate(&rows, &engine.upload(&gradient.laplacian)?)?)?;
        if full {
            let left =
                engine.upload(&Array::from_fn(rows.len(), features, |i, j| 2.0 * left[j][i]))?;
            return engine.download(&engine.accumulate(&rows, &left)?);
        }
        let mut diagonal = vec![0.0; features];
        for i in 0..rows.len() {
            rows.row(i).for_each(|j, value| diagonal[j] += 2.0 * value * left[j][i]);
        }
        Ok(diagonal.into())
    }

    fn weighted(&self, values: &Array) -> Array {
        let weight = |row: usize| if row < self.first_scored { 0.0 } else { self.weights[row] };
        Array::from_fn(values.rows(), values.columns(), |i, j| weight(i) * values[i][j])
    }

    /// The matrix with 0 wherever its row and column lie in different groups.
    fn within_groups(&self, matrix: &Array) -> Array {
        let groups = self.groups.as_deref().unwrap_or_default();
        let entry = |i: usize, j: usize| if groups[i] == groups[j] { matrix[i][j] } else { 0.0 };
        Array::from_fn(groups.len(), groups.len(), entry)
    }
}

/// RᵀR.
fn gram<E: Engine>(engine: &E, root: &E::Mat<f64>) -> Result<Array> {
    let mut lower = engine.zeros(root.rows(), root.rows())?;
    engine.add_gram(&mut lower, Op::Plain(root))?;
    let mut gram = engine.download(&lower)?;
    (0..gram.rows()).for_each(|i| (0..i).for_each(|j| gram[j][i] = gram[i][j]));
    Ok(gram)
}

/// RᵀRV.
fn times_gram<E: Engine>(engine: &E, root: &E::Mat<f64>, v: &E::Mat<f64>) -> Result<E::Mat<f64>> {
    engine.product(Op::Transposed(root), Op::Plain(&engine.product(Op::Plain(root), Op::Plain(v))?))
}
