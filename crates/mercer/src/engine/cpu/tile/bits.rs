//! Dense rows of 0 and 1, packed into bits.
//!
//! Each feature of a tile is one bitmap, with a bit for each row. A row of X adds up the bitmaps of its
//! own true features with carry-save adders, which is a population count at every position at once
//! (Klarqvist, Muła and Lemire, 2021). A pair costs far less than one instruction for each such feature.

use super::{TILE, TilePosition};
use crate::data::{Row, with_slice};
use crate::engine::cpu::Cpu;
use crate::engine::cpu::algebra::MEMORY_COST;
use crate::engine::{Real, Rows};
use crate::error::Result;
use crate::kernel::{Atom, Statistic, dispatch};

const WORDS: usize = TILE / 64;
/// With fewer features or rows, floats are as fast.
const MIN_SIZE: usize = 64;
/// With more ones than this, distances lose too many digits to cancellation.
const MAX_DENSITY: f64 = 0.8;
/// The bitmaps that are added in registers.
const RUN: usize = 8;

type Bitmap = [u64; WORDS];

/// Each byte's bits, as numbers.
static DIGITS: [[f32; 8]; 256] = {
    let (mut digits, mut at) = ([[0.0; 8]; 256], 0);
    while at < 256 * 8 {
        digits[at / 8][at % 8] = ((at / 8) >> (at % 8) & 1) as f32;
        at += 1;
    }
    digits
};

pub struct Bits {
    /// For each tile, a bitmap for each feature and then an empty one.
    bitmaps: Vec<Bitmap>,
    features: usize,
}

/// One row of X, which need not be binary.
#[derive(Clone, Default)]
pub struct BitRow {
    /// The features that are 1, filled up to whole runs with the empty bitmap's number.
    ones: Vec<u32>,
    /// The features that are neither 0 nor 1.
    others: Vec<(u32, f64)>,
}

impl BitRow {
    pub fn set(&mut self, row: Row, features: usize) {
        self.ones.clear();
        self.others.clear();
        row.for_each(|j, value| match value {
            0.0 => {}
            1.0 => self.ones.push(j as u32),
            _ => self.others.push((j as u32, value)),
        });
        self.ones.resize(self.ones.len().next_multiple_of(RUN), features as u32);
    }
}

impl Bits {
    pub fn suits(atom: &Atom, z: &Rows) -> bool {
        let is_by_products = match atom.statistic {
            Statistic::Dot | Statistic::Tanimoto | Statistic::SquaredDistance => true,
            Statistic::Cosine | Statistic::Manhattan | Statistic::Chi2 => false,
        };
        let is_light = || {
            let count = |at| Statistic::Dot.of(z.row(at), z.row(at), None);
            z.evenly_spaced_positions(4).map(count).sum::<f64>()
                <= MAX_DENSITY * 4.0 * z.features() as f64
        };
        is_by_products
            && atom.factors.is_none()
            && !z.matrix.is_sparse()
            && z.features().min(z.len()) >= MIN_SIZE
            && z.matrix.is_binary()
            && is_light()
    }

    pub fn bytes(z: &Rows) -> usize {
        z.len().div_ceil(TILE) * (z.features() + 1) * size_of::<Bitmap>()
    }

    /// Packs Z, and writes each row's number of ones to `self_terms`.
    pub fn pack<T: Real>(cpu: &Cpu, z: &Rows, self_terms: &mut [T]) -> Result<Self> {
        let features = z.features();
        let mut bitmaps = vec![Bitmap::default(); z.len().div_ceil(TILE) * (features + 1)];
        let work = bitmaps.chunks_mut(features + 1).zip(self_terms.chunks_mut(TILE)).enumerate();
        let cost = MEMORY_COST * (z.len() * features) as f64;
        cpu.workers.for_each(cost, work, |(tile, (bitmaps, self_terms))| {
            let (span, mut words) = (super::span(z, tile), vec![0; features]);
            for (at, position) in span.clone().enumerate() {
                let (row, bit) = (z.row(position), at % 64);
                match row.values.as_bytes() {
                    Some((bytes, _)) => set_bits(cpu, bytes, bit, &mut words),
                    None => {
                        with_slice!(row.values, |values| set_bits(cpu, values, bit, &mut words))
                    }
                }
                self_terms[at] = T::nearest(Statistic::Dot.of(row, row, None));
                if at % 64 == 63 || at + 1 == span.len() {
                    for (bitmap, word) in bitmaps.iter_mut().zip(&mut words) {
                        bitmap[at / 64] = std::mem::take(word);
                    }
                }
            }
        })?;
        Ok(Self { bitmaps, features })
    }

