use super::*;
use crate::data::{Dataset, Matrix};

const MISSING: f64 = f64::NAN;

fn table<const N: usize>(names: [&str; N], columns: [Column; N]) -> Table {
    Table::new(Some(Header::new(names)), columns.into()).unwrap()
}

fn numbers(values: &[f64]) -> Column {
    Column::numbers(values.to_vec())
}

fn texts(cells: &[&str]) -> Column {
    Column::texts(cells.iter().map(|&cell| (!cell.is_empty()).then_some(cell)))
}

fn flats() -> Dataset<'static> {
    let columns = [numbers(&[10.0, MISSING, 20.0, 60.0]), texts(&["sea", "road", "", "sea"])];
    Dataset::from_table(&table(["area", "view"], columns), None, None).unwrap().0
}

fn scaled(rows: Matrix<'static>, scale: Scale) -> (Matrix<'static>, Preparation) {
    let dataset = Dataset::unlabeled(rows).unwrap().scaled(scale).unwrap();
    (dataset.rows, dataset.preparation.unwrap())
}

#[track_caller]
fn assert_close(rows: &Matrix<'_>, expected: &[f64]) {
    let actual = rows.to_vec::<f64>();
    let close = actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-12);
    assert!(close && actual.len() == expected.len(), "{actual:?} is not {expected:?}");
}

#[test]
fn missing_values_get_an_indicator_and_categories_a_column_each() {
    let rows = [
        [10., 0., 0., 1., 0.],
        [20., 1., 1., 0., 0.],
        [20., 0., 0., 0., 1.],
        [60., 0., 0., 1., 0.],
    ];
    assert_close(&flats().rows, rows.as_flattened());
}

#[test]
fn columns_are_found_by_name_and_unexpected_cells_are_counted() {
    let columns =
        [texts(&["Sea ", "moor", "moor"]), numbers(&[0.0; 3]), numbers(&[5., 111., MISSING])];
    let next = table([" VIEW", "extra", "Area "], columns);
    let (rows, warnings) = flats().preparation.unwrap().encode(&next).unwrap();
    assert_close(&rows, &[5., 0., 0., 1., 0., 111., 0., 0., 0., 0., 20., 1., 0., 0., 0.]);
    assert_eq!(
        warnings,
        [
            r#"column "Area " has a missing value in 1 row, marked by an indicator and filled with the median, 20"#,
            r#"column "Area " has a value far outside the training range (10 to 60) in 1 row, such as 111"#,
            r#"column " VIEW" has an unseen category in 2 rows, such as "moor""#,
        ]
    );
}

#[test]
fn accents_match_however_they_are_stored() {
    assert_eq!(Header::new(["a", "Gro\u{308}ße"]).position("größe").unwrap(), 1);
}

#[test]
fn a_table_with_no_header_is_matched_by_position() {
    let preparation = flats().preparation.unwrap();
    let next = Table::new(None, vec![numbers(&[15.0]), texts(&["road"])]).unwrap();
    assert_close(&preparation.encode(&next).unwrap().0, &[15., 0., 1., 0., 0.]);
    let narrow = Table::new(None, vec![numbers(&[15.0])]).unwrap();
    assert!(preparation.encode(&narrow).unwrap_err().to_string().contains("2 columns"));
}

