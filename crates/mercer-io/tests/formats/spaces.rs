//! Columns that are separated or lined up by spaces, and R's header that is one name short.

use mercer_io::Options;

use crate::batches::either_way;
use crate::{assert_refused, grid, labels, read, sheet, sheet_with};

#[track_caller]
fn assert_reads(text: &str, expected: &[&str]) {
    assert_eq!(grid(&sheet(text)), expected, "{text}");
}

#[test]
fn words_and_missing_values_may_stand_among_numbers() {
    assert_reads("1 ? a\n2 5 b\n3 NA a\n", &["1|2|3", "1|?|a", "2|5|b", "3|NA|a"]);
    assert_reads("n kind\n 1  low\n10 high\n", &["n|kind", "1|low", "10|high"]);
    assert_reads(
        "sun hot no\nrain hot yes\nsun mild no\n",
        &["1|2|3", "sun|hot|no", "rain|hot|yes", "sun|mild|no"],
    );
    assert_reads("item cost\na $1,200\nb $3,000\n", &["item|cost", "a|$1,200", "b|$3,000"]);
    assert_reads("a b\n1,5 2,25\n3,5 4\n", &["a|b", "1,5|2,25", "3,5|4"]);
    assert_reads(
        "2021-03-04 10:30 5\n2021-03-05 11:00 6\n",
        &["1|2|3", "2021-03-04|10:30|5", "2021-03-05|11:00|6"],
    );
}

#[test]
fn two_spaces_hold_a_blank_cell_where_one_space_separates() {
    assert_reads("a b c\n1  \"x y\"\n 2 z\n3 4 \n", &["a|b|c", "1||x y", "|2|z", "3|4|"]);
    assert_reads(" a b\n0 1.5 2\n1  3\n", &["row.names|a|b", "0|1.5|2", "1||3"]);
    let late = format!("a b c\n{}4  6\n", "1 2 3\n".repeat(150));
    assert_eq!(grid(&sheet(late))[151], "4||6");
    assert_refused(read("a b c\n1 2 3\n1 2 3\n4 5\n"), ", line 4: it has 2 fields");
}

