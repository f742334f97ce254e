//! `mercer explain`

use serde_json::{Value, json};

use crate::{Folder, assert_close};

/// The second and third rows have no kind, and so take no part in training.
const FRUIT: &str = "weight,skin,kind\n100,smooth,plum\n9,rough,\n9,rough,\n110,smooth,plum\n\
                     300,rough,orange\n320,rough,orange\n900,smooth,melon\n950,rough,melon\n";
const QUERIES: &str = "weight,skin\n105,smooth\n315,rough\n";

fn column(explanation: &Value, key: &str) -> Vec<Value> {
    explanation["contributions"].as_array().unwrap().iter().map(|line| line[key].clone()).collect()
}

fn total(explanation: &Value) -> f64 {
    let parts = column(explanation, "contribution");
    parts.iter().chain([&explanation["intercept"]]).map(|part| part.as_f64().unwrap()).sum()
}

#[test]
fn neighbors_are_named_by_their_rows_in_the_training_file() {
    let folder = Folder::with([("t.csv", FRUIT), ("q.csv", QUERIES)]);
    folder.run("train t.csv --target kind --model knn --neighbors 2 --scale none -o m");
    let expected = "row                2\nprediction         orange\nscore              1 for orange\n\n\
                    row   label  distance  share  contribution\n  \
                      6  orange         5    0.5           0.5\n\
                    remainder                              0.5\n\
                    intercept                                0\n\
                    total                                    1\n";
    assert_eq!(folder.run("explain m q.csv --row 2 --top 1").stdout, expected);
    let first = folder.json("explain m q.csv --row 1 --class Orange");
    assert_eq!((column(&first, "row"), total(&first)), (vec![json!(1), json!(4)], 0.0));
}

#[test]
fn contributions_add_up_to_what_predict_writes() {
    let table = "x,y,z\n0,1,5\n1,3,4\n2,2,9\n3,7,1\n";
    let folder = Folder::with([("t.csv", table), ("q.csv", "x\n0.4\n2.6\n")]);
    folder.run("train t.csv --target y z --gamma 1 --alpha 0.1 -o m");
    let totals = [(1, 1), (1, 2), (2, 1), (2, 2)].map(|(row, output)| {
        total(&folder.json(&format!("explain m q.csv --row {row} --output {output} --top all")))
    });
    assert_close(&totals, &folder.numbers("predict m q.csv"));
    let nearest = folder.json("explain m q.csv --row 2 --by similarity");
    assert_eq!(column(&nearest, "target"), [7.0, 2.0, 3.0, 1.0]);
    folder.fails(2, "explain m q.csv --row 1 --output 3", "at most 2");
    folder.fails(2, "explain m q.csv --row 1 --class a", "--class does not apply");
    folder.fails(2, "explain m q.csv --row 0", "from 1");
    folder.fails(
        1,
        "explain m q.csv --row 3",
        "q.csv: there is no row 3, because the last row is 2",
    );
}

#[test]
fn a_machine_explains_a_pair_of_classes_and_a_linear_model_its_features() {
    let folder = Folder::with([("t.csv", FRUIT), ("q.csv", QUERIES)]);
    folder.run("train t.csv --target kind --model svm --gamma 1 -C 10 -o m");
    for (first, second) in [("melon", "orange"), ("melon", "plum"), ("orange", "plum")] {
        let pair = folder.json(&format!("explain m q.csv --row 1 --class {second} {first}"));
        assert_eq!((&pair["positive"], &pair["negative"]), (&json!(first), &json!(second)));
        assert_close(&[total(&pair)], &[pair["value"].as_f64().unwrap()]);
    }
    folder.fails(2, "explain m q.csv --row 1 --class plum", "two different classes");
    folder.fails(2, "explain m q.csv --row 1 --class fig", "no class \"fig\"");

    folder.run("train t.csv --target kind --model logistic --kernel linear -C 1 -o m");
    let features = column(&folder.json("explain m q.csv --row 1"), "feature");
    assert!(features.len() == 2 && features.contains(&json!("skin = smooth")), "{features:?}");
}

#[test]
fn each_shell_gets_completions_for_the_subcommands_and_their_flags() {
    let folder = Folder::with([]);
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        let script = folder.run(&format!("completions {shell}")).stdout;
        assert!(script.contains("import-libsvm") && script.contains("memory-limit"), "{shell}");
    }
    folder.fails(2, "completions dos", "bash");
}
