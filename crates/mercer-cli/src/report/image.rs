//! Draws rows as PNG images that are embedded in the page.

use std::io::Write;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::write::ZlibEncoder;
use flate2::{Compression, Crc};
use mercer::internal::PreparationExt;
use mercer::{Matrix, Model, Scale};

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
        // Each line opens with its filter, which is none.
        let pixels = lines.iter().flat_map(|line| [0].into_iter().chain(line.iter().map(byte)));
        let mut packed = ZlibEncoder::new(Vec::new(), Compression::default());
        let packed = packed.write_all(&Vec::from_iter(pixels)).and_then(|()| packed.finish());

        let sides =
            [self.width, self.height].map(|side| (side.div_ceil(step) as u32).to_be_bytes());
        let header = [sides.as_flattened(), &[8, self.channels as u8 - 1, 0, 0, 0]].concat();
        let mut png = b"\x89PNG\r\n\x1a\n".to_vec();
        for (name, data) in
            [(b"IHDR", header), (b"IDAT", packed.unwrap_or_default()), (b"IEND", vec![])]
        {
            let (chunk, mut crc) = ([&name[..], &data].concat(), Crc::new());
            crc.update(&chunk);
            png.extend(
                [&(data.len() as u32).to_be_bytes()[..], &chunk, &crc.sum().to_be_bytes()].concat(),
            );
        }
        format!("data:image/png;base64,{}", STANDARD.encode(png))
    }
}
