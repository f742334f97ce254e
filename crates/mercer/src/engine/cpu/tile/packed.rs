//! One leaf of a kernel, with Z laid out for it.

use std::ops::Range;

use super::bits::{BitRow, Bits};
use super::panels::{Panels, RowTransform, Term};
use super::postings::{self, Postings};
use super::zero_skipping::{self, Nonzeros, ZeroSkipping};
use super::{TILE, TilePosition, expand, profile};
use crate::data::Row;
use crate::engine::cpu::Cpu;
use crate::engine::cpu::buffer::Buffer;
use crate::engine::{Real, Rows};
use crate::error::Result;
use crate::kernel::{Atom, Profile, Statistic};

/// Up to this many features, differences cost no more than ‖x‖² + ‖z‖² − 2⟨x, z⟩ and its checks.
const DIRECT_FEATURES: usize = 24;
/// Up to this many rows, direct differences cost less than testing whether they are needed.
const DIRECT_ROWS: usize = 24;

pub struct PackedLeaf<T> {
    atom: Atom,
    layout: Layout<T>,
    /// Each row's statistic against the origin, if the statistic is computed from those and a cross
    /// sum.
    self_terms: Option<Buffer<T>>,
    /// The most roundings that one term of a sum goes through.
    roundings: usize,
}

enum Layout<T> {
    Dense(RowTransform, Panels<T>),
    MostlyZero(RowTransform, ZeroSkipping<T>),
    Binary(Bits),
    Sparse(Vec<Postings<T>>),
}

/// A band's rows, ready for one leaf.
pub struct PackedBand<T> {
    /// For dense Z, the transformed rows. If zeros are skipped, it holds only the row being loaded.
    values: Buffer<T>,
    nonzeros: Nonzeros<T>,
    bit_rows: Vec<BitRow>,
    /// For sparse Z, what each row is multiplied by.
    units: Vec<f64>,
    self_terms: Vec<T>,
}

/// The multiply-adds that one entry takes in float32.
pub fn entry_cost(atom: &Atom, z: &Rows) -> f64 {
    let features = z.features() as f64;
    let statistic = if z.matrix.is_sparse() {
        let filled = z.matrix.stored().len() as f64 / z.matrix.rows().max(1) as f64;
        // Finding each feature's postings, then either scalar updates or whole vectors.
        8.0 + filled * (0.8 + (24.0 * filled / features).min(3.0))
    } else if Bits::suits(atom, z) {
        16.0 + features / 16.0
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
        Profile::RationalQuadratic { .. } | Profile::Periodic { .. } => 48.0,
    };
    statistic + profile
}

impl<T: Real> PackedLeaf<T> {
    pub fn bytes(atom: &Atom, z: &Rows) -> usize {
        let padded = z.len().next_multiple_of(if zero_skipping::is_candidate(z) {
            zero_skipping::MAX_PANEL_ROWS
        } else {
            32
        });
        let layout = match z.matrix.is_sparse() {
            true => {
                (0..z.len()).map(|i| z.row(i).values.len()).sum::<usize>()
                    * postings::BYTES_PER_ENTRY
            }
            false if Bits::suits(atom, z) => Bits::bytes(z),
            false => (padded * size_of::<T>() + 24) * z.features(),
        };
        layout + padded * size_of::<T>()
    }

    pub fn new(cpu: &Cpu, atom: &Atom, z: &Rows) -> Result<Self> {
        let mut self_terms = Buffer::zeroed(z.len().next_multiple_of(TILE))?;
        let (layout, expanded, roundings);
        if z.matrix.is_sparse() {
            layout = Layout::Sparse(Postings::pack(cpu, atom, z, &mut self_terms)?);
            expanded = !atom.statistic.is_inner_product();
            roundings = (0..z.len()).map(|i| z.row(i).values.len()).max().unwrap_or(0);
        } else if Bits::suits(atom, z) {
            layout = Layout::Binary(Bits::pack(cpu, z, &mut self_terms)?);
            expanded = !atom.statistic.is_inner_product();
            roundings = z.features();
        } else if let Some(transform) = zero_preserving_transform(atom, z) {
            let zero_skipping = ZeroSkipping::pack(cpu, &transform, z, &mut self_terms)?;
            expanded = !atom.statistic.is_inner_product();
            roundings = zero_skipping.roundings();
            layout = Layout::MostlyZero(transform, zero_skipping);
        } else {
            let (transform, term) = choose::<T>(atom, z);
            let panels = Panels::pack(cpu, &transform, term, atom, z, &mut self_terms)?;
            expanded = term == Term::Product && !atom.statistic.is_inner_product();
            roundings = panels.roundings();
            layout = Layout::Dense(transform, panels);
        }
        Ok(Self {
            atom: atom.clone(),
            layout,
            self_terms: expanded.then_some(self_terms),
            roundings,
        })
    }

    pub fn rounding(&self) -> f64 {
        let cancellation =
            if self.self_terms.is_some() { 2.0 / expand::CANCELLATION_LIMIT } else { 1.0 };
        (self.roundings + 16) as f64 * T::PRECISION.roundoff() * cancellation
    }

    pub fn loaded(&self, height: usize) -> PackedBand<T> {
        let (values, skipping) = match &self.layout {
            Layout::Dense(transform, _) => (height * transform.features(), 0),
            Layout::MostlyZero(transform, _) => (transform.features(), transform.features()),
            Layout::Binary(_) | Layout::Sparse(_) => (0, 0),
        };
        PackedBand {
            values: Buffer::scratch(values),
            nonzeros: Nonzeros::new(height, skipping),
            bit_rows: vec![
                BitRow::default();
                if let Layout::Binary(_) = self.layout { height } else { 0 }
            ],
            units: vec![1.0; height],
            self_terms: vec![T::default(); height],
        }
    }

