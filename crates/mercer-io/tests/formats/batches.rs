//! A file in batches gives what the whole file does.

use std::path::Path;

use mercer_io::{Data, LabelFile, Options, Reader};
use proptest::prelude::*;

use crate::binary::npy;
use crate::{assert_refused, gzip, with_file};

/// Each row as text, and for a table with the place that an error would give.
fn rows(data: Data) -> Vec<String> {
    match data {
        Data::Sheet(sheet) => {
            let mut rows: Vec<_> =
                (0..sheet.rows()).map(|i| sheet.error(i, 0, "").to_string()).collect();
            for column in 0..sheet.columns() {
                rows.iter_mut()
                    .zip(sheet.cells(column))
                    .for_each(|(row, cell)| row.extend(["|", cell]));
            }
            rows
        }
        Data::Sparse { rows, .. } | Data::Dense { rows, .. } => {
            rows.to_vec::<f64>().chunks(rows.columns()).map(|row| format!("{row:?}")).collect()
        }
    }
}

fn batches(
    path: &Path,
    options: &Options,
    most: usize,
    bytes: usize,
) -> mercer_io::Result<Vec<Data>> {
    let mut reader = Reader::open(path, options)?;
    std::iter::from_fn(|| reader.batch(most, bytes).transpose()).collect()
}

/// The rows or the error, which must be the same whole and in batches, gzipped or not.
#[track_caller]
pub fn either_way(bytes: impl AsRef<[u8]>, most: usize) -> Result<Vec<String>, String> {
    let mut options = Options::default();
    (options.zero_based, options.columns) = (Some(false), 3);
    with_file("sample", &bytes, |path| {
        let whole = crate::whole(path, &options).map(rows).map_err(|error| error.to_string());
        for bytes in [bytes.as_ref().to_vec(), gzip(bytes.as_ref())] {
            std::fs::write(path, bytes).unwrap();
            let parts = batches(path, &options, most, usize::MAX).map_err(|e| e.to_string());
            assert!(parts.iter().flatten().all(|part| (1..=most).contains(&part.rows())));
            assert!(parts.map(|parts| parts.into_iter().flat_map(rows).collect()) == whole);
        }
        whole
    })
}

#[test]
fn arrays_come_in_either_order() {
    let by_row: Vec<u8> = (0..7 * 22).collect();
    let at = |k: u8| (0..2u8).flat_map(move |j| (0..7u8).map(move |i| 22 * i + 11 * j + k));
    let by_column: Vec<u8> = (0..11).flat_map(at).collect();
    let expected = either_way(npy("|u1", false, "(7, 2, 11)", &by_row), 3).unwrap();
    assert_eq!(expected.len(), 7);
    assert_eq!(either_way(npy("|u1", true, "(7, 2, 11)", &by_column), 3).unwrap(), expected);
    for (fortran, length) in [(false, 150), (true, 150), (false, 154)] {
        let error = either_way(npy("|u1", fortran, "(8, 19)", &by_row[..length]), 3).unwrap_err();
        assert!(error.ends_with(&format!("[8, 19], but {length} values follow")), "{error}");
    }
    let late = [1.0, 2.0, 3.0, 4.0, 5.0, f32::NAN].map(f32::to_le_bytes).concat();
    let error = either_way(npy("<f4", false, "(3, 2)", &late), 1).unwrap_err();
    assert!(error.ends_with("NaN at row 2, column 1"), "{error}");
}

#[test]
fn lines_and_quotes_cross_the_edges_of_what_is_read_at_once() {
    const ROWS: usize = 2100;
    // So many line ends put one across any edge, and each shift another of its bytes.
    let row = format!("1,\"{}\"\r\n", "é\r\n".repeat(127));
    for shift in ["a", "ab", "abc", "abcd"] {
        let text = format!("{shift},note\r\n{}", row.repeat(ROWS));
        let rows = either_way(&text, 500).unwrap();
        assert_eq!(rows.len(), ROWS);
        assert!(rows.iter().all(|row| row.matches("é\n").count() == 126));
        assert!(rows[ROWS - 1].contains(&format!("line {}:", 2 + 128 * (ROWS - 1))));
    }
    let text = format!("a,note\r\n{}", row.repeat(ROWS));
    for (last, cause) in
        [(&b"1,\xE9\n"[..], "the text is not UTF-8"), (b"1,\"x\n2,y\n", "a quote opens")]
    {
        let error = either_way([text.as_bytes(), last].concat(), 500).unwrap_err();
        assert!(error.contains(&format!("line {}: {cause}", 2 + 128 * ROWS)), "{error}");
    }
}

#[test]
fn batches_are_bounded_by_bytes_too() {
    let files = [
        npy("<f8", false, "(400, 2)", &[0; 6400]),
        "1234567,1234567\n".repeat(400).into(),
        "1 1:2\n".repeat(400).into(),
    ];
    for bytes in files {
        let parts =
            with_file("sample", bytes, |path| batches(path, &Options::default(), 999, 1600));
        assert!((4..=8).contains(&parts.unwrap().len()));
    }
}

#[test]
fn what_the_first_batch_settled_is_kept_or_refused() {
    let second_column = |text: &str| {
        let parts = with_file("sample", text, |path| batches(path, &Options::default(), 1, 99))?;
        let first = |part| match part {
            Data::Sheet(sheet) => sheet.numbers(1).map(|numbers| numbers[0]),
            other => panic!("{other:?} is not a table"),
        };
        parts.into_iter().map(first).collect::<Result<Vec<_>, _>>()
    };
    assert_eq!(
        second_column("a;b\n1;7\n1;0,5\n1;1.234\n1;1,234\n").unwrap(),
        [7., 0.5, 1234., 1.234]
    );
    assert_refused(second_column("a;b\n1;1.234\n0,5;2\n"), ", line 3: decimal commas follow");
    assert_refused(
        second_column("a;b\n1;0.5\n1;2,5\n"),
        ", line 3: in column \"b\", \"2,5\" is not",
    );
    assert_eq!(second_column("1,2,3\n4,5,\n").unwrap(), [2.0, 5.0]);
    assert_refused(second_column("1,2,\n4,5,6\n"), ", line 2: it has 3 fields");
}

#[test]
fn labels_come_in_batches_as_often_as_asked() {
    let files = [npy("|S1", false, "(3,)", b"abb"), b"name\na\nb\nb\n".into(), b"a\nb\nb\n".into()];
    for bytes in files {
        with_file("sample", bytes, |path| {
            let file = LabelFile::open(path, 3, &Options::default()).unwrap();
            for _ in 0..2 {
                let mut reader = file.reader().unwrap();
                let mut next = || reader.batch(2).unwrap().map(|s| s.cells(0).collect::<String>());
                assert_eq!([next(), next(), next()], [Some("ab".into()), Some("b".into()), None]);
            }
            assert_refused(LabelFile::open(path, 7, &Options::default()), ": it has ");
        });
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]
    #[test]
    fn any_text_gives_the_same_rows_or_error(
        table in "x,y\n(([0-9a ]{0,2}|\"[a,\n]{0,2}\"?),[0-9]?(\r\n|\n|\r|\n\n)){1,8}",
        sparse in "1 1:1\n((-?1 )?(1:[0-9] )?([0-3]:[0-9])?(#a)?(\r\n|\n|\r)){1,8}",
        most in 1..4usize,
    ) {
        let _ = (either_way(table, most), either_way(sparse, most));
    }
}
