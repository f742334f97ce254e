//! Groups of flags, each with the library value that it describes. Imports only `failure`.

mod columns;
mod image;
mod kernel;
mod model;
mod reading;
mod resources;
mod tuning;

pub use columns::{ColumnFlags, ScaleName, Task};
pub use image::parse_image_shape;
pub use kernel::KernelFlags;
pub use model::{Goal, ModelFlags, Plan};
pub use reading::ReadingFlags;
pub use resources::ResourceFlags;
pub use tuning::TuningFlags;

/// How the command line spells a choice.
fn spelling(choice: &impl clap::ValueEnum) -> String {
    choice.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

fn finite(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|value: &f64| value.is_finite()).ok_or("it must be a number")
}

fn positive(text: &str) -> Result<f64, &'static str> {
    finite(text).ok().filter(|&value| value > 0.0).ok_or("it must be a number above 0")
}

pub fn level(text: &str) -> Result<f64, &'static str> {
    positive(text).ok().filter(|&value| value < 1.0).ok_or("it must lie between 0 and 1")
}
