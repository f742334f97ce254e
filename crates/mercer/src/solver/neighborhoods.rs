//! Batches that are as dense as the data, because each is a few whole neighborhoods.

use crate::data::Array;

/// The number of neighborhoods in a batch.
pub const NEIGHBORHOODS: usize = 4;

/// A batch of about `size` rows for each run of [`NEIGHBORHOODS`] centers, from each center's
/// distance to every row. There must be more rows than `size`.
pub fn local_batches(distances: &Array, size: usize) -> Vec<Vec<usize>> {
    let (n, size) = (distances.columns(), size / NEIGHBORHOODS);
    let gather = |batch: usize| {
        let (mut left, mut taken) = (Vec::from_iter(0..n), Vec::new());
        for center in batch * NEIGHBORHOODS..(batch + 1) * NEIGHBORHOODS {
            let distance = &distances[center];
            // Each center breaks ties in its own order, or equal rows would always be the same few.
            let turn = |row: usize| (row + center * n / distances.rows()) % n;
            left.select_nth_unstable_by(size, |&a, &b| {
                distance[a].total_cmp(&distance[b]).then(turn(a).cmp(&turn(b)))
            });
            taken.extend(left.drain(..size));
        }
        taken.sort_unstable();
        taken
    };
    (0..distances.rows() / NEIGHBORHOODS).map(gather).collect()
}
