//! Counts the cells of one column that deserve a warning, and words that warning.

use super::Feature;

#[derive(Debug, Default)]
pub struct CellCounts {
    pub missing: usize,
    /// Unseen categories, or values farther from the training range than its own length.
    unexpected: usize,
    example: Option<String>,
}

impl CellCounts {
    pub fn of_missing(missing: usize) -> Self {
        Self { missing, ..Self::default() }
    }

    pub fn add_unexpected(&mut self, cell: impl FnOnce() -> String) {
        self.unexpected += 1;
        self.example.get_or_insert_with(cell);
    }

    /// Continues a sentence that names the column, if it has missing values.
    pub fn about_missing(&self, feature: &Feature) -> Option<String> {
        let treatment = match feature {
            _ if self.missing == 0 => return None,
            Feature::Quantity(own) => {
                let marked = if own.has_indicator { "marked by an indicator and " } else { "" };
                format!("{marked}filled with the median, {}", own.format(own.median, in_full))
            }
            Feature::Categories(own) if own.has_indicator => "marked by an indicator".into(),
            Feature::Categories(_) => "taken as none of its categories".into(),
            Feature::Unused => return None,
        };
        Some(format!("has a missing value in {}, {treatment}", rows(self.missing)))
    }

    /// Continues a sentence that names the column, if it has cells unlike those of training.
    pub fn about_unexpected(&self, feature: &Feature) -> Option<String> {
        let example = self.example.as_ref()?;
        let what = match feature {
            Feature::Quantity(own) => {
                let [low, high] = [own.low, own.high].map(|end| own.format(end, in_full));
                format!("a value far outside the training range ({low} to {high})")
            }
            Feature::Categories(_) | Feature::Unused => "an unseen category".into(),
        };
        Some(format!("has {what} in {}, such as {example}", rows(self.unexpected)))
    }
}

pub fn in_full(number: f64) -> String {
    number.to_string()
}

fn rows(count: usize) -> String {
    format!("{count} row{}", if count == 1 { "" } else { "s" })
}
