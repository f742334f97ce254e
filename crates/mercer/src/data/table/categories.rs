//! Learns a column's categories, and finds the category of each later cell.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rustc_hash::FxHashMap;

use super::Remedies;
use super::cell_counts::CellCounts;
use super::column::{Cells, CodedTexts, Column};
use super::error::quoted;
use super::header::{fold, tidy};
use super::levels::{Levels, MAX_LEVELS};
use super::row_counter::MIN_ROWS_OF_ID;
use crate::data::text::{MISSING, is_missing, parse_boolean};

/// Each category costs a dense feature, so only the most common get one.
const MAX_CATEGORIES: usize = 128;

/// A feature of 0 or 1 for each category. An unseen category has 0 in all of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Categories {
    /// In ascending order.
    pub names: Vec<String>,
    /// Whether one more feature marks missing values. Otherwise they too have 0 in all.
    pub has_indicator: bool,
    /// Whether cells are matched by the rules of model format 1, under which `3.0` is not the
    /// category `3`, and only the source decides what is missing.
    pub is_verbatim: bool,
    /// If there are more categories than `names`, all of them. Their feature comes first.
    pub levels: Option<Levels>,
}

/// What one distinct cell turned out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Match {
    Category(usize),
    Missing,
    Unseen,
}

impl Categories {
    /// The position of each row's 1, and the number of its level if the column has levels.
    pub fn encode(
        &self,
        column: &Column,
        counts: &mut CellCounts,
    ) -> (Vec<Option<u32>>, Option<Vec<f64>>) {
        let texts = column.to_texts();
        let matches = self.match_all(column, &texts);
        let position = |code: &Option<u32>| match code.map(|code| (matches[code as usize], code)) {
            Some((Match::Category(position), _)) => match &self.levels {
                Some(all) => {
                    self.names.binary_search(&all.names[position]).ok().map(|at| at as u32)
                }
                None => Some(position as u32),
            },
            Some((Match::Unseen, code)) => {
                counts.add_unexpected(|| quoted(&texts.distinct[code as usize]));
                None
            }
            Some((Match::Missing, _)) | None => {
                counts.missing += 1;
                self.has_indicator.then_some(self.names.len() as u32)
            }
        };
        let number = |code: &Option<u32>| match code.map(|code| matches[code as usize]) {
            Some(Match::Category(position)) => Levels::number(position + 1),
            Some(Match::Missing | Match::Unseen) | None => Levels::number(0),
        };
        let numbers = self.levels.as_ref().map(|_| texts.codes.iter().map(number).collect());
        (texts.codes.iter().map(position).collect(), numbers)
    }

    /// The texts that cells are likely to hold: the categories and the markers of a missing value, each
    /// in the usual cases, and with a whole number also as a decimal.
    pub fn usual_spellings(&self) -> Vec<String> {
        let texts = self.all_names().iter().map(String::as_str).chain(MISSING).chain(["NaN"]);
        let spellings = texts.flat_map(|text| {
            let lower = text.to_lowercase();
            let (first, rest) = lower.split_at(lower.chars().next().map_or(0, char::len_utf8));
            let decimal = text.parse::<i64>().ok().map(|whole| format!("{whole}.0"));
            [text.into(), text.to_uppercase(), first.to_uppercase() + rest, lower.clone()]
                .into_iter()
                .chain(decimal)
        });
        Vec::from_iter(BTreeSet::from_iter(spellings))
    }

    /// The names that a [`Match`] refers to.
    pub(super) fn all_names(&self) -> &[String] {
        self.levels.as_ref().map_or(&self.names, |levels| &levels.names)
    }

    /// What each of the distinct `texts` of `column` is.
    fn match_all(&self, column: &Column, texts: &CodedTexts) -> Vec<Match> {
        match self.is_verbatim {
            true => self.match_verbatim(column, texts),
            false => self.match_texts(&texts.distinct),
        }
    }

    fn match_texts(&self, texts: &[String]) -> Vec<Match> {
        let names = self.all_names();
        let exact = |text: &str| names.binary_search_by(|name| name.as_str().cmp(text)).ok();
        // These are built only once a cell needs them, as most calls find every cell as it is.
        let mut loose = None;
        let find = |text: &String| {
            if let Some(found) = exact(text).or_else(|| exact(&canonical(text))) {
                return Match::Category(found);
            }
            if is_missing(text.trim()) {
                return Match::Missing;
            }
            let (by_case, by_value) = loose.get_or_insert_with(|| {
                (self.unique_by(|name| Some(fold(name))), self.unique_by(value_key))
            });
            let found = by_case.get(&fold(text)).or_else(|| by_value.get(&value_key(text)?));
            found.copied().flatten().map_or(Match::Unseen, Match::Category)
        };
        texts.iter().map(find).collect()
    }

