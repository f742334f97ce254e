//! The kinds of fitted model, as Python tells them apart.

use mercer::internal;
use pyo3::prelude::*;

#[pyclass(frozen, eq, hash, module = "mercer._native", rename_all = "SCREAMING_SNAKE_CASE")]
#[derive(PartialEq, Eq, Hash)]
pub enum ModelKind {
    Ridge,
    Logistic,
    Svm,
    OneClass,
    Neighbors,
    Pca,
    Nystroem,
    Fourier,
    Density,
    Process,
    Convolution,
}

impl From<internal::ModelKind> for ModelKind {
    fn from(kind: internal::ModelKind) -> Self {
        match kind {
            internal::ModelKind::Ridge => Self::Ridge,
            internal::ModelKind::Logistic => Self::Logistic,
            internal::ModelKind::Svm => Self::Svm,
            internal::ModelKind::OneClass => Self::OneClass,
            internal::ModelKind::Neighbors => Self::Neighbors,
            internal::ModelKind::Pca => Self::Pca,
            internal::ModelKind::Nystroem => Self::Nystroem,
            internal::ModelKind::Fourier => Self::Fourier,
            internal::ModelKind::Density => Self::Density,
            internal::ModelKind::Process => Self::Process,
            internal::ModelKind::Convolution => Self::Convolution,
        }
    }
}
