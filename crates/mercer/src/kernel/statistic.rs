//! The statistics of a pair of rows that kernels are built on, in float64 and by direct
//! differences.

use fearless_simd::Level;

use super::dispatch;
use crate::data::{Float, Row, with_slice};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statistic {
    /// Σ xz
    Dot,
    /// The dot product of the rows at unit length.
    Cosine,
    /// ⟨x, z⟩ / (‖x‖² + ‖z‖² − ⟨x, z⟩)
    Tanimoto,
    /// Σ (x − z)²
    SquaredDistance,
    /// Σ |x − z|
    Manhattan,
    /// Σ (x − z)² / (x + z)
    Chi2,
}

impl Statistic {
    /// The statistic of two rows, each feature multiplied by its factor. Features beyond the
    /// factors, which only a wide sparse row has, are left as they are.
    pub fn of(self, x: Row, z: Row, factors: Option<&[f64]>) -> f64 {
        match self {
            Self::Dot => match byte_sum(x, z, factors, |x, z| x * z) {
                Some(total) => total,
                None => sum(x, z, factors, |x, z, w| Self::Dot.term(x, z, w)),
            },
            Self::Cosine => {
                let (a, b) = (inverse_norm(x, factors), inverse_norm(z, factors));
                sum(x, z, factors, |x, z, w| (w * x * a) * (w * z * b))
            }
            Self::Tanimoto => {
                let dot = Self::Dot.of(x, z, factors);
                let union = Self::SquaredDistance.of(x, z, factors) + dot;
                if union > 0.0 { dot / union } else { 0.0 }
            }
            Self::SquaredDistance => match byte_sum(x, z, factors, |x, z| (x - z) * (x - z)) {
                Some(total) => total,
                None => sum(x, z, factors, |x, z, w| Self::SquaredDistance.term(x, z, w)),
            },
            Self::Manhattan => sum(x, z, factors, |x, z, w| Self::Manhattan.term(x, z, w)),
            Self::Chi2 => sum(x, z, factors, |x, z, w| Self::Chi2.term(x, z, w)),
        }
    }

    /// One feature's term in the sum behind the statistic.
    #[inline(always)]
    pub fn term(self, x: f64, z: f64, factor: f64) -> f64 {
        match self {
            Self::Dot | Self::Cosine | Self::Tanimoto => (factor * x) * (factor * z),
            Self::SquaredDistance => (factor * (x - z)).powi(2),
            Self::Manhattan => factor * (x - z).abs(),
            Self::Chi2 => factor * (x - z) * ((x - z) / (x + z).max(f64::MIN_POSITIVE)),
        }
    }

    /// Multiplying both rows by c multiplies the statistic by this power of c.
    pub fn degree(self) -> f64 {
        match self {
            Self::Cosine | Self::Tanimoto => 0.0,
            Self::Manhattan | Self::Chi2 => 1.0,
            Self::Dot | Self::SquaredDistance => 2.0,
        }
    }

    /// Whether each row is scaled to unit length first.
    pub fn normalizes_rows(self) -> bool {
        match self {
            Self::Cosine => true,
            Self::Dot | Self::Tanimoto | Self::SquaredDistance | Self::Manhattan | Self::Chi2 => {
                false
            }
        }
    }

    /// Whether it is the inner product of the rows, once they have been scaled.
    pub fn is_inner_product(self) -> bool {
        match self {
            Self::Dot | Self::Cosine => true,
            Self::Tanimoto | Self::SquaredDistance | Self::Manhattan | Self::Chi2 => false,
        }
    }

    /// Whether it depends only on x − z, so that rows may be centered.
    pub fn is_translation_invariant(self) -> bool {
        match self {
            Self::SquaredDistance | Self::Manhattan => true,
            Self::Dot | Self::Cosine | Self::Tanimoto | Self::Chi2 => false,
        }
    }

    /// Whether it is defined on rows with negative entries.
    pub fn allows_negatives(self) -> bool {
        match self {
            Self::Dot | Self::Cosine | Self::Tanimoto | Self::SquaredDistance | Self::Manhattan => {
                true
            }
            Self::Chi2 => false,
        }
    }

