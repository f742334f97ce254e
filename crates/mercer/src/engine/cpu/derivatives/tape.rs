//! A kernel's values on a batch of pairs, and their derivatives by reverse-mode differentiation.
//!
//! The forward pass keeps each node's values. The backward pass takes a weight for each pair, and
//! gives the derivative of the weighted sum with respect to every hyperparameter at once.

use fearless_simd::Level;

use crate::data::Row;
use crate::engine::cpu::lanes::lane_sum;
use crate::engine::cpu::tile::{TILE, apply_profile};
use crate::kernel::{Atom, LearnableAtom, Profile, Role, Statistic, Tree, dispatch};

/// One number for each pair.
pub type Pairs = [f64; TILE];

/// The vector loops work on whole runs of this many pairs.
const RUN: usize = 32;

pub struct Tape<'a> {
    /// Each feature of the pairs' two rows.
    pub x: Vec<Pairs>,
    pub z: Vec<Pairs>,
    /// The value of a white leaf, which is 0 unless a pair is one observation twice.
    pub white: Box<Pairs>,
    /// Each node comes after its children, so the last is the root.
    nodes: Vec<Node<'a>>,
    values: Vec<Pairs>,
    statistics: Vec<Pairs>,
    adjoints: Vec<Pairs>,
    /// The number of hyperparameters.
    pub parameters: usize,
    width: usize,
    level: Level,
}

#[derive(Clone, Copy)]
enum Node<'a> {
    /// A leaf, and the position of its first hyperparameter.
    Leaf(&'a LearnableAtom, usize),
    Sum(usize, usize),
    Product(usize, usize),
    Scaled {
        scale: f64,
        child: usize,
        parameter: usize,
    },
}

/// What the derivatives are taken with respect to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Variables {
    LogHyperparameters,
    /// The features of x. The kernel may not be the cosine or Tanimoto's.
    Features,
}

impl<'a> Tape<'a> {
    pub fn new(kernel: &'a Tree<LearnableAtom>, features: usize, level: Level) -> Self {
        let (mut nodes, mut parameters) = (Vec::new(), 0);
        flatten(kernel, &mut nodes, &mut parameters);
        let [x, z] = [(); 2].map(|()| vec![[0.0; TILE]; features]);
        let [values, statistics, adjoints] = [(); 3].map(|()| vec![[0.0; TILE]; nodes.len()]);
        let white = Box::new([0.0; TILE]);
        Self { x, z, white, nodes, values, statistics, adjoints, parameters, width: 0, level }
    }

    /// Makes a row the x of every pair.
    pub fn set_every_x(&mut self, row: Row) {
        self.x.iter_mut().enumerate().for_each(|(j, all)| all.fill(row.at(j)));
    }

    /// The kernel's values on the first `count` pairs.
    pub fn forward(&mut self, count: usize) -> &[f64] {
        self.width = count.next_multiple_of(RUN);
        let Self { x, z, white, nodes, values, statistics, level, .. } = self;
        let width = self.width.min(TILE);
        for (at, node) in nodes.iter().enumerate() {
            let (earlier, own) = values[..=at].split_at_mut(at);
            let (out, statistics) = (&mut own[0], &mut statistics[at]);
            dispatch!(*level, _ => match *node {
                Node::Leaf(LearnableAtom { atom: None, .. }, _) => *out = **white,
                Node::Leaf(LearnableAtom { atom: Some(atom), .. }, _) => {
                    write_statistics(atom, x, z, width, statistics);
                    *out = *statistics;
                }
                Node::Sum(a, b) => (0..width).for_each(|i| out[i] = earlier[a][i] + earlier[b][i]),
                Node::Product(a, b) => (0..width).for_each(|i| out[i] = earlier[a][i] * earlier[b][i]),
                Node::Scaled { scale, child, .. } => (0..width).for_each(|i| out[i] = scale * earlier[child][i]),
            });
            if let Node::Leaf(LearnableAtom { atom: Some(atom), .. }, _) = node {
                apply_profile(*level, atom.profile, own, width);
            }
        }
        &values[nodes.len() - 1][..count]
    }

