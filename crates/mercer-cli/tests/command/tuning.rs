//! `train` chooses what was left out, and says how well it does.

use crate::Folder;

/// Three visits each of 30 patients, whose `level` follows the `dose` and whose `luck` does not.
fn visits() -> Folder {
    let line = |row: usize| {
        let (dose, luck) = ((row % 30) as f64 / 5.0, (row % 30).pow(3) * 7919 % 101);
        let (level, kind) = (100.0 * dose.sin() + (row % 7) as f64, ["low", "high"][row % 30 / 15]);
        format!("p{},{dose},{level},{luck}.5,{kind}\n", row % 30)
    };
    let lines = String::from_iter((0..90).map(line));
    Folder::with([("t.csv", &format!("patient,dose,level,luck,kind\n{lines}"))])
}

#[test]
fn only_what_is_left_out_is_tuned() {
    let folder = visits();
    let train = "train t.csv --target level --ignore patient luck kind -o m --model";
    for (flags, tuned) in [
        ("ridge", "alpha gamma"),
        ("ridge --alpha 0.1", "gamma"),
        ("ridge --gamma scale", "alpha"),
        ("ridge --gamma 1 --alpha 0.1 --cv 3", ""),
        ("svm --gamma 1 --cv 2", "C epsilon"),
        ("svm -C 100 --cv 2", "gamma"),
        ("knn", "neighbors"),
    ] {
        let tuning = &folder.json(&format!("{train} {flags}"))["tuning"];
        let names = Vec::from_iter(tuning["chosen"].as_object().unwrap().keys().cloned());
        assert_eq!(names.join(" "), tuned);
        let held_out = |key: &str| tuning["held_out"][key].as_f64().unwrap();
        assert!(held_out("score") > 0.9 && held_out("baseline") <= 0.0, "{flags}: {tuning}");
        assert_eq!(&folder.json("inspect m")["tuning"], tuning);
    }
    assert!(folder.json(&format!("{train} knn --neighbors 3")).get("tuning").is_none());
}

#[test]
fn groups_and_scores_are_used() {
    let folder = visits();
    let held_out_score = |flags: &str| {
        let train = "train t.csv --target luck -o m --model knn --score mae --ignore kind";
        folder.json(&format!("{train} {flags}"))["tuning"]["held_out"]["score"].as_f64().unwrap()
    };
    assert!(held_out_score("patient") < 10.0 && held_out_score("--group patient") > 20.0);
    // Without `level`, a patient's visits are copies, which stay together without the flag.
    assert!(held_out_score("patient level") > 20.0);

    let train = "train t.csv --target kind --ignore patient -o m --model logistic --gamma 0.2";
    let text = folder.run(&format!("{train} --score balanced-accuracy --cv 2")).stdout;
    for words in ["tuned              C = ", "by 2 folds of 90 rows", "balanced accuracy 50.00 %"] {
        assert!(text.contains(words), "{text}");
    }
}

#[test]
fn tuning_flags_that_cannot_apply_are_wrong_usage() {
    let folder = visits();
    for (flags, message) in [
        ("level --score accuracy", "--score accuracy does not apply to regression"),
        ("kind --model ridge --score log-loss", "--score log-loss does not apply to --model ridge"),
        ("kind --cv 1", "a whole number of at least 2"),
        ("kind --model one-class --group patient", "--group does not apply to --model one-class"),
    ] {
        folder.fails(2, &format!("train t.csv -o m --target {flags}"), message);
    }
    folder.write("missing.csv", "g,x,y\na,1,1.5\n,2,2.5\n");
    folder.fails(1, "train missing.csv -o m --target y --group g", "the group is missing");
}

#[test]
fn intervals_come_from_a_tuned_regression() {
    let folder = visits();
    let train = "train t.csv --target level luck --ignore patient kind -o m --gamma 1";
    folder.run(train);
    let header = "prediction,prediction_2,lower,upper,lower_2,upper_2\n";
    assert!(folder.run("predict m t.csv --interval 0.9").stdout.starts_with(header));
    let [wide, narrow] =
        [0.9, 0.5].map(|p| folder.numbers(&format!("predict m t.csv --interval {p}")));
    assert!([wide[2], narrow[2], wide[0], narrow[3], wide[3]].is_sorted_by(|a, b| a < b));
    folder.fails(
        1,
        "predict m t.csv --interval 0.999",
        "90 held-out rows allow a level of at most",
    );
    folder.fails(2, "predict m t.csv --interval 90", "between 0 and 1");
    folder.run(&format!("{train} --alpha 1"));
    folder.fails(1, "predict m t.csv --interval 0.9", "this model had none");
}
