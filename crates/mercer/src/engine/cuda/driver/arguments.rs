//! The arguments of a launch, and their check against the kernel's parameters in the source.

use std::ffi::c_void;

use super::memory::View;
use crate::engine::Real;

/// A value that a kernel takes, which has the layout of its parameter.
pub trait Argument {
    /// Whether it suits a parameter of this C++ type.
    fn suits(&self, parameter: &str) -> bool;

    fn pointer(&self) -> *const c_void {
        std::ptr::from_ref(self).cast()
    }
}

/// Declares that a `repr(C)` type matches the structure or enum of this name in the CUDA source.
macro_rules! structure {
    ($type:ty, $name:expr) => {
        impl $crate::engine::cuda::driver::Argument for $type {
            fn suits(&self, parameter: &str) -> bool {
                parameter == $name
            }
        }
    };
}
pub(in crate::engine::cuda) use structure;

structure!(f64, "double");

/// A count, or an address.
impl Argument for u64 {
    fn suits(&self, parameter: &str) -> bool {
        parameter == "Index" || parameter.ends_with('*')
    }
}

impl<T> Argument for View<'_, T> {
    fn suits(&self, parameter: &str) -> bool {
        let names = [(2, "Mat<unsigned short>"), (4, "Mat<float>"), (8, "Mat<double>")];
        names.contains(&(size_of::<T>(), parameter))
    }
}

/// A vector is passed as a structure that holds just its numbers.
impl<T: Real> Argument for Vec<T> {
    fn suits(&self, parameter: &str) -> bool {
        parameter == "Constants"
    }

    fn pointer(&self) -> *const c_void {
        self.as_ptr().cast()
    }
}

/// The types of a kernel's parameters, for each definition of it that the source has.
pub struct Signatures(Vec<Vec<String>>);

impl Signatures {
    pub fn of(source: &str, name: &str) -> Self {
        let real = if source.contains("typedef float T;") { "<float>" } else { "<double>" };
        let kind = |parameter: &str| {
            let (kind, _) = parameter.trim().rsplit_once(' ').unwrap_or_default();
            kind.replace("<T>", real)
        };
        let signature = |definition: &str| {
            let (head, _) = definition.split_once('{')?;
            let (parameters, _) = head.split_once(&format!(" {name}("))?.1.rsplit_once(')')?;
            Some(parameters.split(',').map(kind).collect())
        };
        Self(source.split("__global__").skip(1).filter_map(signature).collect())
    }

    pub fn accept(&self, arguments: &[&dyn Argument]) -> bool {
        self.0.iter().any(|parameters| {
            parameters.len() == arguments.len()
                && parameters.iter().zip(arguments).all(|(own, argument)| argument.suits(own))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launch_needs_the_number_and_the_types_of_the_parameters() {
        let source = "typedef float T;
            extern \"C\" __global__ void rescale(Index count) {}
            extern \"C\" __global__ void __launch_bounds__(N) scale(
                Mat<T> out, const double* by, double shift
            ) {}";
        let (single, double) = (View::<f32>::of(None), View::<f64>::of(None));
        let scale = Signatures::of(source, "scale");
        assert!(scale.accept(&[&single, &8_u64, &1.0]));
        assert!(!scale.accept(&[&double, &8_u64, &1.0]));
        assert!(!scale.accept(&[&single, &1.0, &8_u64]));
        assert!(!scale.accept(&[&single, &8_u64]));
        assert!(!scale.accept(&[&8_u64]));
    }
}
