//! One leaf of a kernel, with Z laid out for it.

use std::ops::Range;

use super::panels::{Frame, Panels, Term};
use super::postings::{self, Postings};
use super::skips::{self, Nonzeros, Skips};
use super::{Place, TILE, expand, profile};
use crate::data::Row;
use crate::engine::cpu::Cpu;
use crate::engine::cpu::buffer::Buffer;
use crate::engine::{Real, Rows};
use crate::error::Result;
use crate::kernel::{Atom, Profile, Statistic};

/// Up to this many features, differences cost no more than ‖x‖² + ‖z‖² − 2⟨x, z⟩ and its checks.
const DIRECT_FEATURES: usize = 24;
/// Up to this many rows, differences cost less than finding out whether they are needed.
const DIRECT_ROWS: usize = 24;

pub struct Packed<T> {
    atom: Atom,
    layout: Layout<T>,
    /// Each row's statistic against the origin, where the statistic is put together from that
    /// and a sum over pairs of features.
    own: Option<Buffer<T>>,
    /// The most roundings that one term of a sum goes through.
    roundings: usize,
}

enum Layout<T> {
    Dense(Frame, Panels<T>),
    MostlyZero(Frame, Skips<T>),
    Sparse(Vec<Postings<T>>),
}

/// A band's rows, ready for one leaf.
pub struct Loaded<T> {
    /// Against dense Z, the rows in its frame. If zeros are skipped, each only passes through.
    values: Buffer<T>,
    nonzeros: Nonzeros<T>,
    /// Against sparse Z, what each row is multiplied by.
    units: Vec<f64>,
    own: Vec<T>,
}

/// The multiply-adds that one entry takes in float32.
pub fn entry_cost(atom: &Atom, z: &Rows) -> f64 {
    let features = z.features() as f64;
    let statistic = if z.matrix.is_sparse() {
        let filled = z.matrix.stored().len() as f64 / z.matrix.rows().max(1) as f64;
        // Finding each feature's postings, then either scalar updates or whole vectors.
        8.0 + filled * (0.8 + (24.0 * filled / features).min(3.0))
    } else {
        features
            * match atom.statistic {
                Statistic::Chi2 => 8.0,
                Statistic::Manhattan => 2.0,
                Statistic::SquaredDistance if z.features() <= DIRECT_FEATURES => 1.5,
                Statistic::Dot
                | Statistic::Cosine
                | Statistic::Tanimoto
                | Statistic::SquaredDistance => 1.0,
            }
    };
    let profile = match atom.profile {
        Profile::Identity => 3.0,
        Profile::Power { .. }
        | Profile::Tanh { .. }
        | Profile::Decay { .. }
        | Profile::Matern { .. } => 12.0,
    };
    statistic + profile
}

impl<T: Real> Packed<T> {
    pub fn bytes(z: &Rows) -> usize {
        let padded = z.len().next_multiple_of(if skips::may_suit(z) { skips::WIDEST } else { 32 });
        let layout = match z.matrix.is_sparse() {
            true => {
                (0..z.len()).map(|i| z.row(i).values.len()).sum::<usize>()
                    * postings::BYTES_PER_ENTRY
            }
            false => (padded * size_of::<T>() + 24) * z.features(),
        };
        layout + padded * size_of::<T>()
    }

    pub fn new(cpu: &Cpu, atom: &Atom, z: &Rows) -> Result<Self> {
        let mut own = Buffer::zeroed(z.len().next_multiple_of(TILE))?;
        let (layout, expanded, roundings);
        if z.matrix.is_sparse() {
            layout = Layout::Sparse(Postings::pack(cpu, atom, z, &mut own)?);
            expanded = !atom.statistic.is_inner_product();
            roundings = (0..z.len()).map(|i| z.row(i).values.len()).max().unwrap_or(0);
        } else if let Some(frame) = keeping_zeros(atom, z) {
            let skips = Skips::pack(cpu, &frame, z, &mut own)?;
            expanded = !atom.statistic.is_inner_product();
            roundings = skips.roundings();
            layout = Layout::MostlyZero(frame, skips);
        } else {
            let (frame, term) = choose::<T>(atom, z);
            let panels = Panels::pack(cpu, &frame, term, atom, z, &mut own)?;
            expanded = term == Term::Product && !atom.statistic.is_inner_product();
            roundings = panels.roundings();
            layout = Layout::Dense(frame, panels);
        }
        Ok(Self { atom: atom.clone(), layout, own: expanded.then_some(own), roundings })
    }

    pub fn rounding(&self) -> f64 {
        let cancellation = if self.own.is_some() { 2.0 / expand::DOUBTFUL } else { 1.0 };
        (self.roundings + 16) as f64 * T::PRECISION.roundoff() * cancellation
    }

    pub fn loaded(&self, height: usize) -> Loaded<T> {
        let (values, skipping) = match &self.layout {
            Layout::Dense(frame, _) => (height * frame.features(), 0),
            Layout::MostlyZero(frame, _) => (frame.features(), frame.features()),
            Layout::Sparse(_) => (0, 0),
        };
        Loaded {
            values: Buffer::scratch(values),
            nonzeros: Nonzeros::new(height, skipping),
            units: vec![1.0; height],
            own: vec![T::default(); height],
        }
    }

