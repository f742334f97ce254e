//! Exit statuses, and what a failure leaves behind.

use crate::Folder;

const TABLE: &str = "x,y\n0,0.5\n1,2\n2,3\n";

#[test]
fn wrong_usage_names_the_flag() {
    let folder = Folder::with([("t.csv", TABLE), ("sparse", "1 1:1\n")]);
    for (flags, message) in [
        ("--model knn --alpha 1", "--alpha does not apply to --model knn"),
        ("--neighbors 3", "--neighbors does not apply to the automatic model"),
        ("--model knn --gamma 1", "--gamma does not apply to --model knn without"),
        ("--degree 2", "--degree does not apply to --kernel rbf"),
        ("--class-weight balanced", "--class-weight does not apply to regression"),
        ("--alpha -1", "0 or above"),
        ("--gamma nan", "scale, auto or a number above 0"),
        ("--device cuda:first", "it must be cpu, cuda or cuda:N"),
        ("--memory-limit plenty", "--memory-limit"),
        ("--encoding runes", "must name an encoding"),
    ] {
        folder.fails(2, &format!("train t.csv --target y -o m {flags}"), message);
    }
    folder.fails(2, "train sparse --target y -o m", "--target does not apply to sparse");
    folder.fails(2, "train t.csv --target y -o ./t.csv", "would overwrite the input");
    assert!(!folder.path("m").exists());
    assert!(folder.run("--help").stdout.contains("evaluate"));
}

#[test]
fn a_failure_leaves_existing_files_untouched() {
    let folder =
        Folder::with([("t.csv", TABLE), ("bad.csv", "x,y\n0,1\n2\n3,4\n"), ("out", "old")]);
    folder.run("train t.csv --target y -o m");
    let model = folder.read("m");
    folder.fails(1, "train bad.csv --target y -o m", "bad.csv, line 3: it has 1 field");
    folder.fails(1, "train t.csv --target y -o m --memory-limit 1B", "the memory limit is 1 B");
    folder.fails(1, "predict m bad.csv -o out", "bad.csv, line 3");
    folder.fails(2, "predict m t.csv -o out --probabilities", "gives none");
    assert_eq!((folder.read("m"), folder.read("out")), (model, b"old".to_vec()));
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 4);
}

#[test]
fn an_unwritable_output_is_noticed_before_any_reading() {
    let folder = Folder::with([]);
    folder.fails(1, "train absent.csv -o nowhere/m", "nowhere/m: it cannot be written");
    folder.fails(1, "train absent.csv -o .", "it is a folder");
    folder.fails(1, "train absent.csv -o m", "absent.csv: ");
}
