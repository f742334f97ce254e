//! Gaussian process regression: y = Hβ + f(X) + ε, with f ~ GP(0, k) and β integrated out.
//!
//! With A = K + N for the noise variances N, and p columns in H,
//!
//! ```text
//! P        = A⁻¹ − A⁻¹H(HᵀA⁻¹H)⁻¹HᵀA⁻¹,   a = Py
//! log p(y) = −½ yᵀa − ½ log det A − ½ log det(HᵀA⁻¹H) − ((n − p)/2) log 2π
//! ∂/∂θ     = ½ tr((aaᵀ − P) ∂A/∂θ)
//! ```
//!
//! `exact`, `vecchia` and `inducing` each give [H y]ᵀA⁻¹[H y] and log det A for their own A, and
//! `trend` does the rest. `likelihood` and `posterior` choose among them, and `automatic` chooses a
//! kernel. `warped` learns the automatic model's second kernel. All of it runs on the CPU.

mod automatic;
mod covariance;
mod exact;
mod factored;
mod inducing;
mod likelihood;
mod local;
mod observations;
mod posterior;
mod search;
mod trend;
mod vecchia;
mod warped;

pub use automatic::{Choice, choose_kernel};
pub use covariance::Covariance;
pub use factored::Factored;
pub use likelihood::{Approximation, Gradient, Likelihood};
pub use observations::{Observations, Sample};
pub use posterior::{Mean, Posterior};
pub use trend::{Basis, Trend};
pub use warped::{WarpedKernel, WarpedRows};
