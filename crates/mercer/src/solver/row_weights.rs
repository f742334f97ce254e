//! Row weights and an intercept, as a change of variables.
//!
//! With D = diag(√s) and Π the projection away from √s, the matrix ΠDKDΠ is the kernel matrix of
//! the features centered on their weighted mean and scaled by √s. So solvers only ever meet a
//! symmetric system with no side conditions.

use crate::data::Array;
use crate::engine::{Algebra, Op, Real};
use crate::error::Result;

pub struct RowWeights<'a, E: Algebra> {
    engine: &'a E,
    /// √s, on the host and on the engine.
    roots: Option<(Vec<f64>, E::Mat<f64>)>,
    /// √s at unit length, and the length that it had.
    direction: Option<(E::Mat<f64>, f64)>,
}

impl<'a, E: Algebra> RowWeights<'a, E> {
    pub fn new(
        engine: &'a E,
        rows: usize,
        weights: Option<&[f64]>,
        centered: bool,
    ) -> Result<Self> {
        let root = |row: usize| weights.map_or(1.0, |weights| weights[row].sqrt());
        let length = weights.map_or(rows as f64, |weights| weights.iter().sum()).sqrt();
        let column =
            |scale: f64| engine.upload(&Array::from_fn(rows, 1, |row, _| root(row) * scale));
        Ok(Self {
            engine,
            roots: weights
                .map(|_| column(1.0).map(|on_engine| ((0..rows).map(root).collect(), on_engine)))
                .transpose()?,
            direction: centered
                .then(|| column(length.recip()).map(|unit| (unit, length)))
                .transpose()?,
        })
    }

    /// M becomes DM.
    pub fn apply_weights<T: Real>(&self, matrix: &mut E::Mat<T>) -> Result<()> {
        self.roots.as_ref().map_or(Ok(()), |(_, roots)| self.engine.scale_rows(matrix, roots))
    }

    /// DM.
    pub fn weighted(&self, matrix: &E::Mat<f64>) -> Result<E::Mat<f64>> {
        let mut copy = self.engine.convert(matrix)?;
        self.apply_weights(&mut copy)?;
        Ok(copy)
    }

    /// DM becomes ΠDM. Returns the weighted mean that this takes from each column of M.
    pub fn center<T: Real>(&self, matrix: &mut E::Mat<T>) -> Result<Option<Vec<f64>>> {
        let Some((direction, length)) = &self.direction else { return Ok(None) };
        let direction: E::Mat<T> = self.engine.convert(direction)?;
        let along = self.engine.product(Op::Transposed(&direction), Op::Plain(matrix))?;
        self.engine.add_product(matrix, -1.0, Op::Plain(&direction), Op::Plain(&along))?;
        Ok(Some(
            self.engine.download(&along)?.values().iter().map(|along| along / length).collect(),
        ))
    }

    /// ΠDKDΠ·U, given the product with K.
    pub fn transformed_product(
        &self,
        u: &E::Mat<f64>,
        kernel: impl FnOnce(&E::Mat<f64>) -> Result<E::Mat<f64>>,
    ) -> Result<E::Mat<f64>> {
        let mut inner = self.engine.convert(u)?;
        self.center(&mut inner)?;
        self.apply_weights(&mut inner)?;
        let mut outer = kernel(&inner)?;
        self.apply_weights(&mut outer)?;
        self.center(&mut outer)?;
        Ok(outer)
    }

    /// K becomes ΠDKDΠ, with the eigenvalue `along` in the direction that Π removes.
    pub fn transform(&self, matrix: &mut E::Mat<f64>, along: f64) -> Result<()> {
        let engine = self.engine;
        if let Some((roots, _)) = &self.roots {
            self.apply_weights(matrix)?;
            engine.scale_columns(matrix, roots)?;
        }
        let Some((direction, _)) = &self.direction else { return Ok(()) };
        // ΠMΠ + t·ddᵀ = M − dwᵀ − wdᵀ, where w = Md − ½(dᵀMd + t)·d.
        let mut w = engine.product(Op::Plain(matrix), Op::Plain(direction))?;
        let half = (engine.column_dots(&w, direction)?[0] + along) / 2.0;
        engine.combine(&mut w, direction, |_| (1.0, -half))?;
        engine.add_product(matrix, -1.0, Op::Plain(direction), Op::Transposed(&w))?;
        engine.add_product(matrix, -1.0, Op::Plain(&w), Op::Transposed(direction))
    }
}
