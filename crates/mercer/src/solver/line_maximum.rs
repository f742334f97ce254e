//! The maximum of a function of one variable, without derivatives.

use crate::error::Result;

/// The share of an interval at which a golden-section step lands.
const GOLDEN: f64 = 0.381_966_011_250_105;
const MAX_EXPANSIONS: usize = 10;

/// Climbs from `start` to a local maximum of f, and finds it within `tolerance`. It takes growing
/// steps until the maximum is enclosed, and then parabolic ones, or golden sections where those
/// make no progress. f may be −∞ on the left.
pub fn line_maximum(
    mut f: impl FnMut(f64) -> Result<f64>,
    (start, mut step): (f64, f64),
    tolerance: f64,
) -> Result<f64> {
    let mut at = |x: f64| f(x).map(|value| (x, value));
    let [mut left, mut best, mut right] = [at(start - step)?, at(start)?, at(start + step)?];
    for _ in 0..MAX_EXPANSIONS {
        step *= 2.0;
        if right.1 > best.1 || right.1.max(best.1) == f64::NEG_INFINITY {
            [left, best, right] = [best, right, at(right.0 + step)?];
        } else if left.1 > best.1 {
            [left, best, right] = [at(left.0 - step)?, left, best];
        } else {
            break;
        }
    }
    let mut widths = [f64::INFINITY; 2];
    while (best.0 - left.0).max(right.0 - best.0) > tolerance {
        let (below, above) = (best.0 - left.0, right.0 - best.0);
        let (rise, fall) = (above * (best.1 - left.1), below * (best.1 - right.1));
        let vertex = 0.5 * (above * rise - below * fall) / (rise + fall);
        let wider = if above > below { above } else { -below };
        let is_shrinking = below + above < 0.5 * widths[0];
        let offset = match vertex {
            _ if !(is_shrinking && -below < vertex && vertex < above) => GOLDEN * wider,
            _ if vertex.abs() < 0.5 * tolerance => 0.9 * tolerance.copysign(wider),
            _ => vertex,
        };
        widths = [widths[1], below + above];
        let next = at(best.0 + offset)?;
        match (next.1 > best.1, offset > 0.0) {
            (true, true) => (left, best) = (best, next),
            (true, false) => (best, right) = (next, best),
            (false, true) => right = next,
            (false, false) => left = next,
        }
    }
    Ok(best.0)
}
