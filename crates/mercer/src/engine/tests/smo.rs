//! One round of SMO, on working sets around the widths of the vectors.

use std::iter::once;

use super::support::assert_within;
use super::support::data::{Form, Random, column};
use super::support::kernels::Spec;
use super::support::oracle::product;
use super::{engines, formula};
use crate::engine::{Real, Rows, Smo, Variable, WorkingSet};

fn check<T: Real>(size: usize, features: usize, groups: usize, goal: f64) {
    let (n, spec, mut random) = (size + 5, Spec::Rbf(2.0 / features as f64), Random(1));
    let mut x = random.normals(n, features);
    // Equal rows have no curvature between them.
    x[n - 1] = x[n - 2].clone();
    let (k, rows) = (spec.matrix(&x, &x), Rows::all(&Form::Dense32.matrix(&x)));
    let variable = |at: usize| {
        let (lower, upper) = if at % 4 < 2 { (0.0, 1.5) } else { (-0.5, 0.0) };
        Variable {
            row: n - 1 - at,
            group: at % groups,
            value: 0.0,
            lower,
            upper,
            target: random.normal(),
        }
    };
    let variables: Vec<Variable> = (0..size).map(variable).collect();
    // Each step leaves one rounding in each slope, and there are a few steps for each variable.
    let rounding = 16.0 * size as f64 * T::PRECISION.roundoff();
    for (cpu, bytes) in engines().iter().flat_map(|cpu| [(cpu, 0), (cpu, 1 << 30)]) {
        let (case, segments) =
            (format!("{size} × {features} in {bytes} bytes"), once(0..n).collect());
        let cache =
            cpu.row_cache::<T>(&formula(&spec, features), rows.clone(), segments, bytes).unwrap();
        let slopes = variables.iter().map(|variable| variable.target).collect();
        let mut set =
            WorkingSet { variables: variables.clone(), slopes, gap: goal, steps: 100_000 };
        let (mut fitted, active) = (vec![0.0; n], Vec::from_iter(0..n));
        let steps =
            cpu.round(&mut cpu.subproblem(&cache, &[0]), &mut set, &active, &mut fitted).unwrap();
        assert!(steps < set.steps, "{case}");

        let mut beta = vec![0.0; n];
        set.variables.iter().for_each(|variable| beta[variable.row] = variable.value);
        let exact = product(&k, &column(&beta));
        assert_within(&column(&fitted), &exact, |_, _| rounding, &case);
        for group in 0..groups {
            let own = || set.variables.iter().filter(|variable| variable.group == group);
            let slope = |variable: &Variable| variable.target - exact[variable.row][0];
            assert!(own().all(|v| (v.lower..=v.upper).contains(&v.value)), "{case}");
            assert!(own().map(|variable| variable.value).sum::<f64>().abs() < 1e-12, "{case}");
            let rising = own().filter(|v| v.can_rise()).map(slope).fold(f64::MIN, f64::max);
            let falling = own().filter(|v| v.can_fall()).map(slope).fold(f64::MAX, f64::min);
            assert!(rising - falling <= goal + rounding, "{case}: {}", rising - falling);
        }
    }
}

#[test]
fn a_round_reaches_its_gap_within_the_constraints() {
    for size in [1, 2, 3, 15, 16, 17, 127] {
        for (features, groups) in [(3, 1), (3, 2), (48, 1), (48, 2)] {
            check::<f32>(size, features, groups, 1e-3);
            check::<f64>(size, features, groups, 1e-9);
        }
    }
}
