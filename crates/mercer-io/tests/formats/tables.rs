use mercer_io::{Contents, Decimal, Encoding, Options, Sheet};

use crate::{assert_refused, read, sheet, sheet_with};

/// A table whose second column has these cells.
fn column(cells: &[&str]) -> Sheet {
    sheet(cells.iter().fold("row;x\n".to_owned(), |text, cell| format!("{text}1;{cell}\n")))
}

#[track_caller]
fn assert_is_the_clean_table(sheet: &Sheet) {
    assert_eq!(sheet.header().names(), ["size", "town", "price"]);
    assert_eq!(sheet.numbers(0).unwrap(), [1.5, -2.0]);
    assert_eq!(sheet.cells(1).collect::<Vec<_>>(), ["Köln", "Rome"]);
    assert_eq!(sheet.numbers(2).unwrap(), [1234.5, 30.0]);
}

const CLEAN: &str = "size,town,price\n1.5,Köln,1234.5\n-2,Rome,30\n";

#[test]
fn every_way_of_saving_gives_the_same_table() {
    for text in [
        CLEAN.into(),
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', " , "),
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace('\n', "\n\n  \n,,\n"),
        CLEAN.replace("-2", "−2"),
        CLEAN.replace("Köln", " \"Köln\""),
        CLEAN.replace("1234.5", "\"1,234.5\""),
        CLEAN.replace("1234.5", "\"1.234,5\""),
        CLEAN.replace("1234.5", "1\u{a0}234.5"),
        CLEAN.trim_end().into(),
        format!("\u{feff}{CLEAN}"),
        format!("sep=,\n{CLEAN}"),
        format!("Sales; by town\n\n{CLEAN}"),
        format!("Sales,,\nExported,2020\n,,\n{CLEAN}"),
    ] {
        println!("{text:?}");
        assert_is_the_clean_table(&sheet(text));
    }
}

#[test]
fn other_encodings_need_a_mark_or_a_name() {
    let wide: Vec<u8> =
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_is_the_clean_table(&sheet(wide));
    let latin: Vec<u8> = CLEAN.chars().map(|c| c as u8).collect();
    assert_refused(read(&latin), ", line 2: the text is not UTF-8");
    let mut options = Options::default();
    options.encoding = Encoding::for_label(b"latin1");
    assert_is_the_clean_table(&sheet_with(latin, &options));
}

#[test]
fn a_first_row_like_the_others_is_data() {
    for text in ["1,2\n3,4\n", "1 2\n 3   4\n", "a,?\nb,4\n", "a,x\nb,x\n", "1,5;2\n3,5;4\n"] {
        let sheet = sheet(text);
        assert!(!sheet.has_header(), "{text:?}");
        assert_eq!(sheet.header().names(), ["1", "2"], "{text:?}");
        assert_eq!(sheet.rows(), 2, "{text:?}");
    }
}

#[test]
fn dates_and_amounts_are_data_unless_they_stand_above_plain_numbers() {
    assert!(!sheet("2021-03-04,$5\n2021-03-05,$6\n").has_header());
    assert!(sheet("day,1\n2021-03-04,5\n2021-03-05,6\n").has_header());
    assert!(sheet("2021-03-04,2021-03-05\n1,2\n3,4\n").has_header());
}

#[test]
fn expected_names_find_the_header() {
    let mut options = Options::default();
    options.names = vec!["Town".into()];
    let sheet = sheet_with("Exported,today\ntown,2020\nRome,5\n", &options);
    assert_eq!(sheet.header().names(), ["town", "2020"]);
    assert!(sheet.warnings()[0].contains("starts at line 2"));
    options.header = Some(true);
    assert_eq!(sheet_with("0,1\n5,6\n", &options).rows(), 1);
}

#[test]
fn quotes_hold_separators_and_line_ends() {
    let sheet = sheet("a,b\n\"x, \"\"y\"\"\nz\",1\n\nw,oops\n");
    assert_eq!(sheet.cells(0).collect::<Vec<_>>(), ["x, \"y\"\nz", "w"]);
    assert_refused(sheet.numbers(1), r#", line 5: in column "b", "oops" is not a number"#);
}

#[test]
fn broken_rows_are_named() {
    for (text, cause) in [
        ("a,b\n1,2\n3\n4,5\n", ", line 3: it has 1 field, but other lines have 2"),
        ("a,b\n1,2\n3,4,5\n6,7\n", ", line 3: it has 3 fields"),
        ("a\n1,5\n2,5\n", ", line 1: it has 1 field"),
        ("a,b\n1,\"x\n2,y\n", ", line 2: a quote opens here"),
        ("a,b\n1,\"x\n2,\"y\n3,z\n", ", line 2: a quote opens here"),
        ("a,b\n", ", line 1: there is a header, but no rows"),
    ] {
        assert_refused(read(text), cause);
    }
}

#[test]
fn missing_values_have_many_spellings() {
    let sheet = column(&["", "NA", "n/a", "NaN", "?", "#DIV/0!", "-", "None", "7"]);
    let numbers = sheet.numbers(1).unwrap();
    assert!(numbers[..8].iter().all(|number| number.is_nan()) && numbers[8] == 7.0);
    let texts: Vec<_> =
        column(&["NA", "none", "mild"]).texts(1).map(|t| t.map(String::from)).collect();
    assert_eq!(texts, [None, Some("none".into()), Some("mild".into())]);
}

#[test]
fn a_comma_that_could_be_either_mark_is_not_guessed() {
    assert_refused(
        column(&["1,234", "5"]).numbers(1),
        ", line 2: in column \"x\", \"1,234\" could be",
    );
    assert_eq!(column(&["1,234", "0,500"]).numbers(1).unwrap(), [1.234, 0.5]);
    assert_eq!(column(&["1,234", "0.5"]).numbers(1).unwrap(), [1234.0, 0.5]);
    assert_eq!(sheet("a;b\n0,5;1.234\n").numbers(1).unwrap(), [1234.0]);
    let mut options = Options::default();
    options.decimal = Some(Decimal::Comma);
    assert_eq!(sheet_with("a;b\n1;1,234\n", &options).numbers(1).unwrap(), [1.234]);
}

#[test]
fn a_stray_word_does_not_turn_numbers_into_categories() {
    assert_refused(column(&["1", "about 2", "3"]).contents(1), ", line 3");
    assert_refused(
        column(&["1", "inf"]).contents(1),
        ", line 3: in column \"x\", \"inf\" is not finite",
    );
    for amounts in [["$1,200.50", "$3"], ["1200.5 %", "3%"], ["1.200,5 kg", "3 kg"]] {
        assert_eq!(column(&amounts).contents(1).unwrap(), Contents::Formatted(vec![1200.5, 3.0]));
    }
    assert_refused(column(&["1 kg", "2 kg", "3 lb"]).contents(1), ", line 4");
    assert_eq!(column(&["red", "green"]).contents(1).unwrap(), Contents::Texts(None));
    let doors = column(&["2", "4", "5+"].repeat(3));
    assert!(matches!(doors.contents(1).unwrap(), Contents::Texts(Some(_))));
}
