//! The warped kernel's parameters, its matrix on a batch, and the chain rule back to them.

use std::ops::Range;

use super::warp::Warp;
use crate::data::{Array, Matrix, Scale, Scaling};
use crate::engine::{Algebra, Cpu, Dense, Engine, Op, Rows};
use crate::error::Result;
use crate::kernel::{Kernel, Smoothness};

/// One of the three kernels that are added.
#[derive(Clone, Copy)]
struct Term {
    /// Whether it is the Matérn 3⁄2 kernel of Euclidean distance, and not exp(−L1 distance).
    is_smooth: bool,
    /// The distance between two typical rows, and the logarithm of the amplitude, at the start.
    distance: f64,
    log_amplitude: f64,
}

/// The second is so wide that it is nearly a sum of functions of one feature each.
const TERMS: [Term; 3] = [
    Term { is_smooth: false, distance: 1.0, log_amplitude: -1.0 },
    Term { is_smooth: false, distance: 0.1, log_amplitude: 1.3 },
    Term { is_smooth: true, distance: 1.0, log_amplitude: -1.0 },
];
/// The parameters begin with each term's log amplitude, each term's log rate, and the log noise.
const RATES: usize = TERMS.len();
pub const NOISE: usize = 2 * TERMS.len();
/// The least variance of the noise, for targets of variance 1.
const MIN_NOISE: f64 = 1e-4;

/// How one parameter is learned: its normal prior, and its share of the learning rate.
#[derive(Clone, Copy)]
pub struct Prior {
    pub mean: f64,
    pub deviation: f64,
    pub rate: f64,
}

/// A sum of three kernels on warped features. After the noise, its parameters are a log factor for
/// each span of features, then such factors for each term, and then each feature's warp.
#[derive(Clone)]
pub struct WarpedKernel {
    warps: Vec<(Warp, Range<usize>)>,
    /// The span of each feature, and the number of spans.
    span_of: Vec<usize>,
    spans: usize,
    pub(super) logs: Vec<f64>,
    pub(super) priors: Vec<Prior>,
}

/// One term on a batch: its rows, its values, and the values that its derivatives are made from.
struct Evaluated {
    rows: Dense<f32>,
    values: Dense<f32>,
    decay: Option<Dense<f32>>,
}

/// What the chain rule needs of a batch.
pub struct Forward {
    rows: Array,
    terms: Vec<Evaluated>,
}

impl Term {
    fn kernel(self) -> Kernel {
        if self.is_smooth {
            Kernel::matern(1.0 / 6.0, Smoothness::ThreeHalves)
        } else {
            Kernel::laplacian(1.0)
        }
    }
}

impl WarpedKernel {
    /// The kernel on ranks that learning starts from. Logits vary more than standardized targets do.
    pub fn new(rows: &Matrix, spans: &[Range<usize>], has_logits: bool) -> Self {
        let mut span_of = vec![0; rows.columns()];
        spans.iter().enumerate().for_each(|(at, span)| span_of[span.clone()].fill(at));
        let spans = spans.len().max(1);
        let mut priors = vec![
            Prior { mean: 0.0, deviation: 1.2, rate: 1.0 };
            NOISE + 1 + (1 + TERMS.len()) * spans
        ];
        let mut warps = Vec::new();
        for warp in (0..rows.columns()).map(|j| Warp::new(rows, j)) {
            let first = priors.len();
            priors
                .resize(first + warp.parameters(), Prior { mean: 0.0, deviation: 0.7, rate: 0.5 });
            warps.push((warp, first..priors.len()));
        }
        let mut kernel = Self { warps, span_of, spans, logs: vec![0.0; priors.len()], priors };
        let some = Vec::from_iter(Rows::all(rows).evenly_spaced_positions(200));
        let warped = kernel.warped(&dense(&rows.select(&some)));
        let mean = |power: i32| {
            let other = |i: usize| &warped[(i + some.len() / 2) % some.len()];
            let pairs = (0..some.len()).flat_map(|i| warped[i].iter().zip(other(i)));
            (pairs.map(|(a, b)| (a - b).abs().powi(power)).sum::<f64>() / some.len() as f64)
                .max(1e-3)
                .powf(f64::from(power).recip())
        };
        for (at, term) in TERMS.iter().enumerate() {
            kernel.priors[at] = Prior {
                mean: term.log_amplitude + 2.0 * f64::from(has_logits),
                deviation: 2.0,
                rate: 1.0,
            };
            let mean = (term.distance / mean(1 + i32::from(term.is_smooth))).ln();
            kernel.priors[RATES + at] = Prior { mean, deviation: 1.4, rate: 1.0 };
        }
        kernel.priors[NOISE] = Prior { mean: -1.5, deviation: 10.0, rate: 1.0 };
        kernel.logs = kernel.priors.iter().map(|prior| prior.mean).collect();
        kernel
    }

