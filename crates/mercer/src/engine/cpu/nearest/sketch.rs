//! Search in many dimensions by Euclidean or cosine distance, screened by a small sketch of each row: its
//! [embedding](super::embedding), [rounded to bytes](super::quantized).

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use faer::Mat;

use super::candidates::{QuerySearch, sweep};
use super::embedding::{Embedding, principal_components};
use super::exact::ExactDistance;
use super::heap::NeighborLists;
use super::quantized::{MAX_FEATURES, Points, Quantized};
use super::scan::Screening;
use crate::engine::cpu::Cpu;
use crate::engine::cpu::tile::{GROUP, RowTransform};
use crate::engine::{Budget, Distance, NeighborLimit, Rows};
use crate::error::Result;
use crate::kernel::Statistic;

const MIN_FEATURES: usize = 24;
/// The numbers of features that an embedding may have.
const WIDTHS: [usize; 8] = [8, 16, 32, 48, 64, 80, 96, 128];
/// The rows that the components are taken from, and that each choice is tried on.
const SAMPLE: usize = 2048;
/// The training rows that stand in for queries.
const PROBES: usize = 24;
/// The most queries in a batch.
const BATCH: usize = 32 * GROUP;

pub struct Sketch {
    transform: RowTransform,
    basis: Option<Mat<f32>>,
    /// What a squared Euclidean distance after the transform is multiplied by to give the distance.
    unit: f64,
    quantized: Quantized,
}

/// The float32 multiply-adds that screening one pair takes as long as.
fn pair_cost(features: usize) -> f64 {
    10.0 + features as f64 / 2.0
}

fn quantize(cpu: &Cpu, embedding: Embedding, rows: &Rows) -> Result<Quantized> {
    Quantized::new(cpu, (rows.len(), embedding.features()), embedding.cost(), &|run| {
        embedding.points(rows, run)
    })
}

impl Sketch {
    /// Builds the sketch, if it applies to the distance, fits the budget and would save time.
    pub fn build(
        cpu: &Cpu,
        exact: &ExactDistance,
        count: usize,
        budget: Budget,
    ) -> Result<Option<Self>> {
        let (rows, features, atoms) = (&exact.rows, exact.rows.features(), exact.formula.atoms());
        let unit = match &exact.distance {
            Distance::Statistic(atom) if atom.statistic == Statistic::SquaredDistance => 1.0,
            Distance::Cosine => 0.5,
            Distance::Statistic(_)
            | Distance::Kernel(_)
            | Distance::Metric(_)
            | Distance::Precomputed(_) => return Ok(None),
        };
        let bytes = Quantized::bytes(rows.len(), features) + 12.0 * (SAMPLE * features) as f64;
        let suits = !rows.matrix.is_sparse()
            && (MIN_FEATURES..=MAX_FEATURES).contains(&features)
            && rows.len() >= 2 * SAMPLE
            && count < rows.len() / 64
            && !(unit == 1.0 && rows.matrix.is_binary());
        if !suits || bytes > budget.left() {
            return Ok(None);
        }
        let transform = RowTransform::new(features).scaled(atoms[0]).centered(rows);
        let widths = Vec::from_iter(WIDTHS.into_iter().filter(|width| 3 * width <= features));
        let sample = rows.evenly_spaced(SAMPLE);
        let all = principal_components(cpu, &transform, &sample, widths[widths.len() - 1] - 1)?;
        let bases =
            all.iter().flat_map(|all| widths.iter().map(|width| Some(all.subcols(0, width - 1))));

        // Each choice costs its screening, and the exact distances to the rows that it fails to rule out.
        let (probes, radii) = probe(cpu, exact, count, budget)?;
        let radii = Vec::from_iter(radii.iter().map(|radius| (radius / unit).sqrt() as f32));
        let transformed =
            Embedding { transform: &transform, basis: None }.points(&sample, 0..sample.len());
        let (mut least, mut best) = (0.85 * (features + 4) as f64, None);
        for embedding in bases.chain([None]).map(|basis| Embedding { transform: &transform, basis })
        {
            if pair_cost(embedding.features()) >= least {
                break;
            }
            let trial = Quantized::new(
                cpu,
                (sample.len(), embedding.features()),
                embedding.cost(),
                &|run| {
                    let values =
                        transformed.values[run.start * features..run.end * features].to_vec();
                    embedding.project(Points { values, errors: vec![0.0; run.len()] })
                },
            )?;
            let queries = trial.queries(cpu.level, &embedding.points(&probes, 0..PROBES));
            let mut survivors = 0;
            for tile in 0..trial.tiles() {
                trial.screen(cpu.level, (&queries, &radii), tile, &mut |query, row, _| {
                    survivors += usize::from(probes.number(query) != sample.number(row));
                });
            }
            // No screening could rule out the rows that are really within the probes' radii.
            let within = count.next_multiple_of(stride(count)) as f64 / rows.len() as f64;
            let share = (survivors as f64 / (PROBES * sample.len()) as f64 - within).max(0.0);
            let cost = pair_cost(embedding.features()) + share * exact.cost();
            if cost < least {
                (least, best) = (cost, Some(embedding));
            }
        }
        let Some(embedding) = best else { return Ok(None) };
        let (quantized, basis) =
            (quantize(cpu, embedding, rows)?, embedding.basis.map(|own| own.to_owned()));
        Ok(Some(Self { transform, basis, unit, quantized }))
    }

