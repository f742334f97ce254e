//! Model files whose checksum is right and whose content is not, and the limits on size.

use std::fs;

use mercer::{Dataset, Error, Kernel, Labels, Matrix, Model, Ridge, Svm};
use serde_json::{Value, json};

use crate::model_parts::{exercise, seal, unseal};
use crate::{context, saved_models};

/// A saved model with the parts at these JSON pointers replaced.
fn altered(name: &str, changes: &[(&str, Value)]) -> mercer::Result<Model> {
    let file = fs::read(saved_models::path(&format!("{name}.mercer"))).unwrap();
    let mut parts = unseal(&file).unwrap();
    for (pointer, value) in changes {
        *parts.pointer_mut(pointer).expect(pointer) = value.clone();
    }
    Model::from_bytes(&seal(&parts).unwrap())
}

#[track_caller]
fn assert_damaged(name: &str, changes: &[(&str, Value)], cause: &str) {
    match altered(name, changes) {
        Err(Error::ModelFile(found)) => {
            assert!(found.contains("damaged") && found.contains(cause), "{changes:?}: {found}");
        }
        other => panic!("{changes:?} gave {other:?}"),
    }
}

const KERNEL: &str = "/model/predictor/expansion/kernel";

#[test]
fn a_file_sealed_by_the_specification_opens() {
    exercise(&altered("table-standard", &[]).unwrap());
}

#[test]
fn a_description_of_the_wrong_form_is_refused() {
    for (pointer, value, cause) in [
        ("/model/features", json!(-3), "invalid value"),
        ("/model/report", json!({}), "missing field"),
        ("/model/predictor/expansion/method/name", json!("forest"), "forest"),
        (KERNEL, json!({"leaf": {"name": "rbf", "gamma": "scale"}}), "gamma must be a number"),
        (KERNEL, json!({"sum": []}), "is empty"),
    ] {
        assert_damaged("svc", &[(pointer, value)], cause);
    }
}

