//! Rows drawn at random, to be the candidates for centers or to stand for a stream in memory.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::question::ShardRequest;
use super::source::{CHANGED, Source, Stream};
use crate::context::Context;
use crate::data::Dataset;
use crate::engine::{Backend, Budget, Engine};
use crate::error::{Result, ensure};
use crate::kernel::Kernel;

/// The ascending positions of `count` out of so many rows, or of all if they are fewer.
pub fn positions(rows: usize, count: usize, seed: u64) -> Vec<usize> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut positions = rand::seq::index::sample(&mut random, rows, count.min(rows)).into_vec();
    positions.sort_unstable();
    positions
}

impl Dataset<'static> {
    /// Up to `rows` of the stream's rows that have weight, all equally likely, and their ascending
    /// numbers there. The result has every class and the stream's preparation. It takes two passes.
    pub(crate) fn sample(
        stream: &dyn Stream,
        rows: usize,
        seed: u64,
        context: &Context,
    ) -> Result<(Self, Vec<usize>)> {
        ensure!(rows > 0, "a sample needs at least one row");
        let (source, engine) = (Source::Stream(stream), Backend::new(context));
        let batch = (context.memory_bytes() / 128).min(1 << 24) as usize;
        engine.report("sampling", 0.0)?;
        let survey =
            source.ask(&engine, &ShardRequest::Survey(Kernel::linear()), batch)?.survey()?;
        let positions = positions(survey.present, rows, seed);
        let each = survey.bytes as f64 / survey.rows as f64 + survey.row_overhead();
        let count = positions.len();
        Budget::new(context)
            .spend(2.0 * each * count as f64, &format!("a sample of {count} rows"))?;
        engine.report("sampling", 0.5)?;
        let drawn = source.ask(&engine, &ShardRequest::Draw(positions), batch)?.drawn()?;
        ensure!(drawn.numbers.len() == count, "{CHANGED}");
        drawn.into_dataset(&survey)
    }
}
