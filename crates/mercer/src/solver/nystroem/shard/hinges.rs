//! A shard's sums for support vector machines.
//!
//! Each answer depends only on its request. A shard that stays in memory keeps its scores, so that a
//! line search costs one pass, and the Hessian and the next gradient cost only the rows near the band.

use super::Answering;
use crate::data::{Array, Precision};
use crate::engine::{Normal, RowLoss, Summands};
use crate::error::Result;
use crate::solver::nystroem::hinge::{BINS, FOLDS, HingeSum, LENGTHS, Machine, Smoothed, Totals};
use crate::solver::nystroem::shards::{Reply, RowSubset};

/// What is known about one machine's rows.
pub struct Scored {
    machine: Machine,
    precision: Precision,
    rows: Vec<usize>,
    /// A function and its scores.
    point: (Vec<f64>, Vec<f64>),
    /// The same for the last direction from there.
    line: Option<(Vec<f64>, Vec<f64>)>,
    /// Each row's slope in the last gradient, and that gradient.
    gradient: (Vec<f64>, Vec<f64>),
}

fn column(functions: &Array, j: usize) -> Vec<f64> {
    (0..functions.rows()).map(|i| functions[i][j]).collect()
}

fn along(from: &[f64], length: f64, direction: &[f64]) -> Vec<f64> {
    from.iter().zip(direction).map(|(from, step)| from + length * step).collect()
}

impl<E: Normal> Answering<'_, '_, E> {
    pub(super) fn hinges(
        &self,
        machines: &[Smoothed],
        (sum, precision): (HingeSum, Precision),
        functions: &Array,
    ) -> Result<Reply<E>> {
        let (m, q) = (self.centers.len(), functions.columns() / 2);
        let (height, scalars) = match sum {
            HingeSum::Gradient => (m, 4),
            HingeSum::Hessian => (m, 1),
            HingeSum::Line => (LENGTHS, 0),
            HingeSum::Histogram => (4 * BINS, 0),
        };
        let (mut sums, mut ones, mut rows) = (Array::zeros(height, q), vec![0.0; scalars * q], 0);
        for own in machines {
            let (j, function) = (own.column, column(functions, own.column));
            let (found, totals) = if sum == HingeSum::Histogram {
                (self.histogram(own.machine, &function, precision)?, Vec::new())
            } else {
                let mut scored = self.scored(own, function, precision)?;
                let found = match sum {
                    HingeSum::Hessian => {
                        let (band, curvatures) = self.band(own, &scored);
                        rows += band.len();
                        let (sums, total) = self.normal(
                            &band,
                            curvatures,
                            column(functions, q + j),
                            Precision::Single,
                        )?;
                        (sums, vec![total])
                    }
                    HingeSum::Line => {
                        rows += if own.bracket.is_none() { scored.rows.len() } else { 0 };
                        (self.line(own, &mut scored, column(functions, q + j))?, Vec::new())
                    }
                    HingeSum::Gradient | HingeSum::Histogram => self.gradient(own, &mut scored)?,
                };
                self.keep(j, scored);
                found
            };
            found.into_iter().enumerate().for_each(|(i, value)| sums[i][j] = value);
            ones[scalars * j..][..scalars].copy_from_slice(&totals);
        }
        let sums = self.engine.upload(&sums)?;
        Ok(Reply { sums, ones, loss: 0.0, rows, precision: Precision::Double })
    }

    /// Those of a share of the rows that are in a machine's band, and their curvatures.
    pub(super) fn band_sample(
        &self,
        share: RowSubset,
        own: &Smoothed,
        functions: &Array,
    ) -> Result<(Vec<usize>, Vec<f64>)> {
        let function = column(functions, own.column);
        let kept = self.scored.borrow();
        let is_known = |known: &&Scored| known.machine == own.machine && known.point.0 == function;
        let is_shared = |row: usize| (self.part.first + row) % share.of == share.remainder;
        let (rows, curvatures) = match kept.get(&own.column).filter(is_known) {
            Some(known) => self.band(own, known),
            None => {
                let rows = self.subset_rows(share).filter(|&row| self.trains(own.machine, row));
                self.band(
                    own,
                    &self.score(own.machine, rows.collect(), function, Precision::Single)?,
                )
            }
        };
        Ok(rows.into_iter().zip(curvatures).filter(|&(row, _)| is_shared(row)).unzip())
    }

