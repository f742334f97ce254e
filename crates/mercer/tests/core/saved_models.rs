//! The models in `tests/models`, which stand for the files that users have. They are never written
//! again: if one fails here, it is the library that must change.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use mercer::{Column, Header, Matrix, Model, Table};
use serde_json::Value;

use crate::context;
use crate::model_parts::{exercise, unseal};

pub fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/models/v1").join(name)
}

fn all() -> Vec<PathBuf> {
    let folders = [path(""), path("../v2")].map(|folder| fs::read_dir(folder).unwrap());
    let files = folders.into_iter().flatten().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|ending| ending == "mercer")).collect()
}

/// Every number in nested lists, with NaN for null.
fn numbers(value: &Value) -> Vec<f64> {
    match value {
        Value::Array(items) => items.iter().flat_map(numbers).collect(),
        number => vec![number.as_f64().unwrap_or(f64::NAN)],
    }
}

/// A list of rows, or a table's columns by name.
fn queries(model: &Model, written: &Value) -> Matrix<'static> {
    let Some(named) = written.as_object() else {
        let (values, rows) = (numbers(written), written.as_array().unwrap().len());
        let columns = values.len() / rows;
        return Matrix::dense(values, rows, columns).unwrap();
    };
    let column = |cells: &Value| match cells[0].is_string() {
        true => Column::texts(cells.as_array().unwrap().iter().map(Value::as_str)),
        false => Column::numbers(numbers(cells)),
    };
    let table = Table::new(Some(Header::new(named.keys())), named.values().map(column).collect());
    model.preparation().unwrap().encode(&table.unwrap()).unwrap().0
}

fn answer(model: &Model, question: &str, rows: &Matrix) -> Vec<f64> {
    let (context, counted) = (&context(), |all: &[usize]| all.iter().map(|&n| n as f64).collect());
    match question {
        "scores" => model.scores(rows, context).unwrap().into_vec(),
        "classes" => counted(model.predict(rows, context).unwrap().labels().unwrap().indices()),
        "probabilities" => model.probabilities(rows, context).unwrap().into_vec(),
        "deviations" => model.deviations(rows, context).unwrap().into_vec(),
        "interval_radii" => model.interval_radii(0.5).unwrap(),
        "nearest" => counted(&model.nearest(rows, 2, context).unwrap().rows),
        "feature_importances" => {
            model.feature_importances().unwrap().into_iter().map(|(_, share)| share).collect()
        }
        other => panic!("{other} is no question"),
    }
}

#[test]
fn each_gives_the_answers_that_it_gave_when_it_was_saved() {
    let mut kinds = BTreeSet::new();
    for path in all() {
        let model = Model::load(&path).unwrap();
        let saved: Value =
            serde_json::from_slice(&fs::read(path.with_extension("json")).unwrap()).unwrap();
        assert_eq!(model.kind(), saved["kind"]);
        let rows = queries(&model, &saved["queries"]);
        for (question, expected) in saved["core"].as_object().unwrap() {
            let (found, expected) = (answer(&model, question, &rows), numbers(expected));
            // The features of images are float32, a deviation is solved for, and the rest are only summed.
            let tolerance = match question.as_str() {
                _ if model.image_shape().is_some() => 1e-4,
                "deviations" => 1e-6,
                _ => 1e-9,
            };
            let close = found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < tolerance);
            assert!(close && found.len() == expected.len(), "{path:?} has {question} {found:?}");
        }
        exercise(&model);
        kinds.insert(model.kind());
    }
    let every = [
        "convolution",
        "density",
        "fourier",
        "gp",
        "knn",
        "logistic",
        "nystroem",
        "one-class",
        "pca",
        "ridge",
        "svm",
    ];
    assert_eq!(kinds, every.into());
}

/// A field that was renamed in Rust might otherwise be read as missing, with no error.
#[test]
fn each_is_saved_again_with_the_same_names_and_values() {
    for path in all() {
        let again = Model::load(&path).unwrap().to_bytes().unwrap();
        assert_eq!(unseal(&again).unwrap(), unseal(&fs::read(&path).unwrap()).unwrap(), "{path:?}");
    }
}

/// So an earlier release opens every model that it can, and asks for an upgrade for the others.
#[test]
fn each_is_saved_again_in_the_version_of_its_folder() {
    for path in all() {
        let folder = path.parent().unwrap().file_name().unwrap().to_str().unwrap();
        let again = Model::load(&path).unwrap().to_bytes().unwrap();
        let stated = format!(r#"{{\"version\":{},"#, &folder[1..]);
        assert!(String::from_utf8_lossy(&again).contains(&stated), "{path:?}");
    }
}
