//! Points rounded to bytes, and the lower bound that they give on the distance between two points.
//!
//! If x̂ lies within eₓ of x, then ‖x − z‖ ≥ ‖x̂ − ẑ‖ − eₓ − e_z. Each point has a scale of its own, and its
//! error is measured, so the bound holds for any data.

use fearless_simd::{Level, f32x16, i32x16, prelude::*};

use super::byte_products::{
    BLOCK, Corrections, Group, GroupQuad, MAX_LEVEL, MAX_NORM, PANEL, PanelQuad, products,
};
use super::candidates::lanes_of;
use crate::engine::cpu::Cpu;
use crate::engine::cpu::buffer::Buffer;
use crate::engine::cpu::tile::{GROUP, TILE};
use crate::error::Result;
use crate::kernel::dispatch;

/// The most features for which the sums of products fit in 32 bits.
pub const MAX_FEATURES: usize = 1 << 16;
/// The values that are rounded at a time.
const LANES: usize = 16;
/// A bound on the relative error of a few float32 operations.
const ROUNDING: f32 = 2e-6;
/// The least scale and error, below which squares would underflow.
const FLOOR: f32 = 1e-15;

/// Points to be rounded, one after another, each with a bound on the error that it has already.
pub struct Points {
    pub values: Vec<f32>,
    pub errors: Vec<f32>,
}

/// What a rounded point has besides its levels.
#[derive(Clone, Copy, Default)]
struct Rounded {
    scale: f32,
    /// A little less than its squared norm.
    square: f32,
    error: f32,
}

/// The same for each row of a tile.
#[derive(Clone)]
struct RoundedTile {
    scales: [f32; TILE],
    squares: [f32; TILE],
    errors: [f32; TILE],
}

pub struct Quantized {
    features: usize,
    len: usize,
    /// The quads in each block but the last.
    block: usize,
    panels: Buffer<PanelQuad>,
    tiles: Vec<RoundedTile>,
}

/// A batch of rounded queries.
pub struct QuantizedQueries {
    quads: Vec<GroupQuad>,
    corrections: Vec<Corrections>,
    rounded: Vec<Rounded>,
}

impl Quantized {
    pub fn bytes(len: usize, features: usize) -> f64 {
        len.next_multiple_of(TILE) as f64 * (features + 16) as f64
    }

    /// Rounds `len` points. `points` gives those at a range of positions, for about `cost` multiply-adds
    /// each.
    pub fn new(
        cpu: &Cpu,
        (len, features): (usize, usize),
        cost: f64,
        points: &(dyn Fn(std::ops::Range<usize>) -> Points + Sync),
    ) -> Result<Self> {
        const RUN: usize = 96;
        let depth = features.div_ceil(4);
        let block = depth.div_ceil(depth.div_ceil(BLOCK)).next_multiple_of(LANES / 4);
        let empty = RoundedTile { scales: [0.0; TILE], squares: [0.0; TILE], errors: [0.0; TILE] };
        let mut tiles = vec![empty; len.div_ceil(TILE)];
        let mut panels = Buffer::<PanelQuad>::zeroed(tiles.len() * depth * (TILE / PANEL))?;
        let work = panels.chunks_mut(depth * (TILE / PANEL)).zip(&mut tiles).enumerate();
        cpu.workers.for_each(cost * len as f64, work, |(tile, (panels, own))| {
            for first in (tile * TILE..len.min((tile + 1) * TILE)).step_by(RUN) {
                let run = points(first..len.min(first + RUN));
                round_all(cpu.level, &run, (features, block), |at, levels, rounded| {
                    let at = first % TILE + at;
                    for (slots, quad) in
                        panels[at / PANEL * depth..][..depth].iter_mut().zip(levels)
                    {
                        slots[at % PANEL] = quad.map(|level| level.wrapping_add(MAX_LEVEL) as u8);
                    }
                    (own.scales[at], own.squares[at], own.errors[at]) =
                        (rounded.scale, rounded.square, rounded.error);
                });
            }
        })?;
        Ok(Self { features, len, block, panels, tiles })
    }

    pub fn tiles(&self) -> usize {
        self.tiles.len()
    }

    fn depth(&self) -> usize {
        self.features.div_ceil(4)
    }

    pub fn queries(&self, level: Level, points: &Points) -> QuantizedQueries {
        let (groups, depth) = (points.errors.len().div_ceil(GROUP), self.depth());
        let blocks = depth.div_ceil(self.block);
        let mut all = QuantizedQueries {
            quads: vec![GroupQuad::default(); groups * depth],
            corrections: vec![Corrections::default(); groups * blocks],
            rounded: Vec::new(),
        };
        round_all(level, points, (self.features, self.block), |at, levels, rounded| {
            let (group, g) = (at / GROUP, at % GROUP);
            for (place, quad) in levels[..depth].iter().enumerate() {
                all.quads[group * depth + place][g] = *quad;
                let halves = &mut all.corrections[group * blocks + place / self.block][g];
                (0..4).for_each(|j| halves[j / 2] -= i32::from(MAX_LEVEL) * i32::from(quad[j]));
            }
            all.rounded.push(rounded);
        });
        all
    }