    pub fn load(&self, loaded: &mut PackedBand<T>, x: &Rows, rows: Range<usize>) {
        for (at, row) in rows.map(|i| x.row(i)).enumerate() {
            match &self.layout {
                Layout::Dense(transform, _) => {
                    let out =
                        &mut loaded.values[at * transform.features()..][..transform.features()];
                    transform.apply(row, out);
                    if self.self_terms.is_some() {
                        loaded.self_terms[at] = T::nearest(squared_norm(out));
                    }
                }
                Layout::MostlyZero(transform, _) => {
                    transform.apply(row, &mut loaded.values);
                    loaded.nonzeros.set(at, &loaded.values);
                    loaded.self_terms[at] = T::nearest(squared_norm(&loaded.values));
                }
                Layout::Binary(bits) => {
                    loaded.bit_rows[at].set(row, bits.features());
                    loaded.self_terms[at] = T::nearest(Statistic::Dot.of(row, row, None));
                }
                Layout::Sparse(_) => {
                    let (unit, self_term) = postings::row_terms(&self.atom, row);
                    (loaded.units[at], loaded.self_terms[at]) = (unit, T::nearest(self_term));
                }
            }
        }
    }

    pub fn evaluate(&self, place: &TilePosition, loaded: &PackedBand<T>, out: &mut [[T; TILE]]) {
        match &self.layout {
            Layout::Dense(_, panels) => panels.sums(place, &loaded.values, out),
            Layout::MostlyZero(_, zero_skipping) => {
                zero_skipping.sums(place, &loaded.nonzeros, out)
            }
            Layout::Binary(bits) => bits.sums(place, &loaded.bit_rows, out),
            Layout::Sparse(tiles) => tiles[place.tile].sums(place, &self.atom, &loaded.units, out),
        }
        let out = &mut out[..place.rows.len()];
        if let Some(self_terms) = &self.self_terms {
            expand::finish(
                place,
                &self.atom,
                &loaded.self_terms,
                &self_terms.as_chunks().0[place.tile],
                out,
            );
        }
        profile::apply(place.level, self.atom.profile, out, place.columns().len());
    }
}

pub fn squared_norm<T: Real>(values: &[T]) -> f64 {
    Statistic::Dot.of(Row::dense(values), Row::dense(values), None)
}

/// A transform that leaves zeros as they are, if a sample of the dense rows is mostly zeros and
/// inner products are accurate enough.
fn zero_preserving_transform(atom: &Atom, z: &Rows) -> Option<RowTransform> {
    let centered = match atom.statistic {
        Statistic::Dot | Statistic::Cosine | Statistic::Tanimoto => false,
        Statistic::SquaredDistance => true,
        // No inner product gives these.
        Statistic::Manhattan | Statistic::Chi2 => return None,
    };
    if !zero_skipping::is_candidate(z) {
        return None;
    }
    let (sample, mut filled) = (z.evenly_spaced(64), vec![0; z.features()]);
    for i in 0..sample.len() {
        sample.row(i).for_each(|j, value| filled[j] += usize::from(value != 0.0));
    }
    if filled.iter().sum::<usize>() as f64
        > zero_skipping::MAX_DENSITY * (sample.len() * z.features()) as f64
    {
        return None;
    }
    let transform = RowTransform::new(z.features()).scaled(atom);
    if !centered {
        return Some(transform);
    }
    // A feature that is often zero has no offset that centering would remove.
    let transform = transform.centered(z).only_in(|j| 8 * filled[j] > 7 * sample.len());
    (!often_cancels(&transform, atom, z)).then_some(transform)
}

/// How to lay out dense rows, and what to sum over them.
fn choose<T: Real>(atom: &Atom, z: &Rows) -> (RowTransform, Term) {
    let scaled = || RowTransform::new(z.features()).scaled(atom);
    // Differences of the rows as given are exact to a rounding each, so length scales come after
    // them. Rows that must be narrowed first lose fewer digits about their center.
    let given = || match z.matrix.precision() > T::PRECISION {
        true => RowTransform::new(z.features()).centered(z),
        false => RowTransform::new(z.features()),
    };
    match atom.statistic {
        Statistic::Dot | Statistic::Cosine | Statistic::Tanimoto => (scaled(), Term::Product),
        Statistic::Chi2 => (scaled(), Term::Chi2),
        Statistic::Manhattan => (given(), Term::Absolute),
        Statistic::SquaredDistance => {
            if z.features() > DIRECT_FEATURES && z.len() > DIRECT_ROWS {
                let transform = scaled().centered(z);
                if !often_cancels(&transform, atom, z) {
                    return (transform, Term::Product);
                }
            }
            (given(), if atom.factors.is_some() { Term::ScaledSquare } else { Term::Square })
        }
    }
}

/// Whether so many distances would lose digits to cancellation that recomputing them one by one
/// would cost more than using direct differences throughout.
fn often_cancels(transform: &RowTransform, atom: &Atom, z: &Rows) -> bool {
    let sample = z.evenly_spaced(24);
    let mut transformed = vec![0.0; z.features()];
    let mut self_term = |i| {
        transform.apply(sample.row(i), &mut transformed);
        squared_norm(&transformed)
    };
    let self_terms: Vec<f64> = (0..sample.len()).map(&mut self_term).collect();
    let pairs = || (0..sample.len()).flat_map(|i| (0..i).map(move |j| (i, j)));
    let inaccurate = |&(i, j): &(usize, usize)| {
        atom.statistic_of(sample.row(i), sample.row(j))
            <= expand::CANCELLATION_LIMIT * (self_terms[i] + self_terms[j])
    };
    pairs().filter(inaccurate).count() * 32 >= pairs().count()
}
