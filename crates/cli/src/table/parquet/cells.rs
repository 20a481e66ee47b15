//! The values of one column, by its type.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use npyz::half::f16;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::record::Field;
use parquet::schema::types::ColumnDescriptor;

use super::pages::{DAMAGED, File, guarded};

const BATCH_ROWS: usize = 1024;

/// What a column's stored values stand for.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Signed,
    Unsigned,
    Real,
    /// An integer with this many digits after the point.
    Decimal(i32),
    Text,
    /// Days since 1970.
    Date,
    /// A time since 1970, which is in microseconds once it is multiplied by the first and divided by the second.
    Moment {
        to_micros: [i64; 2],
    },
    Null,
    List,
    Other,
}

impl Kind {
    pub fn of(column: &ColumnDescriptor) -> Self {
        let moment = |to_micros| Self::Moment { to_micros };
        match (
            column.logical_type_ref(),
            column.converted_type(),
            column.physical_type(),
        ) {
            _ if column.max_rep_level() > 0 => Self::List,
            (Some(LogicalType::Unknown), ..) => Self::Null,
            (Some(LogicalType::Float16), ..) | (.., Type::FLOAT | Type::DOUBLE) => Self::Real,
            (Some(LogicalType::Timestamp(time)), ..) if time.unit == TimeUnit::NANOS => {
                moment([1, 1000])
            }
            (_, ConvertedType::TIMESTAMP_MICROS, _) => moment([1, 1]),
            (_, ConvertedType::TIMESTAMP_MILLIS, _) => moment([1000, 1]),
            (_, ConvertedType::DATE, _) => Self::Date,
            (_, ConvertedType::DECIMAL, _) => Self::Decimal(column.type_scale()),
            (
                _,
                ConvertedType::UINT_8
                | ConvertedType::UINT_16
                | ConvertedType::UINT_32
                | ConvertedType::UINT_64,
                _,
            ) => Self::Unsigned,
            (_, ConvertedType::TIME_MILLIS | ConvertedType::TIME_MICROS, _) => Self::Other,
            (
                None | Some(LogicalType::Integer(_)),
                _,
                Type::BOOLEAN | Type::INT32 | Type::INT64,
            ) => Self::Signed,
            (.., Type::BYTE_ARRAY) => Self::Text,
            _ => Self::Other,
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(
            self,
            Self::Signed | Self::Unsigned | Self::Decimal(0) | Self::Null
        )
    }

    pub fn is_numeric(self) -> bool {
        self.is_integer() || matches!(self, Self::Real | Self::Decimal(_))
    }

    /// A stored integer of this many `bits`.
    fn of_integer(self, value: i128, bits: u32) -> Value {
        match self {
            Self::Unsigned => Value::Integer(value & ((1 << bits) - 1)),
            // Parsing rounds once, where a division by a power of ten would round twice.
            Self::Decimal(scale) if scale != 0 => format!("{value}e{}", -i64::from(scale))
                .parse()
                .map_or(Value::Missing, Value::Real),
            Self::Date => Value::Text(Field::Date(value as i32).to_string()),
            Self::Moment {
                to_micros: [factor, divisor],
            } => Value::Text(
                Field::TimestampMicros((value as i64).saturating_mul(factor) / divisor).to_string(),
            ),
            _ => Value::Integer(value),
        }
    }

    fn of_bytes(self, bytes: &[u8]) -> Value {
        match (self, bytes) {
            (Self::Real, &[low, high]) => Value::Real(f16::from_le_bytes([low, high]).into()),
            // A decimal is an integer in two's complement, with its highest byte first.
            (Self::Decimal(_), [first, rest @ ..]) => {
                let shifted = |value: i128, &byte: &u8| {
                    value.checked_mul(256).map(|value| value + i128::from(byte))
                };
                let value = rest.iter().try_fold(i128::from(*first as i8), shifted);
                value.map_or(Value::Real(f64::INFINITY), |value| {
                    self.of_integer(value, i128::BITS)
                })
            }
            (Self::Text, _) => Value::Text(String::from_utf8_lossy(bytes).into()),
            _ => Value::Text(bytes.iter().map(|byte| format!("{byte:02x}")).collect()),
        }
    }
}

pub enum Value {
    Missing,
    Integer(i128),
    Real(f64),
    Text(String),
}

impl Value {
    /// It is NaN if it is missing.
    pub fn number(&self) -> f64 {
        match *self {
            Self::Integer(value) => value as f64,
            Self::Real(value) => value,
            _ => f64::NAN,
        }
    }

