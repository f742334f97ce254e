//! Adam (Kingma and Ba, 2015), with decay rates that suit a few dozen steps.

const BETA1: f64 = 0.7;
const BETA2: f64 = 0.9;
/// Gradients of ln L well below this are not worth following.
const EPSILON: f64 = 1e-5;

#[derive(Default)]
pub struct Adam {
    steps: i32,
    means: Vec<f64>,
    squares: Vec<f64>,
}

impl Adam {
    /// Adam's ascent direction. Each run of `group_size` entries shares one second moment, and has
    /// a norm of up to about 1.
    pub fn direction(&mut self, gradient: &[f64], group_size: usize) -> Vec<f64> {
        self.steps += 1;
        self.means.resize(gradient.len(), 0.0);
        self.squares.resize(gradient.len() / group_size, 0.0);
        for (mean, entry) in self.means.iter_mut().zip(gradient) {
            *mean += (1.0 - BETA1) * (entry - *mean);
        }
        for (square, run) in self.squares.iter_mut().zip(gradient.chunks(group_size)) {
            *square += (1.0 - BETA2) * (run.iter().map(|g| g * g).sum::<f64>() - *square);
        }
        let (first, second) = (1.0 - BETA1.powi(self.steps), 1.0 - BETA2.powi(self.steps));
        let size = |at: usize| (self.squares[at / group_size] / second).sqrt() + EPSILON;
        self.means.iter().enumerate().map(|(at, mean)| mean / first / size(at)).collect()
    }
}
