//! Direct sums that skip the pairs of tiles that cannot matter, for any number of features.
//!
//! The rows are sorted into compact tiles, each within a ball. The triangle inequality then bounds
//! the kernel between any two tiles, from above and from below.

use super::problem::Problem;
use crate::data::Row;
use crate::engine::cpu::Cpu;
use crate::engine::cpu::apply::rectangular;
use crate::engine::cpu::dense::Dense;
use crate::engine::cpu::operator::Operator;
use crate::engine::cpu::tile::{TILE, TileSource};
use crate::engine::{Real, Rows, Shaped};
use crate::error::Result;
use crate::kernel::{Atom, Formula, Statistic, Tree};

/// Below this depth, the tree halves its nodes by count, which bounds its depth.
const UNBALANCED_DEPTH: usize = 48;
/// Evaluating one feature of one pair without vectors, in float32 multiply-adds.
const SCALAR: f64 = 12.0;
/// Packing one feature of one row of Z.
const PACKING: f64 = 40.0;

pub struct Plan {
    /// Each tile of X, with the tiles of Z that it needs.
    targets: Vec<(Vec<usize>, Vec<u32>)>,
    sources: Vec<Vec<usize>>,
    /// The time of one product, in float32 multiply-adds.
    pub cost: f64,
    pub bytes: f64,
}

/// Some rows, their mean, and their greatest distance from it under each leaf of the kernel.
struct Ball {
    rows: Vec<usize>,
    center: Vec<f64>,
    radii: Vec<f64>,
}

/// The plan, unless it would take more than the problem's time or memory.
pub fn build<T: Real>(cpu: &Cpu, problem: &Problem) -> Result<Option<Plan>> {
    let (x, z, atoms) = (problem.x, problem.z, problem.tree.leaves());
    let (rows, features) = ((x.len() + z.len()) as f64, z.features() as f64);
    let scalar = atoms.len() as f64 * (SCALAR * features + 200.0);
    let sorting = 4.0 * scalar * rows * (rows / TILE as f64).log2().max(1.0);
    // Each thread packs the rows that one tile needs, which can be all of them.
    let bytes = 40.0 * rows
        + 2.0
            * (TileSource::<T>::bytes(problem.formula, z) + 24 * z.len() * problem.columns) as f64;
    if !problem.is_affordable(sorting, problem.time / 2.0, bytes) || !is_mostly_negligible(problem)
    {
        return Ok(None);
    }
    let sides =
        cpu.workers.map_parallel(2, 2, sorting, |side| tiles(cpu, problem, [x, z][side]))?;
    let Ok([targets, sources]) = <[_; 2]>::try_from(sides) else { unreachable!("there are two") };
    let pairs = (targets.len() * sources.len()) as f64;
    if !problem.is_affordable(sorting + 2.0 * scalar * pairs, 0.0, bytes) {
        return Ok(None);
    }

    let masses =
        Vec::from_iter(sources.iter().map(|ball| problem.masses(ball.rows.iter().copied())));
    let needed = |at: usize| Ok(needed_tiles(problem, &targets[at], &sources, &masses));
    let lists =
        cpu.workers.map_parallel(targets.len(), usize::MAX, 2.0 * scalar * pairs, needed)?;
    let entry = TileSource::<T>::entry_cost(problem.formula, z) + 2.0 * problem.columns as f64;
    let mut plan = Plan { targets: Vec::new(), sources: Vec::new(), cost: 0.0, bytes };
    for (ball, list) in targets.into_iter().zip(lists) {
        let width: usize = list.iter().map(|&at| sources[at as usize].rows.len()).sum();
        let packing = PACKING * features * atoms.len() as f64;
        plan.cost += width as f64 * (entry * ball.rows.len() as f64 + packing);
        plan.bytes += size_of_val(&list[..]) as f64;
        plan.targets.push((ball.rows, list));
    }
    plan.sources.extend(sources.into_iter().map(|ball| ball.rows));
    // What planning has cost is spent either way.
    Ok(problem.is_affordable(0.0, plan.cost, plan.bytes).then_some(plan))
}

