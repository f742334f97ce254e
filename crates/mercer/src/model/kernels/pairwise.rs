//! Kernel values and products for users who want the matrix itself.

use crate::context::Context;
use crate::data::{Array, Matrix, Precision};
use crate::engine::{Algebra, Backend, Budget, Engine, Real, Rows};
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
        ensure!(v.rows() == z.rows(), "Z has {} rows but V has {}", z.rows(), v.rows());
        ensure!(v.is_finite(), "V contains NaN or infinity");
        let pair = Pair::new(self, x, z, context)?;
        match pair.precision {
            Precision::Single => pair.apply::<f32>(v, Budget::new(context)),
            Precision::Double => pair.apply::<f64>(v, Budget::new(context)),
        }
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

    fn apply<T: Real>(&self, v: &Array, budget: Budget) -> Result<Array> {
        let bytes = self.engine.cost::<T>(&self.formula, &self.z).bytes as f64;
        let operands = 16.0 * (self.x.len() + v.rows()) as f64 * v.columns() as f64;
        budget.spend(bytes + operands, "the kernel product")?;
        let k = self.engine.operator::<T>(&self.formula, self.z.clone())?;
        product(&self.engine, &k, &self.x, &self.engine.upload(v)?)
    }
}

pub fn product<E: Engine, T: Real>(
    engine: &E,
    k: &E::Operator<'_, T>,
    x: &Rows,
    v: &E::Mat<f64>,
) -> Result<Array> {
    let product =
        engine.download(&engine.stage("evaluating the kernel", || engine.apply(k, x, v))?)?;
    if product.is_finite() { Ok(product) } else { Err(Error::overflow()) }
}
