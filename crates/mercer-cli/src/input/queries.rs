//! Reads rows for a model to predict, and finds their columns as they were in training.

use std::path::Path;

use mercer::internal::{ColumnKind, Encoder, PreparationExt, TableExt, TableOptions};
use mercer::{Column, DateOrder, Header, Kernel, Matrix, Model};
use mercer::{Preparation, Table};
use mercer_io::{Data, KernelRows, Options, REMEDIES, Sheet};

use super::{Origin, Warn, imported, target};
use super::{locate, positions, warn_of_assumptions};
use crate::failure::{About, Failure, Result, refuse};

/// One batch of a data file.
pub struct Queries<'a> {
    pub(super) path: &'a Path,
    model: &'a Model,
    pub(super) origin: Origin,
    pub(super) data: Data,
    date_order: Option<DateOrder>,
    /// A table's columns that the command reads for itself: targets, and those that it copies out.
    pub(super) reserved: Vec<usize>,
}

impl<'a> Queries<'a> {
    /// The options that read a file as the model's training file was read.
    pub(super) fn options(
        model: &Model,
        names: &[String],
        mut options: Options,
    ) -> Result<Options> {
        let origin = Origin::of(model);
        if origin.zero_based == Some(false) {
            let subject = "a model trained on indices from 1; train it with that flag";
            refuse(&[("--zero-based", options.zero_based.is_some())], subject)?;
        }
        options.zero_based = Some(options.zero_based.or(origin.zero_based).unwrap_or(false));
        options.columns = model.features();
        let is_precomputed = model.kernel() == Some(&Kernel::precomputed());
        options.kernel_rows = is_precomputed.then_some(KernelRows::Queries);
        if !origin.headerless {
            options.names =
                if origin.columns.is_empty() { origin.features } else { origin.columns };
        }
        let others = names.iter().filter(|name| !mercer_io::is_number(name));
        options.names.extend(others.cloned());
        Ok(options)
    }

    pub(super) fn new(
        path: &'a Path,
        model: &'a Model,
        options: &Options,
        data: Data,
        warn: Warn<'_>,
    ) -> Self {
        let origin = Origin::of(model);
        warn_of_assumptions(&data, warn);
        if let Data::Sheet(sheet) = &data
            && sheet.has_header()
            && origin.headerless
            && options.header.is_none()
        {
            let warning = "the first row is read as a header, though the training file had none";
            warn(format!("{}: {warning}; if it is data, give --header no", path.display()));
        }
        Self { path, model, origin, data, date_order: options.date_order, reserved: Vec::new() }
    }

    pub fn rows(&self) -> usize {
        self.data.rows()
    }

    /// The named columns of a table, each with its cells as they are written.
    pub fn copy_columns(&mut self, names: &[String]) -> Result<Vec<(String, Vec<String>)>> {
        let Data::Sheet(sheet) = &self.data else {
            refuse(&[("--keep", !names.is_empty())], self.not_a_table())?;
            return Ok(Vec::new());
        };
        let header = self.origin.header(sheet).about(self.path)?;
        let header = if sheet.has_header() { sheet.header() } else { &header };
        let columns = positions(header, names, self.path)?;
        columns.iter().try_for_each(|&column| sheet.check(column))?;
        let copy =
            |&j: &usize| (header.names()[j].clone(), sheet.cells(j).map(String::from).collect());
        let copies = columns.iter().map(copy).collect();
        self.reserved.extend(columns);
        Ok(copies)
    }

