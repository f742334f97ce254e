//! The tensors of each part of a model.

use crate::context::Context;
use crate::data::Matrix;
use crate::engine::Budget;
use crate::error::Result;
use crate::kernel::Kernel;
use crate::model::fitted::{
    Expansion, FittedDensity, FittedNeighbors, FittedProcess, ProcessData, ProcessMean,
    ProcessSummary, Residuals, StoredTargets, Terms, Tuning,
};
use crate::model::params::{Density, Neighbors};
use crate::tensors::{Reader, Writer};

pub fn write_expansion<'a>(expansion: &'a Expansion, writer: &mut Writer<'a>) {
    let Terms { support, coefficients, intercepts, primal, class_sizes } = &expansion.terms;
    writer.numbers("support", support);
    writer.array("coefficients", coefficients);
    writer.vector("intercepts", intercepts);
    primal.iter().for_each(|weights| writer.array("primal", weights));
    if !class_sizes.is_empty() {
        writer.numbers("class_sizes", class_sizes);
    }
    write_targets(&expansion.targets, writer);
}

pub fn read_expansion(
    kernel: Kernel,
    float32_suffices: bool,
    reader: &Reader,
    rows: Matrix<'static>,
) -> Result<Expansion> {
    let terms = Terms {
        support: reader.numbers("support")?,
        coefficients: reader.array("coefficients")?,
        intercepts: reader.vector("intercepts")?,
        primal: optional(reader, "primal", Reader::array)?,
        class_sizes: optional(reader, "class_sizes", Reader::numbers)?.unwrap_or_default(),
    };
    let mut expansion = Expansion::new(kernel, float32_suffices, rows, terms)?;
    expansion.targets = read_targets(reader)?;
    Ok(expansion)
}

pub fn write_neighbors<'a>(neighbors: &'a FittedNeighbors, writer: &mut Writer<'a>) {
    writer.numbers("support", &neighbors.numbers);
    write_targets(&neighbors.targets, writer);
    neighbors.weights.iter().for_each(|weights| writer.vector("weights", weights));
}

pub fn read_neighbors(
    params: Neighbors,
    reader: &Reader,
    rows: Matrix<'static>,
) -> Result<FittedNeighbors> {
    FittedNeighbors::new(
        params,
        rows,
        reader.numbers("support")?,
        read_targets(reader)?,
        optional(reader, "weights", Reader::vector)?,
    )
}

pub fn read_density(
    params: Density,
    reader: &Reader,
    rows: Matrix<'static>,
) -> Result<FittedDensity> {
    let weights = optional(reader, "weights", Reader::vector)?;
    FittedDensity::new(params, rows, weights, Budget::new(&Context::new()))
}

pub fn write_process<'a>(process: &'a FittedProcess, writer: &mut Writer<'a>) {
    let ProcessData { rows: _, numbers, targets, weights, noise, offsets, scales } = &process.data;
    writer.numbers("numbers", numbers);
    writer.array("targets", targets);
    for (name, values) in [
        ("weights", weights),
        ("noise", noise),
        ("target_offsets", offsets),
        ("target_scales", scales),
    ] {
        writer.vector(name, values);
    }
    writer.numbers("support", &process.mean.support);
    writer.array("coefficients", process.expansion.coefficients());
    writer.array("trend", &process.mean.trend);
}

pub fn read_process(
    described: (Kernel, ProcessSummary),
    reader: &Reader,
    rows: Matrix<'static>,
) -> Result<FittedProcess> {
    let data = ProcessData {
        rows,
        numbers: reader.numbers("numbers")?,
        targets: reader.array("targets")?,
        weights: reader.vector("weights")?,
        noise: reader.vector("noise")?,
        offsets: reader.vector("target_offsets")?,
        scales: reader.vector("target_scales")?,
    };
    let mean = ProcessMean { support: reader.numbers("support")?, trend: reader.array("trend")? };
    FittedProcess::new(described, data, (mean, reader.array("coefficients")?), None)
}

pub fn write_tuning<'a>(tuning: &'a Tuning, writer: &mut Writer<'a>) {
    tuning.residuals.iter().for_each(|residuals| writer.array("residuals", &residuals.0));
    if !tuning.importances.is_empty() {
        writer.vector("importances", &tuning.importances);
    }
}

/// Adds the tensors to a record that was read from the description.
pub fn read_tuning(tuning: Tuning, reader: &Reader) -> Result<Tuning> {
    Ok(Tuning {
        residuals: optional(reader, "residuals", Reader::array)?.map(Residuals),
        importances: optional(reader, "importances", Reader::vector)?.unwrap_or_default(),
        ..tuning
    })
}

fn write_targets<'a>(targets: &'a StoredTargets, writer: &mut Writer<'a>) {
    match targets {
        StoredTargets::Nothing => {}
        StoredTargets::Values(values) => writer.array("targets", values),
        StoredTargets::Classes(classes) => writer.numbers("labels", classes),
    }
}

fn read_targets(reader: &Reader) -> Result<StoredTargets> {
    if let Some(values) = optional(reader, "targets", Reader::array)? {
        return Ok(StoredTargets::Values(values));
    }
    let labels = optional(reader, "labels", Reader::numbers)?;
    Ok(labels.map_or(StoredTargets::Nothing, StoredTargets::Classes))
}

/// Reads a tensor if the file has it.
fn optional<'a, T>(
    reader: &Reader<'a>,
    name: &str,
    read: fn(&Reader<'a>, &str) -> Result<T>,
) -> Result<Option<T>> {
    reader.has(name).then(|| read(reader, name)).transpose()
}
