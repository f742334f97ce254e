//! The scores of a one-against-one classifier: their order, and what they add up to.

use super::scores::argmax;
use crate::solver::calibration::{Calibration, couple, make_most_probable};

/// Every (i, j) with i < j, in the order of the scores.
pub fn pairs(classes: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..classes).flat_map(move |i| (i + 1..classes).map(move |j| (i, j)))
}

/// The column of the coefficients in which a row of class `own` has its coefficient against `other`.
pub fn pair_column(own: usize, other: usize) -> usize {
    other - usize::from(other > own)
}

/// Adds a class's sum against each other class to the score of their pair.
pub fn add_to_pairs(class: usize, sums: &[f64], scores: &mut [f64]) {
    let (classes, (earlier, later)) = (sums.len() + 1, sums.split_at(class));
    let first = |i: usize| i * (2 * classes - i - 1) / 2;
    earlier.iter().enumerate().for_each(|(i, sum)| scores[first(i) + class - i - 1] += sum);
    scores[first(class)..].iter_mut().zip(later).for_each(|(score, sum)| *score += sum);
}

/// One row's scores, each positive for the first class of its pair.
pub struct PairwiseScores<'a> {
    pub classes: usize,
    pub scores: &'a [f64],
}

impl PairwiseScores<'_> {
    fn each(&self) -> impl Iterator<Item = ((usize, usize), f64)> {
        let sign = if self.classes == 2 { -1.0 } else { 1.0 };
        pairs(self.classes).zip(self.scores.iter().map(move |score| sign * score))
    }

    /// Each class's votes. With `margins`, the sum of its scores is added, squeezed into ±⅓ so that
    /// it only breaks ties.
    pub fn tally(&self, margins: bool) -> Vec<f64> {
        let (mut votes, mut sums) = (vec![0.0; self.classes], vec![0.0_f64; self.classes]);
        for ((i, j), score) in self.each() {
            votes[if score > 0.0 { i } else { j }] += 1.0;
            sums[i] += score;
            sums[j] -= score;
        }
        if margins {
            votes
                .iter_mut()
                .zip(sums)
                .for_each(|(votes, sum)| *votes += sum / (3.0 * (sum.abs() + 1.0)));
        }
        votes
    }

    pub fn winner(&self, break_ties: bool) -> usize {
        argmax(&self.tally(break_ties))
    }

    pub fn probabilities(&self, calibrations: &[Calibration], break_ties: bool, out: &mut [f64]) {
        let first: Vec<f64> = self
            .each()
            .zip(calibrations)
            .map(|((_, score), calibration)| calibration.probability(score))
            .collect();
        match first[..] {
            [only] => out.copy_from_slice(&[only, 1.0 - only]),
            _ => couple(|i, j| first[i * (2 * self.classes - i - 1) / 2 + j - i - 1], out),
        }
        make_most_probable(self.winner(break_ties), out);
    }
}
