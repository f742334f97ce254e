//! The features of images at every instruction level. The Python tests compare them with their definition.

use super::engines;
use super::library::ConvolutionalFeatureMap;
use super::support::assert_close;
use super::support::data::{Form, Random, of_matrix};
use crate::context::Context;
use crate::data::{ConvolutionalLayer, Dataset, ImageShape};
use crate::engine::Budget;

#[test]
fn every_level_and_precision_gives_the_same_projected_features() {
    let (context, mut random) = (Context::new(), Random(1));
    let images = Form::Dense64.matrix(&random.patchy(53, 11 * 9 * 3));
    let layers = [ConvolutionalLayer::new(3, 19, 5), ConvolutionalLayer::new(2, 33, 2)];
    let map = ConvolutionalFeatureMap::new(ImageShape::new(11, 9, 3), layers);
    let mut convolution =
        map.learn(&Dataset::unlabeled(images.clone()).unwrap(), &context).unwrap();
    let budget = Budget::new(&context);
    let plain = of_matrix(&engines()[0].convolve::<f64>(&convolution, &images, budget).unwrap());
    let projection = Form::Dense32.matrix(&random.normals(2 * 2 * 33, 7));
    let expected = super::support::oracle::product(&plain, &of_matrix(&projection));
    convolution.projection = Some(projection);
    for cpu in engines() {
        let double = cpu.convolve::<f64>(&convolution, &images, budget).unwrap();
        assert_close(&of_matrix(&double), &expected, 1e-11, "float64");
        let single = cpu.convolve::<f32>(&convolution, &images, budget).unwrap();
        assert_close(&of_matrix(&single), &expected, 1e-4, "float32");
    }
}
