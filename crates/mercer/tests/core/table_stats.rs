//! A preparation learned from batches, against the one learned from the whole table.

use std::ops::Range;

use mercer::internal::{DatasetExt, Encoder, PreparationExt, TableStats};
use mercer::{Column, Dataset, Header, Matrix, Preparation, Scale, Table};

const ROWS: usize = 6000;

/// Columns that drift, have missing values, lie far from 0, are constant, are nearly so, or are ids.
fn table(rows: Range<usize>) -> Table {
    let numbers = |value: fn(usize) -> f64| Column::numbers(rows.clone().map(value).collect());
    let texts = |text: fn(usize) -> Option<String>| {
        Column::texts(Vec::from_iter(rows.clone().map(text)).iter().map(Option::as_deref))
    };
    let columns = vec![
        numbers(|i| if i % 9 == 0 { f64::NAN } else { (i * i) as f64 / 7.0 }),
        numbers(|i| 1e6 + (i as f64).sin()),
        numbers(|_| 0.1),
        numbers(|i| f64::from(i == 4001)),
        numbers(|i| i as f64),
        numbers(|_| f64::NAN),
        texts(|i| (i % 50 > 0).then(|| format!("month {}", i / 1000))),
        texts(|i| Some(format!("key {i}"))),
    ];
    let names = ["drift", "far", "constant", "rare", "serial", "empty", "month", "key"];
    Table::new(Some(Header::new(names)), columns).unwrap()
}

fn weights() -> Vec<f64> {
    (0..ROWS).map(|i| if i < 500 { 0.0 } else { (1 + i % 3) as f64 }).collect()
}

/// The largest difference between each feature and that of the whole table, and both's warnings.
fn compare(scale: Scale, bytes: usize) -> (Vec<f64>, Vec<String>, Vec<String>) {
    let (mut stats, weights) = (TableStats::new(scale, bytes), weights());
    for first in (0..ROWS).step_by(400) {
        stats.add_table(&table(first..first + 400), Some(&weights[first..first + 400])).unwrap();
    }
    let (preparation, warnings) = stats.finish().unwrap();
    let (whole, expected) = Dataset::from_table(&table(0..ROWS), None, Some(&weights)).unwrap();
    let rows = Encoder::new(&preparation).encode(&table(0..ROWS)).unwrap();
    (differences(rows, &preparation, whole.scaled(scale).unwrap()), warnings, expected)
}

fn differences(rows: Matrix, preparation: &Preparation, whole: Dataset) -> Vec<f64> {
    let found = Dataset::unlabeled(rows).unwrap().prepared(preparation).unwrap();
    let (found, width) = (found.rows().to_vec::<f64>(), whole.rows().columns());
    assert_eq!(preparation.output_columns(), width);
    let mut worst = vec![0.0; width];
    for (at, (a, b)) in found.iter().zip(whole.rows().to_vec::<f64>()).enumerate() {
        worst[at % width] = (a - b).abs().max(worst[at % width]);
    }
    worst
}

#[test]
fn with_room_for_every_value_it_is_the_same() {
    for scale in [Scale::None, Scale::Standard, Scale::Quantile] {
        let (worst, warnings, expected) = compare(scale, 1 << 24);
        assert!(worst.iter().all(|&error| error < 1e-8), "{scale:?}: {worst:?}");
        assert_eq!(warnings, expected);
    }
}

#[test]
fn with_little_room_only_medians_and_quantiles_are_estimates() {
    let (worst, warnings, expected) = compare(Scale::Standard, 0);
    assert!(worst[0] < 0.15 && worst[1..].iter().all(|&error| error < 1e-8), "{worst:?}");
    assert_eq!(warnings[..2], expected[..2]);
    assert!(warnings[2].contains("has up to 5500 distinct texts in 5500 rows"), "{warnings:?}");
    // The one row that differs in the rare column is √3 from the others, sampled or not.
    let (worst, ..) = compare(Scale::Quantile, 0);
    assert!(worst.iter().all(|&error| error < 0.25), "{worst:?}");
}

#[test]
fn a_matrix_is_scaled_alike_and_batches_must_agree() {
    let values = Vec::from_iter((0..600).map(|i| (i % 3 * i) as f32));
    let rows = Matrix::dense(&values[..], 200, 3).unwrap();
    for scale in [Scale::Standard, Scale::Quantile, Scale::Bytes] {
        let mut stats = TableStats::new(scale, 1 << 20);
        for batch in values.chunks(150) {
            stats.add_rows(&Matrix::dense(batch, 50, 3).unwrap()).unwrap();
        }
        let error = stats.add_rows(&Matrix::dense(&values[..], 300, 2).unwrap()).unwrap_err();
        assert_eq!(error.to_string(), "the batches differ in their columns");
        let whole = Dataset::unlabeled(rows.clone()).unwrap().scaled(scale).unwrap();
        let worst = differences(rows.clone(), &stats.finish().unwrap().0, whole);
        assert!(worst.iter().all(|&error| error < 1e-6), "{scale:?}: {worst:?}");
    }
}
