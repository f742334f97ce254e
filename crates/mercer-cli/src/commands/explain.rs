//! `mercer explain`

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use mercer::internal::{ContextExt, MatrixExt, ModelExt, ModelKind};
use mercer::{ExplainOptions, Header, Matrix, Model, ShapleyOptions};

use crate::failure::{About, Failure, Result, refuse};
use crate::flags::{ReadingFlags, ResourceFlags};
use crate::input::Batches;
use crate::output::{ExplanationTable, FeatureTable, ModelNames, print, warn, with_progress};

#[derive(Debug, Args)]
pub struct Explain {
    /// A saved model
    model: PathBuf,

    /// The data file that holds the row to explain. It does not need a target column
    data: PathBuf,

    /// The row of DATA to explain, counted from 1. A header is not counted
    #[arg(long, value_name = "N", value_parser = counted_from_one)]
    row: usize,

    /// List the contributions of the row's columns, instead of those of the training rows
    #[arg(long, conflicts_with = "by")]
    features: bool,

    /// With --features: a data file to compare the row with, of which up to 100 rows are used [default: 50 of the training rows that the model keeps]
    #[arg(long, value_name = "FILE", requires = "features")]
    background: Option<PathBuf>,

    /// How many training rows or columns to list
    #[arg(long, value_name = "N|all", default_value = "10", value_parser = count_or_all)]
    top: usize,

    /// How to rank the training rows
    #[arg(long, value_name = "WHAT", default_value = "contribution")]
    by: Order,

    /// The class whose score to explain. For an SVM, give two classes [default: the predicted class]
    #[arg(long, value_name = "CLASS", num_args = 1..=2, allow_negative_numbers = true)]
    class: Vec<String>,

    /// The target or component to explain, counted from 1, if the model has several [default: 1]
    #[arg(long, value_name = "N", value_parser = counted_from_one)]
    output: Option<usize>,

    /// Print the explanation as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    reading: ReadingFlags,
    #[command(flatten)]
    resources: ResourceFlags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Order {
    /// List first the rows that contribute most to the prediction
    Contribution,
    /// List first the rows that are most similar to this one
    Similarity,
}

impl Explain {
    pub fn run(self) -> Result<()> {
        let model = Model::load(&self.model)?;
        let names = ModelNames::of(&model);
        if self.features {
            return self.explain_features(&model, &names);
        }
        let options = ExplainOptions::top(self.top).nearest(self.by == Order::Similarity);
        let options = self.score(&model, &names)?.map_or(options, |score| options.score(score));
        let context = self.resources.context()?;
        let query = self.query(&model, context.memory_bytes())?;
        let explanations =
            with_progress(&context, |context| model.explain(&query, options, context))
                .about(&self.data)?;
        print(&ExplanationTable::new(&names, self.row, &explanations[0]), self.json)
    }

    fn explain_features(&self, model: &Model, names: &ModelNames) -> Result<()> {
        let (asked, context) = (self.score(model, names)?, self.resources.context()?);
        let query = self.query(model, context.memory_bytes())?;
        let mut options = ShapleyOptions::new();
        if let Some(path) = &self.background {
            options = options.background(self.background(path, model, context.memory_bytes())?);
        }
        let all =
            with_progress(&context, |context| model.explain_features(&query, &options, context));
        let why = &all.about(&self.data)?[0];
        let predicted = model.predict(&query, &context)?.labels().map(|labels| labels.indices()[0]);
        let output = asked.or(predicted).filter(|_| why.values.len() > 1).unwrap_or(0);
        let table =
            FeatureTable::new(model, (self.row, &query), (why, predicted), (output, self.top));
        print(&table, self.json)
    }

    /// Evenly spaced rows of a file.
    fn background(&self, path: &Path, model: &Model, memory_limit: u64) -> Result<Matrix<'static>> {
        const MOST: usize = 100;
        let mut batches =
            Batches::open(path, model, &[], self.reading.options(), memory_limit)?.whole();
        let queries =
            batches.read(&mut warn)?.ok_or_else(|| Failure::about(path, "it has no rows"))?;
        let rows = batches.encode(queries, &mut warn)?;
        batches.finish(&mut warn);
        let count = rows.rows().min(MOST);
        Ok(rows.select(&Vec::from_iter((0..count).map(|at| at * rows.rows() / count))))
    }

    /// Reads the file as far as the requested row, and encodes only the batch that holds it.
    fn query(&self, model: &Model, memory_limit: u64) -> Result<Matrix<'static>> {
        let options = self.reading.options();
        let (mut batches, mut rows_read) =
            (Batches::open(&self.data, model, &[], options, memory_limit)?, 0);
        while let Some(queries) = batches.read(&mut warn)? {
            if self.row <= rows_read + queries.rows() {
                let rows = batches.encode(queries, &mut warn)?;
                batches.finish(&mut warn);
                return Ok(rows.select(&[self.row - 1 - rows_read]));
            }
            rows_read += queries.rows();
        }
        Err(Failure::about(
            &self.data,
            format!("there is no row {}, because the last row is {rows_read}", self.row),
        ))
    }

    /// The column of the model's scores that the flags ask for.
    fn score(&self, model: &Model, names: &ModelNames) -> Result<Option<usize>> {
        let Some(classes) = model.classes() else {
            refuse(&[("--class", !self.class.is_empty())], "a model with no classes")?;
            let outputs = names.outputs;
            if self.output > Some(outputs) {
                return Err(Failure::Usage(format!(
                    "--output must be at most {outputs}, the number of the model's outputs"
                )));
            }
            return Ok(self.output.map(|output| output - 1));
        };
        refuse(&[("--output", self.output.is_some())], "a classifier; give --class")?;
        let (class_names, count) = (Header::new(classes.names()), classes.count());
        let position = |name: &String| {
            let unknown = |_| Failure::Usage(format!("the model has no class {name:?}"));
            class_names.position(name).map_err(unknown)
        };
        let asked = self.class.iter().map(position).collect::<Result<Vec<_>>>()?;
        let wrong = |advice: &str| Err(Failure::Usage(format!("--class needs {advice}")));
        let has_pairs = match model.model_kind() {
            _ if asked.is_empty() => return Ok(None),
            _ if self.features => false,
            ModelKind::Neighbors => false,
            // Two classes share one score.
            _ if count == 2 => return Ok(Some(0)),
            ModelKind::Svm | ModelKind::OneClass => true,
            ModelKind::Ridge
            | ModelKind::Logistic
            | ModelKind::Pca
            | ModelKind::Nystroem
            | ModelKind::Fourier
            | ModelKind::Convolution
            | ModelKind::Density
            | ModelKind::Process => false,
        };
        match (&asked[..], has_pairs) {
            (&[i, j], true) if i != j => Ok(Some(names.pair_index(i, j))),
            (_, true) => {
                wrong("two different classes, because an SVM has a score for each pair of classes")
            }
            (&[class], false) => Ok(Some(class)),
            (_, false) => wrong("one class, because this model has a score for each class"),
        }
    }
}

fn counted_from_one(text: &str) -> Result<usize, &'static str> {
    text.parse()
        .ok()
        .filter(|&number| number > 0)
        .ok_or("it must be a whole number, counted from 1")
}

fn count_or_all(text: &str) -> Result<usize, &'static str> {
    if text == "all" {
        return Ok(usize::MAX);
    }
    text.parse().map_err(|_| "it must be a whole number, or all")
}
