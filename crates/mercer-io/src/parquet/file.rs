//! One Parquet file, read column by column and page by page, so that a row group may be of any size.

use std::cell::Cell;
use std::fs::File;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::rc::Rc;
use std::sync::Once;

use mercer::Header;
use parquet::basic::Type as Physical;
use parquet::data_type::ByteArray;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetStatisticsPolicy::SkipAll};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::serialized_reader::ReadOptionsBuilder;
use serde_json::Value;

use super::column::{self, Decoded, Decoder};
use super::{Shared, arrow};
use crate::Options;
use crate::cells::{Cells, ColumnType, Kind};
use crate::error::{Fault, Result};
use crate::sheet::{Places, Sheet};

pub struct ParquetFile {
    file: Shared,
    pub names: Vec<String>,
    decoders: Vec<Decoder>,
    /// The file's own numbers for the columns that are decoded.
    leaves: Vec<usize>,
    /// The columns that were a pandas index.
    pub index: Vec<usize>,
    /// About the memory that one row takes once it is read.
    pub row_bytes: usize,
    pub rows: usize,
    /// The rows read so far.
    pub done: usize,
}

impl ParquetFile {
    pub fn open(file: File, options: &Options) -> Result<Self, Fault> {
        let settings = (ReadOptionsBuilder::new().with_column_stats_policy(SkipAll))
            .with_size_stats_policy(SkipAll)
            .with_encoding_stats_policy(SkipAll);
        let file = Rc::new(catch_parquet_errors(|| {
            SerializedFileReader::new_with_options(file, settings.build())
        })?);
        let metadata = file.metadata();
        let rows = (metadata.row_groups().iter())
            .try_fold(0usize, |rows, group| rows.checked_add(group.num_rows().try_into().ok()?))
            .ok_or_else(|| Fault::new("its Parquet metadata is damaged"))?;

        let (schema, pandas) = (metadata.file_metadata().schema_descr(), pandas_index(metadata));
        let arrow_types = catch_parquet_errors(|| Ok(arrow::arrow_types(metadata)))?;
        let fields = schema.root_schema().get_fields();
        let header = Header::new(fields.iter().map(|field| field.name()));
        let mut leaf_of = vec![None; fields.len()];
        for leaf in (0..schema.num_columns()).filter(|&j| schema.column(j).max_rep_level() == 0) {
            let field = schema.get_column_root_idx(leaf);
            leaf_of[field] = fields[field].is_primitive().then_some(leaf);
        }
        let is_wanted = options.wanted_columns(&header);
        let (mut names, mut decoders, mut leaves, mut index) =
            <(Vec<_>, Vec<_>, Vec<_>, Vec<_>)>::default();
        for (field, name) in header.names().iter().enumerate() {
            // An index with no name only numbers the rows of the frame that these came from.
            if name.starts_with("__index_level_") || name == "__null_dask_index__" {
                continue;
            }
            if pandas.contains(name) {
                index.push(names.len());
            }
            names.push(name.clone());
            decoders.push(match leaf_of[field] {
                None => column::unreadable("lists, maps or records"),
                Some(_) if !is_wanted[field] => column::unreadable("values that were skipped"),
                Some(leaf) => {
                    leaves.push(leaf);
                    column::decoder(&file, leaf, arrow_types.get(name).copied())
                }
            });
        }
        let chunks = metadata.row_groups().iter().flat_map(|g| leaves.iter().map(|&j| g.column(j)));
        let texts = chunks.filter(|chunk| chunk.column_type() == Physical::BYTE_ARRAY);
        let text: f64 = texts.map(|chunk| chunk.uncompressed_size() as f64).sum();
        let row_bytes = 8 * leaves.len().max(1) + (text / rows.max(1) as f64).min(1e9) as usize;
        Ok(Self { file, names, decoders, leaves, index, row_bytes, rows, done: 0 })
    }

