//! What is asked of each part of the rows, and how the parts' replies combine.

use super::candidates::Candidates;
use super::part::{CHANGED, Offset};
use super::summary::{DataSummary, TargetEncoding};
use crate::data::{Dataset, Matrix, Precision};
use crate::engine::{Backend, Rows};
use crate::error::{Error, Result, ensure};
use crate::kernel::Kernel;
use crate::solver::nystroem::{Reply, Request, Shard};

/// What all of a solver's sums have in common.
pub struct Basis {
    pub kernel: Kernel,
    pub encoding: TargetEncoding,
    pub precision: Precision,
    pub centers: Matrix<'static>,
}

pub enum ShardRequest<'a> {
    Summarize(Kernel),
    /// The rows at these positions, which ascend.
    Draw(Vec<usize>),
    Sum(&'a Basis, &'a Request),
}

#[allow(clippy::large_enum_variant, reason = "there is one for each batch")]
pub enum ShardReply {
    /// The reply for no rows.
    Nothing,
    Summary(DataSummary),
    Candidates(Candidates),
    /// A sum, and the rows that have weight.
    Sum(Reply<Backend>, usize),
}

impl Basis {
    /// A shard of the data's rows that have weight, and their number. `spare` is as in [`Shard::new`].
    pub fn shard<'a>(
        &self,
        engine: &Backend,
        data: &Dataset<'a>,
        offset: Offset,
        spare: Option<usize>,
    ) -> Result<(Shard<'a, Backend>, usize)> {
        let Self { kernel, encoding, precision, centers } = self;
        ensure!(data.rows.columns() == centers.columns(), "{CHANGED}");
        let (formula, present) = (kernel.formula(centers.columns())?, data.present());
        let all = present.len() == data.rows.rows();
        let matrix = if all { data.rows.clone() } else { data.rows.select(&present) };
        let rows = (Rows::all(&matrix), formula.check_rows(&matrix)?);
        let part = encoding.part(data, &present, rows, offset.position)?;
        Ok((
            Shard::new(engine, &formula, part, Rows::all(centers), *precision, spare)?,
            present.len(),
        ))
    }
}

impl ShardRequest<'_> {
    pub fn reply(&self, engine: &Backend, data: &Dataset, offset: Offset) -> Result<ShardReply> {
        match self {
            Self::Summarize(kernel) => DataSummary::of(data, Some(kernel)).map(ShardReply::Summary),
            Self::Draw(positions) => {
                Ok(ShardReply::Candidates(Candidates::of(data, positions, offset)))
            }
            Self::Sum(basis, request) => {
                let (shard, present) = basis.shard(engine, data, offset, None)?;
                Ok(ShardReply::Sum(shard.answer(engine, request)?, present))
            }
        }
    }
}

impl ShardReply {
    /// Adds the reply for the rows that follow.
    pub fn merge(&mut self, engine: &Backend, next: Self) -> Result<()> {
        match (self, next) {
            (_, Self::Nothing) => {}
            (all @ Self::Nothing, next) => *all = next,
            (Self::Summary(all), Self::Summary(next)) => all.merge(next)?,
            (Self::Candidates(all), Self::Candidates(next)) => all.merge(next),
            (Self::Sum(all, rows), Self::Sum(next, more)) => {
                all.add(engine, &next)?;
                *rows += more;
            }
            _ => return Err(Error::Invalid("these replies are to different requests".into())),
        }
        Ok(())
    }

    /// Corrects the count of rows, since parts that have no weight are never asked.
    pub fn with_total_rows(self, rows: usize) -> Self {
        match self {
            Self::Summary(summary) => Self::Summary(DataSummary { rows, ..summary }),
            other => other,
        }
    }

    pub fn summary(self) -> Result<DataSummary> {
        let Self::Summary(summary) = self else {
            return Err(Error::Invalid("there are no rows with a target and a weight".into()));
        };
        Ok(summary)
    }

    pub fn candidates(self) -> Result<Candidates> {
        let Self::Candidates(candidates) = self else { return Err(Error::Invalid(CHANGED.into())) };
        Ok(candidates)
    }
}
