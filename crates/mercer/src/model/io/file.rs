//! The model file: safetensors, with a versioned and checksummed JSON description.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use safetensors::SafeTensors;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::description::Description;
use super::draft::Draft;
use crate::error::{Error, Result, ensure};
use crate::model::fitted::{Model, Residuals};
use crate::tensors::{Reader, Writer};

const KEY: &str = "mercer";
/// The tensors that hold whole model files, and the errors that go with the last of them.
const CORRECTION: &str = "correction";
const SECOND: &str = "second_model";
const SPREAD: &str = "spread.model";
const SPREAD_RESIDUALS: &str = "spread.residuals";
/// The latest format version.
const VERSION: u64 = 2;

/// A safetensors file opens with a length of this many bytes, and then a JSON object.
const LENGTH_BYTES: usize = 8;

/// All that a later version is sure to share with this one.
#[derive(Deserialize)]
struct Versioned {
    version: u64,
}

#[derive(Serialize, Deserialize)]
struct Envelope {
    version: u64,
    checksum: u32,
    model: Box<RawValue>,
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
        let (path, bytes) = (path.as_ref(), self.encode(metadata)?);
        Draft::of(path)
            .and_then(|draft| draft.replace(|file| file.write_all(&bytes)))
            .map_err(|source| Error::Io { path: path.into(), source })
    }

    /// Reads a model from a file. Nothing in the file is run.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = read(path).map_err(|source| Error::Io { path: path.into(), source })?;
        Self::from_bytes(&bytes)
            .map_err(|error| Error::ModelFile(format!("{}: {error}", path.display())))
    }

    /// The bytes that [`save`](Self::save) writes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.encode(&self.metadata)
    }

    fn encode(&self, metadata: &BTreeMap<String, String>) -> Result<Vec<u8>> {
        fn unwritable(cause: impl Display) -> Error {
            Error::ModelFile(format!("the model cannot be written: {cause}"))
        }
        let mut writer = Writer::default();
        let description = Description::of(self, metadata, &mut writer).map_err(unwritable)?;
        let inner = [
            (CORRECTION, self.correction.as_deref()),
            (SECOND, self.blend.as_ref().map(|own| &own.second)),
            (SPREAD, self.spread.as_ref().map(|own| &own.model)),
        ];
        for (name, model) in inner {
            model
                .map(Self::to_bytes)
                .transpose()?
                .into_iter()
                .for_each(|bytes| writer.bytes(name, bytes));
        }
        self.spread.iter().for_each(|spread| writer.array(SPREAD_RESIDUALS, &spread.residuals.0));
        let is_later = writer.has_codes() || inner.iter().any(|(_, model)| model.is_some());
        let model = serde_json::value::to_raw_value(&description).map_err(unwritable)?;
        // JSON writes infinity as null, and a file that cannot be read must not replace one that can.
        serde_json::from_str::<Description>(model.get()).map_err(unwritable)?;
        let envelope = Envelope {
            version: description.version().max(if is_later { 2 } else { 1 }),
            checksum: writer.checksum(model.get()),
            model,
        };
        let text = serde_json::to_string(&envelope).map_err(unwritable)?;
        safetensors::serialize(writer.into_tensors(), Some([(KEY.to_owned(), text)].into()))
            .map_err(unwritable)
    }

    /// The model in the bytes that [`to_bytes`](Self::to_bytes) gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::decode(bytes, true)
    }

    /// Only the outermost model may hold others.
    fn decode(bytes: &[u8], is_outermost: bool) -> Result<Self> {
        fn damaged(cause: impl Display) -> Error {
            Error::ModelFile(format!("the model is truncated or damaged: {cause}"))
        }
        let foreign = || Error::ModelFile("this is not a Mercer model".into());
        match bytes.get(LENGTH_BYTES) {
            Some(b'{') => {}
            Some(_) => return Err(foreign()),
            None => return Err(damaged(format_args!("it has only {} bytes", bytes.len()))),
        }
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
        let text = header.metadata().as_ref().and_then(|all| all.get(KEY)).ok_or_else(foreign)?;
        match serde_json::from_str(text).map_err(damaged)? {
            Versioned { version: 1..=VERSION } => {}
            Versioned { version: 0 } => return Err(damaged("there is no format version 0")),
            Versioned { version } => {
                return Err(Error::ModelFile(format!(
                    "the model has format version {version}, and this Mercer reads up to version {VERSION}; upgrade Mercer"
                )));
            }
        }
        let Envelope { checksum, model, .. } = serde_json::from_str(text).map_err(damaged)?;
        let reader = Reader::new(SafeTensors::deserialize(bytes).map_err(damaged)?);
        if reader.checksum(model.get()) != checksum {
            return Err(damaged("its checksum does not match"));
        }
        let description: Description = serde_json::from_str(model.get()).map_err(damaged)?;
        let (mixing, threshold) = (description.mixing, description.threshold);
        let read = || {
            ensure!(
                is_outermost || !(mixing.is_some() || reader.has(CORRECTION) || reader.has(SPREAD)),
                "its models are nested too deeply"
            );
            let (mut model, inner) = (description.into_model(&reader)?, |name| {
                Self::decode(&reader.bytes(name)?, false)
            });
            if reader.has(CORRECTION) {
                model = model.corrected(inner(CORRECTION)?)?;
            }
            if let Some(mixing) = mixing {
                model = model.blended(inner(SECOND)?, mixing)?;
            }
            if reader.has(SPREAD) {
                model = model
                    .with_spread(inner(SPREAD)?, Residuals(reader.array(SPREAD_RESIDUALS)?))?;
            }
            threshold.into_iter().try_fold(model, Self::with_threshold)
        };
        read().map_err(|error: Error| damaged(error))
    }
}

/// A file's bytes, or only the first few if they show that it is no model: it may be a data set.
fn read(path: &Path) -> io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    (&mut file).take(LENGTH_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.last() == Some(&b'{') {
        file.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}
