//! The cross-entropy and its derivatives, row by row.

use crate::data::Array;
use crate::engine::{logistic_slopes, softmax};

pub struct Loss<'a> {
    pub labels: &'a [usize],
    pub weights: &'a [f64],
    pub classes: usize,
}

/// The loss around one set of scores. Each row's Hessian is W = w·(diag p − ppᵀ), or w·p₀p₁ for two
/// classes, where w is C times its weight.
pub struct Point {
    pub value: f64,
    /// w·(p − y).
    pub gradient: Array,
    /// Each class's √p, and each row's √w.
    roots: Array,
    scales: Vec<f64>,
}

impl Loss<'_> {
    /// The loss, times `c`, where row i's scores are what `scores` writes.
    pub fn at(&self, c: f64, functions: usize, scores: impl Fn(usize, &mut [f64])) -> Point {
        let n = self.labels.len();
        let (mut value, mut gradient, mut roots) =
            (0.0, Array::zeros(n, functions), Array::zeros(n, self.classes));
        for (i, (&label, weight)) in self.labels.iter().zip(self.weights).enumerate() {
            let (p, w) = (&mut roots[i], c * weight);
            scores(i, &mut gradient[i]);
            value -= w * softmax(&gradient[i], label, p);
            logistic_slopes(p, label, &mut gradient[i]);
            gradient[i].iter_mut().for_each(|slope| *slope *= w);
            p.iter_mut().for_each(|p| *p = p.sqrt());
        }
        Point {
            value,
            gradient,
            roots,
            scales: self.weights.iter().map(|weight| (c * weight).sqrt()).collect(),
        }
    }
}

impl Point {
    /// Each row z becomes Rz, where RRᵀ = W.
    pub fn root(&self, z: &mut Array) {
        self.for_each_row(z, |roots, z| {
            let along: f64 = roots.iter().zip(&*z).map(|(root, z)| root * z).sum();
            z.iter_mut().zip(roots).for_each(|(z, root)| *z = root * (*z - root * along));
        });
    }

    /// Each row v becomes Rᵀv.
    pub fn root_transposed(&self, v: &mut Array) {
        self.for_each_row(v, |roots, v| {
            let mean: f64 = roots.iter().zip(&*v).map(|(root, v)| root * root * v).sum();
            v.iter_mut().zip(roots).for_each(|(v, root)| *v = root * (*v - mean));
        });
    }

    /// Each row v becomes W(v + b), in one pass.
    pub fn hessian_product(&self, mut v: Array, b: &[f64]) -> Array {
        let q = b.len();
        let rows = v.values_mut().chunks_exact_mut(q);
        let roots = self.roots.values().chunks_exact(self.roots.columns());
        for ((v, roots), scale) in rows.zip(roots).zip(&self.scales) {
            if let ([only], [first, second]) = (&mut *v, roots) {
                *only = (*only + b[0]) * (scale * first * second).powi(2);
                continue;
            }
            // The mean is subtracted twice, because with a probability near 1 the first subtraction
            // leaves a large rounding error.
            let mean = |v: &[f64]| roots.iter().zip(v).map(|(r, v)| r * r * v).sum::<f64>();
            v.iter_mut().zip(b).for_each(|(v, b)| *v += b);
            let first = mean(v);
            v.iter_mut().for_each(|v| *v -= first);
            let second = mean(v);
            v.iter_mut().zip(roots).for_each(|(v, r)| *v = (scale * r).powi(2) * (*v - second));
        }
        v
    }

    fn for_each_row(&self, array: &mut Array, multinomial: impl Fn(&[f64], &mut [f64])) {
        for (i, scale) in self.scales.iter().enumerate() {
            match &mut array[i] {
                [only] => *only *= self.roots[i][0] * self.roots[i][1],
                row => multinomial(&self.roots[i], row),
            }
            array[i].iter_mut().for_each(|value| *value *= scale);
        }
    }

    /// The diagonal of each row's W.
    pub fn curvatures(&self) -> Array {
        let (functions, classes) = (self.gradient.columns(), self.roots.columns());
        Array::from_fn(self.scales.len(), functions, |i, j| {
            let (roots, class) = (&self.roots[i], j + classes - functions);
            let own = roots[class] * roots[class];
            let others = if own < 0.5 {
                1.0 - own
            } else {
                (0..classes).filter(|&c| c != class).map(|c| roots[c] * roots[c]).sum()
            };
            self.scales[i] * self.scales[i] * own * others
        })
    }

    /// The a and b of one row and function, where W = diag(a²) − bbᵀ.
    pub fn factors(&self, row: usize, function: usize) -> (f64, f64) {
        match (&self.roots[row], self.scales[row]) {
            ([first, second], scale) => (scale * first * second, 0.0),
            (roots, scale) => (scale * roots[function], scale * roots[function] * roots[function]),
        }
    }
}

/// Subtracts each row's mean. Adding one vector to every class changes no probability, and the
/// optimum has no such component. Removing it leaves only the directions that the preconditioner
/// describes well.
pub fn centered(mut array: Array) -> Array {
    let q = array.columns();
    for row in array.values_mut().chunks_exact_mut(q).filter(|_| q > 1) {
        let mean = row.iter().sum::<f64>() / q as f64;
        row.iter_mut().for_each(|value| *value -= mean);
    }
    array
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hessian_product_equals_the_product_of_its_roots() {
        for (classes, q) in [(2, 1), (4, 4)] {
            let loss = Loss { labels: &[0, 1, 1], weights: &[1.0, 0.5, 3.0], classes };
            // The last row's class has a probability of almost 1.
            let point = loss.at(7.0, q, |i, out| {
                out.iter_mut()
                    .zip(1..)
                    .for_each(|(out, j)| *out = [0.3, -2.0, 40.0][i] * f64::from(j));
            });
            let v = Array::from_fn(3, q, |i, j| ((3 * i + 5 * j) as f64).cos());
            let b = Vec::from_iter((0..q).map(|j| 0.7 - j as f64));
            let mut expected = Array::from_fn(3, q, |i, j| v[i][j] + b[j]);
            point.root_transposed(&mut expected);
            point.root(&mut expected);
            for (found, expected) in
                point.hessian_product(v, &b).values().iter().zip(expected.values())
            {
                assert!((found - expected).abs() <= 1e-13 * expected.abs(), "{found} {expected}");
            }
        }
    }
}
