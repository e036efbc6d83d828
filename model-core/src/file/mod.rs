//! The container of model files and checkpoints: safetensors, with one JSON document under the
//! metadata key `actwise`.

mod splitter;

use std::collections::HashMap;

use burn::tensor::{DType, TensorData};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorView};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::parameters::Tensors;
use crate::{Error, Result};
use splitter::Stored;
pub(crate) use splitter::{Piece, Splitter};

pub const FORMAT_VERSION: u64 = 1;
const KEY: &str = "actwise";

/// How floats are stored. Tensors of bytes, which are quantised matrices, stay as they are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Precision {
    F16,
    F32,
}

#[derive(Serialize)]
struct Versioned<T> {
    format_version: u64,
    #[serde(flatten)]
    document: T,
}

pub fn write(
    document: &impl Serialize,
    mut tensors: Tensors,
    precision: Precision,
) -> Result<Vec<u8>> {
    let (dtype, stored) = match precision {
        Precision::F16 => (DType::F16, Dtype::F16),
        Precision::F32 => (DType::F32, Dtype::F32),
    };
    let convert =
        |data: TensorData| if data.dtype() == DType::U8 { data } else { data.convert_dtype(dtype) };
    tensors = tensors.into_iter().map(|(name, data)| (name, convert(data))).collect();
    let mut views = Vec::new();
    for (name, data) in &tensors {
        let stored = if data.dtype() == DType::U8 {
            Dtype::U8
        } else {
            // Never write a file that `read` would refuse.
            finite(name, data.clone())?;
            stored
        };
        views.push((
            name,
            TensorView::new(stored, data.shape().to_vec(), data.as_bytes()).map_err(damaged)?,
        ));
    }
    let json = serde_json::to_string(&Versioned { format_version: FORMAT_VERSION, document });
    let metadata = HashMap::from([(KEY.to_string(), json.map_err(damaged)?)]);
    safetensors::serialize(views, Some(metadata)).map_err(damaged)
}

/// The document, with the tensors left unread.
pub fn document<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    read_with(bytes, |_| Ok(()))
}

/// Returns the document, and the tensors, with floats in 32 bits.
pub fn read<T: DeserializeOwned>(bytes: &[u8]) -> Result<(T, Tensors)> {
    let mut tensors = Tensors::new();
    let document = read_with(bytes, |stored| stored.decode().map(|named| tensors.extend([named])))?;
    Ok((document, tensors))
}

fn read_with<T: DeserializeOwned>(
    bytes: &[u8],
    mut take: impl FnMut(Stored) -> Result<()>,
) -> Result<T> {
    let (mut splitter, mut document) = (Splitter::default(), None);
    splitter.push(bytes, |piece| match piece {
        Piece::Header(header) => parse(header).map(|found| document = Some(found)),
        Piece::Tensor(stored) => take(stored),
    })?;
    splitter.finish()?;
    document.ok_or(Error::Truncated)
}

pub(crate) fn parse<T: DeserializeOwned>(header: &Metadata) -> Result<T> {
    let json = (header.metadata().as_ref().and_then(|metadata| metadata.get(KEY)))
        .ok_or_else(|| Error::Foreign("it is a safetensors file from another program".into()))?;
    // The version comes first: a newer document may not parse at all.
    #[derive(Deserialize)]
    struct Version {
        format_version: u64,
    }
    let found = serde_json::from_str::<Version>(json).map_err(damaged)?.format_version;
    if found > FORMAT_VERSION {
        return Err(Error::NewerVersion { found, supported: FORMAT_VERSION });
    }
    serde_json::from_str(json).map_err(damaged)
}

pub(crate) fn finite(name: &str, data: TensorData) -> Result<TensorData> {
    let data = data.convert::<f32>();
    if data.as_slice::<f32>().map_err(damaged)?.iter().fold(true, |all, x| all & x.is_finite()) {
        Ok(data)
    } else {
        Err(damaged(format!("tensor {name:?} holds a number that is not finite")))
    }
}

fn damaged(cause: impl ToString) -> Error {
    Error::Damaged(cause.to_string())
}
