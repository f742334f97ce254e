//! Binary arrays: a header that gives a shape and an element type, then the elements.
//! Imports `cells`, `error`, `sheet` and `source`.

mod elements;
pub mod idx;
pub mod npy;
mod tensor;

pub use tensor::Tensor;
