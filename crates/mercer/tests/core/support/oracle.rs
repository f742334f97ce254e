//! Distances, linear algebra, ridge and neighbors, straight from their definitions in float64.

use super::data::{Grid, grid};
use super::library::Neighborhoods;

pub fn dot(x: &[f64], z: &[f64]) -> f64 {
    x.iter().zip(z).map(|(x, z)| x * z).sum()
}

pub fn squared_distance(x: &[f64], z: &[f64]) -> f64 {
    x.iter().zip(z).map(|(x, z)| (x - z) * (x - z)).sum()
}

pub fn euclidean(x: &[f64], z: &[f64]) -> f64 {
    squared_distance(x, z).sqrt()
}

pub fn manhattan(x: &[f64], z: &[f64]) -> f64 {
    x.iter().zip(z).map(|(x, z)| (x - z).abs()).sum()
}

pub fn cosine(x: &[f64], z: &[f64]) -> f64 {
    let norms = dot(x, x).sqrt() * dot(z, z).sqrt();
    if norms == 0.0 { 0.0 } else { dot(x, z) / norms }
}

pub fn cosine_distance(x: &[f64], z: &[f64]) -> f64 {
    1.0 - cosine(x, z)
}

pub fn transpose(a: &[Vec<f64>]) -> Grid {
    grid(a[0].len(), a.len(), |i, j| a[j][i])
}

pub fn product(a: &[Vec<f64>], b: &[Vec<f64>]) -> Grid {
    let columns = transpose(b);
    grid(a.len(), columns.len(), |i, j| dot(&a[i], &columns[j]))
}

/// A⁻¹B, by Gauss–Jordan elimination with partial pivoting.
pub fn solve(a: &[Vec<f64>], b: &[Vec<f64>]) -> Grid {
    let n = a.len();
    let mut rows: Grid = a.iter().zip(b).map(|(a, b)| [&a[..], b].concat()).collect();
    for k in 0..n {
        let best = (k..n).max_by(|&i, &j| rows[i][k].abs().total_cmp(&rows[j][k].abs())).unwrap();
        rows.swap(k, best);
        let pivot: Vec<f64> = rows[k].iter().map(|value| value / rows[k][k]).collect();
        for row in &mut rows {
            let factor = row[k];
            row.iter_mut().zip(&pivot).skip(k).for_each(|(value, pivot)| *value -= factor * pivot);
        }
        rows[k] = pivot;
    }
    rows.into_iter().map(|row| row[n..].to_vec()).collect()
}

/// Whether A + shift·I is positive definite: whether elimination meets only positive pivots.
pub fn is_definite(a: &[Vec<f64>], shift: f64) -> bool {
    let mut rest = grid(a.len(), a.len(), |i, j| a[i][j] + if i == j { shift } else { 0.0 });
    while rest.first().is_some_and(|row| row[0] > 0.0) {
        let (n, r) = (rest.len() - 1, &rest);
        rest = grid(n, n, |i, j| r[i + 1][j + 1] - r[i + 1][0] * r[0][j + 1] / r[0][0]);
    }
    rest.is_empty()
}

/// f(x) = Σ aᵢk(x, zᵢ) + b, with a column of a and an entry of b for each output.
pub struct Function {
    pub coefficients: Grid,
    pub intercepts: Vec<f64>,
}

impl Function {
    /// The values at the rows X, given K(X, Z).
    pub fn at(&self, k: &[Vec<f64>]) -> Grid {
        let sums = product(k, &self.coefficients);
        grid(k.len(), self.intercepts.len(), |i, j| sums[i][j] + self.intercepts[j])
    }
}

/// Solves (K + αS⁻¹)a + b·1 = y with 1ᵀa = 0, or with b = 0, one target at a time.
pub fn ridge(
    k: &[Vec<f64>],
    y: &[Vec<f64>],
    weights: Option<&[f64]>,
    alphas: &[f64],
    intercept: bool,
) -> Function {
    let n = k.len();
    let solve_for = |(target, alpha): (usize, &f64)| {
        let bordered = grid(n + 1, n + 1, |i, j| match (i < n, j < n) {
            (true, true) if i == j => k[i][i] + alpha / weights.map_or(1.0, |weights| weights[i]),
            (true, true) => k[i][j],
            (false, false) => f64::from(!intercept),
            _ => f64::from(intercept),
        });
        solve(&bordered, &grid(n + 1, 1, |i, _| y.get(i).map_or(0.0, |y| y[target]))).concat()
    };
    let columns: Grid = (0..y[0].len()).zip(alphas.iter().cycle()).map(solve_for).collect();
    let mut coefficients = transpose(&columns);
    Function { intercepts: coefficients.pop().unwrap(), coefficients }
}

/// For each query, every row with its distance, ordered by (distance, row).
pub fn ranking(
    rows: &[Vec<f64>],
    queries: &[Vec<f64>],
    distance: impl Fn(&[f64], &[f64]) -> f64,
) -> Vec<Vec<(f64, usize)>> {
    let rank = |query: &Vec<f64>| {
        let mut all: Vec<_> = rows.iter().map(|row| distance(query, row)).zip(0..).collect();
        all.sort_by(|a, b| a.0.total_cmp(&b.0));
        all
    };
    queries.iter().map(rank).collect()
}

/// Asserts that each query got the first `count` rows of its ranking that lie within `radius`.
#[track_caller]
pub fn assert_neighbors(
    found: &Neighborhoods,
    ranking: &[Vec<(f64, usize)>],
    (count, radius): (usize, f64),
    case: &str,
) {
    assert_eq!(found.iter().len(), ranking.len(), "{case}: queries");
    for (query, ((rows, distances), all)) in found.iter().zip(ranking).enumerate() {
        let (expected, expected_rows): (Vec<f64>, Vec<usize>) =
            all.iter().take(count).take_while(|(distance, _)| *distance <= radius).copied().unzip();
        assert_eq!(rows, expected_rows, "{case}: query {query}");
        for (distance, expected) in distances.iter().zip(expected) {
            // Float64 sums of a few hundred terms, and the oracle's cancellation in 1 − cos.
            let close = (distance - expected).abs() <= 1e-13 * expected.max(1.0);
            assert!(close, "{case}: query {query} has {distance:e}, not {expected:e}");
        }
    }
}

/// A symmetric matrix's eigenvalues, from the largest down, by Jacobi's rotations.
pub fn eigenvalues(a: &[Vec<f64>]) -> Vec<f64> {
    let (n, mut a) = (a.len(), a.to_vec());
    let negligible = 1e-17 * dot(&a.concat(), &a.concat()).sqrt();
    for (p, q) in (0..30).flat_map(|_| (0..n).flat_map(|q| (0..q).map(move |p| (p, q)))) {
        if a[p][q].abs() <= negligible {
            continue;
        }
        let (sin, cos) = (0.5 * (2.0 * a[p][q] / (a[q][q] - a[p][p])).atan()).sin_cos();
        let rotate = |x: f64, y: f64| (cos * x - sin * y, sin * x + cos * y);
        a.iter_mut().for_each(|row| (row[p], row[q]) = rotate(row[p], row[q]));
        (0..n).for_each(|j| (a[p][j], a[q][j]) = rotate(a[p][j], a[q][j]));
    }
    let mut values: Vec<f64> = (0..n).map(|i| a[i][i]).collect();
    values.sort_by(|a, b| b.total_cmp(a));
    values
}
