//! Stored rows, and the exact search for the nearest of them under a metric.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::data::Matrix;
use crate::engine::{Backend, Budget, Distance, Engine, Neighborhoods, PerDevice, Reach, Search};
use crate::error::{Error, Result, ensure};
use crate::kernel::{Atom, Formula, Kernel, Profile, Statistic};

/// The distance between two rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Metric {
    /// ‖x − z‖.
    #[default]
    Euclidean,
    /// ‖x − z‖₁.
    Manhattan,
    /// 1 − cos(x, z), and 1 for a zero row.
    Cosine,
    /// ‖φ(x) − φ(z)‖, the square root of k(x, x) − 2k(x, z) + k(z, z).
    Kernel(Kernel),
    /// The rows are distances already: column j holds the distance to training row j.
    Precomputed,
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Euclidean => "euclidean",
            Self::Manhattan => "manhattan",
            Self::Cosine => "cosine",
            Self::Kernel(_) => "kernel",
            Self::Precomputed => "precomputed",
        })
    }
}

/// How the value that rows are ranked by becomes the distance that is reported.
#[derive(Clone, Copy)]
enum Report {
    Same,
    /// √(scale·rank)
    Root(f64),
    /// √(2·scale·(1 − profile(rank))). It saturates, which is why rows are not ranked by it.
    Radial(f64, Profile),
}

impl Report {
    fn distance(self, rank: f64) -> f64 {
        match self {
            Self::Same => rank,
            Self::Root(scale) => (scale * rank).sqrt(),
            Self::Radial(scale, profile) => {
                (2.0 * scale * profile.log_value(rank).exp_m1()).abs().sqrt()
            }
        }
    }

    /// The greatest rank whose distance is within the radius, by bisection on the bits.
    fn rank(self, radius: f64) -> f64 {
        let (mut inside, mut outside) = (0_u64, f64::INFINITY.to_bits());
        while outside - inside > 1 {
            let middle = inside.midpoint(outside);
            *if self.distance(f64::from_bits(middle)) > radius {
                &mut outside
            } else {
                &mut inside
            } = middle;
        }
        f64::from_bits(inside)
    }
}

/// The power of two that lifts a magnitude to about 2⁻³⁰⁰, and no further, since queries may be
/// far larger.
fn zoom(largest: f64) -> f64 {
    let power = if largest > 0.0 { largest.log2().round() } else { 0.0 };
    2_f64.powi((-300.0 - power).max(0.0) as i32)
}

pub(super) struct NeighborIndex {
    /// With precomputed distances there are none, only the width.
    pub rows: Matrix<'static>,
    distance: Distance,
    report: Report,
    /// The power of two that rows and queries are multiplied by, so that no square underflows.
    zoom: f64,
    /// The number of neighbors that the index is arranged for.
    usual: usize,
    index: PerDevice<<Backend as Search>::Index>,
}

impl NeighborIndex {
    /// For rows with these `numbers` in the training data.
    pub fn new(
        metric: &Metric,
        rows: Matrix<'static>,
        numbers: &[usize],
        usual: usize,
    ) -> Result<Self> {
        let by = |statistic, factors| Distance::Statistic(Atom::bare(statistic, factors));
        let (distance, report) = match metric {
            Metric::Euclidean => (by(Statistic::SquaredDistance, None), Report::Root(1.0)),
            Metric::Manhattan => (by(Statistic::Manhattan, None), Report::Same),
            Metric::Cosine => (Distance::Cosine, Report::Same),
            Metric::Precomputed => {
                let known = numbers.iter().all(|&number| number < rows.columns());
                ensure!(known, "a neighbor has no column among the precomputed distances");
                (Distance::Precomputed(numbers.into()), Report::Same)
            }
            Metric::Kernel(kernel) => {
                let formula = kernel.formula(rows.columns())?;
                ensure!(
                    !formula.is_indefinite(),
                    "{kernel} is not a Mercer kernel, so it defines no distance"
                );
                let Formula::Computed(tree) = formula else {
                    return Err(Error::Invalid(
                        "a precomputed kernel lacks each query's k(x, x); pass precomputed distances instead".into(),
                    ));
                };
                match tree.single() {
                    Some((scale, atom)) if atom.is_linear() => {
                        (by(Statistic::SquaredDistance, atom.factors.clone()), Report::Root(scale))
                    }
                    Some((scale, atom)) if atom.profile.is_radial() => (
                        by(atom.statistic, atom.factors.clone()),
                        Report::Radial(scale, atom.profile),
                    ),
                    _ if tree.is_radial() => {
                        let report =
                            Report::Radial(tree.evaluate(&|_| 1.0), Profile::Decay { gamma: 1.0 });
                        (Distance::Kernel(Arc::new(tree)), report)
                    }
                    _ => (Distance::Kernel(Arc::new(tree)), Report::Root(1.0)),
                }
            }
        };
        let zoom = if let (Distance::Statistic(_), Report::Root(_)) = (&distance, report) {
            zoom(rows.largest())
        } else {
            1.0
        };
        Ok(Self { rows, distance, report, zoom, usual, index: PerDevice::default() })
    }

    pub fn is_precomputed(&self) -> bool {
        matches!(self.distance, Distance::Precomputed(_))
    }

    pub fn len(&self) -> usize {
        match &self.distance {
            Distance::Precomputed(columns) => columns.len(),
            _ => self.rows.rows(),
        }
    }

    /// The engine's index, built by a fit, or after loading by the first search.
    pub fn index(&self, engine: &Backend, budget: Budget) -> Result<&<Backend as Search>::Index> {
        if let Some(index) = self.index.on(engine).get() {
            return Ok(index);
        }
        let (rows, budget) = self.zoomed(&self.rows, budget)?;
        let index = engine.index(self.distance.clone(), rows, self.usual, budget)?;
        Ok(self.index.on(engine).get_or_init(|| index))
    }

    /// The rows as the engine gets them, and what is left of the budget.
    fn zoomed<'a>(&self, rows: &Matrix<'a>, budget: Budget) -> Result<(Matrix<'a>, Budget)> {
        if self.zoom == 1.0 {
            return Ok((rows.clone(), budget));
        }
        let budget = budget.spend(2.0 * rows.bytes() as f64, "rescaling the rows")?;
        let zoomed = rows.map::<f64>(|_, value| self.zoom * value);
        Ok((zoomed.map_err(|_| Error::overflow())?, budget))
    }

    /// Up to `count` rows for each query, within the radius if there is one.
    pub fn search(
        &self,
        queries: &Matrix,
        count: usize,
        radius: Option<f64>,
        context: &Context,
    ) -> Result<Neighborhoods> {
        let (engine, budget) = (Backend::new(context), Budget::new(context));
        let reach = Reach {
            count,
            radius: radius.map_or(f64::INFINITY, |radius| self.report.rank(self.zoom * radius)),
        };
        let index = self.index(&engine, budget)?;
        let (queries, budget) = self.zoomed(queries, budget)?;
        let mut found =
            engine.stage("searching", || engine.nearest(index, &queries, reach, budget))?;
        found
            .distances
            .iter_mut()
            .for_each(|value| *value = self.report.distance(*value) / self.zoom);
        Ok(found)
    }
}
