//! One part of the rows, among all of them.

/// The message for rows that differ between two passes.
pub const CHANGED: &str = "the rows changed while the model was being fitted";

/// How many rows come before a part.
#[derive(Clone, Copy, Debug, Default)]
pub struct Offset {
    /// The count of all the earlier rows.
    pub number: usize,
    /// The count of the earlier rows that have weight.
    pub position: usize,
}
