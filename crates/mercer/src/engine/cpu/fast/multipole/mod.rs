//! A kernel-independent fast multipole method, for stationary kernels on up to three features.
//!
//! Space is cut into a grid of cells, whose width is halved at each level. Between a target cell and
//! a source cell, the kernel is a function of x − z on a small box. Where Chebyshev interpolation
//! replaces that function by a polynomial, the sources act on the targets through their moments
//! alone, and the rest of the algebra is exact. So the error is that of the interpolant, which is
//! measured. Any pair of cells is interpolated at the least degree that is accurate enough, or
//! dropped, or summed directly, or split further.
//!
//! As in Fong and Darve (2009), the kernel is only ever evaluated at Chebyshev nodes. Interpolating
//! in x − z, and not in x and z apart, takes far fewer terms. It also needs no rule for which cells
//! are well separated: a smooth kernel is interpolated even within one cell.

mod apply;
mod cells;
mod costs;
mod decisions;
mod interpolant;
mod offsets;
mod plan;
mod polynomial;
mod traversal;

pub use self::plan::Plan;
pub use self::traversal::build;
