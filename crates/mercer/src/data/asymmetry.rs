//! How far a square matrix is from symmetric.

use super::Matrix;

pub(super) fn measure(matrix: &Matrix) -> (f64, usize, usize) {
    let n = matrix.rows();
    match (matrix.is_sparse(), matrix.values::<f32>(), matrix.values::<f64>()) {
        (false, Some(all), _) => largest_gap(n, |i, j| f64::from(all[i * n + j])),
        (false, _, Some(all)) => largest_gap(n, |i, j| all[i * n + j]),
        _ => largest_gap(n, |i, j| matrix.row(i).at(j)),
    }
}

fn largest_gap(n: usize, entry: impl Fn(usize, usize) -> f64) -> (f64, usize, usize) {
    // Square blocks keep the mirrored entries in cache.
    const BLOCK: usize = 64;
    let mut worst = (0.0, 0, 0);
    for top in (0..n).step_by(BLOCK) {
        for left in (0..=top).step_by(BLOCK) {
            for i in top..n.min(top + BLOCK) {
                for j in left..i.min(left + BLOCK) {
                    let gap = (entry(i, j) - entry(j, i)).abs();
                    if gap > worst.0 {
                        worst = (gap, i, j);
                    }
                }
            }
        }
    }
    worst
}