    /// The rows as the model takes them. The `encoder` counts a table's missing and unexpected
    /// cells, and warns of them later.
    pub(super) fn encode(
        self,
        encoder: Option<&mut Encoder>,
        warn: Warn<'_>,
    ) -> Result<Matrix<'static>> {
        let (path, model) = (self.path, self.model);
        let rows = self.into_matrix(encoder)?;
        if imported::is_narrower(model, rows.columns()) {
            return imported::adapt(model, rows, |warning| {
                warn(format!("{}: {warning}", path.display()))
            });
        }
        Ok(rows)
    }

    fn into_matrix(self, encoder: Option<&mut Encoder>) -> Result<Matrix<'static>> {
        let sheet = match self.data {
            Data::Sheet(ref sheet) => sheet,
            Data::Sparse { rows, .. } | Data::Dense { rows, .. } => return Ok(rows),
        };
        let kinds = self.model.preparation().map(Preparation::kinds).unwrap_or_default();
        let prepared = self.model.preparation().zip(encoder);
        let Some((preparation, encoder)) = prepared.filter(|_| !kinds.is_empty()) else {
            let columns = match &self.origin.features[..] {
                names @ [_, ..] if sheet.has_header() => {
                    positions(sheet.header(), names, self.path)?
                }
                _ => self.unreserved(sheet, self.model.features())?,
            };
            let values = target::values(sheet, &columns)?.into_vec();
            return Matrix::dense(values, sheet.rows(), columns.len()).about(self.path);
        };
        let columns: Vec<Option<usize>> = match preparation.names() {
            None => self.unreserved(sheet, kinds.len())?.into_iter().map(Some).collect(),
            Some(names) => {
                let header = self.origin.header(sheet).about(self.path)?;
                let find = |(name, &kind): (&String, _)| {
                    (kind != ColumnKind::Unused).then(|| header.position(name)).transpose()
                };
                names.iter().zip(&kinds).map(find).collect::<Result<_, _>>().about(self.path)?
            }
        };
        let options = TableOptions {
            date_order: self.date_order,
            remedies: REMEDIES,
            ..TableOptions::default()
        };
        let table = table(sheet, preparation, &columns)?.with_options(options);
        encoder.encode(&table).map_err(|error| locate(error, sheet, |at| columns[at], self.path))
    }

    /// The feature columns for a model that has no names: all of them, or all that are not reserved.
    fn unreserved(&self, sheet: &Sheet, count: usize) -> Result<Vec<usize>> {
        let mut columns: Vec<usize> =
            (0..sheet.columns()).filter(|&j| !sheet.is_index(j)).collect();
        if columns.len() != count {
            columns.retain(|j| !self.reserved.contains(j));
        }
        if columns.len() != count && !imported::is_narrower(self.model, columns.len()) {
            let cause =
                format!("it has {} feature columns, but the model has {count}", columns.len());
            return Err(Failure::about(self.path, cause));
        }
        Ok(columns)
    }

    pub(super) fn not_a_table(&self) -> String {
        format!("{}, which is not a table", self.path.display())
    }
}

/// The sheet's columns at these positions, read as the preparation's own were in training.
fn table(sheet: &Sheet, preparation: &Preparation, positions: &[Option<usize>]) -> Result<Table> {
    let column = |(position, kind)| match (position, kind) {
        (None, _) | (_, ColumnKind::Unused) => Ok(Column::numbers(vec![f64::NAN; sheet.rows()])),
        // Models in format 1 learned Parquet's dates and durations as plain numbers.
        (Some(j), ColumnKind::Numbers) if sheet.has_times(j) => {
            sheet.numbers(j).map(Column::numbers)
        }
        (
            Some(j),
            ColumnKind::Numbers
            | ColumnKind::Amounts
            | ColumnKind::Datetimes
            | ColumnKind::Durations,
        ) => sheet.column(j),
        (Some(j), ColumnKind::Texts) => sheet.categories(j),
        (Some(j), ColumnKind::VerbatimTexts) => {
            sheet.check(j).map(|()| Column::texts(sheet.texts(j)))
        }
    };
    let columns = positions.iter().copied().zip(preparation.kinds()).map(column);
    Ok(Table::new(preparation.names().map(Header::new), columns.collect::<Result<_, _>>()?)?)
}
