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
            ("--weighting", self.weighting.is_some(), &[ModelName::Knn]),
        ]
    }

    pub fn has_kernel_weights(&self) -> bool {
        self.weighting == Some(WeightingName::Kernel)
    }

    pub fn neighbors(&self, kernel: &KernelFlags) -> Result<Neighbors> {
        if self.metric != Some(MetricName::Kernel) && !self.has_kernel_weights() {
            refuse(&kernel.given(), "--model knn without --metric kernel or --weighting kernel")?;
        }
        let metric = match self.metric.unwrap_or(MetricName::Euclidean) {
            MetricName::Euclidean => Metric::Euclidean,
            MetricName::Manhattan => Metric::Manhattan,
            MetricName::Cosine => Metric::Cosine,
            MetricName::Kernel => Metric::Kernel(kernel.kernel()?),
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
