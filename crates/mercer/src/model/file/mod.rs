//! The model file: safetensors, with a versioned and checksummed JSON description.
//!
//! `docs/model-file.md` specifies it. Every type that the description serialises is part of the
//! format, so renaming one of their fields needs a new version and a migration.

mod libsvm;
mod tensors;

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use safetensors::SafeTensors;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub(super) use self::tensors::{Reader, Writer};
use super::expansion::{self, Expansion};
use super::fitted::{Body, Model};
use super::method::Method;
use super::neighbors::{Neighbors, Voters};
use super::tuning::Tuning;
use crate::data::{Classes, Preparation};
use crate::error::{Error, Result, ensure};
use crate::solver::FitReport;

const KEY: &str = "mercer";
const VERSION: u64 = 1;

/// The part of the description that every version keeps.
#[derive(Serialize, Deserialize)]
struct Envelope {
    version: u64,
    checksum: u32,
    model: Box<RawValue>,
}

#[derive(Serialize, Deserialize)]
struct Description {
    body: BodyDescription,
    classes: Option<Classes>,
    features: usize,
    training_rows: usize,
    preparation: Option<Preparation>,
    report: FitReport,
    tuning: Option<Tuning>,
    metadata: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum BodyDescription {
    Expansion { method: Method, expansion: expansion::Description },
    Knn(Neighbors),
}

impl Model {
    /// Writes the model to a file. The file is replaced in one step, so a failure or a crash
    /// leaves what was there before.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_with(path, &self.metadata)
    }

    /// Like [`save`](Self::save), with this metadata in place of the model's own.
    pub(crate) fn save_with(
        &self,
        path: impl AsRef<Path>,
        metadata: &BTreeMap<String, String>,
    ) -> Result<()> {
        let path = path.as_ref();
        replace(path, &self.encode(metadata)?)
            .map_err(|source| Error::Io { path: path.into(), source })
    }

    /// Reads a model from a file. Nothing in the file is run.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = fs::read(path).map_err(|source| Error::Io { path: path.into(), source })?;
        Self::from_bytes(&bytes)
            .map_err(|error| Error::ModelFile(format!("{}: {error}", path.display())))
    }

    /// The bytes that [`save`](Self::save) writes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.encode(&self.metadata)
    }

    fn encode(&self, metadata: &BTreeMap<String, String>) -> Result<Vec<u8>> {
        let mut writer = Writer::default();
        self.weights.iter().for_each(|weights| writer.vector("weights", weights));
        let description = Description {
            body: match &self.body {
                Body::Expansion(method, expansion) => BodyDescription::Expansion {
                    method: method.clone(),
                    expansion: expansion.write(&mut writer),
                },
                Body::Neighbors(voters) => BodyDescription::Knn(voters.write(&mut writer)),
            },
            classes: self.classes.clone(),
            features: self.features,
            training_rows: self.training_rows,
            preparation: self.preparation.clone(),
            report: self.report.clone(),
            tuning: self.tuning.as_ref().map(|tuning| tuning.write(&mut writer)),
            metadata: metadata.clone(),
        };
        let unwritable = |error: &dyn std::error::Error| {
            Error::ModelFile(format!("the model cannot be written: {error}"))
        };
        let model =
            serde_json::value::to_raw_value(&description).map_err(|error| unwritable(&error))?;
        let envelope = Envelope { version: VERSION, checksum: writer.checksum(model.get()), model };
        let text = serde_json::to_string(&envelope).map_err(|error| unwritable(&error))?;
        safetensors::serialize(writer.into_tensors(), Some([(KEY.to_owned(), text)].into()))
            .map_err(|error| unwritable(&error))
    }

    /// The model in the bytes that [`to_bytes`](Self::to_bytes) gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let foreign = || Error::ModelFile("this is not a Mercer model".into());
        let damaged = |cause: &dyn std::fmt::Display| {
            Error::ModelFile(format!("the model is truncated or damaged: {cause}"))
        };
        // A safetensors file opens with a length of eight bytes, and then a JSON object.
        if bytes.get(8) != Some(&b'{') {
            return Err(foreign());
        }
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(|error| damaged(&error))?;
        let text = header.metadata().as_ref().and_then(|all| all.get(KEY)).ok_or_else(foreign)?;
        let envelope: Envelope = serde_json::from_str(text).map_err(|error| damaged(&error))?;
        if envelope.version > VERSION {
            return Err(Error::ModelFile(format!(
                "the model has format version {}, and this Mercer reads up to version {VERSION}; upgrade Mercer",
                envelope.version
            )));
        }
        let reader = Reader::new(SafeTensors::deserialize(bytes).map_err(|error| damaged(&error))?);
        if envelope.version != VERSION || reader.checksum(envelope.model.get()) != envelope.checksum
        {
            return Err(damaged(&"its checksum does not match"));
        }
        let description =
            serde_json::from_str(envelope.model.get()).map_err(|error| damaged(&error))?;
        Self::assemble(description, &reader).map_err(|error| damaged(&error))
    }

    /// Checks whatever prediction relies on, since a checksum only proves that nothing changed.
    fn assemble(description: Description, reader: &Reader) -> Result<Self> {
        let Description {
            body,
            classes,
            features,
            training_rows,
            preparation,
            report,
            tuning,
            metadata,
        } = description;
        let count = classes.as_ref().map(Classes::count);
        let (body, classes_agree) = match body {
            BodyDescription::Expansion { method, expansion } => {
                let expansion = Expansion::read(expansion, reader, features)?;
                let agree = method.suits(&expansion, count) && expansion.labels_suit(count);
                (Body::Expansion(method, expansion), agree)
            }
            BodyDescription::Knn(settings) => {
                let voters = Voters::read(settings, reader, features)?;
                let agree = voters.known.suits(count);
                (Body::Neighbors(voters), agree)
            }
        };
        ensure!(classes_agree, "its classes do not match its outputs");
        if let Some(preparation) = &preparation {
            preparation.check()?;
            ensure!(
                preparation.output_columns() == features,
                "its preparation does not match its features"
            );
        }
        let mut weights = None;
        if let (Body::Expansion(_, expansion), true) = (&body, reader.has("weights")) {
            let weights = weights.insert(reader.vector("weights")?);
            ensure!(
                weights.len() == expansion.support().len() && weights.iter().all(|&s| s > 0.0),
                "its weights do not match its rows"
            );
        }
        let model = Self {
            body,
            classes,
            features,
            training_rows,
            preparation,
            report,
            metadata,
            tuning: None,
            weights,
        };
        match tuning {
            Some(tuning) => model.with_tuning(tuning.read(reader)?),
            None => Ok(model),
        }
    }
}

/// Writes a temporary file beside the target, flushes it to the disk, and renames it.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Through a link, it is the linked file that is replaced.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let existing = fs::metadata(&path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return Err(io::Error::other("not a regular file"));
    }
    let folder = path.parent().unwrap_or(&path);
    let mut file = tempfile::Builder::new()
        .prefix(".mercer-")
        .make_in(folder, |path| fs::File::create_new(path))?;
    if let Some(existing) = existing {
        file.as_file().set_permissions(existing.permissions())?;
    }
    file.as_file_mut().write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
