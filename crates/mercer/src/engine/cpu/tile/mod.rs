//! Kernel values, one cache-sized band at a time. Every operation of the engine is a loop over
//! [`TileSource::evaluate`], so this is the code that sets Mercer's speed.
//!
//! Z is cut into tiles of [`TILE`] rows and packed once. A band is a few rows of X; against one
//! tile it gives a block of values that stays in cache while the statistic, the profile and the
//! caller's reduction pass over it.

mod bits;
mod expand;
mod packed;
mod panels;
mod postings;
mod profile;
mod zero_skipping;

use std::ops::Range;

use fearless_simd::Level;

pub use self::expand::CANCELLATION_LIMIT;
pub use self::packed::squared_norm;
pub use self::panels::RowTransform;
pub use self::profile::apply as apply_profile;

use self::packed::{PackedBand, PackedLeaf};
use super::Cpu;
use super::algebra::{MEMORY_COST, precision_cost};
use super::buffer::Buffer;
use crate::engine::{Real, Rows};
use crate::error::Result;
use crate::kernel::{Formula, Tree};

/// The rows of Z in a tile: a multiple of [`GROUP`] and of four vectors of any instruction set.
pub const TILE: usize = 384;
/// The rows of X that share each load from Z.
pub const GROUP: usize = 6;
/// The rows of a band that fits in the first-level cache.
const SHORT_BAND: usize = 12;
/// The rows of a band when Z's tile fits in no cache, so that each load of it must serve many rows.
const TALL_BAND: usize = 96;

/// Where each run of `step` columns starts, to cover `width` columns of a tile.
#[inline(always)]
pub fn vectors(width: usize, step: usize) -> impl Iterator<Item = usize> {
    // The cap tells the compiler that no run leaves the tile, which removes the bounds checks.
    (0..width.div_ceil(step).min(TILE / step)).map(move |run| run * step)
}

/// The tiles of K(·, Z).
pub struct TileSource<'a, T> {
    z: Rows<'a>,
    /// Each leaf with its place among them. A precomputed kernel has none.
    tree: Option<Tree<(usize, PackedLeaf<T>)>>,
    level: Level,
}

/// One thread's scratch: some rows of X, and space for their values.
pub struct Band<T> {
    rows: Range<usize>,
    /// The rows, packed for each leaf of the kernel.
    loaded: Vec<PackedBand<T>>,
    /// The result, then one more for each level of sums and products.
    values: Vec<Buffer<T>>,
}

impl<'a, T: Real> TileSource<'a, T> {
    pub fn new(cpu: &Cpu, formula: &Formula, z: Rows<'a>) -> Result<Self> {
        let mut places = 0..;
        let tree = match formula {
            Formula::Precomputed => None,
            Formula::Computed(tree) => Some(tree.try_map(&mut |atom| {
                Ok((places.next().unwrap_or(0), PackedLeaf::new(cpu, atom, &z)?))
            })?),
        };
        Ok(Self { z, tree, level: cpu.level })
    }

    /// The multiply-adds that one entry takes.
    pub fn entry_cost(formula: &Formula, z: &Rows) -> f64 {
        let computed: f64 = formula.atoms().iter().map(|atom| packed::entry_cost(atom, z)).sum();
        precision_cost::<T>() * if formula.is_precomputed() { 2.0 * MEMORY_COST } else { computed }
    }

    /// The memory of the packed rows and a few bands. Solvers choose methods by it, so it must not
    /// depend on the thread count. The budget's headroom covers the other threads' bands.
    pub fn bytes(formula: &Formula, z: &Rows) -> usize {
        let (leaves, depth) = match formula {
            Formula::Precomputed => (0, 0),
            Formula::Computed(tree) => (tree.leaves().len(), tree.depth()),
        };
        let loaded = if z.matrix.is_sparse() { 0 } else { leaves * z.features() };
        let band = height(z) * (loaded + (depth + 1) * TILE) * size_of::<T>();
        formula.atoms().iter().map(|atom| PackedLeaf::<T>::bytes(atom, z)).sum::<usize>() + 2 * band
    }

