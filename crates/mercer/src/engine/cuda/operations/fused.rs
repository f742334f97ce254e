//! Products with rows of few features, by a CUDA kernel that is generated for the formula and
//! stores no tile.
//!
//! Only the formula's structure is compiled in. Its parameters are arguments, so tuning compiles
//! once.

use std::ops::Range;

use super::contract::Operand;
use super::plan::{self, Method, RowTransform};
use super::rows::DeviceRows;
use super::tiles::{TileLimits, Tiles};
use super::{Cuda, Throttle, programs};
use crate::engine::cuda::driver::{Grid, MANY_BLOCKS, Mat, Program, View, runs};
use crate::engine::{Real, Rows, Shaped};
use crate::error::Result;
use crate::kernel::{Atom, Formula, Tree};

/// The threads of a block, and the rows of Z that it stages at a time.
const THREADS: usize = 128;
/// The widths of V that are compiled for. A wider V takes several launches.
const WIDTHS: [usize; 6] = [1, 2, 4, 8, 12, 16];
/// The most constants that fit among a kernel's arguments.
const MAX_CONSTANTS: usize = 448;
/// The entries of one launch, which takes a slow GPU under a second in float64.
const LAUNCH_ENTRIES: usize = 1 << 32;

pub struct Fused<T> {
    features: usize,
    /// The kernel's value, in CUDA C++.
    expression: String,
    constants: Vec<T>,
    /// The multiply-adds that one entry takes.
    pub entry_cost: f64,
}

impl<T: Real> Fused<T> {
    /// `None` if the kernel or the rows need tiles.
    pub fn new(formula: &Formula, z: &Rows) -> Option<Self> {
        let Formula::Computed(tree) = formula else { return None };
        let (features, leaves) = (z.features(), tree.leaves());
        if features > plan::MAX_NARROW_FEATURES
            || leaves.iter().any(|atom| Method::of(atom, z) != Method::Direct)
        {
            return None;
        }
        let mut constants = Vec::new();
        let expression = expression(tree, &mut constants);
        let entry_cost = (leaves.len() * (2 * features + 8) * size_of::<T>()) as f64 / 4.0;
        let constants = Vec::from_iter(constants.into_iter().map(T::nearest));
        (constants.len() <= MAX_CONSTANTS).then_some(Self {
            features,
            expression,
            constants,
            entry_cost,
        })
    }

    /// The program for a V this wide, and the rows of X that each of its threads keeps in
    /// registers.
    pub fn program(&self, columns: usize) -> (Program, usize) {
        let Self { features, expression, constants, .. } = self;
        let columns = WIDTHS.into_iter().find(|&width| width >= columns).unwrap_or(columns);
        let registers = (features + columns) * size_of::<T>() / 4 + 2 * columns;
        let rows = (72 / registers).clamp(1, 4);
        let definitions = format!(
            "#define FEATURES {features}\n#define COLUMNS {columns}\n#define ROWS {rows}\n#define THREADS {THREADS}\n\
             #define CONSTANTS {}\n#define KERNEL {expression}\n",
            constants.len()
        );
        (programs::fused::<T>(&definitions), rows)
    }

    /// Whether it serves these queries, which may be sparse and wider than Z.
    pub fn supports(&self, x: &DeviceRows) -> bool {
        x.rows.features() <= self.features
    }

    pub fn limits(&self, tiles: &Tiles) -> TileLimits {
        let limits =
            TileLimits::new::<T>(tiles.cuda, [tiles.z, tiles.x], self.features * size_of::<T>(), 1);
        TileLimits { entries: LAUNCH_ENTRIES, ..limits }
    }

    /// Packs some rows of Z or of X, with the one transform that all leaves share.
    pub fn pack(&self, tiles: &Tiles, source: &DeviceRows, rows: Range<usize>) -> Result<Mat<T>> {
        let leaves = tiles.plan.leaves();
        let transform = match leaves.iter().all(|leaf| leaf.is_centered()) {
            true => leaves[0].transform(Method::Direct),
            false => RowTransform::plain(self.features),
        };
        tiles.cuda.pack(&source.run(tiles.cuda, rows)?, transform, self.features)
    }

