//! What the user or the file says about a table, beyond its cells.

use crate::data::text::DateOrder;

/// How to read a table. Columns are given by their positions in it.
#[derive(Clone, Debug, Default)]
pub struct TableOptions {
    /// The order of dates such as `03/04/2021`, where no cell of their column shows it.
    pub date_order: Option<DateOrder>,
    /// The columns that are never dropped as row counters, and whose spellings are never merged.
    pub as_is: Vec<usize>,
    /// The columns whose name is blank in the file, although the table's header gives them one.
    pub unnamed: Vec<usize>,
    /// Whether the first column is the first of a file or an array that names no columns.
    pub starts_without_header: bool,
    /// How messages name these options.
    pub remedies: Remedies,
}

/// The advice that ends a message, in the terms of the front end that will show it.
#[derive(Clone, Copy, Debug)]
pub struct Remedies {
    /// How to have a column read as categories, or left out.
    pub categorical: &'static str,
    /// How to give the order of day and month.
    pub date_order: &'static str,
    /// How to give the decimal mark.
    pub decimal: &'static str,
    /// How to keep a column as it is.
    pub as_is: &'static str,
}

impl Default for Remedies {
    fn default() -> Self {
        Self {
            categorical: "build the column with Column::texts",
            date_order: "set Table::date_order",
            decimal: "write it without the comma",
            as_is: "pass the column to Table::as_is",
        }
    }
}
