//! Fits with centers, whose rows may be in memory, in a [`Stream`] or on a cluster.
//!
//! The rows are summarized, candidates for the centers are drawn by their positions, and the solver
//! asks for sums. None of that depends on how the rows are cut into parts, so all three give the
//! same centers, and the same model to the tolerance.

mod candidates;
pub mod cluster;
mod part;
mod request;
mod sample;
mod source;
mod summary;

pub use self::source::{Source, Stream};
pub use self::summary::TargetSummary;

use self::candidates::Candidates;
use self::request::{Basis, ShardReply, ShardRequest};
use self::summary::{DataSummary, TargetEncoding};
use super::training::Training;
use crate::context::Context;
use crate::data::{Dataset, Precision};
use crate::engine::{Backend, Budget, Engine};
use crate::error::{Error, Result, ensure};
use crate::kernel::Kernel;
use crate::model::fitted::{Method, Model, Predictor, Terms};
use crate::model::params::SolverOptions;
use crate::solver::FitReport;
use crate::solver::nystroem::{self, CANDIDATES, Problem, Reply, Request, Settings, Shard, Shards};

/// A summary of the rows, and the candidates for centers among them.
pub struct ShardedFit<'a> {
    source: Source<'a>,
    pub summary: DataSummary,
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
pub struct CenterSolution {
    pub terms: Terms,
    pub report: FitReport,
}

impl<'a> ShardedFit<'a> {
    pub fn open(
        source: Source<'a>,
        kernel: &Kernel,
        (centers, intercept): (Option<usize>, bool),
        SolverOptions { tolerance, max_iterations, seed }: SolverOptions,
        context: &Context,
    ) -> Result<Self> {
        let centers = centers.ok_or_else(|| {
            Error::Invalid("rows that are not in memory need a number of centers".into())
        })?;
        let settings = Settings { centers, intercept, tolerance, max_iterations, seed };
        let (engine, budget) = (Backend::new(context), Budget::new(context));
        // A batch is held a few times over: as it is read, as the next is, and as targets.
        let room = (context.memory_bytes() / 8).min(1 << 28) as usize;
        let summary = match source {
            Source::Memory(data) => DataSummary::of(data, None)?,
            Source::Stream(_) | Source::Cluster(_) => {
                ensure!(*kernel != Kernel::precomputed(), "a precomputed kernel must be in memory");
                engine.report("reading", 0.0)?;
                source
                    .send(&engine, &ShardRequest::Summarize(kernel.clone()), room / 16)?
                    .summary()?
            }
        };

        let wanted = settings.centers.saturating_mul(CANDIDATES);
        let positions = sample::positions(summary.present, wanted, settings.seed);
        let count = positions.len();

        let (features, beside) =
            (summary.bytes as f64 / summary.rows as f64, summary.row_overhead());
        let held = budget.hold(3.0 * count as f64 * (features + beside));
        let batch = (room as f64 * features / (3.0 * features + beside)) as usize;
        let (data, training, candidates, numbers, budget);
        if let Source::Memory(whole) = source {
            (data, training) = (whole.clone(), Training::new(kernel, whole, context)?);
            numbers = positions.iter().map(|&position| training.numbers[position]).collect();
            let copied = if summary.present < summary.rows { summary.bytes } else { 0 };
            budget = held.hold(copied as f64 + summary.rows as f64 * beside);
            candidates = positions;
        } else {
            budget = held.spend(room as f64, &format!("drawing {} centers", settings.centers))?;
            let drawn: Candidates =
                source.send(&engine, &ShardRequest::Draw(positions), batch)?.candidates()?;
            ensure!(drawn.numbers.len() == count, "{}", part::CHANGED);
            (data, numbers) = drawn.into_dataset(&summary)?;
            let kernel = kernel.resolve_by(summary.features, &summary.entries)?;
            (training, candidates) =
                (Training::new(&kernel, &data, context)?, (0..count).collect());
        }
        ensure!(!training.formula.is_indefinite(), "centers need a Mercer kernel");
        Ok(Self { source, summary, settings, data, training, candidates, numbers, batch, budget })
    }

