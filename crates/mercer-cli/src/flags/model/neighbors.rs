//! The flags of nearest neighbors.

use std::num::NonZero;

use clap::{Args, ValueEnum};
use mercer::{Metric, Neighbors, Weighting};

use super::name::{FlagUse, ModelName};
use crate::failure::{Result, refuse};
use crate::flags::KernelFlags;

#[derive(Debug, Args)]
pub struct NeighborFlags {
    /// k-NN: the number of neighbors that vote [default: tuned]. GP: approximate the model with K
    /// neighbors of each row
    #[arg(long, value_name = "K")]
    pub neighbors: Option<NonZero<usize>>,

    /// k-NN: the distance [default: euclidean]
    #[arg(long)]
    metric: Option<MetricName>,

    /// k-NN: the power of `--metric minkowski` [default: 2]
    #[arg(long, value_name = "P")]
    minkowski_p: Option<f64>,

    /// k-NN: how much each neighbor's vote counts [default: uniform]
    #[arg(long)]
    weighting: Option<WeightingName>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum MetricName {
    Euclidean,
    Manhattan,
    Cosine,
    Kernel,
    Chebyshev,
    Minkowski,
    Hamming,
    Jaccard,
    Haversine,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum WeightingName {
    Uniform,
    Distance,
    Kernel,
}

impl NeighborFlags {
    pub fn uses(&self) -> Vec<FlagUse> {
        vec![
            ("--neighbors", self.neighbors.is_some(), &[ModelName::Knn, ModelName::Gp]),
            ("--metric", self.metric.is_some(), &[ModelName::Knn]),
            ("--minkowski-p", self.minkowski_p.is_some(), &[ModelName::Knn]),
            ("--weighting", self.weighting.is_some(), &[ModelName::Knn]),
        ]
    }

    pub fn has_kernel_weights(&self) -> bool {
        self.weighting == Some(WeightingName::Kernel)
    }

    /// Whether scaling the features would take the metric's meaning away.
    pub fn needs_raw_values(&self) -> bool {
        matches!(
            self.metric,
            Some(MetricName::Hamming | MetricName::Jaccard | MetricName::Haversine)
        )
    }

    pub fn neighbors(&self, kernel: &KernelFlags) -> Result<Neighbors> {
        if self.metric != Some(MetricName::Kernel) && !self.has_kernel_weights() {
            refuse(&kernel.given(), "--model knn without --metric kernel or --weighting kernel")?;
        }
        if self.metric != Some(MetricName::Minkowski) {
            refuse(
                &[("--minkowski-p", self.minkowski_p.is_some())],
                "--model knn without --metric minkowski",
            )?;
        }
        let metric = match self.metric.unwrap_or(MetricName::Euclidean) {
            MetricName::Euclidean => Metric::Euclidean,
            MetricName::Manhattan => Metric::Manhattan,
            MetricName::Cosine => Metric::Cosine,
            MetricName::Kernel => Metric::Kernel(kernel.kernel()?),
            MetricName::Chebyshev => Metric::Chebyshev,
            MetricName::Minkowski => Metric::Minkowski(self.minkowski_p.unwrap_or(2.0)),
            MetricName::Hamming => Metric::Hamming,
            MetricName::Jaccard => Metric::Jaccard,
            MetricName::Haversine => Metric::Haversine,
        };
        let weighting = match self.weighting.unwrap_or(WeightingName::Uniform) {
            WeightingName::Uniform => Weighting::Uniform,
            WeightingName::Distance => Weighting::Distance,
            WeightingName::Kernel => Weighting::Kernel(kernel.kernel()?),
        };
        let count = self.neighbors.map_or(5, NonZero::get);
        Ok(Neighbors::new(count).metric(metric).weighting(weighting))
    }
}
