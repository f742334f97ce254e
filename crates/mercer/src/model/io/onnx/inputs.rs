//! The graph's inputs, and their encoding as rows of features.

use std::collections::{BTreeMap, BTreeSet};
use std::f64::consts::TAU;

use super::graph::{Graph, Value};
use super::proto::{Attribute, Element};
use crate::data::text::SECONDS_PER_DAY;
use crate::data::{Categories, Column, Cycle, Feature, Levels, Precision, Quantity, Table};
use crate::error::{Result, ensure};
use crate::model::fitted::Model;

const MATRIX: &str = "X";
pub const OUTPUTS: [&str; 2] = ["prediction", "probabilities"];

pub struct Inputs<'a> {
    model: &'a Model,
    /// The columns of the training table, if there was one.
    features: &'a [Feature],
    /// A name for each of them. There is none if the input is one matrix.
    pub names: Vec<String>,
}

impl<'a> Inputs<'a> {
    pub fn of(model: &'a Model) -> Result<Self> {
        let features = model.preparation().map_or(&[][..], |own| &own.features);
        let has_text = features.iter().any(|own| matches!(own, Feature::Categories(_)));
        let names = match model.preparation().and_then(|own| own.names()) {
            Some(names) => names.to_vec(),
            None => (0..features.len()).filter(|_| has_text).map(|j| format!("x{j}")).collect(),
        };
        let mut taken = BTreeSet::from(OUTPUTS);
        for (name, _) in names.iter().zip(features).filter(|(_, own)| own.width() > 0) {
            ensure!(
                !name.is_empty() && taken.insert(name),
                "the column {name:?} cannot be an ONNX input, which needs a name that no other input or output has; rename it"
            );
        }
        Ok(Self { model, features, names })
    }

    /// The type of the numbers that the model computes its features in.
    pub fn precision(&self) -> Precision {
        let rows = self.model.stored_rows().or(self.model.expansion().map(|own| own.rows()));
        rows.filter(|_| self.features.is_empty()).map_or(Precision::Double, |own| own.precision())
    }

    /// The unscaled features, with any level's mean in place of its number.
    pub fn encode<'g>(&self, graph: &'g Graph) -> Result<Value<'g>> {
        if self.features.is_empty() {
            return self.matrix(graph);
        }
        let matrix = self
            .names
            .is_empty()
            .then(|| graph.input(MATRIX, Element::Double, self.features.len()));
        let mut blocks = Vec::new();
        for (j, feature) in self.features.iter().enumerate() {
            let input = |element| match matrix {
                Some(matrix) => matrix.slice(1, j..j + 1),
                None => graph.input(&self.names[j], element, 1),
            };
            blocks.extend(match feature {
                Feature::Quantity(own) => quantity(own, input(Element::Double)),
                Feature::Categories(own) => categories(own, input(Element::Text)),
                Feature::Unused => Vec::new(),
            });
        }
        Ok(Value::join(&blocks))
    }

    fn matrix<'g>(&self, graph: &'g Graph) -> Result<Value<'g>> {
        let (model, is_single) = (self.model, self.precision() == Precision::Single);
        let element = if is_single { Element::Float } else { Element::Double };
        let rows = graph.input(MATRIX, element, model.features).double();
        let is_sparse = model.expansion().is_some_and(|own| own.rows().is_sparse());
        if !model.is_automatic() || is_sparse {
            return Ok(rows);
        }
        // The automatic model fills missing values even if its training rows had none.
        let missing = Table::new(None, vec![Column::numbers(vec![f64::NAN]); model.features])?;
        let medians = model.encode_table(&missing, u64::MAX)?.0.into_vec();
        Ok(rows.apply("IsNaN").choose(graph.vector(&medians), rows))
    }
}

fn quantity<'g>(quantity: &Quantity, cells: Value<'g>) -> Vec<Value<'g>> {
    let is_missing = cells.apply("IsNaN");
    let mut blocks = vec![is_missing.choose(quantity.median, cells / quantity.kind.divisor())];
    for &cycle in &quantity.cycles {
        let features = if cycle == Cycle::DayOfWeek {
            // 1 January 1970 was a Thursday, which is day 3 of the week.
            let days = (cells / SECONDS_PER_DAY).apply("Floor") + 3.0;
            let weekday = days - (days / 7.0).apply("Floor") * 7.0;
            weekday.with("Equal", cells.graph.indices(0..7).double()).double()
        } else {
            let angle = cells / cycle.period() * TAU;
            Value::join(&[angle.apply("Sin"), angle.cos()])
        };
        blocks.push(is_missing.choose(0.0, features));
    }
    blocks.extend(quantity.has_indicator.then(|| is_missing.double()));
    blocks
}

fn categories<'g>(categories: &Categories, cells: Value<'g>) -> Vec<Value<'g>> {
    let (graph, width) =
        (cells.graph, categories.names.len() + usize::from(categories.has_indicator));
    let spellings = categories.usual_spellings();
    let column = Column::texts(spellings.iter().map(|text| (!text.is_empty()).then_some(&**text)));
    let (ones, numbers) = categories.encode(&column, &mut Default::default());
    let number = |at: usize| numbers.as_ref().map_or(Levels::number(0), |all| all[at]);

    // Spellings that mean the same share a code, and code 0 is for unseen text.
    let mut meanings = vec![(width, Levels::number(0))];
    let mut known = BTreeMap::from([((width, Levels::number(0).to_bits()), 0)]);
    let mut code = |at: usize| {
        let one = ones[at].map_or(width, |own| own as usize);
        *known.entry((one, number(at).to_bits())).or_insert_with(|| {
            meanings.push((one, number(at)));
            meanings.len() as i64 - 1
        })
    };
    let codes = (0..spellings.len()).map(&mut code).collect();
    let attributes = vec![
        Attribute::texts("keys_strings", spellings),
        Attribute::integers("values_int64s", codes),
        Attribute::integer("default_int64", 0),
    ];
    let [codes] = graph.node("LabelEncoder", &[cells], attributes);
    let level = categories.levels.as_ref().map(|levels| {
        let values = Vec::from_iter(meanings.iter().map(|own| levels.replace(own.1)));
        graph.vector(&values).gather(0, codes)
    });
    let one = graph.indices(meanings.iter().map(|own| own.0)).gather(0, codes);
    level.into_iter().chain([one.one_hot(width).double()]).collect()
}
