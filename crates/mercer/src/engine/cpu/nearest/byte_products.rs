//! Inner products of rows that are rounded to bytes, with a loop for each instruction set.
//!
//! A row's features come in fours, called quads, and its quads in blocks. Within a block, the first two
//! features of every quad form one half, and the last two the other. No level exceeds [`MAX_LEVEL`], and
//! no half is longer than [`MAX_NORM`]. So the product of two halves fits in 16 bits, whatever wraps
//! around on the way, and a processor without VNNI widens its sums only once for each block.

use fearless_simd::{Level, i16x8, prelude::*};

use crate::engine::cpu::tile::{GROUP, TILE};
use crate::kernel::dispatch;

/// The greatest magnitude of a level. A stored row's levels are raised by this much, because x86
/// multiplies unsigned bytes by signed ones. The sum of two such products cannot saturate.
pub const MAX_LEVEL: i8 = 90;
/// The whole part of √32,767.
pub const MAX_NORM: f32 = 181.0;
/// The most quads in a block.
pub const BLOCK: usize = 64;
/// The stored rows that lie side by side.
pub const PANEL: usize = 16;

/// One quad of each row of a panel.
pub type PanelQuad = [[u8; 4]; PANEL];
/// One quad of each query of a group.
pub type GroupQuad = [[i8; 4]; GROUP];
/// For each query and each half of a block, what takes the raising of the stored levels back.
pub type Corrections = [[i32; 2]; GROUP];

/// Some queries, ready to be multiplied.
#[derive(Clone, Copy)]
pub struct Group<'a> {
    pub quads: &'a [GroupQuad],
    /// One for each block.
    pub corrections: &'a [Corrections],
    /// The quads in each block but the last.
    pub block: usize,
}

/// The products of the group's first `G` queries with a whole tile, which holds one panel after another.
pub fn products<const G: usize>(
    level: Level,
    group: Group,
    tile: &[PanelQuad],
    out: &mut [[i32; TILE]; GROUP],
) {
    #[cfg(target_arch = "x86_64")]
    if let Some(token) = level.as_avx512() {
        return x86::by_vnni::<G>(token, group, tile, out);
    } else if let Some(token) = level.as_avx2() {
        return x86::by_avx2::<G>(token, group, tile, out);
    }
    let _ = level;
    by_16_bits::<G>(group, tile, out);
}

/// Plain 16-bit arithmetic on four rows at a time, which the compiler turns into NEON or SSE2.
fn by_16_bits<const G: usize>(group: Group, tile: &[PanelQuad], out: &mut [[i32; TILE]; GROUP]) {
    out[..G].iter_mut().for_each(|row| row.fill(0));
    let mut widened = [[[0_i16; 8]; G]; BLOCK];
    for (block, (queries, corrections)) in
        group.quads.chunks(group.block).zip(group.corrections).enumerate()
    {
        for (wide, quad) in widened.iter_mut().zip(queries) {
            *wide = std::array::from_fn(|g| std::array::from_fn(|at| quad[g][at % 4].into()));
        }
        for first in (0..TILE).step_by(4) {
            let start = first / PANEL * group.quads.len() + block * group.block;
            let (panel, part) = (&tile[start..][..queries.len()], first % PANEL / 4);
            let sums = dispatch!(Level::baseline(), simd => four_rows(simd, panel, part, &widened));
            for ((sums, out), corrections) in sums.iter().zip(&mut *out).zip(corrections) {
                for (total, quad) in out[first..].iter_mut().zip(sums.as_chunks::<4>().0) {
                    let half = |h: usize| {
                        quad[2 * h]
                            .wrapping_add(quad[2 * h + 1])
                            .wrapping_add(corrections[h] as i16)
                    };
                    *total += i32::from(half(0)) + i32::from(half(1));
                }
            }
        }
    }
}

