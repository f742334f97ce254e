//! What a model remembers of its training file.

use mercer::{Header, Model, Preparation};
use mercer_io::Sheet;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::Numbering;

/// It is kept in the model's metadata. A model saved from Python or Rust has none of it.
#[derive(Debug, Default)]
pub struct Origin {
    /// The names of the target columns.
    pub targets: Vec<String>,
    /// The names of all of a table's columns, in order.
    pub columns: Vec<String>,
    /// Whether a table had no header, so that those names are only positions.
    pub headerless: bool,
    /// Whether a LIBSVM file's indices started at 0.
    pub zero_based: Option<bool>,
    /// Where the training rows were in the file.
    pub numbering: Numbering,
}

impl Origin {
    pub fn of(model: &Model) -> Self {
        fn fact<T: DeserializeOwned + Default>(model: &Model, key: &str) -> T {
            let text = model.metadata().get(key);
            text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
        }
        Self {
            targets: fact(model, "targets"),
            columns: fact::<Option<_>>(model, "columns")
                .unwrap_or_else(|| features(model).to_vec()),
            headerless: fact(model, "headerless"),
            zero_based: fact(model, "zero_based"),
            numbering: fact(model, "left_out"),
        }
    }

    /// A later table's column names. Where either file has no header, the width tells whether
    /// this one has every training column, all but the targets, or only the features.
    pub fn header(&self, sheet: &Sheet, model: &Model) -> Result<Header, String> {
        let Self { columns, targets, headerless, .. } = self;
        if columns.is_empty() || sheet.has_header() && !headerless {
            return Ok(sheet.header().clone());
        }
        let inputs: Vec<_> =
            columns.iter().filter(|name| !targets.contains(name)).cloned().collect();
        let layouts: [&[String]; 3] = [columns, &inputs, features(model)];
        let layout = layouts.into_iter().find(|names| names.len() == sheet.columns());
        layout.map(Header::new).ok_or_else(|| {
            format!(
                "with no header to go by, it needs the training file's {} columns or the model's \
                 {}, but it has {}",
                columns.len(),
                features(model).len(),
                sheet.columns()
            )
        })
    }

    pub fn store_in(&self, model: &mut Model) {
        let facts = [
            ("targets", json!(self.targets)),
            ("columns", json!(self.columns)),
            ("headerless", json!(self.headerless)),
            ("zero_based", json!(self.zero_based)),
            ("left_out", json!(self.numbering)),
        ];
        model.metadata_mut().extend(facts.map(|(key, value)| (key.to_owned(), value.to_string())));
    }
}

fn features(model: &Model) -> &[String] {
    model.preparation().and_then(Preparation::names).unwrap_or_default()
}
