//! The kinds of fitted model.

/// What kind of model a [`Model`](crate::Model) is. Match on every variant, with no wildcard, so
/// that a new kind fails to compile wherever it is not yet handled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the names are those of the models")]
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

impl ModelKind {
    /// The name that [`Model::kind`](crate::Model::kind) gives.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ridge => "ridge",
            Self::Logistic => "logistic",
            Self::Svm => "svm",
            Self::OneClass => "one-class",
            Self::Neighbors => "knn",
            Self::Pca => "pca",
            Self::Nystroem => "nystroem",
            Self::Fourier => "fourier",
            Self::Density => "density",
            Self::Process => "gp",
            Self::Convolution => "convolution",
        }
    }

    /// Whether the model's scores are new features for a row, rather than a prediction.
    pub fn is_transformer(self) -> bool {
        match self {
            Self::Pca | Self::Nystroem | Self::Fourier | Self::Convolution => true,
            Self::Ridge
            | Self::Logistic
            | Self::Svm
            | Self::OneClass
            | Self::Neighbors
            | Self::Density
            | Self::Process => false,
        }
    }
}
