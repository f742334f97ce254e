//! Compares convolutional features with each other and with the pixels, one setting at a time.

use super::candidates::link;
use super::fit::{AutoFit, quiet};
use crate::context::Context;
use crate::data::{Array, Convolution, ConvolutionalLayer, Dataset, ImageShape};
use crate::engine::{Budget, Cpu};
use crate::error::{Error, Result};
use crate::kernel::Kernel;
use crate::model::{ConvolutionalFeatureMap, Estimator, Ridge, Svm, Trial};
use crate::select::Score;
use crate::select::folds::{Folds, Split, classes_of};
use crate::select::labeled::LabeledRows;
use crate::select::paths::Validation;
use crate::select::scorer::{CvScore, CvScorer};
use crate::solver::projection;

/// The most features of an image, before they are reduced to principal components.
const MAX_FEATURES: usize = 4608;
/// A candidate may take this many times as long for each image as the first.
const MAX_COST_RATIO: f64 = 5.0;
/// There are at least this many images for each principal component.
const ROWS_PER_COMPONENT: usize = 4;
/// Ridge's α and the SVM's C. Either fits images almost exactly, and little depends on the value.
const ALPHA: f64 = 1e-3;
const C: f64 = 10.0;

/// A map of the images, and the RBF kernel on its features.
#[derive(Clone)]
pub struct Candidate {
    /// With no layers, it stands for the pixels.
    pub map: ConvolutionalFeatureMap,
    /// The γ of the kernel, times the features' total variance.
    pub width: f64,
    pub is_svm: bool,
}

/// A candidate that has been learned and scored.
pub struct Tried {
    pub candidate: Candidate,
    pub convolution: Convolution,
    /// The features' total variance.
    pub variance: f64,
    pub cv_score: CvScore,
    /// The scores of the validation rows.
    pub scores: Array,
}

impl Tried {
    /// The model of this data, which holds the candidate's features.
    pub fn estimator(&self, data: &Dataset, seed: u64) -> Estimator {
        let (kernel, present) = (Kernel::rbf(self.gamma()), data.present());
        let weight =
            present.iter().map(|&row| data.weight(row)).sum::<f64>() / present.len() as f64;
        match self.candidate.is_svm {
            true => Svm::new(kernel).c(C / weight).seed(seed).into(),
            false => Ridge::new(kernel).alpha(ALPHA * weight).tolerance(1e-3).seed(seed).into(),
        }
    }

    pub fn gamma(&self) -> f64 {
        self.candidate.width / self.variance
    }

    pub fn trial(&self, rows: usize) -> Trial {
        let Candidate { map, is_svm, .. } = &self.candidate;
        let features = if map.layers.is_empty() { "pixels".into() } else { map.describe() };
        let choices = [
            ("features", features),
            ("kernel", "rbf".into()),
            ("model", if *is_svm { "svm" } else { "ridge" }.into()),
        ];
        let mut parameters =
            vec![("gamma", self.gamma()), if *is_svm { ("C", C) } else { ("alpha", ALPHA) }];
        parameters.extend(
            self.convolution.projection.as_ref().map(|own| ("components", own.columns() as f64)),
        );
        parameters.extend(map.layers.first().map(|layer| ("patch_size", layer.patch_size as f64)));
        parameters.extend(map.layers.last().map(|layer| ("pooled_size", layer.pooled_size as f64)));
        Trial {
            parameters: parameters.into_iter().map(|(name, value)| (name.into(), value)).collect(),
            choices: choices.into_iter().map(|(name, value)| (name.into(), value)).collect(),
            rows,
            score: self.cv_score.score,
            by_split: self.cv_score.by_split.clone(),
        }
    }
}

/// The features of some rows, with everything else that the rows have.
pub fn features<'a>(
    convolution: &Convolution,
    data: &Dataset<'a>,
    context: &Context,
) -> Result<Dataset<'a>> {
    let rows = if convolution.layers.is_empty() {
        data.rows.clone()
    } else {
        convolution.apply::<f32>(&data.rows, context)?
    };
    Ok(Dataset { rows, preparation: None, ..data.clone() })
}

/// The map that the search starts from, unless no patch fits in the images.
pub fn first_map(shape: ImageShape) -> Option<ConvolutionalFeatureMap> {
    let (patch_size, centers) = (
        if shape.height.min(shape.width) < 16 { 3 } else { 5 },
        if shape.channels > 1 { 128 } else { 64 },
    );
    Some(ConvolutionalFeatureMap::new(shape, [ConvolutionalLayer::new(patch_size, centers, 6)]))
        .filter(|map| map.validate().is_ok())
}

pub struct ImageSearch<'a> {
    auto_fit: &'a AutoFit<'a>,
    scorer: CvScorer<'a>,
    context: Context,
    components: usize,
    pub trials: Vec<Trial>,
}

