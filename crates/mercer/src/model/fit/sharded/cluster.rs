//! Requests and replies as bytes, for rows on other machines.
//!
//! This serves `mercer.dask`, and is no part of the public interface: both ends must run the same
//! version. A message is a safetensors file, with its JSON under one key.

use std::sync::Mutex;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::candidates::Candidates;
use super::part::Offset;
use super::request::{Basis, ShardReply, ShardRequest};
use super::summary::{DataSummary, TargetEncoding};
use crate::context::Context;
use crate::data::{Dataset, Matrix, Precision};
use crate::engine::{Algebra, Backend, Real, Shaped, lock};
use crate::error::{Error, Result, ensure};
use crate::kernel::Kernel;
use crate::solver::nystroem::{Reply, Request, Shard, Sum};
use crate::tensors::{Reader, Writer};

type Mat<T> = <Backend as Algebra>::Mat<T>;

const KEY: &str = concat!("mercer ", env!("CARGO_PKG_VERSION"));

/// Parts of the rows that can each run [`reply`].
pub trait Cluster {
    /// How many rows there are, counting those of parts that have no weight.
    fn rows(&self) -> usize;

    /// Gives every part the `basis` for the requests that follow.
    fn share(&self, basis: Vec<u8>) -> Result<()>;

    /// The parts' replies, combined in their order by [`merge`].
    fn send(&self, request: Vec<u8>) -> Result<Box<dyn AsRef<[u8]>>>;
}

#[derive(Serialize, Deserialize)]
enum RequestHeader {
    Summarize(Kernel),
    Draw(Vec<usize>),
    Sum(Sum),
}

#[derive(Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "there is one for each message")]
enum ReplyHeader {
    Nothing,
    Summary(DataSummary),
    /// With the width of its rows, if it has any.
    Candidates(Candidates, Option<usize>),
    Sum {
        loss: f64,
        rows: usize,
        present: usize,
        precision: Precision,
    },
}

/// A part of the rows on its own machine. It keeps what one sum has prepared for the next.
pub struct Chunk {
    data: Dataset<'static>,
    offset: Offset,
    kept: Mutex<Option<Kept>>,
}

/// The last basis, with the shard for it and the number of its rows.
type Kept = (Vec<u8>, Shard<'static, Backend>, usize);

impl Chunk {
    /// `before` counts the rows of earlier parts, and those of them that have weight.
    pub fn new(data: Dataset<'static>, before: (usize, usize)) -> Self {
        Self {
            data,
            offset: Offset { number: before.0, position: before.1 },
            kept: Mutex::new(None),
        }
    }

    fn reply(
        &self,
        engine: &Backend,
        request: &[u8],
        (basis, spare): (&[u8], usize),
    ) -> Result<ShardReply> {
        let request = match unpack(request)? {
            (RequestHeader::Summarize(kernel), _) => ShardRequest::Summarize(kernel),
            (RequestHeader::Draw(positions), _) => ShardRequest::Draw(positions),
            (RequestHeader::Sum(sum), tensors) => {
                let (request, mut kept) =
                    (Request { sum, functions: tensors.array("functions")? }, lock(&self.kept));
                let (_, shard, present) = match kept.take().filter(|known| known.0 == basis) {
                    Some(known) => kept.insert(known),
                    None => {
                        let (shard, present) =
                            unshare(basis)?.shard(engine, &self.data, self.offset, Some(spare))?;
                        kept.insert((basis.to_vec(), shard, present))
                    }
                };
                return Ok(ShardReply::Sum(shard.answer(engine, &request)?, *present));
            }
        };
        request.reply(engine, &self.data, self.offset)
    }
}

/// The reply of some consecutive chunks. Each may cache kernel values in `spare` bytes.
pub fn reply(
    request: &[u8],
    (basis, spare): (&[u8], usize),
    chunks: &[&Chunk],
    context: &Context,
) -> Result<Vec<u8>> {
    let (engine, mut all) = (Backend::new(context), ShardReply::Nothing);
    chunks
        .iter()
        .try_for_each(|chunk| all.merge(&engine, chunk.reply(&engine, request, (basis, spare))?))?;
    encode(&engine, all)
}

/// The reply of several parts together.
pub fn merge<'a>(replies: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<u8>> {
    let (engine, mut all) = (Backend::new(&Context::new().threads(1)), ShardReply::Nothing);
    replies.into_iter().try_for_each(|next| all.merge(&engine, decode(&engine, next)?))?;
    encode(&engine, all)
}

pub(super) fn share(cluster: &dyn Cluster, basis: &Basis) -> Result<()> {
    let (Basis { kernel, encoding, precision, centers }, mut tensors) = (basis, Writer::default());
    tensors.matrix("centers", centers);
    cluster.share(pack(&(kernel, encoding, precision, centers.columns()), tensors)?)
}

