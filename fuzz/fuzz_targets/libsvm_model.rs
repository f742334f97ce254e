//! A model of LIBSVM's is refused, or else predicts, and its export can be imported again.

#![no_main]

use mercer::Model;
use mercer_fuzz::model_parts::exercise;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(model) = Model::from_libsvm(&String::from_utf8_lossy(bytes)) else { return };
    exercise(&model);
    if let Ok(text) = model.to_libsvm() {
        Model::from_libsvm(&text).unwrap();
    }
});