impl<'a> ImageSearch<'a> {
    pub fn new(
        auto_fit: &'a AutoFit<'a>,
        (labeled, splits): (&'a LabeledRows<'a>, &'a [Split]),
        components: usize,
        context: &'a Context,
    ) -> Self {
        let validation = Validation {
            labeled,
            splits,
            score: auto_fit.score,
            context,
            budget: Budget::new(context),
        };
        let custom = auto_fit.scorer.as_ref().map(|scorer| (scorer, &labeled.input_rows[..]));
        Self {
            auto_fit,
            scorer: CvScorer::new(
                validation,
                matches!(auto_fit.auto.folds, Folds::Given(_)),
                custom,
            ),
            context: quiet(context),
            components: components.min(labeled.len() / ROWS_PER_COMPONENT).max(1),
            trials: Vec::new(),
        }
    }

    /// The positions of the validation rows.
    pub fn validated(&self) -> &[usize] {
        &self.scorer.rows
    }

    /// The best candidate for ridge.
    pub fn run(&mut self, first: &ConvolutionalFeatureMap) -> Result<Tried> {
        let start = |map| Candidate { map, width: 0.5, is_svm: false };
        let mut best = self.attempt(start(first.clone()))?;
        let pixels =
            self.attempt(start(ConvolutionalFeatureMap::new(first.shape, []).whiten(false)))?;
        let with_first = |map: &ConvolutionalFeatureMap,
                          change: &dyn Fn(&mut ConvolutionalLayer)| {
            let mut map = map.clone();
            change(&mut map.layers[0]);
            map
        };
        type Step<'s> = &'s dyn Fn(&ConvolutionalFeatureMap) -> Vec<ConvolutionalFeatureMap>;
        let steps: [Step; 4] = [
            &|map| vec![map.clone().whiten(!map.whiten)],
            &|map| {
                [-2, 2]
                    .map(|by| {
                        with_first(map, &|own| {
                            own.patch_size = own.patch_size.saturating_add_signed(by)
                        })
                    })
                    .into()
            },
            &|map| {
                [-2, 2]
                    .map(|by| {
                        with_first(map, &|own| {
                            own.pooled_size = own.pooled_size.saturating_add_signed(by)
                        })
                    })
                    .into()
            },
            &|map| {
                let half = (map.shape.height.max(map.shape.width) / 2).min(16);
                let layers =
                    vec![ConvolutionalLayer::new(3, 32, half), ConvolutionalLayer::new(3, 128, 4)];
                vec![ConvolutionalFeatureMap { layers, ..map.clone() }]
            },
        ];
        let suits = |map: &ConvolutionalFeatureMap| {
            map.validate().is_ok()
                && map.layers[0].patch_size > 1
                && map.output().features() <= MAX_FEATURES
                && map.cost() <= MAX_COST_RATIO * first.cost()
        };
        for step in steps {
            for map in step(&best.candidate.map).into_iter().filter(suits) {
                self.challenge(&mut best, start(map))?;
            }
        }
        if !self.prefers(&best, &pixels) {
            return Ok(pixels);
        }
        for width in [0.17, 1.5] {
            let candidate = Candidate { width, ..best.candidate.clone() };
            if self.challenge(&mut best, candidate)? {
                break;
            }
        }
        Ok(best)
    }

    /// Replaces the best if the candidate is better, and returns whether it did.
    fn challenge(&mut self, best: &mut Tried, candidate: Candidate) -> Result<bool> {
        if self.auto_fit.is_late() {
            return Ok(false);
        }
        match self.attempt(candidate) {
            Ok(tried) if self.prefers(&tried, best) => *best = tried,
            Ok(_) | Err(Error::Memory { .. } | Error::Numerical(_)) => return Ok(false),
            Err(error) => return Err(error),
        }
        Ok(true)
    }

    /// A few mistakes more or less say little, so classifiers are compared by a smooth loss of their margins.
    fn prefers(&self, a: &Tried, b: &Tried) -> bool {
        let (a, b) = (a.cv_score.rank, b.cv_score.rank);
        if self.auto_fit.score == Score::Accuracy && self.auto_fit.scorer.is_none() {
            a.1 > b.1
        } else {
            a > b
        }
    }

    pub fn attempt(&mut self, candidate: Candidate) -> Result<Tried> {
        let (Validation { labeled, splits, .. }, seed) =
            (self.scorer.validation, self.auto_fit.auto.seed);
        let mut convolution = match candidate.map.layers.is_empty() {
            true => Convolution::new(candidate.map.shape, Vec::new()),
            false => candidate.map.clone().seed(seed).learn(&labeled.data, &self.context)?,
        };
        let mut mapped = LabeledRows {
            data: features(&convolution, &labeled.data, &self.context)?,
            ..labeled.clone()
        };
        if !convolution.layers.is_empty() {
            let (cpu, rows) = (Cpu::new(&self.context), &mapped.data.rows);
            let budget = Budget::new(&self.context).hold(rows.bytes() as f64);
            let projection =
                projection::learn(&cpu, rows, self.components.min(rows.columns()), seed, budget)?;
            mapped.data.rows = projection::apply(&cpu, rows, &projection)?;
            convolution.projection = Some(projection);
        }
        let variance = mapped.data.variances().iter().sum::<f64>().max(1e-300);
        let mut tried = Tried {
            candidate,
            convolution,
            variance,
            cv_score: CvScore::FAILED,
            scores: Array::zeros(0, 0),
        };
        let context = self.context.clone().memory_limit(
            self.context.memory_bytes().saturating_sub(2 * mapped.data.rows.bytes() as u64),
        );
        let predict = |split: &Split| {
            let (train, queries) = mapped.split(split)?;
            let model = tried.estimator(&train.data, seed).fit(&train.data, &context)?;
            if classes_of(labeled).is_some() {
                model.class_scores(&queries, &context)
            } else {
                model.scores(&queries, &context)
            }
        };
        tried.scores = Array::stacked(&splits.iter().map(predict).collect::<Result<Vec<_>>>()?)?;
        let mut outputs = tried.scores.clone();
        if classes_of(labeled).is_some()
            && (self.auto_fit.score == Score::LogLoss || self.auto_fit.scorer.is_some())
        {
            outputs = link(&labeled.select(self.validated())?, &outputs).logs(&outputs);
        }
        tried.cv_score = self.scorer.score(&outputs, None)?;
        self.trials.push(tried.trial(labeled.len()));
        Ok(tried)
    }
}
