//! `mercer check-kernel`

use std::path::PathBuf;

use clap::Args;
use mercer::MercerCheck;
use mercer::internal::ContextExt;

use crate::failure::{About, Failure, Result};
use crate::flags::{ColumnFlags, Goal, KernelFlags, ReadingFlags, ResourceFlags, ScaleName};
use crate::input::{Request, Training};
use crate::output::{KernelCheckSummary, print, warn, with_progress};

#[derive(Debug, Args)]
#[command(allow_negative_numbers = true)]
pub struct CheckKernel {
    /// The data file to test on. With --kernel precomputed, it holds the kernel matrix itself
    data: PathBuf,

    /// Columns to leave out
    #[arg(long, visible_alias = "target", value_name = "COLUMN", num_args = 1..)]
    ignore: Vec<String>,

    /// Columns to read as categories, even if they hold numbers
    #[arg(long, value_name = "COLUMN", num_args = 1..)]
    categorical: Vec<String>,

    /// How to scale the features
    #[arg(long, value_name = "HOW", default_value = "auto")]
    scale: ScaleName,

    /// Print the result as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    kernel: KernelFlags,
    #[command(flatten)]
    reading: ReadingFlags,
    #[command(flatten)]
    resources: ResourceFlags,
}

impl CheckKernel {
    pub fn run(self) -> Result<()> {
        let Self { data, ignore, categorical, scale, .. } = self;
        let kernel = self.kernel.kernel()?;
        let columns = ColumnFlags { ignore, categorical, scale, ..ColumnFlags::default() };
        let (options, context) = (self.reading.options(), self.resources.context()?);
        let Training { dataset, .. } =
            Request::new(&data, &columns, Goal::Describe, &self.kernel, options)
                .read(context.memory_bytes(), &mut warn)?;
        let check = with_progress(&context, |context| {
            MercerCheck::of_kernel(&kernel, dataset.rows(), context)
        })
        .about(&data)?;

        let printed = print(&KernelCheckSummary(&check), self.json);
        let cause = match check {
            MercerCheck { passed: true, .. } => return printed,
            MercerCheck { symmetric: false, .. } => "is not symmetric",
            _ => "has a negative eigenvalue",
        };
        Err(Failure::Other(format!(
            "the kernel fails Mercer's condition, because its matrix {cause}"
        )))
    }
}
