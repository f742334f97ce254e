//! Each subcommand has one file, with its arguments and its steps. Imports `flags`, `input`,
//! `output` and `report`.

mod check_kernel;
mod completions;
mod evaluate;
mod explain;
mod export_onnx;
mod inspect;
mod libsvm;
mod predict;
mod report;
mod train;

use clap::Subcommand;

use crate::failure::Result;

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Fit a model to a data file, and save it
    Train(Box<train::Train>),
    /// Write a model's predictions for a data file, as CSV
    Predict(predict::Predict),
    /// Score a model's predictions against the true targets
    Evaluate(evaluate::Evaluate),
    /// List the training rows, or the columns, that contribute most to one prediction
    Explain(explain::Explain),
    /// Score a model, and write an HTML report of its errors and feature importances
    Report(report::Report),
    /// Describe a saved model
    Inspect(inspect::Inspect),
    /// Test whether a kernel is symmetric and positive semi-definite on a data file
    CheckKernel(check_kernel::CheckKernel),
    /// Convert a LIBSVM model file to a Mercer model
    ImportLibsvm(libsvm::Import),
    /// Convert a support vector machine to a model file for LIBSVM's svm-predict
    ExportLibsvm(libsvm::Export),
    /// Convert a model to an ONNX file, which predicts without Mercer
    ExportOnnx(export_onnx::ExportOnnx),
    /// Print a tab-completion script for a shell
    Completions(completions::Completions),
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Train(command) => command.run(),
            Self::Predict(command) => command.run(),
            Self::Evaluate(command) => command.run(),
            Self::Explain(command) => command.run(),
            Self::Report(command) => command.run(),
            Self::Inspect(command) => command.run(),
            Self::CheckKernel(command) => command.run(),
            Self::ImportLibsvm(command) => command.run(),
            Self::ExportLibsvm(command) => command.run(),
            Self::ExportOnnx(command) => command.run(),
            Self::Completions(command) => command.run(),
        }
    }
}
