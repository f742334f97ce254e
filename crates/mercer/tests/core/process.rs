//! Gaussian processes, for what only Rust can ask of them. The Python tests compare them with
//! scikit-learn's and with the formulas.

use mercer::{Context, Dataset, GaussianProcess, Kernel, Matrix, Model, Smoothness, Trend};

use crate::context;

fn data(rows: impl Iterator<Item = usize>) -> Dataset<'static> {
    let points = Vec::from_iter(rows.map(|i| {
        [(i * 37 % 1009) as f64 / 200.0, (i * 91 % 997) as f64 / 300.0, (i * i % 13) as f64]
    }));
    let y = Vec::from_iter(
        points.iter().map(|[a, b, noise]| 50.0 + (2.0 * a).sin() * b + noise / 30.0),
    );
    let x = Vec::from_iter(points.iter().flat_map(|point| [point[0], point[1]]));
    Dataset::new(Matrix::dense(x, y.len(), 2).unwrap(), y).unwrap()
}

fn process() -> GaussianProcess {
    let signal = Kernel::matern(0.5, Smoothness::FiveHalves).length_scales(&[1.0, 2.0]);
    GaussianProcess::new(2.0 * signal + 0.05 * Kernel::white())
        .noise(&[0.01])
        .trend(Trend::Linear)
        .normalize(true)
}

fn answers(model: &Model, context: &Context) -> Vec<f64> {
    let queries = data(2000..2300);
    let (lower, upper) = model.intervals(queries.rows(), 0.9, context).unwrap();
    [lower.into_vec(), upper.into_vec()].concat()
}

#[test]
fn a_weight_equals_copies_of_the_row() {
    let weights = Vec::from_iter((0..40).map(|i| f64::from(i % 3)));
    let weighted = process().fit(&data(0..40).weighted(&weights).unwrap(), &context()).unwrap();
    let copied = process()
        .fit(&data((0..40).flat_map(|i| std::iter::repeat_n(i, i % 3))), &context())
        .unwrap();
    for (found, wanted) in answers(&weighted, &context()).iter().zip(answers(&copied, &context())) {
        assert!((found - wanted).abs() < 1e-9, "{found} is not {wanted}");
    }
}

#[test]
fn every_method_learns_and_gives_the_same_bits_on_any_threads_and_after_saving() {
    let (data, alone) = (data(0..400), Context::new().threads(1));
    for process in [process(), process().neighbors(12), process().centers(40)] {
        let before = process.fit(&data, &context()).unwrap().log_likelihood().unwrap();
        let [one, two] =
            [&alone, &context()].map(|own| process.clone().learn(true).fit(&data, own).unwrap());
        assert!(one.log_likelihood().unwrap() > before + 10.0, "{process:?}");
        let bytes = one.to_bytes().unwrap();
        assert!(bytes == two.to_bytes().unwrap(), "{process:?}");
        assert_eq!(answers(&Model::from_bytes(&bytes).unwrap(), &alone), answers(&two, &context()));
    }
}
