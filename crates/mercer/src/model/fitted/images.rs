//! A model whose rows are images, which it turns into features before its kernel sees them.

use super::model::{ImageStep, Model};
use crate::data::{Array, Convolution, Dataset, ImageShape};

impl Model {
    /// The shape of the model's images, if it was told that its rows are images.
    pub fn image_shape(&self) -> Option<ImageShape> {
        Some(self.images.as_ref()?.convolution.shape)
    }

    /// The model of the images in `data`, given this model of their features.
    pub(crate) fn on_images(mut self, convolution: Convolution, data: &Dataset) -> Self {
        let mut stored = None;
        if !convolution.layers.is_empty() {
            stored = self.expansion().map(|expansion| data.rows.select(expansion.support()));
            (self.features, self.preparation) = (data.rows.columns(), data.preparation.clone());
        }
        Self { images: Some(Box::new(ImageStep { convolution, stored })), ..self }
    }

    /// Each layer's whitening, if it has one, and its centers.
    pub(crate) fn learned_layers(&self) -> Vec<(Option<&Array>, &Array)> {
        let layers = self.convolution().into_iter().flat_map(|own| &own.layers);
        layers.map(|layer| (layer.whitening.as_ref(), &layer.centers)).collect()
    }

    /// The layers that the rows go through, if there are any.
    pub(in crate::model) fn convolution(&self) -> Option<&Convolution> {
        self.images.as_ref().map(|own| &own.convolution).filter(|own| !own.layers.is_empty())
    }
}
