//! Seeded data as plain tables, and its conversion to and from the library's types.
//!
//! Random numbers are exact in float32, so one oracle serves both precisions.

use super::library::{Array, Dataset, Matrix};

/// Rows of numbers.
pub type Grid = Vec<Vec<f64>>;

pub const SINGLE: f64 = f32::EPSILON as f64 / 2.0;
pub const DOUBLE: f64 = f64::EPSILON / 2.0;

/// SplitMix64, written out so that no dependency's upgrade changes the data.
pub struct Random(pub u64);

impl Random {
    fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.bits() % bound as u64) as usize
    }

    /// Uniform on [0, 1).
    pub fn uniform(&mut self) -> f64 {
        (self.bits() >> 40) as f64 / f64::from(1 << 24)
    }

    pub fn normal(&mut self) -> f64 {
        let radius = (-2.0 * (1.0 - self.uniform()).ln()).sqrt();
        narrow(radius * (std::f64::consts::TAU * self.uniform()).cos())
    }

    pub fn normals(&mut self, rows: usize, columns: usize) -> Grid {
        grid(rows, columns, |_, _| self.normal())
    }

    /// Whole numbers from 0 up to `bound`, whose distances are exact and often tie.
    pub fn integers(&mut self, rows: usize, columns: usize, bound: usize) -> Grid {
        grid(rows, columns, |_, _| self.below(bound) as f64)
    }

    /// Sixteenths from −1 to 1, which stay exact in float32 at an offset of thousands.
    pub fn lattice(&mut self, rows: usize, columns: usize) -> Grid {
        map(&self.integers(rows, columns, 33), |value| value / 16.0 - 1.0)
    }

    /// Rows like word counts: the first features are common, the last rare, and some rows empty.
    pub fn patchy(&mut self, rows: usize, columns: usize) -> Grid {
        grid(rows, columns, |i, j| {
            let present = i % 11 != 3 && self.uniform() < (2.0 / (2 + j) as f64).max(0.05);
            if present { self.normal() } else { 0.0 }
        })
    }

    /// Rows near a flat subspace of `rank` dimensions.
    pub fn low_rank(&mut self, rows: usize, columns: usize, rank: usize) -> Grid {
        let (scores, basis) = (self.normals(rows, rank), self.normals(rank, columns));
        grid(rows, columns, |i, j| {
            let flat: f64 = (0..rank).map(|r| scores[i][r] * basis[r][j]).sum();
            narrow(flat + (self.uniform() - 0.5) / 64.0)
        })
    }

    /// Noisy, smooth functions of the rows, whose means are not 0.
    pub fn targets(&mut self, x: &[Vec<f64>], columns: usize) -> Grid {
        grid(x.len(), columns, |i, j| {
            let wave = (x[i][0] + j as f64).sin() + 0.5 * x[i][j % x[i].len()].cos();
            2.0 + wave + 0.1 * self.normal()
        })
    }

    /// Rows of two features in three well separated classes, and each row's class.
    pub fn blobs(&mut self, per_class: usize) -> (Grid, Vec<i64>) {
        let centers = [[0.0, 0.0], [5.0, 0.0], [0.0, 5.0]];
        let x = grid(3 * per_class, 2, |i, j| narrow(centers[i % 3][j] + 0.5 * self.normal()));
        (x, (0..3 * per_class as i64).map(|i| i % 3).collect())
    }
}

/// How a matrix stores its rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Dense32,
    Dense64,
    Sparse32,
    Sparse64,
}

impl Form {
    pub const ALL: [Self; 4] = [Self::Dense32, Self::Dense64, Self::Sparse32, Self::Sparse64];

    pub fn roundoff(self) -> f64 {
        if matches!(self, Self::Dense32 | Self::Sparse32) { SINGLE } else { DOUBLE }
    }

    pub fn matrix(self, rows: &[Vec<f64>]) -> Matrix<'static> {
        let (columns, sparse) = (rows[0].len(), matches!(self, Self::Sparse32 | Self::Sparse64));
        let (mut offsets, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        for row in rows {
            for (j, &value) in row.iter().enumerate().filter(|(_, v)| !sparse || **v != 0.0) {
                indices.push(j as u32);
                values.push(value);
            }
            offsets.push(values.len());
        }
        let singles = || values.iter().map(|&value| value as f32).collect::<Vec<_>>();
        let matrix = match self {
            Self::Dense32 => Matrix::dense(singles(), rows.len(), columns),
            Self::Dense64 => Matrix::dense(values, rows.len(), columns),
            Self::Sparse32 => Matrix::sparse(offsets, indices, singles(), columns),
            Self::Sparse64 => Matrix::sparse(offsets, indices, values, columns),
        };
        matrix.unwrap()
    }

    /// Rows with numbers to regress on.
    pub fn dataset(self, x: &[Vec<f64>], y: &[Vec<f64>]) -> Dataset<'static> {
        Dataset::new(self.matrix(x), array(y)).unwrap()
    }
}

pub fn grid(rows: usize, columns: usize, mut entry: impl FnMut(usize, usize) -> f64) -> Grid {
    (0..rows).map(|i| (0..columns).map(|j| entry(i, j)).collect()).collect()
}

pub fn map(rows: &[Vec<f64>], entry: impl Fn(f64) -> f64) -> Grid {
    rows.iter().map(|row| row.iter().map(|&value| entry(value)).collect()).collect()
}

pub fn column(values: &[f64]) -> Grid {
    values.iter().map(|&value| vec![value]).collect()
}

pub fn select(rows: &[Vec<f64>], numbers: &[usize]) -> Grid {
    numbers.iter().map(|&number| rows[number].clone()).collect()
}

/// Each row as many times as its weight.
pub fn repeat(rows: &[Vec<f64>], weights: &[f64]) -> Grid {
    let copies = |(row, &weight): (&Vec<f64>, &f64)| vec![row.clone(); weight as usize];
    rows.iter().zip(weights).flat_map(copies).collect()
}

/// The nearest float32.
pub fn narrow(value: f64) -> f64 {
    f64::from(value as f32)
}

pub fn array(rows: &[Vec<f64>]) -> Array {
    Array::new(rows.concat(), rows.len(), rows[0].len()).unwrap()
}

pub fn of_array(array: &Array) -> Grid {
    (0..array.rows()).map(|i| array[i].to_vec()).collect()
}

pub fn of_matrix(matrix: &Matrix) -> Grid {
    matrix.to_vec::<f64>().chunks(matrix.columns()).map(<[f64]>::to_vec).collect()
}