#[test]
fn a_tensor_of_the_wrong_type_shape_or_values_is_refused() {
    for (name, pointer, value, cause) in [
        ("svc", "/tensors/intercepts/dtype", json!("F32"), r#"no tensor "intercepts" of F64"#),
        ("svc", "/tensors/coefficients/shape", json!([4]), "in 2 dimensions"),
        ("svc", "/tensors/coefficients/shape", json!([0, u64::MAX]), "columns"),
        ("svc", "/tensors/coefficients/values/0", Value::Null, "not finite"),
        ("svc", "/tensors/rows/values/0", Value::Null, "NaN"),
        ("knn-kernel", "/tensors/targets/shape", json!([16, 0]), "has 0 columns"),
        ("ridge-sparse", "/tensors/rows.offsets/values/1", json!(999), "offsets must rise"),
        ("ridge-sparse", "/tensors/rows.indices/values/0", json!(3), "entry in column 3"),
    ] {
        assert_damaged(name, &[(pointer, value)], cause);
    }
}

#[test]
fn parts_that_disagree_are_refused() {
    for (name, pointer, value, cause) in [
        ("svc", "/model/features", json!(4), "3 columns, not 4"),
        ("svc", "/model/classes", json!({"integers": [0, 1]}), "classes do not match"),
        ("svc", "/tensors/class_sizes/values/0", json!(u64::MAX), "differ in size"),
        ("svc-precomputed", "/tensors/support/values/0", json!(16), "differ in size"),
        ("knn", "/tensors/labels/values/0", json!(3), "classes do not match"),
        ("knn", "/tensors/weights/values/0", json!(0.0), "has no weight"),
        ("ridge", "/tensors/weights/shape", json!([2]), "weights do not match"),
        ("ridge-primal", KERNEL, json!({"leaf": {"name": "linear"}}), "do not suit the kernel"),
        ("table-standard", "/tensors/residuals/shape/1", json!(2), "residuals do not match"),
    ] {
        assert_damaged(name, &[(pointer, value)], cause);
    }
}

#[test]
fn a_preparation_that_cannot_be_applied_is_refused() {
    let mismatch = "preparation does not match";
    for (name, pointer, value, cause) in [
        ("table-standard", "/model/preparation/names", json!(["area"]), mismatch),
        ("table-standard", "/model/preparation/columns/0", json!("unused"), mismatch),
        ("table-standard", "/model/preparation/columns/3", json!({"categories": []}), mismatch),
        ("table-standard", "/tensors/scale.features/values/1", json!(4), mismatch),
        ("table-standard", "/tensors/scale.moments/shape", json!([4, 1]), "not pairs"),
        ("table-standard", "/tensors/scale.moments/shape", json!([1, 2]), "differ in size"),
        ("table-quantile", "/tensors/scale.knot_counts/values/0", json!(0), "miscounted"),
        ("table-quantile", "/tensors/scale.knots/values/0", json!(1e9), mismatch),
        ("auto-metric", "/tensors/metric.matrix/shape", json!([4, 3]), mismatch),
        ("auto-metric", "/tensors/metric.variances/values/0", json!(-1.0), mismatch),
    ] {
        assert_damaged(name, &[(pointer, value)], cause);
    }
}

#[test]
fn coded_rows_that_describe_no_matrix_are_refused() {
    let (shops, bits, mixed) = ("../v2/ridge-one-hot", "../v2/knn-booleans", "../v2/auto-unmapped");
    for name in [shops, bits, mixed] {
        exercise(&altered(name, &[]).unwrap());
    }
    for (name, pointer, value, cause) in [
        (shops, "/model/features", json!(40), "41 columns, not 40"),
        (shops, "/tensors/rows.count/shape", json!([2]), "not one number"),
        (shops, "/tensors/rows.count/values/0", json!(u64::MAX), "bytes of codes"),
        (shops, "/tensors/rows.codes/shape", json!([3]), "3 bytes of codes"),
        (shops, "/tensors/rows.codes/dtype", json!("U32"), r#"no tensor "rows.codes" of U8"#),
        (shops, "/tensors/rows.codes/values/0", json!(255), "stands for no level"),
        (shops, "/tensors/rows.levels/values/0", Value::Null, "NaN"),
        (shops, "/tensors/rows.levels/shape", json!([5, 1]), "miscounted"),
        (shops, "/tensors/rows.levels/shape/1", json!(2), "2 columns, not 1"),
        (shops, "/tensors/rows.level_counts/values/0", json!(0), "miscounted"),
        (shops, "/tensors/rows.level_counts/values/0", json!(u64::MAX), "miscounted"),
        (shops, "/tensors/rows.block_widths/values/0", json!(u64::MAX), "do not cover"),
        (shops, "/tensors/rows.block_widths/shape", json!([0]), "do not cover"),
        (bits, "/tensors/support/shape", json!([69]), "differ in size"),
        (mixed, "/model/preparation", Value::Null, "unmapped rows, but no metric"),
    ] {
        assert_damaged(name, &[(pointer, value)], cause);
    }
}

/// One wide block of constant columns would let a few bytes claim gigabytes.
#[test]
fn coded_rows_cannot_be_far_larger_than_their_file() {
    let changes = [
        ("/model/features", json!(60_000)),
        ("/tensors/rows.levels/shape", json!([60_000, 1])),
        ("/tensors/rows.level_counts", json!({"dtype": "U64", "shape": [60_000], "values": [1]})),
        ("/tensors/rows.block_widths", json!({"dtype": "U64", "shape": [1], "values": [60_000]})),
    ];
    assert_damaged("../v2/ridge-one-hot", &changes, "more than 32 bits");
}

#[test]
fn a_kernel_past_the_limits_is_refused() {
    let leaf = json!({"leaf": {"name": "linear"}});
    let nested = |depth| (0..depth).fold(leaf.clone(), |tree, _| json!({"scaled": [1.0, tree]}));
    exercise(&altered("svc", &[(KERNEL, nested(32))]).unwrap());
    exercise(&altered("svc", &[(KERNEL, json!({"sum": vec![&leaf; 128]}))]).unwrap());
    assert_damaged("svc", &[(KERNEL, nested(33))], "at most 32 deep");
    assert_damaged("svc", &[(KERNEL, nested(200))], "recursion limit");
    assert_damaged("svc", &[(KERNEL, json!({"sum": vec![&leaf; 129]}))], "at most 128");

    let scaled = json!({"leaf": {"name": "linear", "length_scales": [[2.0]]}});
    let wide = [(KERNEL, scaled), ("/model/features", json!(u32::MAX))];
    assert_damaged("ridge-sparse", &wide, "at most 50000000 length scales");
}

#[test]
fn too_many_classes_are_refused() {
    let data = |classes: i64| {
        let labels = Vec::from_iter((0..classes).chain(0..classes));
        let rows = Matrix::dense(vec![0.0; labels.len()], labels.len(), 1).unwrap();
        Dataset::new(rows, Labels::from_integers(&labels)).unwrap()
    };
    let kernel = Kernel::rbf(1.0);
    for (outcome, most) in [
        (Ridge::new(kernel.clone()).fit(&data(65_537), &context()), "at most 65536"),
        (Svm::new(kernel).fit(&data(2049), &context()), "at most 2048"),
        (
            Model::from_libsvm("svm_type c_svc\nkernel_type linear\nnr_class 2049\nSV\n"),
            "most 2048",
        ),
    ] {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(most), "{message}");
    }
}
