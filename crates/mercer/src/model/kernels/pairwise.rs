//! Kernel values and products for users who want the matrix itself.

use crate::context::Context;
use crate::data::{Array, Matrix, Precision};
use crate::engine::{Algebra, Backend, Budget, Engine, Real, Rows, Tolerance};
use crate::error::{Error, Result, ensure};
use crate::kernel::{Formula, Kernel};

impl Kernel {
    /// The matrix K(X, Z), in `f32` if both inputs are and in `f64` otherwise. A rule for γ is
    /// applied to Z.
    pub fn matrix(&self, x: &Matrix, z: &Matrix, context: &Context) -> Result<Matrix<'static>> {
        let pair = Pair::new(self, x, z, context)?;
        let entries = x.rows() as f64 * z.rows() as f64;
        let task = format!("a {} × {} kernel matrix", x.rows(), z.rows());
        let given = x.precision().max(z.precision());
        let budget = Budget::new(context).hold(entries * given.bytes() as f64);
        match (pair.precision, given) {
            (Precision::Single, _) => pair.matrix::<f32, f32>(budget, &task),
            (Precision::Double, Precision::Single) => pair.matrix::<f64, f32>(budget, &task),
            (Precision::Double, Precision::Double) => pair.matrix::<f64, f64>(budget, &task),
        }
    }

    /// The product K(X, Z)·V, which never forms the matrix. A rule for γ is applied to Z.
    ///
    /// ```
    /// use mercer::{Context, Kernel, Matrix};
    ///
    /// let x = Matrix::dense(vec![0.0, 1.0], 2, 1)?;
    /// let sums = Kernel::rbf(1.0).apply(&x, &x, &vec![1.0, 1.0].into(), &Context::new())?;
    /// assert!((sums[0][0] - (1.0 + (-1.0_f64).exp())).abs() < 1e-15);
    /// # Ok::<(), mercer::Error>(())
    /// ```
    pub fn apply(&self, x: &Matrix, z: &Matrix, v: &Array, context: &Context) -> Result<Array> {
        Pair::for_product(self, x, z, v, context)?.product(
            v,
            Tolerance { is_entrywise: true, ..Tolerance::in_norm(0.0) },
            context,
        )
    }

    /// The product K(X, Z)·V by the fastest method whose error has a norm of at most `rtol` times
    /// that of |K|·|V|.
    ///
    /// For a stationary kernel on up to three features, the time is then about linear in the rows.
    /// A tolerance that no faster method can meet gives direct sums in float64.
    ///
    /// ```
    /// use mercer::{Context, Kernel, Matrix};
    ///
    /// // The sum over a fine grid is close to the Gaussian integral.
    /// let x = Matrix::dense((0..100_000).map(|i| f64::from(i) / 1e3).collect::<Vec<_>>(), 100_000, 1)?;
    /// let v = vec![1e-3; 100_000].into();
    /// let sums = Kernel::rbf(1.0).apply_within(&x, &x, &v, 1e-6, &Context::new())?;
    /// assert!((sums[50_000][0] / std::f64::consts::PI.sqrt() - 1.0).abs() < 1e-6);
    /// # Ok::<(), mercer::Error>(())
    /// ```
    pub fn apply_within(
        &self,
        x: &Matrix,
        z: &Matrix,
        v: &Array,
        rtol: f64,
        context: &Context,
    ) -> Result<Array> {
        /// Float32 tiles are sure to meet this tolerance.
        const FLOAT32_RTOL: f64 = 1e-4;
        ensure!(rtol >= 0.0, "rtol must be 0 or above, not {rtol}");
        let mut pair = Pair::for_product(self, x, z, v, context)?;
        if rtol < FLOAT32_RTOL {
            pair.precision = Precision::Double;
        }
        pair.product(v, Tolerance::in_norm(rtol.min(1.0)), context)
    }
}

struct Pair<'a> {
    engine: Backend,
    formula: Formula,
    x: Rows<'a>,
    z: Rows<'a>,
    precision: Precision,
}

