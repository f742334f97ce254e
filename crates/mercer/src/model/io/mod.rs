//! Model files: Mercer's own, LIBSVM's and ONNX. Imports `params` and `fitted`.
//!
//! `docs/model-file.md` specifies Mercer's format, and a released version is frozen. Every name
//! that the description serializes is part of the format, and the saved models in `tests/models`
//! pin each one. To rename such a field or variant in Rust, keep its stored name with
//! `#[serde(rename)]`.

mod columns;
mod description;
mod draft;
mod file;
mod images;
mod libsvm;
mod onnx;
mod parts;
mod preparation;
mod rows;

pub use draft::Draft;
pub use onnx::TargetForm;
