//! SMO on a working set, with SIMD instructions.
//!
//! Each step takes the variable i with the greatest slope among those that can rise, and the j
//! whose fall with it lowers the objective most: the greatest (vᵢ − vⱼ)²/ηᵢⱼ, where v = t − Kβ and
//! ηᵢⱼ = Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ.

use fearless_simd::prelude::*;

use super::block::Block;
use crate::engine::cpu::Cpu;
use crate::engine::{Real, Variable, WorkingSet};
use crate::error::Result;
use crate::kernel::dispatch;

/// The kernel matrix's size is a multiple of this, which is a whole vector of any instruction set.
pub const PADDING: usize = 16;

/// Terms that are added to each slope to mask the variables that cannot move. They are 0 for those
/// that can.
struct Barriers<T> {
    /// −∞ unless it is in the group and can rise.
    rise: Vec<T>,
    /// +∞ unless it is in the group and can fall.
    fall: Vec<T>,
}

impl<T: Real> Barriers<T> {
    fn closed(size: usize) -> Self {
        Self {
            rise: vec![T::nearest(f64::NEG_INFINITY); size],
            fall: vec![T::nearest(f64::INFINITY); size],
        }
    }

    #[inline(always)]
    fn set(&mut self, at: usize, variable: &Variable) {
        self.rise[at] = T::nearest(if variable.can_rise() { 0.0 } else { f64::NEG_INFINITY });
        self.fall[at] = T::nearest(if variable.can_fall() { 0.0 } else { f64::INFINITY });
    }
}

/// Updates the set's values, and returns the number of steps.
pub fn solve<T: Real>(cpu: &Cpu, block: &mut Block<T>, set: &mut WorkingSet) -> Result<usize> {
    dispatch!(cpu.level, simd => solve_with(simd, cpu, block, set))
}

#[inline(always)]
fn solve_with<S: Simd, T: Real>(
    simd: S,
    cpu: &Cpu,
    block: &mut Block<T>,
    set: &mut WorkingSet,
) -> Result<usize> {
    let (size, variables) = (block.diagonal.len(), &mut set.variables);
    let mut slopes: Vec<T> = set.slopes.iter().map(|&slope| T::nearest(slope)).collect();
    slopes.resize(size, T::default());
    let groups = 1 + variables.iter().map(|variable| variable.group).max().unwrap_or(0);
    let mut barriers: Vec<Barriers<T>> = (0..groups).map(|_| Barriers::closed(size)).collect();
    variables
        .iter()
        .enumerate()
        .for_each(|(at, variable)| barriers[variable.group].set(at, variable));

    // The last step, which the next sweep applies to the slopes on its way.
    let mut last = (0, 0, 0.0);
    block.fetch(cpu, 0)?;
    for steps in 0..set.steps {
        let (mut i, mut gap, mut group) = (0, 0.0, 0);
        for (number, barriers) in barriers.iter().enumerate() {
            let moved = (
                block.column(last.0),
                block.column(last.1),
                T::nearest(if number == 0 { last.2 } else { 0.0 }),
            );
            let (top, group_gap) = sweep(simd, &mut slopes, moved, barriers);
            if group_gap > gap {
                (i, gap, group) = (top, group_gap, number);
            }
        }
        if gap <= set.gap {
            return Ok(steps);
        }
        block.fetch(cpu, i)?;
        let diagonal = &block.diagonal;
        let j = select_second(simd, &slopes, i, diagonal, block.column(i), &barriers[group].fall);
        let (own, cross) = (diagonal[i].wide() + diagonal[j].wide(), block.column(i)[j].wide());
        let curvature =
            (own - 2.0 * cross).max(own.abs() * T::PRECISION.roundoff()).max(f64::MIN_POSITIVE);
        let (rise, fall) =
            (variables[i].upper - variables[i].value, variables[j].value - variables[j].lower);
        let step = ((slopes[i] - slopes[j]).wide() / curvature).min(rise).min(fall);
        if step <= 0.0 {
            return Ok(steps);
        }
        block.fetch(cpu, j)?;
        // A variable that reaches its bound must land on it exactly.
        variables[i].value = if step == rise {
            variables[i].upper
        } else {
            (variables[i].value + step).min(variables[i].upper)
        };
        variables[j].value = if step == fall {
            variables[j].lower
        } else {
            (variables[j].value - step).max(variables[j].lower)
        };
        barriers[group].set(i, &variables[i]);
        barriers[group].set(j, &variables[j]);
        last = (i, j, step);
    }
    Ok(set.steps)
}