    pub fn text(self) -> String {
        match self {
            Self::Missing => String::new(),
            Self::Integer(value) => value.to_string(),
            Self::Real(value) => value.to_string(),
            Self::Text(text) => text,
        }
    }
}

/// The values of one column in turn, through all row groups.
pub struct Cells {
    file: Arc<File>,
    column: usize,
    kind: Kind,
    next_group: usize,
    reader: Option<ColumnReader>,
    /// The rows of the row group at hand that are not yet in a batch.
    rows_left: usize,
    batch: std::vec::IntoIter<Value>,
}

impl Cells {
    pub fn new(file: Arc<File>, column: usize, kind: Kind) -> Self {
        Self {
            file,
            column,
            kind,
            next_group: 0,
            reader: None,
            rows_left: 0,
            batch: Vec::new().into_iter(),
        }
    }

    pub fn next(&mut self) -> Result<Value> {
        if self.batch.len() == 0 {
            self.batch = self.read_batch()?.into_iter();
        }
        self.batch.next().context(DAMAGED)
    }

    fn read_batch(&mut self) -> Result<Vec<Value>> {
        let metadata = &self.file.metadata;
        while self.rows_left == 0 {
            self.rows_left = metadata
                .row_groups()
                .get(self.next_group)
                .context(DAMAGED)?
                .num_rows() as usize;
            self.reader = Some(self.file.column(self.next_group, self.column)?);
            self.next_group += 1;
        }
        let batch = Batch {
            rows: self.rows_left.min(BATCH_ROWS),
            present: metadata
                .file_metadata()
                .schema_descr()
                .column(self.column)
                .max_def_level(),
        };
        self.rows_left -= batch.rows;
        let kind = self.kind;
        match self.reader.as_mut().context(DAMAGED)? {
            ColumnReader::BoolColumnReader(reader) => {
                batch.read(reader, |&value| Value::Integer(value.into()))
            }
            ColumnReader::Int32ColumnReader(reader) => {
                batch.read(reader, |&value| kind.of_integer(value.into(), 32))
            }
            ColumnReader::Int64ColumnReader(reader) => {
                batch.read(reader, |&value| kind.of_integer(value.into(), 64))
            }
            ColumnReader::Int96ColumnReader(reader) => batch.read(reader, |value| {
                Value::Text(Field::TimestampMicros(value.to_micros()).to_string())
            }),
            ColumnReader::FloatColumnReader(reader) => {
                batch.read(reader, |&value| Value::Real(value.into()))
            }
            ColumnReader::DoubleColumnReader(reader) => {
                batch.read(reader, |&value| Value::Real(value))
            }
            ColumnReader::ByteArrayColumnReader(reader) => {
                batch.read(reader, |value| kind.of_bytes(value.data()))
            }
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                batch.read(reader, |value| kind.of_bytes(value.data()))
            }
        }
    }
}

/// The next rows of a column.
struct Batch {
    rows: usize,
    /// The definition level of a value that is not null.
    present: i16,
}

impl Batch {
    fn read<T: DataType>(
        &self,
        reader: &mut ColumnReaderImpl<T>,
        convert: impl Fn(&T::T) -> Value,
    ) -> Result<Vec<Value>> {
        let mut levels = Vec::new();
        let mut stored = Vec::new();
        let (rows, values) = guarded(|| {
            let (rows, ..) =
                reader.read_records(self.rows, Some(&mut levels), None, &mut stored)?;
            Ok((rows, Vec::from_iter(stored.iter().map(convert))))
        })?;
        ensure!(rows == self.rows, DAMAGED);
        if self.present == 0 {
            return Ok(values);
        }
        let mut values = values.into_iter();
        let value = |&level: &i16| {
            if level == self.present {
                values.next()
            } else {
                Some(Value::Missing)
            }
        };
        levels
            .iter()
            .map(value)
            .collect::<Option<_>>()
            .context(DAMAGED)
    }
}
