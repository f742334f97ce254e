//! Each search method against brute force, at every instruction level and thread count.

use super::engines;
use super::support::data::{Form, Random, map};
use super::support::oracle::{self, assert_neighbors, ranking};
use crate::context::Context;
use crate::engine::{Budget, Cpu, Distance, NeighborLimit, Search};
use crate::kernel::{Atom, Statistic};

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
    for all in [random.normals(830, 1), random.integers(2031, 2, 30), random.low_rank(3031, 9, 2)] {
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
fn every_method_is_exact_at_any_thread_count() {
    let engines = [1, 2, 5].map(|threads| Cpu::new(&Context::new().threads(threads)));
    let mut random = Random(5);
    check(&engines, &squared(), Form::Dense64, &random.normals(2200, 2), 2000, "tree");
    check(&engines, &squared(), Form::Dense32, &random.normals(1000, 40), 800, "scan");
    check(&engines, &squared(), Form::Dense32, &random.low_rank(4300, 96, 5), 4100, "pruned-scan");
}
