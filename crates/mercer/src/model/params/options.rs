//! The parameters that several families share.

use serde::{Deserialize, Serialize};

use super::invalid::{Validation, require};

/// When an iterative solver stops, and its seed. Each family documents its own defaults.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct SolverOptions {
    pub tolerance: Option<f64>,
    pub max_iterations: Option<usize>,
    pub seed: u64,
}

impl SolverOptions {
    pub fn validate(&self) -> Validation {
        if let Some(tolerance) = self.tolerance {
            require!(
                tolerance.is_finite() && tolerance > 0.0,
                tolerance as "the tolerance",
                "must be finite and positive, not {tolerance}"
            );
        }
        require!(
            self.max_iterations != Some(0),
            max_iterations as "the iteration limit",
            "must allow at least one iteration"
        );
        Ok(())
    }
}

pub fn validate_centers(centers: Option<usize>) -> Validation {
    require!(centers != Some(0), centers as "centers", "must allow at least one center");
    Ok(())
}

pub fn validate_c(c: f64) -> Validation {
    require!(c > 0.0, c as "C", "must be positive, not {c}");
    Ok(())
}
