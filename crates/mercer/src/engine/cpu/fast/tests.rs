//! The fast methods against naive float64 sums, with their limit on time lifted so that small
//! problems reach them.

use super::problem::Problem;
use super::{Method, multipole, plan, vecchia};
use crate::context::Context;
use crate::engine::tests::support::data::{Form, Grid, Random, array, grid, map, of_array};
use crate::engine::tests::support::kernels::Spec;
use crate::engine::tests::support::oracle::{dot, product, solve};
use crate::engine::{Algebra, Cpu, Engine, MIN_FAST_RTOL, Rows, Tolerance};
use crate::kernel::{Formula, Smoothness};

const SHAPES: usize = 9;

/// Sources and targets of one of the shapes that are hard for a tree.
fn shape(which: usize, rows: usize, features: usize, random: &mut Random) -> (Grid, Grid) {
    let (centers, normal) = (random.normals(7, features), random.normals(2 * rows, features));
    let mut all = grid(2 * rows, features, |i, j| match which {
        0 | 1 => normal[i][j],
        // Clusters of very different sizes.
        2 => 3.0 * centers[i % 7][j] + normal[i][j] * 0.1_f64.powi(i as i32 % 7),
        // A line, a sphere, and a lattice whose points are on the cells' corners.
        3 => normal[i][0] * (j + 1) as f64,
        4 => normal[i][j] / dot(&normal[i], &normal[i]).sqrt(),
        5 => (4.0 * normal[i][j]).round() / 4.0,
        // Many copies of one point, data far from the origin, and heavy tails.
        6 if i % 8 > 0 => 0.3,
        6 => normal[i][j],
        7 => normal[i][j] - 1e10,
        _ => normal[i][j] / normal[(i + 1) % rows][j].powi(3),
    });
    let targets = all.split_off(rows);
    // The second shape has its targets far from the sources.
    (all, map(&targets, |value| if which == 1 { value + 9.0 } else { value }))
}

fn kernel(which: usize, features: usize, gamma: f64) -> Spec {
    let matern = |smoothness| Spec::Matern(gamma, smoothness);
    match which % 7 {
        0 => Spec::Rbf(gamma),
        1 => matern(Smoothness::Half),
        2 => matern(Smoothness::ThreeHalves).stretched(features),
        3 => matern(Smoothness::FiveHalves).by(1e6),
        4 => Spec::Laplacian(gamma.sqrt()),
        5 => {
            Spec::Rbf(gamma).stretched(features).plus(Spec::Matern(30.0 * gamma, Smoothness::Half))
        }
        _ => matern(Smoothness::ThreeHalves).times(Spec::Rbf(gamma / 10.0).stretched(features)),
    }
}

/// The method for K(X, Z)·V, or without V for any product with K(Z, Z).
fn method(
    cpu: &Cpu,
    formula: &Formula,
    (x, z): (&Rows, &Rows),
    v: Option<&Grid>,
    rtol: f64,
) -> Method {
    let Formula::Computed(tree) = formula else { unreachable!() };
    let (columns, v) = (v.map_or(1, |v| v[0].len()), v.map(|v| cpu.upload(&array(v)).unwrap()));
    let (v, uses, time, bytes) = (v.as_ref(), 1.0, 1e15, 1e9);
    let problem =
        Problem { formula, tree, x, z, v, columns, rtol, is_entrywise: false, uses, time, bytes };
    plan::<f64>(cpu, &problem, MIN_FAST_RTOL).unwrap().expect("time and memory are ample")
}

fn apply(cpu: &Cpu, method: &Method, formula: &Formula, rows: (&Rows, &Rows), v: &Grid) -> Grid {
    let (scales, v) = (vec![1.0; v[0].len()], cpu.upload(&array(v)).unwrap());
    let product = method.apply::<f64>(cpu, formula, rows, &v, &scales).unwrap();
    of_array(&cpu.download(&product).unwrap())
}

