//! Every format, read from real files.

mod arff;
mod batches;
mod binary;
mod libsvm;
mod spaces;
mod tables;
mod totals;

use std::io::Write;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use mercer_io::{Data, Options, Reader, Sheet};
use proptest::prelude::*;

fn with_file<T>(name: &str, bytes: impl AsRef<[u8]>, read: impl FnOnce(&Path) -> T) -> T {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    read(&path)
}

fn whole(path: &Path, options: &Options) -> mercer_io::Result<Data> {
    Ok(Reader::open(path, options)?.batch(usize::MAX, usize::MAX)?.unwrap())
}

fn read_with(bytes: impl AsRef<[u8]>, options: &Options) -> mercer_io::Result<Data> {
    with_file("sample", bytes, |path| whole(path, options))
}

fn read(bytes: impl AsRef<[u8]>) -> mercer_io::Result<Data> {
    read_with(bytes, &Options::default())
}

#[track_caller]
fn sheet_with(bytes: impl AsRef<[u8]>, options: &Options) -> Sheet {
    match read_with(bytes, options).unwrap() {
        Data::Sheet(sheet) => sheet,
        other => panic!("{other:?} is not a table"),
    }
}

#[track_caller]
fn sheet(bytes: impl AsRef<[u8]>) -> Sheet {
    sheet_with(bytes, &Options::default())
}

/// The column names and then each row, with a bar between cells.
fn grid(sheet: &Sheet) -> Vec<String> {
    let columns = Vec::from_iter((0..sheet.columns()).map(|j| Vec::from_iter(sheet.cells(j))));
    let row = |i: usize| Vec::from_iter(columns.iter().map(|cells| cells[i])).join("|");
    [sheet.header().names().join("|")].into_iter().chain((0..sheet.rows()).map(row)).collect()
}

/// The first column of a file of labels.
fn labels(bytes: impl AsRef<[u8]>, rows: usize) -> mercer_io::Result<Vec<String>> {
    let read = |path: &Path| mercer_io::read_labels(path, rows, &Options::default());
    Ok(with_file("sample", bytes, read)?.cells(0).map(String::from).collect())
}

/// Asserts that the message has `expected` right after the file's name.
#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: mercer_io::Result<T>, expected: &str) {
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(&format!("sample{expected}")), "{message}");
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_member_of_a_gzip_file_is_read() {
    let members = [gzip(b"a\nb\n"), gzip(b"a\n")].concat();
    assert_eq!(labels(&members, 3).unwrap(), ["a", "b", "a"]);
    assert_refused(read(&members[..members.len() - 3]), ": the file is cut short");
}

#[test]
fn other_formats_are_named() {
    assert_refused(read(b"PK\x03\x04 and so on"), ": it is a zip archive");
    assert_refused(read(""), ": the file is empty");
}

#[test]
fn text_labels_may_have_a_header_and_must_match_the_rows() {
    assert_eq!(labels("digit\n3\n4\n", 2).unwrap(), ["3", "4"]);
    assert_eq!(labels("city\nNew York\nRome\n", 2).unwrap(), ["New York", "Rome"]);
    assert_eq!(labels("New York\nRome\nRome\n", 3).unwrap(), ["New York", "Rome", "Rome"]);
    assert_refused(labels("digit\n3\n4\n", 3), ": it has 2 labels for 3 rows");
}

proptest! {
    #[test]
    fn damage_is_read_or_refused_by_name(
        kind in 0..4usize,
        edits in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 0..4),
        text in "[-0-9a,;.:#\" \t\r\né]{0,30}",
    ) {
        let mut bytes = match kind {
            0 => binary::idx(0x0B, &[2, 1], &[0, 1, 0, 2]),
            1 => binary::npy("<i2", true, "(2, 1)", &[1, 0, 2, 0]),
            2 => format!("1 1:2\n{text}").into_bytes(),
            _ => text.into_bytes(),
        };
        for (place, byte) in edits.into_iter().take(bytes.len()) {
            *place.get_mut(&mut bytes) = byte;
        }
        let outcome = read(bytes).and_then(|data| match data {
            Data::Sheet(t) => (0..t.columns()).try_for_each(|j| t.contents(j).map(drop)),
            _ => Ok(()),
        });
        prop_assert!(outcome.err().is_none_or(|error| error.to_string().contains("sample")));
    }
}
