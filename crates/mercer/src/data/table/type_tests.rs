//! What each kind of column is read as, in training and in later tables.

use super::*;
use crate::data::{Dataset, DateOrder};

fn untyped(cells: &[impl AsRef<str>]) -> Column {
    Column::untyped(cells.iter().map(|cell| Some(cell.as_ref())))
}

fn table(column: Column) -> Table {
    Table::new(Some(Header::new(["x"])), vec![column]).unwrap()
}

/// The preparation, the encoded rows and the warnings.
#[track_caller]
fn fit(table: &Table) -> (Preparation, Vec<f64>, String) {
    let (data, warnings) = Dataset::from_table(table, None, None).unwrap();
    (data.preparation.unwrap(), data.rows.to_vec(), warnings.join("\n"))
}

#[track_caller]
fn features(column: Column) -> Vec<f64> {
    fit(&table(column)).1
}

fn encode(preparation: &Preparation, column: Column) -> Result<Vec<f64>, String> {
    let encoded = preparation.encode(&table(column));
    encoded.map(|(rows, _)| rows.to_vec()).map_err(|error| error.to_string())
}

#[track_caller]
fn assert_refused(cells: &[&str], cause: &str) {
    let error = Dataset::from_table(&table(untyped(cells)), None, None).unwrap_err().to_string();
    assert!(error.contains(cause), "{error}");
}

/// The categories of a column in which each text occurs so many times.
fn categories(counts: &[(&str, usize)], as_is: bool) -> (Vec<String>, String) {
    let cells = Vec::from_iter(counts.iter().flat_map(|&(text, count)| vec![text; count]));
    let table = table(untyped(&cells));
    let (preparation, _, warnings) = fit(&if as_is { table.as_is(0) } else { table });
    let Feature::Categories(found) = &preparation.features[0] else { panic!("{preparation:?}") };
    (found.names.clone(), warnings)
}

#[test]
fn booleans_are_zero_and_one_however_they_arrive() {
    let expected = [1.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 0.0];
    assert_eq!(features(Column::numbers(vec![1.0, 0.0, f64::NAN, 1.0])), expected);
    assert_eq!(
        features(Column::booleans(vec![Some(true), Some(false), None, Some(true)])),
        expected
    );
    assert_eq!(features(untyped(&["True", "FALSE", "?", "1"])), expected);
}

#[test]
fn a_category_is_found_by_its_value() {
    let (preparation, rows, _) = fit(&table(Column::texts(["1", "3.0", "3", "x"].map(Some))));
    assert_eq!(rows, [1., 0., 0., 0., 1., 0., 0., 1., 0., 0., 0., 1.]);
    for later in
        [untyped(&["1.0", " 3"]), Column::numbers(vec![1.0, 3.0]), untyped(&["True", "3.000"])]
    {
        assert_eq!(encode(&preparation, later).unwrap(), rows[..6]);
    }
}

#[test]
fn categories_of_format_1_are_matched_as_they_were() {
    let names = ["3", "NA", "True"].map(String::from).into();
    let feature = Feature::Categories(Categories {
        names,
        has_indicator: false,
        is_verbatim: true,
        levels: None,
    });
    let preparation = Preparation::new(None, vec![feature], 3, Scaling::default());
    let texts = Column::texts(["3.0", "na", "true"].map(Some));
    assert_eq!(encode(&preparation, texts).unwrap(), [0., 0., 0., 0., 1., 0., 0., 0., 1.]);
    assert_eq!(
        encode(&preparation, Column::numbers(vec![3.0, 1.0])).unwrap(),
        [1., 0., 0., 0., 0., 0.]
    );
}

