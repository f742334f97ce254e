//! LIBSVM's five dual problems in one form, and the decision function of a solution.
//!
//! With β = yα, the slope v = t − Kβ is the same for all the free variables of a group, which are
//! those strictly inside their bounds. That common value is the group's threshold, and the
//! thresholds give the intercept.

use crate::engine::Variable;

pub struct Dual {
    pub(super) variables: Vec<Variable>,
    pub(super) rows: usize,
    form: Form,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// C-SVC or ε-SVR: one group, whose threshold is b.
    Standard,
    /// Two groups, with thresholds b − ρ and b + ρ. Dividing by ρ puts the margin at 1.
    NuSvc,
    /// Two groups, with thresholds b + ε and b − ε.
    NuSvr,
    /// One group, whose threshold is −ρ.
    OneClass,
}

/// A solved problem: f(x) = Σ βᵢk(xᵢ, x) + b.
pub struct SvmSolution {
    /// Each row's β.
    pub coefficients: Vec<f64>,
    pub intercept: f64,
    /// f at each row.
    pub decisions: Vec<f64>,
    /// Whether a ν-classifier's classes overlap so far that it has no margin to scale by.
    pub degenerate: bool,
    pub steps: usize,
    /// The KKT gap, with the rounding that it may hide.
    pub gap: f64,
    /// Whether float32 tiles were what kept the gap above the tolerance.
    pub(super) needs_precision: bool,
}

/// A variable in [0, limit], or in [limit, 0] if that is negative.
fn variable(row: usize, limit: f64, target: f64) -> Variable {
    Variable { row, group: 0, value: 0.0, lower: limit.min(0.0), upper: limit.max(0.0), target }
}

/// Moves variables to their far bounds, one after another, until their magnitudes sum to `total`.
fn fill<'a>(variables: impl Iterator<Item = &'a mut Variable>, mut total: f64) {
    for variable in variables {
        let limit = variable.upper + variable.lower;
        let share = limit.abs().min(total);
        variable.value = if limit < 0.0 { -share } else { share };
        total -= share;
    }
}

impl Dual {
    /// C-SVC. Each row's limit is C times its weight, with the sign of its class; 0 leaves it out.
    pub fn classify(limits: &[f64]) -> Self {
        let variables =
            limits.iter().enumerate().map(|(row, &limit)| variable(row, limit, limit.signum()));
        Self { variables: variables.collect(), rows: limits.len(), form: Form::Standard }
    }

    /// ν-SVC. Each row's limit is its weight, with the sign of its class. A ν too large for the
    /// smaller class is lowered to what that allows.
    pub fn classify_nu(limits: &[f64], nu: f64) -> Self {
        let grouped = |(row, &limit): (usize, &f64)| Variable {
            group: usize::from(limit < 0.0),
            ..variable(row, limit, 0.0)
        };
        let mut variables: Vec<Variable> = limits.iter().enumerate().map(grouped).collect();
        let [positive, negative] = [1.0, -1.0]
            .map(|sign: f64| limits.iter().map(|limit| (sign * limit).max(0.0)).sum::<f64>());
        let total = (nu * (positive + negative) / 2.0).min(positive).min(negative);
        for group in 0..2 {
            fill(variables.iter_mut().filter(|variable| variable.group == group), total);
        }
        Self { variables, rows: limits.len(), form: Form::NuSvc }
    }

    /// ε-SVR: one variable for each side of the tube. Each row's limit is C times its weight.
    pub fn regress(targets: &[f64], limits: &[f64], epsilon: f64) -> Self {
        let side = |sign: f64| {
            (0..targets.len())
                .map(move |row| variable(row, sign * limits[row], targets[row] - sign * epsilon))
        };
        Self {
            variables: side(1.0).chain(side(-1.0)).collect(),
            rows: targets.len(),
            form: Form::Standard,
        }
    }

    /// ν-SVR, in which the tube's width follows from each side's sum.
    pub fn regress_nu(targets: &[f64], limits: &[f64], nu: f64) -> Self {
        let mut dual = Self { form: Form::NuSvr, ..Self::regress(targets, limits, 0.0) };
        for (group, side) in dual.variables.chunks_mut(targets.len()).enumerate() {
            side.iter_mut().for_each(|variable| variable.group = group);
            fill(side.iter_mut(), nu * limits.iter().sum::<f64>() / 2.0);
        }
        dual
    }

    /// The one-class problem. Each row's limit is its weight.
    pub fn one_class(limits: &[f64], nu: f64) -> Self {
        let mut variables: Vec<Variable> =
            limits.iter().enumerate().map(|(row, &limit)| variable(row, limit, 0.0)).collect();
        fill(variables.iter_mut(), nu * limits.iter().sum::<f64>());
        Self { variables, rows: limits.len(), form: Form::OneClass }
    }

