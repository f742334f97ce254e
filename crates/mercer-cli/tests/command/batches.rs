//! `predict` on more rows than the memory limit holds.

use std::io::Write;
use std::process::Stdio;

use crate::Folder;

const SMALL: &str = "--memory-limit 400KB";

/// A classifier, and 3,000 rows for it, of which one in 100 has a missing value and one in 1,000 a new view.
fn folder() -> (Folder, String) {
    let folder = Folder::with([("t.csv", "area,view,kind\n0,sea,a\n50,road,b\n99,sea,c\n")]);
    let row = |i: usize| {
        let area = if i % 100 == 7 { String::new() } else { (i % 97).to_string() };
        format!("{i},{area},{}\n", if i % 1000 == 999 { "moor" } else { ["sea", "road"][i % 2] })
    };
    (folder, format!("id,area,view\n{}", String::from_iter((0..3000).map(row))))
}

#[test]
fn batches_give_the_same_table_and_the_same_warnings() {
    let (folder, rows) = folder();
    folder.write("q.csv", rows);
    for (model, format) in [("knn --neighbors 2", ""), ("logistic -C 9 --gamma 1", "--json")] {
        folder.run(&format!("train t.csv --target kind -o m --model {model}"));
        let line = format!("predict m q.csv --probabilities --keep id {format}");
        let (whole, parts) = (folder.run(&line), folder.run(&format!("{line} {SMALL}")));
        assert!((&whole.stdout, &whole.stderr) == (&parts.stdout, &parts.stderr));
        parts.assert_tells("has a missing value in 30 rows");
        parts.assert_tells("has an unseen category in 3 rows");

        let (plain, full) =
            (folder.json("predict m q.csv"), folder.json("predict m q.csv --probabilities"));
        assert!((0..3000).all(|row| plain[row]["prediction"] == full[row]["prediction"]));
    }
}

#[test]
fn a_late_error_names_its_line_and_leaves_the_old_output() {
    let (folder, rows) = folder();
    folder.run("train t.csv --target kind -o m --model knn --neighbors 1");
    folder.write("q.csv", rows + "3000,big,sea\n");
    folder.write("out.csv", "old");
    let message = r#"error: q.csv, line 3002: in column "area", "big" is not a number"#;
    folder.fails(1, &format!("predict m q.csv -o out.csv {SMALL}"), message);
    assert_eq!(folder.read("out.csv"), b"old");
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 4);
    // What was written before it shows that the file is not read whole.
    assert!(folder.exits(1, &format!("predict m q.csv {SMALL}")).stdout.lines().count() > 2000);
}

#[test]
#[cfg(unix)]
fn rows_may_come_from_a_pipe() {
    let (folder, rows) = folder();
    folder.run("train t.csv --target kind -o m --model knn --neighbors 1");
    folder.write("q.csv", &rows);
    let mut command = folder.command(&format!("predict m /dev/stdin -o out.csv {SMALL}"));
    let mut child = command.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(rows.as_bytes()).unwrap();
    assert!(child.wait().unwrap().success());
    assert!(folder.read("out.csv") == folder.run("predict m q.csv").stdout.as_bytes());
}

#[test]
fn batches_give_the_same_scores_and_explanations() {
    let (folder, _) = folder();
    // The first batches have no target at all, and only the last has class "new".
    let row = |i: usize| {
        let kind = if i == 2999 { "new" } else { ["c", "a", "b"][i % 3] };
        let (kind, size) = if i < 1200 { ("", String::new()) } else { (kind, format!("{i}.5")) };
        format!("{},sea,{kind},{size}\n", i % 97)
    };
    folder
        .write("q.csv", format!("area,view,kind,size\n{}", String::from_iter((0..3000).map(row))));
    folder.write("labels", "a\nb\n".repeat(1500));
    folder.run("train t.csv --target kind -o m --model knn --neighbors 2");
    folder.run("train q.csv --target size --ignore kind -o sizes --model knn --neighbors 2");
    for line in [
        "evaluate m q.csv",
        "evaluate m q.csv --labels labels",
        "evaluate sizes q.csv",
        "explain m q.csv --row 2950",
    ] {
        let line = format!("{line} --json");
        let (whole, parts) =
            (folder.run(&line), folder.run(&format!("{line} --memory-limit 200KB")));
        assert_eq!((whole.stdout, whole.stderr), (parts.stdout, parts.stderr));
    }
    folder.fails(1, &format!("explain m q.csv --row 3001 {SMALL}"), "because the last row is 3000");
}
