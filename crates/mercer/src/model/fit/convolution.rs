//! Learns the layers of a convolutional kernel, one after another.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use crate::context::Context;
use crate::data::{Convolution, Dataset};
use crate::engine::{Budget, Cpu, Engine};
use crate::error::Result;
use crate::model::fitted::{Model, Predictor, require_cpu};
use crate::model::params::ConvolutionalFeatureMap;
use crate::solver::{FitReport, patches};

/// The most images that patches are drawn from.
const SAMPLE: usize = 2000;

impl ConvolutionalFeatureMap {
    /// Learns the centers from the images. The model [transforms](Model::transform) images into features.
    /// Rows of weight 0 are left out, and other weights and any target are ignored.
    pub fn fit(&self, data: &Dataset, context: &Context) -> Result<Model> {
        require_cpu(context)?;
        let convolution = self.learn(data, context)?;
        let report = FitReport::exact("k-means", format!("it learned {}", self.describe()));
        let model =
            Model::new(Predictor::Features, &Dataset { target: None, ..data.clone() }, report);
        Ok(model.on_images(convolution, data))
    }

    pub(crate) fn learn(&self, data: &Dataset, context: &Context) -> Result<Convolution> {
        self.shape.check(data.rows.columns())?;
        self.validate()?;
        let (cpu, present, budget) = (Cpu::new(context), data.present(), Budget::new(context));
        let shapes = self
            .layers
            .iter()
            .scan(self.shape, |shape, layer| Some(std::mem::replace(shape, layer.output(*shape))));
        let each = 8.0 * shapes.map(|shape| shape.features() as f64).sum::<f64>();
        let count = present.len().min(SAMPLE).min((budget.left() / 4.0 / each) as usize).max(1);
        let mut random = Xoshiro256PlusPlus::seed_from_u64(self.seed);
        let chosen = rand::seq::index::sample(&mut random, present.len(), count);
        let mut images = data.rows.select(&Vec::from_iter(chosen.iter().map(|at| present[at])));
        let mut convolution = Convolution::new(self.shape, Vec::new());
        cpu.stage("learning the centers", || {
            for (at, &settings) in self.layers.iter().enumerate() {
                let (shape, left) = (convolution.output(), budget.hold(count as f64 * each));
                let layer = patches::learn(
                    &cpu,
                    (settings, self.whiten && at == 0),
                    (&images, shape),
                    &mut random,
                    left,
                )?;
                if at + 1 < self.layers.len() {
                    images = cpu.convolve::<f64>(
                        &Convolution::new(shape, vec![layer.clone()]),
                        &images,
                        budget,
                    )?;
                }
                convolution.layers.push(layer);
            }
            Ok(convolution)
        })
    }
}
