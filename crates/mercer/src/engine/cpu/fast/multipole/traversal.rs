//! Builds a plan, by descending the grids of the targets and the sources together.

use std::ops::Range;

use super::cells::{Cell, Point, points_of, root};
use super::costs::Costs;
use super::decisions::{Account, Decision, Frontier, Level, Siblings};
use super::interpolant::Interpolator;
use super::offsets::Offsets;
use super::plan::{GridLevel, Plan, Translation};
use super::polynomial::Terms;
use crate::engine::cpu::Cpu;
use crate::engine::cpu::fast::problem::Problem;
use crate::engine::cpu::fast::stationary::Stationary;
use crate::error::Result;

/// The target cells that one task takes.
const TASK_CELLS: usize = 64;

struct Traversal<'a> {
    cpu: &'a Cpu,
    problem: &'a Problem<'a>,
    interpolator: Interpolator,
    costs: Costs,
    typical_sums: Vec<f64>,
    plan: Plan,
    /// The time that building the plan has taken.
    spent: f64,
}

/// The plan, unless it would take more than the problem's time or memory.
pub fn build(cpu: &Cpu, problem: &Problem) -> Result<Option<Plan>> {
    let kernel = Stationary::new(problem.tree, problem.z.features(), cpu.level);
    let count = (problem.x.len() + problem.z.len()) as f64;
    let bytes = count * (size_of::<Point>() + 8 * problem.columns) as f64;
    if bytes > problem.bytes {
        return Ok(None);
    }
    // A higher degree is cheaper than splitting a pair, up to about these.
    let (least, highest) = [(4.0, 24), (6.0, 24), (8.0, 20)][kernel.features - 1];
    let degree = ((least - 1.5 * problem.rtol.log10()).ceil() as usize).min(highest);
    let (terms, interpolator) =
        (Terms::new(kernel.features, degree), Interpolator::new(kernel.features, degree));
    let costs = Costs::new(problem, &terms, &interpolator);
    let (targets, sources) = (points_of(problem.x), points_of(problem.z));
    let (corner, widths) = root(targets.iter().chain(&sources), kernel.length_scales());
    let settled = vec![Account::default(); problem.bounded_columns()];
    let mut frontier = Frontier {
        widths,
        targets: vec![Cell { corner, points: 0..targets.len() }],
        sources: vec![Cell { corner, points: 0..sources.len() }],
        siblings: vec![Siblings { targets: 0..1, sources: vec![0], settled }],
    };
    let plan = Plan { kernel, terms, targets, sources, levels: Vec::new(), cost: 0.0, bytes };
    let typical_sums = problem.typical_sums(cpu)?;
    let mut traversal =
        Traversal { cpu, problem, interpolator, costs, typical_sums, plan, spent: 0.0 };
    while !frontier.siblings.is_empty() {
        match traversal.descend(frontier)? {
            Some(next) => frontier = next,
            None => return Ok(None),
        }
    }
    Ok(traversal.is_affordable(0.0).then_some(traversal.plan))
}

