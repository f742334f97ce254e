//! Matrices and lists as named tensors, for model files and for messages between machines. Imports
//! `data`.

use std::borrow::Cow;
use std::collections::BTreeMap;

use bytemuck::Pod;
use safetensors::{Dtype, SafeTensors, View};

use crate::data::{Array, CodedMatrix, Float, Matrix, Precision, Slice};
use crate::error::{Error, Result, ensure};

#[cfg(target_endian = "big")]
compile_error!("tensors are little-endian, and are written as they lie in memory");

pub struct Tensor<'a> {
    dtype: Dtype,
    shape: Vec<usize>,
    bytes: Cow<'a, [u8]>,
}

impl View for Tensor<'_> {
    fn dtype(&self) -> Dtype {
        self.dtype
    }

    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn data(&self) -> Cow<'_, [u8]> {
        Cow::Borrowed(&self.bytes)
    }

    fn data_len(&self) -> usize {
        self.bytes.len()
    }
}

fn dtype<T: Float>() -> Dtype {
    match T::PRECISION {
        Precision::Single => Dtype::F32,
        Precision::Double => Dtype::F64,
    }
}

type Tensors<'a> = BTreeMap<String, Tensor<'a>>;

/// The CRC-32 of the description, and of each tensor's name, type, shape and bytes in name order.
fn checksum(description: &str, tensors: &Tensors) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(description.as_bytes());
    for (name, tensor) in tensors {
        hasher.update(format!("{name}{}", tensor.dtype).as_bytes());
        tensor.shape.iter().for_each(|&extent| hasher.update(&(extent as u64).to_le_bytes()));
        hasher.update(&tensor.bytes);
    }
    hasher.finalize()
}

#[derive(Default)]
pub struct Writer<'a>(Tensors<'a>);

impl<'a> Writer<'a> {
    fn put<T: Pod>(&mut self, name: &str, dtype: Dtype, shape: &[usize], items: &'a [T]) {
        self.0.insert(
            name.into(),
            Tensor { dtype, shape: shape.into(), bytes: bytemuck::cast_slice(items).into() },
        );
    }

    fn put_owned<T: Pod>(&mut self, name: &str, dtype: Dtype, shape: &[usize], items: &[T]) {
        let bytes = bytemuck::cast_slice(items).to_vec().into();
        self.0.insert(name.into(), Tensor { dtype, shape: shape.into(), bytes });
    }

    pub fn vector(&mut self, name: &str, values: &'a [f64]) {
        self.floats(name, &[values.len()], values);
    }

    pub fn array(&mut self, name: &str, array: &'a Array) {
        self.floats(name, &[array.rows(), array.columns()], array.values());
    }

    pub fn floats<T: Pod + Float>(&mut self, name: &str, shape: &[usize], values: &'a [T]) {
        self.put(name, dtype::<T>(), shape, values);
    }

    /// Numbers that the model keeps in another form, and has not checked.
    pub fn copy(&mut self, name: &str, shape: &[usize], values: Vec<f64>) -> Result<()> {
        ensure!(values.iter().all(|value| value.is_finite()), "its tensor {name:?} is not finite");
        let bytes = values.into_iter().flat_map(f64::to_le_bytes).collect();
        self.0.insert(name.into(), Tensor { dtype: Dtype::F64, shape: shape.into(), bytes });
        Ok(())
    }

    pub fn bytes(&mut self, name: &str, bytes: Vec<u8>) {
        self.0.insert(
            name.into(),
            Tensor { dtype: Dtype::U8, shape: vec![bytes.len()], bytes: bytes.into() },
        );
    }

    pub fn numbers(&mut self, name: &str, numbers: &[usize]) {
        let bytes = numbers.iter().flat_map(|&number| (number as u64).to_le_bytes()).collect();
        self.0.insert(name.into(), Tensor { dtype: Dtype::U64, shape: vec![numbers.len()], bytes });
    }

    pub fn matrix(&mut self, name: &str, matrix: &'a Matrix) {
        let mut shape = vec![matrix.rows(), matrix.columns()];
        if let Some((offsets, indices)) = matrix.pattern() {
            shape = vec![indices.len()];
            self.numbers(&format!("{name}.offsets"), offsets);
            self.put(&format!("{name}.indices"), Dtype::U32, &shape, indices);
        }
        match matrix.stored() {
            Slice::F32(values) => self.floats(name, &shape, values),
            Slice::F64(values) => self.floats(name, &shape, values),
            Slice::Integers(..) => {
                self.put_owned(name, Dtype::F64, &shape, &matrix.to_vec::<f64>())
            }
        }
    }

    pub fn coded(&mut self, name: &str, coded: &CodedMatrix) {
        let CodedMatrix { rows, levels, level_counts, block_widths, codes } = coded;
        let (levels_name, shape) = (format!("{name}.levels"), [levels.rows(), 1]);
        match levels.values::<f32>() {
            Some(levels) => self.put_owned(&levels_name, Dtype::F32, &shape, levels),
            None => self.put_owned(&levels_name, Dtype::F64, &shape, &levels.to_vec::<f64>()),
        }
        self.numbers(&format!("{name}.count"), &[*rows]);
        self.numbers(&format!("{name}.level_counts"), level_counts);
        self.numbers(&format!("{name}.block_widths"), block_widths);
        self.put_owned(&format!("{name}.codes"), Dtype::U8, &[codes.len()], codes);
    }

    /// Whether any matrix was written in coded form.
    pub fn has_codes(&self) -> bool {
        self.0.keys().any(|name| name.ends_with(".codes"))
    }