impl Plan {
    pub fn apply<T: Real>(
        &self,
        cpu: &Cpu,
        formula: &Formula,
        (x, z): (&Rows, &Rows),
        v: &Dense<f64>,
    ) -> Result<Dense<f64>> {
        let part = |at: usize| {
            let (rows, tiles) = &self.targets[at];
            let sources = tiles.iter().flat_map(|&tile| &self.sources[tile as usize]);
            let sources = Vec::from_iter(sources.copied());
            if sources.is_empty() {
                return Dense::zeros(rows.len(), v.columns());
            }
            let v = Dense::from_fn(sources.len(), v.columns(), |i, j| v.column(j)[sources[i]])?;
            let k = Operator::<T>::new(cpu, formula, z.select(sources))?;
            rectangular(cpu, &k, &x.select(rows.iter().copied()), &v)
        };
        let parts = cpu.workers.map_parallel(self.targets.len(), usize::MAX, self.cost, part)?;
        let mut out = Dense::zeros(x.len(), v.columns())?;
        for (j, column) in out.columns_mut().enumerate() {
            for ((rows, _), part) in self.targets.iter().zip(&parts) {
                rows.iter().zip(part.column(j)).for_each(|(&row, &sum)| column[row] = sum);
            }
        }
        Ok(out)
    }
}

/// Whether most of a small sample of K is negligible. Otherwise sorting the rows cannot pay.
fn is_mostly_negligible(problem: &Problem) -> bool {
    let (x, z) = (problem.x.evenly_spaced(29), problem.z.evenly_spaced(67));
    let negligible = problem.rtol * problem.tree.evaluate(&|_| 1.0);
    let pairs = (0..x.len()).flat_map(|i| (0..z.len()).map(move |j| (i, j)));
    let count = pairs.filter(|&(i, j)| problem.tree.value(x.row(i), z.row(j)) < negligible).count();
    2 * count > x.len() * z.len()
}

/// The tiles of Z to sum over, after leaving out the smallest for as long as the tolerance allows.
fn needed_tiles(problem: &Problem, ball: &Ball, sources: &[Ball], masses: &[Vec<f64>]) -> Vec<u32> {
    let mut allowances = vec![0.0; problem.bounded_columns()];
    let mut bounds = Vec::with_capacity(sources.len());
    for (at, (other, masses)) in sources.iter().zip(masses).enumerate() {
        let (least, greatest) = ball.bounds(other, problem.tree);
        allowances
            .iter_mut()
            .zip(masses)
            .for_each(|(sum, mass)| *sum += problem.rtol * least * mass);
        bounds.push((greatest, at));
    }
    bounds.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut needed = Vec::new();
    for (mut greatest, at) in bounds {
        let is_allowed = |value: f64| {
            allowances.iter().zip(&masses[at]).all(|(left, mass)| value * mass <= *left)
        };
        let other = &sources[at];
        if !is_allowed(greatest)
            && is_allowed(problem.tree.value(Row::dense(&ball.center), Row::dense(&other.center)))
        {
            greatest = greatest.min(ball.bound_by_gap(other, problem));
        }
        if is_allowed(greatest) {
            allowances
                .iter_mut()
                .zip(&masses[at])
                .for_each(|(left, mass)| *left -= greatest * mass);
        } else {
            needed.push(at as u32);
        }
    }
    needed.sort_unstable();
    needed
}

