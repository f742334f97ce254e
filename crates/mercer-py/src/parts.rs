//! Rows that Python hands over a part at a time, or keeps on a cluster.

use std::sync::OnceLock;

use mercer::internal::EstimatorExt;
use mercer::internal::cluster::{self, Cluster};
use mercer::{Dataset, Error, Estimator, Stream};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::dataset::Data;
use crate::error::exception;
use crate::model::Model;
use crate::resources::Resources;

/// Whether these are the `Batches` or the `Cluster` of `_parts.py`.
pub fn are_parts(rows: &Bound<PyAny>) -> PyResult<bool> {
    Ok(rows.hasattr("batches")? || rows.hasattr("send")?)
}

pub fn fit_parts(
    rows: &Bound<PyAny>,
    resources: Resources,
    estimator: &Estimator,
) -> PyResult<Model> {
    let (py, streams) = (rows.py(), rows.hasattr("batches")?);
    let parts = Parts { object: rows.clone().unbind(), raised: OnceLock::new() };
    let result = resources.run(py, |context| match streams {
        true => estimator.fit_stream(&parts, context),
        false => estimator.fit_cluster(&parts, context),
    });
    parts.raised.into_inner().map_or(result.map(Model), Err)
}

struct Parts {
    object: Py<PyAny>,
    /// An exception that is on its way through the core, as a cancellation.
    raised: OnceLock<PyErr>,
}

impl Parts {
    fn call<R>(&self, work: impl FnOnce(&Bound<PyAny>) -> PyResult<R>) -> mercer::Result<R> {
        Python::attach(|py| work(self.object.bind(py))).map_err(|raised| {
            self.raised.get_or_init(|| raised);
            Error::Cancelled
        })
    }
}

impl Stream for Parts {
    fn for_each_batch(
        &self,
        bytes: usize,
        visit: &mut dyn FnMut(&Dataset) -> mercer::Result<()>,
    ) -> mercer::Result<()> {
        let batches =
            self.call(|parts| Ok(parts.call_method1("batches", (bytes,))?.try_iter()?.unbind()))?;
        let mut first = 0;
        // Each batch is copied, so that the work on it needs no GIL.
        let next = |py: Python, first: usize| {
            let Some(batch) = batches.bind(py).clone().next().transpose()? else { return Ok(None) };
            batch.extract::<Data>()?.part(first, mercer::Matrix::into_owned).map(Some)
        };
        while let Some(batch) = self.call(|parts| next(parts.py(), first))? {
            first += batch.rows().rows();
            visit(&batch)?;
        }
        Ok(())
    }
}

impl Cluster for Parts {
    fn rows(&self) -> usize {
        self.call(|parts| parts.getattr("rows")?.extract()).unwrap_or_default()
    }

    fn share(&self, basis: Vec<u8>) -> mercer::Result<()> {
        self.call(|parts| parts.call_method1("share", (basis,)).map(drop))
    }

    fn send(&self, request: Vec<u8>) -> mercer::Result<Box<dyn AsRef<[u8]>>> {
        let reply: PyBackedBytes =
            self.call(|parts| Ok(parts.call_method1("send", (request,))?.extract()?))?;
        Ok(Box::new(reply))
    }
}

/// A part of the rows on a worker, with what it keeps between requests.
#[pyclass(frozen, module = "mercer._native")]
pub struct Chunk(cluster::Chunk);

#[pymethods]
impl Chunk {
    /// `before` counts the rows of earlier parts, and those of them that have weight.
    #[new]
    fn new(data: Data, before: (usize, usize)) -> PyResult<Self> {
        Ok(Self(cluster::Chunk::new(data.part(before.0, mercer::Matrix::into_owned)?, before)))
    }
}

/// The reply of some consecutive chunks. Each may cache kernel values in `spare` bytes.
#[pyfunction]
pub fn reply(
    py: Python,
    request: &[u8],
    basis: &[u8],
    chunks: Vec<Py<Chunk>>,
    spare: usize,
    resources: Resources,
) -> PyResult<Vec<u8>> {
    let chunks = Vec::from_iter(chunks.iter().map(|chunk| &chunk.get().0));
    resources.run(py, |context| cluster::reply(request, (basis, spare), &chunks, context))
}

/// The reply of several parts together.
#[pyfunction]
pub fn merge(py: Python, replies: Vec<PyBackedBytes>) -> PyResult<Vec<u8>> {
    py.detach(|| cluster::merge(replies.iter().map(|reply| &reply[..]))).map_err(exception)
}
