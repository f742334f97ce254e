//! The parameters of a convolutional kernel's features.

use serde::{Deserialize, Serialize};

use super::invalid::{Validation, require};
use super::listing::Listing;
use crate::data::{ConvolutionalLayer, ImageShape};

/// The features of a convolutional kernel on images (Mairal, 2016), learned without labels.
///
/// A layer embeds every patch x as ‖x‖·K(Z, Z)^−½ k(Z, x/‖x‖), with centers Z from spherical k-means, and
/// pools the embeddings with Gaussian weights. Its output is an image with a channel for each center, which
/// the next layer takes in turn.
///
/// ```
/// use mercer::{Context, ConvolutionalFeatureMap, ConvolutionalLayer, Dataset, ImageShape, Matrix};
///
/// let pixels: Vec<f32> = (0..3 * 64).map(|at| (at % 7) as f32).collect();
/// let (images, context) = (Matrix::dense(pixels, 3, 64)?, Context::new());
/// let map = ConvolutionalFeatureMap::new(ImageShape::new(8, 8, 1), [ConvolutionalLayer::new(3, 5, 2)]);
/// let map = map.fit(&Dataset::unlabeled(images.clone())?, &context)?;
/// assert_eq!(map.transform(&images, &context)?.columns(), 2 * 2 * 5);
/// # Ok::<(), mercer::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[must_use]
pub struct ConvolutionalFeatureMap {
    pub(crate) shape: ImageShape,
    pub(crate) layers: Vec<ConvolutionalLayer>,
    pub(crate) whiten: bool,
    #[serde(default, skip_serializing)]
    pub(crate) seed: u64,
}

impl ConvolutionalFeatureMap {
    /// The map of such images through these layers.
    pub fn new(shape: ImageShape, layers: impl Into<Vec<ConvolutionalLayer>>) -> Self {
        Self { shape, layers: layers.into(), whiten: shape.channels > 1, seed: 0 }
    }

    /// Whether the first layer takes each patch's mean out and whitens it. The default is to do so for color.
    pub fn whiten(self, whiten: bool) -> Self {
        Self { whiten, ..self }
    }

    /// Seeds the sample of patches and the first centers.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    pub(crate) fn output(&self) -> ImageShape {
        self.layers.iter().fold(self.shape, |shape, layer| layer.output(shape))
    }

    /// The multiply-adds that one image takes.
    pub(crate) fn cost(&self) -> f64 {
        let (mut shape, mut total) = (self.shape, 0.0);
        for (at, layer) in self.layers.iter().enumerate() {
            total += layer.cost(shape, self.whiten && at == 0);
            shape = layer.output(shape);
        }
        total
    }

    pub(in crate::model) fn listing(&self) -> Listing {
        let mut all = vec![("images", self.shape.to_string().into())];
        all.extend((!self.layers.is_empty()).then(|| ("convolution", self.describe().into())));
        all
    }

    /// The layers, in words.
    pub(crate) fn describe(&self) -> String {
        let mut shape = self.shape;
        let layer = |own: &ConvolutionalLayer| {
            shape = own.output(shape);
            format!(
                "{0} × {0} patches against {1} centers, pooled to {2} × {3}",
                own.patch_size, own.centers, shape.height, shape.width
            )
        };
        let layers = Vec::from_iter(self.layers.iter().map(layer)).join(", then ");
        if self.whiten { format!("whitened {layers}") } else { layers }
    }

    pub(crate) fn validate(&self) -> Validation {
        let mut shape = self.shape;
        require!(shape.features() > 0, shape as "the images' shape", "must have no side of 0, but is {shape}");
        require!(!self.layers.is_empty(), layers as "the number of layers", "must be at least 1");
        for (at, layer) in self.layers.iter().enumerate() {
            let ConvolutionalLayer { patch_size: size, centers, pooled_size, gamma } = *layer;
            require!(size > 0, patch_size as "the patch size", "must be at least 1");
            require!((1..=1 << 20).contains(&centers), centers as "the number of centers", "must be from 1 to 2²⁰, not {centers}");
            require!(pooled_size > 0, pooled_size as "the pooled size", "must be at least 1");
            require!(gamma > 0.0 && gamma <= 1e3, gamma as "gamma", "must be positive and at most 1,000, not {gamma}");
            let input =
                if at == 0 { "an image".into() } else { format!("the output of layer {at}") };
            require!(size <= shape.height.min(shape.width), patch_size as "the patch size", "is too large: a patch of {size} × {size} does not fit in {input} of {shape}");
            shape = layer.output(shape);
        }
        Ok(())
    }
}
