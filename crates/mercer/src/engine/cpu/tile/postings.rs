//! Sparse rows: each tile of Z indexed by feature, so that a pair costs only the features it
//! shares.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::{TILE, TilePosition};
use crate::data::Row;
use crate::engine::cpu::Cpu;
use crate::engine::{Real, Rows};
use crate::error::Result;
use crate::kernel::{Atom, Statistic, dispatch, inverse_norm};

/// A feature that is nonzero in this many of a tile's rows is stored densely, and summed with SIMD
/// instructions.
const COMMON: usize = TILE / 6;
/// The most bytes that one stored value of Z can take, either as its feature's only value or in a
/// dense run that is barely full enough.
pub const BYTES_PER_ENTRY: usize = 48;

pub struct Postings<T> {
    runs: FxHashMap<u32, Run>,
    /// For each rare feature, the rows of the tile that have it, and their values.
    rare: Vec<(u16, T)>,
    /// For each common feature, every row's value.
    common: Vec<[T; TILE]>,
}

#[derive(Clone, Copy)]
enum Run {
    Rare { start: u32, len: u16 },
    Common(u32),
}

/// What a row is multiplied by, and its statistic against the origin.
pub fn row_terms(atom: &Atom, row: Row) -> (f64, f64) {
    let factors = atom.factors.as_deref();
    let origin = Row { columns: Some(&[]), ..Row::dense::<f64>(&[]) };
    match atom.statistic {
        Statistic::Dot => (1.0, 0.0),
        Statistic::Cosine => (inverse_norm(row, factors), 0.0),
        Statistic::Tanimoto => (1.0, Statistic::SquaredDistance.of(row, origin, factors)),
        Statistic::SquaredDistance | Statistic::Manhattan | Statistic::Chi2 => {
            (1.0, atom.statistic.of(row, origin, factors))
        }
    }
}

/// Visits a row's values that are not zero, after length scales and normalizing.
#[inline(always)]
fn for_each_entry<T: Real>(atom: &Atom, row: Row, unit: f64, mut visit: impl FnMut(u32, T)) {
    let factors = atom.factors.as_deref().unwrap_or_default();
    row.for_each(
        #[inline(always)]
        |j, value| {
            if value != 0.0 {
                visit(j as u32, T::nearest(value * factors.get(j).unwrap_or(&1.0) * unit));
            }
        },
    );
}

impl<T: Real> Postings<T> {
    /// Indexes every tile of Z, and writes each row's statistic against the origin to `self_terms`.
    pub fn pack(cpu: &Cpu, atom: &Atom, z: &Rows, self_terms: &mut [T]) -> Result<Vec<Self>> {
        let tiles: Vec<OnceLock<Self>> = self_terms.chunks(TILE).map(|_| OnceLock::new()).collect();
        let cost =
            1e3 * z.matrix.stored().len() as f64 * z.len() as f64 / z.matrix.rows().max(1) as f64;
        cpu.workers.for_each(
            cost,
            self_terms.chunks_mut(TILE).enumerate(),
            |(tile, self_terms)| {
                let mut entries = Vec::new();
                for (at, position) in super::span(z, tile).enumerate() {
                    let (unit, statistic) = row_terms(atom, z.row(position));
                    self_terms[at] = T::nearest(statistic);
                    for_each_entry(atom, z.row(position), unit, |j, value| {
                        entries.push((j, at as u16, value))
                    });
                }
                tiles[tile].get_or_init(|| Self::index(entries));
            },
        )?;
        Ok(tiles.into_iter().filter_map(OnceLock::into_inner).collect())
    }

    fn index(mut entries: Vec<(u32, u16, T)>) -> Self {
        entries.sort_unstable_by_key(|&(feature, row, _)| (feature, row));
        let (mut rare, mut common) = (Vec::new(), Vec::new());
        let store = |run: &[(u32, u16, T)]| {
            if run.len() < COMMON {
                let start = rare.len() as u32;
                rare.extend(run.iter().map(|&(_, row, value)| (row, value)));
                return (run[0].0, Run::Rare { start, len: run.len() as u16 });
            }
            let mut values = [T::default(); TILE];
            run.iter().for_each(|&(_, row, value)| values[usize::from(row)] = value);
            common.push(values);
            (run[0].0, Run::Common(common.len() as u32 - 1))
        };
        let runs = entries.chunk_by(|a, b| a.0 == b.0).map(store).collect();
        rare.shrink_to_fit();
        common.shrink_to_fit();
        Self { runs, rare, common }
    }

    /// For each pair, the sum c over shared features for which the distance is s(x) + s(z) − 2c,
    /// where s is a row's self term. For statistics that are not distances, it is the inner
    /// product.
    pub fn sums(&self, place: &TilePosition, atom: &Atom, units: &[f64], out: &mut [[T; TILE]]) {
        let zero = T::default();
        let (min, max) =
            (|a: T, b: T| if a < b { a } else { b }, |a: T, b: T| if a > b { a } else { b });
        dispatch!(place.level, _ => match atom.statistic {
            Statistic::Manhattan => self.accumulate(place, atom, units, out, |x, z| {
                max(max(min(x, z), -max(x, z)), zero)
            }),
            Statistic::Chi2 => self.accumulate(place, atom, units, out, |x, z| {
                (x + x) * (z / max(x + z, T::TINY))
            }),
            Statistic::Dot
            | Statistic::Cosine
            | Statistic::Tanimoto
            | Statistic::SquaredDistance => {
                self.accumulate(place, atom, units, out, |x, z| x * z)
            }
        });
    }

    #[inline(always)]
    fn accumulate(
        &self,
        place: &TilePosition,
        atom: &Atom,
        units: &[f64],
        out: &mut [[T; TILE]],
        shared: impl Fn(T, T) -> T,
    ) {
        for ((i, out), &unit) in place.rows.clone().zip(out).zip(units) {
            out.fill(T::default());
            for_each_entry(
                atom,
                place.x.row(i),
                unit,
                #[inline(always)]
                |feature, x: T| match self.runs.get(&feature) {
                    None => {}
                    Some(&Run::Rare { start, len }) => {
                        for &(row, z) in &self.rare[start as usize..][..len.into()] {
                            out[usize::from(row)] += shared(x, z);
                        }
                    }
                    Some(&Run::Common(at)) => {
                        for (sum, &z) in out.iter_mut().zip(&self.common[at as usize]) {
                            *sum += shared(x, z);
                        }
                    }
                },
            );
        }
    }
}
