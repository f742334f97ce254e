//! LIBSVM text gives the same rows whole and in batches, or is refused, however it is numbered.

#![no_main]

use mercer_fuzz::{file, rows};
use mercer_io::{Data, KernelRows, Options, Reader};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut options = Options::default();
    options.zero_based = Some(bytes.len().is_multiple_of(2));
    options.kernel_rows =
        [None, Some(KernelRows::Training), Some(KernelRows::Queries)][bytes.len() % 3];
    let named = file(".libsvm", bytes);
    assert_eq!(rows(named.path(), &options, 2), rows(named.path(), &options, usize::MAX));

    // With no name to go by, whatever does not look like LIBSVM is read as a table.
    let reader = Reader::open(file("", bytes).path(), &Options::default());
    let whole = reader.and_then(|mut reader| reader.batch(usize::MAX, usize::MAX));
    if let Ok(Some(Data::Sparse { labels: sheet, .. } | Data::Sheet(sheet))) = whole {
        for column in 0..sheet.columns() {
            assert_eq!(sheet.cells(column).count(), sheet.rows());
            let _ = (sheet.contents(column), sheet.integers(column));
        }
    }
});
