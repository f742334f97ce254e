//! The true targets of a file's rows, gathered batch by batch.

use std::path::Path;

use mercer::internal::{ModelExt, ModelKind, match_labels};
use mercer::{Classes, Model, Target};
use mercer_io::{Data, Options, Sheet};

use super::target::{self, Unlabeled};
use super::{Numbering, Queries, Warn, positions, read_labels};
use crate::failure::{About, Failure, Result, refuse};

pub struct TrueTargets<'a> {
    model: &'a Model,
    /// The targets are in this file, or in the columns of these names, or else in those of training.
    file: Option<&'a Path>,
    names: &'a [String],
    requirement: Requirement,
    parts: Vec<Target>,
    unlabeled: Unlabeled,
    numbering: Numbering,
    rows: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Requirement {
    Always,
    /// A file's own labels count for a one-class model only if they mark inliers and outliers.
    IfSigns,
    Never,
}

impl<'a> TrueTargets<'a> {
    pub fn new(model: &'a Model, file: Option<&'a Path>, names: &'a [String]) -> Result<Self> {
        // It is read last, but a wrong name should not have to wait.
        file.map_or(Ok(()), |file| file.metadata().map(drop).about(file))?;
        let requirement = match model.model_kind() {
            ModelKind::Pca
            | ModelKind::Nystroem
            | ModelKind::Fourier
            | ModelKind::Convolution
            | ModelKind::Density => Requirement::Never,
            ModelKind::OneClass if file.is_none() && names.is_empty() => Requirement::IfSigns,
            ModelKind::Ridge
            | ModelKind::Logistic
            | ModelKind::Svm
            | ModelKind::OneClass
            | ModelKind::Neighbors
            | ModelKind::Process => Requirement::Always,
        };
        let (parts, unlabeled, numbering) = Default::default();
        Ok(Self { model, file, names, requirement, parts, unlabeled, numbering, rows: 0 })
    }

    /// Takes a batch's targets, and removes a table's rows that have none.
    pub fn add(&mut self, queries: &mut Queries) -> Result<()> {
        if self.requirement != Requirement::Never && self.file.is_none() {
            match (self.requirement, self.own(queries)) {
                (Requirement::IfSigns, Ok(part)) if is_signs(&part) => self.parts.push(part),
                (Requirement::IfSigns, _) => self.requirement = Requirement::Never,
                (_, part) => self.parts.push(part?),
            }
        }
        self.rows += queries.rows();
        Ok(())
    }

    /// All the targets, if the model has any use for them, and where their rows were in the file.
    pub fn finish(self, options: &Options, warn: Warn<'_>) -> Result<(Option<Target>, Numbering)> {
        self.unlabeled.report(warn)?;
        let truth = match (self.requirement, self.file) {
            (Requirement::Never, _) => None,
            (_, None) => Some(target::joined(self.parts)?),
            (_, Some(file)) => {
                let (labels, columns) = read_labels(file, self.rows, options, warn)?;
                Some(read(self.model, &labels, &columns)?)
            }
        };
        Ok((truth, self.numbering))
    }

    fn own(&mut self, queries: &mut Queries) -> Result<Target> {
        let (path, origin, names) = (queries.path, &queries.origin, self.names);
        let ask = |what| Err(Failure::Usage(format!("{} needs {what}", path.display())));
        if !matches!(queries.data, Data::Sheet(_)) {
            refuse(&[("--target", !names.is_empty())], queries.not_a_table())?;
        }
        let sheet = match &mut queries.data {
            Data::Dense { .. } => return ask("its labels; give --labels FILE"),
            Data::Sparse { labels, .. } => return read(self.model, labels, &[0]),
            Data::Sheet(sheet) => sheet,
        };
        let columns = if !names.is_empty() {
            positions(sheet.header(), names, path)?
        } else if !origin.targets.is_empty() {
            positions(&origin.header(sheet).about(path)?, &origin.targets, path)?
        } else {
            return ask("--target COLUMN or --labels FILE, as the model does not name its target");
        };
        queries.reserved.extend(&columns);
        if self.requirement == Requirement::Always {
            self.numbering.extend(self.rows, &self.unlabeled.remove(sheet, &columns)?);
        }
        read(self.model, sheet, &columns)
    }
}

/// Reads targets of the kind that the model predicts.
fn read(model: &Model, sheet: &Sheet, columns: &[usize]) -> Result<Target> {
    Ok(match (model.classes(), columns) {
        (None, _) => target::values(sheet, columns)?.into(),
        (Some(Classes::Texts(classes)), &[column]) => {
            // The file may spell a class differently, as Parquet's true differs from CSV's True.
            let labels = target::text_labels(sheet, column)?;
            target::renamed(&labels, &match_labels(classes, &labels.classes().names()))?.into()
        }
        (Some(_), &[column]) => target::number_labels(sheet, column)?.into(),
        (Some(_), _) => {
            let count = columns.len();
            return Err(Failure::Other(format!("a classifier has one target, not {count}")));
        }
    })
}

fn is_signs(truth: &Target) -> bool {
    let is_sign = |name: &String| name == "1" || name == "-1";
    truth.labels().is_some_and(|labels| labels.classes().names().iter().all(is_sign))
}