/// For each query and each row of one quarter of a panel, the wrapped sum at each place of a quad.
#[inline(always)]
fn four_rows<S: Simd, const G: usize>(
    simd: S,
    panel: &[PanelQuad],
    part: usize,
    queries: &[[[i16; 8]; G]],
) -> [[i16; 16]; G] {
    let mut sums = [[i16x8::splat(simd, 0); 2]; G];
    for (rows, queries) in panel.iter().zip(queries) {
        let (bytes, mut levels) = (rows.as_chunks::<4>().0[part].as_flattened(), [0; 16]);
        for at in 0..16 {
            levels[at] = i16::from(bytes[at]);
        }
        for g in 0..G {
            let query = i16x8::from_slice(simd, &queries[g]);
            sums[g][0] += i16x8::from_slice(simd, &levels[..8]) * query;
            sums[g][1] += i16x8::from_slice(simd, &levels[8..]) * query;
        }
    }
    sums.map(|[low, high]| bytemuck::cast([<[i16; 8]>::from(low), high.into()]))
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::cast;
    use fearless_simd::{i32x16, prelude::*, u8x64};

    use super::{GROUP, Group, PANEL, PanelQuad, TILE};

    fearless_simd::kernel!(
        pub fn by_avx2<const G: usize>(
            _token: Avx2,
            group: Group<'_>,
            tile: &[PanelQuad],
            out: &mut [[i32; TILE]; GROUP],
        ) {
            for (at, panel) in tile.chunks_exact(group.quads.len()).enumerate() {
                let blocks = panel.chunks(group.block).zip(group.quads.chunks(group.block));
                let mut totals = [[_mm256_setzero_si256(); 2]; G];
                for ((rows, queries), corrections) in blocks.zip(group.corrections) {
                    let mut sums = [[_mm256_setzero_si256(); 2]; G];
                    for g in 0..G {
                        let [low, high] = corrections[g];
                        sums[g] = [_mm256_set1_epi32(low & 0xFFFF | high << 16); 2];
                    }
                    for (rows, queries) in rows.iter().zip(queries) {
                        let rows: [__m256i; 2] = cast(*rows);
                        for g in 0..G {
                            let query = _mm256_set1_epi32(cast(queries[g]));
                            for v in 0..2 {
                                let pairs = _mm256_maddubs_epi16(rows[v], query);
                                sums[g][v] = _mm256_add_epi16(sums[g][v], pairs);
                            }
                        }
                    }
                    for g in 0..G {
                        for v in 0..2 {
                            let halves = _mm256_madd_epi16(sums[g][v], _mm256_set1_epi16(1));
                            totals[g][v] = _mm256_add_epi32(totals[g][v], halves);
                        }
                    }
                }
                for g in 0..G {
                    out[g].as_chunks_mut::<PANEL>().0[at] = cast(totals[g]);
                }
            }
        }
    );

    fearless_simd::kernel!(
        pub fn by_vnni<const G: usize>(
            token: Avx512,
            group: Group<'_>,
            tile: &[PanelQuad],
            out: &mut [[i32; TILE]; GROUP],
        ) {
            const PANELS: usize = 4;
            let (depth, mut start) = (group.quads.len(), [[_mm512_setzero_si512(); PANELS]; G]);
            for g in 0..G {
                let correction = group.corrections.iter().flat_map(|block| block[g]).sum();
                start[g] = [_mm512_set1_epi32(correction); PANELS];
            }
            for (at, panels) in tile.chunks_exact(PANELS * depth).enumerate() {
                let mut sums = start;
                for (quad, queries) in group.quads.iter().enumerate() {
                    let mut rows = [_mm512_setzero_si512(); PANELS];
                    for v in 0..PANELS {
                        rows[v] = u8x64::from_slice(token, panels[v * depth + quad].as_flattened())
                            .into();
                    }
                    for g in 0..G {
                        let query = _mm512_set1_epi32(cast(queries[g]));
                        for v in 0..PANELS {
                            sums[g][v] = _mm512_dpbusd_epi32(sums[g][v], rows[v], query);
                        }
                    }
                }
                for g in 0..G {
                    for (v, sum) in sums[g].into_iter().enumerate() {
                        let totals: i32x16<_> = sum.simd_into(token);
                        out[g].as_chunks_mut::<PANEL>().0[PANELS * at + v] = totals.into();
                    }
                }
            }
        }
    );
}