    /// For each key, the one category that has it, or `None` if several do.
    fn unique_by<K: Ord>(&self, key: impl Fn(&str) -> Option<K>) -> BTreeMap<K, Option<usize>> {
        let mut found = BTreeMap::new();
        for (position, name) in self.all_names().iter().enumerate() {
            let Some(key) = key(name) else { continue };
            found.entry(key).and_modify(|only| *only = None).or_insert(Some(position));
        }
        found
    }

    /// A number matches by its value. Text matches what looks the same, or else differs in case.
    fn match_verbatim(&self, column: &Column, texts: &CodedTexts) -> Vec<Match> {
        let exact: HashMap<_, _> = self.names.iter().zip(0..).collect();
        let folded: HashMap<_, _> = self.names.iter().map(|name| fold(name)).zip(0..).collect();
        let numbers: Vec<Option<f64>> = self.names.iter().map(|name| name.parse().ok()).collect();
        let find = |text: &String| match column.0 {
            Cells::Numbers(_) => numbers.iter().position(|&number| number == text.parse().ok()),
            _ => exact.get(&tidy(text)).or_else(|| folded.get(&fold(text))).copied(),
        };
        texts
            .distinct
            .iter()
            .map(|text| find(text).map_or(Match::Unseen, Match::Category))
            .collect()
    }
}

/// The spelling that does not depend on the source: `3.0` is `3`, `True` is `true`, and
/// differences that cannot be seen are removed.
fn canonical(text: &str) -> String {
    let text = tidy(text);
    match (parse_boolean(&text), text.split_once('.')) {
        (Some(value), _) => value.to_string(),
        (_, Some((whole, "0" | "00"))) if whole.parse::<i128>().is_ok() => whole.into(),
        _ => text,
    }
}

/// The bits of the number that the text stands for. True is 1.
fn value_key(text: &str) -> Option<u64> {
    let value = parse_boolean(text.trim()).map(f64::from).or_else(|| text.trim().parse().ok())?;
    Some((value + 0.0).to_bits())
}

/// The weight of each text in a column, which may come in batches.
#[derive(Debug, Default)]
pub struct CategoryStats {
    is_as_is: bool,
    /// The rows that have a text and a positive weight.
    rows: usize,
    /// The number and the weight of the rows that have no text.
    pub missing: (usize, f64),
    /// Past the capacity, the lighter half of the texts is forgotten. They may come back.
    totals: FxHashMap<String, f64>,
    forgotten: usize,
}

impl CategoryStats {
    pub fn new(is_as_is: bool) -> Self {
        Self { is_as_is, ..Self::default() }
    }

    pub(super) fn add(
        &mut self,
        texts: &CodedTexts,
        weight: impl Fn(usize) -> f64,
        capacity: usize,
    ) {
        let is_marker =
            |text: &String| text.is_empty() || !self.is_as_is && is_missing(text.trim());
        let markers = Vec::from_iter(texts.distinct.iter().map(is_marker));
        let mut totals = vec![0.0; texts.distinct.len()];
        for (row, code) in texts.codes.iter().enumerate() {
            match code.filter(|&code| !markers[code as usize]) {
                None => self.missing = (self.missing.0 + 1, self.missing.1 + weight(row)),
                Some(code) => {
                    totals[code as usize] += weight(row);
                    self.rows += usize::from(weight(row) > 0.0);
                }
            }
        }
        for (text, total) in texts.distinct.iter().zip(totals).filter(|&(_, total)| total > 0.0) {
            *self.totals.entry(text.clone()).or_default() += total;
        }
        // A text takes several times the memory of a number.
        if self.totals.len() > capacity / 2 {
            let mut all = Vec::from_iter(self.totals.drain());
            all.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
            self.forgotten += all.drain(capacity / 4..).count();
            self.totals.extend(all);
        }
    }