    /// Warm-starts C-SVC or ε-SVR from each row's β in a problem whose limits were `ratio` times
    /// smaller. Scaling β by that ratio keeps it feasible, and keeps bounded variables at their
    /// limits. If few are at a limit, β is a better start unscaled.
    pub fn warm_start(mut self, last: &[f64], ratio: f64) -> Self {
        if self.form != Form::Standard {
            return self;
        }
        let share = |v: &Variable| (ratio * last[v.row] / (v.upper + v.lower)).max(0.0);
        let is_limited = |variable: &Variable| share(variable) > 1.0 - 1e-12;
        let limited = self.variables.iter().filter(|variable| is_limited(variable)).count();
        let scaled = ratio < 1.0 || 2 * limited > last.iter().filter(|&&beta| beta != 0.0).count();
        for variable in &mut self.variables {
            variable.value = match (scaled, is_limited(variable)) {
                (true, true) => variable.upper + variable.lower,
                (true, false) => ratio * last[variable.row],
                (false, _) => last[variable.row],
            }
            .clamp(variable.lower, variable.upper);
        }
        self
    }

    /// Each row's β, the sum of its variables.
    pub(super) fn coefficients(&self) -> Vec<f64> {
        let mut coefficients = vec![0.0; self.rows];
        self.variables.iter().for_each(|variable| coefficients[variable.row] += variable.value);
        coefficients
    }

    /// The mean slope of a group's free variables, or the middle of the range that the others
    /// allow.
    fn threshold(&self, group: usize, fitted: &[f64]) -> f64 {
        let (mut sum, mut weight, mut floor, mut ceiling) = (0.0, 0.0, f64::NAN, f64::NAN);
        let members = || self.variables.iter().filter(|variable| variable.group == group);
        let largest = members().map(|variable| variable.value.abs()).fold(0.0, f64::max);
        for variable in members() {
            let slope = variable.target - fitted[variable.row];
            // Rounding can leave a variable just short of its bound, and it must not count as free.
            let slack = 1e-12 * largest.min(variable.upper - variable.lower);
            match (variable.upper - variable.value > slack, variable.value - variable.lower > slack)
            {
                (true, true) => (sum, weight) = (sum + slope, weight + 1.0),
                (true, false) => floor = floor.max(slope),
                (false, true) => ceiling = ceiling.min(slope),
                (false, false) => {}
            }
        }
        // `min` and `max` pass over NaN, which stands for a side with no variable.
        let middle = (floor.min(ceiling) + floor.max(ceiling)) / 2.0;
        if weight > 0.0 {
            sum / weight
        } else if middle.is_nan() {
            0.0
        } else {
            middle
        }
    }

    /// A ν-classifier's ρ.
    pub(super) fn margin(&self, fitted: &[f64]) -> Option<f64> {
        (self.form == Form::NuSvc)
            .then(|| (self.threshold(1, fitted) - self.threshold(0, fitted)) / 2.0)
    }

    /// The solved SVM, given Kβ to within `rounding`. The caller fills in the steps and
    /// `needs_precision`.
    pub(super) fn machine(&self, fitted: &[f64], rounding: f64, gap: f64) -> SvmSolution {
        let first = self.threshold(0, fitted);
        let (intercept, margin) = match self.form {
            Form::Standard => (first, 1.0),
            Form::NuSvr => ((first + self.threshold(1, fitted)) / 2.0, 1.0),
            Form::NuSvc => {
                ((first + self.threshold(1, fitted)) / 2.0, self.margin(fitted).unwrap_or(1.0))
            }
            // Only rows at their limit may lie outside the boundary, which keeps the outliers to a
            // fraction ν.
            Form::OneClass => {
                let inside = self.variables.iter().filter(|variable| variable.can_rise());
                (
                    inside.map(|variable| -fitted[variable.row]).fold(first, f64::max)
                        + 2.0 * rounding,
                    1.0,
                )
            }
        };
        let degenerate = self.form == Form::NuSvc && margin <= gap.max(f64::MIN_POSITIVE);
        let margin = if degenerate { 1.0 } else { margin };
        SvmSolution {
            coefficients: self.coefficients().iter().map(|value| value / margin).collect(),
            intercept: intercept / margin,
            decisions: fitted.iter().map(|value| (value + intercept) / margin).collect(),
            degenerate,
            steps: 0,
            gap,
            needs_precision: false,
        }
    }
}
