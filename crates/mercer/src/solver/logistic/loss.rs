//! The cross-entropy and its derivatives, row by row.

use crate::data::Array;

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

/// Writes each class's probability, and returns the logarithm of that of `class`. A lone score is
/// the second class's, against 0 for the first.
pub fn softmax(scores: &[f64], class: usize, p: &mut [f64]) -> f64 {
    match scores {
        [score] => p.copy_from_slice(&[0.0, *score]),
        _ => p.copy_from_slice(scores),
    }
    let top = (0..p.len()).fold(0, |best, at| if p[at] > p[best] { at } else { best });
    let (greatest, own) = (p[top], p[class]);
    p.iter_mut().for_each(|value| *value = (*value - greatest).exp());
    let rest = sum_except(p, top);
    p.iter_mut().for_each(|value| *value /= 1.0 + rest);
    own - greatest - rest.ln_1p()
}

/// 1 − p[class], with its digits when that is tiny.
fn sum_except(p: &[f64], class: usize) -> f64 {
    p[..class].iter().chain(&p[class + 1..]).sum()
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
            for (slope, class) in gradient[i].iter_mut().zip(self.classes - functions..) {
                *slope = w * if class == label { -sum_except(p, class) } else { p[class] };
            }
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
