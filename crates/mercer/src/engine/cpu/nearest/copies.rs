//! Rows that occur many times. Only the first of each is searched, since its copies would all tie.

use std::hash::Hasher;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rustc_hash::{FxHashMap, FxHasher};

use super::heap::NEIGHBOR_BYTES;
use crate::data::Row;
use crate::engine::{Budget, Neighborhoods, Rows};
use crate::error::Result;

const MIN_ROWS: usize = 256;
/// Copies are merged if a row has about this many of them on average.
const MIN_COPIES: usize = 4;
const ROW_BYTES: f64 = 80.0;

/// For each distinct row, in order of first occurrence, the rows that equal it.
pub struct Copies(Vec<Vec<u32>>);

impl Copies {
    /// The copies, if a sample shows that they are many and they fit the budget.
    pub fn find(rows: &Rows, budget: Budget) -> Option<Self> {
        let n = rows.len();
        if n < MIN_ROWS || ROW_BYTES * n as f64 > budget.left() / 4.0 {
            return None;
        }
        // A sample of 4√n rows has 8 equal pairs for each copy that the average row has.
        let sample =
            rand::seq::index::sample(&mut Xoshiro256PlusPlus::seed_from_u64(0), n, 4 * n.isqrt());
        let sampled = Self::among(rows, sample.into_iter()).0;
        let pairs: usize = sampled.iter().map(|own| own.len() * (own.len() - 1) / 2).sum();
        (pairs >= 8 * MIN_COPIES).then(|| Self::among(rows, 0..n))
    }

    fn among(rows: &Rows, positions: impl Iterator<Item = usize>) -> Self {
        let (mut groups, mut by_hash) = (Vec::<Vec<u32>>::new(), FxHashMap::default());
        for at in positions {
            let group = *by_hash.entry(hash(rows.row(at))).or_insert(groups.len());
            match groups.get_mut(group) {
                Some(own) if are_equal(rows.row(own[0] as usize), rows.row(at)) => {
                    own.push(at as u32)
                }
                _ => groups.push(vec![at as u32]),
            }
        }
        Self(groups)
    }

    pub fn firsts(&self) -> Vec<usize> {
        self.0.iter().map(|own| own[0] as usize).collect()
    }

    /// Each query's `count` nearest rows, from as many of its nearest distinct ones.
    pub fn expand(
        &self,
        found: &Neighborhoods,
        count: usize,
        budget: Budget,
    ) -> Result<Neighborhoods> {
        let size =
            |groups: &[usize]| groups.iter().map(|&at| self.0[at].len()).sum::<usize>().min(count);
        let total: usize = found.iter().map(|(groups, _)| size(groups)).sum();
        budget.spend(NEIGHBOR_BYTES * total as f64, "listing the neighbors")?;
        let mut all = Neighborhoods {
            offsets: vec![0],
            rows: Vec::with_capacity(total),
            distances: Vec::with_capacity(total),
        };
        for (mut groups, distances) in found.iter() {
            let end = all.rows.len() + size(groups);
            for tied in distances.chunk_by(|a, b| a == b) {
                let (first, own) =
                    (all.rows.len(), groups.split_off(..tied.len()).unwrap_or_default());
                let members = own.iter().flat_map(|&at| self.0[at].iter().take(end - first));
                all.rows.extend(members.map(|&row| row as usize));
                all.rows[first..].sort();
                all.rows.truncate(end);
                all.distances.resize(all.rows.len(), tied[0]);
            }
            all.offsets.push(end);
        }
        Ok(all)
    }
}

fn hash(row: Row) -> u64 {
    let mut hasher = FxHasher::default();
    row.for_each(|column, value| {
        // Adding 0 takes the sign off a zero. Round numbers differ only in their high bits, which a
        // product would lose.
        let bits = (value + 0.0).to_bits();
        hasher.write_u64(bits ^ bits >> 37 ^ (column as u64) << 20);
    });
    hasher.finish()
}

fn are_equal(x: Row, z: Row) -> bool {
    x.columns == z.columns && x.values.to_f64() == z.values.to_f64()
}
