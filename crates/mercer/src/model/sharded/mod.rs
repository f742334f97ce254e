//! Fits with centers, whose rows may be in memory, in a [`Stream`] or on a cluster.
//!
//! The rows are surveyed, candidates for the centers are drawn by their positions, and the solver
//! asks for sums. None of that depends on how the rows are cut into parts, so all three give the
//! same centers, and the same model to the tolerance.

pub mod cluster;
mod drawn;
mod question;
mod sample;
mod source;
mod survey;

pub use self::source::Stream;

pub(super) use self::source::Source;
pub(super) use self::survey::{Coding, Survey, Targets};

use self::drawn::Drawn;
use self::question::{Basis, ShardReply, ShardRequest};
use super::expansion::Terms;
use super::fitted::{Body, Model};
use super::method::Method;
use super::training::Training;
use crate::context::Context;
use crate::data::{Dataset, Precision};
use crate::engine::{Backend, Budget, Engine};
use crate::error::{Result, ensure};
use crate::kernel::Kernel;
use crate::solver::FitReport;
use crate::solver::nystroem::{self, CANDIDATES, Problem, Reply, Request, Settings, Shard, Shards};

/// Surveyed rows, and the candidates among them.
pub(super) struct Sharded<'a> {
    source: Source<'a>,
    pub survey: Survey,
    settings: Settings,
    /// All the rows if they are in memory, and otherwise the candidates.
    data: Dataset<'a>,
    pub training: Training<'a>,
    /// The candidates' positions among those, and their numbers among all the rows.
    candidates: Vec<usize>,
    numbers: Vec<usize>,
    /// The size of a stream's batches.
    batch: usize,
    budget: Budget,
}

/// Centers, as positions among the candidates in ascending order, with their coefficients.
pub(super) struct Found {
    pub terms: Terms,
    pub report: FitReport,
}

/// The number of centers, without which rows must be in memory.
pub(super) fn require_centers(centers: Option<usize>) -> Result<usize> {
    ensure!(centers.is_some(), "rows that are not in memory need a number of centers");
    ensure!(centers != Some(0), "there must be at least one center");
    Ok(centers.unwrap_or_default())
}

impl<'a> Sharded<'a> {
    pub fn open(
        source: Source<'a>,
        kernel: &Kernel,
        settings: Settings,
        context: &Context,
    ) -> Result<Self> {
        let (engine, budget) = (Backend::new(context), Budget::new(context));
        // A batch is held a few times over: as it is read, as the next is, and as targets.
        let room = (context.memory_bytes() / 8).min(1 << 28) as usize;
        let survey = match source {
            Source::Memory(data) => Survey::of(data, None)?,
            _ => {
                ensure!(*kernel != Kernel::precomputed(), "a precomputed kernel must be in memory");
                engine.report("reading", 0.0)?;
                source.ask(&engine, &ShardRequest::Survey(kernel.clone()), room / 16)?.survey()?
            }
        };

        let wanted = settings.centers.saturating_mul(CANDIDATES);
        let positions = sample::positions(survey.present, wanted, settings.seed);
        let count = positions.len();

        let (features, beside) = (survey.bytes as f64 / survey.rows as f64, survey.row_overhead());
        let held = budget.hold(3.0 * count as f64 * (features + beside));
        let batch = (room as f64 * features / (3.0 * features + beside)) as usize;
        let (data, training, candidates, numbers, budget);
        if let Source::Memory(whole) = source {
            (data, training) = (whole.clone(), Training::new(kernel, whole, context)?);
            numbers = positions.iter().map(|&position| training.numbers[position]).collect();
            let copied = if survey.present < survey.rows { survey.bytes } else { 0 };
            budget = held.hold(copied as f64 + survey.rows as f64 * beside);
            candidates = positions;
        } else {
            budget = held.spend(room as f64, &format!("drawing {} centers", settings.centers))?;
            let drawn: Drawn =
                source.ask(&engine, &ShardRequest::Draw(positions), batch)?.drawn()?;
            ensure!(drawn.numbers.len() == count, "{}", source::CHANGED);
            (data, numbers) = drawn.into_dataset(&survey)?;
            let kernel = kernel.resolve_by(survey.features, &survey.entries)?;
            (training, candidates) =
                (Training::new(&kernel, &data, context)?, (0..count).collect());
        }
        ensure!(!training.formula.is_indefinite(), "centers need a Mercer kernel");
        Ok(Self { source, survey, settings, data, training, candidates, numbers, batch, budget })
    }

