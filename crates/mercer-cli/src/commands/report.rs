//! `mercer report`

use std::path::{Path, PathBuf};

use askama::Template;
use clap::Args;
use mercer::{ImageShape, Model};

use super::evaluate::Evaluate;
use crate::failure::{About, Failure, Result};
use crate::flags::parse_image_shape;
use crate::output::{check_writable, print, warn, with_progress, write_to};
use crate::report::{Page, Picture};

#[derive(Debug, Args)]
pub struct Report {
    /// Where to write the HTML report
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// Show each row as an image of this size, such as 8x8, or 32x32x3 for color [default: the shape of the model's images]
    #[arg(long, value_name = "HxW", value_parser = parse_image_shape)]
    image: Option<ImageShape>,

    /// The random seed for permutation feature importance
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,

    #[command(flatten)]
    evaluate: Evaluate,
}

impl Report {
    pub fn run(self) -> Result<()> {
        let Evaluate { model: path, data, labels, json, resources, .. } = &self.evaluate;
        check_writable(&self.output, [path, data].into_iter().chain(labels).map(AsRef::as_ref))?;
        let model = Model::load(path)?;
        if let Some(wanted) =
            self.image.map(ImageShape::features).filter(|&n| n != model.features())
        {
            let has = model.features();
            return Err(Failure::Usage(format!(
                "--image needs {wanted} features, but the model has {has}"
            )));
        }
        let mut warnings = model.report().warnings.clone();
        // The page shows the worst rows and shuffles a sample, so it needs all the rows in memory.
        let batches = self.evaluate.open(&model)?.whole();
        let evaluation = self.evaluate.evaluate(&model, batches, &mut |warning| {
            warnings.push(warning.clone());
            warn(warning);
        })?;

        let name = |path: &Path| path.file_name().unwrap_or_default().display().to_string();
        let title = format!("{} on {}", name(path), name(data));
        let image = self.image.map(Picture).or_else(|| Picture::of(&model));
        let page = with_progress(&resources.context()?, |context| {
            Page::new(title, warnings, &evaluation, image, self.seed, context)
        })
        .about(data)?;
        write_to(Some(&self.output), |out| page.write_into(out))?;
        print(&evaluation.scores, *json)
    }
}
