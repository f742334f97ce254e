//! Adam (Kingma and Ba, 2015), with memories short enough for a few dozen steps.

const MOMENTUM: f64 = 0.7;
const MEMORY: f64 = 0.9;
/// Gradients of ln L well below this are not worth following.
const FLAT: f64 = 1e-5;

#[derive(Default)]
pub struct Adam {
    steps: i32,
    means: Vec<f64>,
    squares: Vec<f64>,
}

impl Adam {
    /// The direction of steepest recent rise. Each run of `together` entries has a norm of up to
    /// about 1.
    pub fn direction(&mut self, gradient: &[f64], together: usize) -> Vec<f64> {
        self.steps += 1;
        self.means.resize(gradient.len(), 0.0);
        self.squares.resize(gradient.len() / together, 0.0);
        for (mean, entry) in self.means.iter_mut().zip(gradient) {
            *mean += (1.0 - MOMENTUM) * (entry - *mean);
        }
        for (square, run) in self.squares.iter_mut().zip(gradient.chunks(together)) {
            *square += (1.0 - MEMORY) * (run.iter().map(|g| g * g).sum::<f64>() - *square);
        }
        let (first, second) = (1.0 - MOMENTUM.powi(self.steps), 1.0 - MEMORY.powi(self.steps));
        let size = |at: usize| (self.squares[at / together] / second).sqrt() + FLAT;
        self.means.iter().enumerate().map(|(at, mean)| mean / first / size(at)).collect()
    }
}
