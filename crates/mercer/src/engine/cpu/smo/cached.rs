//! A problem's kernel rows and working sets, where rows are cached.

use std::sync::Arc;

use super::Subproblem;
use super::block::Block;
use crate::engine::cpu::Cpu;
use crate::engine::cpu::algebra::MEMORY_COST;
use crate::engine::{Engine, Real};
use crate::error::Result;

/// From this many rows for each member of a working set, only the members that move get a whole
/// kernel row. About half of the new ones do not.
const MIN_ROWS_PER_MEMBER: usize = 6;

impl<'a, T: Real> Subproblem<'a, T> {
    /// For each segment, each member's kernel values against it. It is empty if rows are not
    /// cached.
    pub(super) fn fetch(&mut self, cpu: &Cpu, members: &[usize]) -> Result<Vec<Vec<Arc<[T]>>>> {
        let Some((operators, store)) = &self.cache.stored else { return Ok(Vec::new()) };
        members.iter().for_each(|&member| self.fetched[member] = true);
        let wanted: Vec<usize> = members.iter().map(|&member| self.positions[member]).collect();
        let against = |&segment: &usize| {
            store.fetch(&wanted, segment, |missing| {
                operators[segment].columns(cpu, &self.cache.rows.select(missing.iter().copied()))
            })
        };
        self.segments.iter().map(against).collect()
    }

    /// The members' kernel matrix. With cached rows, it is the `last` one, rewritten in the places
    /// whose members have changed.
    pub(super) fn block_of(
        &mut self,
        cpu: &Cpu,
        members: &[usize],
        last: Option<(Vec<usize>, Block<T>)>,
    ) -> Result<Block<'a, T>> {
        let cache = self.cache;
        let rows = cache.rows.select(members.iter().map(|&member| self.positions[member]));
        if cache.stored.is_none() {
            drop(last);
            return Block::lazy(cpu, &cache.formula, rows);
        }
        let (before, mut columns) =
            last.map(|(before, block)| (before, block.into_columns())).unwrap_or_default();
        let (kept, changed): (Vec<usize>, Vec<usize>) =
            (0..members.len()).partition(|&j| before.get(j) == Some(&members[j]));
        let is_long = self.positions.len() >= MIN_ROWS_PER_MEMBER * members.len();
        let (stored, direct): (Vec<usize>, Vec<usize>) =
            changed.into_iter().partition(|&j| self.fetched[members[j]] || !is_long);

        let parts = self.fetch(cpu, &Vec::from_iter(stored.iter().map(|&j| members[j])))?;
        // Each row is read in ascending order, so that the CPU can prefetch it.
        let mut order = Vec::from_iter(members.iter().copied().zip(0..));
        order.sort_unstable();
        let length = cache.segments[self.segments[0]].len();
        let (near, far) = order.split_at(order.partition_point(|&(member, _)| member < length));
        let mut new = vec![vec![T::default(); members.len()]; stored.len()];
        let cost = 8.0 * MEMORY_COST * (stored.len() * members.len()) as f64;
        cpu.workers.for_each(cost, new.iter_mut().enumerate(), |(at, column)| {
            for (parts, (side, first)) in parts.iter().zip([(near, 0), (far, length)]) {
                let (row, column) = (&parts[at][..], &mut column[..]);
                side.iter().for_each(|&(member, i)| column[i] = row[member - first]);
            }
        })?;
        if !direct.is_empty() {
            let x = rows.select(direct.iter().copied());
            let block = cpu.block(&cpu.operator::<T>(&cache.formula, rows)?, &x)?;
            new.extend((0..direct.len()).map(|at| block.column(at).to_vec()));
        }

        let places = [stored, direct].concat();
        columns.resize(members.len(), Vec::new());
        kept.iter().for_each(|&j| columns[j].resize(members.len(), T::default()));
        // The new members' rows mirror their columns.
        for group in kept.chunks(16) {
            for (&i, own) in places.iter().zip(&new) {
                group.iter().for_each(|&j| columns[j][i] = own[j]);
            }
        }
        places.into_iter().zip(new).for_each(|(j, own)| columns[j] = own);
        Ok(Block::complete(columns))
    }
}
