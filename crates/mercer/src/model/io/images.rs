//! A model's images as the file holds them: the layers' settings in the description, and what they learned
//! as tensors.

use super::rows;
use crate::data::{Convolution, LearnedLayer};
use crate::error::Result;
use crate::model::fitted::ImageStep;
use crate::model::params::ConvolutionalFeatureMap;
use crate::tensors::{Reader, Writer};

const STORED: &str = "images";
const PROJECTION: &str = "convolution.projection";

fn name(layer: usize, part: &str) -> String {
    format!("convolution.{layer}.{part}")
}

pub fn write<'a>(step: &'a ImageStep, writer: &mut Writer<'a>) -> ConvolutionalFeatureMap {
    for (at, layer) in step.convolution.layers.iter().enumerate() {
        layer.whitening.iter().for_each(|own| writer.array(&name(at, "whitening"), own));
        writer.array(&name(at, "centers"), &layer.centers);
        writer.array(&name(at, "normalization"), &layer.normalization);
    }
    step.convolution.projection.iter().for_each(|own| writer.matrix(PROJECTION, own));
    step.stored.iter().for_each(|images| rows::write_compactly(STORED, images, writer));
    step.convolution.params()
}

/// `has_rows` says whether the model has an expansion, whose images it must then have too.
pub fn read(
    map: ConvolutionalFeatureMap,
    reader: &Reader,
    features: usize,
    has_rows: bool,
) -> Result<ImageStep> {
    map.shape.check(features)?;
    let components = reader.columns(PROJECTION);
    let layer = |(at, &settings)| {
        Ok(LearnedLayer {
            settings,
            whitening: (map.whiten && at == 0)
                .then(|| reader.array(&name(at, "whitening")))
                .transpose()?,
            centers: reader.array(&name(at, "centers"))?,
            normalization: reader.array(&name(at, "normalization"))?,
        })
    };
    let convolution = Convolution {
        shape: map.shape,
        layers: map.layers.iter().enumerate().map(layer).collect::<Result<_>>()?,
        projection: reader
            .has(PROJECTION)
            .then(|| reader.matrix(PROJECTION, components))
            .transpose()?,
    };
    convolution.check()?;
    let stored =
        (has_rows && !map.layers.is_empty()).then(|| rows::read_compact(STORED, reader, features));
    Ok(ImageStep { convolution, stored: stored.transpose()? })
}
