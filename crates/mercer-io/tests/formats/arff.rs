//! ARFF, dense and sparse.

use mercer_io::{Options, Reader};
use proptest::prelude::*;

use crate::batches::either_way;
use crate::{assert_refused, grid, gzip, labels, read, sheet, sheet_with, with_file};

const HEADER: &str = "@relation harvest\n@attribute mass numeric\n\
                      @attribute 'grown in' {field,'glass house'}\n@attribute note string\n@data\n";
const ROWS: &str = "1.5,'glass house',ripe\n0,field,?\n?,?,'a, b'\n";
const TABLE: [&str; 4] = ["mass|grown in|note", "1.5|glass house|ripe", "0|field|", "||a, b"];

/// A file with one attribute of this type, and these lines of data.
fn single(declaration: &str, rows: &str) -> String {
    format!("@relation r\n@attribute x {declaration}\n@data\n{rows}\n")
}

#[test]
fn every_way_of_saving_gives_the_same_table() {
    let clean = format!("{HEADER}{ROWS}");
    for text in [
        clean.clone(),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace('\n', " % it's a comment, {with} \"marks\n\n%\n \t\n"),
        clean.replace('\'', "\""),
        clean.replace("numeric", "REAL [0, 9]").replace("@attribute ", "  @ATTRIBUTE\t"),
        clean.replace("numeric", "Integer {1}").replace("@data", "@Data"),
        clean.replace("' {field,", "'{ field , "),
        clean.replace("1.5,", "15e-1\t").replace("0,field,?", "+0.0 field ?,"),
        clean.replace("?,?", "NaN,'?'"),
        clean.trim_end().into(),
        format!("\u{feff}% Weighed in May\n{clean}"),
        format!("{HEADER}{{0 1.5, 1 'glass house', 2 ripe}}\n{{}}\n{{0 ?,1 ?,2 'a, b'}}\n"),
        format!("{HEADER}{{2 ripe,0 1.5,1 \"glass house\"}}\n0,field,?\n{{ 0 ? 1 ? 2 'a, b' }}\n"),
    ] {
        assert_eq!(grid(&sheet(&text)), TABLE, "{text:?}");
        assert_eq!(grid(&sheet(gzip(text.as_bytes()))), TABLE, "{text:?}");
    }
}

