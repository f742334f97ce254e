//! IDX gives the same rows whole, in batches and gzipped, which hides its length, or is refused.

#![no_main]

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use mercer_fuzz::{file, rows};
use mercer_io::{Options, read_labels};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if !bytes.starts_with(&[0, 0]) {
        return;
    }
    let mut zipper = GzEncoder::new(Vec::new(), Compression::none());
    zipper.write_all(bytes).unwrap();
    let (plain, zipped) = (file("", bytes), file(".gz", &zipper.finish().unwrap()));
    let options = Options::default();
    let whole = rows(plain.path(), &options, usize::MAX);
    assert_eq!(rows(plain.path(), &options, 2), whole);
    assert_eq!(rows(zipped.path(), &options, 3), whole);
    if let Ok(labels) = read_labels(zipped.path(), whole.map_or(1, |rows| rows.len()), &options) {
        assert_eq!(labels.cells(0).count(), labels.rows());
    }
});
