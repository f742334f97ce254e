//! Maps a model's features, classes and training rows to their names in the user's files.

use std::ops::Range;

use mercer::internal::{ModelExt, PreparationExt};
use mercer::{Matrix, Model, Preparation};

use crate::input::{Numbering, Origin};

pub struct ModelNames<'a> {
    pub classes: Vec<String>,
    /// The number of outputs of a regressor or a transformer.
    pub outputs: usize,
    /// The columns that the features come from. It is empty if training had an unnamed matrix.
    pub columns: Vec<Column<'a>>,
    pub training: Numbering,
    targets: Vec<String>,
    /// The number that the user's files give to the first feature.
    first: usize,
}

/// One column of the user's data.
#[derive(Clone)]
pub struct Column<'a> {
    pub name: String,
    /// Its position among the columns that the model was given.
    pub position: usize,
    pub features: Range<usize>,
    /// What encoded it, if it is a column of a table.
    preparation: Option<&'a Preparation>,
}

impl<'a> ModelNames<'a> {
    pub fn of(model: &'a Model) -> Self {
        let (origin, mut columns) = (Origin::of(model), Vec::new());
        if let Some(preparation) = model.preparation().filter(|own| !own.kinds().is_empty()) {
            let spans = preparation.column_spans().into_iter().enumerate();
            for (at, features) in spans.filter(|(_, features)| !features.is_empty()) {
                let name = match preparation.names() {
                    Some(names) if !origin.headerless => names[at].clone(),
                    Some(names) => format!("column {}", names[at]),
                    None => format!("column {}", at + 1),
                };
                columns.push(Column {
                    name,
                    position: at,
                    features,
                    preparation: Some(preparation),
                });
            }
        }
        if columns.is_empty() && origin.features.len() == model.features() {
            let column =
                |(j, name)| Column { name, position: j, features: j..j + 1, preparation: None };
            columns.extend(origin.features.into_iter().enumerate().map(column));
        }
        let targets = || Some(model.stored_targets()?.values()?.columns());
        Self {
            classes: model.classes().map(|classes| classes.names()).unwrap_or_default(),
            outputs: model.expansion().map(|f| f.intercepts().len()).or_else(targets).unwrap_or(1),
            columns,
            training: origin.numbering,
            targets: if origin.headerless { Vec::new() } else { origin.targets },
            first: usize::from(origin.zero_based != Some(true)),
        }
    }

    /// The column that a feature comes from.
    pub fn column(&self, feature: usize) -> Column<'a> {
        let found = self.columns.iter().find(|column| column.features.contains(&feature));
        found.cloned().unwrap_or_else(|| self.feature_range(feature..feature + 1))
    }

    /// Treats adjacent features of a matrix as one column.
    pub fn feature_range(&self, features: Range<usize>) -> Column<'a> {
        let name = match (features.start + self.first, features.len()) {
            (only, 1) => format!("feature {only}"),
            (start, count) => format!("features {start}–{}", start + count - 1),
        };
        Column { name, position: features.start, features, preparation: None }
    }

    pub fn feature(&self, feature: usize) -> String {
        let Column { name, position, features, preparation } = self.column(feature);
        match preparation {
            Some(preparation) => {
                name + &preparation.feature_labels(position)[feature - features.start]
            }
            None => name,
        }
    }

    /// The column of a one-vs-one SVM's scores that compares two different classes.
    pub fn pair_index(&self, a: usize, b: usize) -> usize {
        let (i, j) = (a.min(b), a.max(b));
        i * (2 * self.classes.len() - i - 1) / 2 + j - i - 1
    }

    pub fn target(&self, output: usize) -> String {
        match self.targets.get(output) {
            Some(name) => name.clone(),
            None if self.outputs == 1 => "target".into(),
            None => format!("target {}", output + 1),
        }
    }
}

impl Column<'_> {
    /// Treats adjacent columns as one.
    pub fn joined(columns: &[Self]) -> Self {
        let [first, .., last] = columns else { return columns[0].clone() };
        let name = format!("{} to {}", first.name, last.name);
        Self {
            name,
            features: first.features.start..last.features.end,
            preparation: None,
            ..*first
        }
    }

    /// This column's value in one of `rows`, which must be encoded but not scaled.
    pub fn cell(&self, rows: &Matrix, row: usize) -> String {
        // Undoing a scaling leaves noise in the last digits, and float32 has only seven.
        let number = |value| significant(value, 6);
        let Some(preparation) = self.preparation else {
            return number(matrix_entry(rows, row, self.features.start));
        };
        let features = Vec::from_iter(self.features.clone().map(|at| matrix_entry(rows, row, at)));
        preparation.decode_cell(self.position, &features, number).unwrap_or_else(|| "–".into())
    }
}

pub fn matrix_entry(rows: &Matrix, row: usize, feature: usize) -> f64 {
    let place = match rows.pattern() {
        None => (feature < rows.columns()).then(|| row * rows.columns() + feature),
        Some((offsets, indices)) => {
            let found = &indices[offsets[row]..offsets[row + 1]];
            found.binary_search(&(feature as u32)).ok().map(|at| offsets[row] + at)
        }
    };
    let single = |at: usize| rows.values::<f32>().map(|values| f64::from(values[at]));
    place.and_then(|at| single(at).or_else(|| Some(rows.values::<f64>()?[at]))).unwrap_or(0.0)
}

/// Rounds to `digits` significant digits, but keeps all digits before the decimal point.
pub fn significant(value: f64, digits: usize) -> String {
    let rounded: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value) + 0.0;
    match rounded.abs() {
        size if size >= 1e15 || size < 1e-4 && size > 0.0 => format!("{rounded:e}"),
        size if size >= 10_f64.powi(digits as i32) => format!("{value:.0}"),
        _ => rounded.to_string(),
    }
}
