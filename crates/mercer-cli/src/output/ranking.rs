//! How well a classifier's scores rank one class above the others.

use mercer::Array;

/// The rows that are at or above each threshold, from the highest threshold down.
pub struct Ranking {
    pub class: usize,
    /// The numbers of false and of true positives.
    counts: Vec<(f64, f64)>,
}

impl Ranking {
    /// `evidence` has a score for each class, or one that is positive for the second of two. There is no
    /// ranking unless some rows are in the class and some are not.
    pub fn new(evidence: &Array, truth: &[usize], class: usize) -> Option<Self> {
        let support = |row: usize| match &evidence[row] {
            [shared] if class == 0 => -shared,
            [shared] => *shared,
            each => each[class],
        };
        let mut rows =
            Vec::from_iter((0..truth.len()).map(|row| (support(row), truth[row] == class)));
        rows.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        let (mut counts, mut total) = (Vec::new(), (0.0, 0.0));
        for tied in rows.chunk_by(|a, b| a.0 == b.0) {
            let right = tied.iter().filter(|row| row.1).count();
            total = (total.0 + (tied.len() - right) as f64, total.1 + right as f64);
            counts.push(total);
        }
        (total.0 > 0.0 && total.1 > 0.0).then_some(Self { class, counts })
    }

    fn totals(&self) -> (f64, f64) {
        self.counts[self.counts.len() - 1]
    }

    /// The share of the rows that are in the class.
    pub fn prevalence(&self) -> f64 {
        let (negatives, positives) = self.totals();
        positives / (negatives + positives)
    }

    /// The ROC curve: the false and the true positive rates, from the origin on.
    pub fn roc(&self) -> Vec<(f64, f64)> {
        let (negatives, positives) = self.totals();
        let rates = self.counts.iter().map(|(wrong, right)| (wrong / negatives, right / positives));
        [(0.0, 0.0)].into_iter().chain(rates).collect()
    }

    /// The recall and the precision, as steps: each precision holds from the recall before it.
    pub fn precision_recall(&self) -> Vec<(f64, f64)> {
        let (positives, mut before) = (self.totals().1, 0.0);
        let step = |&(wrong, right): &(f64, f64)| {
            let (recall, precision) = (right / positives, right / (wrong + right));
            [(std::mem::replace(&mut before, recall), precision), (recall, precision)]
        };
        self.counts.iter().flat_map(step).collect()
    }

    pub fn roc_auc(&self) -> f64 {
        area(&self.roc())
    }

    pub fn average_precision(&self) -> f64 {
        area(&self.precision_recall())
    }
}

fn area(curve: &[(f64, f64)]) -> f64 {
    curve.windows(2).map(|pair| (pair[1].0 - pair[0].0) * pair[0].1.midpoint(pair[1].1)).sum()
}
