//! The flags of support vector machines.

use std::num::NonZero;

use clap::Args;
use mercer::{Kernel, Svm};

use super::name::{FlagUse, ModelName};
use super::shared::SharedFlags;
use crate::failure::{Result, refuse};

#[derive(Debug, Args)]
pub struct SvmFlags {
    /// SVM, one-class: the greatest fraction of the rows that may be errors [one-class default: 0.5]
    #[arg(long)]
    pub nu: Option<f64>,

    /// SVM regression: the largest error that costs nothing [default: tuned if C is, or else 0.1]
    #[arg(long)]
    pub epsilon: Option<f64>,

    /// SVM classification: also learn probabilities, by cross-validation
    #[arg(long)]
    pub probabilities: bool,

    /// SVM classification: break a tie in the votes by the classes' scores
    #[arg(long)]
    pub break_ties: bool,
}

impl SvmFlags {
    pub fn uses(&self) -> Vec<FlagUse> {
        vec![
            ("--nu", self.nu.is_some(), &[ModelName::Svm, ModelName::OneClass]),
            ("--epsilon", self.epsilon.is_some(), &[ModelName::Svm]),
            ("--probabilities", self.probabilities, &[ModelName::Svm]),
            ("--break-ties", self.break_ties, &[ModelName::Svm]),
        ]
    }

    pub fn svm(&self, kernel: Kernel, shared: &SharedFlags) -> Result<Svm> {
        let has_both = self.nu.is_some() && self.epsilon.is_some();
        refuse(&[("--epsilon", has_both)], "--nu, which finds its own")?;
        let mut svm =
            Svm::new(kernel).probabilities(self.probabilities).break_ties(self.break_ties);
        svm = shared.c.into_iter().fold(svm, Svm::c);
        svm = self.nu.into_iter().fold(svm, Svm::nu);
        svm = self.epsilon.into_iter().fold(svm, Svm::epsilon);
        svm = shared.centers.map(NonZero::get).into_iter().fold(svm, Svm::centers);
        Ok(shared.stopping(svm, Svm::tolerance, Svm::max_iterations))
    }
}
