//! The losses that an engine applies row by row, and their formulas.

/// The g in Kᵀ·g(K·V + b). It is an enum, because a closure could not be sent to another device or
/// machine.
///
/// Two classes have one score, and more have one each.
pub enum RowLoss<'a, M> {
    /// f − y, where y is 0 if there are no targets.
    Square { targets: Option<&'a M> },
    /// The cross-entropy's gradient p − y, for a column of class numbers. With `record`, the
    /// probabilities are returned too.
    Logistic { labels: &'a M, record: bool },
    /// Its Hessian times f, at these probabilities: a column for each row. Without them, the first
    /// half of the scores give the probabilities, and the second half is f.
    Curvature { probabilities: Option<&'a M> },
}

impl<'a, M> RowLoss<'a, M> {
    pub fn map<N>(self, part: impl Fn(&'a M) -> &'a N) -> RowLoss<'a, N> {
        match self {
            Self::Square { targets } => RowLoss::Square { targets: targets.map(part) },
            Self::Logistic { labels, record } => RowLoss::Logistic { labels: part(labels), record },
            Self::Curvature { probabilities } => {
                RowLoss::Curvature { probabilities: probabilities.map(part) }
            }
        }
    }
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
    // The largest score needs no exponential, which halves the work for two classes.
    p.iter_mut().for_each(|value| *value -= greatest);
    p.iter_mut().for_each(|value| *value = if *value == 0.0 { 1.0 } else { value.exp() });
    let rest = complement(p, top);
    p.iter_mut().for_each(|value| *value /= 1.0 + rest);
    own - greatest - rest.ln_1p()
}

/// 1 − p[class], computed so that it stays accurate when it is tiny.
fn complement(p: &[f64], class: usize) -> f64 {
    p[..class].iter().chain(&p[class + 1..]).sum()
}

/// Writes p − y for each score.
pub fn logistic_slopes(p: &[f64], label: usize, out: &mut [f64]) {
    let first = p.len() - out.len();
    for (slope, class) in out.iter_mut().zip(first..) {
        *slope = if class == label { -complement(p, class) } else { p[class] };
    }
}

/// Writes (diag p − ppᵀ)·f, or for a lone score p₀p₁·f.
pub fn logistic_curvature(p: &[f64], f: &[f64], out: &mut [f64]) {
    if let [only] = f {
        return out[0] = p[0] * p[1] * only;
    }
    let mean: f64 = p.iter().zip(f).map(|(p, f)| p * f).sum();
    out.iter_mut().zip(p.iter().zip(f)).for_each(|(out, (p, f))| *out = p * (f - mean));
}
