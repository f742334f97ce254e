//! Support vector machines, logistic regression, components, and the check of a kernel.

use mercer::{Context, Dataset, Kernel, Matrix, Pca};
use serde_json::{Value, json};

use crate::{Folder, assert_close};

#[test]
fn an_svm_classifies_or_regresses_by_the_task() {
    let folder = Folder::with([
        ("t", "0 1:-3\n0 1:-1\n4 1:1\n4 1:5\n"),
        ("q", "1:0.5\n"),
        ("two", "0 1:-1\n4 1:1\n"),
    ]);
    let trained = folder.json("train t -o m --model svm --kernel linear -C 100");
    assert_eq!(
        (&trained["support_vectors"], &trained["support_vectors_by_class"]),
        (&json!(2), &json!([1, 1]))
    );
    assert!(folder.run("inspect m").stdout.contains("0: 1, 4: 1"));
    assert_eq!(folder.numbers("predict m q"), [4.0]);
    // The flattest line within ε of both rows has a slope of 2 − ε, unless C caps it at 2C.
    for (flags, slope) in [("-C 100 --epsilon 0.5", 1.5), ("-C 0.25", 0.5), ("--nu 0.2 -C 1", 0.4)]
    {
        folder.run(&format!("train two -o m --model svm --kernel linear --task regress {flags}"));
        assert_close(&folder.numbers("predict m q"), &[2.0 + 0.5 * slope]);
    }
}

#[test]
fn a_precomputed_kernel_is_read_from_a_table_or_from_libsvm_text() {
    let folder = Folder::with([
        ("k.csv", "y,a,b\n0,1,-1\n4,-1,1\n"),
        ("q.csv", "a,b\n-0.5,0.5\n"),
        ("k", "0 0:1 1:1 2:-1\n4 0:2 1:-1 2:1\n"),
        ("q", "0:? 1:-0.5 2:0.5\n"),
        ("shuffled", "4 0:2 1:-1 2:1\n0 0:1 1:1 2:-1\n"),
    ]);
    let flags = "-o m --model svm --kernel precomputed --task regress -C 100 --epsilon 0";
    for (data, queries) in [("k.csv --target y", "q.csv"), ("k", "q")] {
        folder.run(&format!("train {data} {flags}"));
        assert_close(&folder.numbers(&format!("predict m {queries}")), &[3.0]);
    }
    folder.fails(1, &format!("train shuffled {flags}"), "line 1: \"0:2\" is not the row's serial");
}

#[test]
fn logistic_probabilities_follow_the_weights_and_are_scored() {
    // With nothing to tell the rows apart, the probabilities are the classes' shares.
    let folder = Folder::with([("t.csv", "x,y,w\n1,0.5,1\n1,1.5,3\n")]);
    for (flags, p) in [("", 0.75), ("--class-weight balanced", 0.5), ("--no-intercept", 0.5)] {
        let model = "--model logistic --kernel linear --solver newton-cg";
        folder.run(&format!("train t.csv --target y --weights w -o m {model} {flags}"));
        assert_close(&folder.numbers("predict m t.csv --probabilities")[1..3], &[1.0 - p, p]);
        let loss = folder.json("evaluate m t.csv")["log_loss"].as_f64().unwrap();
        assert_close(&[loss], &[-f64::ln(p * (1.0 - p)) / 2.0]);
    }
}

#[test]
fn a_one_class_model_needs_no_target_and_counts_outliers() {
    let folder = Folder::with([
        ("t.csv", "x\n-1\n0\n1\n"),
        ("t", "5 1:-1\n6 1:0\n7 1:1\n"),
        ("q.csv", "x,y\n0.1,1\n9,-1\n-9,1\n"),
        ("unrelated", "5 1:0.1\n6 1:9\n"),
        ("marked", "1 1:0.1\n-1 1:9\n"),
    ]);
    folder.run("train t.csv -o m --model one-class --gamma 0.1 --nu 0.2");
    assert_eq!(folder.numbers("predict m q.csv"), [1.0, -1.0, -1.0]);
    assert_eq!(folder.json("evaluate m q.csv"), json!({"rows": 3, "outliers": 2}));
    assert_eq!(folder.json("evaluate m q.csv --target y")["accuracy"], 2.0 / 3.0);
    folder.run("train t -o m --model one-class --gamma 0.1");
    assert_eq!(folder.json("evaluate m unrelated"), json!({"rows": 2, "outliers": 1}));
    assert_eq!(folder.json("evaluate m marked")["accuracy"], 1.0);
}

#[test]
fn flags_that_the_problem_lacks_are_wrong_usage() {
    let folder = Folder::with([("t", "0 1:1\n1 1:2\n")]);
    for (flags, message) in [
        ("ridge -C 2", "-C does not apply to --model ridge"),
        ("one-class -C 2", "-C does not apply to --model one-class"),
        ("one-class --task classify", "--task does not apply"),
        ("logistic --task regress", "--task regress does not apply"),
        ("logistic --solver cg", "--solver cg does not apply to --model logistic"),
        ("svm --epsilon 1", "--epsilon does not apply to classification"),
        ("svm --nu 0.5 -C 2", "-C with --nu does not apply to classification"),
        ("svm --task regress --probabilities", "--probabilities does not apply to regression"),
        ("svm --task regress --nu 0.5 --epsilon 1", "--epsilon does not apply to --nu"),
        ("svm --nu 2", "at most 1"),
    ] {
        folder.fails(2, &format!("train t -o m --model {flags}"), message);
    }
}

#[test]
fn components_saved_elsewhere_are_predicted_but_not_scored() {
    let folder = Folder::with([("q.csv", "a,b\n9,12\n")]);
    let rows = Matrix::dense(vec![0.0, 0.0, 3.0, 4.0, 9.0, 12.0], 3, 2).unwrap();
    let model = Pca::new(Kernel::linear()).fit(&Dataset::unlabeled(rows).unwrap(), &Context::new());
    model.unwrap().save(folder.path("m")).unwrap();
    assert_close(&folder.numbers("predict m q.csv"), &[25.0 / 3.0]);
    assert_close(&[folder.json("inspect m")["eigenvalues"][0].as_f64().unwrap()], &[350.0 / 3.0]);
    folder.fails(1, "evaluate m q.csv", "no right answers");
}

#[test]
fn a_kernel_that_fails_its_check_has_a_witness_and_status_1() {
    let folder = Folder::with([
        ("t.csv", "x,y\n0,a\n1,b\n3,a\n"),
        ("indefinite.csv", "1,2\n2,1\n"),
        ("lopsided.csv", "2,1\n0,2\n"),
    ]);
    let reading = "--kernel precomputed --decimal point";
    assert_eq!(folder.json("check-kernel t.csv --ignore y --kernel rbf")["passed"], true);
    let outcome = folder.exits(1, "check-kernel t.csv --target y --kernel sigmoid --coef0 -1");
    assert!(outcome.stdout.contains("witness            row "), "{outcome:?}");
    folder.exits(1, &format!("check-kernel lopsided.csv {reading}")).assert_tells("not symmetric");
    let outcome = folder.exits(1, &format!("check-kernel indefinite.csv {reading} --json"));
    let check: Value = serde_json::from_str(&outcome.stdout).unwrap();
    let [least, a, b] = [&check["min_eigenvalue"], &check["witness"][0], &check["witness"][1]]
        .map(|number| number.as_f64().unwrap());
    assert_close(&[least, a * b], &[-1.0, -0.5]);
}
