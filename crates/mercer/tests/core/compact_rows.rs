//! Integers that are never copied to float64, and model files that store rows as codes.

use mercer::internal::{IntegerType, integer_matrix};
use mercer::{
    Auto, Column, Dataset, Estimator, Folds, Gamma, Kernel, Labels, Logistic, Matrix, Model,
    Neighbors, Ridge, Scale, Svm, Table,
};

use crate::model_parts::unseal;
use crate::support::data::{Form, Random};
use crate::support::{assert_close, assert_refused};
use crate::{context, scores};

fn quick(rows: usize) -> Auto {
    Auto::new().folds(Folds::Given(vec![(0..rows).partition(|row| row % 4 > 0)]))
}

/// Checks that the file restores the model exactly, and returns how many times smaller it is than
/// the stored rows in memory.
#[track_caller]
fn compression(model: &Model, queries: &Matrix) -> f64 {
    let bytes = model.to_bytes().unwrap();
    let loaded = Model::from_bytes(&bytes).unwrap();
    assert_eq!(scores(&loaded, queries), scores(model, queries));
    assert_eq!(loaded.to_bytes().unwrap(), bytes);
    let rows = model.expansion().map_or(model.training_rows(), |sum| sum.support().len());
    (8 * rows * model.features()) as f64 / bytes.len() as f64
}

