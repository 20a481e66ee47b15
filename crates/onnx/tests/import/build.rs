//! Writes ONNX files field by field, apart from the importer's own messages.

use cipherblas_onnx::Model;
use ndarray::{ArrayD, ArrayRef, Dimension};

/// The fields of one protobuf message.
#[derive(Clone, Default)]
pub struct Fields(pub Vec<u8>);

impl Fields {
    fn varint(mut self, number: u64) -> Self {
        prost::encoding::encode_varint(number, &mut self.0);
        self
    }

    pub fn integer(self, field: u64, number: i64) -> Self {
        self.varint(field << 3).varint(number as u64)
    }

    pub fn integers(self, field: u64, numbers: &[i64]) -> Self {
        numbers
            .iter()
            .fold(self, |fields, &number| fields.integer(field, number))
    }

    fn float(self, field: u64, number: f64) -> Self {
        let mut fields = self.varint(field << 3 | 5);
        fields.0.extend((number as f32).to_le_bytes());
        fields
    }

    pub fn bytes(self, field: u64, bytes: impl AsRef<[u8]>) -> Self {
        let mut fields = self
            .varint(field << 3 | 2)
            .varint(bytes.as_ref().len() as u64);
        fields.0.extend(bytes.as_ref());
        fields
    }
}

impl AsRef<[u8]> for Fields {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

pub enum Attribute<'a> {
    Float(f64),
    Int(i64),
    Text(&'a str),
    Floats(&'a [f64]),
    Ints(&'a [i64]),
    Texts(&'a [&'a str]),
}

impl Attribute<'_> {
    fn named(&self, name: &str) -> Fields {
        let fields = Fields::default().bytes(1, name);
        let (fields, kind) = match *self {
            Self::Float(number) => (fields.float(2, number), 1),
            Self::Int(number) => (fields.integer(3, number), 2),
            Self::Text(text) => (fields.bytes(4, text), 3),
            Self::Floats(all) => (
                all.iter().fold(fields, |fields, &one| fields.float(7, one)),
                6,
            ),
            Self::Ints(all) => (fields.integers(8, all), 7),
            Self::Texts(all) => (
                all.iter().fold(fields, |fields, one| fields.bytes(9, one)),
                8,
            ),
        };
        fields.integer(20, kind)
    }
}

/// A tensor of `f32` that has no data yet.
pub fn tensor(name: &str, shape: &[i64]) -> Fields {
    Fields::default()
        .integers(1, shape)
        .integer(2, 1)
        .bytes(8, name)
}

#[derive(Clone, Default)]
pub struct Graph(pub Fields);

impl Graph {
    /// A graph with one input of floats, in whose shape -1 is a symbolic length.
    pub fn new(input: &str, shape: &[i64]) -> Self {
        let dimension = |len| match len {
            -1 => Fields::default().bytes(2, "rows"),
            _ => Fields::default().integer(1, len),
        };
        let shape = shape.iter().fold(Fields::default(), |fields, &len| {
            fields.bytes(1, dimension(len))
        });
        let kind = Fields::default().bytes(1, Fields::default().integer(1, 1).bytes(2, shape));
        Self(Fields::default().bytes(11, Fields::default().bytes(1, input).bytes(2, kind)))
    }

    pub fn stored(self, tensor: Fields) -> Self {
        Self(self.0.bytes(5, tensor))
    }

    pub fn weight<D: Dimension>(self, name: &str, entries: &ArrayRef<f64, D>) -> Self {
        let shape = Vec::from_iter(entries.shape().iter().map(|&len| len as i64));
        let raw = Vec::from_iter(
            entries
                .iter()
                .flat_map(|&entry| (entry as f32).to_le_bytes()),
        );
        self.stored(tensor(name, &shape).bytes(9, raw))
    }

    pub fn scalar(self, name: &str, number: f64) -> Self {
        self.weight(name, &ndarray::arr0(number))
    }

    pub fn integers(self, name: &str, shape: &[i64], entries: &[i64]) -> Self {
        self.stored(tensor(name, shape).integer(2, 7).integers(7, entries))
    }

    /// A node that is written as `outputs = Operator inputs`, and named after its first output.
    pub fn with(self, line: &str, attributes: &[(&str, Attribute)]) -> Self {
        let (outputs, call) = line.split_once(" = ").unwrap();
        let mut words = call.split(' ');
        let operator = words.next().unwrap();
        let (domain, operator) = operator.rsplit_once('.').unwrap_or(("", operator));
        let name = format!("node_{}", outputs.split(' ').next().unwrap());
        let mut node = Fields::default()
            .bytes(3, name)
            .bytes(4, operator)
            .bytes(7, domain);
        node = words.fold(node, |node, input| node.bytes(1, input));
        node = outputs
            .split(' ')
            .fold(node, |node, output| node.bytes(2, output));
        node = attributes
            .iter()
            .fold(node, |node, (name, value)| node.bytes(5, value.named(name)));
        Self(self.0.bytes(1, node))
    }

    /// Nodes without attributes, with `; ` between them.
    pub fn nodes(self, lines: &str) -> Self {
        lines
            .split("; ")
            .fold(self, |graph, line| graph.with(line, &[]))
    }

    /// The whole file, for outputs with spaces between their names.
    pub fn file(self, outputs: &str) -> Vec<u8> {
        let output = |graph: Fields, name| graph.bytes(12, Fields::default().bytes(1, name));
        let graph = outputs.split(' ').fold(self.0, output);
        Fields::default()
            .bytes(7, graph)
            .bytes(8, Fields::default().integer(2, 20))
            .0
    }

    pub fn import(self, outputs: &str) -> Model {
        Model::from_bytes(&self.file(outputs)).unwrap()
    }
}

/// Entries from -1 to 1 that `f32` holds exactly.
pub fn random(seed: u64, shape: &[usize]) -> ArrayD<f64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    ArrayD::from_shape_simple_fn(shape, || (2.0 * rng.f32() - 1.0).into())
}

#[track_caller]
pub fn assert_close<D: Dimension>(got: &ArrayD<f64>, want: &ArrayRef<f64, D>) {
    assert_eq!(got.shape(), want.shape());
    for (got, want) in got.iter().zip(want) {
        assert!((got - want).abs() < 1e-9, "{got} is not {want}");
    }
}
