//! Questions and answers as bytes, for rows on other machines.
//!
//! This serves `mercer.dask`, and is no part of the public interface: both ends must run the same
//! version. A message is a safetensors file, with its JSON under one key.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::drawn::Drawn;
use super::question::{Basis, Place, ShardReply, ShardRequest};
use super::survey::{Coding, Survey};
use crate::context::Context;
use crate::data::{Array, Dataset, Precision};
use crate::engine::{Algebra, Backend};
use crate::error::{Error, Result, ensure};
use crate::kernel::Kernel;
use crate::model::file::{Reader, Writer};
use crate::solver::nystroem::{Reply, Request, Sum};

const KEY: &str = concat!("mercer ", env!("CARGO_PKG_VERSION"));

/// Parts of the rows that can each run [`answer`].
pub trait Cluster {
    /// How many rows there are, counting those of parts that have no weight.
    fn rows(&self) -> usize;

    /// Gives every part the `basis` for the questions that follow.
    fn share(&self, basis: Vec<u8>) -> Result<()>;

    /// The parts' answers, combined in their order by [`merge`].
    fn ask(&self, question: Vec<u8>) -> Result<Vec<u8>>;
}

#[derive(Serialize, Deserialize)]
enum Asked {
    Survey(Kernel),
    Draw(Vec<usize>),
    Sum(Sum),
}

#[derive(Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "there is one for each message")]
enum Told {
    Nothing,
    Survey(Survey),
    /// With the width of its rows, if it has any.
    Drawn(Drawn, Option<usize>),
    Sum {
        loss: f64,
        rows: usize,
        present: usize,
    },
}

/// One part's answer. `before` counts the rows of earlier parts, and those of them that have weight.
pub fn answer(
    question: &[u8],
    basis: &[u8],
    data: &Dataset,
    before: (usize, usize),
    context: &Context,
) -> Result<Vec<u8>> {
    let (engine, place) = (Backend::new(context), Place { number: before.0, position: before.1 });
    let answer = match unpack(question)? {
        (Asked::Survey(kernel), _) => ShardRequest::Survey(kernel).answer(&engine, data, place),
        (Asked::Draw(positions), _) => ShardRequest::Draw(positions).answer(&engine, data, place),
        (Asked::Sum(sum), tensors) => {
            let request = Request { sum, functions: tensors.array("functions")? };
            let ((kernel, coding, precision, width), tensors): (
                (Kernel, Coding, Precision, usize),
                _,
            ) = unpack(basis)?;
            let basis =
                Basis { kernel, coding, precision, centers: tensors.matrix("centers", width)? };
            ShardRequest::Sum(&basis, &request).answer(&engine, data, place)
        }
    };
    encode(&engine, answer?)
}

/// The answer of several parts together.
pub fn merge<'a>(answers: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<u8>> {
    let (engine, mut all) = (Backend::new(&Context::new().threads(1)), ShardReply::Nothing);
    answers.into_iter().try_for_each(|next| all.merge(&engine, decode(&engine, next)?))?;
    encode(&engine, all)
}

pub(super) fn share(cluster: &dyn Cluster, basis: &Basis) -> Result<()> {
    let (Basis { kernel, coding, precision, centers }, mut tensors) = (basis, Writer::default());
    tensors.matrix("centers", centers);
    cluster.share(pack(&(kernel, coding, precision, centers.columns()), tensors)?)
}

pub(super) fn ask(
    cluster: &dyn Cluster,
    engine: &Backend,
    question: &ShardRequest,
) -> Result<ShardReply> {
    let mut tensors = Writer::default();
    let asked = match question {
        ShardRequest::Survey(kernel) => Asked::Survey(kernel.clone()),
        ShardRequest::Draw(positions) => Asked::Draw(positions.clone()),
        ShardRequest::Sum(_, Request { sum, functions }) => {
            tensors.array("functions", functions);
            Asked::Sum(sum.clone())
        }
    };
    Ok(decode(engine, &cluster.ask(pack(&asked, tensors)?)?)?.among(cluster.rows()))
}

fn encode(engine: &Backend, answer: ShardReply) -> Result<Vec<u8>> {
    match answer {
        ShardReply::Nothing => pack(&Told::Nothing, Writer::default()),
        ShardReply::Survey(survey) => pack(&Told::Survey(survey), Writer::default()),
        ShardReply::Drawn(drawn) => {
            let rows =
                (!drawn.rows.is_empty()).then(|| crate::Matrix::stack(&drawn.rows)).transpose()?;
            let mut tensors = Writer::default();
            rows.iter().for_each(|rows| tensors.matrix("rows", rows));
            pack(&Told::Drawn(drawn, rows.as_ref().map(|rows| rows.columns())), tensors)
        }
        ShardReply::Sum(Reply { sums, ones, loss, rows }, present) => {
            let (sums, mut tensors): (Array, _) = (engine.download(&sums)?, Writer::default());
            if !(sums.is_finite() && loss.is_finite()) {
                return Err(Error::overflow());
            }
            tensors.array("sums", &sums);
            tensors.vector("ones", &ones);
            pack(&Told::Sum { loss, rows, present }, tensors)
        }
    }
}

fn decode(engine: &Backend, bytes: &[u8]) -> Result<ShardReply> {
    let (told, tensors) = unpack(bytes)?;
    Ok(match told {
        Told::Nothing => ShardReply::Nothing,
        Told::Survey(survey) => ShardReply::Survey(survey),
        Told::Drawn(mut drawn, width) => {
            drawn.rows.extend(width.map(|width| tensors.matrix("rows", width)).transpose()?);
            ShardReply::Drawn(drawn)
        }
        Told::Sum { loss, rows, present } => {
            let (sums, ones) = (engine.upload(&tensors.array("sums")?)?, tensors.vector("ones")?);
            ShardReply::Sum(Reply { sums, ones, loss, rows }, present)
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
