//! The dense algebra, at sizes around the edges of its blocks. No instruction level reaches it.

use super::support::assert_close;
use super::support::data::{DOUBLE, Grid, Random, column, grid, map, narrow, select};
use super::support::kernels::entry_tolerance;
use super::support::oracle::{dot, product, transpose};
use super::{download, upload};
use crate::context::Context;
use crate::engine::{Algebra, Cpu, Op, Real};

fn engine() -> Cpu {
    Cpu::new(&Context::new().threads(2))
}

fn lower(a: &[Vec<f64>]) -> Grid {
    grid(a.len(), a.len(), |i, j| if j <= i { a[i][j] } else { 0.0 })
}

/// A symmetric matrix whose eigenvalues lie between about 2√n and 6√n.
fn definite(n: usize) -> Grid {
    let noise = Random(1).normals(n, n);
    grid(n, n, |i, j| if i == j { 4.0 * (n as f64).sqrt() } else { noise[i.max(j)][i.min(j)] })
}

#[test]
fn products_match_the_oracle_in_every_orientation() {
    fn check<T: Real>(m: usize, depth: usize, n: usize) {
        let (cpu, mut random) = (engine(), Random(2));
        let (a, b, c) = (random.normals(m, depth), random.normals(depth, n), random.normals(m, n));
        let ab = product(&a, &b);
        let expected = grid(m, n, |i, j| c[i][j] - 0.5 * ab[i][j]);
        let [at, bt, a, b] = [transpose(&a), transpose(&b), a, b].map(|m| upload::<T>(&cpu, &m));
        for (left, right) in [
            (Op::Plain(&a), Op::Plain(&b)),
            (Op::Plain(&a), Op::Transposed(&bt)),
            (Op::Transposed(&at), Op::Plain(&b)),
            (Op::Transposed(&at), Op::Transposed(&bt)),
        ] {
            let mut out = upload(&cpu, &c);
            cpu.add_product(&mut out, -0.5, left, right).unwrap();
            let tolerance = entry_tolerance(depth, T::PRECISION.roundoff());
            assert_close(
                &download(&cpu, &out),
                &expected,
                tolerance,
                &format!("{m} × {depth} × {n}"),
            );
        }
    }
    for (m, depth, n) in [
        (1, 1, 1),
        (5, 7, 31),
        (1, 800, 12),
        (385, 1, 7),
        (127, 31, 515),
        (800, 127, 1),
        (4203, 131, 3),
        (131, 4203, 3),
    ] {
        check::<f32>(m, depth, n);
        check::<f64>(m, depth, n);
    }
}

#[test]
fn gram_matrices_accumulate_in_the_lower_triangle() {
    fn check<T: Real>(rows: usize, size: usize) {
        let (cpu, a) = (engine(), Random(3).normals(rows, size));
        let mut out = upload(&cpu, &grid(size, size, |_, _| 1.0));
        cpu.add_gram(&mut out, Op::Plain(&upload::<T>(&cpu, &a))).unwrap();
        let expected = lower(&map(&product(&transpose(&a), &a), |value| value + 1.0));
        let tolerance = entry_tolerance(rows, T::PRECISION.roundoff());
        assert_close(
            &lower(&download(&cpu, &out)),
            &expected,
            tolerance,
            &format!("{rows} × {size}"),
        );
    }
    for (rows, size) in [(1, 1), (7, 5), (5, 127), (1025, 49), (31, 385)] {
        check::<f32>(rows, size);
        check::<f64>(rows, size);
    }
}

#[test]
fn cholesky_factorizes_and_solves_from_the_lower_triangle() {
    let cpu = engine();
    for (n, columns) in [(1, 1), (7, 5), (127, 33), (193, 2), (385, 12)] {
        let (a, x) = (definite(n), Random(4).normals(n, columns));
        let (tolerance, case) = (entry_tolerance(n, DOUBLE), format!("{n} rows"));
        let mut factor = upload(&cpu, &lower(&a));
        assert!(cpu.cholesky(&mut factor).unwrap());
        let l = lower(&download(&cpu, &factor));
        assert_close(
            &product(&l, &product(&transpose(&l), &x)),
            &product(&a, &x),
            tolerance,
            &case,
        );

        let mut b = upload(&cpu, &product(&l, &x));
        cpu.solve_triangular(Op::Plain(&factor), &mut b).unwrap();
        assert_close(&download(&cpu, &b), &x, tolerance, &case);
        let mut b = upload(&cpu, &product(&a, &x));
        cpu.solve_cholesky(&factor, &mut b).unwrap();
        assert_close(&download(&cpu, &b), &x, tolerance, &case);
    }
}