    /// out += K(X, Z)·V.
    pub fn apply(&self, tiles: &Tiles, out: View<f64>, v: &Operand<T>) -> Result<()> {
        let (width, height) = self.limits(tiles).tile_shape(tiles.z.len(), tiles.x.len());
        let mut throttle = Throttle::new(
            tiles.cuda,
            tiles.z.len() as f64 * tiles.x.len() as f64 * self.entry_cost,
        );
        for z in runs(tiles.z.len(), width) {
            let zs = self.pack(tiles, tiles.z, z.clone())?;
            for x in runs(tiles.x.len(), height) {
                let xs = self.pack(tiles, tiles.x, x.clone())?;
                self.contract(tiles.cuda, out.some_rows(x.clone()), &xs, &zs, v, z.start)?;
                throttle.queued((z.len() * x.len()) as f64 * self.entry_cost)?;
            }
        }
        Ok(())
    }

    /// The same for packed rows, over V's rows from `first` on. A short X leaves most of the GPU
    /// idle, so then Z is shared out too.
    pub fn contract(
        &self,
        cuda: &Cuda,
        out: View<f64>,
        xs: &Mat<T>,
        zs: &Mat<T>,
        v: &Operand<T>,
        first: usize,
    ) -> Result<()> {
        for columns in runs(out.columns(), WIDTHS[WIDTHS.len() - 1]) {
            let (out, scales) =
                (out.some_columns(columns.clone()), v.scales.view().some_rows(columns.clone()));
            let v = v.values.view().part(first..first + zs.columns(), columns);
            let blocks = out.rows().div_ceil(THREADS * self.program(out.columns()).1).max(1);
            let parts = (MANY_BLOCKS / blocks)
                .min(cuda.scratch() / 2 / (8 * out.rows() * out.columns()).max(1));
            let span =
                zs.columns().div_ceil(parts.max(1)).max(4 * THREADS).next_multiple_of(THREADS);
            match zs.columns().div_ceil(span) {
                1 => self.launch(cuda, out, [xs, zs], (v, scales), (span, 0))?,
                parts => {
                    let partial = Mat::zeros(cuda.device, out.rows(), parts * out.columns())?;
                    self.launch(cuda, partial.view(), [xs, zs], (v, scales), (span, 0))?;
                    cuda.add_parts::<f64>(out, partial.view(), View::of(None))?;
                }
            }
        }
        Ok(())
    }

    /// Adds K(Z, xᵢ) times entry i of the one column `factors` to bucket `first` + i, wrapping
    /// around.
    pub fn add_to_buckets(
        &self,
        cuda: &Cuda,
        buckets: View<f64>,
        zs: &Mat<T>,
        xs: &Mat<T>,
        factors: &Operand<T>,
        first: usize,
    ) -> Result<()> {
        self.launch(
            cuda,
            buckets,
            [zs, xs],
            (factors.values.view(), factors.scales.view()),
            (0, first),
        )
    }

    fn launch(
        &self,
        cuda: &Cuda,
        out: View<f64>,
        [xs, zs]: [&Mat<T>; 2],
        (v, scales): (View<T>, View<f64>),
        (span, first): (usize, usize),
    ) -> Result<()> {
        assert_eq!((out.rows(), v.rows()), (xs.columns(), zs.columns()));
        let (program, rows) = self.program(v.columns());
        let grid = Grid(out.rows().div_ceil(THREADS * rows), out.columns() / v.columns(), THREADS);
        let (xs, zs, span, first) = (xs.view(), zs.view(), span as u64, first as u64);
        cuda.device.launch(
            program,
            "apply",
            grid,
            &[&out, &xs, &zs, &v, &scales.address, &span, &first, &self.constants],
        )
    }
}

/// The tree as an expression, whose numbers are appended to `constants`.
fn expression(tree: &Tree<Atom>, constants: &mut Vec<f64>) -> String {
    let at = constants.len();
    match tree {
        Tree::Leaf(atom) => {
            let (profile, own) = plan::profile(atom);
            constants.extend(own.iter().chain(atom.factors.as_deref().unwrap_or_default()));
            format!(
                "leaf<StatisticCode::{:?}, ProfileCode::{profile:?}, {}>(x, z, c + {at})",
                plan::statistic(atom),
                atom.factors.is_some()
            )
        }
        Tree::Scaled(scale, inner) => {
            constants.push(*scale);
            format!("(c[{at}] * {})", expression(inner, constants))
        }
        Tree::Sum(parts) | Tree::Product(parts) => {
            let parts = Vec::from_iter(parts.iter().map(|part| expression(part, constants)));
            format!("({})", parts.join(if matches!(tree, Tree::Sum(_)) { " + " } else { " * " }))
        }
    }
}
