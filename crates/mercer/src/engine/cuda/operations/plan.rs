//! How a kernel is computed on the GPU: a method and a row transform for each leaf.

use std::f64::consts::{LOG2_E, PI};

use super::Cuda;
use super::shared::{PROFILE_CONSTANTS, ProfileCode, SPLIT_NORM, StatisticCode};
use crate::data::Precision;
use crate::engine::cpu::CANCELLATION_LIMIT;
use crate::engine::cuda::driver::{Address, Buffer, CudaDevice, address_of, structure};
use crate::engine::{Real, Rows};
use crate::error::Result;
use crate::kernel::{Atom, Formula, Profile, Statistic, Tree};

/// Up to this many features, a row fits in a thread's registers, and differences cost no more than
/// a trip through memory.
pub const MAX_NARROW_FEATURES: usize = 32;
/// Sparse rows of at least this density are converted to dense, because matrix products are then
/// far faster than merging.
const MIN_DENSITY: f64 = 1.0 / 32.0;
/// The rows whose mean is the center.
const CENTER_ROWS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// A sum over the features of each pair.
    Direct,
    /// The rows' norms, and their cosines by a matrix product.
    Product,
    /// A walk along each pair of sparse rows, in float64.
    Merge,
}

impl Method {
    pub fn of(atom: &Atom, z: &Rows) -> Self {
        let entries = z.matrix.rows() as f64 * z.features() as f64;
        if z.features() > MAX_NARROW_FEATURES
            && (z.matrix.stored().len() as f64) < MIN_DENSITY * entries
        {
            return Self::Merge;
        }
        match atom.statistic {
            Statistic::Manhattan | Statistic::Chi2 => Self::Direct,
            Statistic::Dot | Statistic::SquaredDistance if z.features() <= MAX_NARROW_FEATURES => {
                Self::Direct
            }
            Statistic::Dot
            | Statistic::SquaredDistance
            | Statistic::Cosine
            | Statistic::Tanimoto => Self::Product,
        }
    }

    /// The time for one stored entry, in float32 multiply-adds. A byte of traffic costs about 8.
    pub fn cost<T: Real>(self, atom: &Atom, z: &Rows) -> f64 {
        let (features, word) = (z.features() as f64, size_of::<T>() as f64);
        let statistic = match self {
            Self::Direct => match atom.statistic {
                Statistic::Chi2 => features * word * 3.0,
                Statistic::Dot
                | Statistic::Cosine
                | Statistic::Tanimoto
                | Statistic::SquaredDistance
                | Statistic::Manhattan => features * word * 0.75,
            },
            // Three products on tensor cores, which are about twelve times as fast.
            Self::Product if T::PRECISION == Precision::Single => features / 4.0 + 16.0 * word,
            Self::Product => 2.0 * features,
            Self::Merge => 60.0 * z.matrix.stored().len() as f64 / z.matrix.rows().max(1) as f64,
        };
        statistic + 32.0 * word
    }
}

/// It matches `RowTransform` in the CUDA source.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RowTransform {
    center: Address,
    factors: Address,
    features: u64,
}

impl RowTransform {
    /// The rows as they are.
    pub fn plain(features: usize) -> Self {
        Self { center: 0, factors: 0, features: features as u64 }
    }
}

/// It matches `Leaf` in the CUDA source.
#[repr(C)]
pub struct Parameters {
    statistic: StatisticCode,
    profile: ProfileCode,
    constants: [f64; PROFILE_CONSTANTS],
    transform: RowTransform,
}

structure!(RowTransform, "RowTransform");
structure!(Parameters, "Leaf");

pub struct Leaf {
    pub atom: Atom,
    pub method: Method,
    /// Its position among the leaves.
    pub place: usize,
    pub features: usize,
    center: Option<Buffer<f64>>,
    factors: Option<Buffer<f64>>,
}

impl Leaf {
    fn new<T: Real>(
        device: &'static CudaDevice,
        atom: &Atom,
        z: &Rows,
        place: usize,
    ) -> Result<Self> {
        let method = Method::of(atom, z);
        // Centering reduces cancellation in products. Differences need it only before rows are
        // rounded to float32.
        let centered = atom.statistic.is_translation_invariant()
            && (method == Method::Product
                || (method == Method::Direct && z.matrix.precision() > T::PRECISION));
        let center = centered
            .then(|| Buffer::of(device, &mean(&z.evenly_spaced(CENTER_ROWS))))
            .transpose()?;
        let factors =
            atom.factors.as_ref().map(|factors| Buffer::of(device, factors)).transpose()?;
        Ok(Self { atom: atom.clone(), method, place, features: z.features(), center, factors })
    }

