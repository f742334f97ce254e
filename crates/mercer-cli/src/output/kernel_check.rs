//! The output of `check-kernel`: whether a kernel matrix is symmetric and positive semi-definite.

use std::fmt::{self, Display};

use mercer::MercerCheck;
use serde::Serialize;

use super::{field, list, yes_or_no};

#[derive(Serialize)]
pub struct KernelCheckSummary<'a>(pub &'a MercerCheck);

impl Display for KernelCheckSummary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let MercerCheck { symmetric, asymmetry, min_eigenvalue, tolerance, .. } = *self.0;
        field(f, "passed", yes_or_no(self.0.passed))?;
        field(f, "rows tested", self.0.rows)?;
        let symmetric = yes_or_no(symmetric);
        field(f, "symmetric", format_args!("{symmetric} (largest difference {asymmetry:.1e})"))?;
        field(
            f,
            "min eigenvalue",
            format_args!("{min_eigenvalue:.5e} (tolerance {tolerance:.1e})"),
        )?;

        // The largest entries come first, because the list may be truncated.
        let entries = (1..).zip(self.0.witness.iter().flatten());
        let mut entries: Vec<(usize, &f64)> = entries.filter(|(_, value)| **value != 0.0).collect();
        entries.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        let entries = entries.iter().map(|(row, value)| format!("row {row}: {value:.4}"));
        list(f, "witness", &Vec::from_iter(entries))
    }
}
