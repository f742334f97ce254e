//! Learns a layer of a convolutional kernel from a sample of patches, without labels (Mairal, 2016).

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;

use crate::data::{ConvolutionalLayer, ImageShape, LearnedLayer, Matrix};
use crate::engine::{Algebra, Budget, Cpu, Dense, Engine, Op, Shaped};
use crate::error::Result;

/// The patches in the sample, for each center.
const PATCHES_PER_CENTER: usize = 300;
/// The most memory that the sample takes.
const SAMPLE_BYTES: f64 = 64e6;
/// The most steps of k-means. Further ones barely move the centers.
const STEPS: usize = 12;
/// Whitening adds this share of the mean variance to each, so that it does not blow up noise.
const WHITENING_FLOOR: f64 = 0.1;
/// It is added to the diagonal of the centers' kernel matrix, which close centers make nearly singular.
const JITTER: f64 = 1e-3;

/// Learns from rows that are images of this shape.
pub fn learn(
    cpu: &Cpu,
    (settings, whiten): (ConvolutionalLayer, bool),
    (images, shape): (&Matrix, ImageShape),
    random: &mut Xoshiro256PlusPlus,
    budget: Budget,
) -> Result<LearnedLayer> {
    let (depth, count) = (settings.depth(shape) as f64, settings.centers as f64);
    let squares = count * count + if whiten { depth * depth } else { 0.0 };
    let budget = budget.spend(40.0 * (squares + depth * count), "learning from the patches")?;
    let room = SAMPLE_BYTES.min(budget.left() / 2.0) / (8.0 * (2.0 * depth + count));
    let size = (PATCHES_PER_CENTER * settings.centers).min(room as usize).max(settings.centers);
    let mut patches = sample(settings, (images, shape), size, random)?;
    let whitening = whiten.then(|| whitening(cpu, &mut patches)).transpose()?;
    if let Some(whitening) = &whitening {
        patches = cpu.product(Op::Plain(whitening), Op::Plain(&patches))?;
    }
    let centers = spherical_k_means(cpu, &patches, settings.centers, random)?;
    let mut kernel = cpu.product(Op::Transposed(&centers), Op::Plain(&centers))?;
    kernel
        .values_mut()
        .iter_mut()
        .for_each(|dot| *dot = (settings.gamma * (dot.min(1.0) - 1.0)).exp());
    Ok(LearnedLayer {
        settings,
        whitening: whitening.map(|own| cpu.download(&own)).transpose()?,
        centers: cpu.download(&centers)?,
        normalization: cpu.download(&inverse_root(cpu, &kernel, JITTER)?)?,
    })
}

/// Random patches, one in each column, in units of the greatest pixel. Few of them are blank.
fn sample(
    settings: ConvolutionalLayer,
    (images, shape): (&Matrix, ImageShape),
    size: usize,
    random: &mut Xoshiro256PlusPlus,
) -> Result<Dense<f64>> {
    const TRIES: usize = 20;
    let ([down, across], run) = (settings.positions(shape), settings.patch_size * shape.channels);
    let (mut patches, unit) =
        (Dense::zeros(settings.depth(shape), size)?, images.largest().max(1e-300));
    for patch in patches.columns_mut() {
        for _ in 0..TRIES {
            let image = images.row(random.random_range(0..images.rows()));
            let corner =
                random.random_range(0..down) * shape.width + random.random_range(0..across);
            for (at, slot) in patch.iter_mut().enumerate() {
                *slot =
                    image.at((corner + at / run * shape.width) * shape.channels + at % run) / unit;
            }
            if patch.iter().any(|&value| value != 0.0) {
                break;
            }
        }
    }
    Ok(patches)
}

/// Takes each patch's mean out of it, and returns the symmetric matrix that does so and then whitens it.
/// Its scale keeps the patches about as long as they were.
fn whitening(cpu: &Cpu, patches: &mut Dense<f64>) -> Result<Dense<f64>> {
    let center = |values: &mut [f64]| {
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        values.iter_mut().for_each(|value| *value -= mean);
    };
    patches.columns_mut().for_each(center);
    let mut covariance = cpu.product(Op::Plain(patches), Op::Transposed(patches))?;
    let mean =
        (0..patches.rows()).map(|j| covariance.column(j)[j]).sum::<f64>() / patches.rows() as f64;
    covariance.values_mut().iter_mut().for_each(|value| *value /= mean.max(f64::MIN_POSITIVE));
    let mut root = inverse_root(cpu, &covariance, WHITENING_FLOOR)?;
    root.columns_mut().for_each(center);
    Ok(root)
}

/// (A + shift·I)^−½.
pub(super) fn inverse_root(cpu: &Cpu, matrix: &Dense<f64>, shift: f64) -> Result<Dense<f64>> {
    let (values, mut vectors) = cpu.eigen(matrix)?;
    cpu.scale_columns(
        &mut vectors,
        &Vec::from_iter(values.iter().map(|value| (value.max(0.0) + shift).powf(-0.25))),
    )?;
    cpu.product(Op::Plain(&vectors), Op::Transposed(&vectors))
}

/// Centers of unit length, one in each column. A patch counts by its length, as it does in the features.
fn spherical_k_means(
    cpu: &Cpu,
    patches: &Dense<f64>,
    count: usize,
    random: &mut Xoshiro256PlusPlus,
) -> Result<Dense<f64>> {
    let mut sums = Dense::zeros(patches.rows(), count)?;
    for _ in 0..STEPS {
        restart_and_normalize(&mut sums, patches, random);
        let dots = cpu.product(Op::Transposed(&sums), Op::Plain(patches))?;
        sums.values_mut().fill(0.0);
        for at in 0..patches.columns() {
            let own = dots.column(at);
            let nearest = (0..count).fold(0, |best, j| if own[j] > own[best] { j } else { best });
            let sum = &mut sums.values_mut()[nearest * patches.rows()..];
            sum.iter_mut().zip(patches.column(at)).for_each(|(sum, value)| *sum += value);
        }
        cpu.check_cancelled()?;
    }
    restart_and_normalize(&mut sums, patches, random);
    Ok(sums)
}

/// A center with no patches starts again near a random one. The noise keeps it apart from any twin.
fn restart_and_normalize(
    centers: &mut Dense<f64>,
    patches: &Dense<f64>,
    random: &mut Xoshiro256PlusPlus,
) {
    let norm = |values: &[f64]| values.iter().map(|value| value * value).sum::<f64>().sqrt();
    for center in centers.columns_mut() {
        if norm(center) < 1e-100 {
            let patch = patches.column(random.random_range(0..patches.columns()));
            let noise = 0.1 * norm(patch).max(1e-50) / (patch.len() as f64).sqrt();
            center
                .iter_mut()
                .zip(patch)
                .for_each(|(slot, value)| *slot = value + noise * random.random_range(-1.0..1.0));
        }
        let length = norm(center);
        center.iter_mut().for_each(|value| *value /= length);
    }
}
