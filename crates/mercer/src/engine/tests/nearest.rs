//! Each search method against brute force, at every instruction level and thread count.

use super::engines;
use super::support::data::{Form, Random, grid, map, narrow};
use super::support::oracle::{self, assert_neighbors, ranking};
use crate::context::Context;
use crate::engine::{Budget, Cpu, Distance, NeighborLimit, Search};
use crate::kernel::{Atom, PointMetric, Statistic};

type Measure = (Distance, fn(&[f64], &[f64]) -> f64);

fn squared() -> Measure {
    (Distance::Statistic(Atom::bare(Statistic::SquaredDistance, None)), oracle::squared_distance)
}

fn manhattan() -> Measure {
    (Distance::Statistic(Atom::bare(Statistic::Manhattan, None)), oracle::manhattan)
}

fn cosine() -> Measure {
    (Distance::Cosine, oracle::cosine_distance)
}

/// Searches the first `n` rows with the rest, by count and by radius, on every engine.
fn check(engines: &[Cpu], measure: &Measure, form: Form, all: &[Vec<f64>], n: usize, method: &str) {
    let ((rows, queries), budget) = (all.split_at(n), Budget::new(&Context::new()));
    let expected = ranking(rows, queries, measure.1);
    let radius = expected[0][n.min(20) / 2].0 * (1.0 + 1e-9);
    let case = format!("{:?}, {form:?}, {n} × {}", measure.0, all[0].len());
    for cpu in engines {
        let index = cpu.index(measure.0.clone(), form.matrix(rows), 5, budget).unwrap();
        assert_eq!(Cpu::method(&index).0, method, "{case}");
        for (count, radius) in [(1, f64::INFINITY), (n.min(30), f64::INFINITY), (n, radius)] {
            let found =
                cpu.nearest(&index, &form.matrix(queries), NeighborLimit { count, radius }, budget);
            assert_neighbors(&found.unwrap(), &expected, (count, radius), &case);
        }
    }
}

#[test]
fn the_scan_matches_brute_force_at_awkward_sizes() {
    for (n, features) in
        [(1, 2), (5, 300), (7, 3), (31, 24), (127, 25), (383, 33), (385, 257), (800, 40)]
    {
        let all = Random(1).normals(n + 7, features);
        for measure in [squared(), manhattan(), cosine()] {
            for form in Form::ALL {
                check(&engines(), &measure, form, &all, n, "scan");
            }
        }
    }
}

#[test]
fn the_scan_breaks_ties_by_row_among_sparse_and_empty_rows() {
    let all = map(&Random(2).patchy(831, 40), f64::round);
    for measure in [squared(), manhattan()] {
        for form in [Form::Sparse32, Form::Sparse64, Form::Dense32] {
            check(&engines(), &measure, form, &all, 800, "scan");
        }
    }
}

#[test]
fn the_tree_matches_brute_force_with_and_without_ties() {
    let mut random = Random(3);
    for all in [random.normals(830, 1), random.integers(2031, 2, 40), random.low_rank(3031, 9, 2)] {
        for measure in [squared(), manhattan()] {
            check(&engines(), &measure, Form::Dense32, &all, all.len() - 31, "tree");
        }
    }
}

#[test]
fn the_pruned_scan_matches_brute_force() {
    let all = Random(4).low_rank(4131, 96, 5);
    check(&engines(), &squared(), Form::Dense32, &all, 4100, "pruned-scan");
    check(&engines(), &cosine(), Form::Dense64, &all, 4100, "pruned-scan");
}

#[test]
fn bytes_rule_out_no_neighbor_at_any_width_or_scale() {
    let mut random = Random(6);
    // The widths give a partial quad, one block and several.
    for features in [93, 256, 301] {
        let mut all = random.normals(4100 + 7, features);
        for (i, row) in all.iter_mut().enumerate() {
            // Clusters give the queries near neighbors. Equal magnitudes make the 16-bit sums greatest.
            let mut center = Random(i as u64 % 399);
            for value in row.iter_mut() {
                *value =
                    (1.0 + (i % 399) as f64 / 399.0) * (center.normal().signum() + 0.02 * *value);
            }
        }
        all[17][3] = 1e4;
        all[4101].fill(0.0);
        check(&engines(), &squared(), Form::Dense32, &map(&all, narrow), 4100, "pruned-scan");
        all[4101].fill(1.0);
        check(&engines(), &cosine(), Form::Dense64, &all, 4100, "pruned-scan");
        check(
            &engines()[..1],
            &squared(),
            Form::Dense64,
            &map(&all, |value| 1e6 + value),
            4100,
            "pruned-scan",
        );
    }
}

