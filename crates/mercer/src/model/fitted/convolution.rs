//! What a model does with the learned layers of a convolutional kernel.

use crate::context::Context;
use crate::data::{Convolution, Matrix};
use crate::engine::{Budget, Cpu, Engine, Real};
use crate::error::{Result, ensure};
use crate::model::params::ConvolutionalFeatureMap;

/// Refuses a GPU for a feature map, which would have nothing to do on it.
pub fn require_cpu(context: &Context) -> Result<()> {
    ensure!(
        context.gpu.is_none(),
        "a convolutional feature map cannot run on the GPU; use the CPU"
    );
    Ok(())
}

impl Convolution {
    /// The features of some images, computed in `T`. Like scaling, this is always done on the CPU.
    pub(crate) fn apply<T: Real>(
        &self,
        images: &Matrix,
        context: &Context,
    ) -> Result<Matrix<'static>> {
        let cpu = Cpu::new(context);
        cpu.stage("computing the features", || {
            cpu.convolve::<T>(self, images, Budget::new(context))
        })
    }

    pub(in crate::model) fn params(&self) -> ConvolutionalFeatureMap {
        let layers = Vec::from_iter(self.layers.iter().map(|layer| layer.settings));
        ConvolutionalFeatureMap::new(self.shape, layers)
            .whiten(self.layers.iter().any(|layer| layer.whitening.is_some()))
    }
}
