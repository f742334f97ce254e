//! Distances between points, in float64 and by direct differences.

use crate::data::Row;

/// A distance between points. The boolean ones count every nonzero value as true.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PointMetric {
    Euclidean,
    Manhattan,
    Chebyshev,
    /// (Σ |x − z|ᵖ)^(1/p), for a finite p.
    Minkowski(f64),
    /// The angle between two unit vectors.
    Angle,
    Hamming,
    Canberra,
    BrayCurtis,
    Jaccard,
    Dice,
    RogersTanimoto,
    RussellRao,
    SokalSneath,
}

impl PointMetric {
    /// Whether it depends only on each |xⱼ − zⱼ| and grows with them, so that a box bounds it.
    pub fn is_monotone(self) -> bool {
        match self {
            Self::Euclidean
            | Self::Manhattan
            | Self::Chebyshev
            | Self::Minkowski(_)
            | Self::Angle => true,
            Self::Hamming
            | Self::Canberra
            | Self::BrayCurtis
            | Self::Jaccard
            | Self::Dice
            | Self::RogersTanimoto
            | Self::RussellRao
            | Self::SokalSneath => false,
        }
    }

    /// Whether it only counts the features that are true in both points, and in one.
    pub fn is_boolean(self) -> bool {
        self != Self::Hamming && self.of_counts(0.0, 0.0, 1.0).is_some()
    }

    /// The distance between two rows of `size` booleans, if it follows from the number of features
    /// that differ and the number that are true in both.
    #[inline(always)]
    pub fn of_counts(self, differing: f64, shared: f64, size: f64) -> Option<f64> {
        match self {
            Self::Hamming => Some(differing / size),
            Self::Jaccard => Some(ratio(differing, differing + shared)),
            Self::Dice => Some(ratio(differing, differing + 2.0 * shared)),
            Self::RogersTanimoto => Some(2.0 * differing / (size + differing)),
            Self::RussellRao => Some((size - shared) / size),
            Self::SokalSneath => Some(ratio(differing, differing + 0.5 * shared)),
            Self::Euclidean
            | Self::Manhattan
            | Self::Chebyshev
            | Self::Minkowski(_)
            | Self::Angle
            | Self::Canberra
            | Self::BrayCurtis => None,
        }
    }

    /// The distance between two dense or sparse rows of `size` features.
    pub fn between(self, x: Row, z: Row, size: usize) -> f64 {
        let mut features = Vec::with_capacity(x.values.len().max(z.values.len()));
        x.merge(z, |_, x, z| features.push((x, [z])));
        self.distances(features.iter().copied(), size as f64)[0]
    }

    /// The squares of `unit` times the distances from a point to `N` others. `features` gives each
    /// feature of the point, with that of the others.
    #[inline(always)]
    pub fn squares<const N: usize>(
        self,
        features: impl ExactSizeIterator<Item = (f64, [f64; N])> + Clone,
        unit: f64,
    ) -> [f64; N] {
        let mut squares = [0.0; N];
        if self == Self::Euclidean {
            for (x, others) in features {
                for at in 0..N {
                    squares[at] += (unit * (x - others[at])).powi(2);
                }
            }
        } else {
            let distances = self.distances(features.clone(), features.len() as f64);
            for at in 0..N {
                squares[at] = (unit * distances[at]).powi(2);
            }
        }
        squares
    }

    /// The distances from a point of `size` features to `N` others. Features that are 0 in all of them
    /// may be left out, which changes no bit of the result.
    #[inline(always)]
    pub fn distances<const N: usize>(
        self,
        features: impl Iterator<Item = (f64, [f64; N])> + Clone,
        size: f64,
    ) -> [f64; N] {
        macro_rules! fold {
            (|$total:ident, $lane:pat_param, $x:ident, $z:ident| $next:expr) => {{
                let mut totals = [0.0_f64; N];
                for ($x, others) in features.clone() {
                    for at in 0..N {
                        let ($total, $lane, $z) = (totals[at], at, others[at]);
                        totals[at] = $next;
                    }
                }
                totals
            }};
        }
        match self {
            Self::Euclidean => fold!(|sum, _, x, z| sum + (x - z).powi(2)).map(f64::sqrt),
            Self::Manhattan => fold!(|sum, _, x, z| sum + (x - z).abs()),
            Self::Chebyshev => fold!(|top, _, x, z| greater(top, (x - z).abs())),
            Self::Minkowski(p) => {
                // Relative to the greatest difference, no power overflows.
                let tops = fold!(|top, _, x, z| greater(top, (x - z).abs()));
                let sums = fold!(|sum, at, x, z| sum + ratio((x - z).abs(), tops[at]).powf(p));
                std::array::from_fn(|at| tops[at] * sums[at].powf(p.recip()))
            }
            Self::Angle => fold!(|sum, _, x, z| sum + (x - z).powi(2))
                .map(|chord| 2.0 * (chord.sqrt() / 2.0).min(1.0).asin()),
            Self::Hamming => fold!(|sum, _, x, z| sum + f64::from(x != z)).map(|sum| sum / size),
            Self::Canberra => fold!(|sum, _, x, z| sum + ratio((x - z).abs(), x.abs() + z.abs())),
            Self::BrayCurtis => {
                let sizes = fold!(|sum, _, x, z| sum + x.abs() + z.abs());
                let differences = fold!(|sum, _, x, z| sum + (x - z).abs());
                std::array::from_fn(|at| ratio(differences[at], sizes[at]))
            }
            Self::Jaccard
            | Self::Dice
            | Self::RogersTanimoto
            | Self::RussellRao
            | Self::SokalSneath => {
                let differing = fold!(|sum, _, x, z| sum + f64::from((x != 0.0) != (z != 0.0)));
                let shared = fold!(|sum, _, x, z| sum + f64::from(x != 0.0 && z != 0.0));
                std::array::from_fn(|at| {
                    self.of_counts(differing[at], shared[at], size).unwrap_or(0.0)
                })
            }
        }
    }
}

#[inline(always)]
fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

/// Unlike `max`, this is one vector instruction.
#[inline(always)]
fn greater(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}