#[test]
fn copies_are_listed_in_row_order_among_their_ties() {
    let mut random = Random(7);
    let mostly_zero =
        grid(900, 6, |i, _| if i % 5 == 0 { random.below(3) as f64 - 1.0 } else { 0.0 });
    for all in [mostly_zero, random.integers(900, 3, 2)] {
        for form in [Form::Dense32, Form::Sparse64] {
            check(&engines(), &squared(), form, &all, 880, "scan");
            check(&engines(), &manhattan(), form, &all, 880, "scan");
        }
    }
}

#[test]
fn rows_that_share_no_feature_tie_in_row_order() {
    let mut random = Random(8);
    for values in [[1.0, 1.0], [1.0, -1.0]] {
        let mut all = grid(1210, 700, |_, _| 0.0);
        for (i, row) in all.iter_mut().enumerate() {
            // Four entries keep each cosine exact.
            (0..4)
                .for_each(|part| row[175 * part + random.below(175)] = values[(i + part / 3) % 2]);
        }
        for form in [Form::Sparse32, Form::Sparse64, Form::Dense32] {
            check(&engines(), &cosine(), form, &all, 1200, "scan");
            check(&engines(), &squared(), form, &all, 1200, "scan");
        }
    }
}

fn count(x: &[f64], z: &[f64], test: fn(f64, f64) -> bool) -> f64 {
    x.iter().zip(z).filter(|&(&x, &z)| test(x, z)).count() as f64
}

fn hamming() -> Measure {
    (Distance::Metric(PointMetric::Hamming), |x, z| count(x, z, |x, z| x != z) / x.len() as f64)
}

#[test]
fn binary_rows_match_brute_force_at_any_density() {
    let jaccard: Measure = (Distance::Metric(PointMetric::Jaccard), |x, z| {
        count(x, z, |x, z| x != z) / count(x, z, |x, z| x + z > 0.0).max(1.0)
    });
    let mut random = Random(9);
    for (features, density) in [(20, 0.4), (70, 0.03), (600, 0.5), (100, 0.95)] {
        let mut all = grid(810, features, |_, _| f64::from(random.uniform() < density));
        [500, 803].into_iter().for_each(|row| all[row].fill(0.0));
        for form in [Form::Dense64, Form::Sparse32] {
            check(&engines(), &jaccard, form, &all, 800, "scan");
            check(&engines(), &hamming(), form, &all, 800, "scan");
        }
        all[805][0] = 2.0;
        check(&engines(), &hamming(), Form::Dense32, &all, 800, "scan");
    }
}

#[test]
fn other_norms_match_brute_force_in_the_tree_and_the_scan() {
    fn norm(x: &[f64], z: &[f64], p: f64) -> f64 {
        x.iter().zip(z).map(|(x, z)| (x - z).abs().powf(p)).sum::<f64>().powf(p.recip())
    }
    let minkowski = |p| Distance::Metric(PointMetric::Minkowski(p));
    let measures: [Measure; 5] = [
        (Distance::Metric(PointMetric::Chebyshev), |x, z| {
            x.iter().zip(z).map(|(x, z)| (x - z).abs()).fold(0.0, f64::max)
        }),
        (minkowski(0.5), |x, z| norm(x, z, 0.5)),
        (minkowski(1.5), |x, z| norm(x, z, 1.5)),
        (minkowski(7.0), |x, z| norm(x, z, 7.0)),
        (minkowski(70.0), |x, z| norm(x, z, 70.0)),
    ];
    let mut random = Random(10);
    let (narrow, wide) = (random.normals(2010, 2), random.normals(310, 37));
    for measure in &measures {
        check(&engines(), measure, Form::Dense64, &narrow, 2000, "tree");
        check(&engines(), measure, Form::Dense64, &wide, 301, "scan");
        check(&engines()[..1], measure, Form::Sparse64, &wide, 301, "scan");
    }
}

#[test]
fn every_method_is_exact_at_any_thread_count() {
    let engines = [1, 2, 5].map(|threads| Cpu::new(&Context::new().threads(threads)));
    let mut random = Random(5);
    check(&engines, &squared(), Form::Dense64, &random.normals(2200, 2), 2000, "tree");
    check(&engines, &squared(), Form::Dense32, &random.normals(1000, 40), 800, "scan");
    check(&engines, &squared(), Form::Dense32, &random.low_rank(4300, 96, 5), 4100, "pruned-scan");
}
