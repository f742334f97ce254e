//! A model file is refused, or else predicts. Mutations are made to its description and tensors,
//! which are then sealed again, since the checksum would stop any others.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use mercer::Model;
use mercer_fuzz::model_parts::{exercise, seal, unseal};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

fuzz_target!(|bytes: &[u8]| {
    if let Ok(model) = Model::from_bytes(bytes) {
        exercise(&model);
    }
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let random = &mut SmallRng::seed_from_u64(seed.into());
    let parts = unseal(&data[..size]).filter(|_| random.random_ratio(15, 16));
    let mutant = parts.and_then(|parts| (0..8).find_map(|_| seal(&mutated(&parts, random)?)));
    match mutant.filter(|mutant| mutant.len() <= max_size) {
        Some(mutant) => {
            data[..mutant.len()].copy_from_slice(&mutant);
            mutant.len()
        }
        None => fuzzer_mutate(data, size, max_size),
    }
});

fn mutated(parts: &Value, random: &mut SmallRng) -> Option<Value> {
    let mut all = parts.clone();
    let node = descend(&mut all, random);
    *node = match (random.random_range(0..8), node.take()) {
        (0, _) => descend(&mut parts.clone(), random).take(),
        (1, _) => fragments().as_array()?.choose(random)?.clone(),
        (2, other) => {
            let mut text = other.to_string().into_bytes();
            let size = text.len();
            text.resize(size + 16, b' ');
            let size = fuzzer_mutate(&mut text, size, size + 16);
            serde_json::from_slice(&text[..size]).ok()?
        }
        (3..6, Value::Number(n)) if n.is_u64() => {
            let n = n.as_u64()?;
            json!([n.wrapping_sub(1), n.wrapping_add(1), n.wrapping_mul(2)].choose(random)?)
        }
        (_, Value::Number(n)) if n.is_u64() => {
            json!(
                [0, 1, 2, 1000, 1 << 16, 1 << 31, (1 << 32) - 1, 1 << 32, u64::MAX]
                    .choose(random)?
            )
        }
        (_, Value::Number(_)) => {
            json!([0.0, -1.0, 5e-324, 1e-300, 1e-20, 1e20, 1e150, 1e308, -1e308].choose(random)?)
        }
        (_, Value::Bool(flag)) => json!(!flag),
        (choice, Value::Array(mut items)) if !items.is_empty() => {
            let at = random.random_range(0..items.len());
            if choice < 6 {
                drop(items.remove(at))
            } else {
                items.push(items[at].clone())
            }
            items.into()
        }
        (_, Value::Object(mut fields)) if !fields.is_empty() => {
            let key = fields.keys().nth(random.random_range(0..fields.len()))?.clone();
            fields.remove(&key);
            fields.into()
        }
        _ => fragments().as_array()?.choose(random)?.clone(),
    };
    Some(all)
}

/// A node at any depth. Each level is chosen apart, so long lists get no more than their share.
fn descend<'a>(node: &'a mut Value, random: &mut SmallRng) -> &'a mut Value {
    let count =
        node.as_array().map(Vec::len).or(node.as_object().map(|all| all.len())).unwrap_or(0);
    if count == 0 || random.random_ratio(1, 8) {
        return node;
    }
    let at = random.random_range(0..count);
    match node {
        Value::Array(items) => descend(&mut items[at], random),
        Value::Object(fields) => descend(fields.values_mut().nth(at).unwrap(), random),
        leaf => leaf,
    }
}

/// Pieces of the format that mean something in another's place.
fn fragments() -> Value {
    json!([
        null, [], 1, 0.5, "F32", "F64", "ridge", "logistic", "pca", "nystroem", "fourier", "classify",
        "regress", "one_class", "none", "standard", "quantile", "bytes", "unused", "cosine",
        "manhattan", "precomputed", "distance", "linear", "chi2", "tanimoto", "laplacian",
        {"name": "nystroem"}, {"name": "fourier", "gamma": 1.0}, {"integers": [0, 1]},
        {"leaf": {"name": "precomputed"}}, {"leaf": {"name": "linear", "length_scales": [[2.0]]}},
        {"leaf": {"name": "polynomial", "gamma": 1.0, "coef0": 0.0, "degree": 0}},
        {"kernel": {"leaf": {"name": "chi2", "gamma": 1.0}}},
        {"names": null, "columns": [], "scale": "bytes"},
    ])
}
