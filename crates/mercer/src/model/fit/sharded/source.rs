//! Where the rows are.

use super::cluster::{self, Cluster};
use super::part::Offset;
use super::request::{Basis, ShardReply, ShardRequest};
use crate::data::Dataset;
use crate::engine::{Backend, Engine};
use crate::error::Result;

/// Training rows that are too many to hold, and are read again for each pass of a fit.
///
/// ```
/// use mercer::{Context, Dataset, Kernel, Matrix, Result, Ridge, Stream};
///
/// struct Sine;
///
/// impl Stream for Sine {
///     fn for_each_batch(
///         &self,
///         _bytes: usize,
///         visit: &mut dyn FnMut(&Dataset<'_>) -> Result<()>,
///     ) -> Result<()> {
///         (0..5).try_for_each(|batch| {
///             let x: Vec<f64> = (0..100).map(|i| f64::from(100 * batch + i) / 100.0).collect();
///             let y: Vec<f64> = x.iter().map(|x| x.sin()).collect();
///             visit(&Dataset::new(Matrix::dense(x, 100, 1)?, y)?)
///         })
///     }
/// }
///
/// let context = Context::new();
/// let model = Ridge::new(Kernel::rbf(0.5)).alpha(1e-6).centers(20).fit_stream(&Sine, &context)?;
/// let predicted = model.scores(&Matrix::dense(vec![1.25], 1, 1)?, &context)?;
/// assert!((predicted[0][0] - 1.25_f64.sin()).abs() < 1e-4);
/// # Ok::<(), mercer::Error>(())
/// ```
pub trait Stream {
    /// Gives `visit` the same rows in the same order each time, in batches whose features take
    /// about `bytes`, and passes on its errors.
    ///
    /// Batches must agree in their columns and their [`Preparation`](crate::Preparation). Each may
    /// have its own classes, which are matched by name. A batch with no targets stands for rows
    /// that all have weight 0.
    fn for_each_batch(
        &self,
        bytes: usize,
        visit: &mut dyn FnMut(&Dataset<'_>) -> Result<()>,
    ) -> Result<()>;
}

#[derive(Clone, Copy)]
pub enum Source<'a> {
    Memory(&'a Dataset<'a>),
    Stream(&'a dyn Stream),
    Cluster(&'a dyn Cluster),
}

impl Source<'_> {
    /// The replies of all the parts, merged in their order.
    pub fn send(
        &self,
        engine: &Backend,
        request: &ShardRequest,
        batch: usize,
    ) -> Result<ShardReply> {
        let stream = match *self {
            Self::Memory(data) => return request.reply(engine, data, Offset::default()),
            Self::Stream(stream) => stream,
            Self::Cluster(cluster) => return cluster::send(cluster, engine, request),
        };
        let (mut all, mut offset) = (ShardReply::Nothing, Offset::default());
        stream.for_each_batch(batch.max(1), &mut |data| {
            if data.target.is_some() {
                all.merge(engine, request.reply(engine, data, offset)?)?;
                offset.position +=
                    (0..data.rows.rows()).filter(|&row| data.weight(row) > 0.0).count();
            }
            offset.number += data.rows.rows();
            engine.check_cancelled()
        })?;
        Ok(all.with_total_rows(offset.number))
    }

    /// Sends what the sums that follow have in common.
    pub fn share(&self, basis: &Basis) -> Result<()> {
        match *self {
            Self::Cluster(cluster) => cluster::share(cluster, basis),
            Self::Memory(_) | Self::Stream(_) => Ok(()),
        }
    }
}
