//! The norm that a k-d tree measures by, and how that bounds the exact distance.

use crate::engine::Distance;
use crate::kernel::{PointMetric, Statistic};

/// The norms that the tree measures by. A const parameter can hold a number, but no enum.
pub const SUM: u8 = 0;
pub const SQUARES: u8 = 1;
pub const MAXIMUM: u8 = 2;

/// The tree's own norm, and the least and greatest ratio of the exact distance to it.
#[derive(Clone, Copy)]
pub struct Norm {
    pub kind: u8,
    ratios: (f64, f64),
    /// Whether the exact distance is a root, where the tree has its square.
    is_root: bool,
}

impl Norm {
    pub fn of(distance: &Distance, features: usize) -> Option<Self> {
        let same = |kind| Some(Self { kind, ratios: (1.0, 1.0), is_root: false });
        match distance {
            Distance::Statistic(atom) if atom.statistic == Statistic::SquaredDistance => {
                same(SQUARES)
            }
            Distance::Statistic(atom) if atom.statistic == Statistic::Manhattan => same(SUM),
            Distance::Metric(PointMetric::Chebyshev) => same(MAXIMUM),
            Distance::Metric(PointMetric::Minkowski(p)) => {
                // The norm with the nearest 1/p is the tightest.
                let (kind, inverse) = match p.recip() {
                    0.75.. => (SUM, 1.0),
                    0.25.. => (SQUARES, 0.5),
                    _ => (MAXIMUM, 0.0),
                };
                let ratio = (features as f64).powf(p.recip() - inverse);
                (ratio < 1e6).then_some(Self {
                    kind,
                    ratios: (ratio.min(1.0), ratio.max(1.0)),
                    is_root: kind == SQUARES,
                })
            }
            Distance::Statistic(_)
            | Distance::Metric(_)
            | Distance::Cosine
            | Distance::Kernel(_)
            | Distance::Precomputed(_) => None,
        }
    }

    /// How far a query must look, if its distances in the tree are off by a `relative` error and their
    /// roots by an `absolute` one.
    pub fn reach(self, radius: f64, relative: f64, absolute: f64) -> Reach {
        let (low, high) = self.ratios;
        let radius = if self.kind == SQUARES && !self.is_root { radius.sqrt() } else { radius };
        let (own, slack) = (
            Reach {
                is_squared: self.kind == SQUARES,
                radius: f64::INFINITY,
                factor: 1.0,
                margin: 0.0,
            },
            1.0 + relative,
        );
        Reach {
            radius: own.raised(slack * (radius / low + absolute)),
            factor: slack * slack * high / low,
            margin: 2.0 * absolute,
            ..own
        }
    }
}

#[derive(Clone, Copy)]
pub struct Reach {
    is_squared: bool,
    /// The query's radius, in the tree's measure.
    pub radius: f64,
    factor: f64,
    margin: f64,
}

impl Reach {
    fn raised(self, root: f64) -> f64 {
        if self.is_squared { root * root } else { root }
    }

    /// No row beyond this can be a neighbor, if the tree has enough rows within `last`.
    #[inline(always)]
    pub fn limit(self, last: f64) -> f64 {
        let root = if self.is_squared { last.sqrt() } else { last };
        self.radius.min(self.raised(self.factor * (root + self.margin)))
    }
}