#[test]
fn quotes_and_escapes_follow_weka() {
    for (written, value) in [
        (r"'it\'s'", "it's"),
        (r#""it's \"5\"""#, "it's \"5\""),
        (r"'50\% {off}, now'", "50% {off}, now"),
        (r"'a\\b\tc\nd'", "a\\b\tc\nd"),
        (r"'\101\60\u00e9\ux'", "A0éux"),
        (r"a\b", r"a\b"),
        ("'?'", "?"),
        ("O'Hara", "O'Hara"),
    ] {
        let text = single(&format!("{{{written}}}"), written);
        assert_eq!(sheet(text).texts(0).collect::<Vec<_>>(), [Some(value)], "{written}");
    }
}

#[test]
fn a_declared_level_is_never_a_missing_value() {
    let sheet = sheet(single("{NA,None,null}", "NA\n?\nnull"));
    assert_eq!(sheet.texts(0).collect::<Vec<_>>(), [Some("NA"), None, Some("null")]);
}

#[test]
fn dates_follow_their_declared_format() {
    for (format, written, iso) in [
        ("", "2021-03-04T05:06:07", "2021-03-04T05:06:07"),
        ("", "2021-03-04", "2021-03-04T00:00:00"),
        ("yyyy-MM-dd", "2021-3-4", "2021-03-04"),
        ("dd/MM/yyyy", "03/04/2021", "2021-04-03"),
        ("MM/dd/yy", "03/04/21", "2021-03-04"),
        ("yyyyMMddHHmm", "202103040506", "2021-03-04T05:06:00"),
        ("yyyy-MM", "2021-03", "2021-03-01"),
        ("yyyy-DDD", "2020-060", "2020-02-29"),
        ("'EEE, d MMM yyyy h:mm a'", "'Thu, 4 March 2021 12:06 AM'", "2021-03-04T00:06:00"),
        ("'d MMMM yyyy hh a'", "'4 Mar 2021 03 pm'", "2021-03-04T15:00:00"),
        (
            "\"yyyy-MM-dd'T'HH:mm:ss.SSSZ\"",
            "2021-03-04T05:06:07.250-0130",
            "2021-03-04T05:06:07.25-01:30",
        ),
        ("\"yyyy-MM-dd'T'HH:mmXXX\"", "2021-03-04T05:06+02:00", "2021-03-04T05:06:00+02:00"),
    ] {
        assert_eq!(grid(&sheet(single(&format!("date {format}"), written))), ["x", iso]);
    }
}

#[test]
fn instance_weights_stay_with_their_rows() {
    let mut weighted = sheet(single("real", "1,{2.5}\n2\n{0 3}, {0}\n{},{4}"));
    assert_eq!(weighted.numbers(0).unwrap(), [1.0, 2.0, 3.0, 0.0]);
    weighted.retain(&[true, false, true, true]);
    assert_eq!(weighted.weights().unwrap(), [2.5, 0.0, 4.0]);
    assert!(sheet(single("real", "1\n2 {1}")).weights().is_none());
}

#[test]
fn a_relational_attribute_is_refused_by_name_and_the_others_are_read() {
    let sheet = sheet(
        "@relation r\n@attribute bag relational\n@attribute a real\n@attribute b real\n@end bag\n\
         @attribute y real\n@data\n\"1,2\\n3,4\",7\n",
    );
    assert_eq!(sheet.numbers(1).unwrap(), [7.0]);
    assert_refused(sheet.check(0), ": column \"bag\" holds the nested tables of a relational");
}

#[test]
fn a_bad_row_is_named_with_its_column() {
    for (row, cause) in [
        ("heavy,field,x", r#"in column "mass", "heavy" is not a number"#),
        ("1,Field,x", r#"in column "grown in", "Field" is not one of the values"#),
        ("1,field", r#"it has 2 values, but the ARFF header declares 3; column "note" has none"#),
        ("1,glass house,x", "it has 4 values, but the ARFF header declares 3; a value with spaces"),
        ("1,field,'x", r#"the quote that starts "'x" is not closed"#),
        ("1,field,x,{-1}", r#"the instance weight "-1" is not a number, 0 or above"#),
        ("1,field,x,{1} 2", "only an instance weight"),
        ("{3 1}", r#"the sparse row needs a column index from 0 to 2, but it has "3""#),
        ("{0 1, 0 2}", r#"column "mass" has two values"#),
        ("{0 1, 2}", r#"in column "note", the index has no value"#),
        ("{0 1", "the sparse row has no closing brace"),
    ] {
        assert_refused(read(format!("{HEADER}{ROWS}%\n{row}\n")), &format!(", line 10: {cause}"));
    }
    let cause = r#", line 4: in column "x", "31/02/2021" is not a date in the format "dd/MM/yyyy""#;
    assert_refused(read(single("date dd/MM/yyyy", "31/02/2021")), cause);
    assert_refused(sheet(single("real", "Infinity")).numbers(0), ", line 4: in column \"x\"");
}

#[test]
fn a_bad_header_is_named() {
    for (text, cause) in [
        (single("float", "1"), ", line 2: column \"x\" has the type \"float\""),
        (single("", "1"), ", line 2: column \"x\" has no type"),
        (single("{a,b", "a"), ", line 2: column \"x\" has a list of values with no closing"),
        (single("real {2}", "1"), ", line 2: column \"x\" has an attribute weight"),
        (single("date yyyy-ww", "1"), ", line 2: column \"x\" has the date format \"yyyy-ww\""),
        (single("date yyyy HH", "1"), ", line 2: column \"x\" has a date format with spaces"),
        (single("relational", "1"), ", line 3: a relational attribute above has no @end"),
        (single("real", "% none"), ": the ARFF file has no rows"),
        ("@relation r\n@data\n1\n".into(), ", line 2: the ARFF header declares no @attribute"),
        ("@relation r\n@attribute x real\n".into(), ": the ARFF file ends before its @data"),
        ("@relation r\n@attribute x real\n1\n".into(), ", line 3: an ARFF header needs"),
    ] {
        assert_refused(read(text), cause);
    }
    let named = with_file("t.ARFF", "a,b\n1,2\n", |path| crate::whole(path, &Options::default()));
    assert!(named.unwrap_err().to_string().contains("line 1: an ARFF header needs"));
}

#[test]
fn an_unwanted_column_is_not_checked() {
    let mut options = Options::default();
    options.unwanted = vec!["Grown in".into()];
    assert_eq!(sheet_with(format!("{HEADER}2,moon,x\n"), &options).numbers(0).unwrap(), [2.0]);
}

#[test]
fn labels_may_be_arff() {
    assert_eq!(labels(single("{a,b}", "b\na"), 2).unwrap(), ["b", "a"]);
}

#[test]
fn a_sparse_row_counts_toward_a_batch_at_its_full_width() {
    let attributes = String::from_iter((0..100).map(|j| format!("@attribute a{j} real\n")));
    let text = format!("@relation r\n{attributes}@data\n{}", "{}\n".repeat(50));
    with_file("sample", text, |path| {
        let mut reader = Reader::open(path, &Options::default()).unwrap();
        assert_eq!(reader.batch(usize::MAX, 8000).unwrap().unwrap().rows(), 10);
    });
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(0), ..ProptestConfig::with_cases(64) })]
    #[test]
    fn sparse_and_dense_rows_agree_whole_and_in_batches(
        rows in prop::collection::vec((0..3u8, any::<bool>(), "[a-c '%,{\\\\]{0,3}"), 1..8),
        most in 1..4usize,
    ) {
        let (mut dense, mut sparse) = (String::from(HEADER), String::from(HEADER));
        for (mass, is_inside, note) in &rows {
            let place = if *is_inside { "'glass house'" } else { "field" };
            let note = format!("'{}'", note.replace('\\', "\\\\").replace('\'', "\\'"));
            dense += &format!("{mass},{place},{note}\n");
            let pairs = [(*mass != 0, format!("0 {mass}")), (*is_inside, format!("1 {place}")), (note != "''", format!("2 {note}"))];
            let pairs = Vec::from_iter(pairs.into_iter().filter(|pair| pair.0).map(|pair| pair.1));
            sparse += &format!("{{{}}}\n", pairs.join(","));
        }
        let notes = Vec::from_iter(rows.iter().map(|row| row.2.as_str()));
        let whole = sheet(&dense);
        prop_assert_eq!(Vec::from_iter(whole.cells(2)), notes);
        prop_assert_eq!(grid(&sheet(&sparse)), grid(&whole));
        prop_assert_eq!(either_way(sparse, most).unwrap().len(), rows.len());
    }
}
