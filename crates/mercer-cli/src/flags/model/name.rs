//! The values of `--model`.

use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum ModelName {
    /// Kernel ridge
    Ridge,
    /// Kernel logistic regression
    Logistic,
    /// A support vector classifier or regressor
    Svm,
    /// Exact k-nearest neighbors
    Knn,
    /// A Gaussian process, which learns its own kernel and gives each prediction its own interval
    Gp,
    /// A one-class support vector machine, which finds outliers and needs no target
    OneClass,
}

/// A flag's name, whether it was given, and the models that it applies to.
pub type FlagUse = (&'static str, bool, &'static [ModelName]);
