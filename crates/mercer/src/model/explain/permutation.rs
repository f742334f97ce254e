//! Permutation importance: how much the scores change when a feature is shuffled.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rustc_hash::FxHashSet;

use crate::context::Context;
use crate::data::{Array, Float, LinearMap, Matrix, Precision, Preparation};
use crate::engine::{Backend, Engine};
use crate::error::{Result, ensure};
use crate::kernel::Formula;
use crate::model::fitted::{Method, Model, Predictor};

/// The multiply-adds that the sample is sized for.
const WORK: f64 = 1e11;
/// From this many features on, updating a distance is quicker than computing it again on tiles.
const WIDE: usize = 256;

impl Model {
    /// For each group of features, the root-mean-square change in the model's scores, or a
    /// classifier's [class scores](Self::class_scores), when the rows swap their values of it.
    ///
    /// It needs no targets, and takes a random sample of the rows: 1,000 for a quick model, and as
    /// few as 50 for a slow one.
    ///
    /// ```
    /// use mercer::internal::ModelExt;
    /// use mercer::{Context, Dataset, Kernel, Matrix, Ridge};
    ///
    /// // The target is the first feature.
    /// let rows = Matrix::dense(vec![0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 1.0, 1.0], 4, 2)?;
    /// let data = Dataset::new(rows.clone(), vec![0.0, 0.0, 1.0, 1.0])?;
    /// let context = Context::new();
    /// let model = Ridge::new(Kernel::linear()).fit(&data, &context)?;
    ///
    /// let changes = model.permutation_importances(&rows, &[vec![0], vec![1]], 0, &context)?;
    /// assert!(changes[0] > 0.3 && changes[1] < 1e-12);
    /// # Ok::<(), mercer::Error>(())
    /// ```
    pub(crate) fn permutation_importances(
        &self,
        rows: &Matrix,
        groups: &[Vec<usize>],
        seed: u64,
        context: &Context,
    ) -> Result<Vec<f64>> {
        ensure!(rows.rows() > 0, "there are no rows to shuffle");
        let (last, width) = (groups.iter().flatten().max().unwrap_or(&0), rows.columns());
        ensure!(*last < width, "there is no feature {last}, as the rows have {width}");
        let (kept, terms) = match &self.predictor {
            Predictor::Expansion(_, f) => {
                (f.rows(), f.coefficients().values().len() + f.row_bytes())
            }
            Predictor::Neighbors(neighbors) => (neighbors.rows(), 0),
            Predictor::Features => (rows, 0),
            Predictor::Density(density) => (&density.rows, 0),
            Predictor::Process(process) => (&process.data.rows, 0),
        };
        let each = (kept.stored().len() + 20 * kept.rows() + terms) as f64 * groups.len() as f64;
        let count = ((WORK / each) as usize).clamp(50, 1000).min(rows.rows());
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let sample = rand::seq::index::sample(&mut random, rows.rows(), count);
        let sample = rows.select(&sample.into_vec());

        // The predictions are many and short, so only their count is reported.
        let (engine, mut quiet) = (Backend::new(context), context.clone());
        quiet.observer = None;
        let scores = |rows: &Matrix| -> Result<Array> {
            match self.classes {
                Some(_) => self.class_scores(rows, &quiet),
                None => self.scores(rows, &quiet),
            }
        };
        if let Some(changes) = self.changes_by_updates(&sample, groups, context)? {
            return Ok(changes);
        }
        let before = scores(&sample)?;
        let change = |(done, group): (usize, &Vec<usize>)| {
            engine.report("shuffling features", done as f64 / groups.len() as f64)?;
            let mut change = scores(&match sample.precision() {
                Precision::Single => swapped::<f32>(&sample, group)?,
                Precision::Double => swapped::<f64>(&sample, group)?,
            })?;
            change.add_scaled(-1.0, &before);
            Ok((change.dot(&change) / change.values().len() as f64).sqrt())
        };
        groups.iter().enumerate().map(change).collect()
    }

