//! Maps z with ⟨z(x), z(y)⟩ ≈ k(x, y), after which a linear model stands in for a kernel one.

use crate::context::Context;
use crate::data::{Array, Dataset, Matrix, Precision};
use crate::engine::{Algebra, Backend, Budget, Engine, Op, Real, Rows};
use crate::error::{Error, Result, ensure};
use crate::kernel::{Gamma, Kernel};
use crate::model::expansion::{Expansion, Terms};
use crate::model::fitted::{Body, Model};
use crate::model::method::Method;
use crate::model::training::Training;
use crate::solver::FitReport;

/// The most that a batch of rows takes on its way to the result.
const BATCH_BYTES: f64 = 32e6;

/// Nyström's map z(x) = K(Z, Z)^−½ k(Z, x), which is exact on the span of the centers Z.
///
/// ```
/// use mercer::{Context, Dataset, Kernel, Matrix, Nystroem};
///
/// let (centers, context) = (Matrix::dense(vec![0.0, 1.0], 2, 1)?, Context::new());
/// let map = Nystroem::new(Kernel::rbf(1.0)).fit(&Dataset::unlabeled(centers.clone())?, &context)?;
/// let z = map.transform(&centers, &context)?.to_vec::<f64>();
/// assert!((z[0] * z[2] + z[1] * z[3] - (-1.0_f64).exp()).abs() < 1e-14);
/// # Ok::<(), mercer::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Nystroem {
    kernel: Kernel,
}

impl Nystroem {
    /// The map for this kernel.
    pub fn new(kernel: Kernel) -> Self {
        Self { kernel }
    }

    /// Takes every row of the data as a center. Directions that they do not span, as when a row is
    /// repeated, are mapped to 0, so no jitter is needed.
    pub fn fit(&self, centers: &Dataset, context: &Context) -> Result<Model> {
        let training = Training::new(&self.kernel, centers, context)?;
        let (engine, m) = (&training.engine, training.len());
        let operator = engine.cost::<f64>(&training.formula, &training.rows).bytes as f64;
        training
            .budget
            .spend(operator + 48.0 * (m as f64).powi(2), &format!("a map of {m} centers"))?;
        let k = engine.operator::<f64>(&training.formula, training.rows.clone())?;
        let gram = engine.block(&k, &training.rows)?;
        if !engine.read(&gram, |values| values.iter().all(|value| value.is_finite()))? {
            return Err(Error::overflow());
        }
        let (values, mut vectors) = engine.stage("factorizing", || engine.eigen(&gram))?;
        drop(gram);

        // Rounding alone moves the eigenvalues by this much.
        let largest = values[m - 1].max(-values[0]);
        let noise = largest * m as f64 * f64::EPSILON;
        let root = |&value: &f64| if value > noise { value.powf(-0.25) } else { 0.0 };
        engine.scale_columns(&mut vectors, &Vec::from_iter(values.iter().map(root)))?;
        let inverse_root = engine.product(Op::Plain(&vectors), Op::Transposed(&vectors))?;
        let terms = Terms::new((0..m).collect(), engine.download(&inverse_root)?, vec![0.0; m]);

        let rank = values.iter().filter(|&&value| value > noise).count();
        let mut report = FitReport::exact("eigen", format!("{m} centers span {rank} dimensions"));
        if values[0] < -1e-5 * largest {
            let warning =
                "the kernel is indefinite on these rows; its negative eigenvalues count as 0";
            report.warnings.push(warning.into());
        }
        // The m features share k(x, x), whose mean is that of the eigenvalues.
        let spread = values.iter().map(|value| value.max(0.0)).sum::<f64>().sqrt() / m as f64;
        let expansion = training.expansion(terms, &vec![spread; m])?;
        Ok(map(Method::Nystroem, expansion, centers, report))
    }
}

/// Random Fourier features z(x) = √(2/D)·cos(√(2γ)·Wᵀx + b), whose inner products are
/// exp(−γ‖x − y‖²) on average (Rahimi and Recht, 2007).
#[derive(Clone, Debug)]
#[must_use]
pub struct FourierFeatures {
    gamma: Gamma,
    normals: Array,
    phases: Vec<f64>,
}

impl FourierFeatures {
    /// The map for these draws: W, standard normal with a row for each input feature and D columns,
    /// and b, uniform from 0 to 2π.
    pub fn new(gamma: impl Into<Gamma>, normals: Array, phases: Vec<f64>) -> Self {
        Self { gamma: gamma.into(), normals, phases }
    }

