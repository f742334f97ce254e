//! Tables of delimited text: CSV and its kin. Imports `error`, `number` and `sheet`.

mod layout;
mod records;

use std::path::Path;

use crate::Options;
use crate::error::{Fault, Result};
use crate::number::is_number;
use crate::sheet::Sheet;
use layout::{Layout, delimit};
use records::Records;

pub fn read(path: &Path, text: &str, options: &Options) -> Result<Sheet, Fault> {
    let (text, delimiter) = delimit(text);
    let layout = Layout::find(&Records::new(&text, delimiter).sample()?, options)?;
    let mut sheet = Sheet::new(path, *layout.fields.end());
    let mut records = Records::new(&text, delimiter);
    while let Some(line) = records.advance()? {
        if line >= layout.first_data_line {
            layout.check(line, records.cells())?;
            sheet.push(Some(line), records.cells());
        }
    }
    if sheet.rows() == 0 {
        return Err(Fault::at(layout.first_line, "there is a header, but no rows below it"));
    }
    sheet.finish(layout.names.as_deref(), options.decimal);
    if layout.titles > 0 {
        sheet.warn(format!(
            "the table starts at line {}; what is above is skipped",
            layout.first_line
        ));
    }
    let is_odd = |name: &String| is_number(name) && !options.names.contains(name);
    if options.header.is_none() && layout.names.iter().flatten().any(is_odd) {
        let line = layout.first_line;
        sheet.warn(format!("line {line} is read as the header; if it is data, give --header no"));
    }
    Ok(sheet)
}
