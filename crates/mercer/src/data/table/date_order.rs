//! Finds whether a column's dates have the day, the month or the year first.

use crate::data::text::DateOrder;

/// How well each of [`DateOrder::ALL`] fits the dates that are written as three numbers.
#[derive(Debug, Default)]
pub struct DateOrderStats {
    /// The cells that are dates in each order.
    valid: [usize; 3],
    /// The earliest and the latest of those dates.
    ranges: [Option<(f64, f64)>; 3],
}

impl DateOrderStats {
    /// Counts `count` cells that have these readings.
    pub fn add(&mut self, readings: [Option<f64>; 3], count: usize) {
        for (order, reading) in readings.into_iter().enumerate() {
            let Some(seconds) = reading else { continue };
            let (low, high) = self.ranges[order].unwrap_or((seconds, seconds));
            self.ranges[order] = Some((low.min(seconds), high.max(seconds)));
            self.valid[order] += count;
        }
    }

    /// The orders that fit the most cells, or only `preferred` if it is among them. There are none
    /// if no date was counted.
    pub fn candidates(&self, preferred: Option<DateOrder>) -> Vec<DateOrder> {
        let most = self.valid.into_iter().max().unwrap_or(0).max(1);
        let mut best = DateOrder::ALL.to_vec();
        best.retain(|&order| self.valid[order as usize] == most);
        if let Some(order) = preferred.filter(|order| best.contains(order)) {
            return vec![order];
        }
        // Nearly every date like 25/03/21 is also valid with the year first, but that reading
        // scatters the column over three decades. It is a candidate only if it is no more scattered.
        let span = |order: DateOrder| self.ranges[order as usize].map_or(0.0, |(a, b)| b - a);
        if best.iter().any(|&order| span(order) < span(DateOrder::Ymd)) {
            best.retain(|&order| order != DateOrder::Ymd);
        }
        best
    }
}
