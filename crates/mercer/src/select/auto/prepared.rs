//! Training rows as a candidate scales and maps them: all at once, or a batch at a time.

use super::size;
use crate::data::{Dataset, LinearMap, Matrix, Precision, Preparation, Scale, Scaling};
use crate::error::Result;
use crate::model::{Model, Stream};

/// The number of rows from which a stream's preparation takes the features' variances.
const VARIANCE_ROWS: usize = 256;

#[derive(Clone, Copy)]
pub struct Prepared<'a> {
    pub data: &'a Dataset<'a>,
    pub scaling: &'a Scaling,
    pub map: Option<&'a LinearMap>,
    /// All the rows, if `data` is only a sample of them.
    pub stream: Option<&'a dyn Stream>,
}

impl<'a> Prepared<'a> {
    /// The memory that [`whole`](Self::whole) takes.
    pub fn bytes(self) -> usize {
        let is_copy = self.scaling.method != Scale::None || self.map.is_some();
        if is_copy { size::prepared_bytes(&self.data.rows) } else { 0 }
    }

    pub fn whole(self) -> Result<Dataset<'a>> {
        let scaled = self.data.clone().scaled_by(self.scaling)?;
        match self.map {
            Some(map) => scaled.mapped_by(map),
            None => Ok(scaled),
        }
    }

    /// Gives a model of these rows what it needs to save categories and booleans as codes. Only a
    /// full metric hides them.
    pub fn with_unmapped_rows(self, model: Model) -> Result<Model> {
        let (Some(LinearMap::Full(_)), Some(expansion), None) =
            (self.map, model.expansion(), self.stream)
        else {
            return Ok(model);
        };
        let rows = self.data.rows.select(expansion.support());
        let (count, columns) = (rows.rows(), rows.columns());
        let scaled = self.scaling.apply(rows, columns)?;
        let dense = match scaled.precision() {
            Precision::Single => Matrix::dense(scaled.into_vec::<f32>(), count, columns),
            Precision::Double => Matrix::dense(scaled.into_vec::<f64>(), count, columns),
        };
        Ok(model.with_unmapped_rows(&dense?))
    }

    /// A stream that prepares each batch when a fit asks for it.
    pub fn stream(self) -> Result<PreparedStream<'a>> {
        let present = self.data.present();
        let some = present.iter().copied().step_by(present.len().div_ceil(VARIANCE_ROWS));
        let mut sample = self.data.select(&Vec::from_iter(some));
        sample.preparation = self.data.preparation.clone();
        let preparation = Prepared { data: &sample, ..self }.whole()?.preparation;
        Ok(PreparedStream { rows: self, preparation })
    }
}

pub struct PreparedStream<'a> {
    rows: Prepared<'a>,
    preparation: Option<Preparation>,
}

impl Stream for PreparedStream<'_> {
    fn for_each_batch(
        &self,
        bytes: usize,
        visit: &mut dyn FnMut(&Dataset<'_>) -> Result<()>,
    ) -> Result<()> {
        let Prepared { data, scaling, map, stream } = self.rows;
        let mut preparation = self.preparation.clone();
        let mut prepare = |mut batch: Dataset| {
            batch.rows = scaling.apply(batch.rows, data.rows.columns())?;
            if let Some(map) = map {
                batch.rows = map.apply(batch.rows)?;
            }
            // A stream gives rows that all have weight 0 as a batch with no targets.
            if batch.present().is_empty() {
                batch.target = None;
            }
            batch.preparation = preparation.take();
            visit(&batch)?;
            preparation = batch.preparation;
            Ok(())
        };
        // Preparing a batch copies it.
        let bytes = bytes / 2;
        if let Some(stream) = stream {
            return stream.for_each_batch(bytes, &mut |batch| prepare(batch.clone()));
        }
        let count = data.rows.rows();
        let height = (bytes / size::prepared_bytes(&data.rows).div_ceil(count)).max(1);
        (0..count).step_by(height).try_for_each(|first| {
            prepare(data.select(&Vec::from_iter(first..count.min(first + height))))
        })
    }
}
