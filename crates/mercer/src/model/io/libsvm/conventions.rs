//! Where LIBSVM's conventions differ from Mercer's.

use crate::model::params::SvmTask;

/// The metadata key that is `true` where index j is column j, and not column j − 1.
pub const ZERO_BASED: &str = "mercer.zero_based";

/// LIBSVM's one score for two classes is positive for the first, and ours for the second.
pub fn sign(task: SvmTask, classes: usize) -> f64 {
    if task == SvmTask::Classify && classes == 2 { -1.0 } else { 1.0 }
}
