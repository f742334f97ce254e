//! The rows that a model did worst on, each beside its nearest training rows.

use mercer::internal::{MatrixExt, ModelExt};
use mercer::{Context, ExplainOptions, Explanation, Matrix, Target};

use super::{Shape, Trial, percent};
use crate::failure::Result;
use crate::output::{Account, Column, entry, significant};

const MAX_CASES: usize = 10;
const NEIGHBORS: usize = 5;
/// A wider table shows only some of its columns.
const MAX_COLUMNS: usize = 24;

/// A row that may be shown.
pub struct Pick {
    pub row: usize,
    pub badness: f64,
    /// The score to explain, if not the usual one.
    pub score: Option<usize>,
}

pub struct Cases {
    pub heading: &'static str,
    pub caption: String,
    pub each: Vec<Case>,
}

pub struct Case {
    pub row: usize,
    /// Such as the true answer and the prediction, each with its name.
    pub facts: Vec<(String, String)>,
    /// For pictures, the row's own and then its neighbors', each with the lines of a caption.
    pub pictures: Vec<(String, Vec<String>)>,
    /// Otherwise the names of the columns, and then the lines.
    pub table: Vec<Vec<String>>,
    /// Whether the table's first line is the row itself.
    pub compares: bool,
}

impl Cases {
    /// `ranking` has the first feature of each column, from the most important down.
    pub fn new(
        trial: &Trial,
        mut picks: Vec<Pick>,
        image: Option<Shape>,
        ranking: &[usize],
        context: &Context,
    ) -> Result<Self> {
        let (model, count) = (trial.model, picks.len());
        picks.sort_by(|a, b| b.badness.total_cmp(&a.badness));
        picks.truncate(MAX_CASES);
        let case = |pick: &Pick| {
            let (query, options) = (trial.rows.select(&[pick.row]), ExplainOptions::top(NEIGHBORS));
            let options = pick.score.map_or(options, |score| options.score(score)).nearest(true);
            let why = model.explain(&query, options, context)?.swap_remove(0);
            Ok(Case::new(trial, pick.row, &why, image, ranking))
        };
        let which = match &trial.truth {
            Some(Target::Labels(_)) => {
                format!("Of {count} in all, those that the model was surest of")
            }
            Some(_) => "The largest errors".into(),
            None => "The lowest scores".into(),
        };
        let kept = model.expansion().map(|f| f.support().len());
        let beside = match kept {
            Some(0) => "the features that weighed most",
            Some(_) if model.steps().is_some() => "the nearest support vectors",
            Some(kept) if kept < model.training_rows() => "the nearest training rows that it keeps",
            _ => "the nearest training rows",
        };
        Ok(Self {
            heading: if trial.truth.is_some() { "Worst mistakes" } else { "Most unusual rows" },
            caption: match count {
                0 => "There are none.".into(),
                _ => format!("{which}, each with {beside}. Rows are counted from 1."),
            },
            each: picks.iter().map(case).collect::<Result<_>>()?,
        })
    }
}

impl Case {
    fn new(
        trial: &Trial,
        row: usize,
        why: &Explanation,
        image: Option<Shape>,
        ranking: &[usize],
    ) -> Self {
        let number = trial.numbering.number(row);
        let account = Account::new(&trial.legend, number, why);
        let actual = trial.truth.as_ref().map(|truth| match truth {
            Target::Labels(labels) => labels.classes().names().swap_remove(labels.indices()[row]),
            _ => truth
                .values()
                .map(|values| significant(values[row][why.score], 6))
                .unwrap_or_default(),
        });
        let guess = why.predicted.map(|class| trial.legend.classes[class].clone());
        let probability = trial.logs.as_ref().zip(why.predicted);
        let subject =
            (trial.legend.outputs > 1 && guess.is_none()).then(|| trial.legend.target(why.score));
        let facts = [
            ("target".into(), subject),
            ("true".into(), actual.clone()),
            ("predicted".into(), guess.or_else(|| Some(significant(why.value, 6)))),
            (
                "probability".into(),
                probability.map(|(logs, class)| percent(logs[row][class].exp(), 1)),
            ),
            (
                format!("score {}", account.sides().unwrap_or_default()),
                (why.predicted.is_some() && why.shares.is_empty())
                    .then(|| significant(why.value, 3)),
            ),
        ];
        let facts = facts.into_iter().filter_map(|(name, fact)| Some((name, fact?))).collect();

        let mut table = account.table(3);
        let near = trial.model.recall(&why.rows).ok().filter(|near| near.rows() > 0);
        let (mut pictures, mut compares) = (Vec::new(), false);
        if let Some(shape) = image {
            let caption = ["this row".into()].into_iter().chain(actual).collect();
            pictures.push((shape.draw(&trial.rows, row), caption));
            if let Some(near) = &near {
                let names = table.remove(0);
                for (at, line) in table.drain(..).enumerate() {
                    let named =
                        names.iter().zip(line).filter_map(|(name, cell)| match name.as_str() {
                            "label" | "target" => Some(cell),
                            "share" | "contribution" => None,
                            _ => Some(format!("{name} {cell}")),
                        });
                    pictures.push((shape.draw(near, at), named.collect()));
                }
            }
        } else if let Some(near) = &near {
            let own = |name: &String| match name.as_str() {
                "row" => "this row".into(),
                "label" | "target" => actual.clone().unwrap_or_default(),
                _ => String::new(),
            };
            table.insert(1, table[0].iter().map(own).collect());
            for column in columns(trial, row, ranking) {
                let cells = |rows: &Matrix, row: usize| column.cell(rows, row);
                let heads = [column.name.clone(), cells(&trial.rows, row)];
                let all = heads.into_iter().chain((0..near.rows()).map(|at| cells(near, at)));
                table.iter_mut().zip(all).for_each(|(line, cell)| line.push(cell));
            }
            compares = true;
        }
        Self { row: number, facts, pictures, table, compares }
    }
}

/// The columns to show: all, or a wide table's most important, or the first that a row of a wide
/// matrix uses.
fn columns<'a>(trial: &Trial<'a>, row: usize, ranking: &[usize]) -> Vec<Column<'a>> {
    let (legend, rows) = (&trial.legend, &trial.rows);
    let features: Vec<usize> = match (legend.columns.len(), rows.pattern()) {
        (1..=MAX_COLUMNS, _) => return legend.columns.clone(),
        (1.., _) => ranking.to_vec(),
        _ if rows.columns() <= MAX_COLUMNS => (0..rows.columns()).collect(),
        (_, Some((offsets, indices))) => {
            indices[offsets[row]..offsets[row + 1]].iter().map(|&j| j as usize).collect()
        }
        (_, None) => (0..rows.columns()).filter(|&j| entry(rows, row, j) != 0.0).collect(),
    };
    features.into_iter().take(MAX_COLUMNS).map(|feature| legend.column(feature)).collect()
}