    /// The positions of the parameters whose sum is the logarithm of a term's factor for a feature.
    fn factor_parameters(&self, term: usize, feature: usize) -> [usize; 3] {
        let shared = NOISE + 1 + self.span_of[feature];
        [RATES + term, shared, shared + (1 + term) * self.spans]
    }

    fn factors(&self, term: usize) -> Vec<f64> {
        let factor =
            |j| self.factor_parameters(term, j).map(|at| self.logs[at]).iter().sum::<f64>().exp();
        (0..self.warps.len()).map(factor).collect()
    }

    fn rises(&self) -> Vec<Vec<f64>> {
        self.warps.iter().map(|(warp, own)| warp.rises(&self.logs[own.clone()])).collect()
    }

    fn warped(&self, rows: &Array) -> Array {
        let rises = self.rises();
        Array::from_fn(rows.rows(), rows.columns(), |i, j| {
            self.warps[j].0.apply(&rises[j], rows[i][j])
        })
    }

    /// The variance of the noise, for targets of variance 1.
    pub fn noise(&self) -> f64 {
        self.logs[NOISE].exp() + MIN_NOISE
    }

    /// k(x, x).
    pub fn amplitude(&self) -> f64 {
        self.logs[..RATES].iter().map(|log| log.exp()).sum()
    }

    /// The warps, which come before the [`kernel`](Self::kernel).
    pub fn scaling(&self) -> Scaling {
        let warps = (0..)
            .zip(self.warps.iter().zip(self.rises()))
            .filter(|(_, ((warp, _), _))| !warp.is_binary());
        Scaling {
            method: Scale::Quantile,
            maps: warps.map(|(j, ((warp, _), rises))| (j, warp.map(&rises))).collect(),
        }
    }

    /// One term, on rows that have gone through the scaling.
    pub(super) fn term(&self, at: usize) -> Kernel {
        let all = self.warps.iter().zip(self.rises()).zip(self.factors(at));
        let scales = all.map(|(((warp, _), rises), factor)| {
            (factor * if warp.is_binary() { rises[0] } else { 1.0 }).recip()
        });
        self.logs[at].exp() * TERMS[at].kernel().length_scales(&Vec::from_iter(scales))
    }

    pub fn kernel(&self) -> Kernel {
        (1..TERMS.len()).fold(self.term(0), |sum, at| sum + self.term(at))
    }

    /// The kernel's matrix on a batch of rows that are not yet warped.
    pub(super) fn forward(&self, cpu: &Cpu, rows: &Matrix) -> Result<(Matrix<'static>, Forward)> {
        let (n, d, rows) = (rows.rows(), rows.columns(), dense(rows));
        let (warped, mut sums, mut terms) = (self.warped(&rows), vec![0.0; n * n], Vec::new());
        for (at, term) in TERMS.iter().enumerate() {
            // Relative to the first row, float32 keeps the digits of the differences.
            let factors = self.factors(at);
            let scaled = Array::from_fn(n, d, |i, j| factors[j] * (warped[i][j] - warped[0][j]));
            let narrow = Rows::all(&Matrix::dense(
                Vec::from_iter(scaled.values().iter().map(|&own| own as f32)),
                n,
                d,
            )?);
            let block = |kernel: Kernel| {
                cpu.block(
                    &cpu.operator::<f32>(
                        &(self.logs[at].exp() * kernel).formula(d)?,
                        narrow.clone(),
                    )?,
                    &narrow,
                )
            };
            let decay =
                term.is_smooth.then(|| block(Kernel::matern(0.5, Smoothness::Half))).transpose()?;
            let values = block(term.kernel())?;
            sums.iter_mut().zip(values.values()).for_each(|(sum, &value)| *sum += f64::from(value));
            terms.push(Evaluated { rows: cpu.upload(&scaled)?, values, decay });
        }
        Ok((Matrix::dense(sums, n, n)?, Forward { rows, terms }))
    }

