//! Validation in time order, where every held-out row is later than the rows that predict it.

use super::folds::{Folds, Split};
use crate::data::{Dataset, TimeOrder};
use crate::error::{Error, Result, ensure};

/// Refuses groups and splits that contradict the rows' times. The splits' indices must be valid.
pub(super) fn check(data: &Dataset, folds: &Folds) -> Result<()> {
    let Some(times) = &data.times else { return Ok(()) };
    ensure!(
        data.groups.is_none(),
        "times and groups cannot be used together, because a group may have both earlier and \
         later rows; give only one of them"
    );
    let present = data.present();
    ensure!(
        present.iter().any(|&row| times[row] != times[present[0]]),
        "validation in time order needs at least two different times, but all rows have the same"
    );
    match folds {
        Folds::Auto | Folds::Count(_) => Ok(()),
        Folds::LeaveOneOut => Err(Error::Invalid(
            "leave-one-out would predict rows from later ones, so it cannot be used with times; \
             give a number of folds instead"
                .into(),
        )),
        Folds::Given(pairs) => pairs.iter().enumerate().try_for_each(|(index, (train, test))| {
            let by_time = |a: &&usize, b: &&usize| times[**a].total_cmp(&times[**b]);
            let ends = train.iter().max_by(by_time).zip(test.iter().min_by(by_time));
            let Some((&last, &first)) = ends else { return Ok(()) };
            ensure!(
                times[last] < times[first],
                "split {index} contradicts the times: it trains on row {last}, which is not \
                 earlier than its held-out row {first}; give either the splits or the times"
            );
            Ok(())
        }),
    }
}

/// Cuts the latest `share` of the rows into up to `count` periods, and holds out each in turn, the
/// latest first. Each is predicted from all earlier rows.
pub(super) fn splits(times: &[f64], count: usize, share: f64) -> Vec<Split> {
    let (order, count) = (TimeOrder::new(times), count.min(times.len()));
    let (mut splits, mut end) = (Vec::new(), times.len());
    for period in 1..=count {
        let earlier_share = 1.0 - share * period as f64 / count as f64;
        let Some(start) = order.cut_near(earlier_share).filter(|&start| start < end) else {
            continue;
        };
        let sorted = |rows: &[usize]| {
            let mut rows = rows.to_vec();
            rows.sort_unstable();
            rows
        };
        let explicit_train = (end < times.len()).then(|| sorted(&order.rows()[..start]));
        splits.push(Split { test: sorted(&order.rows()[start..end]), explicit_train });
        end = start;
    }
    splits
}

/// All rows, cut into up to `count` consecutive periods.
pub(super) fn periods(times: &[f64], count: usize) -> Vec<Vec<usize>> {
    let later = splits(times, count - 1, 1.0 - 1.0 / count as f64);
    let earliest = later.last().map(|split| split.train(times.len()));
    later.into_iter().map(|split| split.test).chain(earliest).collect()
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn every_split_holds_out_a_period_and_trains_on_all_earlier_rows() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        for _ in 0..300 {
            let (rows, days) = (random.random_range(1..60), random.random_range(1..40));
            let times = Vec::from_iter((0..rows).map(|_| f64::from(random.random_range(0..days))));
            let splits = splits(&times, random.random_range(1..8), 0.8);
            assert_eq!(splits.is_empty(), times.iter().all(|&time| time == times[0]));
            let mut later = f64::INFINITY;
            for split in splits {
                let start = split.test.iter().map(|&row| times[row]).fold(later, f64::min);
                let between = |from: f64, to: f64| {
                    Vec::from_iter((0..rows).filter(|&row| (from..to).contains(&times[row])))
                };
                assert_eq!(split.test, between(start, later));
                assert_eq!(split.train(rows), between(0.0, start));
                assert!(!split.test.is_empty() && !split.train(rows).is_empty());
                later = start;
            }
        }
    }
}
