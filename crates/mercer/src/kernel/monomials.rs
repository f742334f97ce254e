//! Every monomial in d variables up to a degree: the terms of polynomial and Taylor features.

/// Monomials in order of degree, and within a degree in the order x₀², x₀x₁, …, x₁², ….
#[derive(Clone, Debug)]
pub struct Monomials(Vec<Monomial>);

/// An earlier monomial times one variable. The first monomial is 1, and has degree 0.
#[derive(Clone, Copy, Debug)]
struct Monomial {
    parent: usize,
    variable: usize,
    degree: u32,
    /// The power of `variable`, which is the last variable present.
    power: u32,
}

impl Monomials {
    /// How many there are: C(variables + degree, degree). As a float it cannot overflow.
    pub fn count(variables: usize, degree: u32) -> f64 {
        let (small, large) = (variables.min(degree as usize), variables.max(degree as usize));
        // Past this many factors the count is infinite anyway.
        (1..=small.min(2048)).fold(1.0, |count, i| count * (large + i) as f64 / i as f64).round()
    }

    pub fn new(variables: usize, degree: u32) -> Self {
        let mut all = vec![Monomial { parent: 0, variable: 0, degree: 0, power: 0 }];
        let mut parent = 0;
        while let Some(&base) = all.get(parent).filter(|base| base.degree < degree) {
            all.extend((base.variable..variables).map(|variable| Monomial {
                parent,
                variable,
                degree: base.degree + 1,
                power: if variable == base.variable { base.power + 1 } else { 1 },
            }));
            parent += 1;
        }
        Self(all)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// A monomial as text, such as `a^2 b`.
    pub fn name(&self, mut term: usize, variables: &[impl AsRef<str>]) -> String {
        let mut factors = Vec::new();
        while term > 0 {
            let Monomial { variable, power, .. } = self.0[term];
            let name = variables[variable].as_ref();
            factors.insert(0, if power == 1 { name.to_owned() } else { format!("{name}^{power}") });
            term = (0..power).fold(term, |term, _| self.0[term].parent);
        }
        if factors.is_empty() { "1".into() } else { factors.join(" ") }
    }

    pub fn degrees(&self) -> impl Iterator<Item = u32> {
        self.0.iter().map(|monomial| monomial.degree)
    }

    /// Writes first·xᵃ·√(|a|!/a!) for each monomial xᵃ, times `step(j)` for every j from 1 to |a|.
    /// By the multinomial theorem the terms of degree p then have the inner product ⟨x, z⟩ᵖ, times
    /// the squares of those steps.
    pub fn write(&self, x: &[f64], first: f64, step: impl Fn(u32) -> f64, out: &mut [f64]) {
        out[0] = first;
        for (at, monomial) in self.0.iter().enumerate().skip(1) {
            let multiplicity = (f64::from(monomial.degree) / f64::from(monomial.power)).sqrt();
            out[at] =
                out[monomial.parent] * x[monomial.variable] * multiplicity * step(monomial.degree);
        }
    }
}
