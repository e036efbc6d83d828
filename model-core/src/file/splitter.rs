//! Cutting a safetensors file into its header and tensors as the bytes arrive. The safetensors
//! crate reads only a whole file.

use burn::tensor::{DType, TensorData};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use super::{damaged, finite};
use crate::{Error, Result};

/// The limit of the safetensors format.
const MAX_HEADER_BYTES: u64 = 100_000_000;
/// The most that is set aside on the word of a header.
const MAX_RESERVED_BYTES: usize = 64 << 20;

/// A file comes as its header, and then each of its tensors.
pub(crate) enum Piece<'a> {
    Header(&'a Metadata),
    Tensor(Stored<'a>),
}

pub(crate) struct Stored<'a> {
    pub name: String,
    info: TensorInfo,
    bytes: &'a [u8],
}

impl Stored<'_> {
    /// Its bytes, if it is a quantised matrix.
    pub fn quantised(&self) -> Option<&[u8]> {
        (self.info.dtype == Dtype::U8).then_some(self.bytes)
    }

    /// With floats in 32 bits.
    pub fn decode(self) -> Result<(String, TensorData)> {
        let Self { name, info, bytes } = self;
        let dtype = match info.dtype {
            Dtype::U8 => DType::U8,
            Dtype::F16 => DType::F16,
            Dtype::F32 => DType::F32,
            other => return Err(damaged(format!("tensor {name:?} has type {other}"))),
        };
        let data =
            TensorData::try_from_bytes_vec(bytes.to_vec(), info.shape, dtype).map_err(damaged)?;
        let data = if dtype == DType::U8 { data } else { finite(&name, data)? };
        Ok((name, data))
    }
}

/// Holds one piece at most.
#[derive(Default)]
pub(crate) struct Splitter {
    awaited: Awaited,
    pending: Vec<u8>,
}

#[derive(Default)]
enum Awaited {
    #[default]
    Length,
    Header(usize),
    /// Last first.
    Tensors(Vec<(String, TensorInfo)>),
}

impl Splitter {
    pub fn push(
        &mut self,
        mut bytes: &[u8],
        mut take: impl FnMut(Piece) -> Result<()>,
    ) -> Result<()> {
        loop {
            let size = match &self.awaited {
                Awaited::Length => size_of::<u64>(),
                Awaited::Header(length) => *length,
                Awaited::Tensors(left) => match left.last() {
                    Some((_, info)) => info.data_offsets.1 - info.data_offsets.0,
                    None if bytes.is_empty() => return Ok(()),
                    None => return Err(Error::Truncated),
                },
            };
            let own;
            (own, bytes) = bytes.split_at(bytes.len().min(size - self.pending.len()));
            if own.len() == size {
                self.advance(own, &mut take)?;
                continue;
            }
            self.pending
                .reserve_exact(size.min(MAX_RESERVED_BYTES).saturating_sub(self.pending.len()));
            self.pending.extend(own);
            if self.pending.len() < size {
                return Ok(());
            }
            let whole = std::mem::take(&mut self.pending);
            self.advance(&whole, &mut take)?;
        }
    }

    fn advance(&mut self, bytes: &[u8], take: &mut impl FnMut(Piece) -> Result<()>) -> Result<()> {
        match &mut self.awaited {
            Awaited::Length => {
                let length = bytes.first_chunk().map(|&bytes| u64::from_le_bytes(bytes));
                let length = length.filter(|&length| length <= MAX_HEADER_BYTES);
                self.awaited = Awaited::Header(length.ok_or_else(not_safetensors)? as usize);
                Ok(())
            }
            Awaited::Header(_) => {
                // This also checks that the tensors follow one another, and fit their shapes.
                let header: Metadata =
                    serde_json::from_slice(bytes).map_err(|_| not_safetensors())?;
                let names = header.offset_keys().into_iter().rev();
                let tensors =
                    names.filter_map(|name| header.info(&name).cloned().map(|info| (name, info)));
                self.awaited = Awaited::Tensors(tensors.collect());
                take(Piece::Header(&header))
            }
            Awaited::Tensors(left) => left
                .pop()
                .map_or(Ok(()), |(name, info)| take(Piece::Tensor(Stored { name, info, bytes }))),
        }
    }

    /// Refuses a file that has ended too soon.
    pub fn finish(&self) -> Result<()> {
        match &self.awaited {
            Awaited::Tensors(left) if left.is_empty() => Ok(()),
            Awaited::Tensors(_) => Err(Error::Truncated),
            Awaited::Header(_) if self.pending.first() == Some(&b'{') => Err(Error::Truncated),
            Awaited::Length if self.pending.is_empty() => Err(Error::Foreign("it is empty".into())),
            _ => Err(not_safetensors()),
        }
    }
}

fn not_safetensors() -> Error {
    Error::Foreign("it is not in the safetensors format".into())
}
