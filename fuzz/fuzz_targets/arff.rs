//! ARFF gives the same cells whole and in batches, or is refused with the file's name.

#![no_main]

use std::path::Path;

use mercer_fuzz::file;
use mercer_io::{Data, Options, Reader};

/// Each row's cells and weight, or the error.
fn rows(path: &Path, at_a_time: usize) -> mercer_io::Result<Vec<(Vec<String>, f64)>> {
    let (mut reader, mut all) = (Reader::open(path, &Options::default())?, Vec::new());
    while let Some(Data::Sheet(sheet)) = reader.batch(at_a_time, usize::MAX)? {
        let weight = |row: usize| sheet.weights().map_or(1.0, |weights| weights[row]);
        let mut rows = Vec::from_iter((0..sheet.rows()).map(|row| (Vec::new(), weight(row))));
        for column in 0..sheet.columns() {
            assert_eq!(sheet.cells(column).count(), sheet.rows());
            let _ = (sheet.contents(column), sheet.integers(column));
            rows.iter_mut()
                .zip(sheet.cells(column))
                .for_each(|(row, cell)| row.0.push(cell.into()));
        }
        all.extend(rows);
    }
    Ok(all)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The prefix keeps the input from starting like a binary format.
    let file = file(".arff", &[b"%\n", bytes].concat());
    let [whole, batches] =
        [usize::MAX, 2].map(|most| rows(file.path(), most).map_err(|error| error.to_string()));
    assert_eq!(whole, batches);
    assert!(whole.err().is_none_or(|error| error.starts_with(file.path().to_str().unwrap())));
});