fn unshare(basis: &[u8]) -> Result<Basis> {
    let ((kernel, encoding, precision, width), tensors): (
        (Kernel, TargetEncoding, Precision, usize),
        _,
    ) = unpack(basis)?;
    Ok(Basis { kernel, encoding, precision, centers: tensors.matrix("centers", width)? })
}

pub(super) fn send(
    cluster: &dyn Cluster,
    engine: &Backend,
    request: &ShardRequest,
) -> Result<ShardReply> {
    let mut tensors = Writer::default();
    let header = match request {
        ShardRequest::Summarize(kernel) => RequestHeader::Summarize(kernel.clone()),
        ShardRequest::Draw(positions) => RequestHeader::Draw(positions.clone()),
        ShardRequest::Sum(_, Request { sum, functions }) => {
            tensors.array("functions", functions);
            RequestHeader::Sum(sum.clone())
        }
    };
    let reply = cluster.send(pack(&header, tensors)?)?;
    Ok(decode(engine, (*reply).as_ref())?.with_total_rows(cluster.rows()))
}

fn encode(engine: &Backend, reply: ShardReply) -> Result<Vec<u8>> {
    match reply {
        ShardReply::Nothing => pack(&ReplyHeader::Nothing, Writer::default()),
        ShardReply::Summary(summary) => pack(&ReplyHeader::Summary(summary), Writer::default()),
        ShardReply::Candidates(candidates) => {
            let rows = (!candidates.rows.is_empty())
                .then(|| Matrix::stack(&candidates.rows))
                .transpose()?;
            let mut tensors = Writer::default();
            rows.iter().for_each(|rows| tensors.matrix("rows", rows));
            pack(
                &ReplyHeader::Candidates(candidates, rows.as_ref().map(|rows| rows.columns())),
                tensors,
            )
        }
        ShardReply::Sum(Reply { sums, ones, loss, rows, precision }, present) => {
            if !loss.is_finite() {
                return Err(Error::overflow());
            }
            let header = ReplyHeader::Sum { loss, rows, present, precision };
            match precision {
                Precision::Single => {
                    pack_sums::<f32>(engine, &header, &engine.convert(&sums)?, &ones)
                }
                Precision::Double => pack_sums::<f64>(engine, &header, &sums, &ones),
            }
        }
    }
}

/// Sums can be large, so they are sent in the engine's column-major order, with few copies.
fn pack_sums<T: Real>(
    engine: &Backend,
    header: &ReplyHeader,
    sums: &Mat<T>,
    ones: &[f64],
) -> Result<Vec<u8>> {
    engine.read(sums, |values| {
        if !values.iter().all(|value| value.wide().is_finite()) {
            return Err(Error::overflow());
        }
        let mut tensors = Writer::default();
        tensors.floats("sums", &[sums.columns(), sums.rows()], values);
        tensors.vector("ones", ones);
        pack(header, tensors)
    })?
}

fn unpack_sums<T: Real>(engine: &Backend, tensors: &Reader) -> Result<Mat<f64>> {
    let ([columns, rows], values) = tensors.floats::<T>("sums")?;
    engine.write(rows, columns, |sums| {
        sums.iter_mut().zip(values).for_each(|(sum, value)| *sum = value.wide());
    })
}

fn decode(engine: &Backend, bytes: &[u8]) -> Result<ShardReply> {
    let (header, tensors) = unpack(bytes)?;
    Ok(match header {
        ReplyHeader::Nothing => ShardReply::Nothing,
        ReplyHeader::Summary(summary) => ShardReply::Summary(summary),
        ReplyHeader::Candidates(mut candidates, width) => {
            candidates.rows.extend(width.map(|width| tensors.matrix("rows", width)).transpose()?);
            ShardReply::Candidates(candidates)
        }
        ReplyHeader::Sum { loss, rows, present, precision } => {
            let sums = match precision {
                Precision::Single => unpack_sums::<f32>(engine, &tensors)?,
                Precision::Double => unpack_sums::<f64>(engine, &tensors)?,
            };
            let ones = tensors.vector("ones")?;
            ShardReply::Sum(Reply { sums, ones, loss, rows, precision }, present)
        }
    })
}

fn garbled(cause: impl std::fmt::Display) -> Error {
    Error::System(format!("a message between machines is garbled: {cause}"))
}

fn pack(text: &impl Serialize, tensors: Writer) -> Result<Vec<u8>> {
    let text = serde_json::to_string(text).map_err(garbled)?;
    safetensors::serialize(tensors.into_tensors(), Some([(KEY.to_owned(), text)].into()))
        .map_err(garbled)
}

fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> Result<(T, Reader<'_>)> {
    let (_, header) = safetensors::SafeTensors::read_metadata(bytes).map_err(garbled)?;
    let text = header.metadata().as_ref().and_then(|all| all.get(KEY));
    ensure!(text.is_some(), "every machine of a cluster must run the same version of Mercer");
    let tensors = Reader::new(safetensors::SafeTensors::deserialize(bytes).map_err(garbled)?);
    Ok((serde_json::from_str(text.map_or("", String::as_str)).map_err(garbled)?, tensors))
}
