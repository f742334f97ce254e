//! What each column of the training data is for.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

#[derive(Debug, Default, Args)]
#[command(next_help_heading = "Data")]
pub struct ColumnFlags {
    /// The column to predict, or several numeric columns. Without a header, columns are named 1, 2, …
    #[arg(long, value_name = "COLUMN", num_args = 1..)]
    pub target: Vec<String>,

    /// A file with the labels or targets, one row for each row of DATA
    #[arg(long, value_name = "FILE", conflicts_with = "target")]
    pub labels: Option<PathBuf>,

    /// Whether to classify or regress [default: classify if the target is text or has few
    /// distinct whole numbers]
    #[arg(long)]
    pub task: Option<Task>,

    /// Columns to leave out
    #[arg(long, value_name = "COLUMN", num_args = 1..)]
    pub ignore: Vec<String>,

    /// Columns to read as categories, even if they hold numbers or dates
    #[arg(long, value_name = "COLUMN", num_args = 1..)]
    pub categorical: Vec<String>,

    /// Columns to use as they are: a row counter is kept, and no spellings of a category are merged
    #[arg(long, value_name = "COLUMN", num_args = 1..)]
    pub as_is: Vec<String>,

    /// A column of row weights. A weight of 2 equals two copies of the row
    #[arg(long, value_name = "COLUMN")]
    pub weights: Option<String>,

    /// A column of groups, such as patient ids. The rows of a group always stay in the same fold
    #[arg(long, value_name = "COLUMN")]
    pub group: Option<String>,

    /// A column of dates or numbers that orders the rows. Tuning, the held-out score and the
    /// intervals then use only earlier rows to predict later ones
    #[arg(long, value_name = "COLUMN", conflicts_with = "group")]
    pub time: Option<String>,

    /// Reweight the classes
    #[arg(long, value_name = "HOW")]
    pub class_weight: Option<ClassWeight>,

    /// How to scale the features
    #[arg(long, value_name = "HOW", default_value = "auto")]
    pub scale: ScaleName,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Task {
    Classify,
    Regress,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum ClassWeight {
    /// Give every class the same total weight
    Balanced,
}

#[derive(Clone, Copy, Debug, Default, ValueEnum)]
pub enum ScaleName {
    /// Standardize a table, divide IDX bytes by 255, and leave other files alone
    #[default]
    Auto,
    /// Use the values as they are
    None,
    /// Give each column mean 0 and variance 1
    Standard,
    /// Replace values by their ranks, which limits the effect of outliers and long tails
    Quantile,
}
