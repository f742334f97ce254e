//! Draws rows as PNG images that are embedded in the page.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mercer::internal::PreparationExt;
use mercer::{ImageShape, Matrix, Model, Scale};
use png::{ColorType, Encoder, EncodingError};

use crate::output::matrix_entry;

/// A larger image is subsampled to this many pixels on each side, which keeps the page small.
const MAX_SIDE: usize = 64;
/// Importance is computed for about this many patches along each side.
const PATCHES: usize = 7;

/// How the report shows a row that is an image.
#[derive(Clone, Copy, Debug)]
pub struct Picture(pub ImageShape);

impl Picture {
    /// The model's own images or, if it was trained on pixels, the gray or RGB square that has as many
    /// values as it has features.
    pub fn of(model: &Model) -> Option<Self> {
        let has_pixels = model.preparation().is_some_and(|own| own.scale_method() == Scale::Bytes);
        let square = |channels: usize| {
            let side = (model.features() / channels).isqrt();
            ImageShape::new(side, side, channels)
        };
        let guess = [1, 3]
            .map(square)
            .into_iter()
            .find(|shape| has_pixels && shape.features() == model.features());
        model.image_shape().or(guess).filter(|shape| [1, 3].contains(&shape.channels)).map(Self)
    }

    /// The features of each square patch, in row-major order, and the number of patches across.
    pub fn patches(self) -> (Vec<Vec<usize>>, usize) {
        let side = (self.0.height.max(self.0.width) / PATCHES).max(1);
        let across = self.0.width.div_ceil(side);
        let mut patches = vec![Vec::new(); across * self.0.height.div_ceil(side)];
        for feature in 0..self.0.features() {
            let (y, x) = (
                feature / self.0.channels / self.0.width,
                feature / self.0.channels % self.0.width,
            );
            patches[y / side * across + x / side].push(feature);
        }
        (patches, across)
    }

    /// Draws one row as a `data:` URL, with its lowest value black and its highest white.
    pub fn draw(self, rows: &Matrix, row: usize) -> String {
        let step = self.0.height.max(self.0.width).div_ceil(MAX_SIDE);
        let line = |y: usize| -> Vec<f64> {
            let pixels =
                (0..self.0.width).step_by(step).map(|x| (y * self.0.width + x) * self.0.channels);
            pixels
                .flat_map(|at| at..at + self.0.channels)
                .map(|at| matrix_entry(rows, row, at))
                .collect()
        };
        let lines: Vec<_> = (0..self.0.height).step_by(step).map(line).collect();
        let (low, high) = super::chart::extent(lines.iter().flatten().copied().chain([0.0]));
        let byte = |value: &f64| (255.0 * (value - low) / (high - low)).round() as u8;
        let pixels = Vec::from_iter(lines.iter().flatten().map(byte));
        let (width, height) = (self.0.width.div_ceil(step), self.0.height.div_ceil(step));
        let color = if self.0.channels == 1 { ColorType::Grayscale } else { ColorType::Rgb };
        let png = encode_png(&pixels, width as u32, height as u32, color)
            .expect("the pixels fill the image, and writing to memory cannot fail");
        format!("data:image/png;base64,{}", STANDARD.encode(png))
    }
}

fn encode_png(
    pixels: &[u8],
    width: u32,
    height: u32,
    color: ColorType,
) -> Result<Vec<u8>, EncodingError> {
    let mut png = Vec::new();
    let mut encoder = Encoder::new(&mut png, width, height);
    encoder.set_color(color);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels)?;
    writer.finish()?;
    Ok(png)
}