#[test]
fn missing_repeated_and_retyped_columns_are_named() {
    let preparation = flats().preparation.unwrap();
    let one = || numbers(&[1.0]);
    for (next, cause) in [
        (table(["area"], [one()]), r#"no column "view""#),
        (table(["area", "area", "view"], [one(), one(), one()]), r#"2 columns are named "area""#),
        (table(["area", "view"], [texts(&["big"]), one()]), r#""area", "big" is not a number"#),
    ] {
        let message = preparation.encode(&next).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn categories_that_look_like_numbers_match_numbers() {
    let training = table(["doors"], [texts(&["2", "4", "5+"])]);
    let preparation = Dataset::from_table(&training, None, None).unwrap().0.preparation.unwrap();
    let (rows, warnings) = preparation.encode(&table(["doors"], [numbers(&[4.0])])).unwrap();
    assert_close(&rows, &[0., 1., 0.]);
    assert!(warnings.is_empty());
}

#[test]
fn ids_draw_a_warning_and_never_multiply_the_columns() {
    let labels = |kinds: usize| (0..1000).map(|i| format!("k{}", i % kinds)).collect::<Vec<_>>();
    let column = |kinds| Column::texts(labels(kinds).iter().map(|text| Some(text.as_str())));
    let serial = Column::numbers((0..1000).map(f64::from).collect());
    let training = table(["step", "key", "town"], [serial, column(1000), column(200)]);
    let (dataset, warnings) = Dataset::from_table(&training, None, None).unwrap();
    assert_eq!(dataset.rows.columns(), 1 + 1 + 128);
    for (warning, cause) in warnings.iter().zip(["numbers the rows", "left out", "200 categories"])
    {
        assert!(warning.contains(cause), "{warning}");
    }
    assert_eq!(warnings.len(), 3);
    let next = table(["step", "town"], [numbers(&[1.0]), texts(&["k0"])]);
    assert_eq!(dataset.preparation.unwrap().encode(&next).unwrap().0.rows(), 1);
}

#[test]
fn standard_scale_spares_categories_and_silences_constants() {
    let columns = [numbers(&[1.0, 5.0]), texts(&["a", "b"]), numbers(&[0.1, 0.1])];
    let dataset = Dataset::from_table(&table(["x", "t", "c"], columns), None, None).unwrap().0;
    let dataset = dataset.scaled(Scale::Standard).unwrap();
    assert_close(&dataset.rows, &[-1., 1., 0., 0., 1., 0., 1., 0.]);
    let query = Matrix::sparse(vec![0, 1], vec![3], vec![1e9], 4).unwrap();
    assert_close(&dataset.preparation.unwrap().scale(&query).unwrap(), &[-1.5, 0., 0., 0.]);
}

#[test]
fn standard_scale_survives_huge_values() {
    let rows = Matrix::dense(vec![1e300, -1e300], 2, 1).unwrap();
    assert_close(&scaled(rows, Scale::Standard).0, &[1.0, -1.0]);
}

#[test]
fn quantile_scale_ranks_interpolates_and_clamps() {
    let (rows, preparation) =
        scaled(Matrix::dense(vec![1.0, 2.0, 2.0, 1e6], 4, 1).unwrap(), Scale::Quantile);
    let edge = 12f64.sqrt() * 3.0 / 8.0;
    assert_close(&rows, &[-edge, 0.0, 0.0, edge]);
    let queries = Matrix::dense(vec![-5.0, 1.5, 1e9], 3, 1).unwrap();
    assert_close(&preparation.scale(&queries).unwrap(), &[-edge, -edge / 2.0, edge]);
}

#[test]
fn weights_equal_repetition() {
    let fit = |x: &[f64], t: &[&str], weights, scale| {
        let training = table(["x", "t"], [numbers(x), texts(t)]);
        let dataset = Dataset::from_table(&training, None, weights).unwrap().0;
        let preparation = dataset.scaled(scale).unwrap().preparation.unwrap();
        let next = table(["x", "t"], [numbers(&[MISSING, 3.0]), texts(&["a", "c"])]);
        preparation.scale(&preparation.encode(&next).unwrap().0).unwrap()
    };
    for scale in [Scale::Standard, Scale::Quantile] {
        let weights: &[f64] = &[1.0, 1.0, 3.0, 0.0];
        let weighted = fit(&[1., 2., 7., 1e9], &["a", "b", "b", "c"], Some(weights), scale);
        let repeated = fit(&[1., 2., 7., 7., 7.], &["a", "b", "b", "b", "b"], None, scale);
        assert_close(&weighted, &repeated.to_vec());
    }
}

#[test]
fn sparse_rows_stay_sparse_at_any_width() {
    let last = u32::MAX - 1;
    let rows = Matrix::sparse(vec![0, 1, 2], vec![0, last], vec![4f32, 1.0], u32::MAX as usize);
    for (scale, first) in [(Scale::Standard, 2.0), (Scale::Quantile, 3f32.sqrt())] {
        let (rows, preparation) = scaled(rows.as_ref().unwrap().clone(), scale);
        assert_eq!(rows.values::<f32>().unwrap(), [first, first]);
        let narrow = Matrix::sparse(vec![0, 2], vec![0, 5], vec![4f32, 9.0], 6).unwrap();
        assert_eq!(preparation.scale(&narrow).unwrap().values::<f32>().unwrap(), [first, 9.0]);
    }
}

#[test]
fn bytes_stay_float32() {
    let (rows, preparation) = scaled(Matrix::dense(vec![51f32, 255.], 1, 2).unwrap(), Scale::Bytes);
    assert_eq!(rows.values::<f32>().unwrap(), [0.2, 1.0]);
    assert!(preparation.scale(&Matrix::dense(vec![0f32; 3], 1, 3).unwrap()).is_err());
}

#[test]
fn a_learned_map_is_undone_with_the_scaling() {
    let given = flats().rows.to_vec::<f64>();
    let entry = |i: i32, j: i32| if (i + 1) % 5 == j { 2.0 } else { f64::from(i - j) / 20.0 };
    let full = (0..5).map(|i| (0..5).map(|j| entry(i, j)).collect()).collect();
    for linear_map in [LinearMap::Diagonal(vec![3.0, 1e-4, 1.0, 2.0, 0.5]), LinearMap::Full(full)] {
        let data = flats().scaled(Scale::Quantile).unwrap().mapped_by(&linear_map).unwrap();
        let rows = data.preparation.unwrap().unscale(&data.rows).unwrap().into_vec::<f64>();
        assert!(rows.iter().zip(&given).all(|(a, b)| (a - b).abs() < 1e-9), "{rows:?}");
    }
}