    fn keep(&self, column: usize, scored: Scored) {
        if self.persistent {
            self.scored.borrow_mut().insert(column, scored);
        }
    }

    fn target(&self, row: usize) -> f64 {
        self.part.targets[row][0]
    }

    fn is_left_out(&self, machine: Machine, row: usize) -> bool {
        let fold = |seed| (self.uniform(seed, row) * FOLDS as f64) as usize;
        machine.held_out.is_some_and(|(own, seed)| fold(seed) == own)
    }

    fn trains(&self, machine: Machine, row: usize) -> bool {
        machine.loss.has(self.target(row)) && !self.is_left_out(machine, row)
    }

    fn subset<'r>(&self, rows: &'r [usize]) -> Option<&'r [usize]> {
        (rows.len() < self.part.rows.len()).then_some(rows)
    }

    fn scores(&self, rows: &[usize], function: &[f64], precision: Precision) -> Result<Vec<f64>> {
        let (engine, (a, b)) = (self.engine, function.split_at(self.centers.len()));
        if rows.is_empty() || a.iter().all(|&own| own == 0.0) {
            return Ok(vec![b[0]; rows.len()]);
        }
        let (a, subset) = (engine.upload(&a.to_vec().into())?, self.subset(rows));
        let scores = match self.single.as_ref().filter(|_| precision == Precision::Single) {
            Some(k) => engine.apply_tall(k, subset, &a)?,
            None => engine.apply_tall(self.double()?, subset, &a)?,
        };
        engine.read(&scores, |all| all.iter().map(|score| score + b[0]).collect())
    }

    fn score(
        &self,
        machine: Machine,
        rows: Vec<usize>,
        function: Vec<f64>,
        precision: Precision,
    ) -> Result<Scored> {
        let scores = self.scores(&rows, &function, precision)?;
        let gradient = (vec![0.0; rows.len()], vec![0.0; self.centers.len()]);
        Ok(Scored { machine, precision, rows, point: (function, scores), line: None, gradient })
    }

    /// The machine's scores under this function, from those that were kept if they can give them.
    fn scored(&self, own: &Smoothed, function: Vec<f64>, precision: Precision) -> Result<Scored> {
        let known = self.scored.borrow_mut().remove(&own.column);
        match known.filter(|known| (known.machine, known.precision) == (own.machine, precision)) {
            Some(known) if known.point.0 == function => return Ok(known),
            Some(known @ Scored { line: Some(_), .. }) => {
                let (direction, changes) = known.line.unwrap_or_default();
                if along(&known.point.0, own.moved, &direction) == function {
                    let point = (function, along(&known.point.1, own.moved, &changes));
                    return Ok(Scored { point, line: None, ..known });
                }
            }
            Some(_) | None => {}
        }
        let rows = (0..self.part.rows.len()).filter(|&row| self.trains(own.machine, row));
        self.score(own.machine, rows.collect(), function, precision)
    }

    /// Σ factor·f(x)·K(Z, x) over these rows, and the same sum for a feature that is always 1.
    fn normal(
        &self,
        rows: &[usize],
        factors: Vec<f64>,
        function: Vec<f64>,
        precision: Precision,
    ) -> Result<(Vec<f64>, f64)> {
        if rows.is_empty() {
            return Ok((vec![0.0; self.centers.len()], 0.0));
        }
        let factors = self.engine.upload(&factors.into())?;
        let rows = Summands { subset: self.subset(rows), factors: Some(&factors) };
        let sums =
            self.apply(rows, &function.into(), RowLoss::Square { targets: None }, precision)?;
        Ok((self.engine.download(&sums.product)?.into_vec(), sums.totals[0]))
    }

    fn band(&self, own: &Smoothed, scored: &Scored) -> (Vec<usize>, Vec<f64>) {
        let curvature = |(&row, &score): (&usize, &f64)| {
            (row, self.weight(row) * own.curvature(self.target(row), score))
        };
        scored.rows.iter().zip(&scored.point.1).map(curvature).filter(|own| own.1 > 0.0).unzip()
    }

    fn gradient(&self, own: &Smoothed, scored: &mut Scored) -> Result<(Vec<f64>, Vec<f64>)> {
        let [mut total, mut loss, mut slack, mut band] = Totals::default();
        let (mut changed, mut changes) = (Vec::new(), Vec::new());
        for ((&row, &score), last) in
            scored.rows.iter().zip(&scored.point.1).zip(&mut scored.gradient.0)
        {
            let (weight, mut slope) = (self.weight(row), 0.0);
            for (r, sign) in own.machine.loss.hinges(self.target(row), score) {
                let (u, is_in_band) = (own.slope(r), f64::from(own.is_in_band(r)));
                slope += weight * sign * (u + is_in_band * own.narrowing * r / own.width);
                loss += weight * r.max(0.0);
                slack += weight * (r.max(0.0) - u * r);
                band += is_in_band;
            }
            total += slope;
            if slope != *last {
                changed.push(row);
                changes.push(slope - std::mem::replace(last, slope));
            }
        }
        let one =
            Vec::from_iter((0..=self.centers.len()).map(|i| f64::from(i == self.centers.len())));
        let (change, _) = self.normal(&changed, changes, one, scored.precision)?;
        scored.gradient.1 = along(&scored.gradient.1, 1.0, &change);
        Ok((scored.gradient.1.clone(), vec![total, loss, slack, band]))
    }

    fn line(&self, own: &Smoothed, scored: &mut Scored, direction: Vec<f64>) -> Result<Vec<f64>> {
        let (changes, lengths) = match scored.line.take().filter(|known| known.0 == direction) {
            Some((_, changes)) => (changes, own.lengths()),
            None => (self.scores(&scored.rows, &direction, scored.precision)?, own.lengths()),
        };
        let (mut slopes, mut constant) = (vec![0.0; lengths.len()], 0.0);
        for ((&row, &score), change) in scored.rows.iter().zip(&scored.point.1).zip(&changes) {
            for (r, sign) in own.machine.loss.hinges(self.target(row), score) {
                let (rate, weight) = (sign * change, self.weight(row) * sign * change);
                if own.slope(r) == own.slope(r + lengths[lengths.len() - 1] * rate) {
                    constant += weight * own.slope(r);
                    continue;
                }
                for (slope, length) in slopes.iter_mut().zip(&lengths) {
                    *slope += weight * own.slope(r + length * rate);
                }
            }
        }
        scored.line = Some((direction, changes));
        Ok(slopes.iter().map(|slope| slope + constant).collect())
    }

    fn histogram(
        &self,
        machine: Machine,
        function: &[f64],
        precision: Precision,
    ) -> Result<Vec<f64>> {
        let is_listed =
            |&row: &usize| machine.loss.has(self.target(row)) && self.is_left_out(machine, row);
        let (rows, mut bins) =
            (Vec::from_iter((0..self.part.rows.len()).filter(is_listed)), vec![0.0; 4 * BINS]);
        for (&row, score) in rows.iter().zip(self.scores(&rows, function, precision)?) {
            let is_second =
                machine.loss.hinges(self.target(row), score).any(|(_, sign)| sign > 0.0);
            let bin = (((score / 8.0 + 0.5) * BINS as f64) as usize).min(BINS - 1);
            let at = 2 * (usize::from(is_second) * BINS + bin);
            bins[at] += self.weight(row);
            bins[at + 1] += self.weight(row) * score;
        }
        Ok(bins)
    }
}