    /// The pairs' weights for the next backward pass. They start at 0.
    pub fn weights(&mut self) -> &mut Pairs {
        let root = &mut self.adjoints[self.nodes.len() - 1];
        root.fill(0.0);
        root
    }

    /// Adds the derivatives of the weighted sum of the last values to `gradient`.
    pub fn backward(&mut self, variables: Variables, gradient: &mut [f64]) {
        dispatch!(self.level, _ => self.backward_inline(variables, gradient));
    }

    #[inline(always)]
    fn backward_inline(&mut self, variables: Variables, gradient: &mut [f64]) {
        let Self { x, z, nodes, values, statistics, adjoints, .. } = self;
        let width = self.width.min(TILE);
        for (at, node) in nodes.iter().enumerate().rev() {
            let (earlier, own) = adjoints.split_at_mut(at);
            let (adjoint, value, statistic) = (&own[0], &values[at], &statistics[at]);
            let (atom, roles, first) = match *node {
                Node::Leaf(LearnableAtom { atom: Some(atom), roles }, first) => {
                    (atom, roles, first)
                }
                Node::Leaf(..) => continue,
                Node::Sum(a, b) => {
                    (earlier[a], earlier[b]) = (*adjoint, *adjoint);
                    continue;
                }
                Node::Product(a, b) => {
                    for (child, other) in [(a, &values[b]), (b, &values[a])] {
                        let out = &mut earlier[child];
                        (0..width).for_each(|i| out[i] = adjoint[i] * other[i]);
                    }
                    continue;
                }
                Node::Scaled { scale, child, parameter } => {
                    let out = &mut earlier[child];
                    (0..width).for_each(|i| out[i] = scale * adjoint[i]);
                    if variables == Variables::LogHyperparameters {
                        gradient[parameter] += lane_sum(width, |i| adjoint[i] * value[i]);
                    }
                    continue;
                }
            };
            // These are the derivatives with respect to the statistic.
            let mut slopes = [0.0; TILE];
            macro_rules! write_slopes {
                ($profile:expr) => {
                    for i in 0..width {
                        slopes[i] = adjoint[i] * $profile.slope(statistic[i], value[i]);
                    }
                };
            }
            match atom.profile {
                Profile::Decay { gamma } => write_slopes!(Profile::Decay { gamma }),
                Profile::Matern { rate, smoothness } => {
                    write_slopes!(Profile::Matern { rate, smoothness })
                }
                Profile::Identity
                | Profile::Power { .. }
                | Profile::Tanh { .. }
                | Profile::RationalQuadratic { .. }
                | Profile::Periodic { .. } => write_slopes!(atom.profile),
            }
            if variables == Variables::Features {
                for (j, sum) in gradient.iter_mut().enumerate() {
                    let slope =
                        |i: usize| term_slope(atom.statistic, x[j][i], z[j][i], atom.factor(j));
                    *sum += (0..width).map(|i| slopes[i] * slope(i)).sum::<f64>();
                }
                continue;
            }
            let by_gain = lane_sum(width, |i| slopes[i] * statistic[i]);
            let by_exponent = || -> f64 {
                let term = |i: usize| adjoint[i] * value[i] * atom.profile.log_value(statistic[i]);
                (0..width).map(term).sum()
            };
            let power = atom.statistic.degree();
            for (role, sum) in roles.iter().zip(&mut gradient[first..]) {
                *sum += match (*role, atom.profile) {
                    (Role::Gamma, Profile::Periodic { .. }) => by_exponent(),
                    (Role::Gamma, _) => by_gain,
                    (Role::LengthScale(None), _) => -power * by_gain,
                    (Role::LengthScale(Some(j)), _) => {
                        let mut terms = [0.0; TILE];
                        add_terms(atom.statistic, &x[j], &z[j], atom.factor(j), width, &mut terms);
                        -power * lane_sum(width, |i| slopes[i] * terms[i])
                    }
                    (Role::Coef0, profile) => {
                        profile.relative_offset() * lane_sum(width, |i| slopes[i])
                    }
                    (Role::Alpha, _) => by_exponent() - by_gain,
                    (Role::Period, _) => -2.0 * by_gain,
                };
            }
        }
    }
}

