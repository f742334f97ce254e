//! Recognizes a column that only numbers the rows, and would leak their order into a model.

use super::Table;

/// The names of an index, in lower case and without punctuation.
const INDEX_NAMES: [&str; 21] = [
    "#",
    "id",
    "idx",
    "index",
    "level0",
    "no",
    "nr",
    "obs",
    "row",
    "rowid",
    "rowindex",
    "rowname",
    "rownames",
    "rowno",
    "rownr",
    "rownum",
    "rownumber",
    "serialno",
    "slno",
    "sno",
    "srno",
];
/// In fewer rows than this, distinct values are no sign of an id, unless the column's name is.
pub const MIN_ROWS_OF_ID: usize = 20;

/// What a column's name suggests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Naming {
    /// A blank in the header, or the name that a library gives to such a column.
    Blank,
    LikeIndex,
    /// The first column of a table without a header.
    FirstWithoutHeader,
    Other,
}

impl Naming {
    pub fn of(table: &Table, column: usize) -> Self {
        if table.options.starts_without_header {
            return if column == 0 { Self::FirstWithoutHeader } else { Self::Other };
        }
        let Some(header) = &table.header else { return Self::Other };
        let name = header.names()[column].trim();
        // These come from pandas, from Arrow and from readr.
        let is_generated =
            ["Unnamed: ", "__index_level_", "..."].iter().any(|s| name.starts_with(s));
        let mut letters = name.to_lowercase();
        letters.retain(|c| c.is_alphanumeric() || c == '#');
        let ends_in_id =
            ["_id", " id", ".id", "Id", "_ID", " ID"].iter().any(|end| name.ends_with(end))
                || name.strip_suffix("ID").is_some_and(|stem| stem.ends_with(char::is_lowercase));
        if name.is_empty() || is_generated || table.options.unnamed.contains(&column) {
            Self::Blank
        } else if ends_in_id || INDEX_NAMES.contains(&letters.as_str()) {
            Self::LikeIndex
        } else {
            Self::Other
        }
    }
}

/// What tells a column of row numbers from a column of measurements.
#[derive(Debug)]
pub struct CounterStats {
    pub rows: usize,
    pub range: (f64, f64),
    pub are_whole: bool,
    pub has_missing: bool,
    /// The rows whose value is not the one above plus 1.
    pub jumps: usize,
    /// The number of distinct values, as a share of the number of values.
    pub distinct_share: f64,
}

impl CounterStats {
    /// Whether the column is a row counter. The less its name suggests one, the more its values must.
    pub fn is_counter(&self, naming: Naming) -> bool {
        let ((low, high), rows) = (self.range, self.rows as f64);
        if self.rows < 3 || !self.are_whole || self.has_missing || low < 0.0 {
            return false;
        }
        // The counters of files that were joined start again.
        let counts_up = self.jumps <= self.rows / 50 + usize::from(self.rows >= MIN_ROWS_OF_ID);
        // Rows that were drawn with replacement repeat some of their numbers.
        let is_resampled = self.rows >= MIN_ROWS_OF_ID
            && self.distinct_share > 0.5
            && low < rows / 10.0
            && high < 2.0 * rows;
        match naming {
            Naming::Blank => counts_up || self.are_distinct_within(20.0) || is_resampled,
            Naming::LikeIndex => counts_up || self.are_distinct_within(5.0),
            Naming::FirstWithoutHeader => self.resembles_id() && counts_up && low <= 1.0,
            Naming::Other => false,
        }
    }

    /// Whether the values look like serial numbers, whatever the column's name.
    pub fn resembles_id(&self) -> bool {
        self.rows >= MIN_ROWS_OF_ID && self.are_whole && self.are_distinct_within(2.0)
    }

    /// Whether the values all differ, within a range of this many per row. Row numbers stay so after
    /// a shuffle or a split, whereas measurements that dense would repeat.
    fn are_distinct_within(&self, per_row: f64) -> bool {
        self.distinct_share == 1.0 && self.range.1 - self.range.0 < per_row * self.rows as f64
    }
}
