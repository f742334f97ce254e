//! Importing and exporting LIBSVM models. `python/tests/test_libsvm_tools.py` compares them with
//! LIBSVM's own programs, because pytest can report a skip when those are not installed.

use crate::{Folder, assert_close};

const MODEL: &str = "svm_type epsilon_svr\nkernel_type rbf\ngamma 1\nnr_class 2\ntotal_sv 1\n\
                     rho -1\nSV\n2 2:1\n";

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
