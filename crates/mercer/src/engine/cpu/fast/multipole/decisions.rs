//! Decides how each pair of cells interacts, within a budget for the error.
//!
//! Each target cell carries a lower bound on its points' sums of |v|·k, and the error that coarser
//! levels have spent. Its error may reach `rtol`/√2 times that bound, or times a typical sum if that is
//! greater, and each level may spend a share of what is left. So the error's norm is within `rtol`
//! times that of |K|·|V|, and targets in the tails, whose sums are tiny, cost little.
//!
//! A pair's error is taken at its worst over the two cells. Those of a target's pairs are added up,
//! except that interpolants of high degree oscillate, so that their errors add as squares.

use std::cmp::Reverse;
use std::f64::consts::FRAC_1_SQRT_2;
use std::ops::Range;

use super::cells::Cell;
use super::costs::Costs;
use super::interpolant::Interpolator;
use super::offsets::Offsets;
use super::plan::{Interactions, Plan, Translation};
use crate::engine::cpu::fast::problem::Problem;
use crate::engine::cpu::fast::stationary::Position;

/// Kernel values below this are close to underflow, and have too few digits to be approximated.
const NEGLIGIBLE: f64 = 1e-290;
/// From this degree on, an interpolant's error averages to almost 0 over two cells.
const OSCILLATING_DEGREE: usize = 6;

/// Sibling target cells, and what they inherit.
pub struct Siblings {
    pub targets: Range<usize>,
    /// The source cells that have yet to be dealt with.
    pub sources: Vec<u32>,
    /// For each column, a lower bound on the sum over the other sources, and the error so far.
    pub settled: Vec<Account>,
}

#[derive(Clone, Copy, Default)]
pub struct Account {
    least_sum: f64,
    error: f64,
}

/// What was decided for one target cell.
pub struct Decision {
    pub interactions: Interactions,
    /// The source cells that are left to the next level.
    pub deferred: Vec<u32>,
    pub settled: Vec<Account>,
    pub cost: f64,
}

/// The cells of one level, and the pairs of them that have yet to be dealt with.
pub struct Frontier {
    pub widths: Position,
    pub targets: Vec<Cell>,
    pub sources: Vec<Cell>,
    pub siblings: Vec<Siblings>,
}

/// The error that one target cell may spend at this level.
pub struct Allowance {
    columns: Vec<f64>,
    /// The share of it for a pair of weight 1, if errors add up, and if they add as squares.
    shares: [f64; 2],
}

/// What the decisions of one level read.
pub struct Level<'a> {
    pub problem: &'a Problem<'a>,
    pub plan: &'a Plan,
    pub costs: &'a Costs,
    pub interpolator: &'a Interpolator,
    pub typical_sums: &'a [f64],
    pub frontier: &'a Frontier,
    pub offsets: &'a Offsets,
    /// For each source cell, the sum of |v| in each column.
    pub masses: &'a [Vec<f64>],
}

impl Allowance {
    /// The error that each kernel value of a pair may have, for each way that errors add.
    fn tolerances(&self, weight: f64, masses: &[f64]) -> [f64; 2] {
        let each = self.columns.iter().zip(masses).map(|(allowance, mass)| allowance / mass);
        let least = each.fold(f64::INFINITY, f64::min);
        self.shares.map(|share| (share * weight * least).max(NEGLIGIBLE))
    }
}

impl Level<'_> {
    pub fn allowance(&self, target: usize, siblings: &Siblings) -> Allowance {
        let cell = &self.frontier.targets[target];
        let mut least = Vec::from_iter(siblings.settled.iter().map(|own| own.least_sum));
        let (mut weights, mut squares) = (0.0, 0.0);
        for &source in &siblings.sources {
            let (_, offset) = self.offsets.between(cell, &self.frontier.sources[source as usize]);
            let masses = &self.masses[source as usize];
            least.iter_mut().zip(masses).for_each(|(sum, mass)| *sum += offset.least * mass);
            (weights, squares) = (weights + offset.weight, squares + offset.weight.powi(2));
        }
        let left = |((least, typical), settled): ((f64, &f64), &Account)| {
            (FRAC_1_SQRT_2 * self.problem.rtol * least.max(*typical) - settled.error).max(0.0)
        };
        // Large cells are few, so accuracy is cheap there, and they leave more to the finer levels.
        let share = 1.0 / (1.5 + 0.5 * (cell.len() as f64 / 64.0).log2().max(0.0));
        Allowance {
            columns: least
                .into_iter()
                .zip(self.typical_sums)
                .zip(&siblings.settled)
                .map(left)
                .collect(),
            shares: [0.5 * share / weights, share / f64::sqrt(squares)],
        }
    }

    pub fn decide(&self, target: usize, siblings: &Siblings, allowances: &[Allowance]) -> Decision {
        let Self { costs, plan, offsets, .. } = self;
        let (cell, (interactions, deferred)) = (&self.frontier.targets[target], Default::default());
        let mut decision =
            Decision { interactions, deferred, settled: siblings.settled.clone(), cost: 0.0 };
        let mut squares = vec![0.0; siblings.settled.len()];
        for &source in &siblings.sources {
            let (other, masses) =
                (&self.frontier.sources[source as usize], &self.masses[source as usize]);
            let (position, offset) = offsets.between(cell, other);
            let mut tolerances = allowances[target].tolerances(offset.weight, masses);
            if self.problem.is_symmetric() {
                // The two grids are then the same, and the mirrored pair must be treated alike.
                let mirrored =
                    allowances[source as usize].tolerances(offset.weight, &self.masses[target]);
                tolerances = [0, 1].map(|way| tolerances[way].min(mirrored[way]));
            }
            let direct = costs.of_direct(cell.len(), other.len());
            let interpolation = || {
                let errors = &offsets
                    .interpolant(position, &plan.kernel, &plan.terms, self.interpolator)?
                    .errors;
                let is_enough = |&degree: &usize| {
                    errors[degree] <= tolerances[usize::from(degree >= OSCILLATING_DEGREE)]
                };
                let degree = (0..errors.len()).find(is_enough)?;
                (costs.of_translation(degree, cell.len() + other.len()) < direct)
                    .then(|| (degree, errors[degree]))
            };
            let (added, squared) = if offset.greatest <= tolerances[0] {
                (offset.greatest, 0.0)
            } else if let Some((degree, error)) = interpolation() {
                decision.interactions.interpolated.push(Translation::new(source, position, degree));
                decision.cost += costs.of_translation(degree, 0);
                if degree >= OSCILLATING_DEGREE { (0.0, error) } else { (error, 0.0) }
            } else if direct <= costs.split || !offset.can_split {
                decision.interactions.direct.push(source);
                decision.cost += direct;
                (0.0, 0.0)
            } else {
                decision.deferred.push(source);
                continue;
            };
            for (j, (account, mass)) in decision.settled.iter_mut().zip(masses).enumerate() {
                account.least_sum += offset.least * mass;
                account.error += added * mass;
                // In units of the allowance, the squares cannot underflow.
                squares[j] += (squared * mass
                    / allowances[target].columns[j].max(f64::MIN_POSITIVE))
                .min(1.0)
                .powi(2);
            }
        }
        for ((account, squares), unit) in
            decision.settled.iter_mut().zip(squares).zip(&allowances[target].columns)
        {
            account.error += unit * f64::sqrt(squares);
        }
        let Interactions { interpolated, direct } = &mut decision.interactions;
        interpolated.sort_by_key(|own| Reverse(own.degree()));
        interpolated.shrink_to_fit();
        direct.shrink_to_fit();
        decision
    }
}