impl<'a> Pair<'a> {
    fn new(kernel: &Kernel, x: &Matrix<'a>, z: &Matrix<'a>, context: &Context) -> Result<Self> {
        ensure!(
            x.columns() == z.columns(),
            "X has {} features but Z has {}",
            x.columns(),
            z.columns()
        );
        ensure!(z.rows() > 0, "Z has no rows");
        let formula = kernel.resolve(z, None)?.formula(z.columns())?;
        ensure!(!formula.is_precomputed(), "a precomputed kernel has nothing to compute");
        let precision = formula
            .check_rows(x)?
            .max(formula.check_rows(z)?)
            .max(x.precision())
            .max(z.precision());
        Ok(Self {
            engine: Backend::new(context),
            formula,
            x: Rows::all(x),
            z: Rows::all(z),
            precision,
        })
    }

    fn matrix<T: Real, Out: Real>(&self, budget: Budget, task: &str) -> Result<Matrix<'static>> {
        let (rows, columns) = (self.x.len(), self.z.len());
        let height = ((1 << 22) / columns).max(96).min(rows).max(1);
        let bytes =
            self.engine.cost::<T>(&self.formula, &self.z).bytes + height * columns * size_of::<T>();
        budget.spend(bytes as f64, task)?;
        let k = self.engine.operator::<T>(&self.formula, self.z.clone())?;
        let mut values = Vec::with_capacity(rows * columns);
        for top in (0..rows).step_by(height) {
            self.engine.report("computing the kernel matrix", top as f64 / rows as f64)?;
            let block = self.engine.block(&k, &self.x.select(top..rows.min(top + height)))?;
            self.engine.read(&block, |block| {
                values.extend(block.iter().map(|value| Out::nearest(value.wide())))
            })?;
        }
        Matrix::dense(values, rows, columns).map_err(|_| Error::overflow())
    }

    fn for_product(
        kernel: &Kernel,
        x: &Matrix<'a>,
        z: &Matrix<'a>,
        v: &Array,
        context: &Context,
    ) -> Result<Self> {
        ensure!(v.rows() == z.rows(), "Z has {} rows but V has {}", z.rows(), v.rows());
        ensure!(v.is_finite(), "V contains NaN or infinity");
        Self::new(kernel, x, z, context)
    }

    /// K·V within the tolerance, or within the precision's rounding if that is greater.
    fn product(&self, v: &Array, mut tolerance: Tolerance, context: &Context) -> Result<Array> {
        tolerance.rtol = tolerance.rtol.max(self.precision.roundoff());
        let budget = Budget::new(context);
        match self.precision {
            Precision::Single => self.product_in::<f32>(v, tolerance, budget),
            Precision::Double => self.product_in::<f64>(v, tolerance, budget),
        }
    }

    fn product_in<T: Real>(
        &self,
        v: &Array,
        tolerance: Tolerance,
        budget: Budget,
    ) -> Result<Array> {
        let Self { engine, formula, x, z, .. } = self;
        let budget = budget.hold(16.0 * (x.len() + v.rows()) as f64 * v.columns() as f64);
        budget.spend(engine.cost::<T>(formula, z).bytes as f64, "the kernel product")?;
        let v = engine.upload(v)?;
        match fast_product::<_, T>(engine, formula, (x, z), &v, tolerance, budget)? {
            Some(sums) => Ok(sums),
            None => product(engine, &engine.operator::<T>(formula, z.clone())?, x, &v),
        }
    }
}

/// K(X, Z)·V within the tolerance, if a method that takes less than n² time pays and fits the budget.
pub fn fast_product<E: Engine, T: Real>(
    engine: &E,
    formula: &Formula,
    rows: (&Rows, &Rows),
    v: &E::Mat<f64>,
    tolerance: Tolerance,
    budget: Budget,
) -> Result<Option<Array>> {
    let sums = engine.apply_fast::<T>(formula, rows, v, tolerance, budget.left())?;
    sums.map(|sums| finite(engine.download(&sums)?)).transpose()
}

fn finite(product: Array) -> Result<Array> {
    if product.is_finite() { Ok(product) } else { Err(Error::overflow()) }
}

pub fn product<E: Engine, T: Real>(
    engine: &E,
    k: &E::Operator<'_, T>,
    x: &Rows,
    v: &E::Mat<f64>,
) -> Result<Array> {
    finite(engine.download(&engine.stage("evaluating the kernel", || engine.apply(k, x, v))?)?)
}
