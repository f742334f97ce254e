//! Queries for a model of LIBSVM's, whose file does not say how wide its training data was.

use mercer::{Kernel, Matrix, Model};

use crate::failure::Result;

/// Whether the model was imported, and its support vectors end before this many columns do.
pub fn is_narrower(model: &Model, columns: usize) -> bool {
    model.report().solver == "libsvm" && model.features() < columns
}

/// Wider rows, in a form that the model takes. Further features count in distances, as they do in
/// `svm-predict`. Further kernel values are against rows that are not support vectors.
pub fn adapt(
    model: &Model,
    rows: Matrix<'static>,
    warn: impl FnOnce(String),
) -> Result<Matrix<'static>> {
    let (count, width, used) = (rows.rows(), rows.columns(), model.features());
    let is_precomputed = model.kernel() == Some(&Kernel::precomputed());
    let (offsets, indices): (Vec<usize>, Vec<u32>) = match rows.pattern() {
        Some(_) if !is_precomputed => return Ok(rows),
        Some((offsets, indices)) => (offsets.into(), indices.into()),
        None => {
            if !is_precomputed {
                warn(format!(
                    "the support vectors have {used} features, but all {width} columns count as features"
                ));
            }
            let indices = (0..count).flat_map(|_| 0..width as u32);
            ((0..=count).map(|row| row * width).collect(), indices.collect())
        }
    };
    let values: Vec<f64> = match rows.values::<f32>() {
        Some(values) => values.iter().copied().map(f64::from).collect(),
        None => rows.values().unwrap_or_default().to_vec(),
    };
    if !is_precomputed {
        return Ok(Matrix::sparse(offsets, indices, values, width)?);
    }
    let (mut ends, mut kept) = (vec![0], Vec::new());
    for span in offsets.windows(2) {
        kept.extend((span[0]..span[1]).filter(|&at| (indices[at] as usize) < used));
        ends.push(kept.len());
    }
    let (indices, values): (Vec<_>, Vec<_>) =
        kept.iter().map(|&at| (indices[at], values[at])).unzip();
    Ok(Matrix::sparse(ends, indices, values, used)?)
}
