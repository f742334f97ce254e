//! Reads columns of a sheet as class labels or as numbers.

use mercer::{Array, Labels, Target};
use mercer_io::{Contents, Sheet};

use super::{Numbering, Warn};
use crate::failure::{Failure, Result};
use crate::flags::Task;

/// The target, and why it is of that kind. With no task given, up to `max_classes` distinct whole
/// numbers are classes.
pub fn read(
    sheet: &Sheet,
    columns: &[usize],
    task: Option<Task>,
    max_classes: usize,
    warn: Warn<'_>,
) -> Result<(Target, String)> {
    let regress = |reason: &str| Ok((values(sheet, columns)?.into(), reason.into()));
    let column = match (task, columns) {
        (Some(Task::Regress), _) => return regress("as asked"),
        (_, &[column]) => column,
        (None, _) => return regress("there are several targets"),
        (Some(Task::Classify), _) => {
            return Err(Failure::Usage(format!(
                "a classifier has one target, not {}",
                columns.len()
            )));
        }
    };
    let text = |reason: &str| Ok((text_labels(sheet, column)?.into(), reason.into()));
    let has_codes = sheet.has_codes(column);
    if task == Some(Task::Classify) {
        return match number_labels(sheet, column) {
            Ok(labels) if !has_codes => Ok((labels.into(), "as asked".into())),
            _ => text("as asked"),
        };
    }
    let numbers = match sheet.contents(column)? {
        Contents::Numbers(numbers) if !has_codes => numbers,
        Contents::Numbers(_) => return text("the target's leading zeros mark it as a code"),
        Contents::Texts(warning) => {
            warning.into_iter().for_each(warn);
            return text("the target is text");
        }
    };
    if !numbers.iter().all(|number| number.fract() == 0.0) {
        return regress("the target has fractions");
    }
    let labels = number_labels(sheet, column)?;
    let count = labels.classes().count();
    let reason = format!("the target is {count} distinct whole numbers");
    let repeat = 3 * count <= 2 * numbers.len();
    if count <= 2 || count <= max_classes && repeat {
        Ok((labels.into(), reason))
    } else {
        regress(&reason)
    }
}

pub fn values(sheet: &Sheet, columns: &[usize]) -> Result<Array> {
    let columns = columns.iter().map(|&j| complete(sheet, j)).collect::<Result<Vec<_>>>()?;
    let by_row = (0..sheet.rows()).flat_map(|row| columns.iter().map(move |column| column[row]));
    Ok(Array::new(by_row.collect(), sheet.rows(), columns.len())?)
}

/// A column of numbers that may have no gaps.
pub fn complete(sheet: &Sheet, column: usize) -> Result<Vec<f64>> {
    let numbers = sheet.numbers(column)?;
    match numbers.iter().position(|number| number.is_nan()) {
        Some(row) => Err(sheet.error(row, column, "a number is missing").into()),
        None => Ok(numbers),
    }
}

pub fn number_labels(sheet: &Sheet, column: usize) -> Result<Labels> {
    if let Some(integers) = sheet.integers(column) {
        return Ok(Labels::from_integers(&integers));
    }
    let numbers = complete(sheet, column)?;
    let integers: Vec<i64> = numbers.iter().map(|&number| number as i64).collect();
    if integers.iter().zip(&numbers).all(|(&integer, &number)| integer as f64 == number) {
        return Ok(Labels::from_integers(&integers));
    }
    Ok(Labels::from_numbers(&numbers)?)
}

pub fn text_labels(sheet: &Sheet, column: usize) -> Result<Labels> {
    sheet.check(column)?;
    let label = |(row, text): (_, Option<_>)| {
        text.ok_or_else(|| sheet.error(row, column, "the label is missing").into())
    };
    let texts = sheet.texts(column).enumerate().map(label).collect::<Result<Vec<_>>>()?;
    Ok(Labels::from_texts(&texts))
}

/// Removes a table's rows that have a gap in a target, as nothing can be learned or scored there.
pub fn drop_unlabeled(sheet: &mut Sheet, columns: &[usize], warn: Warn<'_>) -> Result<Numbering> {
    let mut kept = vec![true; sheet.rows()];
    for &column in columns {
        sheet.check(column)?;
        let keep: Vec<bool> = match sheet.contents(column) {
            Ok(Contents::Numbers(numbers)) => numbers.iter().map(|value| !value.is_nan()).collect(),
            _ => sheet.texts(column).map(|text| text.is_some()).collect(),
        };
        let Some(first) = keep.iter().position(|keep| !keep) else { continue };
        let count = keep.iter().filter(|keep| !**keep).count();
        if count == keep.len() {
            return Err(sheet
                .error(first, column, "the target is missing, as in every row")
                .into());
        }
        let cause = format!("the target is missing; such rows are left out ({count} in all)");
        warn(sheet.error(first, column, cause).to_string());
        sheet.retain(&keep);
        kept.iter_mut().filter(|kept| **kept).zip(keep).for_each(|(kept, keep)| *kept = keep);
    }
    Ok(Numbering::of(&kept))
}