    /// The same changes for a wide model of one distance. That is a sum over the features, so a shuffle
    /// needs only its own features' terms, and the whole takes time d instead of d².
    fn changes_by_updates(
        &self,
        sample: &Matrix,
        groups: &[Vec<usize>],
        context: &Context,
    ) -> Result<Option<Vec<f64>>> {
        let engine = Backend::new(context);
        let Predictor::Expansion(Method::Ridge { .. } | Method::Logistic(_), f) = &self.predictor
        else {
            return Ok(None);
        };
        let Formula::Computed(tree) = &f.formula else { return Ok(None) };
        let mixes = |own: &Preparation| matches!(own.linear_map, Some((LinearMap::Full(_), _)));
        let suits = self.features >= WIDE
            && tree.is_radial()
            && !self.is_sum()
            && self.convolution().is_none()
            && !self.preparation.iter().any(mixes);
        let Some((scale, atom)) = tree.single().filter(|_| suits) else { return Ok(None) };
        let (x, z, a) = (self.prepare(sample, context)?, f.rows(), f.coefficients());
        let (queries, size) = (x.rows(), z.rows());
        let entries = (queries * size) as f64;
        let pairs = engine.map_parallel(queries, queries, entries * self.features as f64, |i| {
            let statistics = (0..size).map(|at| atom.statistic_of(x.row(i), z.row(at)));
            Ok(Vec::from_iter(statistics.map(|own| (own, atom.profile.value(own)))))
        })?;
        let change = |group: usize| {
            let (mut squares, mut moves, mut sums) = (0.0, vec![0.0; size], vec![0.0; a.columns()]);
            let columns = Vec::from_iter(
                groups[group]
                    .iter()
                    .map(|&j| (j, Vec::from_iter((0..size).map(|at| z.row(at).at(j))))),
            );
            for (i, pairs) in pairs.iter().enumerate() {
                for &(j, ref column) in &columns {
                    let (own, other) = (x.row(i).at(j), x.row((i + 1) % queries).at(j));
                    let term = |x: f64, z: f64| atom.statistic.term(x, z, atom.factor(j));
                    if own != other {
                        moves
                            .iter_mut()
                            .zip(column)
                            .for_each(|(sum, &z)| *sum += term(other, z) - term(own, z));
                    }
                }
                for (at, step) in moves.iter_mut().enumerate().filter(|own| *own.1 != 0.0) {
                    let (statistic, value) = pairs[at];
                    let change =
                        atom.profile.value((statistic + std::mem::take(step)).max(0.0)) - value;
                    sums.iter_mut().zip(&a[at]).for_each(|(sum, a)| *sum += a * change);
                }
                squares += sums.iter_mut().map(|sum| std::mem::take(sum).powi(2)).sum::<f64>();
            }
            Ok(scale * (squares / (queries * a.columns()) as f64).sqrt())
        };
        let cost = 200.0 * entries * groups.len() as f64;
        engine
            .stage("shuffling features", || {
                engine.map_parallel(groups.len(), groups.len(), cost, change)
            })
            .map(Some)
    }
}

/// The rows, which are in random order, each with the next one's values of these features.
fn swapped<T: Float>(rows: &Matrix, group: &[usize]) -> Result<Matrix<'static>> {
    let group: FxHashSet<_> = group.iter().collect();
    let (mut offsets, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
    for row in 0..rows.rows() {
        rows.row(row).merge(rows.row((row + 1) % rows.rows()), |j, own, other| {
            indices.push(j as u32);
            values.push(T::nearest(if group.contains(&j) { other } else { own }));
        });
        offsets.push(values.len());
    }
    if rows.is_sparse() {
        Matrix::sparse(offsets, indices, values, rows.columns())
    } else {
        Matrix::dense(values, rows.rows(), rows.columns())
    }
}
