//! Working set selection, and the test for shrinking.

use rustc_hash::FxHashSet;

use crate::engine::Variable;

/// The least size of a working set where kernel rows are stored, and where they are recomputed.
pub const STORED_SET: usize = 512;
pub const FUSED_SET: usize = 768;

/// For each group, the greatest slope of a variable that can rise and the least of one that can
/// fall. At the optimum the first is no greater than the second.
#[derive(Clone, Copy)]
pub struct SlopeRanges([(f64, f64); 2]);

/// The variables, with Kβ for each row.
#[derive(Clone, Copy)]
pub struct SmoState<'a> {
    pub variables: &'a [Variable],
    pub fitted: &'a [f64],
}

impl SlopeRanges {
    /// The KKT gap.
    pub fn gap(self) -> f64 {
        self.0.iter().map(|(top, bottom)| top - bottom).fold(0.0, f64::max)
    }

    /// A slope near those that matter in a group.
    pub fn center(self, group: usize) -> f64 {
        Some((self.0[group].0 + self.0[group].1) / 2.0)
            .filter(|center| center.is_finite())
            .unwrap_or(0.0)
    }
}

impl SmoState<'_> {
    #[inline]
    pub fn slope(self, index: usize) -> f64 {
        self.variables[index].target - self.fitted[self.variables[index].row]
    }

    pub fn extremes(self, among: &[usize]) -> SlopeRanges {
        let mut extremes = [(f64::NEG_INFINITY, f64::INFINITY); 2];
        for &index in among {
            let (variable, slope) = (&self.variables[index], self.slope(index));
            let (top, bottom) = &mut extremes[variable.group];
            *top = if variable.can_rise() & (slope > *top) { slope } else { *top };
            *bottom = if variable.can_fall() & (slope < *bottom) { slope } else { *bottom };
        }
        SlopeRanges(extremes)
    }

    /// The gap of the worst pair in which a variable rises, and of that in which it falls.
    #[inline]
    fn violations(self, index: usize, extremes: SlopeRanges) -> [f64; 2] {
        let (variable, slope) = (&self.variables[index], self.slope(index));
        let (top, bottom) = extremes.0[variable.group];
        [
            if variable.can_rise() { slope - bottom } else { f64::NEG_INFINITY },
            if variable.can_fall() { top - slope } else { f64::NEG_INFINITY },
        ]
    }

    /// Whether a variable is at a bound, and so far from violating the KKT conditions that it can
    /// be set aside.
    pub fn can_shrink(self, index: usize, extremes: SlopeRanges) -> bool {
        self.is_clear(index, extremes, 0.25 * extremes.gap())
    }

    /// Whether a variable's slope could change by `slack` and still violate nothing.
    pub fn is_clear(self, index: usize, extremes: SlopeRanges, slack: f64) -> bool {
        self.violations(index, extremes).iter().all(|&violation| violation < -slack)
    }

    /// The next working set: the `fresh` worst violators on the sides of the groups, and then the
    /// newest of the last set, free variables first. Without those, rounds would undo each other.
    pub fn working_set(
        self,
        active: &[usize],
        extremes: SlopeRanges,
        last: &[usize],
        (size, fresh): (usize, usize),
    ) -> Vec<usize> {
        let mut sides: [Vec<(f64, usize)>; 4] = Default::default();
        for &index in active {
            for (side, violation) in self.violations(index, extremes).into_iter().enumerate() {
                if violation > 0.0 {
                    sides[2 * self.variables[index].group + side].push((violation, index));
                }
            }
        }
        let worse = |a: &(f64, usize), b: &(f64, usize)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
        for side in &mut sides {
            if side.len() > size {
                side.select_nth_unstable_by(size, worse);
                side.truncate(size);
            }
            side.sort_unstable_by(worse);
        }
        let worst = (0..size)
            .flat_map(|rank| sides.iter().filter_map(move |side| side.get(rank)))
            .map(|&(_, index)| index);
        let is_free =
            |&index: &usize| self.variables[index].can_rise() && self.variables[index].can_fall();
        let kept = last
            .iter()
            .copied()
            .filter(is_free)
            .chain(last.iter().copied().filter(|&index| !self.can_shrink(index, extremes)));

        let (mut chosen, mut taken) = (Vec::with_capacity(size), vec![false; self.variables.len()]);
        let mut take = |candidates: &mut dyn Iterator<Item = usize>, until: usize| {
            let missing = until - chosen.len();
            chosen.extend(
                candidates
                    .filter(|&index| !std::mem::replace(&mut taken[index], true))
                    .take(missing),
            );
        };
        take(&mut { worst }, fresh);
        take(&mut { kept }, size);
        chosen
    }
}

/// A working set in an order that leaves its variables where they were in the `last` one, so that
/// most of its kernel matrix need not move.
pub fn arranged(set: &[usize], last: &[usize]) -> Vec<usize> {
    let mut new = FxHashSet::from_iter(set);
    let kept = Vec::from_iter((0..set.len()).map(|at| last.get(at).filter(|own| new.remove(own))));
    let mut new = set.iter().filter(|own| new.contains(own));
    kept.into_iter().filter_map(|own| own.or_else(|| new.next())).copied().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_arranged_set_has_the_same_variables_and_keeps_their_places() {
        assert_eq!(arranged(&[4, 1, 7], &[]), [4, 1, 7]);
        assert_eq!(arranged(&[9, 3, 8, 1], &[1, 2, 3, 4]), [1, 9, 3, 8]);
        assert_eq!(arranged(&[5, 2, 6, 1], &[1, 2]), [1, 2, 5, 6]);
        // A place past the end of a smaller set is lost, so its variable counts as new.
        assert_eq!(arranged(&[4, 2], &[1, 2, 3, 4]), [4, 2]);
    }
}
