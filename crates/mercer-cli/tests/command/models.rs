//! Each flag reaches the model, checked against answers worked out by hand.

use serde_json::json;

use crate::{Folder, assert_close};

#[test]
fn a_kernel_untangles_the_example_that_a_line_cannot() {
    let folder = Folder::with([
        ("train.csv", include_str!("../../../../examples/spirals-train.csv")),
        ("test.csv", include_str!("../../../../examples/spirals-test.csv")),
    ]);
    let accuracy = |flags: &str| {
        folder.run(&format!("train train.csv --target arm -o m {flags}"));
        folder.json("evaluate m test.csv")["accuracy"].as_f64().unwrap()
    };
    assert!(accuracy("--gamma 5") > 0.97);
    assert!(accuracy("--kernel linear") < 0.5);
}

#[test]
fn each_kernel_has_its_formula() {
    // One row x with target 1 and α = 1 predicts k(x, z) / (k(x, x) + 1).
    let folder = Folder::with([("x", "1 1:1 2:2\n"), ("z", "0 1:3 2:1\n")]);
    let r = f64::sqrt(2.0 * 0.25 * 5.0);
    for (flags, cross, own) in [
        ("linear", 5.0, 5.0),
        ("polynomial --gamma 0.5 --coef0 -1 --degree 2", 2.25, 2.25),
        ("rbf --gamma 0.25", f64::exp(-1.25), 1.0),
        ("rbf --gamma auto", f64::exp(-2.5), 1.0),
        ("laplacian --gamma 0.5", f64::exp(-1.5), 1.0),
        ("matern12 --gamma 0.25", f64::exp(-r), 1.0),
        ("matern --gamma 0.25", (1.0 + 3f64.sqrt() * r) * f64::exp(-3f64.sqrt() * r), 1.0),
        ("cosine", 0.5f64.sqrt(), 1.0),
        ("sigmoid --gamma 0.1 --coef0 0", 0.5f64.tanh(), 0.5f64.tanh()),
        ("chi2 --gamma 1", f64::exp(-4.0 / 3.0), 1.0),
        ("tanimoto", 0.5, 1.0),
    ] {
        folder
            .run(&format!("train x -o m --task regress --no-intercept --alpha 1 --kernel {flags}"));
        println!("{flags}");
        assert_close(&folder.numbers("predict m z"), &[cross / (own + 1.0)]);
    }
}

#[test]
fn every_solver_fits_several_targets_with_an_intercept() {
    // Centered x is ∓1, so α = 2 halves each slope.
    let folder = Folder::with([("t.csv", "x,up,down\n1,10,4\n3,14,0\n")]);
    for solver in ["cholesky", "primal", "cg"] {
        let flags = format!("--kernel linear --alpha 2 --scale none --solver {solver}");
        folder.run(&format!("train t.csv --target up down -o m {flags}"));
        assert_close(&folder.numbers("predict m t.csv"), &[11.0, 3.0, 13.0, 1.0]);
    }
    let scores = folder.json("evaluate m t.csv");
    let score = |name: &str| scores[name].as_f64().unwrap();
    assert_close(&[score("rmse"), score("mae"), score("r2")], &[1.0, 1.0, 0.75]);
}

#[test]
fn a_weight_equals_repeated_rows() {
    let folder = Folder::with([
        ("weighted.csv", "x,w,y\n0,1,0.5\n1,2,2\n4,1,3\n99,0,7\n"),
        ("repeated.csv", "x,y\n0,0.5\n1,2\n1,2\n4,3\n"),
    ]);
    folder.run("train weighted.csv --target y --weights w -o a --alpha 1 --gamma scale");
    folder.run("train repeated.csv --target y -o b --alpha 1 --gamma scale");
    assert_close(
        &folder.numbers("predict a repeated.csv"),
        &folder.numbers("predict b repeated.csv"),
    );
}

#[test]
fn neighbors_vote_equally_or_by_distance_or_by_kernel() {
    let folder = Folder::with([("t", "0 1:0\n0 1:3\n1 1:4\n"), ("q", "1:2\n")]);
    let vote = |flags: &str| {
        folder.run(&format!("train t -o m --model knn --neighbors 3 {flags}"));
        folder.numbers("predict m q --probabilities")
    };
    assert_close(&vote(""), &[0.0, 2.0 / 3.0, 1.0 / 3.0]);
    assert_close(&vote("--weighting distance"), &[0.0, 0.75, 0.25]);
    let [near, far] = [f64::exp(-1.0), f64::exp(-4.0)];
    assert_close(&vote("--weighting kernel --gamma 1")[2..], &[far / (near + 2.0 * far)]);
}

#[test]
fn balanced_classes_outvote_a_majority() {
    // Under so strong a penalty the intercept decides, unless the classes weigh the same.
    let folder = Folder::with([("t", "0 1:0\n0 1:0\n0 1:0\n1 1:9\n2 1:-9\n"), ("q", "1:8\n")]);
    let predict = |flags: &str| {
        folder.run(&format!("train t -o m --gamma 1 --alpha 100 {flags}"));
        folder.numbers("predict m q")
    };
    assert_eq!(predict(""), [0.0]);
    assert_eq!(predict("--class-weight balanced"), [1.0]);
}

#[test]
fn classification_scores_count_every_row() {
    let folder = Folder::with([
        ("t.csv", "x,y\n0,cat\n10,dog\n"),
        ("q.csv", "x,y\n1,cat\n2,Cat\n9,cat\n8,dog\n7,emu\n"),
    ]);
    folder.run("train t.csv --target y -o m --model knn --neighbors 1");
    let scores = folder.json("evaluate m q.csv");
    assert_eq!(scores["accuracy"], 0.6);
    assert_close(&[scores["balanced_accuracy"].as_f64().unwrap()], &[5.0 / 9.0]);
    assert_eq!(scores["recall"], json!({"cat": 2.0 / 3.0, "dog": 1.0, "emu": 0.0}));
    assert_eq!(scores["confusion"], json!([[2, 1, 0], [0, 1, 0], [0, 1, 0]]));
    let outcome = folder.run("evaluate m q.csv");
    assert!(outcome.stdout.contains("accuracy           60.00 %"), "{outcome:?}");
    outcome.assert_tells("1 of 5 rows have a class that training did not");
}

#[test]
fn inspect_repeats_what_train_reported() {
    let folder = Folder::with([("t.csv", "x,y\n0,a\n1,b\n2,b\n")]);
    let trained = folder.json("train t.csv --target y -o m --alpha 0.25");
    let inspected = folder.json("inspect m");
    assert_eq!(inspected["parameters"]["alpha"], 0.25);
    assert_eq!(inspected["classes"], json!(["a", "b"]));
    assert_eq!(inspected["fit"]["converged"], true);
    inspected.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&trained[key], value));
}

#[test]
fn centers_restrict_the_model() {
    // Rows so far apart do not affect each other, so only centers are fitted, to 2 / (1 + α).
    let folder = Folder::with([("x", "2 1:100\n2 1:200\n2 1:300\n")]);
    folder.run("train x -o m --task regress --no-intercept --gamma 1 --alpha 1 --centers 2");
    let mut predicted = folder.numbers("predict m x");
    predicted.sort_by(f64::total_cmp);
    assert_close(&predicted, &[0.0, 1.0, 1.0]);
}
