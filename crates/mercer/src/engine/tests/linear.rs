//! Products with the rows themselves.

use super::support::assert_close;
use super::support::data::{DOUBLE, Form, Random, select};
use super::support::kernels::entry_tolerance;
use super::support::oracle::{product, transpose};
use super::{download, engines, upload};
use crate::engine::{Engine, Rows};

#[test]
fn products_with_chosen_rows_match_the_oracle() {
    for (rows, features, columns) in
        [(1, 1, 1), (5, 7, 3), (97, 31, 2), (193, 127, 5), (4001, 40, 3)]
    {
        let mut random = Random(1);
        let all = random.patchy(rows + 3, features);
        let chosen: Vec<usize> = (0..rows).rev().collect();
        let (w, v) = (random.normals(features, columns), random.normals(rows, columns));
        let x = select(&all, &chosen);
        let (xw, xtv) = (product(&x, &w), product(&transpose(&x), &v));
        for (form, cpu) in
            Form::ALL.into_iter().flat_map(|form| engines().into_iter().map(move |cpu| (form, cpu)))
        {
            let x = Rows::all(&form.matrix(&all)).select(chosen.iter().copied());
            let case = format!("{form:?} {rows} × {features} × {columns}");
            let projected = download(&cpu, &cpu.project(&x, &upload(&cpu, &w)).unwrap());
            assert_close(&projected, &xw, entry_tolerance(features, DOUBLE), &case);
            let accumulated = download(&cpu, &cpu.accumulate(&x, &upload(&cpu, &v)).unwrap());
            assert_close(&accumulated, &xtv, entry_tolerance(rows, DOUBLE), &case);
        }
    }
}

#[test]
fn sparse_columns_beyond_the_weights_count_for_nothing() {
    let x = Rows::all(&Form::Sparse32.matrix(&[vec![2.0, 0.0, 5.0]]));
    for cpu in engines() {
        let w = upload(&cpu, &[vec![3.0], vec![4.0]]);
        assert_eq!(download(&cpu, &cpu.project(&x, &w).unwrap()), [[6.0]]);
    }
}