/// Adds the tree's nodes, and returns the position of its root.
fn flatten<'a>(
    tree: &'a Tree<LearnableAtom>,
    nodes: &mut Vec<Node<'a>>,
    parameters: &mut usize,
) -> usize {
    let first = *parameters;
    match tree {
        Tree::Leaf(leaf) => {
            *parameters += leaf.roles.len();
            nodes.push(Node::Leaf(leaf, first));
        }
        Tree::Scaled(scale, inner) => {
            *parameters += 1;
            let child = flatten(inner, nodes, parameters);
            nodes.push(Node::Scaled { scale: *scale, child, parameter: first });
        }
        Tree::Sum(parts) | Tree::Product(parts) => {
            let join = if matches!(tree, Tree::Sum(_)) { Node::Sum } else { Node::Product };
            flatten(&parts[0], nodes, parameters);
            for part in &parts[1..] {
                let (left, right) = (nodes.len() - 1, flatten(part, nodes, parameters));
                nodes.push(join(left, right));
            }
        }
    }
    nodes.len() - 1
}

#[inline(always)]
fn write_statistics(atom: &Atom, x: &[Pairs], z: &[Pairs], width: usize, out: &mut Pairs) {
    *out = [0.0; TILE];
    match atom.statistic {
        Statistic::Cosine | Statistic::Tanimoto => write_by_rows(atom, x, z, &mut out[..width]),
        Statistic::Dot | Statistic::SquaredDistance | Statistic::Manhattan | Statistic::Chi2 => {
            for (j, (x, z)) in x.iter().zip(z).enumerate() {
                add_terms(atom.statistic, x, z, atom.factor(j), width, out);
            }
        }
    }
}

/// The statistics that are not sums over the features.
fn write_by_rows(atom: &Atom, x: &[Pairs], z: &[Pairs], out: &mut [f64]) {
    for (i, out) in out.iter_mut().enumerate() {
        let [x, z] = [x, z].map(|side| Vec::from_iter(side.iter().map(|feature| feature[i])));
        *out = atom.statistic_of(Row::dense(&x), Row::dense(&z));
    }
}

/// Adds one feature's term of a statistic that is a sum.
#[inline(always)]
fn add_terms(
    statistic: Statistic,
    x: &Pairs,
    z: &Pairs,
    factor: f64,
    width: usize,
    out: &mut Pairs,
) {
    macro_rules! add {
        ($statistic:ident) => {
            for i in 0..width {
                out[i] += Statistic::$statistic.term(x[i], z[i], factor);
            }
        };
    }
    match statistic {
        Statistic::SquaredDistance => add!(SquaredDistance),
        Statistic::Manhattan => add!(Manhattan),
        Statistic::Chi2 => add!(Chi2),
        Statistic::Dot | Statistic::Cosine | Statistic::Tanimoto => add!(Dot),
    }
}

/// The derivative of one feature's term with respect to x. At a kink it is taken as 0.
fn term_slope(statistic: Statistic, x: f64, z: f64, factor: f64) -> f64 {
    match statistic {
        Statistic::Dot => factor * factor * z,
        Statistic::SquaredDistance => 2.0 * factor * factor * (x - z),
        Statistic::Manhattan | Statistic::Chi2 if x == z => 0.0,
        Statistic::Manhattan => factor * (x - z).signum(),
        Statistic::Chi2 => factor * (x - z) * (x + 3.0 * z) / (x + z).powi(2),
        Statistic::Cosine | Statistic::Tanimoto => unreachable!("the caller refuses these"),
    }
}
