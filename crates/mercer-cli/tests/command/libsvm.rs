//! Models that cross to and from LIBSVM.

use std::process::Command;

use crate::{Folder, assert_close};

const MODEL: &str = "svm_type epsilon_svr\nkernel_type rbf\ngamma 1\nnr_class 2\ntotal_sv 1\n\
                     rho -1\nSV\n2 2:1\n";

/// Runs one of LIBSVM's programs. Returns false if it is not installed.
fn tool(folder: &Folder, line: &str) -> bool {
    let mut words = line.split_whitespace();
    let program = words.next().unwrap();
    let output = Command::new(program).args(words).current_dir(folder.path("")).output();
    output.inspect(|output| assert!(output.status.success(), "{line}: {output:?}")).is_ok()
}

/// Irregular rows of five features in three overlapping classes.
fn rows(count: usize, phase: f64) -> Vec<(i32, Vec<f64>)> {
    let row = |i: usize| {
        let x = Vec::from_iter((1..6).map(|j| (phase + (i * i * j + j) as f64).sin()));
        let side = x[0] + x[1] + 0.4 * (i as f64).cos();
        ([8, -2, 3][usize::from(side > -0.5) + usize::from(side > 0.5)], x)
    };
    (0..count).map(row).collect()
}

fn text(rows: &[(i32, Vec<f64>)], first_index: usize) -> String {
    let line = |(label, x): &(i32, Vec<f64>)| {
        let pairs = x.iter().zip(first_index..).map(|(value, j)| format!(" {j}:{value}"));
        format!("{label}{}\n", String::from_iter(pairs))
    };
    rows.iter().map(line).collect()
}

#[test]
fn svm_predict_agrees_in_both_directions() {
    let folder = Folder::with([("model", MODEL), ("one", "1 1:1\n")]);
    if !tool(&folder, "svm-predict one model out") {
        return eprintln!("skipped: svm-predict is not on PATH");
    }
    let (train, test) = (rows(60, 0.0), rows(40, 1.0));
    // Each row's serial number, and its kernel values against the training rows.
    let gram = |rows: &[(i32, Vec<f64>)]| {
        let row = |((label, x), serial): (&(i32, Vec<f64>), u32)| {
            let distance = |z: &[f64]| x.iter().zip(z).map(|(x, z)| (x - z).abs()).sum::<f64>();
            let values = train.iter().map(|(_, z)| (-distance(z)).exp());
            (*label, [serial.into()].into_iter().chain(values).collect())
        };
        Vec::from_iter(rows.iter().zip(1..).map(row))
    };
    let files = |first_index| [&train, &test].map(|rows| text(rows, first_index));
    for (ours, theirs, [train, test]) in [
        ("linear", "-t 0", files(1)),
        ("polynomial --gamma 0.3", "-t 1 -g 0.3 -r 1", files(1)),
        ("rbf --gamma auto", "-t 2", files(1)),
        ("rbf --gamma auto", "-t 2", files(0)),
        ("sigmoid --gamma 0.1 --coef0 -0.2", "-t 3 -g 0.1 -r -0.2", files(1)),
        ("precomputed", "-t 4", [&train, &test].map(|rows| text(&gram(rows), 0))),
    ] {
        folder.write("train", train);
        folder.write("test", test);
        let problems = [
            "svm -C 1",
            "svm --nu 0.5",
            "one-class",
            "svm --task regress -C 1",
            "svm --task regress --nu 0.5 -C 1",
        ];
        for (problem, number) in problems.into_iter().zip(0..) {
            println!("{problem}, {ours}");
            folder.run(&format!("train train -o a --model {problem} --kernel {ours}"));
            assert_eq!(folder.run("export-libsvm a -o a.txt").stderr, "");
            tool(&folder, &format!("svm-train -s {number} {theirs} train b.txt"));
            folder.run("import-libsvm b.txt -o b");
            for model in ["a", "b"] {
                tool(&folder, &format!("svm-predict test {model}.txt out"));
                let out = String::from_utf8(folder.read("out")).unwrap();
                let expected = Vec::from_iter(out.lines().map(|line| line.parse().unwrap()));
                assert_close(&folder.numbers(&format!("predict {model} test")), &expected);
            }
        }
    }
}

#[test]
fn an_imported_model_takes_rows_that_cover_its_support_vectors() {
    let folder = Folder::with([
        ("model", MODEL),
        ("sparse", "0 1:1\n0 2:1 9:2\n"),
        ("exact.csv", "a,b\n0,1\n"),
        ("wide.csv", "y,a,b,c\n3,0,1,0\n1,0,1,30\n"),
        ("narrow.csv", "a\n0\n"),
    ]);
    assert_eq!(folder.json("import-libsvm model -o m")["support_vectors"], 1);
    let f = |squared_distance: f64| 1.0 + 2.0 * (-squared_distance).exp();
    assert_close(&folder.numbers("predict m sparse"), &[f(2.0), f(4.0)]);
    assert_close(&folder.numbers("predict m exact.csv"), &[f(0.0)]);
    assert_eq!(folder.json("evaluate m wide.csv --target y")["rmse"], 0.0);
    folder.run("predict m wide.csv").assert_tells("all 4 columns count as features");
    folder.fails(1, "predict m narrow.csv", "it has 1 feature columns, but the model has 2");
    folder.fails(1, "import-libsvm sparse -o m", "sparse: line 1: \"0\" is not a key");
}

#[test]
fn an_export_that_would_predict_differently_is_refused_or_says_so() {
    let table = "x,color,z,y,name,code\n0,red,5,1,a,01\n1,blue,3,2,b,02\n3,red,4,2,b,02\n";
    let folder = Folder::with([("t.csv", table)]);
    let numbers = "--target y --ignore color name code --model svm";
    for (flags, message) in [
        (numbers, "cannot scale"),
        ("--target y --ignore name code --model svm --scale none", "categories"),
        ("--target name --ignore color code --model svm --scale none", "\"a\" is not"),
        ("--target code --ignore color name --model svm --scale none", "\"01\" is not"),
        (&format!("{numbers} --scale none --break-ties"), "break ties"),
        (&format!("{numbers} --scale none --kernel laplacian"), "no kernel like"),
        ("--target y", "this is a ridge model"),
    ] {
        folder.run(&format!("train t.csv -o m {flags}"));
        folder.fails(1, "export-libsvm m -o out", message);
    }
    assert!(!folder.path("out").exists());
    folder.run(&format!("train t.csv -o m {numbers} --scale none --probabilities"));
    let outcome = folder.run("export-libsvm m -o out");
    outcome.assert_tells("probabilities are left out");
    outcome.assert_tells("1:x 2:z");
}
