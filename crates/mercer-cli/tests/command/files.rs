//! Sparse rows and images, from training to prediction.

use serde_json::json;

use crate::{Folder, assert_close};

const RIDGE: &str = "-o m --task regress --no-intercept --gamma 0.5 --alpha 1";

#[test]
fn missing_columns_are_zero_and_unseen_ones_add_distance() {
    let folder =
        Folder::with([("t", "2 1:1 3:1\n"), ("narrow", "0 1:1\n"), ("wide", "0 1:1 3:1 8:2\n")]);
    folder.run(&format!("train t {RIDGE}"));
    assert_close(&folder.numbers("predict m narrow"), &[f64::exp(-0.5)]);
    assert_close(&folder.numbers("predict m wide"), &[f64::exp(-2.0)]);
}

#[test]
fn indices_mean_the_same_in_every_file() {
    let folder = Folder::with([("from0", "2 0:1 1:3\n"), ("from1", "2 1:3\n")]);
    folder.run(&format!("train from0 {RIDGE}"));
    assert_close(&folder.numbers("predict m from1"), &[f64::exp(-0.5)]);
    folder.run(&format!("train from1 {RIDGE}"));
    folder.fails(1, "predict m from0", "from0, line 1: it has index 0");
    folder.fails(2, "predict m from0 --zero-based", "train it with that flag");
    folder.run(&format!("train from1 {RIDGE} --zero-based"));
    assert_close(&folder.numbers("predict m from0"), &[f64::exp(-0.5)]);
}

#[test]
fn long_labels_stay_distinct() {
    let folder = Folder::with([("t", "9007199254740993 1:1\n9007199254740992 1:-1\n")]);
    folder.run("train t -o m");
    assert_eq!(
        folder.run("predict m t").stdout,
        "prediction\n9007199254740993\n9007199254740992\n"
    );
}

#[test]
fn one_class_is_refused() {
    Folder::with([("t", "4 1:1\n4 1:2\n")]).fails(
        1,
        "train t -o m",
        r#"t: every row has the one class "4""#,
    );
}

#[test]
fn pixels_are_divided_by_255_in_training_and_after() {
    let folder = Folder::with([("two", "2\n"), ("three", "1\n2\n3\n")]);
    let image =
        |pixels: [u8; 2]| [&[0, 0, 8, 3, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 2], &pixels[..]].concat();
    folder.write("dark", image([0, 0]));
    folder.write("light", image([255, 255]));
    let summary = folder.json(&format!("train light --labels two {RIDGE}"));
    assert_eq!((&summary["scale"], &summary["features"]), (&json!("bytes"), &json!(2)));
    assert!((folder.numbers("predict m dark")[0] - f64::exp(-1.0)).abs() < 1e-6);
    folder.fails(2, "evaluate m dark", "dark needs its labels");
    folder.fails(1, "evaluate m dark --labels three", "three: it has 3 labels for 1 rows");
}

#[test]
fn thousands_of_classes_are_scored_with_no_confusion_matrix() {
    let rows = String::from_iter((0..4200).map(|i| format!("{} 1:{}\n", i / 2, i / 2)));
    let folder = Folder::with([("t", &rows)]);
    folder.run("train t -o m --task classify --model knn --neighbors 1");
    let scores = folder.json("evaluate m t");
    assert_eq!((&scores["recall"]["2099"], scores.get("confusion")), (&json!(1.0), None));
    assert!(folder.run("report m t -o page").stdout.contains("100.00 %"));
}

#[test]
fn features_of_nine_digits_survive_saving_and_export() {
    let rows = String::from_iter((0..6).map(|i| format!("{} 1:{}\n", i % 2, 123_456_789 + 19 * i)));
    let folder = Folder::with([("t", &rows)]);
    folder.run("train t -o m --model svm -C 100 --gamma 0.003");
    folder.run("export-libsvm m -o text");
    folder.run("import-libsvm text -o copy");
    for line in ["predict m t", "predict copy t"] {
        assert_close(&folder.numbers(line), &[0.0, 1.0].repeat(3));
    }
}

#[test]
fn parameters_are_rounded_for_people_and_not_in_json() {
    let folder = Folder::with([("t", "2 1:1\n3 1:2\n")]);
    let line = "train t -o m --task regress --gamma 0.123456789 --alpha 1.23456789e-7";
    let text = folder.run(line).stdout;
    assert!(text.contains("rbf(gamma=0.1235)\n") && text.contains(" 1.235e-7\n"), "{text}");
    assert_eq!(folder.json(line)["parameters"]["alpha"], 1.23456789e-7);
}
