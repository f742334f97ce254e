//! The kernel and its parameters.

use clap::{Args, ValueEnum};
use mercer::{Gamma, Kernel, Smoothness};

use super::{finite, positive, spelling};
use crate::failure::{Result, refuse};

#[derive(Debug, Args)]
#[command(next_help_heading = "Kernel")]
pub struct KernelFlags {
    /// The kernel [default: rbf]
    #[arg(long)]
    kernel: Option<KernelName>,

    /// The kernel's gamma: a number, or "scale" or "auto" as in scikit-learn [default: tuned, or
    /// "scale" where nothing is tuned]
    #[arg(long, value_parser = gamma)]
    gamma: Option<Gamma>,

    /// The polynomial's degree [default: 3]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    degree: Option<u32>,

    /// The constant in the polynomial and sigmoid kernels [default: 1]
    #[arg(long, value_parser = finite)]
    coef0: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
enum KernelName {
    #[default]
    #[value(alias = "gaussian")]
    Rbf,
    Linear,
    #[value(alias = "poly")]
    Polynomial,
    Laplacian,
    Matern12,
    #[value(alias = "matern")]
    Matern32,
    Matern52,
    Cosine,
    Sigmoid,
    Chi2,
    Tanimoto,
    Precomputed,
}

impl KernelFlags {
    /// Each flag, and whether it was given.
    pub fn given(&self) -> [(&'static str, bool); 4] {
        [
            ("--kernel", self.kernel.is_some()),
            ("--gamma", self.gamma.is_some()),
            ("--degree", self.degree.is_some()),
            ("--coef0", self.coef0.is_some()),
        ]
    }

    /// Whether the kernel would lose its meaning on centered values.
    pub fn needs_raw_values(&self) -> bool {
        use KernelName::*;
        match self.kernel.unwrap_or_default() {
            Chi2 | Tanimoto | Precomputed => true,
            Rbf | Linear | Polynomial | Laplacian | Matern12 | Matern32 | Matern52 | Cosine
            | Sigmoid => false,
        }
    }

    /// Whether the kernel has a γ, which was left out.
    pub fn lacks_gamma(&self) -> bool {
        use KernelName::*;
        match self.kernel.unwrap_or_default() {
            Rbf | Polynomial | Laplacian | Matern12 | Matern32 | Matern52 | Sigmoid | Chi2 => {
                self.gamma.is_none()
            }
            Linear | Cosine | Tanimoto | Precomputed => false,
        }
    }

    pub fn is_precomputed(&self) -> bool {
        self.kernel == Some(KernelName::Precomputed)
    }

    pub fn kernel(&self) -> Result<Kernel> {
        // Each kernel takes its own parameters, and any that remain are refused.
        let Self { kernel, mut gamma, mut degree, mut coef0 } = *self;
        let name = kernel.unwrap_or_default();
        let mut scale = || gamma.take().unwrap_or(Gamma::Scale);
        let mut constant = || coef0.take().unwrap_or(1.0);
        let kernel = match name {
            KernelName::Rbf => Kernel::rbf(scale()),
            KernelName::Linear => Kernel::linear(),
            KernelName::Polynomial => {
                Kernel::polynomial(scale(), constant(), degree.take().unwrap_or(3))
            }
            KernelName::Laplacian => Kernel::laplacian(scale()),
            KernelName::Matern12 => Kernel::matern(scale(), Smoothness::Half),
            KernelName::Matern32 => Kernel::matern(scale(), Smoothness::ThreeHalves),
            KernelName::Matern52 => Kernel::matern(scale(), Smoothness::FiveHalves),
            KernelName::Cosine => Kernel::cosine(),
            KernelName::Sigmoid => Kernel::sigmoid(scale(), constant()),
            KernelName::Chi2 => Kernel::chi2(scale()),
            KernelName::Tanimoto => Kernel::tanimoto(),
            KernelName::Precomputed => Kernel::precomputed(),
        };
        let unused = Self { kernel: None, gamma, degree, coef0 };
        refuse(&unused.given(), format_args!("--kernel {}", spelling(&name)))?;
        Ok(kernel)
    }
}

fn gamma(text: &str) -> Result<Gamma, &'static str> {
    match text {
        "scale" => Ok(Gamma::Scale),
        "auto" => Ok(Gamma::Auto),
        _ => positive(text).map(Gamma::Value).or(Err("it must be scale, auto or a number above 0")),
    }
}