/// The position of the greatest value seen, lane by lane. Ties go to the first.
struct Greatest<S: Simd, T: Real> {
    values: T::Native<S>,
    positions: T::Native<S>,
    next: T::Native<S>,
}

impl<S: Simd, T: Real> Greatest<S, T> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        let next = T::Native::<S>::from_fn(simd, |lane| T::nearest(lane as f64));
        Self { values: SimdBase::splat(simd, T::nearest(f64::NEG_INFINITY)), positions: next, next }
    }

    #[inline(always)]
    fn see(&mut self, values: T::Native<S>) {
        self.positions = values.simd_gt(self.values).select(self.next, self.positions);
        self.values = values.max(self.values);
        self.next += T::nearest(T::Native::<S>::LEN as f64);
    }

    #[inline(always)]
    fn finish(self) -> (usize, T) {
        let top = self.values.reduce_max();
        (
            self.values.simd_eq(top).select(self.positions, self.next).reduce_min().wide() as usize,
            top,
        )
    }
}

/// Applies a step to the slopes. Returns the variable with the greatest slope among those that can
/// rise, and the KKT gap.
#[inline(always)]
fn sweep<S: Simd, T: Real>(
    simd: S,
    slopes: &mut [T],
    (up, down, step): (&[T], &[T], T),
    barriers: &Barriers<T>,
) -> (usize, f64) {
    let lanes = T::Native::<S>::LEN;
    let (mut greatest, mut least) =
        (Greatest::<S, T>::new(simd), T::Native::<S>::splat(simd, T::nearest(f64::INFINITY)));
    let rows = up.chunks_exact(lanes).zip(down.chunks_exact(lanes));
    let bars = barriers.rise.chunks_exact(lanes).zip(barriers.fall.chunks_exact(lanes));
    for ((slot, (up, down)), (rise, fall)) in slopes.chunks_exact_mut(lanes).zip(rows).zip(bars) {
        let difference =
            T::Native::<S>::from_slice(simd, down) - T::Native::<S>::from_slice(simd, up);
        let slope = difference.mul_add(step, T::Native::<S>::from_slice(simd, slot));
        slope.store_slice(slot);
        greatest.see(slope + T::Native::<S>::from_slice(simd, rise));
        least = least.min(slope + T::Native::<S>::from_slice(simd, fall));
    }
    let (position, top) = greatest.finish();
    (position, top.wide() - least.reduce_min().wide())
}

/// The variable whose fall, together with the rise of `i`, lowers the objective most.
#[inline(always)]
fn select_second<S: Simd, T: Real>(
    simd: S,
    slopes: &[T],
    i: usize,
    diagonal: &[T],
    row: &[T],
    fall: &[T],
) -> usize {
    let (lanes, mut greatest) = (T::Native::<S>::LEN, Greatest::<S, T>::new(simd));
    let (top, flat) = (T::Native::<S>::splat(simd, slopes[i]), T::nearest(T::PRECISION.roundoff()));
    let kernel = diagonal.chunks_exact(lanes).zip(row.chunks_exact(lanes));
    for ((slope, fall), (own, cross)) in
        slopes.chunks_exact(lanes).zip(fall.chunks_exact(lanes)).zip(kernel)
    {
        let violation = top
            - (T::Native::<S>::from_slice(simd, slope) + T::Native::<S>::from_slice(simd, fall));
        let own = T::Native::<S>::from_slice(simd, own) + diagonal[i];
        let curvature = T::Native::<S>::from_slice(simd, cross).mul_add(T::nearest(-2.0), own);
        // The sign is kept, so a variable that cannot fall, or forms no violating pair, is never
        // chosen.
        greatest.see(violation * violation.abs() / curvature.max(own.abs().mul_add(flat, T::TINY)));
    }
    greatest.finish().0
}
