//! Binary arrays: a header that gives a shape and an element type, then the elements.
//! Imports `error` and `sheet`.

pub mod idx;
pub mod npy;
mod tensor;

pub use tensor::Tensor;
