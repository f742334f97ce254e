//! A preparation as the file holds it: the table's columns in the description, and the scaling and
//! the metric as tensors, since a wide matrix gives those millions of numbers.

use serde::{Deserialize, Serialize};

use super::columns::StoredColumn;
use crate::data::{Array, Feature, Header, LinearMap, Map, Preparation, Scale, Scaling};
use crate::error::{Result, ensure};
use crate::tensors::{Reader, Writer};

#[derive(Serialize, Deserialize)]
pub struct Description {
    names: Option<Vec<String>>,
    columns: Vec<StoredColumn>,
    scale: Scale,
}

impl Description {
    /// The first format version that can hold it.
    pub fn version(&self) -> u64 {
        self.columns.iter().map(StoredColumn::version).max().unwrap_or(1)
    }
}

pub fn write(preparation: &Preparation, writer: &mut Writer) -> Result<Description> {
    write_scaling(&preparation.scaling.maps, writer)?;
    if let Some((linear_map, variances)) = &preparation.linear_map {
        let size = variances.len();
        writer.copy("metric.variances", &[size], variances.clone())?;
        match linear_map {
            LinearMap::Diagonal(factors) => {
                writer.copy("metric.diagonal", &[size], factors.clone())
            }
            LinearMap::Full(rows) => writer.copy("metric.matrix", &[size, size], rows.concat()),
        }?;
    }
    Ok(Description {
        names: preparation.names().map(<[_]>::to_vec),
        columns: preparation.features.iter().cloned().map(StoredColumn::from).collect(),
        scale: preparation.scaling.method,
    })
}

pub fn read(description: Description, reader: &Reader, features: usize) -> Result<Preparation> {
    let Description { names, columns, scale } = description;
    let (header, columns) =
        (names.map(Header::new), columns.into_iter().map(Feature::from).collect());
    let scaling = Scaling { method: scale, maps: read_scaling(scale, reader)? };
    let mut preparation = Preparation::new(header, columns, features, scaling);
    if reader.has("metric.variances") {
        let linear_map = if reader.has("metric.diagonal") {
            LinearMap::Diagonal(reader.vector("metric.diagonal")?)
        } else {
            let matrix = reader.array("metric.matrix")?;
            LinearMap::Full((0..matrix.rows()).map(|row| matrix[row].to_vec()).collect())
        };
        preparation.linear_map = Some((linear_map, reader.vector("metric.variances")?));
    }
    preparation.check().map(|()| preparation)
}

fn write_scaling(maps: &[(u32, Map)], writer: &mut Writer) -> Result<()> {
    if maps.is_empty() {
        return Ok(());
    }
    writer.numbers("scale.features", &Vec::from_iter(maps.iter().map(|&(j, _)| j as usize)));
    let (mut moments, mut knots, mut counts, mut shifts) =
        <(Vec<_>, Vec<_>, Vec<_>, Vec<_>)>::default();
    for (_, map) in maps {
        match map {
            Map::Affine { center, deviation } => moments.extend([*center, *deviation]),
            Map::Knots { points, offset } => {
                knots.extend(points.iter().flat_map(|&(x, y)| [x, y]));
                counts.push(points.len());
                shifts.push(*offset);
            }
        }
    }
    if counts.is_empty() {
        return writer.copy("scale.moments", &[maps.len(), 2], moments);
    }
    writer.numbers("scale.knot_counts", &counts);
    writer.copy("scale.knots", &[knots.len() / 2, 2], knots)?;
    writer.copy("scale.shifts", &[maps.len()], shifts)
}

fn read_scaling(scale: Scale, reader: &Reader) -> Result<Vec<(u32, Map)>> {
    if !matches!(scale, Scale::Standard | Scale::Quantile) || !reader.has("scale.features") {
        return Ok(Vec::new());
    }
    let features = reader.numbers("scale.features")?;
    let maps: Vec<Map> = if scale == Scale::Standard {
        let affine = |(center, deviation)| Map::Affine { center, deviation };
        pairs(&reader.array("scale.moments")?)?.map(affine).collect()
    } else {
        let (counts, shifts) =
            (reader.numbers("scale.knot_counts")?, reader.vector("scale.shifts")?);
        let knots = reader.array("scale.knots")?;
        let counted = counts.iter().try_fold(0_usize, |sum, &count| sum.checked_add(count));
        ensure!(counted == Some(knots.rows()), "its scaling's knots are miscounted");
        let mut knots = pairs(&knots)?;
        let map =
            |(count, offset)| Map::Knots { points: (&mut knots).take(count).collect(), offset };
        counts.into_iter().zip(shifts).map(map).collect()
    };
    ensure!(maps.len() == features.len(), "its scaling's parts differ in size");
    Ok(features.into_iter().map(|j| j.try_into().unwrap_or(u32::MAX)).zip(maps).collect())
}

fn pairs(array: &Array) -> Result<impl Iterator<Item = (f64, f64)>> {
    ensure!(array.columns() == 2, "its scaling's numbers are not pairs");
    Ok((0..array.rows()).map(|row| (array[row][0], array[row][1])))
}
