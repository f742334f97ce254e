//! Distances between points, in float64 and by direct differences.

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

    /// The squares of `unit` times the distances from a point to `N` others. `features` gives each
    /// feature of the point, with that of the others.
    #[inline(always)]
    pub fn squares<const N: usize>(
        self,
        features: impl ExactSizeIterator<Item = (f64, [f64; N])> + Clone,
        unit: f64,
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
        let size = features.len() as f64;
        let ratio = |part: f64, whole: f64| if whole > 0.0 { part / whole } else { 0.0 };
        // A boolean distance is a function of the numbers of features that differ and that are shared.
        let by_counts = |distance: &dyn Fn(f64, f64) -> f64| -> [f64; N] {
            let differing = fold!(|sum, _, x, z| sum + f64::from((x != 0.0) != (z != 0.0)));
            let shared = fold!(|sum, _, x, z| sum + f64::from(x != 0.0 && z != 0.0));
            std::array::from_fn(|at| distance(differing[at], shared[at]))
        };
        let mut distances = match self {
            Self::Euclidean => return fold!(|sum, _, x, z| sum + (unit * (x - z)).powi(2)),
            Self::Manhattan => fold!(|sum, _, x, z| sum + (x - z).abs()),
            Self::Chebyshev => fold!(|top, _, x, z| top.max((x - z).abs())),
            Self::Minkowski(p) => {
                // Relative to the greatest difference, no power overflows.
                let tops = fold!(|top, _, x, z| top.max((x - z).abs()));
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
            Self::Jaccard => by_counts(&|differing, shared| ratio(differing, differing + shared)),
            Self::Dice => {
                by_counts(&|differing, shared| ratio(differing, differing + 2.0 * shared))
            }
            Self::RogersTanimoto => by_counts(&|differing, _| 2.0 * differing / (size + differing)),
            Self::RussellRao => by_counts(&|_, shared| (size - shared) / size),
            Self::SokalSneath => {
                by_counts(&|differing, shared| ratio(differing, differing + 0.5 * shared))
            }
        };
        for distance in &mut distances {
            *distance = (unit * *distance).powi(2);
        }
        distances
    }
}
