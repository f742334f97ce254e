//! The Nyström features Ψ, which are accessed only through sums over the rows.

use super::shards::{Curvature, Reply, Request, RowSubset, Shards, Sum};
use crate::data::{Array, Precision};
use crate::engine::{Normal, Op, Real, SKETCH_RUN, Shaped};
use crate::error::Result;

/// The most buckets that are asked for at a time.
const SKETCH_PART: usize = 16 * SKETCH_RUN;

pub struct Features<'a, E: Normal> {
    pub engine: &'a E,
    pub shards: &'a dyn Shards<E>,
    pub lower: E::Mat<f64>,
    /// The precision of the tiles, unless a request asks for float64.
    pub precision: Precision,
}

/// Which sketch to take.
pub struct Sketch<'a, E: Normal> {
    /// The features that it covers.
    pub leading: usize,
    pub buckets: usize,
    /// What is taken from each row's kernel values first.
    pub mean: Option<&'a E::Mat<f64>>,
    /// Any curvature to weigh the rows by, and the functions at which it is taken.
    pub curvature: Option<(&'a Array, Curvature)>,
    pub seed: u64,
}

/// A sketch's estimates of sums over the rows.
pub struct Moments<E: Normal> {
    /// Σ sψψᵀ, in the lower triangle, and its diagonal.
    pub gram: E::Mat<f64>,
    pub diagonal: Vec<f64>,
    /// Σ sψ and Σ s.
    pub sums: E::Mat<f64>,
    pub total: f64,
}

/// The memory of L in two precisions, a Gram matrix, part of a sketch, and a pass's partial sums.
pub fn bytes(centers: usize, rows: usize, functions: usize) -> f64 {
    let part = SKETCH_PART.min(rows.next_multiple_of(SKETCH_RUN));
    centers as f64 * (24 * centers + 20 * part + 1024 * functions) as f64
}

/// The length of a sketch for this many features. Its relative error is about √(features/length).
/// With more rows each step is more expensive, so a longer sketch is worth its cost.
pub fn buckets(features: usize, rows: usize) -> usize {
    let length = (rows as f64 / features as f64).powf(0.25).clamp(2.0, 8.0) * features as f64;
    (length as usize).max(SKETCH_PART).min(rows)
}

impl<E: Normal> Features<'_, E> {
    pub fn count(&self) -> usize {
        self.lower.rows()
    }

    pub fn reduce(&self, sum: Sum, functions: Array) -> Result<Reply<E>> {
        self.shards.reduce(&Request { sum, functions })
    }

    /// The a that weights w stand for.
    pub fn coefficients(&self, mut w: E::Mat<f64>) -> Result<E::Mat<f64>> {
        self.engine.solve_triangular(Op::Transposed(&self.lower), &mut w).map(|()| w)
    }

    /// Turns sums of kernel values into sums of features.
    pub fn whiten(&self, mut sums: E::Mat<f64>) -> Result<E::Mat<f64>> {
        self.engine.solve_triangular(Op::Plain(&self.lower), &mut sums).map(|()| sums)
    }

    /// A reply's sums, with `mean` taken from each row's kernel values.
    pub fn centered(&self, reply: Reply<E>, mean: Option<&E::Mat<f64>>) -> Result<E::Mat<f64>> {
        let Reply { mut sums, ones, .. } = reply;
        if let Some(mean) = mean {
            let ones = self.engine.upload(&ones.into())?;
            self.engine.add_product(&mut sums, -1.0, Op::Plain(mean), Op::Transposed(&ones))?;
        }
        Ok(sums)
    }

    pub fn moments(&self, sketch: &Sketch<E>) -> Result<Moments<E>> {
        match self.precision {
            Precision::Single => self.moments_in::<f32>(sketch),
            Precision::Double => self.moments_in::<f64>(sketch),
        }
    }

    fn moments_in<T: Real>(&self, sketch: &Sketch<E>) -> Result<Moments<E>> {
        let (engine, &Sketch { leading, curvature, seed, .. }) = (self.engine, sketch);
        let lower = engine.corner::<f64, T>(&self.lower, leading)?;
        let (mut gram, mut sums) = (engine.zeros(leading, leading)?, engine.zeros(leading, 1)?);
        let (mut diagonal, mut total) = (vec![0.0; leading], 0.0);
        let of = sketch.buckets.div_ceil(SKETCH_PART);
        let buckets = sketch.buckets.div_ceil(of).next_multiple_of(SKETCH_RUN);
        for remainder in 0..of {
            if curvature.is_none() {
                engine.report("preconditioning", remainder as f64 / of as f64)?;
            }
            let share = RowSubset { remainder, of };
            let functions = curvature.map_or_else(|| Array::zeros(0, 1), |(at, ..)| at.clone());
            let curvature = curvature.map(|(_, whose)| whose);
            let reply =
                self.reduce(Sum::Sketch { share, buckets, leading, curvature, seed }, functions)?;
            total += reply.ones.iter().map(|one| one * one).sum::<f64>();
            let ones = engine.upload(&reply.ones.clone().into())?;
            let mut part: E::Mat<T> = engine.convert(&self.centered(reply, sketch.mean)?)?;
            engine.solve_triangular(Op::Plain(&lower), &mut part)?;
            engine.add_gram(&mut gram, Op::Transposed(&part))?;
            engine.add_product(&mut sums, 1.0, Op::Plain(&part), Op::Plain(&ones))?;
            diagonal
                .iter_mut()
                .zip(engine.row_squares(&part)?)
                .for_each(|(sum, term)| *sum += term);
        }
        Ok(Moments { gram, diagonal, sums: engine.convert(&sums)?, total })
    }

    /// How far rounding may have moved a Gram matrix's eigenvalues, and that matrix's norm.
    pub fn rounding(&self, gram: &E::Mat<f64>) -> Result<(f64, f64)> {
        let norm = self.engine.column_dots(gram, gram)?.iter().sum::<f64>().sqrt();
        Ok((8.0 * self.precision.roundoff() * norm, norm))
    }
}
