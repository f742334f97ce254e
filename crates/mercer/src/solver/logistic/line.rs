//! The line search. It needs no kernel: along a step the scores are linear in its length, and the
//! penalty is quadratic.

use super::loss::{Loss, Point};
use crate::data::Array;

pub struct Line {
    pub scores: Array,
    /// The step's scores.
    pub change: Array,
    /// ⟨f, step⟩ and ⟨step, step⟩.
    pub cross: f64,
    pub square: f64,
}

impl Line {
    /// The objective's slope at this length, where the loss is `point`.
    pub fn slope(&self, length: f64, point: &Point) -> f64 {
        self.cross + length * self.square + point.gradient.dot(&self.change)
    }

    /// A step length that lowers the objective and satisfies the curvature condition, or 0 if there
    /// is none. The search uses slopes, because near the optimum they are more accurate than
    /// differences of values. It also returns the loss there, if that was computed.
    pub fn search(
        &self,
        loss: &Loss,
        c: f64,
        start: f64,
        first_slope: f64,
    ) -> (f64, Option<Point>) {
        // The lengths that are known to be too short and too long, with their slopes.
        let (mut short, mut long) = ((0.0, first_slope), (f64::INFINITY, f64::NAN));
        let mut length = 1.0_f64;
        for _ in (0..40).filter(|_| first_slope < 0.0) {
            let point = loss.at(c, self.scores.columns(), |i, out| {
                (out.iter_mut().zip(&self.scores[i]).zip(&self.change[i]))
                    .for_each(|((out, score), change)| *out = score + length * change);
            });
            let slope = self.slope(length, &point);
            let lowered = point.value + length * (self.cross + length * self.square / 2.0)
                <= start * (1.0 + 1e-12);
            if lowered && (slope.abs() <= -0.2 * first_slope || (slope < 0.0 && length >= 4.0)) {
                return (length, Some(point));
            }
            *if lowered && slope < 0.0 { &mut short } else { &mut long } = (length, slope);
            // The secant of the slopes gives the next length, kept away from the bracket's ends.
            length = if long.0.is_finite() {
                let share = if long.1 > 0.0 { short.1 / (short.1 - long.1) } else { 0.5 };
                short.0 + share.clamp(0.2, 0.8) * (long.0 - short.0)
            } else {
                length * (first_slope / (first_slope - slope)).abs().clamp(1.2, 3.0)
            };
        }
        (short.0, None)
    }
}