    /// The gradient of ½ tr(WK) in the parameters, for a symmetric W.
    pub(super) fn backward(
        &self,
        cpu: &Cpu,
        Forward { rows, terms }: Forward,
        adjoint: &Dense<f64>,
    ) -> Result<Vec<f64>> {
        let (n, d) = (rows.rows(), rows.columns());
        let (mut gradient, mut by_warped) = (vec![0.0; self.logs.len()], Array::zeros(d, n));
        for (at, Evaluated { rows: scaled, values, decay }) in terms.into_iter().enumerate() {
            gradient[at] = values
                .values()
                .iter()
                .zip(adjoint.values())
                .map(|(&k, w)| 0.5 * f64::from(k) * w)
                .sum();
            let mut weights = decay.unwrap_or(values);
            // Far smaller weights could be subnormal, which is slow.
            let weighted = |k: f32, w: f64| {
                Some((f64::from(k) * w) as f32).filter(|own| own.abs() > 1e-20).unwrap_or(0.0)
            };
            weights
                .values_mut()
                .iter_mut()
                .zip(adjoint.values())
                .for_each(|(k, &w)| *k = weighted(*k, w));
            // These are the derivatives with respect to the term's rows, negated.
            let slopes = match TERMS[at].is_smooth {
                false => cpu.sign_sums(&scaled, &weights)?,
                true => {
                    let totals =
                        Vec::from_iter((0..n).map(|i| weights.column(i).iter().sum::<f32>()));
                    let mut slopes = Dense::from_fn(n, d, |i, j| totals[i] * scaled.column(j)[i])?;
                    cpu.add_product(&mut slopes, -1.0, Op::Plain(&weights), Op::Plain(&scaled))?;
                    slopes
                }
            };
            for (j, factor) in self.factors(at).into_iter().enumerate() {
                let own: f64 = slopes
                    .column(j)
                    .iter()
                    .zip(scaled.column(j))
                    .map(|(&slope, &z)| f64::from(slope * z))
                    .sum();
                self.factor_parameters(at, j)
                    .into_iter()
                    .for_each(|parameter| gradient[parameter] -= own);
                by_warped[j]
                    .iter_mut()
                    .zip(slopes.column(j))
                    .for_each(|(sum, &slope)| *sum -= factor * f64::from(slope));
            }
        }
        for (j, ((warp, own), rises)) in self.warps.iter().zip(self.rises()).enumerate() {
            (0..n).for_each(|i| {
                warp.add_gradient(&rises, (rows[i][j], by_warped[j][i]), &mut gradient[own.clone()])
            });
        }
        Ok(gradient)
    }
}

fn dense(rows: &Matrix) -> Array {
    let mut dense = Array::zeros(rows.rows(), rows.columns());
    (0..rows.rows()).for_each(|i| rows.row(i).for_each(|j, value| dense[i][j] = value));
    dense
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::context::Context;

    /// The batch's matrix is that of the exported kernel on the exported scaling, and so is its gradient.
    #[test]
    fn the_gradient_is_the_slope_of_the_exported_kernel() {
        let (n, context) = (40, Context::new());
        let row =
            |i: usize| [((i * 37 % 41) as f64).powi(2) - 90.0, (i % 2) as f64, (i % 3) as f64, 7.0];
        let (cpu, rows) = (
            Cpu::new(&context),
            Matrix::dense(Vec::from_iter((0..n).flat_map(row)), n, 4).unwrap(),
        );
        let mut kernel = WarpedKernel::new(&rows, &[0..1, 1..3, 3..4], false);
        kernel.logs.iter_mut().enumerate().for_each(|(at, log)| *log += 0.3 * (at as f64).sin());
        let adjoint = Dense::from_fn(n, n, |i, j| ((i * j + i + j) as f64).cos()).unwrap();
        let value = |kernel: &WarpedKernel| {
            let warped = kernel.scaling().apply(rows.clone(), 4).unwrap();
            let matrix =
                kernel.kernel().matrix(&warped, &warped, &context).unwrap().to_vec::<f64>();
            matrix.iter().zip(adjoint.values()).map(|(k, w)| 0.5 * k * w).sum::<f64>()
        };
        let gradient =
            kernel.backward(&cpu, kernel.forward(&cpu, &rows).unwrap().1, &adjoint).unwrap();
        for (at, found) in gradient.into_iter().enumerate() {
            let mut moved = kernel.clone();
            moved.logs[at] += 1e-6;
            let wanted = (value(&moved) - value(&kernel)) / 1e-6;
            assert!((found - wanted).abs() < 1e-3, "parameter {at}: {found} is not {wanted}");
        }
    }
}