fn says_version(model: &Model, version: u64) -> bool {
    let text = String::from_utf8_lossy(&model.to_bytes().unwrap()).into_owned();
    text.contains(&format!(r#"{{\"version\":{version},"#))
}

#[test]
fn every_integer_type_is_read_as_its_float64_copy() {
    macro_rules! check {
        ($($kind:ident $type:ty),*) => {$(
            let items = [<$type>::MIN, 0, 1, 7, <$type>::MAX / 3, <$type>::MAX];
            let bytes = Vec::from_iter(items.iter().flat_map(|item| item.to_ne_bytes()));
            let matrix = integer_matrix(IntegerType::$kind, &bytes, 2, 3).unwrap();
            assert_eq!(matrix.into_vec::<f64>(), items.map(|item| item as f64));
        )*};
    }
    check!(U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64);
    let flags = integer_matrix(IntegerType::Bool, &[0, 1, 2], 1, 3).unwrap();
    assert_eq!(flags.to_vec::<f64>(), [0.0, 1.0, 1.0]);
    assert_refused(integer_matrix(IntegerType::I16, &[0; 6], 2, 3), "cannot take 6 bytes");
}

#[test]
fn integers_give_the_same_bits_as_their_float64_copy_in_every_model() {
    let mut random = Random(1);
    for columns in [3, 70] {
        let x = random.integers(150, columns, 300);
        let bytes = Vec::from_iter(x.concat().iter().flat_map(|&v| (v as i16).to_ne_bytes()));
        let integers = integer_matrix(IntegerType::I16, &bytes, 150, columns).unwrap();
        let floats = Form::Dense64.matrix(&x);
        let labels = Vec::from_iter(x.iter().map(|row| i64::from(row[0] > row[1])));
        let weights = Vec::from_iter((0..150).map(|row| f64::from(row % 7)));
        let kernel = Kernel::rbf(Gamma::Scale);
        let estimators: [Estimator; 6] = [
            Ridge::new(kernel.clone()).into(),
            Ridge::new(kernel.clone()).centers(20).into(),
            Ridge::new(Kernel::linear()).into(),
            Logistic::new(kernel.clone()).into(),
            Svm::new(kernel).into(),
            Neighbors::new(3).into(),
        ];
        for estimator in estimators {
            let [found, expected] = [&integers, &floats].map(|rows| {
                let data = Dataset::new(rows.clone(), Labels::from_integers(&labels)).unwrap();
                estimator.fit(&data.weighted(&weights).unwrap(), &context()).unwrap()
            });
            assert_eq!(scores(&found, &integers), scores(&expected, &floats), "{estimator:?}");
            assert_eq!(found.to_bytes().unwrap(), expected.to_bytes().unwrap(), "{estimator:?}");
        }
    }
}

#[test]
fn scaled_queries_come_in_batches_under_a_tight_limit() {
    let mut random = Random(2);
    let (x, queries) = (random.normals(40, 30), Form::Dense64.matrix(&random.normals(3000, 30)));
    let labels = Labels::from_integers(&Vec::from_iter((0..40).map(|row| row % 3)));
    let data = Dataset::new(Form::Dense64.matrix(&x), labels).unwrap();
    let (data, tight) = (data.scaled(Scale::Standard).unwrap(), context().memory_limit(1_000_000));
    let estimators: [Estimator; 2] =
        [Ridge::new(Kernel::rbf(0.02)).into(), Neighbors::new(3).into()];
    for estimator in estimators {
        let model = estimator.fit(&data, &context()).unwrap();
        assert_eq!(
            model.scores(&queries, &tight).unwrap(),
            model.scores(&queries, &context()).unwrap()
        );
        assert_eq!(
            model.predict(&queries, &tight).unwrap(),
            model.predict(&queries, &context()).unwrap()
        );
    }
}

#[test]
fn the_automatic_model_streams_rows_whose_scaled_copy_would_not_fit() {
    let mut random = Random(3);
    let x = random.integers(6000, 24, 200);
    let y = Vec::from_iter(x.iter().map(|row| (row[0] / 60.0).sin() + 0.1 * random.normal()));
    let bytes = Vec::from_iter(x.concat().iter().map(|&value| value as u8));
    let rows = integer_matrix(IntegerType::U8, &bytes, 6000, 24).unwrap();
    // The first batches have no weight at all.
    let weights = Vec::from_iter((0..6000).map(|row| f64::from(row >= 2000)));
    let data = Dataset::new(rows.clone(), y).unwrap().weighted(&weights).unwrap();
    let model = Auto::new().fit(&data, &context().memory_limit(4_000_000)).unwrap();
    assert!(model.expansion().unwrap().support().iter().all(|&row| row >= 2000));
    let truth = Vec::from_iter(x.iter().map(|row| vec![(row[0] / 60.0).sin()]));
    assert_close(&scores(&model, &rows), &truth, 0.2, "");
}

#[test]
fn booleans_are_saved_as_bits() {
    let mut random = Random(4);
    let (x, y) = (random.integers(400, 256, 2), random.normals(400, 1));
    let estimators: [Estimator; 2] =
        [Ridge::new(Kernel::rbf(0.01)).into(), Neighbors::new(3).into()];
    for (estimator, form) in estimators.iter().zip([Form::Dense64, Form::Dense32]) {
        for scale in [Scale::None, Scale::Standard] {
            let data = form.dataset(&x, &y).scaled(scale).unwrap();
            let model = estimator.fit(&data, &context()).unwrap();
            assert!(compression(&model, &form.matrix(&x)) > 20.0 && says_version(&model, 2));
        }
    }
}

#[test]
fn continuous_rows_stay_in_format_1() {
    let mut random = Random(5);
    let data = Form::Dense64.dataset(&random.normals(300, 20), &random.normals(300, 1));
    assert!(says_version(&Neighbors::new(3).fit(&data, &context()).unwrap(), 1));
}

#[test]
fn categories_are_saved_as_codes_under_any_learned_metric() {
    let mut random = Random(6);
    let (x, levels) = (random.normals(1000, 2), random.integers(1000, 2, 29));
    let names = Vec::from_iter((0..29).map(|level| format!("shop {level}")));
    let column = |j: usize| Column::numbers(x.iter().map(|row| row[j]).collect());
    let category =
        |j: usize| Column::texts(levels.iter().map(|row| Some(&*names[row[j] as usize])));
    let table = Table::new(None, vec![column(0), column(1), category(0), category(1)]).unwrap();
    let y = Vec::from_iter(x.iter().map(|row| (2.0 * (row[0] + row[1])).sin()));
    let data = Dataset::from_table(&table, Some(y.into()), None).unwrap().0;
    for (rows, metric, name) in
        [(1000, "full", "unmapped_rows.codes"), (500, "length_scales", "rows.codes")]
    {
        let model = quick(rows).scale(Scale::Standard).fit(&data, &context()).unwrap();
        assert_eq!(model.tuning().unwrap().choices["metric"], metric);
        assert!(unseal(&model.to_bytes().unwrap()).unwrap()["tensors"].get(name).is_some());
        assert!(compression(&model, data.rows()) > 5.0);
    }
}
