//! Rows drawn at random, to be the candidates for centers or to stand for a stream in memory.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::part::CHANGED;
use super::request::ShardRequest;
use super::source::{Source, Stream};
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
        let summary =
            source.send(&engine, &ShardRequest::Summarize(Kernel::linear()), batch)?.summary()?;
        let positions = positions(summary.present, rows, seed);
        let each = summary.bytes as f64 / summary.rows as f64 + summary.row_overhead();
        let count = positions.len();
        Budget::new(context)
            .spend(2.0 * each * count as f64, &format!("a sample of {count} rows"))?;
        engine.report("sampling", 0.5)?;
        let candidates =
            source.send(&engine, &ShardRequest::Draw(positions), batch)?.candidates()?;
        ensure!(candidates.numbers.len() == count, "{CHANGED}");
        candidates.into_dataset(&summary)
    }
}
