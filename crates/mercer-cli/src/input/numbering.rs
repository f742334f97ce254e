//! Where rows were in their file, once those with no target have been left out.

use serde::{Deserialize, Serialize};

/// For each row that was left out, how many were kept above it. The model stores the
/// differences between these counts, which take fewer digits.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vec<usize>", into = "Vec<usize>")]
pub struct Numbering(Vec<usize>);

impl Numbering {
    /// The numbering of a file whose rows were kept where their flag is true.
    pub fn of(kept: &[bool]) -> Self {
        let mut numbering = Self::default();
        numbering.extend(0, kept);
        numbering
    }

    /// Adds the rows that follow, once so many have been kept `above` them.
    pub fn extend(&mut self, above: usize, kept: &[bool]) {
        let left_out = (0..kept.len()).filter(|&row| !kept[row]);
        self.0.extend(left_out.enumerate().map(|(others, row)| above + row - others));
    }

    /// The number in the file, from 1, of the kept row at this position.
    pub fn number(&self, row: usize) -> usize {
        row.saturating_add(1 + self.0.partition_point(|&above| above <= row))
    }
}

impl From<Vec<usize>> for Numbering {
    fn from(mut steps: Vec<usize>) -> Self {
        (1..steps.len()).for_each(|at| steps[at] = steps[at].saturating_add(steps[at - 1]));
        Self(steps)
    }
}

impl From<Numbering> for Vec<usize> {
    fn from(Numbering(mut above): Numbering) -> Self {
        (1..above.len()).rev().for_each(|at| above[at] -= above[at - 1]);
        above
    }
}
