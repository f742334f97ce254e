//! LIBSVM's model files: small ones written by hand, and each kind of damage to them.

use mercer::{Error, Matrix, Model};

use crate::support::assert_close;
use crate::support::data::Form;
use crate::{context, scores};

const BINARY: &str = "svm_type c_svc\nkernel_type rbf\ngamma 0.5\nnr_class 2\ntotal_sv 2\nrho 0.25\n\
                      label 7 -3\nnr_sv 1 1\nSV\n1.5 1:1.0\n-1.5 1:-1.0 3:0.1\n";

fn labels(model: &Model, rows: &Matrix) -> Vec<String> {
    let predicted = model.predict(rows, &context()).unwrap();
    let labels = predicted.labels().unwrap();
    labels.indices().iter().map(|&class| labels.classes().names().swap_remove(class)).collect()
}

#[test]
fn a_classifier_keeps_its_labels_signs_and_digits() {
    let model = Model::from_libsvm(BINARY).unwrap();
    assert_eq!(model.to_libsvm().unwrap(), BINARY);
    let rows = Form::Sparse64.matrix(&[vec![1.0], vec![0.0]]);
    assert_eq!(labels(&model, &rows), ["7", "-3"]);
    // A feature that no support vector has still counts in the distances.
    let wide = Form::Sparse64.matrix(&[vec![1.0, 0.0, 0.0, 0.0, 2.0]]);
    let decision = 1.5 * f64::exp(-2.0) - 1.5 * f64::exp(-4.005) - 0.25;
    assert_close(&scores(&model, &wide), &[vec![-decision]], 1e-14, "wide");
}

#[test]
fn a_tied_vote_goes_to_the_files_first_class() {
    let text = "svm_type nu_svc\nkernel_type linear\nnr_class 3\ntotal_sv 1\nrho -1 1 -1\n\
                label 5 2 9\nnr_sv 0 1 0\nSV\n-1 0 1:1\n";
    let rows = Form::Sparse64.matrix(&[vec![0.0], vec![3.0]]);
    assert_eq!(labels(&Model::from_libsvm(text).unwrap(), &rows), ["5", "2"]);
}

#[test]
fn index_zero_and_precomputed_rows_survive() {
    for (kernel, vectors, expected) in [
        ("linear", "2.0 0:1.0\n-1.0 2:3.0", 2.0 - 300.0),
        ("precomputed", "2.0 0:3\n-1.0 0:2", 200.0 - 10.0),
    ] {
        let text = format!(
            "svm_type epsilon_svr\nkernel_type {kernel}\nnr_class 2\ntotal_sv 2\nrho 0.5\nSV\n{vectors}\n"
        );
        let model =
            Model::from_bytes(&Model::from_libsvm(&text).unwrap().to_bytes().unwrap()).unwrap();
        assert_eq!(
            scores(&model, &Form::Dense64.matrix(&[vec![1.0, 10.0, 100.0]])),
            [[expected - 0.5]]
        );
        assert_eq!(model.to_libsvm().unwrap(), text);
    }
}

#[test]
fn what_is_lost_or_doubtful_draws_a_warning() {
    let warnings = |text: &str| Model::from_libsvm(text).unwrap().report().warnings.concat();
    assert_eq!(warnings(&BINARY.replace('\n', " \r\n")), "");
    assert!(
        warnings(&BINARY.replace("nr_sv", "probA -1\nprobB 0\nnr_sv")).contains("probabilities")
    );
    assert!(warnings(BINARY.trim_end()).contains("cut short"));
}

#[test]
fn each_kind_of_damage_is_named() {
    for (sound, damaged, message) in [
        (BINARY, "", "ends before the line SV"),
        (BINARY, "+1 1:0.5\n", "line 1: \"+1\" is not a key"),
        ("c_svc", "d_svc", "five svm_type values"),
        ("rbf", "wavelet", "five kernel_type values"),
        ("rbf", "precomputed", "its row's number"),
        ("gamma 0.5\n", "", "no gamma"),
        ("gamma 0.5", "gamma 0,5", "line 3: \"0,5\" is not a valid gamma"),
        ("gamma 0.5", "gamma -1", "gamma"),
        ("gamma 0.5", "gamma 1\ngamma 2", "line 4: gamma is given twice"),
        ("nr_class 2", "nr_class 1", "nr_class is 1"),
        ("nr_class 2", "nr_class 3", "rho has 1 values, not 3"),
        ("nr_class 2", "nr_class 99999999999", "not a valid nr_class"),
        ("total_sv 2", "total_sv 99999999999", "has 2 support vectors"),
        ("rho 0.25", "rho nan", "not a valid rho"),
        ("label 7 -3", "label 7 7", "same label"),
        ("nr_sv 1 1", "nr_sv 1 2", "adds up to 3"),
        ("SV\n1.5", "1.5", "line 9: \"1.5\" is not a key"),
        ("\n1.5 1:1.0", "", "has 1 support vectors"),
        ("\n1.5 1:1.0", "\n1:1.0", "line 10: \"1:1.0\" is not a valid coefficient"),
        ("3:0.1", "3", "line 11: \"3\" is not index:value"),
        ("3:0.1", "1:0.1", "must rise"),
        ("3:0.1", "4294967297:0.1", "not a valid index"),
        ("3:0.1", "3:inf", "not a valid value"),
    ] {
        match Model::from_libsvm(&BINARY.replace(sound, damaged)) {
            Err(Error::ModelFile(cause)) => assert!(cause.contains(message), "{cause}: {message}"),
            other => panic!("{damaged:?} gave {other:?}"),
        }
    }
}