#[test]
fn cholesky_notices_a_bad_pivot_in_any_panel() {
    let cpu = engine();
    for (row, value) in [(0, 0.0), (191, -1.0), (192, -1.0), (199, f64::NAN)] {
        let mut a = definite(200);
        a[row][row] = value;
        assert!(!cpu.cholesky(&mut upload(&cpu, &a)).unwrap(), "{value} in row {row}");
    }
}

#[test]
fn eigenvectors_are_orthonormal_and_rebuild_the_matrix() {
    let cpu = engine();
    for n in [1, 5, 31, 131] {
        let noise = Random(5).normals(n, n);
        let a = grid(n, n, |i, j| noise[i.max(j)][i.min(j)]);
        let (values, vectors) = cpu.eigen(&upload(&cpu, &lower(&a))).unwrap();
        let (q, tolerance) = (download(&cpu, &vectors), entry_tolerance(n, DOUBLE));
        assert!(values.is_sorted());
        let identity = grid(n, n, |i, j| f64::from(i == j));
        assert_close(&product(&transpose(&q), &q), &identity, tolerance, "QᵀQ");
        let scaled = grid(n, n, |i, j| q[i][j] * values[j]);
        assert_close(&product(&scaled, &transpose(&q)), &a, tolerance, "QΛQᵀ");
    }
}

#[test]
fn entrywise_operations_are_exact_on_small_integers() {
    let (cpu, mut random) = (engine(), Random(6));
    let (a, b) = (random.integers(31, 5, 9), random.integers(31, 5, 9));
    let (mut y, x) = (upload::<f64>(&cpu, &a), upload::<f64>(&cpu, &b));
    assert_eq!(cpu.row_squares(&y).unwrap(), a.iter().map(|row| dot(row, row)).collect::<Vec<_>>());
    let dots = product(&transpose(&a), &b);
    assert_eq!(cpu.column_dots(&y, &x).unwrap(), (0..5).map(|j| dots[j][j]).collect::<Vec<_>>());
    assert_eq!(
        download(&cpu, &cpu.select_rows(&y, &[30, 0, 30]).unwrap()),
        select(&a, &[30, 0, 30])
    );

    let steps: Vec<f64> = (0..31).map(f64::from).collect();
    cpu.combine(&mut y, &x, |j| (2.0, -steps[j])).unwrap();
    cpu.scale_rows(&mut y, &upload(&cpu, &column(&steps))).unwrap();
    cpu.scale_columns(&mut y, &steps[3..8]).unwrap();
    let expected =
        grid(31, 5, |i, j| (2.0 * a[i][j] - steps[j] * b[i][j]) * steps[i] * steps[3 + j]);
    assert_eq!(download(&cpu, &y), expected);

    let mut square = upload(&cpu, &a[..5]);
    cpu.add_to_diagonal(&mut square, 0.5).unwrap();
    assert_eq!(download(&cpu, &square), grid(5, 5, |i, j| a[i][j] + f64::from(i == j) / 2.0));
}

#[test]
fn appended_and_converted_columns_keep_their_places() {
    let (cpu, a) = (engine(), map(&Random(7).normals(7, 3), |value| value / 3.0));
    let mut grown = cpu.reserve::<f32>(7, 8).unwrap();
    for _ in 0..2 {
        cpu.append(&mut grown, &cpu.convert(&upload::<f64>(&cpu, &a)).unwrap()).unwrap();
    }
    assert_eq!(download(&cpu, &grown), grid(7, 6, |i, j| narrow(a[i][j % 3])));
}
