//! Batches for rows with times, in which only the later rows are scored.
//!
//! Each batch cuts the rows at a random time. Two thirds of it come from before the cut, and one
//! third from the period after it. That third is left out as one group, so it is predicted from the
//! earlier rows alone.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;

use super::loss::squared_distances;
use super::{BatchRows, NEIGHBORHOODS, Setting, TrainingRows};
use crate::data::TimeOrder;
use crate::engine::{Engine, Rows};
use crate::error::Result;

/// The share of the rows that lie before a cut.
const EARLIER: std::ops::Range<f64> = 0.4..0.8;
/// The share of the rows in the period after a cut, which is about as far as validation looks ahead.
const HORIZON: f64 = 0.25;

impl TrainingRows<'_> {
    /// The rows of `count` batches, or `None` if all times are equal.
    pub(super) fn draw_forward<E: Engine>(
        &self,
        engine: &E,
        (setting, order): (&Setting, &TimeOrder),
        local: bool,
        count: usize,
        random: &mut Xoshiro256PlusPlus,
    ) -> Result<Option<Vec<BatchRows>>> {
        let n = self.rows.rows();
        let mapped = local.then(|| setting.map(self.rows.clone())).transpose()?;
        let sizes = [self.batch - self.batch / 3, self.batch / 3];
        let mut periods = Vec::new();
        for _ in 0..count {
            let Some(cut) = order.cut_near(random.random_range(EARLIER)) else { return Ok(None) };
            let end = n.min(cut + (HORIZON * n as f64).ceil() as usize);
            periods.push([&order.rows()[..cut], &order.rows()[cut..end]]);
        }
        let joined = |[earlier, later]: [Vec<usize>; 2]| BatchRows {
            first_scored: Some(earlier.len()),
            rows: [earlier, later].concat(),
        };
        let Some(mapped) = mapped.filter(|_| n > self.batch) else {
            let draw = |period: [&[usize]; 2]| {
                [0, 1].map(|side| period[side].sample(random, sizes[side]).copied().collect())
            };
            return Ok(Some(periods.into_iter().map(draw).map(joined).collect()));
        };

        let (rows, mut centers) = (Rows::all(&mapped), Vec::new());
        for [_, later] in &periods {
            centers.extend((0..NEIGHBORHOODS).map(|_| later[random.random_range(0..later.len())]));
        }
        let distances = squared_distances(engine, &rows.select(centers), &rows)?;
        let gather = |(batch, period): (usize, [&[usize]; 2])| {
            [0, 1].map(|side| {
                let (mut left, mut taken) = (period[side].to_vec(), Vec::new());
                for center in batch * NEIGHBORHOODS..(batch + 1) * NEIGHBORHOODS {
                    let size = sizes[side].div_ceil(NEIGHBORHOODS).min(left.len());
                    let distance = &distances[center];
                    if size < left.len() {
                        left.select_nth_unstable_by(size, |&a, &b| {
                            distance[a].total_cmp(&distance[b]).then(b.cmp(&a))
                        });
                    }
                    taken.extend(left.drain(..size));
                }
                taken.sort_unstable();
                taken
            })
        };
        Ok(Some(periods.into_iter().enumerate().map(gather).map(joined).collect()))
    }
}