    /// Runs a solver on the rows, with their targets coded.
    pub fn solve(
        &self,
        coding: Coding,
        solver: impl FnOnce(
            &Backend,
            &Problem,
            &mut dyn Shards<Backend>,
            Budget,
        ) -> Result<nystroem::Solution>,
    ) -> Result<Found> {
        let Self { training, candidates, .. } = self;
        let weights = |all: &Vec<f64>| candidates.iter().map(|&position| all[position]).collect();
        let problem = Problem {
            formula: &training.formula,
            range: training.range,
            candidates: training.rows.select(candidates.iter().copied()),
            weights: training.weights.as_ref().map(weights),
            rows: self.survey.present,
            settings: self.settings,
        };
        let mut shards = Prepared { sharded: self, coding, state: State::Unprepared };
        let nystroem::Solution { centers, functions, report } =
            solver(&training.engine, &problem, &mut shards, self.budget)?;
        let mut order = Vec::from_iter(0..centers.len());
        order.sort_by_key(|&at| centers[at]);
        let support = order.iter().map(|&at| centers[at]).collect();
        let intercepts = functions[centers.len()].to_vec();
        Ok(Found { terms: Terms::new(support, functions.select(&order), intercepts), report })
    }

    /// The model of what was found. `spreads` gives each output's typical size.
    pub fn model(&self, found: Found, method: Method, spreads: &[f64]) -> Result<Model> {
        let Found { mut terms, report } = found;
        let numbers = terms.support.iter().map(|&center| self.numbers[center]).collect();
        terms.support.iter_mut().for_each(|center| *center = self.candidates[*center]);
        let expansion = self.training.expansion(terms, spreads)?;
        let mut model = Model::new(Body::Expansion(method, expansion), &self.data, report);
        if let Body::Expansion(_, expansion) = &mut model.body {
            expansion.renumber(numbers);
        }
        model.training_rows = self.survey.rows;
        Ok(model)
    }
}

/// The rows as a solver meets them.
struct Prepared<'a> {
    sharded: &'a Sharded<'a>,
    coding: Coding,
    state: State<'a>,
}

#[allow(clippy::large_enum_variant, reason = "there is one for each fit")]
enum State<'a> {
    Unprepared,
    Here(Shard<'a, Backend>),
    Away(Basis),
}

impl Shards<Backend> for Prepared<'_> {
    fn prepare(&mut self, centers: &[usize], precision: Precision, spare: usize) -> Result<()> {
        let Sharded { source, training, candidates, data, .. } = self.sharded;
        let positions = Vec::from_iter(centers.iter().map(|&center| candidates[center]));
        let (engine, formula) = (&training.engine, &training.formula);
        self.state = State::Unprepared;
        self.state = if let Source::Memory(_) = source {
            let rows = (training.rows.clone(), training.range);
            let part = self.coding.part(data, &training.numbers, rows, 0)?;
            let centers = training.rows.select(positions);
            State::Here(engine.stage("computing the kernel matrix", || {
                Shard::new(engine, formula, part, centers, precision, Some(spare))
            })?)
        } else {
            let (kernel, coding) = (training.kernel.clone(), self.coding.clone());
            let basis = Basis { kernel, coding, precision, centers: data.rows.select(&positions) };
            source.share(&basis)?;
            State::Away(basis)
        };
        Ok(())
    }

    fn reduce(&self, request: &Request) -> Result<Reply<Backend>> {
        let Sharded { source, training, batch, survey, .. } = self.sharded;
        match &self.state {
            State::Unprepared => unreachable!("solvers choose their centers first"),
            State::Here(shard) => shard.answer(request),
            State::Away(basis) => {
                match source.ask(&training.engine, &ShardRequest::Sum(basis, request), *batch)? {
                    ShardReply::Sum(reply, present) if present == survey.present => Ok(reply),
                    _ => Err(crate::Error::Invalid(source::CHANGED.into())),
                }
            }
        }
    }
}
