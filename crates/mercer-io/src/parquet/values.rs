//! One column's stored values, across its pages and row groups.

use parquet::column::reader::{ColumnReaderImpl, get_typed_column_reader};
use parquet::data_type::DataType;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::FileReader;

use super::Shared;

/// Values are decoded this many at a time. Strings keep their pages alive, so it must be few.
const STEP: usize = 4096;

pub struct Values<T: DataType> {
    file: Shared,
    leaf: usize,
    next_group: usize,
    /// The current row group's reader, and the rows that are left in it.
    reader: Option<ColumnReaderImpl<T>>,
    left: usize,
}

impl<T: DataType> Values<T> {
    pub fn new(file: &Shared, leaf: usize) -> Self {
        Self { file: file.clone(), leaf, next_group: 0, reader: None, left: 0 }
    }

    /// What `convert` makes of each of the next `rows` values, where a null is `None`.
    pub fn map<U>(
        &mut self,
        mut rows: usize,
        mut convert: impl FnMut(Option<&T::T>) -> U,
    ) -> Result<Vec<U>> {
        let (mut levels, mut values) = (Vec::new(), Vec::new());
        let mut out = Vec::with_capacity(rows.min(1 << 20));
        while rows > 0 {
            let Some(reader) = self.reader.as_mut().filter(|_| self.left > 0) else {
                self.open_next_group()?;
                continue;
            };
            let wanted = STEP.min(rows).min(self.left);
            levels.clear();
            values.clear();
            if reader.read_records(wanted, Some(&mut levels), None, &mut values)?.0 < wanted {
                return Err(ParquetError::General("a column has too few rows".into()));
            }
            if values.len() == wanted {
                out.extend(values.iter().map(|value| convert(Some(value))));
            } else {
                let mut values = values.iter();
                let value = |&level: &i16| if level == 1 { values.next() } else { None };
                out.extend(levels.iter().map(value).map(&mut convert));
            }
            (rows, self.left) = (rows - wanted, self.left - wanted);
        }
        Ok(out)
    }

    fn open_next_group(&mut self) -> Result<()> {
        let group = self.file.get_row_group(self.next_group)?;
        self.reader = Some(get_typed_column_reader(group.get_column_reader(self.leaf)?));
        (self.next_group, self.left) = (self.next_group + 1, group.metadata().num_rows() as usize);
        Ok(())
    }
}
