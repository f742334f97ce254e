//! Stored rows, and the exact search for the nearest of them under a metric.

use std::sync::Arc;

use crate::context::Context;
use crate::data::Matrix;
use crate::engine::{
    Backend, Budget, Distance, Engine, NeighborLimit, Neighborhoods, PerDevice, Search,
};
use crate::error::{Error, Result, ensure};
use crate::kernel::{Atom, Formula, PointMetric, Profile, Statistic};
use crate::model::fitted::metric_space::MetricSpace;
use crate::model::params::Metric;

/// How the value that rows are ranked by becomes the distance that is reported.
#[derive(Clone, Copy)]
enum Conversion {
    Same,
    /// √(scale·rank)
    Root(f64),
    /// √(2·scale·(1 − profile(rank))). It saturates, which is why rows are not ranked by it.
    Radial(f64, Profile),
    /// The angle whose squared chord is the rank.
    Angle,
}

impl Conversion {
    fn distance(self, rank: f64) -> f64 {
        match self {
            Self::Same => rank,
            Self::Root(scale) => (scale * rank).sqrt(),
            Self::Angle => 2.0 * (rank.sqrt() / 2.0).min(1.0).asin(),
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

/// The power of two that raises a tiny magnitude to about 2⁻³⁰⁰. It goes no further, because
/// queries may be far larger.
fn rescaling(largest: f64) -> f64 {
    let power = if largest > 0.0 { largest.log2().round() } else { 0.0 };
    2_f64.powi((-300.0 - power).max(0.0) as i32)
}

pub(super) struct NeighborIndex {
    /// With precomputed distances the matrix has a width but no rows.
    pub rows: Matrix<'static>,
    /// What turns rows into points, if the metric is Euclidean only between those.
    space: Option<MetricSpace>,
    distance: Distance,
    conversion: Conversion,
    /// The power of two that rows and queries are multiplied by, so that no square underflows.
    factor: f64,
    /// The number of neighbors that the index is arranged for.
    usual_count: usize,
    index: PerDevice<<Backend as Search>::Index>,
}

impl NeighborIndex {
    /// Indexes rows that have these `numbers` in the training data.
    pub fn new(
        metric: &Metric,
        rows: Matrix<'static>,
        numbers: &[usize],
        usual_count: usize,
    ) -> Result<Self> {
        let by = |statistic, factors| Distance::Statistic(Atom::bare(statistic, factors));
        let mut space = None;
        let (distance, conversion) = match metric {
            Metric::SquaredEuclidean => (by(Statistic::SquaredDistance, None), Conversion::Same),
            Metric::Cosine => (Distance::Cosine, Conversion::Same),
            Metric::Euclidean
            | Metric::Manhattan
            | Metric::Chebyshev
            | Metric::Minkowski(_)
            | Metric::Mahalanobis(_)
            | Metric::Haversine
            | Metric::Hamming
            | Metric::Canberra
            | Metric::BrayCurtis
            | Metric::Jaccard
            | Metric::Dice
            | Metric::RogersTanimoto
            | Metric::RussellRao
            | Metric::SokalSneath => {
                ensure!(rows.rows() > 0, "there are no training rows");
                let own = MetricSpace::new(metric, None, &rows)?;
                let measure = own.metric;
                space = Some(own).filter(MetricSpace::moves_rows);
                match measure {
                    PointMetric::Euclidean => {
                        (by(Statistic::SquaredDistance, None), Conversion::Root(1.0))
                    }
                    PointMetric::Angle => (by(Statistic::SquaredDistance, None), Conversion::Angle),
                    PointMetric::Manhattan => (by(Statistic::Manhattan, None), Conversion::Same),
                    other => (Distance::Metric(other), Conversion::Same),
                }
            }
            Metric::Precomputed => {
                let known = numbers.iter().all(|&number| number < rows.columns());
                ensure!(known, "a neighbor has no column among the precomputed distances");
                (Distance::Precomputed(numbers.into()), Conversion::Same)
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
                    Some((scale, atom)) if atom.is_linear() => (
                        by(Statistic::SquaredDistance, atom.factors.clone()),
                        Conversion::Root(scale),
                    ),
                    Some((scale, atom)) if atom.profile.is_radial() => (
                        by(atom.statistic, atom.factors.clone()),
                        Conversion::Radial(scale, atom.profile),
                    ),
                    _ if tree.is_radial() => {
                        let conversion = Conversion::Radial(
                            tree.evaluate(&|_| 1.0),
                            Profile::Decay { gamma: 1.0 },
                        );
                        (Distance::Kernel(Arc::new(tree)), conversion)
                    }
                    _ => (Distance::Kernel(Arc::new(tree)), Conversion::Root(1.0)),
                }
            }
        };
        let has_squares = matches!(
            (&distance, conversion),
            (Distance::Statistic(_), Conversion::Root(_))
                | (Distance::Metric(PointMetric::Minkowski(_)), _)
        );
        let factor = if has_squares && space.is_none() { rescaling(rows.largest()) } else { 1.0 };
        Ok(Self {
            rows,
            space,
            distance,
            conversion,
            factor,
            usual_count,
            index: PerDevice::default(),
        })
    }

    /// Whether sparse queries may have more or fewer features than the rows.
    pub fn takes_any_width(&self) -> bool {
        self.rows.is_sparse() && !self.is_precomputed() && self.space.is_none()
    }

    fn is_precomputed(&self) -> bool {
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
        let (rows, budget) = self.points(&self.rows, budget)?;
        let index = engine.index(self.distance.clone(), rows, self.usual_count, budget)?;
        Ok(self.index.on(engine).get_or_init(|| index))
    }

    /// The rows as the engine gets them, and what is left of the budget.
    fn points<'a>(&self, rows: &Matrix<'a>, budget: Budget) -> Result<(Matrix<'a>, Budget)> {
        if let Some(space) = &self.space {
            return Ok((space.points(rows, budget)?, budget.hold(space.bytes(rows))));
        }
        if matches!(self.distance, Distance::Metric(metric) if metric.is_boolean())
            && !rows.is_binary()
        {
            let budget = budget.spend(rows.float_bytes() as f64, "reading the rows as booleans")?;
            return Ok((rows.map::<f32>(|_, value| f64::from(value != 0.0))?, budget));
        }
        if self.factor == 1.0 {
            return Ok((rows.clone(), budget));
        }
        let budget = budget.spend(2.0 * rows.bytes() as f64, "rescaling the rows")?;
        let rescaled = rows.map::<f64>(|_, value| self.factor * value);
        Ok((rescaled.map_err(|_| Error::overflow())?, budget))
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
        let reach = NeighborLimit {
            count,
            radius: radius
                .map_or(f64::INFINITY, |radius| self.conversion.rank(self.factor * radius)),
        };
        let index = self.index(&engine, budget)?;
        let (queries, budget) = self.points(queries, budget)?;
        let mut found =
            engine.stage("searching", || engine.nearest(index, &queries, reach, budget))?;
        found
            .distances
            .iter_mut()
            .for_each(|value| *value = self.conversion.distance(*value) / self.factor);
        Ok(found)
    }
}