    pub fn checksum(&self, description: &str) -> u32 {
        checksum(description, &self.0)
    }

    pub fn into_tensors(self) -> Tensors<'a> {
        self.0
    }
}

pub struct Reader<'a>(Tensors<'a>);

impl<'a> Reader<'a> {
    pub fn new(file: SafeTensors<'a>) -> Self {
        let own = |(name, view): (String, safetensors::tensor::TensorView<'a>)| {
            (
                name,
                Tensor {
                    dtype: view.dtype(),
                    shape: view.shape().into(),
                    bytes: view.data().into(),
                },
            )
        };
        Self(file.tensors().into_iter().map(own).collect())
    }

    pub fn checksum(&self, description: &str) -> u32 {
        checksum(description, &self.0)
    }

    /// A tensor's last extent, or 0 if there is no such tensor.
    pub fn columns(&self, name: &str) -> usize {
        self.0.get(name).and_then(|own| own.shape.last().copied()).unwrap_or(0)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    fn find<const RANK: usize>(&self, name: &str, dtype: Dtype) -> Result<(&[u8], [usize; RANK])> {
        let tensor = self.0.get(name).filter(|tensor| tensor.dtype == dtype);
        let found = tensor.and_then(|own| Some((&own.bytes[..], own.shape[..].try_into().ok()?)));
        found.ok_or_else(|| {
            Error::Invalid(format!("it has no tensor {name:?} of {dtype} in {RANK} dimensions"))
        })
    }

    fn get<T: Pod, const RANK: usize>(
        &self,
        name: &str,
        dtype: Dtype,
    ) -> Result<(Vec<T>, [usize; RANK])> {
        self.find(name, dtype).map(|(bytes, shape)| (bytemuck::pod_collect_to_vec(bytes), shape))
    }

    fn finite<const RANK: usize>(&self, name: &str) -> Result<(Vec<f64>, [usize; RANK])> {
        let (values, shape) = self.get::<f64, RANK>(name, Dtype::F64)?;
        ensure!(values.iter().all(|value| value.is_finite()), "its tensor {name:?} is not finite");
        Ok((values, shape))
    }

    pub fn vector(&self, name: &str) -> Result<Vec<f64>> {
        Ok(self.finite::<1>(name)?.0)
    }

    pub fn array(&self, name: &str) -> Result<Array> {
        let (values, [rows, columns]) = self.finite(name)?;
        // With no rows or no columns, the other extent is not bounded by the size of the data.
        ensure!(
            (1..=u32::MAX as usize).contains(&columns),
            "its tensor {name:?} has {columns} columns"
        );
        Array::new(values, rows, columns)
    }

    /// The shape of a matrix of `T`, and its values, which are not copied or checked.
    pub fn floats<T: Pod + Float>(
        &self,
        name: &str,
    ) -> Result<([usize; 2], impl Iterator<Item = T>)> {
        let (bytes, shape) = self.find(name, dtype::<T>())?;
        Ok((shape, bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned)))
    }

    pub fn bytes(&self, name: &str) -> Result<Vec<u8>> {
        Ok(self.get::<u8, 1>(name, Dtype::U8)?.0)
    }

    pub fn numbers(&self, name: &str) -> Result<Vec<usize>> {
        let numbers = self.get::<u64, 1>(name, Dtype::U64)?.0;
        Ok(numbers.into_iter().map(|number| number.try_into().unwrap_or(usize::MAX)).collect())
    }

    pub fn matrix(&self, name: &str, columns: usize) -> Result<Matrix<'static>> {
        match self.0.get(name).map(|tensor| tensor.dtype) {
            Some(Dtype::F32) => self.typed_matrix::<f32>(name, columns),
            _ => self.typed_matrix::<f64>(name, columns),
        }
    }

    /// A matrix of this width in coded form, if there is one of this name.
    pub fn coded(&self, name: &str, columns: usize) -> Result<Option<CodedMatrix>> {
        if !self.has(&format!("{name}.codes")) {
            return Ok(None);
        }
        let [rows] = self.numbers(&format!("{name}.count"))?[..] else {
            return Err(Error::Invalid(format!("its tensor \"{name}.count\" is not one number")));
        };
        let level_counts = self.numbers(&format!("{name}.level_counts"))?;
        let stored = level_counts.len();
        ensure!(stored == columns, "its rows have {stored} columns, not {columns}");
        Ok(Some(CodedMatrix {
            rows,
            levels: self.matrix(&format!("{name}.levels"), 1)?,
            level_counts,
            block_widths: self.numbers(&format!("{name}.block_widths"))?,
            codes: self.get::<u8, 1>(&format!("{name}.codes"), Dtype::U8)?.0,
        }))
    }

    fn typed_matrix<T: Pod + Float>(&self, name: &str, columns: usize) -> Result<Matrix<'static>> {
        let (dtype, offsets) = (dtype::<T>(), format!("{name}.offsets"));
        if self.has(&offsets) {
            let indices = self.get::<u32, 1>(&format!("{name}.indices"), Dtype::U32)?.0;
            return Matrix::sparse(
                self.numbers(&offsets)?,
                indices,
                self.get::<T, 1>(name, dtype)?.0,
                columns,
            );
        }
        let (values, [rows, stored]) = self.get::<T, 2>(name, dtype)?;
        ensure!(stored == columns, "its rows have {stored} columns, not {columns}");
        Matrix::dense(values, rows, columns)
    }
}
