//! Fits kernel ridge regression and classification.

use super::classes::{check_classes, require_classes};
use super::sharded::{ShardedFit, Source, Stream, TargetSummary};
use super::training::Training;
use crate::context::Context;
use crate::data::{Array, Dataset, Moments, Target};
use crate::error::{Error, Result};
use crate::model::fitted::{Method, Model, Terms, outputs_for};
use crate::model::params::{Ridge, RidgeObjective, SolverOptions};
use crate::solver::nystroem;
use crate::solver::ridge::{self, Problem, Settings};

impl Ridge {
    /// Fits a model to the data.
    pub fn fit(&self, data: &Dataset, context: &Context) -> Result<Model> {
        let RidgeObjective { ref alphas, intercept, centers } = self.objective;
        if centers.is_some() {
            return self.fit_shards(Source::Memory(data), context);
        }
        self.validate()?;
        let target = data
            .target
            .as_ref()
            .ok_or_else(|| Error::Invalid("ridge needs targets or labels".into()))?;
        let outputs = match target {
            Target::Values(values) => values.columns(),
            Target::Labels(labels) => outputs_for(require_classes(labels)?),
        };
        self.check_outputs(outputs)?;
        let training = Training::new(&self.kernel, data, context)?.shifted(intercept);
        let (n, numbers) = (training.len(), &training.numbers);
        let bytes = 8.0 * n as f64 * outputs as f64;
        // Small targets are left to the solver's own refusal, which names the whole size.
        if bytes > 16e6 {
            training.budget.spend(bytes, &format!("holding {outputs} targets for {n} rows"))?;
        }

        let targets = match target {
            Target::Values(values) => values.select(numbers),
            Target::Labels(labels) => Array::from_fn(n, outputs, |i, j| {
                if labels.indices()[numbers[i]] == j + usize::from(outputs == 1) {
                    1.0
                } else {
                    -1.0
                }
            }),
        };
        let (kernel, rows) = ((&training.formula, training.range), training.rows.clone());
        let problem =
            Problem::new(kernel, rows, targets, training.weights.clone(), alphas, intercept);
        let SolverOptions { tolerance, max_iterations, seed } = self.options;
        let settings = Settings { solver: self.solver, tolerance, max_iterations, seed };
        let (solution, report) =
            ridge::solve(&training.engine, &problem, &settings, training.budget.hold(bytes))?;

        let ridge::Solution { coefficients, intercepts, primal } = solution;
        let terms = Terms { primal, ..Terms::new((0..n).collect(), coefficients, intercepts) };
        let expansion = training.expansion(terms, &problem.spreads())?;
        Ok(Model::of_expansion(self.method(), expansion, data, report))
    }

    /// Fits a model with [`centers`](Self::centers) to rows that need not fit in memory. It gives
    /// the same model as [`fit`](Self::fit), and reads the rows some tens of times.
    pub fn fit_stream(&self, rows: &dyn Stream, context: &Context) -> Result<Model> {
        self.fit_shards(Source::Stream(rows), context)
    }

    pub(super) fn fit_shards(&self, source: Source, context: &Context) -> Result<Model> {
        self.validate()?;
        self.check_with_centers()?;
        let RidgeObjective { ref alphas, intercept, centers } = self.objective;
        let sharded =
            ShardedFit::open(source, &self.kernel, (centers, intercept), self.options, context)?;
        let summary = &sharded.summary;
        let moments = match &summary.targets {
            TargetSummary::Values(moments) => moments.clone(),
            TargetSummary::Labels(classes, totals) => {
                let outputs = outputs_for(check_classes(classes.count(), summary.rows)?);
                let signs = |own: &f64| {
                    Moments::of([(1.0, *own), (-1.0, (summary.weight - own).max(0.0))].into_iter())
                };
                totals[totals.len() - outputs..].iter().map(signs).collect()
            }
        };
        self.check_outputs(moments.len())?;
        let unit = |&Moments { mean, deviation, .. }: &Moments| {
            let (offset, spread) =
                if intercept { (mean, deviation) } else { (0.0, mean.hypot(deviation)) };
            (offset, if spread.is_normal() { spread } else { 1.0 })
        };
        let units = Vec::from_iter(moments.iter().map(unit));
        let encoding = summary.encoding(units.clone(), |_| true);
        let alphas = alphas.iter().cycle().take(units.len());
        let alphas = Vec::from_iter(alphas.map(|alpha| alpha / encoding.mean_weight));
        let mut found = sharded.solve(encoding, |engine, problem, shards, budget| {
            nystroem::ridge(engine, problem, shards, &alphas, budget)
        })?;
        let Terms { coefficients, intercepts, .. } = &mut found.terms;
        coefficients
            .values_mut()
            .iter_mut()
            .zip(units.iter().cycle())
            .for_each(|(a, unit)| *a *= unit.1);
        intercepts.iter_mut().zip(&units).for_each(|(b, unit)| *b = *b * unit.1 + unit.0);
        if !coefficients.is_finite() {
            return Err(Error::overflow());
        }
        sharded.model(
            found,
            self.method(),
            &Vec::from_iter(moments.iter().map(|own| own.deviation)),
        )
    }

    fn method(&self) -> Method {
        Method::Ridge { objective: self.objective.clone(), link: None }
    }
}
