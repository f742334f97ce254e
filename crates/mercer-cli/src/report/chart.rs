//! A small chart with labeled axes, which `templates/chart.html` draws as SVG.
//!
//! The page's style sheet gives the colors and type, and scales it to any screen.

use std::ops::Range;

use askama::Template;

use crate::output::significant;

/// A scatter plot shows at most this many points.
const MAX_DOTS: usize = 1500;

#[derive(Template)]
#[template(path = "chart.html")]
pub struct Chart {
    title: String,
    caption: String,
    x: Axis,
    y: Axis,
    dots: Vec<Point>,
    /// Points that are joined by a line, each with its radius.
    markers: Vec<(Point, f64)>,
    /// Lines, each with its name.
    curves: Vec<(String, Vec<Point>)>,
    /// Two opposite corners of each bar.
    bars: Vec<(Point, Point)>,
    /// The ends of a dashed line.
    reference_line: Option<(Point, Point)>,
}

type Point = (f64, f64);

pub struct Axis {
    label: String,
    values: Range<f64>,
    /// The coordinates in the SVG that those values map to.
    pixels: Range<f64>,
}

impl Axis {
    /// An axis that holds all these values.
    pub fn new(label: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) = extent(values);
        let margin = 0.04 * (high - low);
        Self { label: label.into(), values: low - margin..high + margin, pixels: 0.0..1.0 }
    }

    fn position(&self, value: f64) -> f64 {
        let share = (value - self.values.start) / (self.values.end - self.values.start);
        (10.0 * (self.pixels.start + share * (self.pixels.end - self.pixels.start))).round() / 10.0
    }

    /// Up to six ticks at round values, each with its coordinate and its label.
    fn ticks(&self) -> Vec<(f64, String)> {
        let Range { start, end } = self.values;
        let least = (end - start) / 5.9;
        let power = 10_f64.powf(least.log10().floor());
        let steps = [1.0, 2.0, 5.0, 10.0].map(|factor| factor * power);
        let step = steps.into_iter().find(|&step| step >= least).unwrap_or(least);
        let (unit, suffix) = match step {
            1e12.. => (1.0, ""),
            1e9.. => (1e9, "G"),
            1e6.. => (1e6, "M"),
            1e4.. => (1e3, "k"),
            _ => (1.0, ""),
        };
        let text = |value: f64| match value {
            0.0 => "0".into(),
            _ => significant(value / unit, 9).replace('-', "−") + suffix,
        };
        let values = (0..6).map(|count| ((start / step).ceil() + f64::from(count)) * step);
        values
            .filter(|&value| value <= end)
            .map(|value| (self.position(value), text(value)))
            .collect()
    }

    /// The label, cut to the length of the axis.
    fn short_label(&self) -> String {
        const MOST: usize = 36;
        match self.label.char_indices().nth(MOST) {
            Some((end, _)) => format!("{}…", &self.label[..end]),
            None => self.label.clone(),
        }
    }
}

/// The minimum and the maximum, moved apart if they are nearly equal.
pub fn extent(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    let wider = |(low, high): Point, value: f64| (low.min(value), high.max(value));
    let (low, high) = values.into_iter().fold((f64::MAX, f64::MIN), wider);
    let size = low.abs().max(high.abs());
    match high - low {
        length if length > 1e-7 * size => (low, high),
        _ if size == 0.0 || low > high => (-1.0, 1.0),
        _ => (low - 0.1 * size, high + 0.1 * size),
    }
}

impl Chart {
    pub fn new(title: impl Into<String>, caption: impl Into<String>, x: Axis, y: Axis) -> Self {
        let y = Axis { pixels: 252.0..8.0, ..y };
        let widest = y.ticks().iter().map(|(_, text)| text.chars().count()).max().unwrap_or(0);
        let x = Axis { pixels: 32.0 + 7.5 * widest.max(3) as f64..384.0, ..x };
        let (title, caption) = (title.into(), caption.into());
        Self {
            title,
            caption,
            x,
            y,
            dots: vec![],
            markers: vec![],
            curves: vec![],
            bars: vec![],
            reference_line: None,
        }
    }

    /// A histogram with bins of equal width.
    pub fn histogram(title: &str, caption: &str, label: String, values: &[f64]) -> Self {
        let bins = (values.len() as f64).sqrt().clamp(5.0, 40.0) as usize;
        let (low, high) = extent(values.iter().copied());
        let (width, mut counts) = ((high - low) / bins as f64, vec![0.0; bins]);
        for value in values {
            counts[(((value - low) / width) as usize).min(bins - 1)] += 1.0;
        }
        let y = Axis::new("Rows", counts.iter().copied().chain([0.0, 5.0]));
        let mut chart = Self::new(title, caption, Axis::new(label, [low, high, 0.0]), y);
        for (bin, &count) in counts.iter().enumerate().filter(|(_, count)| **count > 0.0) {
            let left = low + bin as f64 * width;
            chart.bars.push((chart.position((left, count)), chart.position((left + width, 0.0))));
        }
        chart
    }

    /// Adds a vertical dashed line at x = 0.
    pub fn with_line_at_zero(self) -> Self {
        let Range { start, end } = self.y.values;
        self.reference_line((0.0, start), (0.0, end))
    }

    /// Adds a scatter plot of the points, or of an evenly spaced sample if there are too many.
    pub fn dots(mut self, points: &[Point]) -> Self {
        let count = points.len().min(MAX_DOTS);
        self.dots = (0..count).map(|at| self.position(points[at * points.len() / count])).collect();
        if count < points.len() {
            self.caption += &format!(" The dots are {count} of the {} rows.", points.len());
        }
        self
    }

    /// Adds markers joined by a line. A marker's size shows the fraction of the rows that it stands for.
    pub fn markers(mut self, points: impl IntoIterator<Item = (Point, f64)>) -> Self {
        let radius = |share: f64| (25.0 + 60.0 * share.sqrt()).round() / 10.0;
        self.markers =
            points.into_iter().map(|(at, share)| (self.position(at), radius(share))).collect();
        self
    }

    /// Adds a line through the points, without those that lie within a pixel of the one before.
    pub fn curve(mut self, name: &str, points: &[Point]) -> Self {
        let mut kept = Vec::from_iter(points.iter().map(|&point| self.position(point)));
        kept.dedup_by(|a, b| (a.0 - b.0).abs().max((a.1 - b.1).abs()) < 1.0);
        self.curves.push((name.into(), kept));
        self
    }

    pub fn reference_line(mut self, from: Point, to: Point) -> Self {
        self.reference_line = Some((self.position(from), self.position(to)));
        self
    }

    fn position(&self, (x, y): Point) -> Point {
        (self.x.position(x), self.y.position(y))
    }
}
