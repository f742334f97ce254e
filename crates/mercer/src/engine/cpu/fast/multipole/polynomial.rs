//! The exact algebra of the method: moments of the sources, their translation into a polynomial
//! about the targets, and its values.
//!
//! Let s and t be positions from the centers of the source and target cells, in widths. If the
//! kernel is the polynomial Σ D_γ (t − s)^γ/γ!, then its sum over sources with weights v is
//! Σ L_α t^α/α!, where L_α = Σ_β D_(α+β) M_β and the moments are M_β = Σ v·(−s)^β/β!.

use fearless_simd::{Level, f64x8, prelude::*};

use crate::engine::cpu::fast::stationary::{MAX_FEATURES, Position};
use crate::kernel::dispatch;

pub const LANES: usize = 8;

/// One number for each of several points, or of several interactions.
pub type Lanes = [f64; LANES];

/// The monomials up to some degree, in order of degree, so that a lower degree is a prefix.
pub struct Terms {
    pub exponents: Vec<[usize; MAX_FEATURES]>,
    /// α! for each term α.
    pub factorials: Vec<f64>,
    /// The number of terms up to each degree.
    counts: Vec<usize>,
    /// Each term but the first is an earlier term times one feature.
    recurrence: Vec<(usize, usize)>,
    /// For each term α, the position of α + β for each term β.
    sums: Vec<Vec<u16>>,
    /// Each term's position, by its exponents as the digits of one number.
    positions: Vec<u16>,
}

impl Terms {
    pub fn new(features: usize, degree: usize) -> Self {
        let (mut exponents, mut counts) = (Vec::new(), Vec::new());
        for total in 0..=degree {
            for c in 0..=(if features > 2 { total } else { 0 }) {
                let bs = 0..=(if features > 1 { total - c } else { 0 });
                exponents.extend(bs.map(|b| [total - b - c, b, c]));
            }
            counts.push(exponents.len());
        }
        let factorial = |&n: &usize| (1..=n).map(|k| k as f64).product::<f64>();
        let factorials = exponents.iter().map(|all| all.iter().map(factorial).product()).collect();
        let (recurrence, sums) = Default::default();
        let positions = vec![0; (degree + 1).pow(features as u32)];
        let mut terms = Self { exponents, factorials, counts, recurrence, sums, positions };
        for at in 0..terms.exponents.len() {
            let key = terms.key(terms.exponents[at]);
            terms.positions[key] = at as u16;
        }
        for at in 0..terms.exponents.len() {
            let own = terms.exponents[at];
            if let Some(j) = own.iter().position(|&exponent| exponent > 0) {
                let mut lower = own;
                lower[j] -= 1;
                terms.recurrence.push((terms.position(lower), j));
            }
            let others = &terms.exponents[..terms.count(degree - own.iter().sum::<usize>())];
            let sum = |other: &[usize; MAX_FEATURES]| std::array::from_fn(|j| own[j] + other[j]);
            let sums = others.iter().map(|other| terms.position(sum(other)) as u16).collect();
            terms.sums.push(sums);
        }
        terms
    }

    pub fn degree(&self) -> usize {
        self.counts.len() - 1
    }

    pub fn count(&self, degree: usize) -> usize {
        self.counts[degree]
    }

    pub fn position(&self, exponents: [usize; MAX_FEATURES]) -> usize {
        self.positions[self.key(exponents)].into()
    }

    fn key(&self, [a, b, c]: [usize; MAX_FEATURES]) -> usize {
        a + self.counts.len() * (b + self.counts.len() * c)
    }

    /// The multiply-adds of one translation of this degree.
    pub fn translation_size(&self, degree: usize) -> usize {
        let of_degree = |n: usize| self.count(n) - n.checked_sub(1).map_or(0, |n| self.count(n));
        (0..=degree).map(|n| of_degree(n) * self.count(degree - n)).sum()
    }

    /// Writes as many monomials of these points as `out` holds.
    #[inline(always)]
    fn monomials<S: Simd>(&self, simd: S, points: &[Lanes; MAX_FEATURES], out: &mut [Lanes]) {
        out[0] = [1.0; LANES];
        for (at, &(earlier, j)) in (1..out.len()).zip(&self.recurrence) {
            let product = load(simd, &out[earlier]) * load(simd, &points[j]);
            product.store_array(&mut out[at]);
        }
    }

    /// For each column, adds its weights times each monomial of the points to its run of `sums`.
    pub fn add_moments(
        &self,
        level: Level,
        points: &[Lanes; MAX_FEATURES],
        weights: &[Lanes],
        scratch: &mut [Lanes],
        sums: &mut [Lanes],
    ) {
        dispatch!(level, simd => add_moments(simd, self, points, weights, scratch, sums));
    }

