//! `mercer import-libsvm` and `mercer export-libsvm`

use std::path::PathBuf;

use clap::Args;
use mercer::Model;
use mercer::internal::PreparationExt;

use crate::failure::{About, Result};
use crate::input::Origin;
use crate::output::{Summary, check_writable, print, warn, write_to};

#[derive(Debug, Args)]
pub struct Import {
    /// A model file written by LIBSVM's svm-train
    file: PathBuf,

    /// Where to save the model
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,

    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Debug, Args)]
pub struct Export {
    /// A saved model that was trained with --model svm or --model one-class
    model: PathBuf,

    /// Where to write the LIBSVM model [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Import {
    pub fn run(self) -> Result<()> {
        check_writable(&self.output, [self.file.as_path()])?;
        let model = Model::from_libsvm(&mercer_io::read_text(&self.file)?).about(&self.file)?;
        let bytes = model.to_bytes()?;
        write_to(Some(&self.output), |out| out.write_all(&bytes))?;
        model.report().warnings.iter().cloned().for_each(warn);
        print(&Summary::new(&model), self.json)
    }
}

impl Export {
    pub fn run(self) -> Result<()> {
        if let Some(output) = &self.output {
            check_writable(output, [self.model.as_path()])?;
        }
        let model = Model::load(&self.model)?;
        let text = model.to_libsvm().about(&self.model)?;
        if model.has_probabilities() {
            warn(
                "the probabilities are left out, because LIBSVM calibrates them differently".into(),
            );
        }
        if Origin::of(&model).zero_based.is_none() {
            warn(feature_index_advice(&model));
        }
        write_to(self.output.as_deref(), |out| out.write_all(text.as_bytes()))
    }
}

/// Tells the user how to number the features for svm-predict, if the training file was not LIBSVM text.
fn feature_index_advice(model: &Model) -> String {
    let Some((preparation, names)) = model.preparation().and_then(|own| Some((own, own.names()?)))
    else {
        return "files for svm-predict must number the model's features from 1".into();
    };
    let features = names.iter().enumerate().flat_map(|(column, name)| {
        preparation.feature_labels(column).into_iter().map(move |label| format!("{name}{label}"))
    });
    let pairs: Vec<_> = features.zip(1..).map(|(name, index)| format!("{index}:{name}")).collect();
    format!(
        "svm-predict does not impute missing values, and its data files must number the columns \
         as follows: {}",
        pairs.join(" ")
    )
}
