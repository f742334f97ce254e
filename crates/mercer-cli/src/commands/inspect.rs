//! `mercer inspect`

use std::path::PathBuf;

use clap::Args;
use mercer::Model;

use crate::failure::Result;
use crate::output::{Summary, print, warn};

#[derive(Debug, Args)]
pub struct Inspect {
    /// A saved model
    model: PathBuf,

    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
}

impl Inspect {
    pub fn run(self) -> Result<()> {
        let model = Model::load(&self.model)?;
        model.report().warnings.iter().cloned().for_each(warn);
        print(&Summary::new(&model), self.json)
    }
}
