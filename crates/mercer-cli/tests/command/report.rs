//! `mercer report`. The Python tests open its page in a browser.

use mercer::{Context, Dataset, Kernel, Matrix, Pca};

use crate::Folder;

/// The page, and its text with a bar in place of each run of tags.
#[track_caller]
fn report(folder: &Folder, arguments: &str) -> (String, String) {
    folder.run(&format!("report {arguments} -o page.html"));
    let page = String::from_utf8(folder.read("page.html")).unwrap();
    assert!(!["NaN", "inf ", "inf\"", "<script", "http:"].iter().any(|bad| page.contains(bad)));
    let body = page.split_once("<body>").unwrap().1;
    let texts = body.split('<').filter_map(|part| Some(part.split_once('>')?.1.trim()));
    let text = Vec::from_iter(texts.filter(|text| !text.is_empty())).join("|");
    (page, text)
}

#[track_caller]
fn assert_shows(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in {text}"));
}

fn lines(header: &str, count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).fold(header.into(), |text, row| text + &line(row) + "\n")
}

#[test]
fn an_error_is_shown_beside_training_rows_in_their_own_units() {
    let view = |row: usize| ["sea", "road"][row % 2];
    let flats = lines("area,view,price\n1,sea,\n", 12, |i| {
        format!("{}.5,{},{}", 40 + 10 * i, view(i), 1000 * i)
    });
    let test = "area,view,price\n7,sea,\n41,sea,100\n91,road,1234567\n";
    let folder = Folder::with([("t.csv", &flats), ("q.csv", test)]);
    for scale in ["standard", "quantile"] {
        let model = "--model knn --neighbors 1";
        folder.run(&format!(
            "train t.csv --target price --task regress {model} --scale {scale} -o m"
        ));
        let (page, text) = report(&folder, "m q.csv");
        assert_shows(&text, &["largest errors", "row|3|true|1234567|predicted|5000|row|target"]);
        assert_shows(&text, &["|area|view|this row|1234567|91|road|7|5000|", "|90.5|road|row|2|"]);
        assert_shows(&text, &["Predicted price", "Warning:|q.csv, line 2", "model|knn|task"]);
        assert_eq!(page, report(&folder, "m q.csv --threads 1").0);
    }
    assert_eq!(folder.json("report m q.csv -o page.html"), folder.json("evaluate m q.csv"));
    folder.fails(2, "report m q.csv -o q.csv", "would overwrite the input");
    folder.fails(2, "report m q.csv -o page.html --image 2x2", "needs 4 features");
    folder.fails(2, "report m q.csv -o page.html --image 3", "such as 28x28");
}

#[test]
fn every_kind_of_classifier_gets_its_mistakes_and_its_important_column() {
    let row = |i: usize| format!("{},{}.5,{}", i % 4, i % 3 * 10 + i % 2, ["a", "b", "c"][i % 3]);
    let train = lines("noise,signal,kind\n", 36, row);
    let test = format!("{train}1,0.5,c\n1,0.5,unseen\n");
    let folder = Folder::with([("t.csv", &train), ("q.csv", &test)]);
    for (model, calibration) in [
        ("ridge --gamma 0.5 --alpha 1", "Accuracy by margin"),
        ("ridge --gamma 0.5 --alpha 1 --centers 15", "Accuracy by margin"),
        ("svm --gamma 0.5 -C 1", "Accuracy by margin"),
        ("svm --gamma 0.5 -C 1 --probabilities", "Reliability"),
        ("logistic --gamma 0.5 -C 1", "Reliability"),
        ("logistic --kernel linear -C 10", "Reliability"),
        ("knn --neighbors 3", "Reliability"),
    ] {
        folder.run(&format!("train t.csv --target kind --model {model} -o m"));
        let (_, text) = report(&folder, "m q.csv");
        let confusion = "|c|1|·|12|·|92.3\u{a0}%|unseen|1|·|·|·|0.0\u{a0}%|";
        assert_shows(&text, &[confusion, calibration, "from 1.|row|37|true|c|predicted|a|"]);
        assert_eq!(text.contains("score for a against c"), model.starts_with("svm"));
        assert_shows(&text, &["Accuracy|94.74", "root mean square.|signal|"]);
    }
}

#[test]
fn models_with_no_answers_or_no_features_are_reported_too() {
    let cloud = lines("x,y\n", 20, |i| format!("{}.5,{}.5", i % 4, i % 5));
    let gram = "1 0:1 1:1 2:0.1\n-1 0:2 1:0.1 2:1\n";
    let folder = Folder::with([("t.csv", &cloud), ("q.csv", "x,y\n1.5,2.5\n7,8\n"), ("k", gram)]);
    folder.run("train t.csv --model one-class --gamma 0.1 --nu 0.2 -o m");
    assert_shows(&report(&folder, "m q.csv").1, &["Outliers|1|", "Most unusual", "from 1.|row|2|"]);

    folder.run("train k --model svm --kernel precomputed -C 1 -o m");
    folder.write("wrong", "-1 0:1 1:1 2:0.1\n");
    let (_, text) = report(&folder, "m wrong");
    assert_shows(&text, &["row|label|similarity|contribution|1|1|1|1|2|-1|0.1|"]);
    assert!(!text.contains("Feature importance"));

    let rows = Matrix::dense(vec![0.0, 1.0, 3.0, 2.0, 5.0, 9.0], 3, 2).unwrap();
    for components in [1, 2] {
        let pca = Pca::new(Kernel::rbf(0.1)).components(components);
        let model = pca.fit(&Dataset::unlabeled(rows.clone()).unwrap(), &Context::new()).unwrap();
        model.save(folder.path("m")).unwrap();
        assert_shows(&report(&folder, "m q.csv").1, &["Spectrum", "Component 1", "feature 2"]);
    }
}

#[test]
fn many_rows_classes_and_features_make_a_small_page() {
    let row = |i: usize, class: usize| format!("{class} {}:1 {}:1", 1 + i % 90, 100_000 + i % 7);
    let folder = Folder::with([]);
    folder.write("t", lines("", 270, |i| row(i, i % 90)));
    folder.write("q", lines("", 5000, |i| row(i, (i + i / 50 % 2) % 90)));
    folder.run("train t --model knn --neighbors 1 --task classify -o m");
    let (page, text) = report(&folder, "m q");
    assert_shows(&text, &["Of 90 classes, these are the 30", "features 1–501|"]);
    assert!(page.len() < 60_000, "{}", page.len());

    folder.run("train t --model knn --neighbors 1 --task regress -o m");
    let (page, text) = report(&folder, "m q");
    assert_shows(&text, &["The dots are 1500 of the 5000 rows"]);
    assert!(page.len() < 160_000, "{}", page.len());
}