/// Sorts the rows into tiles. A node is cut halfway between two of its rows that are far apart,
/// which tends to pass between clusters and not through them.
fn tiles(cpu: &Cpu, problem: &Problem, rows: &Rows) -> Result<Vec<Ball>> {
    let (tree, atoms) = (problem.tree, problem.tree.leaves());
    let (mut pending, mut balls) = (vec![(Vec::from_iter(0..rows.len()), 0)], Vec::new());
    while let Some((node, depth)) = pending.pop() {
        cpu.workers.check_cancelled()?;
        let from = |origin: usize| {
            let distance = |&row: &usize| atoms[0].statistic_of(rows.row(origin), rows.row(row));
            Vec::from_iter(node.iter().map(distance))
        };
        let farthest = |all: &[f64]| (0..all.len()).max_by(|&a, &b| all[a].total_cmp(&all[b]));
        let first = node[farthest(&from(node[0])).unwrap_or(0)];
        let from_first = from(first);
        let at = farthest(&from_first).unwrap_or(0);
        let (second, length) = (node[at], from_first[at]);
        // For squared distances, each row's side is its position along the line, from −1 to 1.
        let sides = from_first.iter().zip(from(second)).map(|(a, b)| (a - b) / length);
        let mut sides = Vec::from_iter(sides.zip(node.iter().copied()));

        let is_far =
            tree.value(rows.row(first), rows.row(second)) < problem.rtol * tree.evaluate(&|_| 1.0);
        let has_two_clusters = is_far && sides.iter().all(|own| own.0.abs() > 0.2);
        if node.len() <= TILE && !(has_two_clusters && depth < UNBALANCED_DEPTH) {
            balls.push(Ball::of(node, rows, &atoms));
            continue;
        }
        sides.sort_by(|a, b| a.0.total_cmp(&b.0));
        let cut = match length > 0.0 && depth < UNBALANCED_DEPTH {
            true => sides.partition_point(|own| own.0 < 0.0),
            false => sides.len() / 2,
        };
        let halves = [&sides[cut..], &sides[..cut]];
        pending.extend(halves.map(|half| (half.iter().map(|own| own.1).collect(), depth + 1)));
    }
    Ok(balls)
}

impl Ball {
    fn of(own: Vec<usize>, rows: &Rows, atoms: &[&Atom]) -> Self {
        let mut center = vec![0.0; rows.features()];
        for &row in &own {
            rows.row(row).for_each(|j, value| center[j] += value / own.len() as f64);
        }
        let radius = |atom: &&Atom| {
            let each = own.iter().map(|&row| distance(atom, Row::dense(&center), rows.row(row)));
            each.fold(0.0, f64::max)
        };
        Self { radii: atoms.iter().map(radius).collect(), center, rows: own }
    }

    /// The least and the greatest that the kernel can be between the two balls.
    fn bounds(&self, other: &Self, tree: &Tree<Atom>) -> (f64, f64) {
        let bound = |sign: f64| {
            // The leaves are visited in the order of the radii.
            let leaf = std::cell::Cell::new(0);
            tree.evaluate(&|atom| {
                let at = leaf.replace(leaf.get() + 1);
                let between = distance(atom, Row::dense(&self.center), Row::dense(&other.center));
                let slack = (self.radii[at] + other.radii[at]) + 1e-12 * between;
                let distance = (between + sign * slack).max(0.0);
                atom.profile.value(if is_squared(atom) { distance * distance } else { distance })
            })
        };
        (bound(1.0), bound(-1.0))
    }

    /// The greatest that the kernel can be between these targets and those sources, from the gap
    /// between them along the line through the centers. With many features, rows lie much nearer to
    /// their center along any one line than their ball's radius.
    fn bound_by_gap(&self, sources: &Self, problem: &Problem) -> f64 {
        problem.tree.evaluate(&|atom| {
            let steps = self.center.iter().zip(&sources.center).enumerate();
            let steps = Vec::from_iter(steps.map(|(j, (from, to))| atom.factor(j) * (to - from)));
            let length = steps.iter().map(|step| step * step).sum::<f64>().sqrt();
            let reach = |ball: &Self, rows: &Rows, sign: f64| {
                let along = |&row: &usize| {
                    let mut sum = 0.0;
                    rows.row(row).for_each(|j, value| {
                        sum += atom.factor(j) * (value - ball.center[j]) * steps[j]
                    });
                    sign * sum / length
                };
                ball.rows.iter().map(along).fold(0.0, f64::max)
            };
            // No L1 distance is below the Euclidean one.
            let gap = ((1.0 - 1e-9) * length
                - reach(self, problem.x, 1.0)
                - reach(sources, problem.z, -1.0))
            .max(0.0);
            atom.profile.value(if is_squared(atom) { gap * gap } else { gap })
        })
    }
}

fn distance(atom: &Atom, x: Row, z: Row) -> f64 {
    let statistic = atom.statistic_of(x, z);
    if is_squared(atom) { statistic.sqrt() } else { statistic }
}

fn is_squared(atom: &Atom) -> bool {
    match atom.statistic {
        Statistic::SquaredDistance => true,
        Statistic::Manhattan => false,
        Statistic::Dot | Statistic::Cosine | Statistic::Tanimoto | Statistic::Chi2 => {
            unreachable!("the kernel is stationary")
        }
    }
}
