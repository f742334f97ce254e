//! Memory limits against the process's measured peak, which counts mapped buffers too.

use std::process::Command;
use std::{env, fs, thread};

use mercer::internal::{IntegerType, ModelExt, TableExt, integer_matrix};
use mercer::{
    Auto, Column, Context, Dataset, Kernel, Matrix, Neighbors, Ridge, RidgeSolver, Scale, Table,
};

use crate::context;
use crate::support::data::Random;

/// Runs the calling test again, alone in a process, so that the peak is its own.
fn alone(test: impl FnOnce()) {
    const MARK: &str = "MERCER_TEST_ALONE";
    if env::var_os(MARK).is_some() {
        return test();
    }
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([thread::current().name().unwrap(), "--exact", "--include-ignored"]);
    let output = command.env(MARK, "1").output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && text.contains(" 1 passed"), "{text}");
}

fn status_bytes(field: &str) -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let value = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    1024 * value.split_whitespace().next().unwrap().parse::<u64>().unwrap()
}

/// Call it after a small run of the same work, which pages in the code and starts the threads.
#[track_caller]
fn assert_within_limit(limit: u64, work: impl FnOnce(&Context)) {
    let before = status_bytes("VmRSS:");
    work(&context().memory_limit(limit));
    let growth = status_bytes("VmHWM:") - before;
    assert!(growth <= limit, "the peak rose by {growth} bytes under a limit of {limit}");
}

/// Rows that never exist in a second copy, which would raise the peak.
fn matrix(rows: usize, features: usize) -> Matrix<'static> {
    let mut random = Random(1);
    let values: Vec<f32> = (0..rows * features).map(|_| random.uniform() as f32).collect();
    Matrix::dense(values, rows, features).unwrap()
}

fn dataset(rows: usize, features: usize) -> Dataset<'static> {
    Dataset::new(matrix(rows, features), Random(2).normals(rows, 1).concat()).unwrap()
}

fn check_ridge(solver: RidgeSolver, rows: usize, features: usize, limit: u64) {
    alone(|| {
        let ridge = Ridge::new(Kernel::rbf(0.1)).solver(solver);
        ridge.fit(&dataset(400, features), &context()).unwrap();
        let data = dataset(rows, features);
        assert_within_limit(limit, |context| {
            assert!(ridge.fit(&data, context).unwrap().report().converged);
        });
    });
}

#[test]
fn iterating_with_some_tiles_kept_stays_within_the_limit() {
    // All of the tiles would take 54 MB.
    check_ridge(RidgeSolver::ConjugateGradient, 4800, 40, 30_000_000);
}

#[test]
fn factorizing_stays_within_the_limit() {
    // The matrix takes 26 MB, so there is no room for a copy.
    check_ridge(RidgeSolver::Cholesky, 1800, 3, 34_000_000);
}

#[test]
fn neighbor_predictions_stay_within_the_limit() {
    alone(|| {
        let model = Neighbors::new(3).fit(&dataset(50, 500), &context()).unwrap();
        model.scores(&matrix(400, 500), &context()).unwrap();
        let queries = matrix(10_000, 500);
        assert_within_limit(4_000_000, |context| drop(model.scores(&queries, context).unwrap()));
    });
}

#[test]
fn the_automatic_model_of_bytes_stays_within_the_limit() {
    alone(|| {
        // As float64 the rows would take 32 MB.
        let (rows, mut random) = (20_000, Random(3));
        let bytes = Vec::from_iter((0..rows * 200).map(|_| random.below(256) as u8));
        let work = |rows: usize, context: &Context| {
            let x = integer_matrix(IntegerType::U8, &bytes[..rows * 200], rows, 200).unwrap();
            let y = Vec::from_iter((0..rows).map(|row| f64::from(bytes[row * 200])));
            let data = Dataset::new(x, y).unwrap();
            let auto = Auto::new().scale(Scale::Standard).centers(40);
            auto.fit(&data, context).unwrap().scores(data.rows(), context).unwrap();
        };
        work(40, &context());
        assert_within_limit(16_000_000, |context| work(rows, context));
    });
}

#[test]
fn the_automatic_model_of_many_categories_stays_within_the_limit() {
    alone(|| {
        // As dense features the rows would take 96 MB.
        let names = Vec::from_iter((0..120).map(|level| format!("level {level}")));
        let table = |rows: usize| {
            let mut random = Random(4);
            let column = |_| Column::texts((0..rows).map(|_| Some(&*names[random.below(120)])));
            (
                Table::new(None, (0..5).map(column).collect()).unwrap(),
                Random(5).normals(rows, 1).concat(),
            )
        };
        let work = |(table, y): (Table, Vec<f64>), limit: u64, context: &Context| {
            let data = table.to_dataset(Some(y.into()), None, limit).unwrap().0;
            let model = Auto::new().scale(Scale::Standard).centers(40).fit(&data, context).unwrap();
            model.scores(&model.encode_table(&table, limit).unwrap().0, context).unwrap();
        };
        work(table(150), 0, &context());
        let large = table(20_000);
        assert_within_limit(24_000_000, |context| work(large, 24_000_000, context));
    });
}
