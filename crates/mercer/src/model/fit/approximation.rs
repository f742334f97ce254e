//! Fits Nyström's map and random Fourier features.

use super::training::Training;
use crate::context::Context;
use crate::data::{Array, Dataset};
use crate::engine::{Algebra, Budget, Engine, Op};
use crate::error::{Error, Result, ensure};
use crate::kernel::Kernel;
use crate::model::fitted::{Method, Model, Terms};
use crate::model::params::{FourierFeatures, Nystroem};
use crate::solver::FitReport;

impl Nystroem {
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
        Ok(Model::of_expansion(Method::Nystroem, expansion, centers, report))
    }
}

impl FourierFeatures {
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
        Ok(Model::of_expansion(Method::Fourier { gamma }, expansion, data, report))
    }
}
