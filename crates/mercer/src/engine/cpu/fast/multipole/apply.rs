//! One product by a plan. Work is divided by the plan alone, and each sum gets its terms in a fixed
//! order, so the result does not depend on the number of threads.

use std::ops::Range;

use fearless_simd::Level;

use super::cells::{Cell, Point};
use super::plan::{GridLevel, Interactions, Plan};
use super::polynomial::{LANES, Lanes, reflection_of};
use crate::engine::Shaped;
use crate::engine::cpu::Cpu;
use crate::engine::cpu::contract::gather;
use crate::engine::cpu::dense::Dense;
use crate::engine::cpu::fast::stationary::{Band, Block, MAX_FEATURES, Position};
use crate::engine::cpu::prefetch::Prefetcher;
use crate::engine::cpu::tile::{GROUP, TILE};
use crate::engine::cpu::workers::JobScope;
use crate::error::Result;

/// The most points of one cell that one task takes.
const TASK_POINTS: usize = 1 << 14;

/// One product's weights, and what it reads from the plan.
struct Product<'a> {
    plan: &'a Plan,
    simd: Level,
    columns: usize,
    /// V, row by row in the order of the sources.
    weights: Vec<f64>,
    reflections: Vec<Vec<f64>>,
}

/// Each source cell's moments: a run for each column.
struct Moments {
    starts: Vec<usize>,
    values: Vec<f64>,
}

/// One thread's scratch space.
struct Scratch {
    monomials: Vec<Lanes>,
    derivatives: Vec<Lanes>,
    sums: Vec<Lanes>,
    values: Vec<Lanes>,
    coefficients: Vec<f64>,
    band: Band,
    block: Box<Block>,
    weights: Vec<[f64; TILE]>,
}

impl Plan {
    /// K(X, Z)·V. No entry of V may be far above 1.
    pub fn apply(&self, cpu: &Cpu, v: &Dense<f64>) -> Result<Dense<f64>> {
        let (columns, values) = (v.columns(), v.values());
        let row = |point: &Point| values[point.row..].iter().step_by(v.rows()).copied();
        let product = Product {
            plan: self,
            simd: cpu.level,
            columns,
            weights: self.sources.iter().flat_map(row).collect(),
            reflections: self.terms.reflections(),
        };
        let mut sums = vec![0.0; self.targets.len() * columns];
        cpu.workers.run(self.cost, |scope| {
            for level in &self.levels {
                let moments = product.moments(scope, level);
                product.add_level(scope, level, &moments, &mut sums);
            }
        })?;
        let mut out = Dense::zeros(self.targets.len(), columns)?;
        for (j, column) in out.columns_mut().enumerate() {
            let own = sums[j..].iter().step_by(columns);
            self.targets.iter().zip(own).for_each(|(point, &sum)| column[point.row] = sum);
        }
        Ok(out)
    }
}

