//! Kernel values.

use std::f64::consts::PI;

use super::graph::Value;
use crate::data::{Matrix, Row};
use crate::kernel::{Atom, Profile, Smoothness, Statistic, Tree};

/// Rows x of shape (…, d) and columns z of shape (…, d, m), whose results have shape (…, m).
#[derive(Clone, Copy)]
pub struct Pairs<'g, 'a> {
    pub x: Value<'g>,
    pub z: Value<'g>,
    pub features: usize,
    /// The number of results for each row of a batch.
    pub count: usize,
    /// If z is constant, its rows, and the error that a kernel value may have.
    pub stored: Option<(&'a Matrix<'a>, f64)>,
}

impl<'g> Pairs<'g, '_> {
    pub fn kernel(self, tree: &Tree<Atom>) -> Value<'g> {
        let parts = tree.children().iter().map(|child| self.kernel(child));
        match tree {
            Tree::Leaf(atom) => Some(value(atom.profile, self.statistic(atom))),
            Tree::Sum(_) => parts.reduce(|sum, term| sum + term),
            Tree::Product(_) => parts.reduce(|product, factor| product * factor),
            Tree::Scaled(scale, tree) => Some(self.kernel(tree) * *scale),
        }
        .expect("no sum or product is empty")
    }

    pub fn statistic(self, atom: &Atom) -> Value<'g> {
        let (Self { x, z, .. }, graph) = (self, self.x.graph);
        graph.hold(self.count.max(self.features));
        let powers = |power: i32| {
            graph.vector(&Vec::from_iter((0..self.features).map(|j| atom.factor(j).powi(power))))
        };
        let products = || (x * powers(2)).unsqueeze(-2).dot(z).squeeze(-2);
        let squares = || ((x * x * powers(2)).sum(-1), weighted_sum(powers(2), z * z));
        match atom.statistic {
            Statistic::Dot => products(),
            Statistic::Cosine => {
                let (xx, zz) = squares();
                products().ratio(xx.apply("Sqrt") * zz.apply("Sqrt"))
            }
            Statistic::Tanimoto => {
                let ((xx, zz), xz) = (squares(), products());
                xz.ratio(xx + zz - xz)
            }
            Statistic::SquaredDistance => self.by_products(atom).unwrap_or_else(|| {
                let differences = self.differences();
                weighted_sum(powers(2), differences * differences)
            }),
            Statistic::Manhattan => weighted_sum(powers(1), self.differences().apply("Abs")),
            Statistic::Chi2 => {
                let (differences, sums) = (self.differences(), x.unsqueeze(-1) + z);
                let shares = differences / sums.with("Max", f64::MIN_POSITIVE);
                weighted_sum(powers(1), differences * shares)
            }
        }
    }

    /// Each x − z, with shape (…, d, m).
    pub fn differences(self) -> Value<'g> {
        self.x.graph.hold(self.count * self.features);
        self.x.unsqueeze(-1) - self.z
    }

    /// The squared distance as ‖x‖² + ‖z‖² − 2⟨x, z⟩ around the rows' mean, which is much faster than
    /// differences. There is none if the rows lie so far apart that this would lose too many digits.
    fn by_products(self, atom: &Atom) -> Option<Value<'g>> {
        let ((rows, tolerance), graph) = (self.stored?, self.x.graph);
        let (mut mean, factors) =
            (vec![0.0; self.features], Vec::from_iter((0..self.features).map(|j| atom.factor(j))));
        for row in 0..rows.rows() {
            rows.row(row).for_each(|j, value| mean[j] += value / rows.rows() as f64);
        }
        let centered = |row| {
            let (mut sum, center) = (0.0, Row::dense(&mean));
            rows.row(row).merge(center, |j, own, mean| sum += (factors[j] * (own - mean)).powi(2));
            sum
        };
        let radius = (0..rows.rows()).map(centered).fold(0.0, f64::max);
        let rounding = 8.0 * f64::EPSILON * radius * atom.profile.gain();
        let has_cusp = matches!(atom.profile, Profile::Matern { smoothness: Smoothness::Half, .. });
        if (if has_cusp { rounding.sqrt() } else { rounding }) > tolerance {
            return None;
        }
        let (mean, factors) = (graph.vector(&mean), graph.vector(&factors));
        let (x, z) =
            ((self.x - mean) * factors, (self.z - mean.unsqueeze(1)) * factors.unsqueeze(1));
        Some((x.dot(z * -2.0) + (x * x).sum(1) + (z * z).sum(0)).with("Max", 0.0))
    }
}

/// The sums over the features of terms with shape (…, d, m).
fn weighted_sum<'g>(weights: Value<'g>, terms: Value<'g>) -> Value<'g> {
    weights.unsqueeze(0).dot(terms).squeeze(-2)
}

fn value(profile: Profile, statistic: Value) -> Value {
    match profile {
        Profile::Identity => statistic,
        Profile::Power { gamma, coef0, degree } => {
            (statistic * gamma + coef0).with("Pow", f64::from(degree))
        }
        Profile::Tanh { gamma, coef0 } => (statistic * gamma + coef0).apply("Tanh"),
        Profile::Matern { rate, smoothness } => {
            let (r, (a, b)) = (statistic.apply("Sqrt") * rate, smoothness.polynomial());
            (1.0 + r * (a + b * r)) * r.apply("Neg").apply("Exp")
        }
        Profile::Decay { .. } | Profile::RationalQuadratic { .. } | Profile::Periodic { .. } => {
            log_value(profile, statistic).apply("Exp")
        }
    }
}

/// The logarithm, which stays finite where a radial value underflows. A negative value counts as 0.
pub fn log_value(profile: Profile, statistic: Value) -> Value {
    match profile {
        Profile::Decay { gamma } => statistic * -gamma,
        Profile::RationalQuadratic { gamma, alpha } => {
            (statistic * (gamma / alpha) + 1.0).apply("Log") * -alpha
        }
        Profile::Periodic { gamma, period } => {
            let sine = (statistic.apply("Sqrt") * (PI / period)).apply("Sin");
            sine * sine * -gamma
        }
        Profile::Matern { rate, smoothness } => {
            let (r, (a, b)) = (statistic.apply("Sqrt") * rate, smoothness.polynomial());
            (1.0 + r * (a + b * r)).apply("Log") - r
        }
        Profile::Identity | Profile::Power { .. } | Profile::Tanh { .. } => {
            value(profile, statistic).with("Max", 0.0).apply("Log")
        }
    }
}