    /// A bound on the sums met on the way to the statistic, for `terms` features of at most
    /// `largest`.
    pub fn bound(self, largest: f64, terms: f64) -> f64 {
        match self {
            Self::Cosine => 1.0,
            Self::Dot => terms * largest * largest,
            Self::Tanimoto | Self::SquaredDistance | Self::Chi2 => {
                16.0 * terms * largest * largest.max(1.0)
            }
            Self::Manhattan => 4.0 * terms * largest,
        }
    }
}

/// 1/‖x‖, or 0 for a zero row.
pub fn inverse_norm(x: Row, factors: Option<&[f64]>) -> f64 {
    let squared = Statistic::Dot.of(x, x, factors);
    if (1e-280..1e280).contains(&squared) {
        return squared.sqrt().recip();
    }
    let mut norm = 0.0_f64;
    x.for_each(|column, value| norm = norm.hypot(value * factor(factors, column)));
    if norm.is_normal() { norm.recip() } else { 0.0 }
}

/// 1 − cos(x, z), given the rows' inverse norms. As half the squared distance between the unit
/// vectors it keeps its digits at small angles.
pub fn cosine_distance((x, a): (Row, f64), (z, b): (Row, f64)) -> f64 {
    if a == 0.0 || b == 0.0 {
        return 1.0;
    }
    let gap = 0.5 * sum(x, z, None, |x, z, _| (x * a - z * b).powi(2));
    // Orthogonal rows must tie at exactly 1, which only the inner product gives them.
    if (gap - 1.0).abs() < 1e-6 { 1.0 - sum(x, z, None, |x, z, _| (x * a) * (z * b)) } else { gap }
}

#[inline(always)]
fn factor(factors: Option<&[f64]>, column: usize) -> f64 {
    factors.and_then(|factors| factors.get(column).copied()).unwrap_or(1.0)
}

/// Σ term(xⱼ, zⱼ) for two rows of bytes. It is exact, as [`sum`] would be, and converts nothing.
#[inline(always)]
fn byte_sum(
    x: Row,
    z: Row,
    factors: Option<&[f64]>,
    term: impl Fn(i32, i32) -> i32,
) -> Option<f64> {
    /// So many terms cannot overflow.
    const RUN: usize = 1 << 14;
    let ((x, x_cap), (z, z_cap)) =
        x.values.as_bytes().zip(z.values.as_bytes()).filter(|_| factors.is_none())?;
    let mut total = 0.0;
    dispatch!(Level::new(), _ => {
        for (x, z) in x.chunks(RUN).zip(z.chunks(RUN)) {
            let mut sum = 0_i32;
            for (&x, &z) in x.iter().zip(z) {
                sum = sum.wrapping_add(term(x.min(x_cap).into(), z.min(z_cap).into()));
            }
            total += f64::from(sum);
        }
    });
    Some(total)
}

const LANES: usize = 16;

/// Σ term(xⱼ, zⱼ, factorⱼ). Column j is always added into lane j mod [`LANES`], so dense and sparse
/// rows give the same bits on every CPU, and ties between neighbors stay ties.
#[inline(always)]
fn sum(x: Row, z: Row, factors: Option<&[f64]>, term: impl Fn(f64, f64, f64) -> f64 + Copy) -> f64 {
    let mut lanes = [0.0; LANES];
    if x.columns.is_none() && z.columns.is_none() && factors.is_none() {
        with_slice!(x.values, |x| with_slice!(z.values, |z| {
            lanes = dispatch!(Level::new(), _ => dense_lanes(x, z, term));
        }));
    } else {
        x.merge(z, |column, x, z| lanes[column % LANES] += term(x, z, factor(factors, column)));
    }
    for width in [8, 4, 2, 1] {
        (0..width).for_each(|lane| lanes[lane] += lanes[lane + width]);
    }
    lanes[0]
}

#[inline(always)]
fn dense_lanes<A: Float, B: Float>(
    x: &[A],
    z: &[B],
    term: impl Fn(f64, f64, f64) -> f64,
) -> [f64; LANES] {
    let ((x, x_rest), (z, z_rest)) = (x.as_chunks::<LANES>(), z.as_chunks::<LANES>());
    let mut lanes = [0.0; LANES];
    for (x, z) in x.iter().zip(z) {
        for lane in 0..LANES {
            lanes[lane] += term(x[lane].into(), z[lane].into(), 1.0);
        }
    }
    let mut all = lanes;
    for ((lane, &x), &z) in all.iter_mut().zip(x_rest).zip(z_rest) {
        *lane += term(x.into(), z.into(), 1.0);
    }
    all
}
