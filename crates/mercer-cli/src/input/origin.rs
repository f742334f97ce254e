//! What a model remembers of its training file.

use mercer::{Header, Model, Preparation};
use mercer_io::Sheet;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::Numbering;

/// The prefix that sets Mercer's own metadata keys apart from its users'.
const PREFIX: &str = "mercer.";

/// Facts about the training file, kept in the model's metadata.
///
/// A model saved from Python or Rust has at most `features`.
#[derive(Debug, Default)]
pub struct Origin {
    /// The names of the target columns.
    pub targets: Vec<String>,
    /// The names of all of a table's columns, in order.
    pub columns: Vec<String>,
    /// The names of the model's own columns: a table's, or those of a data frame in Python.
    pub features: Vec<String>,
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
            let text = model.metadata().get(&format!("{PREFIX}{key}"));
            text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
        }
        let table = model.preparation().and_then(Preparation::names);
        Self {
            features: table.map_or_else(|| fact(model, "feature_names"), <[_]>::to_vec),
            targets: fact(model, "targets"),
            columns: fact::<Option<_>>(model, "columns")
                .unwrap_or_else(|| table.unwrap_or_default().to_vec()),
            headerless: fact(model, "headerless"),
            zero_based: fact(model, "zero_based"),
            numbering: fact(model, "left_out"),
        }
    }

    /// A later table's column names. Where either file has no header, the width tells whether
    /// this one has every training column, all but the targets, or only the features.
    pub fn header(&self, sheet: &Sheet) -> Result<Header, String> {
        let Self { columns, features, targets, headerless, .. } = self;
        if columns.is_empty() || sheet.has_header() && !headerless {
            return Ok(sheet.header().clone());
        }
        let inputs: Vec<_> =
            columns.iter().filter(|name| !targets.contains(name)).cloned().collect();
        let layouts: [&[String]; 3] = [columns, &inputs, features];
        let layout = layouts.into_iter().find(|names| names.len() == sheet.columns());
        layout.map(Header::new).ok_or_else(|| {
            format!(
                "with no header to go by, it needs the training file's {} columns or the model's \
                 {}, but it has {}",
                columns.len(),
                features.len(),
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
        model
            .metadata_mut()
            .extend(facts.map(|(key, value)| (format!("{PREFIX}{key}"), value.to_string())));
    }
}