impl Traversal<'_> {
    fn is_affordable(&self, more_bytes: f64) -> bool {
        self.problem.is_affordable(self.spent, self.plan.cost, self.plan.bytes + more_bytes)
    }

    /// Adds one level to the plan, and gives the next frontier unless the plan has become too costly.
    fn descend(&mut self, frontier: Frontier) -> Result<Option<Frontier>> {
        let pairs = frontier.siblings.iter().map(|own| own.targets.len() * own.sources.len());
        let pairs = pairs.sum::<usize>() as f64;
        let cost =
            self.costs.of_planning(pairs, points(&frontier.targets) + points(&frontier.sources));
        self.spent += cost;
        let cells = (frontier.targets.len() + frontier.sources.len()) as f64;
        let scratch = size_of::<Translation>() as f64 * pairs + 256.0 * cells;
        if !self.is_affordable(scratch) {
            return Ok(None);
        }

        let targets =
            frontier.siblings.iter().flat_map(|own| own.targets.clone().map(move |at| (at, own)));
        let targets = Vec::from_iter(targets);
        let lists = |at: usize| (&frontier.targets[at], &targets[at].1.sources[..]);
        let tallies = self.map_chunks(cost, targets.len(), |chunk| {
            Offsets::tally(chunk.map(lists), &frontier.sources, frontier.widths)
        })?;
        let offsets = Offsets::new(&self.plan.kernel, frontier.widths, tallies, &self.costs);
        let (fit_cost, fit_bytes) = offsets.greatest_needs(&self.costs);
        if !self.problem.is_affordable(
            self.spent + fit_cost,
            self.plan.cost,
            self.plan.bytes + scratch + fit_bytes,
        ) {
            return Ok(None);
        }
        let masses = self.map(cost, frontier.sources.len(), |at| {
            self.problem.masses(
                self.plan.sources[frontier.sources[at].points.clone()]
                    .iter()
                    .map(|point| point.row),
            )
        })?;
        let Self { problem, plan, costs, interpolator, typical_sums, .. } = &*self;
        let level = Level {
            problem,
            plan,
            costs,
            interpolator,
            typical_sums,
            frontier: &frontier,
            offsets: &offsets,
            masses: &masses,
        };
        let allowances = self.map(cost, targets.len(), |at| level.allowance(at, targets[at].1))?;
        let decisions = self.map(cost + fit_cost, targets.len(), |at| {
            level.decide(at, targets[at].1, &allowances)
        })?;

        let next = self.refine(&frontier, &decisions)?;
        self.record(frontier, decisions, offsets);
        Ok(Some(next))
    }

    /// Splits the cells that have deferred pairs, and pairs their children.
    fn refine(&mut self, frontier: &Frontier, decisions: &[Decision]) -> Result<Frontier> {
        let (widths, features) =
            (frontier.widths.map(|width| width / 2.0), self.plan.kernel.features);
        let mut is_split = vec![false; frontier.sources.len()];
        decisions.iter().flat_map(|own| &own.deferred).for_each(|&at| is_split[at as usize] = true);
        let (mut targets, mut sources) =
            (vec![Vec::new(); decisions.len()], vec![Vec::new(); is_split.len()]);
        let mut tasks = Vec::new();
        let wanted = decisions.iter().map(|own| !own.deferred.is_empty());
        add_splits(&mut tasks, &frontier.targets, wanted, &mut self.plan.targets, &mut targets);
        add_splits(
            &mut tasks,
            &frontier.sources,
            is_split.into_iter(),
            &mut self.plan.sources,
            &mut sources,
        );
        let cost = self.costs.of_planning(0.0, tasks.iter().map(|task| task.1.len() as f64).sum());
        self.cpu.workers.for_each(cost, tasks.into_iter(), |(cell, points, children)| {
            *children = cell.split(points, widths, features);
        })?;

        let mut next =
            Frontier { widths, targets: Vec::new(), sources: Vec::new(), siblings: Vec::new() };
        let adopt = |all: &mut Vec<Cell>, children: Vec<Cell>| {
            let first = all.len();
            all.extend(children);
            first..all.len()
        };
        let sources = Vec::from_iter(sources.into_iter().map(|own| adopt(&mut next.sources, own)));
        for (decision, children) in decisions.iter().zip(targets).filter(|(_, own)| !own.is_empty())
        {
            let sources = decision.deferred.iter().flat_map(|&at| sources[at as usize].clone());
            next.siblings.push(Siblings {
                targets: adopt(&mut next.targets, children),
                sources: sources.map(|at| at as u32).collect(),
                settled: decision.settled.clone(),
            });
        }
        Ok(next)
    }

    /// Adds a level's interactions to the plan, with their time and memory.
    fn record(&mut self, frontier: Frontier, decisions: Vec<Decision>, offsets: Offsets) {
        let (plan, costs) = (&mut self.plan, &self.costs);
        let (mut targets, mut moments) = (Vec::new(), vec![0; frontier.sources.len()]);
        for (cell, Decision { interactions, cost, .. }) in
            frontier.targets.into_iter().zip(decisions)
        {
            for own in &interactions.interpolated {
                let count = &mut moments[own.source as usize];
                *count = plan.terms.count(own.degree()).max(*count);
            }
            let terms = interactions.degree().map_or(0, |degree| plan.terms.count(degree));
            plan.cost += cost + costs.of_terms(cell.len(), terms);
            if !interactions.is_empty() {
                plan.bytes += (128
                    + size_of_val(&interactions.interpolated[..])
                    + size_of_val(&interactions.direct[..])) as f64;
                targets.push((cell, interactions));
            }
        }
        let interpolants = offsets.into_interpolants();
        let fitted = interpolants.iter().flatten().count() as f64;
        self.spent += fitted * costs.fit;
        if targets.is_empty() {
            return;
        }
        for (cell, &count) in frontier.sources.iter().zip(&moments) {
            plan.cost += costs.of_terms(cell.len(), count);
            plan.bytes += (size_of::<Cell>() + 64 + 8 * count * self.problem.columns) as f64;
        }
        plan.bytes += fitted * costs.fit_bytes + (size_of_val(&interpolants[..])) as f64;
        let (widths, sources) = (frontier.widths, frontier.sources);
        plan.levels.push(GridLevel { widths, targets, sources, moments, interpolants });
    }

    fn map<R: Send + Sync>(
        &self,
        cost: f64,
        count: usize,
        task: impl Fn(usize) -> R + Sync,
    ) -> Result<Vec<R>> {
        let chunks = self.map_chunks(cost, count, |chunk| Vec::from_iter(chunk.map(&task)))?;
        Ok(chunks.into_iter().flatten().collect())
    }

    fn map_chunks<R: Send + Sync>(
        &self,
        cost: f64,
        count: usize,
        task: impl Fn(Range<usize>) -> R + Sync,
    ) -> Result<Vec<R>> {
        let size = (count / TASK_CELLS).clamp(1, TASK_CELLS);
        let chunk = |at: usize| Ok(task(at * size..count.min((at + 1) * size)));
        self.cpu.workers.map_parallel(count.div_ceil(size), usize::MAX, cost, chunk)
    }
}

fn points(cells: &[Cell]) -> f64 {
    cells.iter().map(Cell::len).sum::<usize>() as f64
}

type Split<'a> = (&'a Cell, &'a mut [Point], &'a mut Vec<Cell>);

/// Lists the wanted cells, each with its own points and a place for its children.
fn add_splits<'a>(
    tasks: &mut Vec<Split<'a>>,
    cells: &'a [Cell],
    wanted: impl Iterator<Item = bool>,
    mut points: &'a mut [Point],
    children: &'a mut [Vec<Cell>],
) {
    let mut passed = 0;
    for ((cell, children), _) in cells.iter().zip(children).zip(wanted).filter(|own| own.1) {
        points = &mut points[cell.points.start - passed..];
        passed = cell.points.end;
        tasks.push((
            cell,
            points.split_off_mut(..cell.len()).expect("cells are in order"),
            children,
        ));
    }
}