/// Asserts the error bound in each column, on a sample of the targets.
fn assert_within(spec: &Spec, (x, z): (&Grid, &Grid), v: &Grid, found: &Grid, rtol: f64) {
    let sample = Vec::from_iter((0..x.len()).step_by(x.len() / 37));
    // The difference is taken first, since dividing distant rows by length scales would round them.
    let k = grid(sample.len(), z.len(), |i, j| {
        let difference = Vec::from_iter(x[sample[i]].iter().zip(&z[j]).map(|(x, z)| x - z));
        spec.value(&difference, &vec![0.0; difference.len()])
    });
    let (exact, sizes) = (product(&k, v), product(&k, &map(v, f64::abs)));
    for j in 0..v[0].len() {
        let norm = |values: &mut dyn Iterator<Item = f64>| values.fold(0.0, f64::hypot);
        let error = norm(&mut sample.iter().zip(&exact).map(|(&i, exact)| found[i][j] - exact[j]));
        let size = norm(&mut sizes.iter().map(|row| row[j]));
        assert!(error <= rtol * size + 1e-280, "{spec:?}: {error:e} of {size:e}, rtol {rtol:e}");
    }
}

fn rows_of(grid: &Grid) -> Rows<'static> {
    Rows::all(&Form::Dense64.matrix(grid))
}

#[test]
fn the_multipole_method_meets_its_tolerance_on_every_shape_kernel_and_width() {
    let (engines, mut random) = (Cpu::at_every_level(&Context::new().threads(2)), Random(16));
    let (mut interpolating, mut cases) = ([0; 3], 0..);
    for (features, which, _) in
        (1..=3).flat_map(|d| (0..SHAPES).flat_map(move |s| (0..4).map(move |r| (d, s, r))))
    {
        let case = cases.next().unwrap();
        let (z, x) = shape(which, 1000 * features, features, &mut random);
        let spec = kernel(case, features, [1e-5, 0.05, 1.0, 1.0, 20.0, 1e5][random.below(6)]);
        let rtol = [1e-2, 1e-4, 1e-6, 1e-9, 1e-12][random.below(5)];
        // Mixed signs, one sign, and a single tiny weight.
        let signed = random.normals(z.len(), 1);
        let v =
            grid(z.len(), 1 + case % 3, |i, j| [signed[i][0], 1.0, 1e-9 * f64::from(i == 5)][j]);
        let (cpu, formula) =
            (&engines[case % engines.len()], spec.kernel().formula(features).unwrap());
        let rows = (&rows_of(&x), &rows_of(&z));
        let method = method(cpu, &formula, rows, Some(&v), rtol);
        assert_within(&spec, (&x, &z), &v, &apply(cpu, &method, &formula, rows, &v), rtol);
        let Method::Multipole(plan) = method else { panic!("there are few features") };
        interpolating[features - 1] += usize::from(translations(&plan) > 0);
    }
    assert!(interpolating.iter().all(|&count| count >= 12), "{interpolating:?}");
}

fn translations(plan: &multipole::Plan) -> usize {
    let cells = plan.levels.iter().flat_map(|level| &level.targets);
    cells.map(|(_, interactions)| interactions.interpolated.len()).sum()
}

#[test]
fn a_plan_for_solvers_is_symmetric_and_accurate_for_any_vector() {
    let (cpu, mut random) = (Cpu::new(&Context::new()), Random(3));
    for (case, which) in [0, 2, 6, 8].into_iter().enumerate() {
        let (z, _) = shape(which, 3000, 2, &mut random);
        let (spec, rows) = (kernel(case + 1, 2, 1.0), rows_of(&z));
        let formula = spec.kernel().formula(2).unwrap();
        let method = method(&cpu, &formula, (&rows, &rows), None, 1e-3);
        let v = random.normals(z.len(), 2);
        let found = apply(&cpu, &method, &formula, (&rows, &rows), &v);
        assert_within(&spec, (&z, &z), &v, &found, 1e-3);
        let form =
            |a: usize, b: usize| v.iter().zip(&found).map(|(v, kv)| v[a] * kv[b]).sum::<f64>();
        assert!((form(0, 1) - form(1, 0)).abs() < 1e-11 * (form(0, 0) + form(1, 1)), "{spec:?}");
    }
}

