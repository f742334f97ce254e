//! The same bits whatever the threads, the cached tiles or the batch.

use std::sync::Arc;

use super::support::Listener;
use super::support::data::{Form, Grid, Random};
use super::support::kernels::Spec;
use super::{download, engines, formula, upload};
use crate::context::Context;
use crate::engine::{Algebra, Cpu, Engine, Op, Real, Rows};
use crate::error::Error;

/// Asserts that `work` reaches the pool, and gives one result at 1, 2 and 5 threads.
fn assert_same_at_any_thread_count(case: &str, work: impl Fn(&Cpu) -> Grid) {
    let at = |threads| {
        let listener = Arc::new(Listener::patient());
        let result = work(&Cpu::new(&Context::new().threads(threads).observer(listener.clone())));
        assert!(listener.asked() > 0, "{case} is too small to reach the pool");
        result
    };
    let alone = at(1);
    assert!(at(2) == alone && at(5) == alone, "{case} depends on the thread count");
}

#[test]
fn kernel_operations_do_not_depend_on_the_thread_count() {
    fn check<T: Real>(form: Form, features: usize) {
        let mut random = Random(1);
        let z = Rows::all(&form.matrix(&random.patchy(1600, features)));
        let (x, v) = (z.select(0..385), random.normals(1600, 2));
        let formula = formula(&Spec::Rbf(0.1), features);
        let k = |cpu: &Cpu| cpu.operator::<T>(&formula, z.clone()).unwrap();
        assert_same_at_any_thread_count("block", |cpu| {
            download(cpu, &cpu.block(&k(cpu), &x).unwrap())
        });
        assert_same_at_any_thread_count("apply", |cpu| {
            download(cpu, &cpu.apply(&k(cpu), &x, &upload(cpu, &v)).unwrap())
        });
        assert_same_at_any_thread_count("apply_symmetric", |cpu| {
            download(cpu, &cpu.apply_symmetric(&k(cpu), &upload(cpu, &v)).unwrap())
        });
    }
    check::<f32>(Form::Dense32, 30);
    check::<f64>(Form::Dense64, 3);
    check::<f32>(Form::Sparse32, 30);
}

#[test]
fn dense_algebra_does_not_depend_on_the_thread_count() {
    let a = Random(2).normals(1100, 420);
    let gram = |cpu: &Cpu| {
        let mut gram = cpu.zeros(420, 420).unwrap();
        cpu.add_gram(&mut gram, Op::Plain(&upload::<f32>(cpu, &a))).unwrap();
        gram
    };
    assert_same_at_any_thread_count("product", |cpu| {
        let (a, b) = (upload::<f32>(cpu, &a), upload(cpu, &a[..31]));
        download(cpu, &cpu.product(Op::Plain(&a), Op::Transposed(&b)).unwrap())
    });
    assert_same_at_any_thread_count("gram, cholesky and solve", |cpu| {
        let (mut lower, mut b) = (gram(cpu), upload(cpu, &a[..420]));
        assert!(cpu.cholesky(&mut lower).unwrap());
        cpu.solve_cholesky(&lower, &mut b).unwrap();
        download(cpu, &b)
    });
}

#[test]
fn cached_tiles_do_not_change_a_product() {
    fn check<T: Real>(spec: &Spec, form: Form, features: usize) {
        let mut random = Random(3);
        let z = Rows::all(&form.matrix(&spec.admissible(&random.normals(800, features))));
        let (formula, v) = (formula(spec, features), random.normals(800, 7));
        for cpu in engines() {
            let mut k = cpu.operator::<T>(&formula, z.clone()).unwrap();
            let all = cpu.cost::<T>(&formula, &z).cacheable_bytes;
            let mut product = |bytes, cached: [bool; 2]| {
                cpu.cache_tiles(&mut k, bytes).unwrap();
                assert_eq!([k.cached(0, 0).is_some(), k.cached(2, 2).is_some()], cached);
                download(&cpu, &cpu.apply_symmetric(&k, &upload(&cpu, &v)).unwrap())
            };
            let none = product(0, [false, false]);
            assert!(product(all * 3 / 4, [true, false]) == none, "{spec:?}: some tiles kept");
            assert!(product(usize::MAX, [true, true]) == none, "{spec:?}: all tiles kept");
        }
    }
    check::<f32>(&Spec::Rbf(0.02), Form::Dense32, 40);
    check::<f64>(&Spec::Chi2(0.2), Form::Dense64, 5);
    check::<f32>(&Spec::Laplacian(0.1), Form::Sparse32, 8);
}

#[test]
fn a_rows_product_does_not_depend_on_its_batch() {
    let mut random = Random(4);
    let (z, v) =
        (Rows::all(&Form::Dense32.matrix(&random.normals(400, 30))), random.normals(400, 4));
    for cpu in engines() {
        let k = cpu.operator::<f32>(&formula(&Spec::Rbf(0.03), 30), z.clone()).unwrap();
        let apply = |x: &Rows| download(&cpu, &cpu.apply(&k, x, &upload(&cpu, &v)).unwrap());
        let together = apply(&z);
        for row in [0, 5, 97, 399] {
            assert_eq!(apply(&z.select([row]))[0], together[row]);
        }
    }
}

#[test]
fn a_cancelled_operation_returns_no_partial_result() {
    let z = Rows::all(&Form::Dense32.matrix(&Random(5).normals(800, 40)));
    let engine = || Cpu::new(&Context::new().observer(Arc::new(Listener::cancelling_after(0))));
    let mut k = engines()[0].operator::<f32>(&formula(&Spec::Rbf(0.03), 40), z.clone()).unwrap();
    let v = engine().zeros(800, 1).unwrap();
    assert!(matches!(engine().block(&k, &z), Err(Error::Cancelled)));
    assert!(matches!(engine().apply(&k, &z, &v), Err(Error::Cancelled)));
    assert!(matches!(engine().apply_symmetric(&k, &v), Err(Error::Cancelled)));
    assert!(matches!(engine().cache_tiles(&mut k, usize::MAX), Err(Error::Cancelled)));
    assert!(k.cached(0, 0).is_none());
}
