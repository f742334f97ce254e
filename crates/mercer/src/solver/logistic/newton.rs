//! Newton's method along the path of C, in either space.

use super::line::Line;
use super::loss::{Loss, Point};
use super::path::{Limits, Path};
use crate::data::Array;
use crate::engine::Engine;
use crate::error::Result;

/// C is raised to its next value once the residual is below this.
const PATH_TOLERANCE: f64 = 0.45;

/// f + b, or a change to it.
#[derive(Clone)]
pub struct Function {
    /// a or w.
    pub coefficients: Array,
    /// f at each row.
    pub values: Array,
    pub intercepts: Vec<f64>,
}

impl Function {
    pub fn zero(length: usize, rows: usize, functions: usize) -> Self {
        Self {
            coefficients: Array::zeros(length, functions),
            values: Array::zeros(rows, functions),
            intercepts: vec![0.0; functions],
        }
    }

    pub fn add_scaled(&mut self, factor: f64, other: &Self) {
        self.coefficients.add_scaled(factor, &other.coefficients);
        self.values.add_scaled(factor, &other.values);
        self.intercepts.iter_mut().zip(&other.intercepts).for_each(|(b, own)| *b += factor * own);
    }

    pub fn scale(&mut self, factor: f64) {
        let (coefficients, values) = (self.coefficients.values_mut(), self.values.values_mut());
        for part in [coefficients, values, &mut self.intercepts] {
            part.iter_mut().for_each(|value| *value *= factor);
        }
    }

    /// f + b at each row.
    pub fn scores(&self) -> Array {
        let mut scores = self.values.clone();
        for row in scores.values_mut().chunks_exact_mut(self.intercepts.len()) {
            row.iter_mut().zip(&self.intercepts).for_each(|(score, b)| *score += b);
        }
        scores
    }
}

/// A parametrization of f, and the way to find Newton's step in it.
pub trait Space {
    /// ⟨f, g⟩.
    fn inner(&self, f: &Function, g: &Function) -> f64;

    /// The step from `f`, with an error of about `accuracy` times its length in the Hessian's
    /// norm. That length is likely near `expected`.
    fn step(
        &mut self,
        f: &Function,
        point: &Point,
        accuracy: f64,
        expected: f64,
    ) -> Result<Function>;

    /// Computes f's values in float64. Returns whether steps round them.
    fn correct(&mut self, f: &mut Function) -> Result<bool>;
}

pub struct Newton<'a> {
    pub loss: Loss<'a>,
    pub path: Path,
    pub function: Function,
    /// The gradient's norm in the inverse Hessian's metric (Newton's decrement), over the root of
    /// the objective, before the last step. Half its square is the objective's relative excess.
    pub residual: f64,
}

impl Newton<'_> {
    pub fn run(&mut self, engine: &impl Engine, space: &mut impl Space) -> Result<()> {
        let Limits { tolerance, target_residual, .. } = self.path.limits;
        let mut exact = self.path.steps == 0 && !space.correct(&mut self.function)?;
        // The loss where the last line search ended, and its C.
        let mut reached: Option<(f64, Point)> = None;
        let mut earlier: Option<Function> = None;
        while self.path.advance() {
            let (c, last) = (self.path.c, self.path.is_at_last_c());
            if last && !exact && self.residual <= 30.0 * tolerance {
                space.correct(&mut self.function)?;
                (exact, reached) = (true, None);
            }
            let scores = self.function.scores();
            let point = match reached.take() {
                Some((at, point)) if at == c => point,
                _ => self.loss.at(c, scores.columns(), |i, out| out.copy_from_slice(&scores[i])),
            };
            let objective = point.value + space.inner(&self.function, &self.function) / 2.0;
            // Steps grow more accurate as they near the end, which makes convergence superlinear.
            let accuracy = if last {
                self.residual.sqrt().max(0.3 * target_residual / self.residual).clamp(1e-3, 0.3)
            } else {
                0.3
            };
            let expected = if self.residual < 1.0 { 0.3 * self.residual } else { 0.8 };
            let step = space.step(&self.function, &point, accuracy, expected * objective.sqrt())?;

            let line = Line {
                scores,
                change: step.scores(),
                cross: space.inner(&self.function, &step),
                square: space.inner(&step, &step),
            };
            let slope = line.slope(0.0, &point);
            let before = std::mem::replace(&mut self.residual, (slope.abs() / objective).sqrt());
            let (length, end) = line.search(&self.loss, c, point.value, slope);
            reached = end.map(|point| (c, point));
            self.function.add_scaled(length, &step);

            engine.report("solving", self.path.progress(self.residual))?;
            if !last {
                if self.residual <= PATH_TOLERANCE || length == 0.0 {
                    self.path.raise_c();
                    self.residual = 1.0;
                    let solved = self.function.clone();
                    earlier
                        .replace(solved)
                        .into_iter()
                        .for_each(|from| self.extrapolate(space, &from));
                }
                continue;
            }
            let floored = self.residual <= tolerance && self.residual > before / 2.0;
            if exact && (self.residual <= target_residual || floored) || length == 0.0 {
                break;
            }
        }
        // A residual that was measured on float32 values cannot show convergence.
        if !exact {
            self.residual = self.residual.max(2.0 * tolerance);
        }
        Ok(())
    }

    /// Moves toward the optimum at a higher C, without a product: the solutions change with log C about
    /// as they did since the `earlier` one, and grow.
    fn extrapolate(&mut self, space: &impl Space, earlier: &Function) {
        let mut onward = self.function.clone();
        onward.add_scaled(-1.0, earlier);
        for step in &[onward, self.function.clone()] {
            let (c, scores) = (self.path.c, self.function.scores());
            let point = self.loss.at(c, scores.columns(), |i, out| out.copy_from_slice(&scores[i]));
            let (cross, square) = (space.inner(&self.function, step), space.inner(step, step));
            let line = Line { scores, change: step.scores(), cross, square };
            let (length, _) = line.search(&self.loss, c, point.value, line.slope(0.0, &point));
            self.function.add_scaled(length, step);
        }
    }
}
