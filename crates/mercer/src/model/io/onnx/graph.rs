//! Collects the nodes and the constants of a graph.

use std::cell::RefCell;

use prost::Message;

use super::proto::{
    Attribute, Element, Entry, GraphProto, ModelProto, Node, OperatorSet, Tensor, ValueInfo,
};
use crate::data::{Array, Matrix};
use crate::error::{Result, ensure};

/// The operator sets, and the version of the file format that came with them in ONNX 1.12.
const OPERATOR_SETS: [(&str, i64); 2] = [("", 17), (MACHINE_LEARNING, 3)];
const IR_VERSION: i64 = 8;
const MACHINE_LEARNING: &str = "ai.onnx.ml";
/// A protocol buffer cannot be larger.
const MAX_BYTES: usize = i32::MAX as usize;
/// The entries of a batch's largest tensor.
const BATCH_ENTRIES: usize = 1 << 20;

pub struct Graph {
    /// What the names of inner values start with, and no input's does.
    prefix: String,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    /// Each value's name, and whether it depends on no input.
    values: Vec<(String, bool)>,
    main: GraphProto,
    /// The nodes of the loops that are being built, from the outermost in.
    bodies: Vec<Vec<Node>>,
    row_entries: usize,
    /// The position of the constant that will hold the number of rows in a batch.
    batch_rows: Option<usize>,
}

/// A tensor in a graph.
#[derive(Clone, Copy)]
pub struct Value<'g> {
    pub graph: &'g Graph,
    id: usize,
}

impl Graph {
    /// A graph whose inputs will have these names.
    pub fn new(inputs: &[String]) -> Self {
        let mut prefix = String::from("mercer.");
        while inputs.iter().any(|name| name.starts_with(&prefix)) {
            prefix.push('.');
        }
        Self { prefix, state: RefCell::default() }
    }

