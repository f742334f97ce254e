//! A last row of totals is skipped, and a row that only resembles one is not.

use mercer_io::{LabelFile, Options, Reader};
use proptest::prelude::*;

use crate::{labels, with_file};

const SALES: &str =
    "shop,units,price,income\nA,3,2.5,7.5\nB,10,1.5,15\nC,4,,0\nD,6,2,12\nE,7,1,7\n";

/// The number of rows that are read, and what is said of the last. Batches must not change either.
#[track_caller]
fn outcome(text: &str, totals: Option<bool>) -> (usize, String) {
    let mut options = Options::default();
    options.totals = totals;
    with_file("sample", text, |path| {
        let [whole, others @ ..] = [usize::MAX, 1, 2, 5].map(|most| {
            let (mut reader, mut rows) = (Reader::open(path, &options).unwrap(), 0);
            while let Some(data) = reader.batch(most, usize::MAX).unwrap() {
                assert!(data.rows() > 0);
                rows += data.rows();
            }
            (rows, reader.last_row_warning().unwrap_or_default())
        });
        assert!(others.iter().all(|other| *other == whole), "{whole:?} {others:?}");
        whole
    })
}

#[test]
fn totals_are_skipped_with_or_without_a_label() {
    for last in [
        "Total,30,7,41.5",
        "GRAND TOTAL:,30,1.38,41.5",
        "Summe,,,41.5",
        "All,30,1.75,42",
        ",30,,41.5",
        "Yhteensä,30,1.38,41.5",
        "Total,30,7,41.5\n\n,,,\n",
    ] {
        let (rows, warning) = outcome(&format!("{SALES}{last}"), None);
        assert_eq!(rows, 5, "{last}");
        assert!(warning.contains("sample, line 7: the last row holds the totals"), "{warning}");
        assert!(warning.ends_with("give --totals no"));
    }
}

#[test]
fn totals_are_found_however_the_table_is_spelled() {
    for text in [
        "id;cost\n1;1.000,5\n2;2,25\n3;10,5\nTotal;1.013,25\n",
        "item,cost\na,\"$1,000.50\"\nb,$2.25\nc,$10.00\nTotal,\"$1,012.75\"\n",
        "item   n  cost\na      1   2.5\nb      2   3.5\nc      4   1.0\nTotal      7.0\n",
        "a 1 2\nb 2 3\nc 4 1\ntotal 7 6\n",
        "x,y\n0.333,1\n0.333,1\n0.333,1\n1.000,Sum\n",
    ] {
        assert_eq!(outcome(text, None).0, 3, "{text}");
    }
    let signed = "x,y\n1.25,-3.17\n-2.51,2.02\n0.77,1.93\n1.02,-0.41\n0.53,0.37\n";
    assert_eq!(outcome(signed, None).0, 4);
}

#[test]
fn a_row_that_only_resembles_totals_is_data() {
    let doubling = String::from_iter((0..14).map(|k| format!("{},{}\n", 1 << k, 2 << k)));
    for text in [
        format!("{SALES}F,30,3,90\n"),
        format!("{SALES}F,900,1,900\n"),
        format!("size,time\n{doubling}"),
        "n,m\n1,1\n2,2\n3,3\n".into(),
        "a,b\n0,0\n0,0\n0,0\n0,0\n0,0\n".into(),
        "a,b\n1,0\n0,1\n0,0\n0,0\n1,1\n".into(),
        "sex,n\nTotal,0\nmale,2\nfemale,3\nTotal,5\n".into(),
    ] {
        assert_eq!(outcome(&text, None), (text.lines().count() - 1, String::new()), "{text}");
    }
    let (rows, warning) = outcome(&format!("{SALES}Total,8,2,16\n"), None);
    assert!(rows == 6 && warning.ends_with("give --totals yes"), "{warning}");
}

#[test]
fn the_option_overrides_the_test() {
    assert_eq!(outcome(&format!("{SALES}Total,30,7,41.5\n"), Some(false)), (6, String::new()));
    assert_eq!(outcome(SALES, Some(true)), (4, String::new()));
}

#[test]
fn labels_lose_their_totals_only_to_match_the_rows() {
    let text = format!("y\n{}20\n", "2\n".repeat(10));
    assert_eq!(labels(&text, 10).unwrap(), ["2"; 10]);
    assert_eq!(labels(&text, 11).unwrap().len(), 11);
    with_file("sample", text, |path| {
        let file = LabelFile::open(path, 10, &Options::default()).unwrap();
        assert_eq!(file.reader().unwrap().batch(99).unwrap().unwrap().rows(), 10);
    });
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(0), ..ProptestConfig::with_cases(64) })]
    #[test]
    fn random_tables_lose_their_totals_and_nothing_else(
        rows in prop::collection::vec([0..100i32, -9999..9999i32, 0..2i32], 12..40),
    ) {
        let line = |[a, b, c]: [i32; 3]| format!("{a},{},{c}\n", f64::from(b) / 100.0);
        let text = format!("a,b,c\n{}", String::from_iter(rows.iter().copied().map(line)));
        let totals = line([0, 1, 2].map(|j| rows.iter().map(|row| row[j]).sum()));
        prop_assert_eq!(outcome(&text, None).0, rows.len());
        prop_assert_eq!(outcome(&(text + &totals), None).0, rows.len());
    }
}