    /// Runs a solver on the rows, with their targets encoded.
    pub fn solve(
        &self,
        encoding: TargetEncoding,
        solver: impl FnOnce(
            &Backend,
            &Problem,
            &mut dyn Shards<Backend>,
            Budget,
        ) -> Result<nystroem::Solution>,
    ) -> Result<CenterSolution> {
        let Self { training, candidates, .. } = self;
        let weights = |all: &Vec<f64>| candidates.iter().map(|&position| all[position]).collect();
        let problem = Problem {
            formula: &training.formula,
            range: training.range,
            candidates: training.rows.select(candidates.iter().copied()),
            weights: training.weights.as_ref().map(weights),
            rows: self.summary.present,
            settings: self.settings,
        };
        let mut shards = PreparedShards { sharded: self, encoding, state: State::Unprepared };
        let nystroem::Solution { centers, functions, report } =
            solver(&training.engine, &problem, &mut shards, self.budget)?;
        let mut order = Vec::from_iter(0..centers.len());
        order.sort_by_key(|&at| centers[at]);
        let support = order.iter().map(|&at| centers[at]).collect();
        let intercepts = functions[centers.len()].to_vec();
        Ok(CenterSolution {
            terms: Terms::new(support, functions.select(&order), intercepts),
            report,
        })
    }

    /// The memory in which rows that are in memory keep their scores under this many machines. A row is
    /// in the machines of its own class alone.
    pub fn kept_score_bytes(&self, machines: usize) -> f64 {
        let share = match (&self.summary.targets, self.source) {
            (_, Source::Stream(_) | Source::Cluster(_)) => 0.0,
            (TargetSummary::Labels(classes, _), Source::Memory(_)) => 2.0 / classes.count() as f64,
            (TargetSummary::Values(_), Source::Memory(_)) => 1.0,
        };
        40.0 * self.summary.present as f64 * share * machines.min(nystroem::GROUP) as f64
    }

    /// The model of what was found. `spreads` gives each output's typical size.
    pub fn model(&self, found: CenterSolution, method: Method, spreads: &[f64]) -> Result<Model> {
        let CenterSolution { mut terms, report } = found;
        let numbers = terms.support.iter().map(|&center| self.numbers[center]).collect();
        terms.support.iter_mut().for_each(|center| *center = self.candidates[*center]);
        let expansion = self.training.expansion(terms, spreads)?;
        let mut model = Model::of_expansion(method, expansion, &self.data, report);
        if let Predictor::Expansion(_, expansion) = &mut model.predictor {
            expansion.renumber(numbers);
        }
        model.training_rows = self.summary.rows;
        Ok(model)
    }
}

/// The rows, behind the interface that a solver uses.
struct PreparedShards<'a> {
    sharded: &'a ShardedFit<'a>,
    encoding: TargetEncoding,
    state: State<'a>,
}

#[allow(clippy::large_enum_variant, reason = "there is one for each fit")]
enum State<'a> {
    Unprepared,
    InMemory(Shard<'a, Backend>),
    Remote(Basis),
}

impl Shards<Backend> for PreparedShards<'_> {
    fn prepare(&mut self, centers: &[usize], precision: Precision, spare: usize) -> Result<()> {
        let ShardedFit { source, training, candidates, data, .. } = self.sharded;
        let positions = Vec::from_iter(centers.iter().map(|&center| candidates[center]));
        let (engine, formula) = (&training.engine, &training.formula);
        self.state = State::Unprepared;
        self.state = if let Source::Memory(_) = source {
            let rows = (training.rows.clone(), training.range);
            let part = self.encoding.part(data, &training.numbers, rows, 0)?;
            let centers = training.rows.select(positions);
            State::InMemory(engine.stage("computing the kernel matrix", || {
                Shard::new(engine, formula, part, centers, precision, Some(spare))
            })?)
        } else {
            let (kernel, encoding) = (training.kernel.clone(), self.encoding.clone());
            let basis =
                Basis { kernel, encoding, precision, centers: data.rows.select(&positions) };
            source.share(&basis)?;
            State::Remote(basis)
        };
        Ok(())
    }

    fn reduce(&self, request: &Request) -> Result<Reply<Backend>> {
        let ShardedFit { source, training, batch, summary, .. } = self.sharded;
        match &self.state {
            State::Unprepared => unreachable!("solvers choose their centers first"),
            State::InMemory(shard) => shard.answer(&training.engine, request),
            State::Remote(basis) => {
                match source.send(&training.engine, &ShardRequest::Sum(basis, request), *batch)? {
                    ShardReply::Sum(reply, present) if present == summary.present => Ok(reply),
                    _ => Err(Error::Invalid(part::CHANGED.into())),
                }
            }
        }
    }
}
