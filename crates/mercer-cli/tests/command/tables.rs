//! From raw tables to models, and next month's file.

use mercer::{Context, Dataset, Matrix, Neighbors};
use serde_json::json;

use crate::{Folder, assert_close};

const FLATS: &str = "id,area,view,price\n1,50,sea,1.5\n2,50,road,2.5\n3,90,sea,3.5\n4,,5,4.5\n";
const NEAREST: &str = "-o m --model knn --neighbors 1";

fn trained_on_flats() -> Folder {
    let folder = Folder::with([("flats.csv", FLATS)]);
    folder.run(&format!("train flats.csv --target price --ignore id {NEAREST}"));
    folder
}

#[test]
fn columns_are_found_by_name_or_by_width() {
    let folder = trained_on_flats();
    for text in [
        "VIEW ;note; Area\nroad;x;51,5\nsea;y;88\n",
        "7,51,road,0\n8,88,sea,0\n",
        "7,51,road\n8,88,sea\n",
        "51,road\n88,sea\n",
    ] {
        folder.write("next.csv", text);
        assert_close(&folder.numbers("predict m next.csv"), &[2.5, 3.5]);
    }
    folder.write("next.csv", "area\n5\n");
    folder.fails(1, "predict m next.csv", r#"next.csv: there is no column "view""#);
    folder.write("next.csv", "5\n");
    folder.fails(1, "predict m next.csv", "next.csv: with no header to go by");
}

#[test]
fn the_model_decides_the_type_of_a_column() {
    let folder = trained_on_flats();
    folder.write("next.csv", "area,view\n,5\n");
    assert_close(&folder.numbers("predict m next.csv"), &[4.5]);
    folder.write("next.csv", "area,view\n50,sea\nbig,sea\n");
    folder.fails(
        1,
        "predict m next.csv",
        r#"next.csv, line 3: in column "area", "big" is not a number"#,
    );
}

#[test]
fn categories_that_look_the_same_are_one() {
    let rows =
        "view,y\nsea side,1.5\nsea\u{a0}side,1.5\ncaf\u{e9},2.5\ncafe\u{301},2.5\nSea side,3.5\n";
    let folder = Folder::with([("t.csv", rows)]);
    assert_eq!(folder.json(&format!("train t.csv --target y {NEAREST}"))["features"], 3);
    assert_close(&folder.numbers("predict m t.csv"), &[1.5, 1.5, 2.5, 2.5, 3.5]);
}

#[test]
fn surprises_draw_a_warning_and_keep_their_rows() {
    let folder = trained_on_flats();
    folder.write("next.csv", "area,view\n9000,moor\n60,moor\n");
    let outcome = folder.run("predict m next.csv");
    assert_eq!(outcome.stdout.lines().count(), 3);
    outcome.assert_tells("far outside the training range (50 to 90) in 1 row");
    outcome.assert_tells("an unseen category in 2 rows");
}

#[test]
fn kept_cells_are_copied_as_written_and_never_as_formulas() {
    let folder = trained_on_flats();
    folder
        .write("next.csv", "Key,area,view\n007,50,sea\n=1+1,50,sea\n-3,50,sea\n\"@a,b\",50,sea\n");
    folder.run("predict m next.csv -o out.csv --keep key");
    assert_eq!(
        folder.read("out.csv"),
        b"prediction,Key\n1.5,007\n1.5,'=1+1\n1.5,-3\n1.5,\"'@a,b\"\n"
    );
    assert_eq!(
        folder.json("predict m next.csv --keep key")[1],
        json!({"prediction": 1.5, "Key": "=1+1"})
    );
}

#[test]
fn a_table_with_no_header_has_numbered_columns() {
    let folder = Folder::with([("t", "1 0 0\n1 0 1\n-1 5 5\n-1 6 5\n"), ("q", "a,b\n5,6\n0,0\n")]);
    folder.fails(2, "train t -o m", "t is a table, so name the column to predict");
    folder.run(&format!("train t --target 1 {NEAREST}")).assert_tells("no header was found");
    assert_eq!(folder.run("predict m q").stdout, "prediction\n-1\n1\n");
    assert_eq!(folder.json("evaluate m t")["accuracy"], 1.0);
}

#[test]
fn the_task_follows_from_the_target() {
    for (cells, flags, classes) in [
        (["b", "a", "none", "a", "b", "a"], "", json!(["a", "b", "none"])),
        (["10", "2.0", "2", "-1", "10", "2"], "", json!(["-1", "2", "10"])),
        (["01", "02", "01", "02", "1", "1"], "", json!(["01", "02", "1"])),
        (["1", "2", "3", "4", "5", "6"], "", json!(null)),
        (["0.5", "1", "0.5", "1", "1", "1"], "", json!(null)),
        (["0.5", "1", "0.5", "1", "1", "1"], "--task classify", json!(["0.5", "1"])),
        (["0", "1", "0", "1", "1", "1"], "--task regress", json!(null)),
    ] {
        let rows: String = cells.iter().zip(0..).map(|(cell, x)| format!("{x},{cell}\n")).collect();
        let folder = Folder::with([("t.csv", &format!("x,y\n{rows}"))]);
        let summary = folder.json(&format!("train t.csv --target y -o m {flags}"));
        assert_eq!(summary["classes"], classes, "{cells:?}");
    }
}

#[test]
fn rows_with_no_target_are_left_out_with_a_warning() {
    let folder = Folder::with([("t.csv", "x,y\n0,0.5\n1,\n2,1.5\n3,n/a\n")]);
    let outcome = folder.run(&format!("train t.csv --target y {NEAREST}"));
    outcome.assert_tells(
        r#"line 3: in column "y", the target is missing; such rows are left out (2 in all)"#,
    );
    assert_eq!(folder.json("inspect m")["rows"], 2);
    assert_eq!(folder.numbers("predict m t.csv").len(), 4);
}

#[test]
fn an_id_is_refused_as_a_label() {
    let rows: String = (0..200).map(|row| format!("{row},{row}\n")).collect();
    let folder = Folder::with([("t.csv", &format!("x,y\n{rows}"))]);
    folder.fails(
        1,
        "train t.csv --target y --task classify -o m",
        "200 classes in 200 rows; is it an id?",
    );
}

#[test]
fn nine_digits_survive_the_file_and_the_model() {
    let rows: String = (0..8).map(|i| format!("{},{}\n", 100_000_000 + 3 * i, i % 2)).collect();
    let folder = Folder::with([("t.csv", &format!("x,y\n{rows}"))]);
    folder.run("train t.csv --target y -o m --scale none --gamma 0.2 --alpha 0.01");
    assert_eq!(folder.json("evaluate m t.csv")["accuracy"], 1.0);
}

#[test]
fn a_model_from_the_library_needs_no_metadata() {
    let folder = Folder::with([("q.csv", "a,y,b\n0,1.5,1\n9,3,9\n"), ("q", "2.5 1:20\n")]);
    let rows = Matrix::dense(vec![0.0, 0.0, 9.0, 9.0], 2, 2).unwrap();
    let dataset = Dataset::new(rows, vec![1.5, 2.5]).unwrap();
    Neighbors::new(1).fit(&dataset, &Context::new()).unwrap().save(folder.path("m")).unwrap();
    assert_eq!(folder.json("evaluate m q.csv --target y")["mae"], 0.25);
    assert_close(&folder.numbers("predict m q.csv --keep y"), &[1.5, 1.5, 2.5, 3.0]);
    assert_close(&folder.numbers("predict m q"), &[2.5]);
    folder.fails(2, "evaluate m q.csv", "needs --target COLUMN or --labels FILE");
    folder.fails(1, "predict m q.csv", "it has 3 feature columns, but the model has 2");
}