    /// Adds Σ_β D_(α+β) M_β to each of the `locals`, lane by lane, up to this total degree.
    pub fn translate(
        &self,
        level: Level,
        degree: usize,
        derivatives: &[Lanes],
        moments: &[Lanes],
        locals: &mut [Lanes],
    ) {
        dispatch!(level, simd => translate(simd, self, degree, derivatives, moments, locals));
    }

    /// For each column, writes the value at the points of its run of `coefficients`.
    pub fn evaluate(
        &self,
        level: Level,
        points: &[Lanes; MAX_FEATURES],
        coefficients: &[f64],
        scratch: &mut [Lanes],
        values: &mut [Lanes],
    ) {
        dispatch!(level, simd => evaluate(simd, self, points, coefficients, scratch, values));
    }

    /// For each way to reflect the features, as bits, the sign that each term takes.
    pub fn reflections(&self) -> Vec<Vec<f64>> {
        let sign = |bits: usize, exponents: &[usize; MAX_FEATURES]| {
            let flips: usize = (0..MAX_FEATURES).map(|j| (bits >> j & 1) * exponents[j]).sum();
            if flips.is_multiple_of(2) { 1.0 } else { -1.0 }
        };
        let signs = |bits| self.exponents.iter().map(|exponents| sign(bits, exponents)).collect();
        (0..1 << MAX_FEATURES).map(signs).collect()
    }
}

/// The bits of the features in which an offset is negative.
pub fn reflection_of(offset: Position) -> usize {
    (0..MAX_FEATURES).map(|j| usize::from(offset[j] < 0.0) << j).sum()
}

#[inline(always)]
fn load<S: Simd>(simd: S, lanes: &Lanes) -> f64x8<S> {
    f64x8::load_array_ref(simd, lanes)
}

#[inline(always)]
fn add_moments<S: Simd>(
    simd: S,
    terms: &Terms,
    points: &[Lanes; MAX_FEATURES],
    weights: &[Lanes],
    monomials: &mut [Lanes],
    sums: &mut [Lanes],
) {
    terms.monomials(simd, points, monomials);
    for (weights, sums) in weights.iter().zip(sums.chunks_exact_mut(monomials.len())) {
        let weights = load(simd, weights);
        for (sum, monomial) in sums.iter_mut().zip(&*monomials) {
            load(simd, monomial).mul_add(weights, load(simd, sum)).store_array(sum);
        }
    }
}

#[inline(always)]
fn translate<S: Simd>(
    simd: S,
    terms: &Terms,
    degree: usize,
    derivatives: &[Lanes],
    moments: &[Lanes],
    locals: &mut [Lanes],
) {
    let mut first = 0;
    for own in 0..=degree {
        let (moments, end) = (&moments[..terms.count(degree - own)], terms.count(own));
        let (pairs, last) = moments.as_chunks::<2>();
        for (local, sums) in locals[first..end].iter_mut().zip(&terms.sums[first..end]) {
            // Two sums, so that one multiply-add need not wait for the one before.
            let (mut even, mut odd) = (load(simd, local), f64x8::splat(simd, 0.0));
            for ([a, b], &[i, j]) in pairs.iter().zip(sums.as_chunks::<2>().0) {
                even = load(simd, &derivatives[usize::from(i)]).mul_add(load(simd, a), even);
                odd = load(simd, &derivatives[usize::from(j)]).mul_add(load(simd, b), odd);
            }
            if let [last] = last {
                let at = usize::from(sums[moments.len() - 1]);
                even = load(simd, &derivatives[at]).mul_add(load(simd, last), even);
            }
            (even + odd).store_array(local);
        }
        first = end;
    }
}

#[inline(always)]
fn evaluate<S: Simd>(
    simd: S,
    terms: &Terms,
    points: &[Lanes; MAX_FEATURES],
    coefficients: &[f64],
    monomials: &mut [Lanes],
    values: &mut [Lanes],
) {
    terms.monomials(simd, points, monomials);
    let (pairs, last) = monomials.as_chunks::<2>();
    for (values, coefficients) in values.iter_mut().zip(coefficients.chunks_exact(monomials.len()))
    {
        let (mut even, mut odd) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
        for ([a, b], &[i, j]) in pairs.iter().zip(coefficients.as_chunks::<2>().0) {
            even = load(simd, a).mul_add(i, even);
            odd = load(simd, b).mul_add(j, odd);
        }
        if let [last] = last {
            even = load(simd, last).mul_add(coefficients[monomials.len() - 1], even);
        }
        (even + odd).store_array(values);
    }
}
