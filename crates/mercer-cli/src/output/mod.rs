//! Writes results to standard output or a file, and progress and warnings to standard error.
//! Imports `input` and `failure`.

mod destination;
mod evaluation;
mod explanation;
mod feature_explanation;
mod kernel_check;
mod names;
mod predictions;
mod progress;
mod ranking;
mod scores;
mod summary;

pub use destination::{check_writable, write_failure, write_to};
pub use evaluation::Evaluation;
pub use explanation::ExplanationTable;
pub use feature_explanation::FeatureTable;
pub use kernel_check::KernelCheckSummary;
pub use names::{Column, ModelNames, matrix_entry, significant};
pub use predictions::{Predictions, PredictionsWriter};
pub use progress::{ProgressMeter, with_progress};
pub use ranking::Ranking;
pub use scores::{Evidence, Scores};
pub use summary::Summary;

use std::fmt::{self, Display};
use std::io::{self, Write};

use serde::{Serialize, Serializer};

use crate::failure::Result;

/// Text output truncates lists after this many items. JSON output has all of them.
const MAX_LISTED: usize = 12;
const NAME_WIDTH: usize = 18;

/// Prints a result as text or as JSON.
pub fn print(result: &(impl Display + Serialize), json: bool) -> Result<()> {
    write_to(None, |out| {
        if json {
            serde_json::to_writer_pretty(&mut *out, result)?;
            writeln!(out)
        } else {
            write!(out, "{result}")
        }
    })
}

/// Prints a line on standard error. A failure is ignored, since it could not be reported anywhere.
pub fn print_message(level: &str, message: impl Display) {
    let _ = writeln!(io::stderr(), "{level}: {message}");
}

pub fn warn(message: String) {
    print_message("warning", message);
}

/// Writes one line of text output, padding the name so that the values line up.
fn field(f: &mut fmt::Formatter<'_>, name: &str, value: impl Display) -> fmt::Result {
    writeln!(f, "{name:<NAME_WIDTH$} {value}")
}

/// Splits text that [`field`] wrote back into names and values.
pub fn fields(result: &impl Display) -> Vec<(String, String)> {
    let parts = |line: &str| {
        let space = line.char_indices().skip(NAME_WIDTH).find(|(_, letter)| *letter == ' ');
        let (name, value) = line.split_at(space.map_or(line.len(), |(at, _)| at));
        (name.trim().into(), value.trim().into())
    };
    result.to_string().lines().filter(|line| !line.is_empty()).map(parts).collect()
}

fn list(f: &mut fmt::Formatter<'_>, name: &str, items: &[String]) -> fmt::Result {
    match items.len() {
        0 => Ok(()),
        1..=MAX_LISTED => field(f, name, items.join(", ")),
        count => {
            field(f, name, format_args!("{}, … ({count} in all)", items[..MAX_LISTED].join(", ")))
        }
    }
}

/// Writes lines of cells, aligned to the right, and then `sums` with their values below the last column.
fn table_with_sums(
    f: &mut fmt::Formatter<'_>,
    lines: &[Vec<String>],
    sums: [(&str, f64); 3],
) -> fmt::Result {
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
    let widths: Vec<usize> = (0..lines.first().map_or(0, Vec::len)).filter_map(width).collect();
    writeln!(f)?;
    for line in lines {
        let cells = line.iter().zip(&widths).map(|(cell, width)| format!("{cell:>width$}"));
        writeln!(f, "{}", Vec::from_iter(cells).join("  "))?;
    }
    let whole = widths.iter().map(|width| width + 2).sum::<usize>().max(24) - 2;
    sums.into_iter().try_for_each(|(name, sum)| {
        writeln!(f, "{name} {:>1$}", significant(sum, 6), whole - name.len() - 1)
    })
}

fn yes_or_no(answer: bool) -> &'static str {
    if answer { "yes" } else { "no" }
}

/// A JSON object whose keys keep their order.
struct Object<K, V>(Vec<(K, V)>);

impl<K: Serialize, V: Serialize> Serialize for Object<K, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}
