//! Explicit feature maps, which make the kernel trick checkable.

use crate::context::Context;
use crate::data::{Float, Matrix, Precision};
use crate::engine::{Backend, Budget, Engine};
use crate::error::{Error, Result, ensure};
use crate::kernel::{FeatureMap, Formula, Kernel, Monomials};

/// The most terms that a map may have. Its own table takes 24 bytes a term.
const MAX_TERMS: f64 = 1e7;
const MAX_ORDER: u32 = 1000;

/// A map φ with ⟨φ(x), φ(z)⟩ = k(x, z), written out. Each feature is a multiple of a monomial.
///
/// ```
/// use mercer::{Context, ExplicitMap, Matrix};
///
/// let map = ExplicitMap::polynomial(2, 1.0, 0.0, 2)?;
/// assert_eq!(map.names(&["a", "b"])?, ["a^2", "a b", "b^2"]);
///
/// let phi = map.apply(&Matrix::dense(vec![1.0, 3.0], 1, 2)?, &Context::new())?.to_vec::<f64>();
/// let squared_norm: f64 = phi.iter().map(|value| value * value).sum();
/// assert!((squared_norm - 100.0).abs() < 1e-12);
/// # Ok::<(), mercer::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ExplicitMap {
    features: usize,
    monomials: Monomials,
    series: Series,
}

#[derive(Clone, Debug)]
enum Series {
    Polynomial(FeatureMap),
    Gaussian { gamma: f64 },
}

impl ExplicitMap {
    /// The exact φ of (γ⟨x, z⟩ + coef0)^degree, for rows of this many features.
    pub fn polynomial(features: usize, gamma: f64, coef0: f64, degree: u32) -> Result<Self> {
        let formula = Kernel::polynomial(gamma, coef0, degree).formula(features)?;
        let (Formula::Computed(tree), true) = (&formula, coef0 >= 0.0) else {
            return Err(Error::Invalid(format!(
                "with coef0 = {coef0}, which is negative, the kernel has no real feature map"
            )));
        };
        let monomials = monomials(features, degree)?;
        Ok(Self {
            features,
            monomials,
            series: Series::Polynomial(FeatureMap::new(tree, features)?),
        })
    }

    /// The φ of exp(−γ‖x − z‖²) = exp(−γ‖x‖²)·exp(−γ‖z‖²)·Σⱼ (2γ⟨x, z⟩)ʲ/j!, cut off after j = `order`.
    /// It is accurate where 2γ‖x‖‖z‖ is well below the order.
    pub fn gaussian(features: usize, gamma: f64, order: u32) -> Result<Self> {
        Kernel::rbf(gamma).formula(features)?;
        ensure!(order <= MAX_ORDER, "the order may be at most {MAX_ORDER}, not {order}");
        Ok(Self {
            features,
            monomials: monomials(features, order)?,
            series: Series::Gaussian { gamma },
        })
    }

    /// The length of φ.
    pub fn size(&self) -> usize {
        match &self.series {
            Series::Polynomial(map) => map.size(),
            Series::Gaussian { .. } => self.monomials.len(),
        }
    }

    /// Each feature's monomial, such as `a^2 b`, given the names of the input columns.
    pub fn names(&self, columns: &[impl AsRef<str>]) -> Result<Vec<String>> {
        ensure!(
            columns.len() == self.features,
            "the map has {} input features, not {}",
            self.features,
            columns.len()
        );
        // A map that leaves terms out leaves out the lower degrees, which come first.
        Ok((self.monomials.len() - self.size()..self.monomials.len())
            .map(|term| self.monomials.name(term, columns))
            .collect())
    }

    /// φ of each row, in the rows' precision.
    pub fn apply(&self, rows: &Matrix, context: &Context) -> Result<Matrix<'static>> {
        ensure!(
            rows.columns() == self.features,
            "the map has {} input features, not {}",
            self.features,
            rows.columns()
        );
        let bytes = rows.rows() as f64 * (self.size() * rows.precision().bytes()) as f64;
        Budget::new(context)
            .spend(bytes, &format!("a feature map of {} × {}", rows.rows(), self.size()))?;
        match rows.precision() {
            Precision::Single => self.apply_as::<f32>(rows, context),
            Precision::Double => self.apply_as::<f64>(rows, context),
        }
    }

    fn apply_as<T: Float>(&self, rows: &Matrix, context: &Context) -> Result<Matrix<'static>> {
        let (engine, size) = (Backend::new(context), self.size());
        let mut values = Vec::with_capacity(rows.rows() * size);
        for i in 0..rows.rows() {
            if i % ((1 << 20) / size + 1) == 0 {
                engine.report("mapping the rows", i as f64 / rows.rows() as f64)?;
            }
            let phi = match &self.series {
                Series::Polynomial(map) => map.apply(rows.row(i)),
                Series::Gaussian { gamma } => {
                    let (x, mut phi) = (rows.select(&[i]).to_vec::<f64>(), vec![0.0; size]);
                    let envelope =
                        (-gamma * x.iter().map(|value| value * value).sum::<f64>()).exp();
                    self.monomials.write(
                        &x,
                        envelope,
                        |j| (2.0 * gamma / f64::from(j)).sqrt(),
                        &mut phi,
                    );
                    phi
                }
            };
            values.extend(phi.into_iter().map(T::nearest));
        }
        Matrix::dense(values, rows.rows(), size).map_err(|_| Error::overflow())
    }
}

fn monomials(features: usize, degree: u32) -> Result<Monomials> {
    ensure!(features > 0, "a feature map needs at least one input feature");
    let count = Monomials::count(features, degree);
    let size = if count < 1e18 { format!("{count}") } else { format!("{count:.2e}") };
    ensure!(
        count <= MAX_TERMS,
        "degree {degree} in {features} features gives {size} terms, and a map may have at most {MAX_TERMS}; use the kernel itself"
    );
    Ok(Monomials::new(features, degree))
}