    /// The number of principal components, if the rows are projected.
    pub fn components(&self) -> Option<usize> {
        self.basis.as_ref().map(Mat::ncols)
    }

    /// Answers queries for as long as the bound saves time. Queries unlike the training rows can
    /// make it useless, and the rest are then left for the full scan.
    pub fn search(
        &self,
        cpu: &Cpu,
        exact: &ExactDistance,
        queries: &Rows,
        neighbor_limit: NeighborLimit,
        results: &NeighborLists,
    ) -> Result<()> {
        let embedding =
            Embedding { transform: &self.transform, basis: self.basis.as_ref().map(Mat::as_ref) };
        let batches = queries.len().div_ceil(BATCH).next_multiple_of(cpu.workers.threads()).max(1);
        let height = queries.len().div_ceil(batches).max(1).next_multiple_of(GROUP);
        let max_evaluations = ((exact.len() * queries.features()) as f64 / exact.cost()) as usize;
        let (worthwhile, step) = (AtomicBool::new(true), exact.ties(&queries.matrix).step);
        cpu.workers.run(
            (queries.len() * exact.len()) as f64 * pair_cost(embedding.features()),
            |scope| {
                scope.for_each((0..queries.len()).step_by(height), Vec::new, |radii, first| {
                    if !worthwhile.load(Relaxed) {
                        return;
                    }
                    let batch = first..queries.len().min(first + height);
                    let rounded = self
                        .quantized
                        .queries(cpu.level, &embedding.points(queries, batch.clone()));
                    let sizes = (self.quantized.tiles(), max_evaluations * batch.len().max(8));
                    let search = |number| {
                        QuerySearch::new(exact, (number, queries.row(number)), neighbor_limit, step)
                    };
                    let finished = sweep(
                        (scope, exact),
                        batch.map(search).collect(),
                        sizes,
                        results,
                        &mut |tile, searches| {
                            let radius = |square: f64| {
                                (square.abs() / self.unit).sqrt().copysign(square) as f32
                            };
                            radii.clear();
                            radii
                                .extend(searches.iter().map(|search| radius(search.later_ceiling)));
                            self.quantized.screen(
                                cpu.level,
                                (&rounded, radii),
                                tile,
                                &mut |query, row, bound| {
                                    searches[query]
                                        .pending
                                        .push((self.unit * f64::from(bound).powi(2), row));
                                },
                            );
                        },
                    );
                    worthwhile.fetch_and(finished, Relaxed);
                });
            },
        )
    }
}

/// The probes search only one row in this many, and for that share of the neighbors.
fn stride(count: usize) -> usize {
    count.clamp(8, 32)
}

/// Some training rows, and about how far each is from its farthest neighbor.
fn probe(
    cpu: &Cpu,
    exact: &ExactDistance,
    count: usize,
    budget: Budget,
) -> Result<(Rows<'static>, Vec<f64>)> {
    let stride = stride(count);
    let some = exact.select(&Vec::from_iter((1..exact.len()).step_by(stride)));
    let probes = exact.rows.select(some.rows.evenly_spaced_positions(PROBES).map(|at| at * stride));
    let neighbor_limit = NeighborLimit { count: count.div_ceil(stride), radius: f64::INFINITY };
    let (results, budget) = NeighborLists::new(PROBES, neighbor_limit, some.len(), budget)?;
    let screening = Screening::<f32>::new(cpu, &some, budget)?;
    screening.search(cpu, &some, &probes, &results.unanswered(), neighbor_limit, &results)?;
    Ok((
        probes,
        results.finish()?.iter().map(|(_, distances)| distances[distances.len() - 1]).collect(),
    ))
}
