//! Draws rows as PNG images that are embedded in the page.

use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mercer::internal::PreparationExt;
use mercer::{Matrix, Model, Scale};
use png::{ColorType, Encoder, EncodingError};

use crate::output::matrix_entry;

/// A larger image is subsampled to this many pixels on each side, which keeps the page small.
const MAX_SIDE: usize = 64;
/// Importance is computed for about this many patches along each side.
const PATCHES: usize = 7;

/// How a row's features form an image: in row-major order, with a pixel's channels adjacent.
#[derive(Clone, Copy, Debug)]
pub struct ImageShape {
    height: usize,
    width: usize,
    channels: usize,
}

impl FromStr for ImageShape {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let side = |text: &str| text.parse::<u16>().ok().filter(|&side| side > 0).map(usize::from);
        match text.split(['x', '×']).map(side).collect::<Option<Vec<_>>>().as_deref() {
            Some(&[height, width]) => Ok(Self { height, width, channels: 1 }),
            Some(&[height, width, channels @ (1 | 3)]) => Ok(Self { height, width, channels }),
            _ => Err("it must be a height and a width, such as 28x28, or 32x32x3 for color"),
        }
    }
}

impl ImageShape {
    /// The square image, gray or RGB, that has as many values as the model has features. Returns
    /// `None` unless the model was trained on pixels.
    pub fn of(model: &Model) -> Option<Self> {
        model.preparation().map(PreparationExt::scale_method).filter(|&by| by == Scale::Bytes)?;
        let square = |channels: usize| {
            let side = (model.features() / channels).isqrt();
            Self { height: side, width: side, channels }
        };
        [1, 3].map(square).into_iter().find(|shape| shape.features() == model.features())
    }

    pub fn features(self) -> usize {
        self.height * self.width * self.channels
    }

    /// The features of each square patch, in row-major order, and the number of patches across.
    pub fn patches(self) -> (Vec<Vec<usize>>, usize) {
        let side = (self.height.max(self.width) / PATCHES).max(1);
        let across = self.width.div_ceil(side);
        let mut patches = vec![Vec::new(); across * self.height.div_ceil(side)];
        for feature in 0..self.features() {
            let (y, x) =
                (feature / self.channels / self.width, feature / self.channels % self.width);
            patches[y / side * across + x / side].push(feature);
        }
        (patches, across)
    }

    /// Draws one row as a `data:` URL, with its lowest value black and its highest white.
    pub fn draw(self, rows: &Matrix, row: usize) -> String {
        let step = self.height.max(self.width).div_ceil(MAX_SIDE);
        let line = |y: usize| -> Vec<f64> {
            let pixels =
                (0..self.width).step_by(step).map(|x| (y * self.width + x) * self.channels);
            pixels
                .flat_map(|at| at..at + self.channels)
                .map(|at| matrix_entry(rows, row, at))
                .collect()
        };
        let lines: Vec<_> = (0..self.height).step_by(step).map(line).collect();
        let (low, high) = super::chart::extent(lines.iter().flatten().copied().chain([0.0]));
        let byte = |value: &f64| (255.0 * (value - low) / (high - low)).round() as u8;
        let pixels = Vec::from_iter(lines.iter().flatten().map(byte));
        let (width, height) = (self.width.div_ceil(step), self.height.div_ceil(step));
        let color = if self.channels == 1 { ColorType::Grayscale } else { ColorType::Rgb };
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