    fn value(&self, name: Option<&str>, is_constant: bool) -> Value<'_> {
        let values = &mut self.state.borrow_mut().values;
        let id = values.len();
        values
            .push((name.map_or_else(|| format!("{}{id}", self.prefix), String::from), is_constant));
        Value { graph: self, id }
    }

    fn name(&self, value: Value) -> String {
        self.state.borrow().values[value.id].0.clone()
    }

    pub fn input(&self, name: &str, element: Element, columns: usize) -> Value<'_> {
        let info = ValueInfo::new(name.into(), element).for_each_row(Some(columns));
        self.state.borrow_mut().main.input.push(info);
        self.value(Some(name), false)
    }

    pub fn output(&self, name: &str, value: Value, element: Element, columns: Option<usize>) {
        let (input, output) = (vec![self.name(value)], vec![name.into()]);
        let main = &mut self.state.borrow_mut().main;
        main.node.push(Node { input, output, op_type: "Identity".into(), ..Node::default() });
        main.output.push(ValueInfo::new(name.into(), element).for_each_row(columns));
    }

    /// Adds an operator, and returns its `N` outputs. One of constants goes outside every loop, where
    /// a runtime evaluates it once, on loading.
    pub fn node<const N: usize>(
        &self,
        operator: &str,
        inputs: &[Value],
        attribute: Vec<Attribute>,
    ) -> [Value<'_>; N] {
        let is_constant =
            operator != "Loop" && inputs.iter().all(|own| self.state.borrow().values[own.id].1);
        let outputs = [(); N].map(|()| self.value(None, is_constant));
        let names = |values: &[Value]| values.iter().map(|&value| self.name(value)).collect();
        let domain = if operator == "LabelEncoder" { MACHINE_LEARNING } else { "" }.into();
        let (input, output, op_type) = (names(inputs), names(&outputs), operator.into());
        let State { main, bodies, .. } = &mut *self.state.borrow_mut();
        let nodes = bodies.last_mut().filter(|_| !is_constant).unwrap_or(&mut main.node);
        nodes.push(Node { input, output, op_type, attribute, domain });
        outputs
    }

    fn constant(&self, shape: &[usize], element: Element, data: Tensor) -> Value<'_> {
        let (value, dims) = (self.value(None, true), shape.iter().map(|&n| n as i64).collect());
        let tensor = Tensor { name: self.name(value), dims, data_type: element as i32, ..data };
        self.state.borrow_mut().main.initializer.push(tensor);
        value
    }

    fn raw(&self, shape: &[usize], element: Element, raw_data: Vec<u8>) -> Value<'_> {
        self.constant(shape, element, Tensor { raw_data, ..Tensor::default() })
    }

    pub fn doubles(&self, shape: &[usize], values: &[f64]) -> Value<'_> {
        self.raw(shape, Element::Double, values.iter().flat_map(|x| x.to_le_bytes()).collect())
    }

    pub fn scalar(&self, value: f64) -> Value<'_> {
        self.doubles(&[], &[value])
    }

    pub fn vector(&self, values: &[f64]) -> Value<'_> {
        self.doubles(&[values.len()], values)
    }

    pub fn array(&self, array: &Array) -> Value<'_> {
        self.doubles(&[array.rows(), array.columns()], array.values())
    }

    pub fn integer(&self, value: i64) -> Value<'_> {
        self.raw(&[], Element::Integer, value.to_le_bytes().into())
    }

    pub fn integers(&self, values: &[i64]) -> Value<'_> {
        let bytes = values.iter().flat_map(|value| value.to_le_bytes());
        self.raw(&[values.len()], Element::Integer, bytes.collect())
    }

    pub fn indices(&self, values: impl IntoIterator<Item = usize>) -> Value<'_> {
        self.integers(&Vec::from_iter(values.into_iter().map(|value| value as i64)))
    }

    pub fn texts(&self, texts: &[String]) -> Value<'_> {
        let data = Tensor { string_data: texts.to_vec(), ..Tensor::default() };
        self.constant(&[texts.len()], Element::Text, data)
    }

    /// The transpose of the rows, as doubles. The file holds the smallest type that loses nothing.
    pub fn columns(&self, rows: &Matrix) -> Result<Value<'_>> {
        let (count, features) = (rows.rows(), rows.columns());
        let (mut are_bytes, mut are_floats) = (true, true);
        for row in 0..count {
            rows.row(row).for_each(|_, value| {
                are_bytes &= f64::from(value as u8) == value;
                are_floats &= f64::from(value as f32) == value;
            });
        }
        let (element, size) = match (are_bytes, are_floats) {
            (true, _) => (Element::Byte, 1),
            (_, true) => (Element::Float, 4),
            _ => (Element::Double, 8),
        };
        check_size(count.saturating_mul(features).saturating_mul(size))?;
        let mut bytes = vec![0; count * features * size];
        for row in 0..count {
            rows.row(row).for_each(|j, value| {
                let out = &mut bytes[(j * count + row) * size..][..size];
                match size {
                    1 => out[0] = value as u8,
                    4 => out.copy_from_slice(&(value as f32).to_le_bytes()),
                    _ => out.copy_from_slice(&value.to_le_bytes()),
                }
            });
        }
        Ok(self.raw(&[features, count], element, bytes).double())
    }

    /// Says that some tensor has this many entries for each row of a batch.
    pub fn hold(&self, entries: usize) {
        let state = &mut *self.state.borrow_mut();
        state.row_entries = state.row_entries.max(entries);
    }

    /// The most rows in a batch. Its value is known only once the graph is finished.
    pub fn batch_rows(&self) -> Value<'_> {
        let (value, state) = (self.integer(1), &mut *self.state.borrow_mut());
        state.batch_rows = Some(state.main.initializer.len() - 1);
        value
    }

    /// Runs `body` on the numbers below `trips`, and stacks its results. If there is a `first` value, the
    /// body gets that and then its own last result, and only the final one is returned.
    pub fn repeat<'g>(
        &'g self,
        trips: Value<'g>,
        first: Option<Value<'g>>,
        body: impl FnOnce(Value<'g>, Value<'g>) -> Result<Value<'g>>,
    ) -> Result<Value<'g>> {
        let [trip, condition, last] = [(); 3].map(|()| self.value(None, false));
        self.state.borrow_mut().bodies.push(Vec::new());
        let (result, goes_on) = (body(trip, last)?.apply("Identity"), condition.apply("Identity"));
        let info = |value, element| ValueInfo::new(self.name(value), element);
        let mut input =
            vec![info(trip, Element::Integer).scalar(), info(condition, Element::Boolean).scalar()];
        input.extend(first.map(|_| info(last, Element::Double)));
        let output = vec![info(goes_on, Element::Boolean).scalar(), info(result, Element::Double)];
        let node = self.state.borrow_mut().bodies.pop().unwrap_or_default();
        let body = GraphProto { node, name: self.name(trip), input, output, initializer: vec![] };
        let mut inputs = vec![trips, self.raw(&[], Element::Boolean, vec![1])];
        inputs.extend(first);
        let [results] = self.node("Loop", &inputs, vec![Attribute::graph("body", body)]);
        Ok(results)
    }

    /// The model's file.
    pub fn finish(self, name: &str, metadata: Vec<Entry>) -> Result<Vec<u8>> {
        let State { mut main, row_entries, batch_rows, .. } = self.state.into_inner();
        if let Some(at) = batch_rows {
            let rows = (BATCH_ENTRIES / row_entries.max(1)).max(1) as i64;
            main.initializer[at].raw_data = rows.to_le_bytes().into();
        }
        let operators =
            |(domain, version): (&str, _)| OperatorSet { domain: domain.into(), version };
        let model = ModelProto {
            ir_version: IR_VERSION,
            producer_name: "mercer".into(),
            producer_version: env!("CARGO_PKG_VERSION").into(),
            graph: Some(GraphProto { name: name.into(), ..main }),
            opset_import: OPERATOR_SETS.map(operators).into(),
            metadata_props: metadata,
        };
        check_size(model.encoded_len())?;
        Ok(model.encode_to_vec())
    }
}

pub fn check_size(bytes: usize) -> Result<()> {
    ensure!(
        bytes <= MAX_BYTES,
        "an ONNX file holds at most 2 GB, and this model needs {:.1} GB or more, with its rows stored densely; fit it with centers",
        bytes as f64 / 1e9
    );
    Ok(())
}
