//! Reads columns of a sheet as class labels or as numbers.

use std::collections::BTreeMap;
use std::path::Path;

use mercer::internal::stray_labels;
use mercer::{Array, Classes, Header, Labels, Target};
use mercer_io::{Contents, REMEDIES, Sheet};

use super::{Numbering, Warn};
use crate::failure::{Failure, Result, refuse};
use crate::flags::{ColumnFlags, Task};

/// A target may have this many classes, however few rows each has. With more it may be an id.
const MAX_SPARSE_CLASSES: usize = 100;

/// Once there are more distinct labels than this, later batches add none.
const MAX_COUNTED: usize = 1 << 16;

/// What a target is read as.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TargetType {
    Values,
    Integers,
    Numbers,
    Texts,
    /// Text labels, with the class that each stray spelling stands for.
    MergedTexts(BTreeMap<String, String>),
}

impl TargetType {
    pub fn read(&self, sheet: &Sheet, columns: &[usize]) -> Result<Target> {
        Ok(match self {
            Self::Values => values(sheet, columns)?.into(),
            Self::Integers => number_labels(sheet, columns[0])?.into(),
            Self::Numbers => Labels::from_numbers(&complete(sheet, columns[0])?)?.into(),
            Self::Texts => text_labels(sheet, columns[0])?.into(),
            Self::MergedTexts(strays) => {
                let labels = text_labels(sheet, columns[0])?;
                let names = labels.classes().names();
                renamed(
                    &labels,
                    &Vec::from_iter(names.iter().map(|name| strays.get(name).unwrap_or(name))),
                )?
                .into()
            }
        })
    }
}

/// Statistics of a target's batches, from which its type and the task are inferred.
pub struct TargetStats {
    task: Option<Task>,
    /// Whole numbers with more distinct values than this are taken for a quantity.
    max_classes: usize,
    /// The type so far, and the reason for it. Whole numbers have none until they are all counted.
    target_type: TargetType,
    reason: Option<&'static str>,
    /// The number of rows of each class.
    classes: BTreeMap<String, usize>,
    is_counted: bool,
    /// Whether the numbers have a unit or are stored as strings, so that as classes they are text.
    is_formatted: bool,
    rows: usize,
}

impl TargetStats {
    pub fn new(task: Option<Task>, are_images: bool) -> Self {
        // Sets of images come with many numbered classes.
        let max_classes = if are_images { 256 } else { 30 };
        let target_type =
            if task == Some(Task::Regress) { TargetType::Values } else { TargetType::Integers };
        let reason = task.map(|_| "as asked");
        Self {
            task,
            max_classes,
            target_type,
            reason,
            classes: BTreeMap::new(),
            is_counted: true,
            is_formatted: false,
            rows: 0,
        }
    }

    pub fn add(&mut self, sheet: &Sheet, columns: &[usize], warn: Warn<'_>) -> Result<()> {
        self.rows += sheet.rows();
        match (self.task, columns) {
            (Some(Task::Regress), _) => {}
            (_, &[_]) if self.target_type == TargetType::Texts => {}
            (None, &[column]) => self.infer(sheet, column, warn)?,
            (None, _) => self.conclude(TargetType::Values, "there are several targets"),
            (Some(Task::Classify), &[column]) => {
                let is_number = |number: &f64| !number.is_nan();
                let numbers = matches!(sheet.contents(column), Ok(Contents::Numbers(all)) if all.iter().all(is_number));
                if !numbers || sheet.has_codes(column) {
                    self.target_type = TargetType::Texts;
                }
            }
            (Some(Task::Classify), _) => {
                let count = columns.len();
                return Err(Failure::Usage(format!("a classifier has one target, not {count}")));
            }
        }
        if let Some(labels) = self.target_type.read(sheet, columns)?.labels() {
            if let Classes::Numbers(_) = labels.classes() {
                self.target_type = TargetType::Numbers;
            }
            self.is_counted &= self.classes.len() <= MAX_COUNTED;
            if self.is_counted {
                let mut counts = vec![0; labels.classes().count()];
                labels.indices().iter().for_each(|&class| counts[class] += 1);
                for (name, count) in labels.classes().names().into_iter().zip(counts) {
                    *self.classes.entry(name).or_default() += count;
                }
            }
        }
        Ok(())
    }

