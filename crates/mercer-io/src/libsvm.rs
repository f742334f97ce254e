//! LIBSVM text: `label index:value index:value …`, one row a line.

use std::path::Path;

use mercer::Matrix;

use crate::cells::{Cells, END};
use crate::error::{Fault, Result, quoted};
use crate::sheet::{Places, Sheet};
use crate::text::Text;
use crate::{Data, KernelRows, Options};

/// Whether the file is LIBSVM text, judging by its extension or else by its first line with features.
pub fn recognizes(path: &Path, text: &str) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    match name.trim_end_matches(".gz").rsplit_once('.') {
        Some((_, "csv" | "tsv")) => return false,
        Some((_, "libsvm" | "svm" | "svmlight")) => return true,
        _ => {}
    }
    let is_pair = |token: &str| {
        token.split_once(':').is_some_and(|(index, value)| {
            let is_index = index == "qid" || index.parse::<i128>().is_ok();
            is_index && !value.contains([',', ';', ':', '|'])
        })
    };
    (text.lines().map(data))
        .find(|line| !line.is_empty() && finite(line).is_none())
        .is_some_and(|line| !starts_with_date(line) && line.split_whitespace().take(2).any(is_pair))
}

/// A table's line may start with a date and a time, which looks like a label and `index:value`.
fn starts_with_date(line: &str) -> bool {
    let first = line.split_whitespace().next().unwrap_or_default();
    !first.contains([':', ','])
        && first.split(['-', '/', '.']).filter(|part| part.parse::<u16>().is_ok()).count() == 3
}

pub struct Libsvm {
    text: Text,
    options: Options,
    /// The rows read so far.
    done: usize,
}

impl Libsvm {
    pub fn new(text: Text, options: &Options) -> Self {
        Self { text, options: options.clone(), done: 0 }
    }

    /// The size of the first rows as a matrix, divided by their size as text.
    pub fn memory_ratio(&self) -> f64 {
        let text = self.text.pending();
        12.0 * text.matches(':').count() as f64 / text.len().max(1) as f64
    }

    pub fn batch(&mut self, path: &Path, rows: usize, bytes: usize) -> Result<Option<Data>, Fault> {
        let Self { text, options, done } = self;
        let (mut labels, mut lines, mut size) = (String::new(), Vec::new(), 0);
        let (mut offsets, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        let mut entries = Vec::new();
        let kernel_rows = options.kernel_rows.filter(|_| options.zero_based != Some(true));
        while (lines.is_empty() || lines.len() < rows && size < bytes)
            && let Some((number, line)) = text.next_line()?
        {
            let line = data(line);
            if line.is_empty() {
                continue;
            }
            *done += 1;
            let serial = kernel_rows.map(|rows| (rows, *done));
            let label =
                parse_line(line, serial, &mut entries).map_err(|cause| Fault::at(number, cause))?;
            if options.zero_based == Some(false) && entries.first().is_some_and(|e| e.0 == 0) {
                let cause = "it has index 0, but the model's indices start at 1; see --zero-based";
                return Err(Fault::at(number, cause));
            }
            labels.extend(label.chars().chain([END]));
            lines.push(number);
            indices.extend(entries.iter().map(|entry| entry.0));
            values.extend(entries.iter().map(|entry| entry.1));
            offsets.push(values.len());
            size += label.len() + 16 + 12 * entries.len();
        }
        if lines.is_empty() {
            return if *done == 0 { Err(Fault::new("the file is empty")) } else { Ok(None) };
        }
        let zero_based = *options.zero_based.get_or_insert_with(|| indices.contains(&0));
        if !zero_based {
            indices.iter_mut().for_each(|index| *index -= 1);
        }
        let columns = indices.iter().max().map_or(1, |&last| last as usize + 1);
        Ok(Some(Data::Sparse {
            rows: Matrix::sparse(offsets, indices, values, columns.max(options.columns))?,
            labels: Sheet::new(path, None, vec![Cells::untyped(labels)], Places::Lines(lines)),
            zero_based,
        }))
    }
}

/// A line without its comment and padding.
fn data(line: &str) -> &str {
    line.split_once('#').map_or(line, |(data, _)| data).trim()
}

/// Fills `entries` in ascending order, and returns the label, which is empty if there is none.
/// For a precomputed kernel, `serial` holds the row's expected serial number.
fn parse_line<'a>(
    line: &'a str,
    serial: Option<(KernelRows, usize)>,
    entries: &mut Vec<(u32, f64)>,
) -> Result<&'a str, String> {
    let mut tokens = line.split_whitespace().peekable();
    let label = tokens.next_if(|token| !token.contains(':'));
    if let Some(label) = label.filter(|label| finite(label).is_none()) {
        return Err(format!("the label {} is not one finite number", quoted(label)));
    }
    entries.clear();
    for token in tokens.filter(|token| !token.starts_with("qid:")) {
        let fault = |cause: &str| format!("{} {cause}", quoted(token));
        let (index, value) = token.split_once(':').ok_or_else(|| fault("is not index:value"))?;
        if let (Some((rows, place)), "0") = (serial, index) {
            let is_serial = match rows {
                KernelRows::Training => finite(value) == Some(place as f64),
                KernelRows::Queries => {
                    value == "?" || finite(value).is_some_and(|n| n.fract() == 0.0)
                }
            };
            if !is_serial {
                let advice = "if it is a kernel value, give --zero-based";
                return Err(fault(&format!("is not the row's serial number, {place}; {advice}")));
            }
            continue;
        }
        let index = (index.parse().ok().filter(|&index| index < u32::MAX))
            .ok_or_else(|| fault("needs a whole index from 0 to 4294967294"))?;
        entries.push((
            index,
            finite(value).ok_or_else(|| fault("needs a finite number as its value"))?,
        ));
    }
    entries.sort_unstable_by_key(|entry| entry.0);
    match entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        Some(pair) => Err(format!("index {} is repeated", pair[0].0)),
        None => Ok(label.unwrap_or_default()),
    }
}

fn finite(text: &str) -> Option<f64> {
    text.parse().ok().filter(|value: &f64| value.is_finite())
}