#[test]
fn tiles_are_skipped_between_clusters_of_many_features() {
    let (cpu, mut random) = (Cpu::new(&Context::new()), Random(4));
    for (case, features) in [2, 5, 8, 40, 8, 8, 8].into_iter().enumerate() {
        let (centers, noise) = (random.normals(12, features), random.normals(5000, features));
        let mut z = grid(5000, features, |i, j| 1e3 * centers[i % 12][j] + noise[i][j] + 1e6);
        let (x, v) = (z.split_off(3000), random.normals(3000, 2));
        let spec = kernel(case, features, 1.0 / features as f64);
        let (formula, rows) =
            (spec.kernel().formula(features).unwrap(), (&rows_of(&x), &rows_of(&z)));
        let method = method(&cpu, &formula, rows, Some(&v), 1e-16);
        assert_within(&spec, (&x, &z), &v, &apply(&cpu, &method, &formula, rows, &v), 1e-13);
        let Method::Skipping(plan) = method else { panic!("the tolerance is at rounding") };
        let direct = 2000.0 * 3000.0 * cpu.cost::<f64>(&formula, rows.1).entry;
        assert!(plan.cost < 0.2 * direct, "{spec:?} keeps {}", plan.cost / direct);
    }
}

#[test]
fn the_engine_plans_only_where_it_pays_and_fits_and_ignores_the_thread_count() {
    let (z, _) = shape(2, 30_000, 2, &mut Random(5));
    let (rows, v) = (rows_of(&z), array(&Random(6).normals(z.len(), 1)));
    let formula = |spec: Spec| spec.kernel().formula(2).unwrap();
    let fast = |threads: usize, formula: &Formula, x: &Rows, rtol: f64, bytes: f64| {
        let cpu = Cpu::new(&Context::new().threads(threads));
        let found = cpu.apply_fast::<f64>(
            formula,
            (x, &rows),
            &cpu.upload(&v).unwrap(),
            Tolerance::in_norm(rtol),
            bytes,
        );
        found.unwrap().map(|product| cpu.download(&product).unwrap())
    };
    let matern = formula(kernel(1, 2, 1.0));
    let alone = fast(1, &matern, &rows, 1e-6, 1e9);
    assert!(alone.is_some() && fast(5, &matern, &rows, 1e-6, 1e9) == alone);
    assert_eq!(fast(2, &matern, &rows.select(0..50), 1e-6, 1e9), None);
    assert_eq!(fast(2, &matern, &rows, 1e-6, 2e6), None);
    assert_eq!(fast(2, &matern, &rows, 1e-16, 1e9), None);
    assert_eq!(fast(2, &formula(Spec::Polynomial(1.0, 1.0, 2)), &rows, 1e-6, 1e9), None);
}

#[test]
fn vecchias_factor_is_exact_on_few_rows_and_close_on_more() {
    let (cpu, mut random) = (Cpu::new(&Context::new()), Random(7));
    for (rows, features, which, tolerance) in
        [(32, 3, 0, 1e-10), (30, 2, 6, 1e-10), (250, 1, 0, 0.02), (250, 2, 7, 0.02)]
    {
        let (z, _) = shape(which, rows, features, &mut random);
        let spec = Spec::Matern(1.0, Smoothness::Half).stretched(features);
        let noise = Vec::from_iter((0..rows).map(|row| 0.01 * (1 + row % 3) as f64));
        let (k, b) = (spec.matrix(&z, &z), random.normals(rows, 2));
        let exact = solve(&grid(rows, rows, |i, j| k[i][j] + f64::from(i == j) * noise[i]), &b);
        let formula = spec.kernel().formula(features).unwrap();
        let found =
            vecchia::factorize(&cpu, &formula, &rows_of(&z), &noise).unwrap().solve(&array(&b));
        let mut error = array(&exact);
        error.add_scaled(-1.0, &found);
        assert!(
            error.dot(&error).sqrt() < tolerance * found.dot(&found).sqrt(),
            "{rows} × {features}"
        );
    }
}