    /// The categories, unless the column is empty or an id. What `warn` hears continues a sentence
    /// that names the column.
    pub fn fit(&self, remedies: &Remedies, mut warn: impl FnMut(String)) -> Option<Categories> {
        let (count, rows) = (self.totals.len() + self.forgotten, self.rows);
        let has = |known: usize| match self.forgotten {
            0 => format!("has {known}"),
            forgotten => format!("has up to {}", known + forgotten),
        };
        if count == 0 {
            warn("is empty, so it is left out".into());
            return None;
        }
        if rows >= MIN_ROWS_OF_ID && count * 10 > rows * 9 {
            let has = has(self.totals.len());
            warn(format!("{has} distinct texts in {rows} rows, as an id does; it is left out"));
            return None;
        }
        let mut totals =
            Vec::from_iter(self.totals.iter().map(|(text, &total)| (text.clone(), total)));
        totals.sort_by(|a, b| a.0.cmp(&b.0));
        if !self.is_as_is {
            let merges;
            (totals, merges) = merge_spellings(&totals);
            if let Some((stray, name)) = merges.first() {
                let more = match merges.len() - 1 {
                    0 => String::new(),
                    others => format!(", and {others} more"),
                };
                warn(format!(
                    "has stray spellings that are merged ({} is read as {}{more}); to keep them apart, {}",
                    quoted(stray),
                    quoted(name),
                    remedies.as_is
                ));
            }
        }
        totals.sort_by(|a, b| b.1.total_cmp(&a.1));
        let most_common = |count: usize| {
            let mut names = Vec::from_iter(totals.iter().take(count).map(|(text, _)| text.clone()));
            names.sort();
            names
        };
        let levels = (totals.len() > MAX_CATEGORIES).then(|| {
            let has = has(totals.len());
            warn(format!(
                "{has} categories; only the {MAX_CATEGORIES} most common get a feature of their own"
            ));
            Levels { names: most_common(MAX_LEVELS), means: Vec::new() }
        });
        Some(Categories {
            names: most_common(MAX_CATEGORIES),
            has_indicator: self.missing.1 > 0.0,
            is_verbatim: false,
            levels,
        })
    }
}

/// The stray spellings among class labels, each with the label that it stands for. `counts` has
/// each label's number of rows.
pub fn stray_labels(counts: impl IntoIterator<Item = (String, usize)>) -> BTreeMap<String, String> {
    let totals = counts.into_iter().map(|(label, count)| (label, count as f64)).collect();
    // Labels of one or two characters are often letters to recognize, whose case is the answer.
    let merges = merge_spellings(&totals).1.into_iter();
    merges.filter(|(stray, label)| label.chars().count() > 2 || stray.trim() == label).collect()
}

/// The class that each label stands for, as a cell would find its category, or else the label itself.
pub fn match_labels(classes: &[String], labels: &[String]) -> Vec<String> {
    let mut names = classes.to_vec();
    names.sort();
    let categories = Categories { names, ..Categories::default() };
    let matches = categories.match_texts(labels).into_iter().zip(labels);
    let name = |(found, label): (Match, &String)| match found {
        Match::Category(position) => categories.names[position].clone(),
        Match::Missing | Match::Unseen => label.clone(),
    };
    matches.map(name).collect()
}

type Totals = Vec<(String, f64)>;

/// The categories that the texts make, with their weights in the order of their names, and each
/// stray spelling with the category that it joined.
fn merge_spellings(texts: &Totals) -> (Totals, Vec<(String, String)>) {
    let mut groups: BTreeMap<String, BTreeMap<String, (f64, Vec<&str>)>> = BTreeMap::new();
    for (text, total) in texts {
        let name = canonical(text);
        let spelling = groups.entry(fold(&name)).or_default().entry(name).or_default();
        spelling.0 += total;
        spelling.1.push(text);
    }
    let (mut totals, mut merges) = (Vec::new(), Vec::new());
    for (folded, group) in groups {
        let weight: f64 = group.values().map(|(total, _)| total).sum();
        let dominant =
            group.iter().find(|(_, (total, _))| *total >= dominant_share(&folded) * weight);
        let categories = match dominant {
            Some((name, _)) => {
                vec![(
                    name.clone(),
                    (weight, group.values().flat_map(|own| own.1.clone()).collect()),
                )]
            }
            None => Vec::from_iter(group),
        };
        for (name, (total, spellings)) in categories {
            let strays = spellings.iter().filter(|&&text| spellings.len() > 1 && text != name);
            merges.extend(strays.map(|&text| (text.to_owned(), name.clone())));
            totals.push((name, total));
        }
    }
    totals.sort_by(|a, b| a.0.cmp(&b.0));
    (totals, merges)
}

/// The share of a text's rows that one spelling must have for the other cases to be mistakes.
fn dominant_share(folded: &str) -> f64 {
    let letters = Vec::from_iter(folded.chars().filter(|c| !"/| ".contains(*c)));
    if letters.chunks(2).all(|pair| matches!(pair, [a, b] if a == b)) {
        // Genotypes such as AA, Aa and aa differ only in case, and one is often very common.
        f64::INFINITY
    } else if letters.len() <= 2 {
        // In a short code, case is more likely to mean something.
        0.9
    } else {
        0.75
    }
}
