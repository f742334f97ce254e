//! The shape of an image, and the learned layers that turn images into features.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Array, Matrix};
use crate::error::{Result, ensure};

/// How a row's features form an image: line after line, with a pixel's channels side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ImageShape {
    /// The number of lines.
    pub height: usize,
    /// The pixels in a line.
    pub width: usize,
    /// The values in a pixel: 1 for gray, and usually 3 for color.
    pub channels: usize,
}

impl ImageShape {
    /// The shape with these extents.
    pub fn new(height: usize, width: usize, channels: usize) -> Self {
        Self { height, width, channels }
    }

    /// The number of values in an image.
    pub fn features(self) -> usize {
        self.height.saturating_mul(self.width).saturating_mul(self.channels)
    }

    /// Fails unless rows of this many columns are such images.
    pub(crate) fn check(self, columns: usize) -> Result<()> {
        let features = self.features();
        ensure!(
            features == columns,
            "an image of {self} has {features} values, but the rows have {columns}"
        );
        Ok(())
    }
}

impl fmt::Display for ImageShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} × {}", self.height, self.width)?;
        if self.channels == 1 { Ok(()) } else { write!(f, " × {}", self.channels) }
    }
}

/// The settings of one layer of a [`ConvolutionalFeatureMap`](crate::ConvolutionalFeatureMap).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[must_use]
pub struct ConvolutionalLayer {
    pub(crate) patch_size: usize,
    pub(crate) centers: usize,
    pub(crate) pooled_size: usize,
    pub(crate) gamma: f64,
}

impl ConvolutionalLayer {
    /// A layer that compares square patches of `patch_size` with this many `centers`, and pools the
    /// results to at most `pooled_size` cells along each side. Its γ is 4.
    pub fn new(patch_size: usize, centers: usize, pooled_size: usize) -> Self {
        Self { patch_size, centers, pooled_size, gamma: 4.0 }
    }

    /// The γ of the kernel exp(γ(⟨x, z⟩ − 1)) between patches of unit length.
    pub fn gamma(self, gamma: f64) -> Self {
        Self { gamma, ..self }
    }

    /// The number of values in a patch.
    pub(crate) fn depth(self, input: ImageShape) -> usize {
        self.patch_size * self.patch_size * input.channels
    }

    /// The positions of a patch, down and across. No patch crosses the image's edge.
    pub(crate) fn positions(self, input: ImageShape) -> [usize; 2] {
        [input.height, input.width].map(|side| (side + 1).saturating_sub(self.patch_size))
    }

    pub(crate) fn output(self, input: ImageShape) -> ImageShape {
        let [height, width] = self.positions(input).map(|count| count.min(self.pooled_size));
        ImageShape { height, width, channels: self.centers }
    }

    /// The multiply-adds that one image takes.
    pub(crate) fn cost(self, input: ImageShape, is_whitened: bool) -> f64 {
        let ([down, across], depth) = (self.positions(input), self.depth(input) as f64);
        let whitening = if is_whitened { depth * depth } else { 0.0 };
        (down * across) as f64
            * (whitening + self.centers as f64 * (depth + 12.0 + self.output(input).width as f64))
    }
}

/// What a layer has learned. Each matrix multiplies a row vector from the right.
#[derive(Clone, Debug)]
pub struct LearnedLayer {
    pub settings: ConvolutionalLayer,
    /// What a patch is multiplied by before it is normalized.
    pub whitening: Option<Array>,
    /// A column of unit length for each center.
    pub centers: Array,
    /// The inverse root of the centers' kernel matrix.
    pub normalization: Array,
}

/// A map from images to features. With no layers, the features are the pixels.
#[derive(Clone, Debug)]
pub struct Convolution {
    pub shape: ImageShape,
    pub layers: Vec<LearnedLayer>,
    /// What the last layer's output is multiplied by, to give fewer features.
    pub projection: Option<Matrix<'static>>,
}

impl Convolution {
    pub fn new(shape: ImageShape, layers: Vec<LearnedLayer>) -> Self {
        Self { shape, layers, projection: None }
    }

    pub fn features(&self) -> usize {
        self.projection.as_ref().map_or(self.output().features(), Matrix::columns)
    }

    /// Each layer, with the shape of its input.
    pub fn stages(&self) -> impl Iterator<Item = (&LearnedLayer, ImageShape)> {
        self.layers.iter().scan(self.shape, |shape, layer| {
            Some((layer, std::mem::replace(shape, layer.settings.output(*shape))))
        })
    }

    pub fn output(&self) -> ImageShape {
        self.layers.iter().fold(self.shape, |shape, layer| layer.settings.output(shape))
    }

    /// Refuses a deserialized value whose parts disagree.
    pub fn check(&self) -> Result<()> {
        let has =
            |array: &Array, shape| (array.rows(), array.columns()) == shape && array.is_finite();
        for (layer, input) in self.stages() {
            let ConvolutionalLayer { centers, gamma, .. } = layer.settings;
            ensure!(
                layer.settings.output(input).features() > 0 && gamma > 0.0,
                "a layer does not suit its images"
            );
            let depth = layer.settings.depth(input);
            let is_sound = depth > 0
                && has(&layer.centers, (depth, centers))
                && has(&layer.normalization, (centers, centers))
                && layer.whitening.iter().all(|own| has(own, (depth, depth)));
            ensure!(is_sound, "a layer's parts differ in size");
        }
        let suits = |own: &Matrix| {
            !self.layers.is_empty() && !own.is_sparse() && own.rows() == self.output().features()
        };
        ensure!(self.projection.iter().all(suits), "its projection does not suit its layers");
        Ok(())
    }
}
