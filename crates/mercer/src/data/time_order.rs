//! Rows sorted by time, and the places where they can be cut into earlier and later rows.

pub struct TimeOrder {
    rows: Vec<usize>,
    /// The positions in `rows` at which a new time begins, apart from the first.
    cuts: Vec<usize>,
}

impl TimeOrder {
    pub fn new(times: &[f64]) -> Self {
        let mut rows = Vec::from_iter(0..times.len());
        rows.sort_by(|&a, &b| times[a].total_cmp(&times[b]));
        let cuts = (1..rows.len()).filter(|&at| times[rows[at - 1]] < times[rows[at]]).collect();
        Self { rows, cuts }
    }

    /// The rows, from the earliest to the latest.
    pub fn rows(&self) -> &[usize] {
        &self.rows
    }

    pub fn distinct_times(&self) -> usize {
        self.cuts.len() + 1
    }

    /// The number of earlier rows, as near to this share of all rows as it can be without
    /// separating equal times. It is `None` if all times are equal.
    pub fn cut_near(&self, share: f64) -> Option<usize> {
        let ideal = (share * self.rows.len() as f64).round() as usize;
        let after = self.cuts.partition_point(|&cut| cut < ideal);
        let nearby = self.cuts[after.saturating_sub(1)..].iter().take(2);
        nearby.copied().min_by_key(|cut| cut.abs_diff(ideal))
    }
}
