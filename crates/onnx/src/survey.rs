//! Counts the parts of a file before it is decoded.
//!
//! Two bytes of protobuf can stand for a struct of hundreds, so a file's size alone does not bound
//! the memory that decoding takes.

use cipherblas_base::{Result, limits};
use prost::encoding::{WireType, decode_key, decode_varint};

use crate::refusal::damaged;

/// Messages and strings.
const PARTS: u64 = 1 << 19;
/// Integers outside of raw data, each of which takes eight bytes once decoded.
const INTEGERS: u64 = 1 << 24;

/// What a field of variable length holds.
#[derive(Clone, Copy)]
enum Content {
    Model,
    Graph,
    Node,
    Attribute,
    Tensor,
    ValueInfo,
    Type,
    TensorType,
    Shape,
    Integers,
    /// Anything whose decoded size is about that in the file.
    Other,
}

impl Content {
    fn field(self, number: u32) -> Self {
        match (self, number) {
            (Self::Model, 7) => Self::Graph,
            (Self::Graph, 1) => Self::Node,
            (Self::Graph | Self::Attribute, 5) => Self::Tensor,
            (Self::Graph, 11 | 12) => Self::ValueInfo,
            (Self::Node, 5) => Self::Attribute,
            (Self::Attribute, 8) | (Self::Tensor, 1 | 5 | 7) => Self::Integers,
            (Self::ValueInfo, 2) => Self::Type,
            (Self::Type, 1) => Self::TensorType,
            (Self::TensorType, 2) => Self::Shape,
            _ => Self::Other,
        }
    }
}

/// Refuses a file that is no protobuf, or has too many parts.
pub(crate) fn check(bytes: &[u8]) -> Result<()> {
    Counts::default().add_message(Content::Model, bytes)
}

#[derive(Default)]
struct Counts {
    parts: u64,
    integers: u64,
}

impl Counts {
    fn add_message(&mut self, message: Content, mut rest: &[u8]) -> Result<()> {
        while !rest.is_empty() {
            let (number, wire_type) = decode_key(&mut rest).map_err(damaged)?;
            match wire_type {
                WireType::Varint => {
                    decode_varint(&mut rest).map_err(damaged)?;
                    self.integers += 1;
                }
                WireType::ThirtyTwoBit => _ = take(&mut rest, 4)?,
                WireType::SixtyFourBit => _ = take(&mut rest, 8)?,
                WireType::LengthDelimited => {
                    let len = decode_varint(&mut rest).map_err(damaged)?;
                    self.add_field(message.field(number), take(&mut rest, len)?)?;
                }
                WireType::StartGroup | WireType::EndGroup => {
                    return Err(damaged("it has a kind of field that ONNX does not use"));
                }
            }
            limits::check("the number of the model's parts", self.parts, PARTS)?;
            limits::check("the number of listed integers", self.integers, INTEGERS)?;
        }
        Ok(())
    }

    fn add_field(&mut self, content: Content, bytes: &[u8]) -> Result<()> {
        self.parts += 1;
        match content {
            Content::Other => {}
            // Only the last byte of each integer has its top bit clear.
            Content::Integers => {
                self.integers += bytes.iter().filter(|&&byte| byte < 0x80).count() as u64;
            }
            message => self.add_message(message, bytes)?,
        }
        Ok(())
    }
}

fn take<'a>(rest: &mut &'a [u8], len: u64) -> Result<&'a [u8]> {
    let taken = usize::try_from(len)
        .ok()
        .and_then(|len| rest.split_off(..len));
    taken.ok_or_else(|| damaged("it ends in the middle of a field"))
}