    fn infer(&mut self, sheet: &Sheet, column: usize, warn: Warn<'_>) -> Result<()> {
        let contents = sheet.contents(column)?;
        self.is_formatted |= matches!(contents, Contents::Formatted(_));
        match contents {
            Contents::Texts(warning) => {
                warning.into_iter().for_each(warn);
                self.conclude(TargetType::Texts, "the target is text");
            }
            _ if sheet.has_codes(column) => {
                self.conclude(TargetType::Texts, "the target's leading zeros mark it as a code");
            }
            Contents::Numbers(numbers) | Contents::Formatted(numbers)
                if numbers.iter().all(|number| number.fract() == 0.0) => {}
            Contents::Numbers(_) | Contents::Formatted(_) => {
                self.conclude(TargetType::Values, "the target has fractions")
            }
        }
        Ok(())
    }

    fn conclude(&mut self, target_type: TargetType, reason: &'static str) {
        (self.target_type, self.reason) = (target_type, Some(reason));
    }

    /// How to read the target, the task that makes, and why. `path` is the data file.
    pub fn finish(
        self,
        flags: &ColumnFlags,
        path: &Path,
        warn: Warn<'_>,
    ) -> Result<(TargetType, (Task, String))> {
        let (classes, rows) = (self.classes.len(), self.rows);
        let count = format!("{}{classes}", if self.is_counted { "" } else { "over " });
        let are_few = classes <= self.max_classes && 3 * classes <= 2 * rows;
        let is_quantity = self.reason.is_none() && classes > 2 && !are_few;
        let whole = || format!("the target is {count} distinct whole numbers");
        let reason = self.reason.map_or_else(whole, String::from);
        if is_quantity || self.target_type == TargetType::Values {
            let class_flags = [("--class-weight", flags.class_weight.is_some())];
            refuse(&class_flags, format_args!("regression ({reason})"))?;
            return Ok((TargetType::Values, (Task::Regress, reason)));
        }
        let path = flags.labels.as_deref().unwrap_or(path);
        if let (1, Some(only)) = (classes, self.classes.keys().next()) {
            return Err(Failure::about(path, format!("every row has the one class {only:?}")));
        }
        if !self.is_counted || classes > MAX_SPARSE_CLASSES && 2 * classes > rows {
            let cause = format!("the target has {count} classes in {rows} rows; is it an id?");
            return Err(Failure::about(path, cause));
        }
        let mut target_type = if self.is_formatted { TargetType::Texts } else { self.target_type };
        let as_is = Header::new(&flags.as_is);
        if target_type == TargetType::Texts && flags.target.iter().any(|name| !as_is.contains(name))
        {
            let strays = stray_labels(self.classes);
            // Spellings that leave only one class were the classes.
            if let Some((stray, label)) =
                strays.first_key_value().filter(|_| classes - strays.len() > 1)
            {
                warn(format!(
                    "the target has stray spellings that are merged ({stray:?} is read as {label:?}); \
                     to keep them apart, {}",
                    REMEDIES.as_is
                ));
                target_type = TargetType::MergedTexts(strays);
            }
        }
        Ok((target_type, (Task::Classify, reason)))
    }
}

pub fn values(sheet: &Sheet, columns: &[usize]) -> Result<Array> {
    let columns = columns.iter().map(|&j| complete(sheet, j)).collect::<Result<Vec<_>>>()?;
    let by_row = (0..sheet.rows()).flat_map(|row| columns.iter().map(move |column| column[row]));
    Ok(Array::new(by_row.collect(), sheet.rows(), columns.len())?)
}

