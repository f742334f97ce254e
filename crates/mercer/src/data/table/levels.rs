//! A column with more categories than one-hot features can hold.
//!
//! It gets one more feature, which only numbers the category, on a scale too small to affect a
//! distance. The automatic model replaces each number with a mean of the target. Numbers are negative
//! and means are not, so replacing them twice does no harm.

/// The most categories that are numbered.
pub const MAX_LEVELS: usize = 1 << 16;
/// The step between two numbers, which float32 holds exactly.
const STEP: f64 = -1.0 / (1 << 26) as f64;

/// Every category of such a column. Level 0 is for missing and unseen cells, and the names follow.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Levels {
    /// In ascending order.
    pub names: Vec<String>,
    /// What replaces each level's number. It is empty if the numbers are kept.
    pub means: Vec<f64>,
}

impl Levels {
    pub fn number(level: usize) -> f64 {
        STEP * (level + 1) as f64
    }

    /// The level that a feature's value is the number of, if it is one.
    pub fn level(&self, value: f64) -> Option<usize> {
        ((value / STEP).round() as usize).checked_sub(1).filter(|&level| level <= self.names.len())
    }

    pub fn replace(&self, value: f64) -> f64 {
        self.level(value).and_then(|level| self.means.get(level)).copied().unwrap_or(value)
    }

    pub fn is_valid(&self) -> bool {
        self.names.is_sorted()
            && [0, self.names.len() + 1].contains(&self.means.len())
            && self.means.iter().all(|&mean| mean >= 0.0)
    }
}
