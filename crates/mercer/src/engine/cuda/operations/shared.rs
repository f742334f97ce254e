//! The enums and constants that Rust and the CUDA source share. They are defined only here, and
//! [`declarations`] writes them out in C++ at the start of every program.

use crate::engine::MAX_WORKING_SET;
use crate::engine::cpu::CANCELLATION_LIMIT;
use crate::engine::cuda::driver::{WARP, structure};

/// The side of the square of pairs that one block of `direct_sums` computes.
pub const DIRECT_SIDE: usize = 64;
/// The side of that block's square of threads.
pub const DIRECT_THREADS: usize = 16;
/// The norm that a float32 row is scaled to before it is split for tensor cores. `tiles` says why.
pub const SPLIT_NORM: f64 = 2048.0;
/// The number of constants that every profile takes.
pub const PROFILE_CONSTANTS: usize = 3;

/// Defines an enum that a CUDA kernel can take as an argument, and its C++ declaration.
macro_rules! shared_enum {
    ($(#[$doc:meta])* $name:ident { $($variant:ident),+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        #[repr(i64)]
        pub enum $name {
            $($variant),+
        }

        impl $name {
            pub const ALL: [Self; [$(stringify!($variant)),+].len()] = [$(Self::$variant),+];

            fn declaration() -> String {
                let variants = Self::ALL.map(|variant| format!("{variant:?} = {}", variant as i64));
                let (name, variants) = (stringify!($name), variants.join(", "));
                format!("enum class {name} : long long {{ {variants} }};\n")
            }
        }

        structure!($name, stringify!($name));
    };
}

shared_enum! {
    /// A `Statistic`. Each needs a case in the switches of `formulas.cu` and `tiles.cu`.
    StatisticCode { Dot, Cosine, Tanimoto, SquaredDistance, Manhattan, Chi2 }
}

shared_enum! {
    /// The kind of a `Profile`. Each needs a case in `profile`, in `formulas.cu`.
    ProfileCode { Identity, Power, Tanh, Decay, Matern, RationalQuadratic, Periodic }
}

shared_enum! {
    /// The kind of a `RowLoss`. Each needs a case in `row_losses`, in `normal.cu`.
    LossCode { Square, Logistic, Curvature }
}

shared_enum! {
    /// The columns of the table in which `smo.cu` gets a working set.
    SmoColumn { Value, Lower, Upper, Slope, Group }
}

/// The C++ declarations of everything above.
pub fn declarations() -> String {
    let integers = [
        ("WARP", WARP),
        ("MAX_WORKING_SET", MAX_WORKING_SET),
        ("DIRECT_SIDE", DIRECT_SIDE),
        ("DIRECT_THREADS", DIRECT_THREADS),
        ("PROFILE_CONSTANTS", PROFILE_CONSTANTS),
    ];
    let reals = [("CANCELLATION_LIMIT", CANCELLATION_LIMIT), ("SPLIT_NORM", SPLIT_NORM)];
    let enums = [
        StatisticCode::declaration(),
        ProfileCode::declaration(),
        LossCode::declaration(),
        SmoColumn::declaration(),
    ];
    [
        integers.map(|(name, value)| format!("const int {name} = {value};\n")).concat(),
        reals.map(|(name, value)| format!("const T {name} = {value:?};\n")).concat(),
        enums.concat(),
    ]
    .concat()
}
