//! A least-recently-used cache of parts of kernel rows. Its contents affect only speed, never a
//! result.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use crate::engine::cpu::workers::lock;
use crate::error::Result;

/// What the table and the allocator add to each part.
const OVERHEAD: usize = 128;

pub struct RowStore<T> {
    limit: usize,
    state: Mutex<State<T>>,
}

/// Some kernel values, and when they were last used.
type Part<T> = (Arc<[T]>, u64);

struct State<T> {
    /// By row and segment.
    parts: FxHashMap<(usize, usize), Part<T>>,
    bytes: usize,
    clock: u64,
}

impl<T> RowStore<T> {
    pub fn new(limit: usize) -> Self {
        Self { limit, state: Mutex::new(State { parts: FxHashMap::default(), bytes: 0, clock: 0 }) }
    }

    /// Each row's values against a segment. `compute` gives those that are missing, in one batch
    /// and with no lock held.
    pub fn fetch(
        &self,
        rows: &[usize],
        segment: usize,
        compute: impl FnOnce(&[usize]) -> Result<Vec<Arc<[T]>>>,
    ) -> Result<Vec<Arc<[T]>>> {
        let found: Vec<Option<Arc<[T]>>> = {
            let State { parts, clock, .. } = &mut *lock(&self.state);
            *clock += 1;
            let touch = |(values, used): &mut Part<T>| {
                *used = *clock;
                Arc::clone(values)
            };
            rows.iter().map(|&row| parts.get_mut(&(row, segment)).map(touch)).collect()
        };
        let mut missing: Vec<usize> = rows
            .iter()
            .zip(&found)
            .filter(|(_, found)| found.is_none())
            .map(|(&row, _)| row)
            .collect();
        missing.sort_unstable();
        missing.dedup();
        let computed = compute(&missing)?;

        let state = &mut *lock(&self.state);
        for (&row, values) in missing.iter().zip(&computed) {
            state.remove((row, segment));
            state.bytes += size_of_val(&**values) + OVERHEAD;
            state.parts.insert((row, segment), (Arc::clone(values), state.clock));
        }
        if state.bytes > self.limit {
            state.shrink_to(self.limit / 8 * 7);
        }
        let fresh = |row| Arc::clone(&computed[missing.partition_point(|&other| other < row)]);
        Ok(found
            .into_iter()
            .zip(rows)
            .map(|(found, &row)| found.unwrap_or_else(|| fresh(row)))
            .collect())
    }

    pub fn forget(&self, rows: Range<usize>, segment: usize) {
        let state = &mut *lock(&self.state);
        rows.for_each(|row| state.remove((row, segment)));
    }
}

impl<T> State<T> {
    fn remove(&mut self, key: (usize, usize)) {
        if let Some((values, _)) = self.parts.remove(&key) {
            self.bytes -= size_of_val(&*values) + OVERHEAD;
        }
    }

    /// Drops the least recently used parts.
    fn shrink_to(&mut self, bytes: usize) {
        let mut by_age: Vec<_> = self.parts.iter().map(|(&key, &(_, used))| (used, key)).collect();
        by_age.sort_unstable();
        for (_, key) in by_age {
            if self.bytes <= bytes {
                break;
            }
            self.remove(key);
        }
    }
}
