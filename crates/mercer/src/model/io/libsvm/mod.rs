//! LIBSVM's text format for models.

mod conventions;
mod export;
mod import;