#[test]
fn one_unit_throughout_makes_numbers() {
    assert_eq!(features(untyped(&["8.90%", "12 %", "0"])), [8.9, 12.0, 0.0]);
    assert_eq!(features(untyped(&["$1,258.70", "($3)"])), [1258.7, -3.0]);
    assert_eq!(features(untyped(&["1.258,70 €", "1.000 €"])), [1258.7, 1000.0]);
    assert_eq!(features(untyped(&["1 year", "10 Years"])), [1.0, 10.0]);
    assert_refused(
        &["5 kg", "6 kg", "9 lb"],
        r#"row 2 (counting from 0), column "x", "9 lb" is in "lb""#,
    );
    assert_refused(&["5k", "6k", "900"], r#""900" has no unit"#);
    assert_refused(&["5", "6", "9k"], r#""9k" has a unit"#);
}

#[test]
fn later_amounts_need_the_same_unit_or_none() {
    let (kilograms, ..) = fit(&table(untyped(&["5 kg", "7,5 kg"])));
    assert_eq!(encode(&kilograms, untyped(&["6kg", "1.000"])).unwrap(), [6.0, 1000.0]);
    assert!(encode(&kilograms, untyped(&["6 lb"])).unwrap_err().contains(r#"column is in "kg""#));

    let (minutes, ..) = fit(&table(untyped(&["5 min", "90 min"])));
    assert_eq!(encode(&minutes, untyped(&["2 h", "0:30:00"])).unwrap(), [120.0, 30.0]);
    assert_eq!(encode(&minutes, Column::durations(vec![90.0])).unwrap(), [1.5]);

    let (plain, ..) = fit(&table(untyped(&["5", "7"])));
    let (rows, warnings) = plain.encode(&table(untyped(&["$6"]))).unwrap();
    assert!(rows.to_vec::<f64>() == [6.0] && warnings[0].contains(r#"the unit "$""#));
    assert!(encode(&plain, untyped(&["5", "6k"])).unwrap_err().contains("row 1"));
}

#[test]
fn stray_words_are_refused_but_codes_are_text() {
    let cells = |odd: fn(usize) -> String| {
        Vec::from_iter((0..200).map(|i| if i % 5 == 4 { odd(i) } else { (i / 2).to_string() }))
    };
    let unknowns = cells(|_| "unknown".into());
    assert_refused(
        &Vec::from_iter(unknowns.iter().map(String::as_str)),
        r#"row 4 (counting from 0), column "x", "unknown" is not a number"#,
    );
    let (tickets, _, warnings) = fit(&table(untyped(&cells(|i| format!("PC {i}")))));
    assert_eq!(tickets.kinds(), [ColumnKind::Texts]);
    assert!(warnings.contains("mixes numbers with text"), "{warnings}");
    assert_refused(&["2021-03-04", "soon", "2021-03-06"], r#""soon" is not a date"#);
    assert_refused(&["2021-02-27", "2021-02-28", "2021-02-30"], r#""2021-02-30" is not a date"#);
}

#[test]
fn the_order_of_dates_comes_from_the_cells_and_then_from_the_user() {
    let iso = features(untyped(&["2021-04-03", "2021-04-25"]));
    for cells in [["03/04/2021", "25/04/2021"], ["4/3/21", "4/25/21"], ["03.04.21", "25.04.21"]] {
        assert_eq!(features(untyped(&cells)), iso, "{cells:?}");
    }
    assert_refused(
        &["01/01/2021", "03/04/2021"],
        r#""03/04/2021" is ambiguous: it could be 2021-04-03 or 2021-03-04"#,
    );
    assert_refused(&["21/04/03", "21/04/25"], "is ambiguous");
    assert_refused(
        &["25/04/2021", "26/04/2021", "04/27/2021"],
        "is not a date when read day first",
    );
    assert_refused(&["25/04/2021", "04/27/2021"], "same order");

    let given = |cells: &[&str], order| fit(&table(untyped(cells)).date_order(order));
    assert_eq!(given(&["21/04/03", "21/04/25"], DateOrder::Ymd).1, iso);
    assert_eq!(given(&["04/03/2021"], DateOrder::Mdy).1, iso[..1]);
    let (_, rows, warnings) = given(&["03/04/2021", "25/04/2021"], DateOrder::Mdy);
    assert!(rows == iso && warnings.contains("can only be read day first"), "{warnings}");
}

#[test]
fn later_dates_fall_back_on_the_order_of_training() {
    let (day_first, rows, _) = fit(&table(untyped(&["03/04/2021", "25/04/2021"])));
    let first = &rows[..rows.len() / 2];
    assert_eq!(encode(&day_first, untyped(&["03/04/2021"])).unwrap(), first);
    assert_eq!(encode(&day_first, untyped(&["04/03/2021", "04/25/2021"])).unwrap(), rows);
    assert_eq!(encode(&day_first, untyped(&["3 April 2021", "20210425"])).unwrap(), rows);
    let told = table(untyped(&["04/03/2021"])).date_order(DateOrder::Mdy);
    assert_eq!(day_first.encode(&told).unwrap().0.to_vec::<f64>(), first);
    assert!(encode(&day_first, Column::numbers(vec![5.0])).unwrap_err().contains("not a date"));

    // A batch cannot overturn the order that an earlier one was read in.
    let mut encoder = Encoder::new(&day_first);
    encoder.encode(&table(untyped(&["04/03/2021"]))).unwrap();
    assert!(encoder.encode(&table(untyped(&["04/25/2021"]))).is_err());

    let (iso, ..) = fit(&table(untyped(&["2021-04-03", "2021-04-25"])));
    assert!(encode(&iso, untyped(&["03/04/2021"])).unwrap_err().contains("ambiguous"));
}

#[test]
fn a_datetime_has_the_cycles_that_its_column_spans() {
    use Cycle::{DayOfWeek, DayOfYear, TimeOfDay};
    let cycles = |column| match fit(&table(column)).0.features.remove(0) {
        Feature::Quantity(quantity) => quantity.cycles,
        other => panic!("{other:?}"),
    };
    let every = |hours: f64, count| {
        Column::datetimes(
            (0..count).map(|i| 1_614_816_000.0 + 3600.0 * hours * f64::from(i)).collect(),
        )
    };
    assert_eq!(cycles(every(1.0, 10)), []);
    assert_eq!(cycles(every(1.0, 72)), [TimeOfDay]);
    assert_eq!(cycles(every(24.0, 60)), [DayOfWeek]);
    assert_eq!(cycles(every(24.0, 365)), [DayOfWeek, DayOfYear]);
    assert_eq!(cycles(every(168.0, 100)), [DayOfYear]);
    assert_eq!(cycles(every(25.0, 400)), [TimeOfDay, DayOfWeek, DayOfYear]);
    let months = Vec::from_iter((0..30).map(|i| format!("{}-{:02}", 2020 + i / 12, i % 12 + 1)));
    assert_eq!(cycles(untyped(&months)), [DayOfYear]);

    // 4 March 2021 is day 18,690, and a Thursday.
    let training = table(untyped(&["2021-03-04 06:00", "?", "2021-03-20 00:00"]));
    let data = Dataset::from_table(&training, None, None).unwrap().0;
    let rows = Vec::from_iter(data.rows.to_vec::<f64>().iter().map(|x| (x * 1e6).round() / 1e6));
    assert_eq!(rows[..11], [18_690.25, 1., 0., 0., 0., 0., 1., 0., 0., 0., 0.]);
    assert_eq!(rows[11..22], [18_690.25, 0., 0., 0., 0., 0., 0., 0., 0., 0., 1.]);
    assert_eq!((data.spans(), data.column_spans().len()), (vec![0..1, 1..3, 3..11], 1));
    assert_eq!(data.scaling(Scale::Quantile).maps.len(), 1);
}

#[test]
fn durations_are_the_same_in_any_spelling() {
    let expected = features(Column::durations(vec![5400.0, 86_400.0]));
    assert_eq!(expected, [0.0625, 1.0]);
    for cells in [["0 days 01:30:00", "1 days"], ["90 min", "24 h"], ["PT1H30M", "24:00:00"]] {
        assert_eq!(features(untyped(&cells)), expected, "{cells:?}");
    }
}

#[test]
fn case_is_folded_only_when_one_spelling_dominates() {
    let colors = [("red", 40), ("Red ", 2), ("RED", 1), ("blue", 20), (" blue", 20)];
    let (names, warnings) = categories(&colors, false);
    assert_eq!(names, ["blue", "red"]);
    assert!(warnings.contains(r#"" blue" is read as "blue", and 2 more"#), "{warnings}");
    assert_eq!(categories(&colors, true).0.len(), 5);
    assert_eq!(categories(&[("Polish", 30), ("polish", 20)], false).0.len(), 2);
    assert_eq!(categories(&[("NY", 95), ("ny", 5)], false).0, ["NY"]);
    for counts in [[25, 50, 25], [960, 39, 1]] {
        let genotypes = Vec::from_iter(["AA", "Aa", "aa"].into_iter().zip(counts));
        assert_eq!(
            categories(&genotypes, false),
            (["AA", "Aa", "aa"].map(String::from).into(), String::new())
        );
    }
}

#[test]
fn only_a_counter_that_is_named_like_one_is_left_out() {
    let is_kept = |name: &str, value: fn(i32) -> i32, as_is: bool| {
        let columns =
            [value, |i| i % 7].map(|f| Column::numbers((0..100).map(|i| f(i).into()).collect()));
        let table = Table::new(Some(Header::new([name, "x"])), columns.into()).unwrap();
        let (preparation, _, warnings) = fit(&if as_is { table.as_is(0) } else { table });
        let is_kept = preparation.kinds()[0] == ColumnKind::Numbers;
        assert_eq!(warnings.contains("is a row counter"), !is_kept);
        is_kept
    };
    for name in ["", "Unnamed: 0", "index", "Row No.", "ID", "PassengerId", "__index_level_0__"] {
        assert!(!is_kept(name, |i| i + 1, false), "{name}");
        assert!(!is_kept(name, |i| i * 37 % 251, false), "{name}, shuffled");
        assert!(!is_kept(name, |i| i % 50, false), "{name}, joined");
        assert!(is_kept(name, |i| i + 1, true), "{name}, as it is");
        assert!(is_kept(name, |i| i * i % 23, false), "{name}, a measurement");
    }
    assert!(["day", "year", "humid", "GRID"].iter().all(|name| is_kept(name, |i| i + 1, false)));
    let alone = Table::new(Some(Header::new(["index"])), vec![untyped(&["1", "2", "3"])]).unwrap();
    assert_eq!(fit(&alone).1, [1.0, 2.0, 3.0]);
}

#[test]
fn batches_of_text_give_the_preparation_of_the_whole_table() {
    // Only the last rows show the order of the dates, the decimal mark and the categories.
    let part = |rows: std::ops::Range<usize>| {
        let column = |cell: fn(usize) -> String| untyped(&Vec::from_iter(rows.clone().map(cell)));
        let columns = vec![
            column(|i| format!("{}/{}/2021", 1 + i / 4, 1 + i % 12)),
            column(|i| if i < 50 { format!("{}.500 kg", 1 + i) } else { format!("{i},5 kg") }),
            column(|i| if i < 50 { (i % 3).to_string() } else { "3+".into() }),
            column(|i| if i % 10 == 0 { "Red" } else { ["red", "?"][i % 2] }.into()),
            column(|i| i.to_string()),
        ];
        Table::new(Some(Header::new(["day", "mass", "doors", "color", "id"])), columns).unwrap()
    };
    let batches = Vec::from_iter((0..6).map(|at| part(10 * at..10 * at + 10)));
    let mut stats = TableStats::new(Scale::None, 1 << 20);
    batches.iter().for_each(|batch| stats.infer_types(batch).unwrap());
    batches.iter().for_each(|batch| stats.add_table(batch, None).unwrap());
    let (preparation, warnings) = stats.finish().unwrap();
    let encode =
        |batch| Encoder::for_training(&preparation).encode(batch).unwrap().into_vec::<f64>();
    let rows = batches.iter().flat_map(encode).collect();
    assert_eq!((preparation.clone(), rows, warnings.join("\n")), fit(&part(0..60)));
    use ColumnKind::{Amounts, Datetimes, Texts, Unused};
    assert_eq!(preparation.kinds(), [Datetimes, Amounts, Texts, Texts, Unused]);
}

#[test]
fn only_a_common_indicator_gets_a_length_scale_of_its_own() {
    let spans = |missing: usize| {
        let values = (0..1000).map(|row| if row < missing { f64::NAN } else { (row % 7) as f64 });
        Dataset::from_table(&table(Column::numbers(values.collect())), None, None)
            .unwrap()
            .0
            .spans()
            .len()
    };
    assert_eq!([1, 30, 100, 990].map(spans), [1, 1, 2, 1]);
}