    /// The transform that `method` needs.
    pub fn transform(&self, method: Method) -> RowTransform {
        let (center, factors) = (address_of(&self.center), address_of(&self.factors));
        let plain = RowTransform::plain(self.features);
        match method {
            Method::Direct => RowTransform { center, ..plain },
            Method::Product => RowTransform { center, factors, ..plain },
            Method::Merge => RowTransform { factors, ..plain },
        }
    }

    pub fn is_centered(&self) -> bool {
        self.center.is_some()
    }

    /// Whether the statistic is the value.
    pub fn has_identity_profile(&self) -> bool {
        self.atom.profile == Profile::Identity
    }

    pub fn parameters(&self) -> Parameters {
        let (profile, constants) = profile(&self.atom);
        Parameters {
            statistic: statistic(&self.atom),
            profile,
            constants,
            transform: self.transform(Method::Merge),
        }
    }

    /// A bound, in roundoffs of `T`, on the relative error of a distance, and on the error of an
    /// inner product relative to its rows' norms.
    fn roundings<T: Real>(&self) -> f64 {
        let features = self.features as f64;
        // The split's fractions are rounded, and their products summed by truncation.
        let split = 6.0 * features.sqrt() + features.powf(1.5) / SPLIT_NORM;
        match (self.method, T::PRECISION) {
            (Method::Product, Precision::Single) => 2.0 / CANCELLATION_LIMIT * (16.0 + split),
            (Method::Product, Precision::Double) => 2.0 / CANCELLATION_LIMIT * (16.0 + features),
            (Method::Merge, Precision::Single) => 16.0,
            (Method::Merge, Precision::Double) | (Method::Direct, _) => 16.0 + features,
        }
    }
}

/// How the CUDA source names the atom's statistic.
pub fn statistic(atom: &Atom) -> StatisticCode {
    match atom.statistic {
        Statistic::Dot => StatisticCode::Dot,
        Statistic::Cosine => StatisticCode::Cosine,
        Statistic::Tanimoto => StatisticCode::Tanimoto,
        Statistic::SquaredDistance => StatisticCode::SquaredDistance,
        Statistic::Manhattan => StatisticCode::Manhattan,
        Statistic::Chi2 => StatisticCode::Chi2,
    }
}

/// How it names the atom's profile, and the constants that `profile` in formulas.cu takes.
pub fn profile(atom: &Atom) -> (ProfileCode, [f64; PROFILE_CONSTANTS]) {
    match atom.profile {
        Profile::Identity => (ProfileCode::Identity, [0.0; PROFILE_CONSTANTS]),
        Profile::Power { gamma, coef0, degree } => {
            (ProfileCode::Power, [gamma, coef0, degree.into()])
        }
        Profile::Tanh { gamma, coef0 } => (ProfileCode::Tanh, [gamma, coef0, 0.0]),
        Profile::Decay { gamma } => (ProfileCode::Decay, [-gamma * LOG2_E, 0.0, 0.0]),
        Profile::RationalQuadratic { gamma, alpha } => {
            (ProfileCode::RationalQuadratic, [gamma / alpha, -alpha, 0.0])
        }
        Profile::Periodic { gamma, period } => (ProfileCode::Periodic, [PI / period, -gamma, 0.0]),
        Profile::Matern { rate, smoothness } => {
            let (a, b) = smoothness.polynomial();
            (ProfileCode::Matern, [rate, a, b])
        }
    }
}

fn mean(rows: &Rows) -> Vec<f64> {
    let mut mean = vec![0.0; rows.features()];
    for at in 0..rows.len() {
        rows.row(at).for_each(|column, value| mean[column] += value / rows.len() as f64);
    }
    mean
}

/// A kernel, prepared for rows of a given width and density. A precomputed kernel has no tree.
pub struct KernelPlan(pub Option<Tree<Leaf>>);

impl KernelPlan {
    pub fn new<T: Real>(cuda: &Cuda, formula: &Formula, z: &Rows) -> Result<Self> {
        let Formula::Computed(tree) = formula else { return Ok(Self(None)) };
        let mut places = 0..;
        let mut leaf =
            |atom: &Atom| Leaf::new::<T>(cuda.device, atom, z, places.next().unwrap_or(0));
        Ok(Self(Some(tree.try_map(&mut leaf)?)))
    }

    pub fn leaves(&self) -> Vec<&Leaf> {
        self.0.as_ref().map_or_else(Vec::new, Tree::leaves)
    }

    /// The greatest of the leaves' bounds on their rounding.
    pub fn rounding<T: Real>(&self) -> f64 {
        T::PRECISION.roundoff()
            * self.leaves().iter().map(|leaf| leaf.roundings::<T>()).fold(4.0, f64::max)
    }
}