/// The parts' rows, one part after another.
pub fn stacked<'a>(parts: impl IntoIterator<Item = &'a Array>) -> Result<Array> {
    let (mut values, mut rows, mut columns) = (Vec::new(), 0, 0);
    for part in parts {
        values.extend(part.values());
        (rows, columns) = (rows + part.rows(), part.columns());
    }
    Ok(Array::new(values, rows, columns)?)
}

/// The same for targets. The classes of several parts are joined by name, in order of appearance.
pub fn joined(mut parts: Vec<Target>) -> Result<Target> {
    if parts.len() == 1 {
        return Ok(parts.remove(0));
    }
    if parts.iter().all(|part| part.values().is_some()) {
        return stacked(parts.iter().filter_map(Target::values)).map(Target::from);
    }
    let (mut names, mut known, mut indices) = (Vec::new(), BTreeMap::new(), Vec::new());
    for labels in parts.iter().filter_map(Target::labels) {
        let position = |name| {
            *known.entry(name).or_insert_with_key(|name: &String| {
                names.push(name.clone());
                names.len() - 1
            })
        };
        let positions = Vec::from_iter(labels.classes().names().into_iter().map(position));
        indices.extend(labels.indices().iter().map(|&class| positions[class]));
    }
    Ok(Labels::new(Classes::Texts(names), indices)?.into())
}

/// A column of numbers that may have no missing values.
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

/// The labels with each class given a new name. Classes that get the same name are merged.
pub fn renamed(labels: &Labels, names: &[impl AsRef<str>]) -> Result<Labels> {
    let merged = Labels::from_texts(names);
    let indices = labels.indices().iter().map(|&class| merged.indices()[class]).collect();
    Ok(Labels::new(merged.classes().clone(), indices)?)
}

/// Removes a table's rows that have a missing value in a target, as nothing can be learned or scored there.
pub fn drop_unlabeled(sheet: &mut Sheet, columns: &[usize], warn: Warn<'_>) -> Result<Numbering> {
    let mut unlabeled = Unlabeled::default();
    let kept = unlabeled.remove(sheet, columns)?;
    unlabeled.report(warn).map(|()| Numbering::of(&kept))
}

/// The rows that have been removed from a table's batches because their target is missing.
#[derive(Default)]
pub struct Unlabeled {
    /// For each target that has missing values, a message about the first, and their number.
    missing: BTreeMap<usize, (String, usize)>,
    any_left: bool,
}

impl Unlabeled {
    /// Returns whether each row was kept.
    pub fn remove(&mut self, sheet: &mut Sheet, columns: &[usize]) -> Result<Vec<bool>> {
        let mut kept = vec![true; sheet.rows()];
        for (target, &column) in columns.iter().enumerate() {
            sheet.check(column)?;
            let keep: Vec<bool> = match sheet.contents(column) {
                Ok(Contents::Numbers(all) | Contents::Formatted(all)) => {
                    all.iter().map(|value| !value.is_nan()).collect()
                }
                _ => sheet.texts(column).map(|text| text.is_some()).collect(),
            };
            let Some(first) = keep.iter().position(|keep| !keep) else { continue };
            let message = || (sheet.error(first, column, "the target is missing").to_string(), 0);
            self.missing.entry(target).or_insert_with(message).1 +=
                keep.iter().filter(|k| !**k).count();
            sheet.retain(&keep);
            kept.iter_mut().filter(|kept| **kept).zip(keep).for_each(|(kept, keep)| *kept = keep);
        }
        self.any_left |= sheet.rows() > 0;
        Ok(kept)
    }

    /// Warns of them, and refuses a table that has no others.
    pub fn report(mut self, warn: Warn<'_>) -> Result<()> {
        let last = if self.any_left { None } else { self.missing.pop_last() };
        for (message, count) in self.missing.into_values() {
            warn(format!("{message}; such rows are left out ({count} in all)"));
        }
        last.map_or(Ok(()), |(_, (message, _))| Err(Failure::Other(message + ", as in every row")))
    }
}
