//! Finds the columns of a folder's table from those of its parts.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use super::file::ParquetFile;
use super::folder::Part;
use crate::Options;
use crate::cells::{ColumnType, Kind};
use crate::error::{Fault, Result, quoted};
use crate::number::{is_missing_number, is_value, parse_boolean};
use crate::source::{ParquetSource, Source};

/// What one part's path and metadata say.
pub struct PartSchema {
    pub path: PathBuf,
    partitions: Vec<(String, String)>,
    names: Vec<String>,
    types: HashMap<String, ColumnType>,
    index: Vec<String>,
    pub rows: usize,
    row_bytes: usize,
}

pub struct Column {
    pub name: String,
    pub source: ColumnSource,
    pub column_type: ColumnType,
    /// Whether pandas stored a frame's index in it.
    pub is_index: bool,
}

/// Where a column's values come from.
pub enum ColumnSource {
    Files,
    /// The names of the `key=value` folders.
    Folders(Kind),
    /// This part disagrees with the others, for this reason. It is an error only if the column is used.
    Conflict(PathBuf, String),
}

impl PartSchema {
    pub fn read(Part { path, partitions }: Part, options: &Options) -> Result<Self, Fault> {
        let mut file = open_part(&path, options)?;
        let types = file.column_types().map_err(|fault| fault.in_file(&path))?;
        let types: HashMap<_, _> = file.names.iter().cloned().zip(types).collect();
        if types.len() < file.names.len() {
            let cause = "two of its columns have the same name, so they cannot be matched with \
                         those of the other parts";
            return Err(Fault::new(cause).in_file(&path));
        }
        let index = file.index.iter().map(|&column| file.names[column].clone()).collect();
        let ParquetFile { names, rows, row_bytes, .. } = file;
        Ok(Self { path, partitions, names, types, index, rows, row_bytes })
    }

    /// Opens the part again, to read its rows.
    pub fn open(&self, options: &Options) -> Result<ParquetFile, Fault> {
        let file = open_part(&self.path, options)?;
        if file.rows != self.rows || file.names != self.names {
            return Err(Fault::new("it changed while it was being read").in_file(&self.path));
        }
        Ok(file)
    }

    /// About the memory that its rows take once they are read.
    pub fn bytes(&self) -> f64 {
        let keys: usize = self.partitions.iter().map(|(_, value)| 8.max(value.len())).sum();
        self.rows as f64 * (self.row_bytes + keys) as f64
    }

    pub fn partition(&self, key: &str) -> Option<&str> {
        self.partitions.iter().rfind(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    /// Reads a column to see whether it has any value. If it has none, then its type means nothing:
    /// pandas stores such a column of strings as floats or as nulls.
    fn has_values(&self, name: &str, options: &Options) -> Result<bool, Fault> {
        let column =
            self.names.iter().position(|own| own == name).expect("the part has the column");
        self.open(options)?.has_values(column).map_err(|fault| fault.in_file(&self.path))
    }
}

fn open_part(path: &Path, options: &Options) -> Result<ParquetFile, Fault> {
    let open = || match Source::open(path, None) {
        Ok((Source::Parquet(ParquetSource::File(file)), _)) => ParquetFile::open(file, options),
        // The library says what is wrong with a file that does not start as most Parquet files do.
        _ => ParquetFile::open(File::open(path)?, options),
    };
    open().map_err(|fault| fault.in_file(path))
}

/// The table's columns: those of the files, in the first part's order, and then the partition keys.
pub fn columns_of(parts: &[PartSchema], options: &Options) -> Result<Vec<Column>, Fault> {
    let stored = parts.iter().flat_map(|part| &part.names);
    let keys = parts.iter().flat_map(|part| &part.partitions).map(|(key, _)| key);
    let mut seen = HashSet::new();
    let names = stored.chain(keys).filter(|&name| seen.insert(name));
    names.map(|name| Column::of(name, parts, options)).collect()
}

impl Column {
    fn of(name: &String, parts: &[PartSchema], options: &Options) -> Result<Self, Fault> {
        let is_index = parts.iter().any(|part| part.index.contains(name));
        let column =
            |source, column_type| Self { name: name.clone(), source, column_type, is_index };
        let conflict = |part: &PartSchema, cause: String| {
            let unreadable = ColumnType::text(Kind::Unreadable("parts that disagree"));
            Ok(column(ColumnSource::Conflict(part.path.clone(), cause), unreadable))
        };
        let is_stored = |part: &&PartSchema| part.types.contains_key(name);
        // Some writers store a partition key in the files too, where it has a type.
        if let Some(lacking) = parts.iter().find(|part| !is_stored(part)) {
            let values: Option<Vec<_>> = parts.iter().map(|part| part.partition(name)).collect();
            if let Some(kind) = values.as_deref().map(partition_kind) {
                return Ok(column(ColumnSource::Folders(kind), ColumnType::text(kind)));
            }
            let has_it = |part: &&PartSchema| is_stored(part) || part.partition(name).is_some();
            let lacking = parts.iter().find(|part| !has_it(part)).unwrap_or(lacking);
            let other = parts.iter().find(is_stored).or_else(|| parts.iter().find(has_it));
            let other = other.expect("the name came from a part").path.display();
            return conflict(
                lacking,
                format!("it has no column {}, but {other} has", quoted(name)),
            );
        }
        let mut typed = Vec::from_iter(parts);
        if common_type(name, &typed).is_err() {
            typed.clear();
            for part in parts {
                typed.extend(part.has_values(name, options)?.then_some(part));
            }
        }
        if typed.is_empty() {
            typed.push(&parts[0]);
        }
        match common_type(name, &typed) {
            Ok(common) => Ok(column(ColumnSource::Files, common)),
            Err(part) => {
                let [own, other] = [part, typed[0]].map(|part| part.types[name].description());
                let (name, first) = (quoted(name), typed[0].path.display());
                conflict(
                    part,
                    format!("column {name} holds {own}, but in {first} it holds {other}"),
                )
            }
        }
    }
}

/// The type that holds a column's values in all of `parts`, or else the first part that prevents it.
fn common_type<'a>(name: &str, parts: &[&'a PartSchema]) -> Result<ColumnType, &'a PartSchema> {
    let first = parts[0].types[name];
    parts.iter().try_fold(first, |common, &part| common.common(part.types[name]).ok_or(part))
}

/// A key's type is inferred as a CSV column's is. But one batch may see only one of its values, so
/// a key with any word among its values is declared categorical from the start.
fn partition_kind(values: &[&str]) -> Kind {
    let is_typed = |value: &&str| is_value(value) || is_missing_number(value);
    let is_boolean = |value: &&str| parse_boolean(value).is_some() || value.is_empty();
    if values.iter().all(is_typed) || values.iter().all(is_boolean) {
        Kind::Untyped
    } else {
        Kind::Categories
    }
}