    /// Visits each query and each row of the tile that may be within that query's radius, with a lower
    /// bound on their distance. A negative radius admits nothing.
    pub fn screen(
        &self,
        level: Level,
        (queries, radii): (&QuantizedQueries, &[f32]),
        tile: usize,
        visit: &mut dyn FnMut(usize, usize, f32),
    ) {
        let (depth, own, mut dots) = (self.depth(), &self.tiles[tile], [[0; TILE]; GROUP]);
        let panels = &self.panels[tile * depth * (TILE / PANEL)..][..depth * (TILE / PANEL)];
        let groups =
            queries.quads.chunks(depth).zip(queries.corrections.chunks(depth.div_ceil(self.block)));
        for (first, (quads, corrections)) in (0..).step_by(GROUP).zip(groups) {
            let (group, members) = (
                Group { quads, corrections, block: self.block },
                first..radii.len().min(first + GROUP),
            );
            match members.len() {
                1 => products::<1>(level, group, panels, &mut dots),
                _ => products::<GROUP>(level, group, panels, &mut dots),
            }
            dispatch!(level, simd => {
                for (query, dots) in members.zip(&dots).filter(|(query, _)| radii[*query] >= 0.0) {
                    let ball = (queries.rounded[query], radii[query]);
                    own.screen(simd, dots, ball, &mut |at, bound| {
                        if tile * TILE + at < self.len {
                            visit(query, tile * TILE + at, bound);
                        }
                    });
                }
            });
        }
    }
}

impl RoundedTile {
    #[inline(always)]
    fn screen<S: Simd>(
        &self,
        simd: S,
        dots: &[i32; TILE],
        (x, radius): (Rounded, f32),
        visit: &mut impl FnMut(usize, f32),
    ) {
        let reach = (radius + x.error) * (1.0 + ROUNDING);
        for at in (0..TILE / LANES).map(|run| run * LANES) {
            let dots = i32x16::from_slice(simd, &dots[at..at + LANES]).to_float::<f32x16<S>>();
            let scaled = dots * f32x16::from_slice(simd, &self.scales[at..at + LANES]);
            let squares = scaled
                .mul_add(-2.0 * x.scale, f32x16::from_slice(simd, &self.squares[at..at + LANES]));
            let reaches = f32x16::from_slice(simd, &self.errors[at..at + LANES]) + reach;
            let passing = squares.simd_le(reaches.mul_add(reaches, -x.square));
            if passing.any_true() {
                let squares: [f32; LANES] = squares.into();
                for lane in lanes_of(passing.to_bitmask()) {
                    let rough = (squares[lane] + x.square).max(0.0).sqrt() * (1.0 - ROUNDING);
                    visit(at + lane, (rough - x.error - self.errors[at + lane]).max(0.0));
                }
            }
        }
    }
}

/// Visits each point's position, its levels, and the rest of its rounding.
fn round_all(
    level: Level,
    points: &Points,
    (features, block): (usize, usize),
    mut visit: impl FnMut(usize, &[[i8; 4]], Rounded),
) {
    let runs = features.div_ceil(LANES);
    let (mut padded, mut levels) = (vec![[0.0; LANES]; runs], vec![[0; LANES]; runs]);
    for (at, (point, error)) in points.values.chunks_exact(features).zip(&points.errors).enumerate()
    {
        padded.as_flattened_mut()[..features].copy_from_slice(point);
        let mut rounded =
            dispatch!(level, simd => round(simd, &padded, 4 * block / LANES, &mut levels));
        rounded.error += error;
        visit(at, levels.as_flattened().as_chunks().0, rounded);
    }
}

/// Rounds a point as finely as the integer products allow. A block has `runs` runs of values.
#[inline(always)]
fn round<S: Simd>(
    simd: S,
    point: &[[f32; LANES]],
    runs: usize,
    levels: &mut [[i8; LANES]],
) -> Rounded {
    let (zero, mut longest) = (f32x16::splat(simd, 0.0), 0.0_f32);
    let mut peaks = zero;
    for block in point.chunks(runs) {
        let mut squares = zero;
        for values in block {
            let values = f32x16::from_slice(simd, values);
            (peaks, squares) = (peaks.max(values.abs()), values.mul_add(values, squares));
        }
        let (squares, mut halves): ([f32; LANES], _) = (squares.into(), [0.0_f32; 2]);
        (0..LANES).for_each(|lane| halves[lane % 4 / 2] += squares[lane]);
        longest = longest.max(halves[0]).max(halves[1]);
    }
    // Rounding lengthens a half by at most half a level in each of its features.
    let room = MAX_NORM - 0.51 * ((runs * LANES / 2) as f32).sqrt();
    let scale = (peaks.reduce_max() / f32::from(MAX_LEVEL)).max(longest.sqrt() / room).max(FLOOR);

    // Adding this rounds to a whole number, which is then in the low bits.
    const SHIFT: f32 = (3 << 22) as f32;
    let (mut errors, mut square) = (zero, 0_i64);
    for (block, levels) in point.chunks(runs).zip(levels.chunks_mut(runs)) {
        let mut squares = zero;
        for (values, levels) in block.iter().zip(levels) {
            let values = f32x16::from_slice(simd, values);
            let shifted = values.mul_add(scale.recip(), SHIFT);
            let (whole, bits): (_, [i32; LANES]) =
                (shifted - SHIFT, shifted.bitcast::<i32x16<S>>().into());
            let left = whole.mul_add(-scale, values);
            (errors, squares) = (left.mul_add(left, errors), whole.mul_add(whole, squares));
            for lane in 0..LANES {
                levels[lane] = bits[lane] as i8;
            }
        }
        square += squares.reduce_sum() as i64;
    }
    let square = square as f32 * scale * scale;
    let error = 1.001 * errors.reduce_sum().sqrt() + ROUNDING * square.sqrt() + FLOOR;
    Rounded { scale, square: square * (1.0 - ROUNDING), error }
}
