//! Column names, and how a name finds its column.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

use crate::error::{Error, Result, ensure};

/// The names of a table's columns. A name finds its column whatever its case or padding.
///
/// ```
/// let header = mercer::Header::new(["id", " Floor  Area"]);
/// assert_eq!(header.position("floor area")?, 1);
/// # Ok::<(), mercer::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Header {
    names: Vec<String>,
    by_folded_name: HashMap<String, Vec<usize>>,
}

impl Header {
    /// A header with these names, in order.
    pub fn new(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let names: Vec<String> = names.into_iter().map(Into::into).collect();
        let mut by_folded_name: HashMap<_, Vec<_>> = HashMap::new();
        for (position, name) in names.iter().enumerate() {
            by_folded_name.entry(fold(name)).or_default().push(position);
        }
        Self { names, by_folded_name }
    }

    /// The names, as they were given.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Whether any column matches `name`.
    pub fn contains(&self, name: &str) -> bool {
        self.by_folded_name.contains_key(&fold(name))
    }

    /// The position of the column that matches `name`. If several do, the exact spelling decides.
    pub fn position(&self, name: &str) -> Result<usize> {
        let alike = self.by_folded_name.get(&fold(name)).ok_or_else(|| self.missing(name))?;
        if let [only] = alike[..] {
            return Ok(only);
        }
        let exact: Vec<usize> = alike.iter().copied().filter(|&j| self.names[j] == name).collect();
        ensure!(exact.len() == 1, "{} columns are named {name:?}", alike.len());
        Ok(exact[0])
    }

    fn missing(&self, name: &str) -> Error {
        const SHOWN: usize = 20;
        let mut list = self.names[..self.names.len().min(SHOWN)].join(", ");
        if self.names.len() > SHOWN {
            list += &format!(" and {} more", self.names.len() - SHOWN);
        }
        Error::Invalid(format!("there is no column {name:?}; the columns are {list}"))
    }
}

/// The text without padding, with single spaces between words, and with composed accents. None of
/// these changes is visible.
pub(super) fn tidy(text: &str) -> String {
    if text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return text.into();
    }
    text.split_whitespace().collect::<Vec<_>>().join(" ").nfc().collect()
}

/// The same, in lower case.
pub(super) fn fold(text: &str) -> String {
    tidy(&text.to_lowercase())
}
