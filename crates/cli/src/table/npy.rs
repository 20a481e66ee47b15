use std::io::{self, Write};

use anyhow::{Context, Result, bail, ensure};
use cipherblas::ndarray::{ArrayD, IxDyn, ShapeBuilder};
use npyz::{AutoSerialize, DType, Deserialize, NpyFile, NpyHeader, Order, TypeChar, WriterBuilder};

use super::Table;

pub fn read(mut bytes: &[u8]) -> Result<Table> {
    let header = NpyHeader::from_reader(&mut bytes).context("this is not a whole .npy file")?;
    let DType::Plain(element) = header.dtype() else {
        bail!("the array has named fields; save a plain array of numbers");
    };
    let numbers = Numbers { header, bytes, size: element.size_field() };
    Ok(match (element.type_char(), element.size_field()) {
        (TypeChar::Float, 8) => Table::Real(numbers.read(|v: f64| v)?),
        (TypeChar::Float, 4) => Table::Real(numbers.read(|v: f32| v.into())?),
        (TypeChar::Float, 2) => Table::Real(numbers.read(|v: npyz::half::f16| v.into())?),
        (TypeChar::Int, 8) => Table::Integer(numbers.read(|v: i64| v)?),
        (TypeChar::Int, 4) => Table::Integer(numbers.read(|v: i32| v.into())?),
        (TypeChar::Int, 2) => Table::Integer(numbers.read(|v: i16| v.into())?),
        (TypeChar::Int, 1) => Table::Integer(numbers.read(|v: i8| v.into())?),
        // A saturated value is past the library's limit too, and is refused there by its place.
        (TypeChar::Uint, 8) => {
            Table::Integer(numbers.read(|v: u64| v.try_into().unwrap_or(i64::MAX))?)
        }
        (TypeChar::Uint, 4) => Table::Integer(numbers.read(|v: u32| v.into())?),
        (TypeChar::Uint, 2) => Table::Integer(numbers.read(|v: u16| v.into())?),
        (TypeChar::Uint, 1) => Table::Integer(numbers.read(|v: u8| v.into())?),
        (TypeChar::Bool, 1) => Table::Integer(numbers.read(|v: bool| v.into())?),
        _ => bail!(
            "the element type {element} is not supported; save floats or integers of up to 64 bits"
        ),
    })
}

struct Numbers<'a> {
    header: NpyHeader,
    bytes: &'a [u8],
    size: u64,
}

impl Numbers<'_> {
    fn read<S: Deserialize, T>(self, convert: impl Fn(S) -> T) -> Result<ArrayD<T>> {
        let expected =
            self.header.shape().iter().fold(self.size, |bytes, &len| bytes.saturating_mul(len));
        let found = self.bytes.len() as u64;
        ensure!(
            found >= expected,
            "the file is truncated: it has {found} of {expected} bytes of data"
        );
        ensure!(found == expected, "more bytes follow the array; save one array to a file");

        let shape: Vec<usize> = self.header.shape().iter().map(|&len| len as usize).collect();
        let shape = IxDyn(&shape).set_f(self.header.order() == Order::Fortran);
        let stored = NpyFile::with_header(self.header, self.bytes).data::<S>()?;
        let values = stored.map(|value| value.map(&convert)).collect::<io::Result<_>>()?;
        Ok(ArrayD::from_shape_vec(shape, values)?)
    }
}

pub fn write<T: AutoSerialize + Copy>(array: &ArrayD<T>, writer: &mut dyn Write) -> Result<()> {
    let shape: Vec<u64> = array.shape().iter().map(|&len| len as u64).collect();
    let mut npy =
        npyz::WriteOptions::new().default_dtype().shape(&shape).writer(writer).begin_nd()?;
    npy.extend(array.iter().copied())?;
    Ok(npy.finish()?)
}