    /// Takes nothing from the data but its width, and γ if that is a rule.
    pub fn fit(&self, data: &Dataset, context: &Context) -> Result<Model> {
        let Self { normals, phases, .. } = self;
        let (features, count) = (data.rows.columns(), phases.len());
        ensure!(
            count > 0 && (normals.rows(), normals.columns()) == (features, count),
            "{features} features and {count} phases do not suit {} × {} draws",
            normals.rows(),
            normals.columns()
        );
        let kernel = Kernel::rbf(self.gamma).resolve(&data.rows, data.weights.as_deref())?;
        kernel.formula(features)?;
        let gamma = kernel.gamma().unwrap_or_default();
        let task = format!("a map of {features} features to {count}");
        Budget::new(context).spend(8.0 * normals.values().len() as f64, &task)?;
        let weights = Array::from_fn(count, features, |k, j| (2.0 * gamma).sqrt() * normals[j][k]);
        ensure!(
            weights.is_finite() && phases.iter().all(|b| b.is_finite()),
            "a draw is not finite"
        );

        let terms = Terms::new(Vec::new(), Array::zeros(0, count), phases.clone());
        let terms = Terms { primal: Some(weights), ..terms };
        let expansion = Training::new(&Kernel::linear(), data, context)?.expansion(terms, &[])?;
        let report = FitReport::exact("random", "there is nothing to solve".into());
        Ok(map(Method::Fourier { gamma }, expansion, data, report))
    }
}

fn map(method: Method, expansion: Expansion, data: &Dataset, report: FitReport) -> Model {
    Model { classes: None, ..Model::new(Body::Expansion(method, expansion), data, report) }
}

/// The Fourier features of these angles.
pub fn cosines(mut angles: Array) -> Array {
    let amplitude = amplitude(angles.columns());
    angles.values_mut().iter_mut().for_each(|angle| *angle = amplitude * angle.cos());
    angles
}

fn amplitude(count: usize) -> f64 {
    (2.0 / count as f64).sqrt()
}

impl Model {
    /// Whether its scores are new features for a row, and predict nothing.
    pub(crate) fn is_transformer(&self) -> bool {
        matches!(&self.body, Body::Expansion(method, _) if method.transforms())
    }

    /// A transformer's [`scores`](Self::scores), as rows in the precision of those given.
    pub fn transform(&self, rows: &Matrix, context: &Context) -> Result<Matrix<'static>> {
        match (self.expansion().filter(|_| self.is_transformer()), rows.precision()) {
            (Some(expansion), Precision::Single) => {
                self.transform_as::<f32>(expansion, rows, context)
            }
            (Some(expansion), Precision::Double) => {
                self.transform_as::<f64>(expansion, rows, context)
            }
            (None, _) => Err(Error::Invalid(format!("a {} model does not transform", self.kind()))),
        }
    }

    fn transform_as<T: Real>(
        &self,
        expansion: &Expansion,
        rows: &Matrix,
        context: &Context,
    ) -> Result<Matrix<'static>> {
        let (engine, width) = (Backend::new(context), expansion.intercepts().len());
        let bytes = rows.rows() as f64 * (width * size_of::<T>()) as f64;
        let task = format!("a feature map of {} × {width}", rows.rows());
        let budget = Budget::new(context).spend(bytes, &task)?;
        let mut values = vec![T::nearest(0.0); rows.rows() * width];
        let is_fourier = matches!(self.body, Body::Expansion(Method::Fourier { .. }, _));
        if !(is_fourier && waves(&engine, expansion, &self.prepare(rows)?, &mut values, budget)?) {
            let room = BATCH_BYTES.min(budget.left() / 4.0);
            rows.for_each_batch(expansion.row_bytes(), room, |first, batch| {
                let scores = self.scores(batch, context)?;
                let out = values[first * width..].iter_mut();
                out.zip(scores.values()).for_each(|(out, &score)| *out = T::nearest(score));
                engine.check_in()
            })?;
        }
        Matrix::dense(values, rows.rows(), width).map_err(|_| Error::overflow())
    }
}

/// Writes the Fourier features of X from tiles in `T`, unless it says that those do not suit.
fn waves<T: Real>(
    engine: &Backend,
    expansion: &Expansion,
    x: &Matrix,
    out: &mut [T],
    budget: Budget,
) -> Result<bool> {
    /// Fewer rows do not repay packing the frequencies.
    const FEWEST_ROWS: usize = 32;
    let (phases, features) = (expansion.intercepts(), expansion.rows().columns());
    let suits = x.rows() >= FEWEST_ROWS && x.columns() == features;
    let Some(weights) = suits.then(|| expansion.linear_weights()).flatten() else {
        return Ok(false);
    };
    let w = Matrix::dense(weights.into_vec(), phases.len(), features)?;
    let (formula, z) = (Kernel::linear().formula(features)?, Rows::all(&w));
    let height = ((1 << 21) / phases.len()).max(96).min(x.rows());
    let bytes =
        w.bytes() + engine.cost::<T>(&formula, &z).bytes + height * phases.len() * size_of::<T>();
    if formula.admit(x)?.max(formula.admit(&w)?) > T::PRECISION || bytes as f64 > budget.left() {
        return Ok(false);
    }
    let (k, all) = (engine.operator::<T>(&formula, z)?, Rows::all(x));
    for (top, out) in (0..).step_by(height).zip(out.chunks_mut(height * phases.len())) {
        engine.report("mapping the rows", top as f64 / x.rows() as f64)?;
        let products = engine.block(&k, &all.select(top..x.rows().min(top + height)))?;
        let amplitude = amplitude(phases.len());
        engine
            .read(&products, |angles| engine.host().cosines(angles, phases, amplitude, out))??;
    }
    Ok(true)
}