    pub fn load(&self, loaded: &mut Loaded<T>, x: &Rows, rows: Range<usize>) {
        for (at, row) in rows.map(|i| x.row(i)).enumerate() {
            match &self.layout {
                Layout::Dense(frame, _) => {
                    let out = &mut loaded.values[at * frame.features()..][..frame.features()];
                    frame.place(row, out);
                    if self.own.is_some() {
                        loaded.own[at] = T::nearest(squared_norm(out));
                    }
                }
                Layout::MostlyZero(frame, _) => {
                    frame.place(row, &mut loaded.values);
                    loaded.nonzeros.set(at, &loaded.values);
                    loaded.own[at] = T::nearest(squared_norm(&loaded.values));
                }
                Layout::Sparse(_) => {
                    let (unit, own) = postings::measure(&self.atom, row);
                    (loaded.units[at], loaded.own[at]) = (unit, T::nearest(own));
                }
            }
        }
    }

    pub fn evaluate(&self, place: &Place, loaded: &Loaded<T>, out: &mut [[T; TILE]]) {
        match &self.layout {
            Layout::Dense(_, panels) => panels.sums(place, &loaded.values, out),
            Layout::MostlyZero(_, skips) => skips.sums(place, &loaded.nonzeros, out),
            Layout::Sparse(tiles) => tiles[place.tile].sums(place, &self.atom, &loaded.units, out),
        }
        let out = &mut out[..place.rows.len()];
        if let Some(own) = &self.own {
            expand::finish(place, &self.atom, &loaded.own, &own.as_chunks().0[place.tile], out);
        }
        profile::apply(place.level, self.atom.profile, out, place.columns().len());
    }
}

pub fn squared_norm<T: Real>(values: &[T]) -> f64 {
    Statistic::Dot.of(Row::dense(values), Row::dense(values), None)
}

/// A frame in which a sample of the dense rows is mostly zeros, if inner products in it will do.
fn keeping_zeros(atom: &Atom, z: &Rows) -> Option<Frame> {
    let centered = match atom.statistic {
        Statistic::Dot | Statistic::Cosine | Statistic::Tanimoto => false,
        Statistic::SquaredDistance => true,
        // No inner product gives these.
        Statistic::Manhattan | Statistic::Chi2 => return None,
    };
    if !skips::may_suit(z) {
        return None;
    }
    let (sample, mut filled) = (z.spread(64), vec![0; z.features()]);
    for i in 0..sample.len() {
        sample.row(i).for_each(|j, value| filled[j] += usize::from(value != 0.0));
    }
    if filled.iter().sum::<usize>() as f64
        > skips::MOST_FILLED * (sample.len() * z.features()) as f64
    {
        return None;
    }
    let frame = Frame::new(z.features()).scaled(atom);
    if !centered {
        return Some(frame);
    }
    // A feature that is often zero has no offset that centering would remove.
    let frame = frame.centered(z).only_in(|j| 8 * filled[j] > 7 * sample.len());
    (!often_doubtful(&frame, atom, z)).then_some(frame)
}

/// How to lay out dense rows, and what to sum over them.
fn choose<T: Real>(atom: &Atom, z: &Rows) -> (Frame, Term) {
    let scaled = || Frame::new(z.features()).scaled(atom);
    // Differences of the rows as given are exact to a rounding each, so length scales come after
    // them. Rows that must be narrowed first lose fewer digits about their center.
    let given = || match z.matrix.precision() > T::PRECISION {
        true => Frame::new(z.features()).centered(z),
        false => Frame::new(z.features()),
    };
    match atom.statistic {
        Statistic::Dot | Statistic::Cosine | Statistic::Tanimoto => (scaled(), Term::Product),
        Statistic::Chi2 => (scaled(), Term::Chi2),
        Statistic::Manhattan => (given(), Term::Absolute),
        Statistic::SquaredDistance => {
            if z.features() > DIRECT_FEATURES && z.len() > DIRECT_ROWS {
                let frame = scaled().centered(z);
                if !often_doubtful(&frame, atom, z) {
                    return (frame, Term::Product);
                }
            }
            (given(), if atom.factors.is_some() { Term::ScaledSquare } else { Term::Square })
        }
    }
}

/// Whether so many pairs are close, for their distance from the center, that recomputing them one
/// by one would cost more than taking differences throughout.
fn often_doubtful(frame: &Frame, atom: &Atom, z: &Rows) -> bool {
    let sample = z.spread(24);
    let mut placed = vec![0.0; z.features()];
    let mut own = |i| {
        frame.place(sample.row(i), &mut placed);
        squared_norm(&placed)
    };
    let own: Vec<f64> = (0..sample.len()).map(&mut own).collect();
    let pairs = || (0..sample.len()).flat_map(|i| (0..i).map(move |j| (i, j)));
    let doubtful = |&(i, j): &(usize, usize)| {
        atom.statistic_of(sample.row(i), sample.row(j)) <= expand::DOUBTFUL * (own[i] + own[j])
    };
    pairs().filter(doubtful).count() * 32 >= pairs().count()
}
