//! ONNX's operators as methods, and two routines that it lacks. Arithmetic broadcasts as NumPy's does.

use std::f64::consts::FRAC_PI_2;
use std::ops::{Add, Div, Mul, Range, Sub};

use super::graph::Value;
use super::proto::{Attribute, Element};
use crate::data::Array;
use crate::error::Result;

/// A tensor, or a number that stands for a scalar one.
pub trait Operand<'g> {
    fn beside(self, other: Value<'g>) -> Value<'g>;
}

impl<'g> Operand<'g> for Value<'g> {
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'g> Operand<'g> for f64 {
    fn beside(self, other: Value<'g>) -> Value<'g> {
        other.graph.scalar(self)
    }
}

macro_rules! arithmetic {
    ($($operator:ident $method:ident),*) => {$(
        impl<'g, T: Operand<'g>> $operator<T> for Value<'g> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.with(stringify!($operator), other)
            }
        }

        impl<'g> $operator<Value<'g>> for f64 {
            type Output = Value<'g>;

            fn $method(self, other: Value<'g>) -> Value<'g> {
                self.beside(other).with(stringify!($operator), other)
            }
        }
    )*};
}

arithmetic!(Add add, Sub sub, Mul mul, Div div);

impl<'g> Value<'g> {
    /// An operator of this tensor and the `others`, with attributes that are integers.
    pub fn call(self, operator: &str, others: &[Self], attributes: &[(&str, i64)]) -> Self {
        let attributes = attributes.iter().map(|&(name, value)| Attribute::integer(name, value));
        let [result] = self.graph.node(operator, &[&[self], others].concat(), attributes.collect());
        result
    }

    pub fn apply(self, operator: &str) -> Self {
        self.call(operator, &[], &[])
    }

    pub fn with(self, operator: &str, other: impl Operand<'g>) -> Self {
        self.call(operator, &[other.beside(self)], &[])
    }

    pub fn cast(self, element: Element) -> Self {
        self.call("Cast", &[], &[("to", element as i64)])
    }

    pub fn double(self) -> Self {
        self.cast(Element::Double)
    }

    /// `yes` where this is true, and `no` elsewhere.
    pub fn choose(self, yes: impl Operand<'g>, no: impl Operand<'g>) -> Self {
        self.call("Where", &[yes.beside(self), no.beside(self)], &[])
    }

    /// The quotient, or 0 where the `whole` is not positive.
    pub fn ratio(self, whole: Self) -> Self {
        whole.with("Greater", 0.0).choose(self / whole, 0.0)
    }

    /// Older runtimes have `Sin` for doubles, but not `Cos`.
    pub fn cos(self) -> Self {
        (self + FRAC_PI_2).apply("Sin")
    }

    pub fn dot(self, other: Self) -> Self {
        self.with("MatMul", other)
    }

    pub fn unsqueeze(self, axis: i64) -> Self {
        self.with("Unsqueeze", self.graph.integers(&[axis]))
    }

    pub fn squeeze(self, axis: i64) -> Self {
        self.with("Squeeze", self.graph.integers(&[axis]))
    }

    pub fn reshape(self, shape: &[i64]) -> Self {
        self.with("Reshape", self.graph.integers(shape))
    }

    pub fn transpose(self, axes: &[i64]) -> Self {
        let [result] =
            self.graph.node("Transpose", &[self], vec![Attribute::integers("perm", axes.into())]);
        result
    }

    pub fn slice(self, axis: i64, Range { start, end }: Range<usize>) -> Self {
        let bounds = [start as i64, end as i64, axis].map(|own| self.graph.integers(&[own]));
        self.call("Slice", &bounds, &[])
    }

    pub fn gather(self, axis: i64, indices: Self) -> Self {
        self.call("Gather", &[indices], &[("axis", axis)])
    }

    /// Each row's entries at that row's own indices.
    pub fn gather_each(self, indices: Self) -> Self {
        self.call("GatherElements", &[indices], &[("axis", 1)])
    }

    /// The parts side by side, along their last axis.
    pub fn join(parts: &[Self]) -> Self {
        parts[0].call("Concat", &parts[1..], &[("axis", -1)])
    }

    /// The sums along an axis, which is kept with a length of 1.
    pub fn sum(self, axis: i64) -> Self {
        self.with("ReduceSum", self.graph.integers(&[axis]))
    }

    /// The maxima along an axis, which is kept with a length of 1.
    pub fn max(self, axis: i64) -> Self {
        let [result] =
            self.graph.node("ReduceMax", &[self], vec![Attribute::integers("axes", vec![axis])]);
        result
    }

    /// The position of each row's greatest value, as a column. The first of equal values wins.
    pub fn argmax(self) -> Self {
        self.call("ArgMax", &[], &[("axis", -1)])
    }

    /// Each row's `count` least values in order, and their positions. The first of equal values wins.
    pub fn least(self, count: Self) -> [Self; 2] {
        self.graph.node("TopK", &[self, count], vec![Attribute::integer("largest", 0)])
    }

    /// For a column of positions, whether each is each of the numbers below `count`.
    pub fn one_hot(self, count: usize) -> Self {
        self.with("Equal", self.graph.indices(0..count))
    }

    /// Applies `map` to a batch of the rows at a time, so that memory does not grow with their number.
    /// It must give so many `columns`.
    pub fn in_batches(
        self,
        columns: usize,
        map: impl FnOnce(Self) -> Result<Self>,
    ) -> Result<Self> {
        let graph = self.graph;
        let (zero, one) = (graph.integer(0), graph.integer(1));
        let rows = self.apply("Shape").gather(0, zero);
        let ceiling = |count: Self, size: Self| (count + size - one) / size;
        // A loop's results must share their shape, so the last batch is filled up with the last row.
        let batches = ceiling(rows, graph.batch_rows());
        let size = ceiling(rows, batches.with("Max", one));
        let offsets = zero.call("Range", &[size, one], &[]);
        let results = graph.repeat(batches, None, |batch, _| {
            map(self.gather(0, (batch * size + offsets).with("Min", rows - one)))
        })?;
        let stacked = results.reshape(&[-1, columns as i64]);
        Ok(stacked.gather(0, zero.call("Range", &[rows, one], &[])))
    }

    /// A⁻¹B for each positive definite A of this `size`, given [A B], by Gauss-Jordan elimination.
    pub fn solve(self, size: usize) -> Result<Self> {
        let graph = self.graph;
        graph.hold(size * (size + 1));
        let identity = graph.array(&Array::from_fn(size, size, |i, j| f64::from(i == j)));
        let solved = graph.repeat(graph.integer(size as i64), Some(self), |step, system| {
            let step = step.unsqueeze(0);
            let (row, column) = (system.gather(1, step), system.gather(2, step));
            Ok(system - (column - identity.gather(1, step)) * (row / row.gather(2, step)))
        })?;
        Ok(solved.slice(2, size..size + 1))
    }
}
