//! The rows with the worst predictions, each shown beside its nearest training rows.

use mercer::internal::{MatrixExt, ModelExt};
use mercer::{Context, ExplainOptions, Explanation, Matrix, Target};

use super::{Evaluation, Picture, percent};
use crate::failure::Result;
use crate::output::{Column, ExplanationTable, matrix_entry, significant};

const MAX_EXAMPLES: usize = 10;
const NEIGHBORS: usize = 5;
/// A wider table shows only some of its columns.
const MAX_COLUMNS: usize = 24;

/// A row that may be shown. Those with the highest severity are.
pub struct Candidate {
    pub row: usize,
    pub severity: f64,
    /// The column of the model's scores to explain, if it is not the default.
    pub score: Option<usize>,
}

pub struct Examples {
    pub heading: &'static str,
    pub caption: String,
    pub rows: Vec<Example>,
}

pub struct Example {
    pub row: usize,
    /// Named values, such as the true target and the prediction.
    pub facts: Vec<(String, String)>,
    /// For images, the row's image and then its neighbors' images, each with its caption's lines.
    pub pictures: Vec<(String, Vec<String>)>,
    /// For other data, the column names followed by the rows.
    pub table: Vec<Vec<String>>,
    /// Whether the table's first row is the predicted row itself, rather than a neighbor.
    pub starts_with_query: bool,
}

impl Examples {
    /// `ranking` lists the first feature of each column, in descending order of importance.
    pub fn new(
        evaluation: &Evaluation,
        mut candidates: Vec<Candidate>,
        image: Option<Picture>,
        ranking: &[usize],
        context: &Context,
    ) -> Result<Self> {
        let (model, count) = (evaluation.model, candidates.len());
        candidates.sort_by(|a, b| b.severity.total_cmp(&a.severity));
        candidates.truncate(MAX_EXAMPLES);
        let example = |candidate: &Candidate| {
            let (query, options) =
                (evaluation.rows.select(&[candidate.row]), ExplainOptions::top(NEIGHBORS));
            let options =
                candidate.score.map_or(options, |score| options.score(score)).nearest(true);
            let explanation = model.explain(&query, options, context)?.swap_remove(0);
            Ok(Example::new(evaluation, candidate.row, &explanation, image, ranking))
        };
        let which = match &evaluation.truth {
            Some(Target::Labels(_)) => {
                format!(
                    "These are the mistakes, out of {count}, that the model was most confident about"
                )
            }
            Some(_) => "These rows have the largest errors".into(),
            None => "These rows have the lowest scores".into(),
        };
        let stored_rows = model.expansion().map(|f| f.support().len());
        let beside = match stored_rows {
            Some(0) => "the features that contributed most",
            Some(_) if model.steps().is_some() => "the nearest support vectors",
            Some(stored_rows) if stored_rows < model.training_rows() => {
                "the nearest of the training rows that the model stores"
            }
            _ => "the nearest training rows",
        };
        Ok(Self {
            heading: if evaluation.truth.is_some() {
                "Worst mistakes"
            } else {
                "Most unusual rows"
            },
            caption: match count {
                0 => "There are none.".into(),
                _ => format!("{which}. Each is shown with {beside}. Rows are counted from 1."),
            },
            rows: candidates.iter().map(example).collect::<Result<_>>()?,
        })
    }
}

impl Example {
    fn new(
        evaluation: &Evaluation,
        row: usize,
        explanation: &Explanation,
        image: Option<Picture>,
        ranking: &[usize],
    ) -> Self {
        let number = evaluation.numbering.number(row);
        let printed = ExplanationTable::new(&evaluation.names, number, explanation);
        let actual = evaluation.truth.as_ref().map(|truth| match truth {
            Target::Labels(labels) => labels.classes().names().swap_remove(labels.indices()[row]),
            _ => truth
                .values()
                .map(|values| significant(values[row][explanation.score], 6))
                .unwrap_or_default(),
        });
        let predicted = explanation.predicted.map(|class| evaluation.names.classes[class].clone());
        let probability = evaluation.log_probabilities.as_ref().zip(explanation.predicted);
        let subject = (evaluation.names.outputs > 1 && predicted.is_none())
            .then(|| evaluation.names.target(explanation.score));
        let facts = [
            ("target".into(), subject),
            ("true".into(), actual.clone()),
            ("predicted".into(), predicted.or_else(|| Some(significant(explanation.value, 6)))),
            (
                "probability".into(),
                probability.map(|(log_probabilities, class)| {
                    percent(log_probabilities[row][class].exp(), 1)
                }),
            ),
            (
                format!("score {}", printed.compared_classes().unwrap_or_default()),
                (explanation.predicted.is_some() && explanation.shares.is_empty())
                    .then(|| significant(explanation.value, 3)),
            ),
        ];
        let facts = facts.into_iter().filter_map(|(name, fact)| Some((name, fact?))).collect();

        let mut table = printed.table(3);
        let neighbors = evaluation
            .model
            .recall(&explanation.rows)
            .ok()
            .filter(|neighbors| neighbors.rows() > 0);
        let (mut pictures, mut starts_with_query) = (Vec::new(), false);
        if let Some(shape) = image {
            let caption = ["this row".into()].into_iter().chain(actual).collect();
            pictures.push((shape.draw(&evaluation.rows, row), caption));
            if let Some(neighbors) = &neighbors {
                let headings = table.remove(0);
                for (at, line) in table.drain(..).enumerate() {
                    let named =
                        headings.iter().zip(line).filter_map(|(name, cell)| match name.as_str() {
                            "label" | "target" => Some(cell),
                            "share" | "contribution" => None,
                            _ => Some(format!("{name} {cell}")),
                        });
                    pictures.push((shape.draw(neighbors, at), named.collect()));
                }
            }
        } else if let Some(neighbors) = &neighbors {
            let query_cell = |name: &String| match name.as_str() {
                "row" => "this row".into(),
                "label" | "target" => actual.clone().unwrap_or_default(),
                _ => String::new(),
            };
            table.insert(1, table[0].iter().map(query_cell).collect());
            for column in columns(evaluation, row, ranking) {
                let cells = |rows: &Matrix, row: usize| column.cell(rows, row);
                let leading = [column.name.clone(), cells(&evaluation.rows, row)];
                let all =
                    leading.into_iter().chain((0..neighbors.rows()).map(|at| cells(neighbors, at)));
                table.iter_mut().zip(all).for_each(|(line, cell)| line.push(cell));
            }
            starts_with_query = true;
        }
        Self { row: number, facts, pictures, table, starts_with_query }
    }
}

/// The columns to show. A wide table shows only its most important columns, and a wide matrix only
/// the row's first nonzero features.
fn columns<'a>(evaluation: &Evaluation<'a>, row: usize, ranking: &[usize]) -> Vec<Column<'a>> {
    let (names, rows) = (&evaluation.names, &evaluation.rows);
    let features: Vec<usize> = match (names.columns.len(), rows.pattern()) {
        (1..=MAX_COLUMNS, _) => return names.columns.clone(),
        (1.., _) => ranking.to_vec(),
        _ if rows.columns() <= MAX_COLUMNS => (0..rows.columns()).collect(),
        (_, Some((offsets, indices))) => {
            indices[offsets[row]..offsets[row + 1]].iter().map(|&j| j as usize).collect()
        }
        (_, None) => (0..rows.columns()).filter(|&j| matrix_entry(rows, row, j) != 0.0).collect(),
    };
    features.into_iter().take(MAX_COLUMNS).map(|feature| names.column(feature)).collect()
}
