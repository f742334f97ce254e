//! `mercer export-onnx`

use std::path::PathBuf;

use clap::Args;
use mercer::{Context, Model};

use crate::failure::{About, Result};
use crate::output::{check_writable, write_to};

#[derive(Debug, Args)]
pub struct ExportOnnx {
    /// A saved model
    model: PathBuf,

    /// Where to write the ONNX file
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

impl ExportOnnx {
    pub fn run(self) -> Result<()> {
        check_writable(&self.output, [self.model.as_path()])?;
        let model = Model::load(&self.model)?;
        let bytes = model.to_onnx(&Context::new()).about(&self.model)?;
        write_to(Some(&self.output), |out| out.write_all(&bytes))
    }
}
