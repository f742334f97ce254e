//! One table, saved in each of the text formats, gives one model.

use serde_json::json;

use crate::{Folder, assert_close};

const RIDGE: &str = "--target price --gamma 0.3 --alpha 0.1 -o m";

/// Each row's area, view and price, of which one area is missing.
fn flats() -> Vec<(String, &'static str, f64)> {
    let row = |i: usize| {
        let area = if i == 11 { "NA".into() } else { (30 + i * 7 % 50).to_string() };
        (area, ["open sea", "road", "park"][i % 3], (i * i % 13) as f64 + 0.25)
    };
    (0..12).map(row).collect()
}

fn saved(header: &str, line: impl Fn(usize, &str, &str, f64) -> String) -> String {
    let rows = flats().into_iter().zip(1..);
    rows.fold(format!("{header}\n"), |text, ((area, view, price), number)| {
        text + &line(number, &area, view, price) + "\n"
    })
}

fn csv() -> String {
    saved("area,view,price", |_, area, view, price| format!("{area},{view},{price}"))
}

fn with_totals(label: &str) -> String {
    let area: f64 = flats().iter().filter_map(|row| row.0.parse::<f64>().ok()).sum();
    format!("{}{area},{label},{}\n", csv(), flats().iter().map(|row| row.2).sum::<f64>())
}

#[test]
fn every_format_trains_and_predicts_alike() {
    let arff = "@relation flats\n@attribute area real\n@attribute view {road,park,'open sea'}\n\
                @attribute price real\n@data";
    let folder = Folder::with([("clean.csv", &csv())]);
    folder.run(&format!("train clean.csv {RIDGE}"));
    folder.write("clean", folder.read("m"));
    let expected = folder.numbers("predict clean clean.csv");
    for (text, remark) in [
        (saved(arff, |_, a, v, p| format!("{},'{v}',{p}", a.replace("NA", "?"))), ""),
        (saved(arff, |_, a, v, p| format!("{{0 {a},1 '{v}',2 {p}}}").replace("1 'road',", "")), ""),
        (saved("area view price", |_, a, v, p| format!("{a} \"{v}\" {p}")), ""),
        (saved("area  view      price", |_, a, v, p| format!("{a:>4}  {v:<8}  {p:>5}")), ""),
        (saved("area,view,price", |n, a, v, p| format!("flat{n},{a},{v},{p}")), "row names"),
        (
            saved("\"area\" \"view\" \"price\"", |n, a, v, p| format!("\"{n}\" {a} \"{v}\" {p}")),
            "row names",
        ),
        (with_totals("Total"), "t, line 14: the last row holds the totals"),
        (with_totals(""), "t, line 14: the last row holds the totals"),
    ] {
        println!("{text}");
        folder.write("t", text);
        assert_close(&folder.numbers("predict clean t"), &expected);
        folder.run("evaluate clean t").assert_tells(remark);
        folder.run(&format!("train t {RIDGE}")).assert_tells(remark);
        assert_close(&folder.numbers("predict m clean.csv"), &expected);
    }
}

#[test]
fn a_flag_keeps_or_skips_the_last_row() {
    let folder = Folder::with([("clean.csv", &csv()), ("totals.csv", &with_totals("Total"))]);
    assert_eq!(folder.json(&format!("train totals.csv --totals no {RIDGE}"))["rows"], 13);
    assert_eq!(folder.json(&format!("train clean.csv --totals yes {RIDGE}"))["rows"], 11);
    assert_eq!(folder.numbers("predict m totals.csv --totals no").len(), 13);
}

#[test]
fn a_nominal_attribute_is_a_category_even_if_its_levels_are_numbers() {
    let rows = String::from_iter((1..=3).map(|i| format!("{i},{i}.5\n")));
    let header = "@relation r\n@attribute x {1,2,3}\n@attribute y {1.5,2.5,3.5}\n@data\n";
    let folder = Folder::with([("t.arff", &format!("{header}{rows}"))]);
    let summary = folder.json("train t.arff --target y --model knn --neighbors 1 -o m");
    assert_eq!((&summary["features"], &summary["task"]), (&json!(3), &json!("classify")));
    assert_eq!(folder.numbers("predict m t.arff"), [1.5, 2.5, 3.5]);
}

#[test]
fn an_instance_weight_equals_repeated_rows() {
    let header = "@relation r\n@attribute x real\n@attribute price real\n@data\n";
    let folder = Folder::with([
        ("weighted.arff", &format!("{header}0,0.5\n7,?,{{5}}\n1,2,{{2}}\n4,3\n99,7,{{0}}\n")),
        ("repeated.csv", "x,price\n0,0.5\n1,2\n1,2\n4,3\n"),
    ]);
    let [weighted, repeated] = ["weighted.arff", "repeated.csv"].map(|name| {
        folder.run(&format!("train {name} {RIDGE}"));
        folder.numbers("predict m repeated.csv")
    });
    assert_close(&weighted, &repeated);
}