impl Product<'_> {
    fn scratch(&self) -> Scratch {
        let count = self.plan.terms.exponents.len();
        Scratch {
            monomials: vec![[0.0; LANES]; count],
            derivatives: vec![[0.0; LANES]; count],
            sums: vec![[0.0; LANES]; count * self.columns],
            values: vec![[0.0; LANES]; self.columns],
            coefficients: vec![0.0; count * self.columns],
            band: self.plan.kernel.band(GROUP),
            block: Box::new([[0.0; TILE]; MAX_FEATURES]),
            weights: vec![[0.0; TILE]; self.columns],
        }
    }

    fn moments(&self, scope: &JobScope, level: &GridLevel) -> Moments {
        // Each task has a run of its own. A large cell's runs are then added into its first.
        let (mut starts, mut tasks, mut end) = (Vec::new(), Vec::new(), 0);
        for (cell, &count) in level.sources.iter().zip(&level.moments) {
            starts.push(end);
            for points in tasks_of(cell).filter(|_| count > 0) {
                tasks.push((cell, points, count * self.columns));
                end += count * self.columns;
            }
        }
        let mut values = vec![0.0; end];
        let mut rest = &mut values[..];
        let work = tasks.into_iter().map(|(cell, points, size)| {
            (cell, points, rest.split_off_mut(..size).expect("the runs were counted"))
        });
        scope.for_each(
            work,
            || self.scratch(),
            |scratch, (cell, points, out)| self.write_moments(level, cell, points, scratch, out),
        );
        for ((cell, &count), &start) in level.sources.iter().zip(&level.moments).zip(&starts) {
            let size = count * self.columns;
            for at in size..size * tasks_of(cell).count() {
                values[start + at % size] += values[start + at];
            }
        }
        Moments { starts, values }
    }

    fn write_moments(
        &self,
        level: &GridLevel,
        cell: &Cell,
        points: Range<usize>,
        Scratch { monomials, sums, values: weights, .. }: &mut Scratch,
        out: &mut [f64],
    ) {
        let (terms, sums) = (&self.plan.terms, &mut sums[..out.len()]);
        let (count, scales) = (out.len() / self.columns, level.widths.map(|width| -1.0 / width));
        sums.fill([0.0; LANES]);
        let all = self.weights[points.start * self.columns..].chunks(LANES * self.columns);
        for (points, all) in self.plan.sources[points].chunks(LANES).zip(all) {
            for (j, weights) in weights.iter_mut().enumerate() {
                let weight = |at| if at < points.len() { all[at * self.columns + j] } else { 0.0 };
                *weights = std::array::from_fn(weight);
            }
            let points = self.centered(points, cell, scales);
            terms.add_moments(self.simd, &points, weights, &mut monomials[..count], sums);
        }
        self.reduce(sums, count, out);
    }

    /// Adds up the lanes of each column's `count` terms, and divides by their factorials.
    fn reduce(&self, sums: &[Lanes], count: usize, out: &mut [f64]) {
        let factorials = self.plan.terms.factorials[..count].iter().cycle();
        for ((out, [a, b, c, d, e, f, g, h]), factorial) in out.iter_mut().zip(sums).zip(factorials)
        {
            *out = (((a + e) + (c + g)) + ((b + f) + (d + h))) / factorial;
        }
    }

    /// The points' distances from the center of their cell, times `scales`, which are ±1/width.
    fn centered(&self, points: &[Point], cell: &Cell, scales: Position) -> [Lanes; MAX_FEATURES] {
        let mut lanes = [[0.0; LANES]; MAX_FEATURES];
        for (j, lanes) in lanes.iter_mut().enumerate().take(self.plan.kernel.features) {
            for (lane, point) in lanes.iter_mut().zip(points) {
                *lane =
                    (point.position[j] - cell.corner[j]) * scales[j] - 0.5_f64.copysign(scales[j]);
            }
        }
        lanes
    }

    fn add_level(&self, scope: &JobScope, level: &GridLevel, moments: &Moments, sums: &mut [f64]) {
        let (mut tasks, mut rest, mut passed) = (Vec::new(), sums, 0);
        for (cell, interactions) in &level.targets {
            for points in tasks_of(cell) {
                rest = &mut rest[(points.start - passed) * self.columns..];
                let own = rest.split_off_mut(..points.len() * self.columns);
                passed = points.end;
                tasks.push((cell, interactions, points, own.expect("cells are in order")));
            }
        }
        scope.for_each(
            tasks.into_iter(),
            || self.scratch(),
            |scratch, (cell, interactions, points, sums)| {
                let points = &self.plan.targets[points];
                if let Some(degree) = interactions.degree() {
                    let count = self.plan.terms.count(degree);
                    self.write_coefficients(level, cell, interactions, moments, count, scratch);
                    self.add_values(level, cell, points, count, scratch, sums);
                }
                self.add_direct(scope, level, interactions, points, scratch, sums);
            },
        );
    }

    /// Translates the sources' moments into one polynomial of `count` terms for each column.
    fn write_coefficients(
        &self,
        level: &GridLevel,
        cell: &Cell,
        interactions: &Interactions,
        moments: &Moments,
        count: usize,
        Scratch { monomials: gathered, derivatives, sums, coefficients, .. }: &mut Scratch,
    ) {
        let (terms, sums) = (&self.plan.terms, &mut sums[..count * self.columns]);
        sums.fill([0.0; LANES]);
        // Each lane takes one source cell. One of lower degree has zeros for its other terms.
        for batch in interactions.interpolated.chunks(LANES) {
            let degree = batch[0].degree();
            let size = terms.count(degree);
            let (derivatives, gathered) = (&mut derivatives[..size], &mut gathered[..size]);
            if batch.len() < LANES || batch[LANES - 1].degree() < degree {
                derivatives.fill([0.0; LANES]);
                gathered.fill([0.0; LANES]);
            }
            for (lane, own) in (0..LANES).zip(batch) {
                let offset = cell.offset_from(&level.sources[own.source as usize], [1.0; 3]);
                let signs = &self.reflections[reflection_of(offset)];
                let interpolant = level.interpolants[own.interpolant()].as_ref();
                let values = &interpolant.expect("the plan fitted it").derivatives[own.degree()];
                for (slot, (value, sign)) in derivatives.iter_mut().zip(values.iter().zip(signs)) {
                    slot[lane] = value * sign;
                }
            }
            for (column, sums) in sums.chunks_exact_mut(count).enumerate() {
                for (lane, own) in (0..LANES).zip(batch) {
                    let source = own.source as usize;
                    let start = moments.starts[source] + column * level.moments[source];
                    let values = &moments.values[start..][..terms.count(own.degree())];
                    gathered.iter_mut().zip(values).for_each(|(slot, &value)| slot[lane] = value);
                }
                terms.translate(self.simd, degree, derivatives, gathered, sums);
            }
        }
        self.reduce(sums, count, coefficients);
    }

    fn add_values(
        &self,
        level: &GridLevel,
        cell: &Cell,
        points: &[Point],
        count: usize,
        Scratch { monomials, values, coefficients, .. }: &mut Scratch,
        sums: &mut [f64],
    ) {
        let scales = level.widths.map(f64::recip);
        for (points, sums) in points.chunks(LANES).zip(sums.chunks_mut(LANES * self.columns)) {
            let points = self.centered(points, cell, scales);
            let monomials = &mut monomials[..count];
            self.plan.terms.evaluate(self.simd, &points, coefficients, monomials, values);
            for (lane, sums) in (0..LANES).zip(sums.chunks_exact_mut(self.columns)) {
                sums.iter_mut().zip(&*values).for_each(|(sum, values)| *sum += values[lane]);
            }
        }
    }

    /// Sums over the direct source cells, whose points are first gathered into whole tiles.
    fn add_direct(
        &self,
        scope: &JobScope,
        level: &GridLevel,
        interactions: &Interactions,
        points: &[Point],
        Scratch { band, block, weights, .. }: &mut Scratch,
        sums: &mut [f64],
    ) {
        let cells = interactions.direct.iter().map(|&source| &level.sources[source as usize]);
        let mut sources = cells.flat_map(|cell| cell.points.clone());
        while !scope.is_cancelled() {
            let mut width = 0_usize;
            for (at, source) in (0..TILE).zip(&mut sources) {
                let position = self.plan.sources[source].position;
                (0..MAX_FEATURES).for_each(|j| block[j][at] = position[j]);
                let own = &self.weights[source * self.columns..];
                weights.iter_mut().zip(own).for_each(|(column, &weight)| column[at] = weight);
                width += 1;
            }
            if width == 0 {
                return;
            }
            weights.iter_mut().for_each(|own| own[width..width.next_multiple_of(LANES)].fill(0.0));
            for (points, sums) in points.chunks(GROUP).zip(sums.chunks_mut(GROUP * self.columns)) {
                let positions: [_; GROUP] =
                    std::array::from_fn(|at| points[at.min(points.len() - 1)].position);
                let values =
                    self.plan.kernel.evaluate(band, &positions[..points.len()], block, width);
                gather(
                    self.simd,
                    values,
                    width,
                    weights,
                    sums,
                    &mut Prefetcher::over(&values[..0], 1),
                );
            }
        }
    }
}

fn tasks_of(cell: &Cell) -> impl Iterator<Item = Range<usize>> {
    let end = cell.points.end;
    cell.points.clone().step_by(TASK_POINTS).map(move |start| start..end.min(start + TASK_POINTS))
}
