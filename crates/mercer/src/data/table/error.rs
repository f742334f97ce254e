//! Errors that point to one cell, so that a front end can say where that cell is in its file.

use crate::error::Error;

/// A cell of a column that cannot be read.
#[derive(Debug)]
pub struct CellError {
    /// The cell's row, counted from 0.
    pub row: usize,
    /// What is wrong. It quotes the cell.
    pub cause: String,
}

/// Why a table was refused.
#[derive(Debug, thiserror::Error)]
pub enum TableError {
    /// One cell cannot be read.
    #[error("in row {} (counting from 0), {name}, {}", cell.row, cell.cause)]
    Cell {
        /// The column's position in the table.
        column: usize,
        /// How messages refer to the column.
        name: String,
        /// The row and the cause.
        cell: CellError,
    },
    /// Anything else.
    #[error(transparent)]
    Other(#[from] Error),
}

#[doc(hidden)]
impl From<TableError> for Error {
    fn from(error: TableError) -> Self {
        match error {
            TableError::Cell { .. } => Self::Invalid(error.to_string()),
            TableError::Other(error) => error,
        }
    }
}

/// The text in quotes, with control characters escaped, and cut to a length that suits a message.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(40) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}
