//! What is asked of each part of the rows, and how the parts' answers combine.

use super::drawn::Drawn;
use super::source::CHANGED;
use super::survey::{Coding, Survey};
use crate::data::{Dataset, Matrix, Precision};
use crate::engine::{Backend, Rows};
use crate::error::{Error, Result, ensure};
use crate::kernel::Kernel;
use crate::solver::nystroem::{Reply, Request, Shard};

/// Where a part's first row stands: among all the rows, and among those that have weight.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    pub number: usize,
    pub position: usize,
}

/// What all of a solver's sums have in common.
pub struct Basis {
    pub kernel: Kernel,
    pub coding: Coding,
    pub precision: Precision,
    pub centers: Matrix<'static>,
}

pub enum ShardRequest<'a> {
    Survey(Kernel),
    /// The rows at these positions, which ascend.
    Draw(Vec<usize>),
    Sum(&'a Basis, &'a Request),
}

#[allow(clippy::large_enum_variant, reason = "there is one for each batch")]
pub enum ShardReply {
    /// That of no rows.
    Nothing,
    Survey(Survey),
    Drawn(Drawn),
    /// A sum, and the rows that have weight.
    Sum(Reply<Backend>, usize),
}

impl ShardRequest<'_> {
    pub fn answer(&self, engine: &Backend, data: &Dataset, place: Place) -> Result<ShardReply> {
        match self {
            Self::Survey(kernel) => Survey::of(data, Some(kernel)).map(ShardReply::Survey),
            Self::Draw(positions) => Ok(ShardReply::Drawn(Drawn::of(data, positions, place))),
            Self::Sum(Basis { kernel, coding, precision, centers }, request) => {
                ensure!(data.rows.columns() == centers.columns(), "{CHANGED}");
                let (formula, present) = (kernel.formula(centers.columns())?, data.present());
                let all = present.len() == data.rows.rows();
                let matrix = if all { data.rows.clone() } else { data.rows.select(&present) };
                let rows = (Rows::all(&matrix), formula.admit(&matrix)?);
                let part = coding.part(data, &present, rows, place.position)?;
                let shard =
                    Shard::new(engine, &formula, part, Rows::all(centers), *precision, None)?;
                Ok(ShardReply::Sum(shard.answer(request)?, present.len()))
            }
        }
    }
}

impl ShardReply {
    /// Takes in the answer of the rows that follow.
    pub fn merge(&mut self, engine: &Backend, next: Self) -> Result<()> {
        match (self, next) {
            (_, Self::Nothing) => {}
            (all @ Self::Nothing, next) => *all = next,
            (Self::Survey(all), Self::Survey(next)) => all.merge(next)?,
            (Self::Drawn(all), Self::Drawn(next)) => all.merge(next),
            (Self::Sum(all, rows), Self::Sum(next, more)) => {
                all.add(engine, &next)?;
                *rows += more;
            }
            _ => return Err(Error::Invalid("these answers are to different questions".into())),
        }
        Ok(())
    }

    /// The answer among this many rows, some of them in parts that had no weight and were not asked.
    pub fn among(self, rows: usize) -> Self {
        match self {
            Self::Survey(survey) => Self::Survey(Survey { rows, ..survey }),
            other => other,
        }
    }

    pub fn survey(self) -> Result<Survey> {
        let Self::Survey(survey) = self else {
            return Err(Error::Invalid("there are no rows with a target and a weight".into()));
        };
        Ok(survey)
    }

    pub fn drawn(self) -> Result<Drawn> {
        let Self::Drawn(drawn) = self else { return Err(Error::Invalid(CHANGED.into())) };
        Ok(drawn)
    }
}
