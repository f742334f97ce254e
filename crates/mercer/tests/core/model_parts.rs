//! A model file taken apart and sealed again, by its specification and not by the library's code.
//! So damage can get past the checksum, here and in `fuzz/`, which includes this file.

use std::collections::BTreeMap;

use mercer::internal::{ColumnKind, ModelExt, PreparationExt};
use mercer::{Column, Context, ExplainOptions, Matrix, Model, Table};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_json::{Value, json};

/// `{"model": description, "tensors": {name: {"dtype", "shape", "values"}}}`
pub fn unseal(file: &[u8]) -> Option<Value> {
    let (_, header) = SafeTensors::read_metadata(file).ok()?;
    let envelope: Value = serde_json::from_str(header.metadata().as_ref()?.get("mercer")?).ok()?;
    let mut tensors = BTreeMap::new();
    for (name, tensor) in SafeTensors::deserialize(file).ok()?.tensors() {
        let (fours, eights) =
            (tensor.data().as_chunks().0.iter(), tensor.data().as_chunks().0.iter());
        let values: Value = match tensor.dtype() {
            Dtype::U8 => tensor.data().iter().copied().collect(),
            Dtype::F32 => fours.map(|&bytes| f32::from_le_bytes(bytes)).collect(),
            Dtype::U32 => fours.map(|&bytes| u32::from_le_bytes(bytes)).collect(),
            Dtype::F64 => eights.map(|&bytes| f64::from_le_bytes(bytes)).collect(),
            _ => eights.map(|&bytes| u64::from_le_bytes(bytes)).collect(),
        };
        let parts = json!({"dtype": tensor.dtype(), "shape": tensor.shape(), "values": values});
        tensors.insert(name, parts);
    }
    Some(json!({"model": envelope.get("model")?, "tensors": tensors}))
}

/// The file with these parts. A tensor's values are cut or repeated to fill its shape.
pub fn seal(parts: &Value) -> Option<Vec<u8>> {
    let model = parts.get("model")?.to_string();
    let (mut checked, mut tensors) = (model.clone().into_bytes(), Vec::new());
    for (name, tensor) in BTreeMap::from_iter(parts.get("tensors")?.as_object()?) {
        let dtype: Dtype = serde_json::from_value(tensor["dtype"].clone()).ok()?;
        let shape: Vec<usize> = serde_json::from_value(tensor["shape"].clone()).ok()?;
        let count = shape.iter().try_fold(1, |all: usize, &extent| all.checked_mul(extent));
        let mut bytes = Vec::new();
        for value in
            tensor["values"].as_array()?.iter().cycle().take(count.filter(|&n| n < 1 << 16)?)
        {
            let (real, whole) = (value.as_f64().unwrap_or(f64::NAN), value.as_u64().unwrap_or(0));
            match dtype {
                Dtype::U8 => bytes.push(whole as u8),
                Dtype::F32 => bytes.extend((real as f32).to_le_bytes()),
                Dtype::U32 => bytes.extend((whole as u32).to_le_bytes()),
                Dtype::F64 => bytes.extend(real.to_le_bytes()),
                _ => bytes.extend(whole.to_le_bytes()),
            }
        }
        checked.extend(format!("{name}{dtype}").bytes());
        checked.extend(shape.iter().flat_map(|&extent| (extent as u64).to_le_bytes()));
        checked.extend(&bytes);
        tensors.push((name, dtype, shape, bytes));
    }
    let checksum = crc32fast::hash(&checked);
    let envelope = format!(r#"{{"version":1,"checksum":{checksum},"model":{model}}}"#);
    let views = tensors.iter().map(|(name, dtype, shape, bytes)| {
        Some((name, TensorView::new(*dtype, shape.clone(), bytes).ok()?))
    });
    let metadata = Some([("mercer".into(), envelope)].into());
    safetensors::serialize(views.collect::<Option<Vec<_>>>()?, metadata).ok()
}

/// Asks a model everything that the front ends do. It may refuse, but must save and load again.
pub fn exercise(model: &Model) {
    let context = &Context::new().threads(1).memory_limit(64 << 20);
    let width = model.features();
    let (first, last) = (0, (width - 1) as u32);
    let mut queries = vec![Matrix::sparse(vec![0, 1, 2], vec![first, last], vec![0.5, 2.0], width)];
    if width <= 1 << 10 {
        let values = Vec::from_iter((0..2 * width).map(|at| (at % 5) as f32 / 2.0));
        queries.push(Matrix::dense(values, 2, width));
    }
    if let Some(preparation) = model.preparation() {
        let column = |kind| match kind {
            ColumnKind::Texts | ColumnKind::VerbatimTexts => Column::texts([Some("a"), None]),
            ColumnKind::Datetimes => Column::untyped([Some("03/04/2021"), None]),
            ColumnKind::Durations => Column::durations(vec![60.0, f64::NAN]),
            _ => Column::numbers(vec![1.0, f64::NAN]),
        };
        let table = Table::new(None, preparation.kinds().into_iter().map(column).collect());
        queries.push(table.and_then(|table| Ok(preparation.encode(&table)?.0)));
    }
    for rows in queries.iter().flatten() {
        let _ = model.predict(rows, context);
        let _ = model.class_scores(rows, context);
        let _ = model.log_probabilities(rows, context);
        let _ = model.predict_with_probabilities(rows, false, context);
        let _ = model.transform(rows, context);
        let _ = model.deviations(rows, context);
        let _ = (model.intervals(rows, 0.5, context), model.covariances(rows, context));
        let _ = (model.gradients(rows, context), model.deviation_gradients(rows, context));
        let _ = model.nearest(rows, 1, context);
        let options = ExplainOptions::top(2).nearest(rows.pattern().is_some());
        for why in model.explain(rows, options, context).iter().flatten() {
            let _ = model.recall(&why.rows);
        }
    }
    let _ = (model.parameters(), model.feature_importances(), model.interval_radii(0.5));
    let _ = model.to_libsvm();
    Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
}
