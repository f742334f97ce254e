//! Mercer's condition, tested on a sample.

use serde::Serialize;

use crate::context::Context;
use crate::data::{Array, Matrix, Precision};
use crate::engine::{Algebra, Backend, Budget, Engine, Rows};
use crate::error::{Result, ensure};
use crate::kernel::Kernel;

/// The most rows that a kernel is tested on.
const SAMPLE: usize = 1500;

/// Whether a kernel matrix is symmetric and positive semi-definite. A failure refutes that k is a
/// Mercer kernel; a pass on a sample cannot prove that it is.
///
/// ```
/// use mercer::{Context, Matrix, MercerCheck};
///
/// let check = MercerCheck::of_matrix(&Matrix::dense(vec![1.0, 2.0, 2.0, 1.0], 2, 2)?, &Context::new())?;
/// assert!(check.symmetric && !check.passed);
/// assert!((check.min_eigenvalue + 1.0).abs() < 1e-12);
/// # Ok::<(), mercer::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct MercerCheck {
    /// Whether the matrix is symmetric, and has no eigenvalue below −`tolerance`.
    pub passed: bool,
    /// Whether it equals its transpose, but for rounding.
    pub symmetric: bool,
    /// The largest |Kᵢⱼ − Kⱼᵢ|.
    pub asymmetry: f64,
    /// The smallest eigenvalue of (K + Kᵀ)/2.
    pub min_eigenvalue: f64,
    /// How far rounding, in the matrix's precision, can move an eigenvalue.
    pub tolerance: f64,
    /// The number of rows that were tested.
    pub rows: usize,
    /// If an eigenvalue is negative, a unit vector a with aᵀKa = `min_eigenvalue`. It has an entry
    /// for every input row, and is 0 on those that were not tested.
    pub witness: Option<Vec<f64>>,
}

impl MercerCheck {
    /// Tests a square matrix, at a cost of about 10n³ operations.
    pub fn of_matrix(matrix: &Matrix, context: &Context) -> Result<Self> {
        let n = matrix.rows();
        ensure!(
            matrix.columns() == n,
            "a kernel matrix must be square, not {n} × {}",
            matrix.columns()
        );
        Budget::new(context)
            .spend(48.0 * (n as f64).powi(2), &format!("the eigenvalues of {n} rows"))?;
        let (entry, mut asymmetry) = (|i: usize, j: usize| matrix.row(i).at(j), 0.0_f64);
        let unit = if matrix.largest().is_normal() { matrix.largest() } else { 1.0 };
        let even = Array::from_fn(n, n, |i, j| {
            asymmetry = asymmetry.max((entry(i, j) - entry(j, i)).abs());
            (entry(i, j) / unit + entry(j, i) / unit) / 2.0
        });
        let engine = Backend::new(context);
        let (values, vectors) =
            engine.stage("finding the eigenvalues", || engine.eigen(&engine.upload(&even)?))?;

        // A few dozen roundings in each entry, and the eigensolver's own error.
        let (roundoff, norm) =
            (matrix.precision().roundoff(), values[n - 1].abs().max(values[0].abs()));
        let tolerance = unit
            * (32.0 * roundoff * (n as f64).sqrt().max(norm)
                + n as f64 * Precision::Double.roundoff() * norm);
        let (symmetric, min_eigenvalue) = (asymmetry <= 256.0 * roundoff * unit, unit * values[0]);
        let least = || engine.read(&vectors, |columns| columns[..n].to_vec());
        let witness = (min_eigenvalue < -tolerance).then(least).transpose()?;
        Ok(Self {
            passed: symmetric && witness.is_none(),
            symmetric,
            asymmetry,
            min_eigenvalue,
            tolerance,
            rows: n,
            witness,
        })
    }

    /// Tests a kernel in float64, on up to 1,500 of the rows, taken at even steps.
    pub fn of_kernel(kernel: &Kernel, rows: &Matrix, context: &Context) -> Result<Self> {
        if *kernel == Kernel::precomputed() {
            return Self::of_matrix(rows, context);
        }
        ensure!(rows.rows() > 0, "there are no rows to test the kernel on");
        let formula = kernel.resolve(rows, None)?.formula(rows.columns())?;
        formula.check_rows(rows)?;
        let (engine, sample) = (Backend::new(context), Rows::all(rows).evenly_spaced(SAMPLE));
        let bytes = engine.cost::<f64>(&formula, &sample).bytes + 56 * sample.len().pow(2);
        Budget::new(context)
            .spend(bytes as f64, &format!("the eigenvalues of {} rows", sample.len()))?;
        let block = engine.block(&engine.operator::<f64>(&formula, sample.clone())?, &sample)?;
        let of_values = |values: &[f64]| {
            Self::of_matrix(&Matrix::dense(values, sample.len(), sample.len())?, context)
        };
        let mut check = engine.read(&block, of_values)??;
        if let Some(witness) = &mut check.witness {
            let mut spread = vec![0.0; rows.rows()];
            witness.iter().enumerate().for_each(|(at, &value)| spread[sample.number(at)] = value);
            *witness = spread;
        }
        Ok(check)
    }
}
