//! The parameters of maps z with ⟨z(x), z(y)⟩ ≈ k(x, y). A linear model on z(x) then approximates a
//! kernel model.

use serde::{Deserialize, Serialize};

use crate::data::Array;
use crate::kernel::{Gamma, Kernel};

/// Nyström's map z(x) = K(Z, Z)^−½ k(Z, x), which is exact on the span of the centers Z.
///
/// ```
/// use mercer::{Context, Dataset, Kernel, Matrix, Nystroem};
///
/// let (centers, context) = (Matrix::dense(vec![0.0, 1.0], 2, 1)?, Context::new());
/// let map = Nystroem::new(Kernel::rbf(1.0)).fit(&Dataset::unlabeled(centers.clone())?, &context)?;
/// let z = map.transform(&centers, &context)?.to_vec::<f64>();
/// assert!((z[0] * z[2] + z[1] * z[3] - (-1.0_f64).exp()).abs() < 1e-14);
/// # Ok::<(), mercer::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[must_use]
pub struct Nystroem {
    pub(crate) kernel: Kernel,
}

impl Nystroem {
    /// The map for this kernel.
    pub fn new(kernel: Kernel) -> Self {
        Self { kernel }
    }
}

/// Random Fourier features z(x) = √(2/D)·cos(√(2γ)·Wᵀx + b), whose inner products are
/// exp(−γ‖x − y‖²) on average (Rahimi and Recht, 2007).
#[derive(Clone, Debug)]
#[must_use]
pub struct FourierFeatures {
    pub(crate) gamma: Gamma,
    pub(crate) normals: Array,
    pub(crate) phases: Vec<f64>,
}

impl FourierFeatures {
    /// The map for these draws: W, standard normal with a row for each input feature and D columns,
    /// and b, uniform from 0 to 2π.
    pub fn new(gamma: impl Into<Gamma>, normals: Array, phases: Vec<f64>) -> Self {
        Self { gamma: gamma.into(), normals, phases }
    }
}