    pub fn rows(&self) -> &Rows<'a> {
        &self.z
    }

    pub fn tiles(&self) -> usize {
        self.z.len().div_ceil(TILE)
    }

    /// The positions in Z of a tile's rows.
    pub fn span(&self, tile: usize) -> Range<usize> {
        span(&self.z, tile)
    }

    /// The best height of a band.
    pub fn height(&self) -> usize {
        height(&self.z)
    }

    /// The height that shares `rows` rows among the threads.
    pub fn height_for(&self, rows: usize, threads: usize) -> usize {
        let bands = rows.div_ceil(self.height()).next_multiple_of(threads).max(1);
        rows.div_ceil(bands).max(1).next_multiple_of(GROUP)
    }

    /// A tile's own rows, cut into bands.
    pub fn bands_of(&self, tile: usize) -> impl Iterator<Item = Range<usize>> {
        let (span, height) = (self.span(tile), self.height());
        span.clone().step_by(height).map(move |top| top..span.end.min(top + height))
    }

    /// A bound on the relative error of a distance statistic, and on the error of an inner
    /// product relative to the product of its rows' norms.
    pub fn rounding(&self) -> f64 {
        self.tree.iter().flat_map(Tree::leaves).map(|(_, leaf)| leaf.rounding()).fold(0.0, f64::max)
    }

    /// Scratch for up to `height` rows, a multiple of [`GROUP`].
    pub fn band(&self, height: usize) -> Band<T> {
        let levels = 1 + self.tree.as_ref().map_or(0, Tree::depth);
        Band {
            rows: 0..0,
            loaded: self
                .tree
                .iter()
                .flat_map(Tree::leaves)
                .map(|(_, leaf)| leaf.loaded(height))
                .collect(),
            values: (0..levels).map(|_| Buffer::scratch(height * TILE)).collect(),
        }
    }

    /// Makes the band hold the rows of X at these positions.
    pub fn load(&self, band: &mut Band<T>, x: &Rows, rows: Range<usize>) {
        fn visit<T: Real>(tree: &Tree<(usize, PackedLeaf<T>)>, band: &mut Band<T>, x: &Rows) {
            if let Tree::Leaf((place, leaf)) = tree {
                leaf.load(&mut band.loaded[*place], x, band.rows.clone());
            }
            tree.children().iter().for_each(|child| visit(child, band, x));
        }
        band.rows = rows;
        self.tree.iter().for_each(|tree| visit(tree, band, x));
    }

    /// The band's values against one tile, a row every [`TILE`] entries. Entries beyond the band's
    /// rows or the tile's are meaningless, but finite up to the end of the tile's last vector.
    pub fn evaluate<'b>(&self, band: &'b mut Band<T>, x: &Rows, tile: usize) -> &'b [T] {
        let (out, spare) = band.values.split_at_mut(1);
        self.write(self.place(x, band.rows.clone(), tile), &band.loaded, &mut out[0], spare);
        &band.values[0]
    }

    /// Like [`evaluate`](Self::evaluate), into `out`, which holds a whole number of groups of rows.
    pub fn evaluate_into(&self, band: &mut Band<T>, x: &Rows, tile: usize, out: &mut [T]) {
        self.write(
            self.place(x, band.rows.clone(), tile),
            &band.loaded,
            out,
            &mut band.values[1..],
        );
    }

    fn place<'p>(&'p self, x: &'p Rows, rows: Range<usize>, tile: usize) -> TilePosition<'p> {
        TilePosition { x, rows, z: &self.z, tile, level: self.level }
    }

    fn write(
        &self,
        place: TilePosition,
        loaded: &[PackedBand<T>],
        out: &mut [T],
        spare: &mut [Buffer<T>],
    ) {
        match &self.tree {
            Some(tree) => evaluate(tree, &place, loaded, out, spare),
            None => copy(&place, out),
        }
    }
}

/// Which block of K(X, Z) is being evaluated.
struct TilePosition<'a> {
    x: &'a Rows<'a>,
    rows: Range<usize>,
    z: &'a Rows<'a>,
    tile: usize,
    level: Level,
}

impl TilePosition<'_> {
    fn columns(&self) -> Range<usize> {
        span(self.z, self.tile)
    }
}

fn span(z: &Rows, tile: usize) -> Range<usize> {
    tile * TILE..z.len().min((tile + 1) * TILE)
}

fn height(z: &Rows) -> usize {
    if z.matrix.is_sparse() || z.features() > 16 { TALL_BAND } else { SHORT_BAND }
}

/// Writes the tree's values to `out`, with a `spare` buffer for each level of the tree.
fn evaluate<T: Real>(
    tree: &Tree<(usize, PackedLeaf<T>)>,
    place: &TilePosition,
    loaded: &[PackedBand<T>],
    out: &mut [T],
    spare: &mut [Buffer<T>],
) {
    let used = place.rows.len() * TILE;
    match tree {
        Tree::Leaf((at, leaf)) => leaf.evaluate(place, &loaded[*at], out.as_chunks_mut().0),
        Tree::Scaled(scale, inner) => {
            evaluate(inner, place, loaded, out, spare);
            for row in out[..used].chunks_exact_mut(TILE) {
                row[..place.columns().len()]
                    .iter_mut()
                    .for_each(|value| *value *= T::nearest(*scale));
            }
        }
        Tree::Sum(parts) | Tree::Product(parts) => {
            evaluate(&parts[0], place, loaded, out, spare);
            let (values, rest) = spare.split_at_mut(1);
            for part in &parts[1..] {
                evaluate(part, place, loaded, &mut values[0], rest);
                for (total, part) in
                    out[..used].chunks_exact_mut(TILE).zip(values[0].chunks_exact(TILE))
                {
                    let pairs = total.iter_mut().zip(&part[..place.columns().len()]);
                    if matches!(tree, Tree::Sum(_)) {
                        pairs.for_each(|(total, &value)| *total += value);
                    } else {
                        pairs.for_each(|(total, &value)| *total *= value);
                    }
                }
            }
        }
    }
}

/// A precomputed kernel's values are the entries of X.
fn copy<T: Real>(place: &TilePosition, out: &mut [T]) {
    for (i, out) in place.rows.clone().zip(out.chunks_exact_mut(TILE)) {
        let row = place.x.row(i);
        match place.z.list() {
            Some(numbers) => row.gather(numbers[place.columns()].iter().copied(), out, T::nearest),
            None => row.gather(place.columns(), out, T::nearest),
        }
    }
}
