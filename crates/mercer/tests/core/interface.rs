//! The promises that no signature shows, and so the listing in interface/ cannot.

use mercer::{Auto, Context, Dataset, Error, Estimator, ExplicitMap, Model, Nystroem, Pca};
use mercer::{Explanation, MercerCheck, Neighborhoods, Table, Tuner};

const fn crosses_threads<T: Send + Sync + Unpin + 'static>() {}

// The other public types are parts of these.
const _: () = {
    crosses_threads::<(Context, Error, Dataset<'static>, Table)>();
    crosses_threads::<(Estimator, Tuner, Auto, Pca, Nystroem, ExplicitMap)>();
    crosses_threads::<(Model, Explanation, Neighborhoods, MercerCheck)>();
};