    pub fn features(&self) -> usize {
        self.features
    }

    /// The inner products of the band's rows with the tile's.
    pub fn sums<T: Real>(&self, place: &TilePosition, rows: &[BitRow], out: &mut [[T; TILE]]) {
        let bitmaps = &self.bitmaps[place.tile * (self.features + 1)..][..self.features + 1];
        dispatch!(place.level, _ => {
            let mut planes = [Bitmap::default(); u32::BITS as usize + 1];
            for (row, out) in rows[..place.rows.len()].iter().zip(out) {
                let planes = &mut planes[..(row.ones.len().max(RUN).ilog2() + 1) as usize];
                count(bitmaps, &row.ones, planes);
                out.fill(T::default());
                for (power, plane) in planes.iter().enumerate() {
                    add(plane, T::nearest((1_u64 << power) as f64), out);
                }
                for &(feature, value) in &row.others {
                    add(&bitmaps[feature as usize], T::nearest(value), out);
                }
            }
        });
    }
}

/// Sets one bit of each word whose value is not 0.
fn set_bits<U: Copy + Default + PartialEq>(cpu: &Cpu, values: &[U], bit: usize, words: &mut [u64]) {
    dispatch!(cpu.level, _ => {
        for (word, &value) in words.iter_mut().zip(values) {
            *word |= u64::from(value != U::default()) << bit;
        }
    });
}

/// Counts the listed bitmaps that have each bit. Plane p gets binary digit p of every count.
#[inline(always)]
fn count(bitmaps: &[Bitmap], listed: &[u32], planes: &mut [Bitmap]) {
    planes.fill(Bitmap::default());
    let [mut ones, mut twos, mut fours] = [Bitmap::default(); 3];
    for run in listed.as_chunks::<RUN>().0 {
        macro_rules! pair {
            ($at:literal) => {
                carry(&mut ones, &bitmaps[run[$at] as usize], &bitmaps[run[$at + 1] as usize])
            };
        }
        let first = carry(&mut twos, &pair!(0), &pair!(2));
        let second = carry(&mut twos, &pair!(4), &pair!(6));
        let mut rest = carry(&mut fours, &first, &second);
        for plane in &mut planes[3..] {
            rest = carry(plane, &rest, &Bitmap::default());
        }
    }
    planes[..3].copy_from_slice(&[ones, twos, fours]);
}

/// Adds two bitmaps to a third, bit by bit, and returns the carries.
#[inline(always)]
fn carry(sum: &mut Bitmap, a: &Bitmap, b: &Bitmap) -> Bitmap {
    let mut carries = Bitmap::default();
    for at in 0..WORDS {
        let either = a[at] ^ b[at];
        carries[at] = a[at] & b[at] | either & sum[at];
        sum[at] ^= either;
    }
    carries
}

/// Adds the weight to each entry whose bit is set.
#[inline(always)]
fn add<T: Real>(bitmap: &Bitmap, weight: T, out: &mut [T; TILE]) {
    for (word, out) in
        bitmap.iter().zip(out.as_chunks_mut::<64>().0).filter(|(word, _)| **word != 0)
    {
        for (byte, out) in word.to_le_bytes().into_iter().zip(out.as_chunks_mut::<8>().0) {
            let (digits, mut sums) = (DIGITS[usize::from(byte)], *out);
            for at in 0..8 {
                sums[at] += weight * T::nearest(digits[at].into());
            }
            *out = sums;
        }
    }
}