#[test]
fn quotes_hold_spaces_and_delimiters() {
    for (written, value) in [
        (r#""Le Mans, Sarthe""#, "Le Mans, Sarthe"),
        (r#""a \"b\" c""#, r#"a "b" c"#),
        (r#""a ""b"" c""#, r#"a "b" c"#),
        ("'King's Lynn'", "King's Lynn"),
        ("'s-Hertogenbosch", "'s-Hertogenbosch"),
        (r#""""#, ""),
    ] {
        let text = format!("n town m\n1 {written} 2\n3 {written} 4\n");
        assert_reads(&text, &["n|town|m", &format!("1|{value}|2"), &format!("3|{value}|4")]);
    }
}

#[test]
fn tabs_may_be_part_of_the_padding() {
    let expected = ["1|2|3", "1.5|2|a b", "3.5|?|a b"];
    assert_reads("1.5   2\t\"a b\"\n3.5   ?\t\"a b\"\n", &expected);
    assert_reads("1\t2\t3\n4\t\t5\t6\n7\t8\t9\n", &["1|2|3", "1|2|3", "4|5|6", "7|8|9"]);
}

#[test]
fn spaces_inside_the_cells_of_other_tables_are_left_alone() {
    assert_reads("mass\tn\n5 kg\t1\n6 kg\t\n", &["mass|n", "5 kg|1", "6 kg|"]);
    assert_reads("at\tn\n1 2\t3\n4 5\t6\n", &["at|n", "1 2|3", "4 5|6"]);
    assert_reads("1, 2\n3, 4\n", &["1|2", "1|2", "3|4"]);
    assert_reads("Class 1,5\nClass 2,6\n", &["1|2", "Class 1|5", "Class 2|6"]);
    assert_reads("mass\n5 kg\n6 kg\n", &["mass", "5 kg", "6 kg"]);
    let mut options = Options::default();
    options.names = vec!["net mass".into()];
    assert_eq!(grid(&sheet_with("net mass\n5 kg\n", &options)), ["net mass", "5 kg"]);
    assert_eq!(
        labels("Class 1\nClass 2\nClass 1\n", 3).unwrap(),
        ["Class 1", "Class 2", "Class 1"]
    );
}

#[test]
fn columns_that_line_up_may_have_blank_cells_and_phrases() {
    let expected =
        ["town|floor area|mass|n", "New York|1.5|5 kg|1", "Rome||60 kg|22", "Le Mans|30|7 kg|3"];
    for lines in [
        [
            "town      floor area  mass   n",
            "New York  1.5         5 kg   1",
            "Rome                  60 kg  22",
            "Le Mans   30          7 kg   3",
        ],
        [
            "    town  floor area   mass   n",
            "New York         1.5   5 kg   1",
            "    Rome              60 kg  22",
            " Le Mans          30   7 kg   3",
        ],
    ] {
        let text = lines.join("\n");
        assert_reads(&text, &expected);
        assert_reads(&format!("Flats that were sold this year\n\n{text}"), &expected);
        assert_reads(&text.replacen('\n', "\n--------  ----------  -----  --\n", 1), &expected);
    }
    assert_reads(
        "               seen   n\n2021-03-04 10:30:00   1\n2021-03-05 11:00:00  20\n",
        &["seen|n", "2021-03-04 10:30:00|1", "2021-03-05 11:00:00|20"],
    );
}

#[test]
fn lines_after_the_sample_may_be_wider_or_have_blank_cells() {
    let text =
        format!("  a    b    c\n{}1234.5 5678.5 9\n1.0       3.0\n", "1.0  2.0  3.0\n".repeat(150));
    assert_eq!(grid(&sheet(&text))[151..], ["1234.5|5678.5|9", "1.0||3.0"]);
    assert_eq!(either_way(text, 7).unwrap().len(), 152);
}

#[test]
fn comments_are_skipped_and_may_name_the_columns() {
    assert_reads("# Run 7\n# t volts\n0 1.5\n# paused\n1 2.5\n", &["t|volts", "0|1.5", "1|2.5"]);
    assert_reads("# Measured on the roof\n0 1.5\n1 2.5\n", &["1|2", "0|1.5", "1|2.5"]);
}

#[test]
fn a_short_or_long_line_is_named() {
    let above = "a    b    c\n1.0  2.0  3.0\n1.5  2.5  3.5\n1.5  2.5  3.5\n";
    let cause = ", line 5: it has 2 fields, but other lines have 3; it ends before column \"c\"";
    assert_refused(read(format!("{above}4.0  5.0\n")), cause);
    let cause =
        ", line 5: it has 4 fields, but other lines have 3; it continues after column \"c\"";
    assert_refused(read(format!("{above}4.0  5.0  6.0  7.0\n")), cause);
}

#[test]
fn a_header_one_name_short_leaves_out_the_row_names() {
    for separator in [",", "\t", " ", ";"] {
        for (quote, names) in
            [("\"", ["1", "2"]), ("", ["3", "8"]), ("", ["Ada", "Bo"]), ("\"", ["1", "1.1"])]
        {
            let [first, second] = names;
            let text = format!("'dose'_'kind'\n'{first}'_0.5_'a'\n'{second}'_2_'b'\n");
            let sheet = sheet(text.replace('\'', quote).replace('_', separator));
            let expected =
                ["row.names|dose|kind".into(), format!("{first}|0.5|a"), format!("{second}|2|b")];
            assert_eq!(grid(&sheet), expected, "{separator:?}");
            assert!(sheet.is_index(0) && sheet.warnings()[0].contains("row names"));
        }
    }
    assert_reads("\"x\"\n\"1\",5\n\"2\",6\n", &["row.names|x", "1|5", "2|6"]);
    assert_reads("x\n1 5.5\n2 6.5\n", &["row.names|x", "1|5.5", "2|6.5"]);
    assert_reads("a,b\n1,u,v\n2,w,x\n", &["row.names|a|b", "1|u|v", "2|w|x"]);
    assert_reads("Doses\na,b\n1,4,5\n2,6,7\n", &["row.names|a|b", "1|4|5", "2|6|7"]);
    assert_eq!(labels("\"x\"\n\"1\" \"b\"\n\"2\" \"a\"\n", 2).unwrap(), ["b", "a"]);
}

#[test]
fn a_printed_data_frame_has_row_names() {
    let sheet = sheet("           mpg cyl\nFiat 500  41.0   4\nVolvo     21.5   6\n");
    assert_eq!(grid(&sheet), ["row.names|mpg|cyl", "Fiat 500|41.0|4", "Volvo|21.5|6"]);
    assert!(sheet.is_index(0));
}

#[test]
fn a_short_header_is_refused_if_the_first_column_cannot_be_row_names() {
    for text in ["a,b\n1,2,3\n1,4,5\n", "a,b\n0.5,2,3\n1.5,4,5\n", "a,b\n,2,3\n2,4,5\n"] {
        assert_refused(read(text), ", line 1: it has 2 fields, but other lines have 3");
    }
    assert_reads("a,b\n1,2,\n3,4,\n", &["a|b", "1|2", "3|4"]);
    assert_reads("Sold,today\nid,a,b\n1,2,3\n2,4,5\n", &["id|a|b", "1|2|3", "2|4|5"]);
}
