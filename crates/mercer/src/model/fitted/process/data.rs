//! A Gaussian process's training data, in the targets' own units.

use crate::data::{Array, Dataset, Matrix, Moments};
use crate::error::{Error, Result, ensure};
use crate::model::params::validate_noise;
use crate::solver::gp::Sample;

/// The rows that have weight.
#[derive(Clone)]
#[non_exhaustive]
pub struct ProcessData {
    /// With a precomputed kernel, this is K.
    pub rows: Matrix<'static>,
    /// Each row's number in the training data.
    pub numbers: Vec<usize>,
    /// The targets as they were given.
    pub targets: Array,
    /// Each row's weight.
    pub weights: Vec<f64>,
    /// The variance of each row's noise at a weight of 1, apart from the kernel's white noise.
    pub noise: Vec<f64>,
    /// Each target is its offset plus its scale times the process.
    pub offsets: Vec<f64>,
    /// See `offsets`.
    pub scales: Vec<f64>,
}

impl ProcessData {
    pub(in crate::model) fn new(data: &Dataset, noise: &[f64], normalize: bool) -> Result<Self> {
        let values = data.target.as_ref().and_then(|target| target.values());
        let values = values.ok_or_else(|| {
            Error::Invalid("a Gaussian process needs numbers as its targets".into())
        })?;
        let (all, numbers) = (data.rows.rows(), data.present());
        validate_noise(noise)?;
        ensure!(
            [1, all].contains(&noise.len()),
            "there are {all} rows but {} variances of the noise",
            noise.len()
        );
        let weights = Vec::from_iter(numbers.iter().map(|&row| data.weight(row)));
        let targets = values.select(&numbers);
        let unit = |j: usize| {
            let Moments { mean, deviation, .. } =
                Moments::of(weights.iter().enumerate().map(|(i, &own)| (targets[i][j], own)));
            // The deviation of a constant target is only the rounding error of its mean.
            let varies = deviation.is_normal()
                && deviation > 4.0 * f64::EPSILON * mean.abs()
                && (1..targets.rows()).any(|i| targets[i][j] != targets[0][j]);
            if normalize { (mean, if varies { deviation } else { 1.0 }) } else { (0.0, 1.0) }
        };
        let (offsets, scales) = (0..targets.columns()).map(unit).unzip();
        let noise = numbers.iter().map(|row| noise[row % noise.len()]).collect();
        let rows = if numbers.len() == all {
            data.rows.clone().into_owned()
        } else {
            data.rows.select(&numbers)
        };
        Ok(Self { rows, numbers, targets, weights, noise, offsets, scales })
    }

    /// These rows and then the others, which are numbered from `first`. The units stay as they are.
    pub(in crate::model) fn joined(&self, other: &Self, first: usize) -> Result<Self> {
        let (targets, given) = (self.targets.columns(), other.targets.columns());
        ensure!(targets == given, "the model has {targets} targets, but the new rows have {given}");
        Ok(Self {
            rows: Matrix::stack(&[self.rows.clone(), other.rows.clone()])?,
            numbers: self
                .numbers
                .iter()
                .copied()
                .chain(other.numbers.iter().map(|row| first + row))
                .collect(),
            targets: Array::stacked([&self.targets, &other.targets])?,
            weights: [&self.weights[..], &other.weights].concat(),
            noise: [&self.noise[..], &other.noise].concat(),
            offsets: self.offsets.clone(),
            scales: self.scales.clone(),
        })
    }

    pub(in crate::model) fn is_consistent(&self) -> bool {
        let (n, q) = (self.rows.rows(), self.targets.columns());
        n > 0
            && [self.numbers.len(), self.targets.rows(), self.weights.len(), self.noise.len()]
                == [n; 4]
            && [self.offsets.len(), self.scales.len()] == [q; 2]
            && self.weights.iter().chain(&self.scales).all(|&value| value > 0.0)
            && validate_noise(&self.noise).is_ok()
    }

    /// The memory that this takes, with the solver's copies.
    pub(in crate::model) fn bytes(&self, trend_functions: usize) -> f64 {
        let width = 8 + 4 * self.targets.columns() + 2 * trend_functions;
        (self.rows.bytes() + 8 * self.rows.rows() * width) as f64
    }

    /// The data as the solver takes it.
    pub(in crate::model) fn sample(&self) -> Sample {
        let Self { targets, offsets, scales, weights, .. } = self;
        Sample {
            rows: self.rows.clone(),
            targets: Array::from_fn(targets.rows(), targets.columns(), |i, j| {
                (targets[i][j] - offsets[j]) / scales[j]
            }),
            white: weights.iter().map(|weight| weight.recip()).collect(),
            noise: self.noise.iter().zip(weights).map(|(noise, weight)| noise / weight).collect(),
        }
    }
}
