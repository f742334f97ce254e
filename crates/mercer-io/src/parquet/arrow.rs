//! The Arrow schema that pandas and polars store in a Parquet file. It has two types that Parquet
//! lacks: without it a duration is a bare integer, and a category is an ordinary value.

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parquet::file::metadata::ParquetMetaData;
use polars_arrow_format::ipc::planus::ReadAsRoot;
use polars_arrow_format::ipc::{MessageHeaderRef, MessageRef, TimeUnit, TypeRef};

/// A message starts with these bytes and then its length, which takes as many.
const CONTINUATION: [u8; 4] = [0xFF; 4];

#[derive(Clone, Copy, Debug)]
pub enum ArrowType {
    /// Ticks, this many to the second.
    Duration(i64),
    Dictionary,
}

/// The columns that have one of those types, by name. There are none without a readable schema.
pub fn arrow_types(metadata: &ParquetMetaData) -> HashMap<String, ArrowType> {
    let read = || {
        let entries = metadata.file_metadata().key_value_metadata()?;
        let text = entries.iter().find(|entry| entry.key == "ARROW:schema")?.value.as_ref()?;
        let bytes = BASE64_STANDARD.decode(text).ok()?;
        let message = if bytes.starts_with(&CONTINUATION) { bytes.get(8..)? } else { &bytes };
        let MessageHeaderRef::Schema(schema) =
            MessageRef::read_as_root(message).ok()?.header().ok()??
        else {
            return None;
        };
        let mut types = HashMap::new();
        for field in schema.fields().ok()?? {
            let field = field.ok()?;
            let found = match field.type_().ok()? {
                _ if field.dictionary().ok()?.is_some() => ArrowType::Dictionary,
                Some(TypeRef::Duration(duration)) => {
                    ArrowType::Duration(match duration.unit().ok()? {
                        TimeUnit::Second => 1,
                        TimeUnit::Millisecond => 1_000,
                        TimeUnit::Microsecond => 1_000_000,
                        TimeUnit::Nanosecond => 1_000_000_000,
                    })
                }
                _ => continue,
            };
            types.insert(field.name().ok()??.to_owned(), found);
        }
        Some(types)
    };
    read().unwrap_or_default()
}
