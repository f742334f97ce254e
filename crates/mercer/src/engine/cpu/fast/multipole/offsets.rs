//! The distinct offsets between the paired cells of one level. The kernel is stationary and even, so
//! all the pairs with one offset, up to signs, share their bounds and their interpolant.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::cells::Cell;
use super::costs::Costs;
use super::interpolant::{Interpolant, Interpolator};
use super::plan::Translation;
use super::polynomial::Terms;
use crate::engine::cpu::fast::stationary::{Position, Stationary};

/// The bits of a key that each feature's offset takes.
const BITS: usize = 21;
/// Cells that are this many widths apart are not split, so that their children's keys would fit.
const FARTHEST: f64 = (1 << (BITS - 2)) as f64;
/// Cells are not split below this width, whose inverse and whose powers stay in range.
const NARROWEST: f64 = 1e-200;

/// For each offset's key, the number of pairs of points at that offset.
pub type Tally = FxHashMap<u64, u64>;

pub struct Offsets {
    widths: Position,
    inverse_widths: Position,
    positions: FxHashMap<u64, usize>,
    all: Vec<Offset>,
}

pub struct Offset {
    /// Bounds on the kernel between two such cells.
    pub least: f64,
    pub greatest: f64,
    /// The pair's share of its target's error. Near pairs, where accuracy is expensive, get more.
    pub weight: f64,
    pub can_split: bool,
    in_widths: Position,
    /// It is fitted when it is first needed, unless it would cost more than it could save.
    interpolant: Option<OnceLock<Interpolant>>,
}

impl Offsets {
    /// Counts the pairs between each target cell and its listed sources.
    pub fn tally<'a>(
        lists: impl Iterator<Item = (&'a Cell, &'a [u32])>,
        sources: &[Cell],
        widths: Position,
    ) -> Tally {
        let (mut tally, inverse_widths) = (Tally::default(), widths.map(f64::recip));
        for (cell, list) in lists {
            for source in list.iter().map(|&at| &sources[at as usize]) {
                let pairs = cell.len() as u64 * source.len() as u64;
                *tally.entry(key(cell, source, inverse_widths)).or_default() += pairs;
            }
        }
        tally
    }

    pub fn new(kernel: &Stationary, widths: Position, tallies: Vec<Tally>, costs: &Costs) -> Self {
        let mut total = Tally::default();
        tallies
            .into_iter()
            .flatten()
            .for_each(|(key, pairs)| *total.entry(key).or_default() += pairs);
        let mut total = Vec::from_iter(total);
        total.sort_unstable();
        let offset = |(at, &(key, pairs)): (usize, &(u64, u64))| {
            let in_widths: Position =
                std::array::from_fn(|j| (key >> (BITS * j) & ((1 << BITS) - 1)) as f64);
            let moved = |by: f64| std::array::from_fn(|j| (in_widths[j] + by).max(0.0) * widths[j]);
            let greatest = kernel.at(moved(-1.0));
            let pays = greatest > 0.0 && costs.entry * pairs as f64 > costs.fit;
            Offset {
                least: kernel.at(moved(1.0)),
                greatest,
                weight: in_widths
                    .iter()
                    .map(|own| own * own)
                    .sum::<f64>()
                    .clamp(4.0, 36.0)
                    .powi(-2),
                can_split: in_widths.iter().all(|&own| own < FARTHEST)
                    && widths.iter().all(|&width| width > NARROWEST),
                in_widths,
                interpolant: (pays && at < Translation::MAX_INTERPOLANTS).then(OnceLock::new),
            }
        };
        Self {
            widths,
            inverse_widths: widths.map(f64::recip),
            positions: total.iter().map(|own| own.0).zip(0..).collect(),
            all: total.iter().enumerate().map(offset).collect(),
        }
    }

    /// The time and the memory that the offsets take, if every interpolant turns out to be needed.
    pub fn greatest_needs(&self, costs: &Costs) -> (f64, f64) {
        let count = self.all.iter().filter(|offset| offset.interpolant.is_some()).count() as f64;
        (count * costs.fit, count * costs.fit_bytes + 2.0 * size_of_val(&self.all[..]) as f64)
    }

    /// The offset between two paired cells, and its position.
    pub fn between(&self, target: &Cell, source: &Cell) -> (usize, &Offset) {
        let position = self.positions[&key(target, source, self.inverse_widths)];
        (position, &self.all[position])
    }

    pub fn interpolant(
        &self,
        position: usize,
        kernel: &Stationary,
        terms: &Terms,
        interpolator: &Interpolator,
    ) -> Option<&Interpolant> {
        let Offset { in_widths, interpolant, .. } = &self.all[position];
        let fit = || interpolator.fit(kernel, terms, *in_widths, self.widths);
        Some(interpolant.as_ref()?.get_or_init(fit))
    }

    pub fn into_interpolants(self) -> Vec<Option<Interpolant>> {
        self.all.into_iter().map(|offset| offset.interpolant?.into_inner()).collect()
    }
}

fn key(target: &Cell, source: &Cell, inverse_widths: Position) -> u64 {
    let [x, y, z] = target.offset_from(source, inverse_widths).map(|own| own.abs() as u32 as u64);
    x | y << BITS | z << (2 * BITS)
}