    /// The metadata, and each column's dictionary and largest page in the largest row group.
    pub fn working_bytes(&self) -> Result<usize, Fault> {
        let metadata = self.file.metadata();
        let size = |&group: &usize| metadata.row_group(group).total_byte_size();
        let largest = (0..metadata.num_row_groups()).max_by_key(size).unwrap_or(0);
        catch_parquet_errors(|| {
            let (group, mut bytes) = (self.file.get_row_group(largest)?, metadata.memory_size());
            for &leaf in &self.leaves {
                let is_text = group.metadata().column(leaf).column_type() == Physical::BYTE_ARRAY;
                // A decoder keeps its last page, and one for the dictionary may precede a plain one.
                let (mut pages, mut last) = (group.get_column_page_reader(leaf)?, Vec::new());
                while let Some(page) = pages.get_next_page()? {
                    let length = page.buffer().len();
                    if page.is_dictionary_page() {
                        let entries = if is_text { page.num_values() as usize } else { 0 };
                        bytes += length + entries * size_of::<ByteArray>();
                    } else if let Some((_, most)) =
                        last.iter_mut().find(|(e, _)| *e == page.encoding())
                    {
                        *most = length.max(*most);
                    } else {
                        last.push((page.encoding(), length));
                    }
                }
                bytes += last.iter().map(|(_, most)| most).sum::<usize>();
            }
            Ok(bytes)
        })
    }

    /// Each column's type, which needs none of its pages.
    pub fn column_types(&mut self) -> Result<Vec<ColumnType>, Fault> {
        let column_type = |decode: &mut Decoder| {
            let unreadable = |what| ColumnType::text(Kind::Unreadable(what));
            Ok(decode(0)?.map_or_else(unreadable, |cells| cells.column_type()))
        };
        catch_parquet_errors(|| self.decoders.iter_mut().map(column_type).collect())
    }

    /// Reads one column as far as its first value, and returns whether there is one.
    pub fn has_values(mut self, column: usize) -> Result<bool, Fault> {
        const STEP: usize = 1024;
        catch_parquet_errors(|| {
            for done in (0..self.rows).step_by(STEP) {
                let decoded = self.decoders[column](STEP.min(self.rows - done))?;
                if !decoded.is_ok_and(|cells| cells.iter().all(str::is_empty)) {
                    return Ok(true);
                }
            }
            Ok(false)
        })
    }

    /// The next `rows` rows, of which there must be that many left.
    pub fn sheet(&mut self, path: &Path, rows: usize) -> Result<Sheet, Fault> {
        let (first, columns) = (self.done, self.columns(rows)?);
        let mut sheet = Sheet::new(path, Some(&self.names), columns, Places::rows(first, rows));
        sheet.index.clone_from(&self.index);
        Ok(sheet)
    }

    /// The same rows, as each column's cells.
    pub fn columns(&mut self, rows: usize) -> Result<Vec<Cells>, Fault> {
        self.done += rows;
        let decoded: Vec<Decoded> =
            catch_parquet_errors(|| self.decoders.iter_mut().map(|decode| decode(rows)).collect())?;
        // The row count may be damaged, so nothing is allocated for it until a column confirms it.
        if decoded.iter().all(Result::is_err) {
            return Err(Fault::new("none of its columns holds numbers or text"));
        }
        let or_empty = |cells: Decoded| cells.unwrap_or_else(|what| Cells::unreadable(what, rows));
        Ok(decoded.into_iter().map(or_empty).collect())
    }
}

/// The columns in which pandas stored a frame's index.
fn pandas_index(metadata: &ParquetMetaData) -> Vec<String> {
    let find = || {
        let notes = metadata.file_metadata().key_value_metadata()?;
        let note = notes.iter().find(|note| note.key == "pandas")?.value.as_ref()?;
        let note: Value = serde_json::from_str(note).ok()?;
        let names = note.get("index_columns")?.as_array()?.iter().filter_map(Value::as_str);
        Some(names.map(String::from).collect())
    };
    find().unwrap_or_default()
}

/// Converts the parquet crate's errors to ours. Some damaged files make it panic, which is caught too.
fn catch_parquet_errors<T>(read: impl FnOnce() -> Result<T, ParquetError>) -> Result<T, Fault> {
    thread_local!(static IS_CATCHING: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    // Every other panic is still printed.
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_CATCHING.get() {
                usual(info);
            }
        }));
    });
    IS_CATCHING.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(read));
    IS_CATCHING.set(false);
    let cause = match outcome {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(ParquetError::General(cause) | ParquetError::EOF(cause))) => cause,
        Ok(Err(error)) => error.to_string(),
        Err(_) => "its pages are damaged".into(),
    };
    Err(Fault::new(format!("it cannot be read as Parquet: {cause}")))
}
