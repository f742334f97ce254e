//! The flags that a Gaussian process takes from other families.

use std::num::NonZero;

use mercer::GaussianProcess;

use super::neighbors::NeighborFlags;
use super::shared::SharedFlags;

pub fn process(knn: &NeighborFlags, shared: &SharedFlags) -> GaussianProcess {
    let process = knn
        .neighbors
        .map(NonZero::get)
        .into_iter()
        .fold(GaussianProcess::automatic(), GaussianProcess::neighbors);
    shared.centers.map(NonZero::get).into_iter().fold(process, GaussianProcess::centers)
}
