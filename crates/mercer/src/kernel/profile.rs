//! The scalar function that turns a pair statistic into a kernel value.

use std::f64::consts::PI;

use super::{Smoothness, squared_sine_pi};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Profile {
    /// s
    Identity,
    /// (γs + coef0)^degree
    Power { gamma: f64, coef0: f64, degree: u32 },
    /// tanh(γs + coef0)
    Tanh { gamma: f64, coef0: f64 },
    /// exp(−γs)
    Decay { gamma: f64 },
    /// p(r)·exp(−r), where r = rate·√s
    Matern { rate: f64, smoothness: Smoothness },
    /// (1 + γs/α)^−α
    RationalQuadratic { gamma: f64, alpha: f64 },
    /// exp(−γ sin²(π√s/period))
    Periodic { gamma: f64, period: f64 },
}

impl Smoothness {
    /// The a and b in p(r) = 1 + ar + br².
    #[inline(always)]
    pub(crate) fn polynomial(self) -> (f64, f64) {
        match self {
            Self::Half => (0.0, 0.0),
            Self::ThreeHalves => (1.0, 0.0),
            Self::FiveHalves => (1.0, 1.0 / 3.0),
        }
    }
}

impl Profile {
    pub fn value(self, statistic: f64) -> f64 {
        match self {
            Self::Identity => statistic,
            Self::Power { gamma, coef0, degree } => (gamma * statistic + coef0).powf(degree.into()),
            Self::Tanh { gamma, coef0 } => (gamma * statistic + coef0).tanh(),
            Self::Decay { .. }
            | Self::Matern { .. }
            | Self::RationalQuadratic { .. }
            | Self::Periodic { .. } => self.log_value(statistic).exp(),
        }
    }

    /// The value's logarithm, which stays finite where a radial value underflows. A negative
    /// value counts as 0.
    pub fn log_value(self, statistic: f64) -> f64 {
        match self {
            Self::Decay { gamma } => -gamma * statistic,
            Self::RationalQuadratic { gamma, alpha } => {
                -alpha * (gamma * statistic / alpha).ln_1p()
            }
            Self::Periodic { gamma, period } => -gamma * squared_sine_pi(statistic.sqrt() / period),
            Self::Matern { rate, smoothness } => {
                let (r, (a, b)) = (rate * statistic.sqrt(), smoothness.polynomial());
                (r * (a + b * r)).ln_1p() - r
            }
            Self::Identity | Self::Power { .. } | Self::Tanh { .. } => {
                self.value(statistic).max(0.0).ln()
            }
        }
    }

    /// The derivative with respect to the statistic, given the value there.
    #[inline(always)]
    pub fn slope(self, statistic: f64, value: f64) -> f64 {
        match self {
            Self::Identity => 1.0,
            Self::Power { degree: 0, .. } => 0.0,
            Self::Power { gamma, coef0, degree } => {
                gamma * f64::from(degree) * (gamma * statistic + coef0).powi(degree as i32 - 1)
            }
            Self::Tanh { gamma, .. } => gamma * (1.0 - value * value),
            Self::Decay { .. }
            | Self::Matern { .. }
            | Self::RationalQuadratic { .. }
            | Self::Periodic { .. } => value * self.log_slope(statistic),
        }
    }

    /// coef0/γ, which turns the slope into the derivative with respect to log coef0.
    pub fn relative_offset(self) -> f64 {
        match self {
            Self::Power { gamma, coef0, .. } | Self::Tanh { gamma, coef0 } if gamma > 0.0 => {
                coef0 / gamma
            }
            Self::Identity
            | Self::Power { .. }
            | Self::Tanh { .. }
            | Self::Decay { .. }
            | Self::Matern { .. }
            | Self::RationalQuadratic { .. }
            | Self::Periodic { .. } => 0.0,
        }
    }

    /// The derivative of a positive profile's logarithm. At the cusp of Matérn ½ it is taken as 0.
    #[inline(always)]
    pub fn log_slope(self, statistic: f64) -> f64 {
        match self {
            Self::Identity | Self::Power { .. } | Self::Tanh { .. } => {
                unreachable!("these profiles can be negative")
            }
            Self::Decay { gamma } => -gamma,
            Self::RationalQuadratic { gamma, alpha } => -gamma / (1.0 + gamma * statistic / alpha),
            Self::Periodic { gamma, period } => {
                let angle = 2.0 * PI * statistic.sqrt() / period;
                -gamma * (PI / period).powi(2) * if angle > 0.0 { angle.sin() / angle } else { 1.0 }
            }
            Self::Matern { rate, smoothness } => {
                let (r, (a, b)) = (rate * statistic.sqrt(), smoothness.polynomial());
                let fall = (1.0 - a + r * (a - 2.0 * b + b * r)) / (1.0 + r * (a + b * r));
                if r > 1e-100 { -rate * rate * fall / (2.0 * r) } else { 0.0 }
            }
        }
    }

    /// Whether the statistic is a distance, and the value falls from 1 as it grows.
    pub fn is_radial(self) -> bool {
        match self {
            Self::Decay { .. } | Self::Matern { .. } | Self::RationalQuadratic { .. } => true,
            Self::Identity | Self::Power { .. } | Self::Tanh { .. } | Self::Periodic { .. } => {
                false
            }
        }
    }

    /// What the statistic is multiplied by.
    pub fn gain(self) -> f64 {
        match self {
            Self::Identity => 1.0,
            Self::Power { gamma, .. } | Self::Tanh { gamma, .. } | Self::Decay { gamma } => gamma,
            Self::Matern { rate, .. } => rate * rate,
            Self::RationalQuadratic { gamma, .. } => gamma,
            Self::Periodic { period, .. } => period.powi(-2),
        }
    }

    /// A bound on the value's magnitude, given one on the statistic's.
    pub fn bound(self, statistic: f64) -> f64 {
        match self {
            Self::Identity => statistic,
            Self::Power { gamma, coef0, degree } => {
                Self::Power { gamma, coef0: coef0.abs(), degree }.value(statistic)
            }
            Self::Tanh { gamma, coef0 } => (gamma * statistic + coef0.abs()).tanh(),
            Self::Decay { .. }
            | Self::Matern { .. }
            | Self::RationalQuadratic { .. }
            | Self::Periodic { .. } => 1.0,
        }
    }
}
