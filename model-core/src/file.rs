//! The container of model files and checkpoints: safetensors, with one JSON document under the
//! metadata key `actwise`.

use std::collections::HashMap;

use burn::tensor::{DType, TensorData};
use safetensors::tensor::{Metadata, TensorView};
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::parameters::Tensors;
use crate::{Error, Result};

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
    parse(&header(bytes)?.1)
}

fn header(bytes: &[u8]) -> Result<(usize, Metadata)> {
    SafeTensors::read_metadata(bytes).map_err(|error| unreadable(bytes, error))
}

fn parse<T: DeserializeOwned>(header: &Metadata) -> Result<T> {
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

/// Returns the document, and the tensors, with floats in 32 bits.
pub fn read<T: DeserializeOwned>(bytes: &[u8]) -> Result<(T, Tensors)> {
    let (header_length, header) = header(bytes)?;
    let document = parse(&header)?;
    let body = &bytes[size_of::<u64>() + header_length..];
    let mut tensors = Tensors::new();
    for (name, info) in header.tensors() {
        let dtype = match info.dtype {
            Dtype::U8 => DType::U8,
            Dtype::F16 => DType::F16,
            Dtype::F32 => DType::F32,
            other => return Err(damaged(format!("tensor {name:?} has type {other}"))),
        };
        let values = body[info.data_offsets.0..info.data_offsets.1].to_vec();
        let data =
            TensorData::try_from_bytes_vec(values, info.shape.clone(), dtype).map_err(damaged)?;
        let data = if dtype == DType::U8 { data } else { finite(&name, data)? };
        tensors.insert(name, data);
    }
    Ok((document, tensors))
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

fn unreadable(bytes: &[u8], error: SafeTensorError) -> Error {
    let has_json_header = bytes.get(size_of::<u64>()) == Some(&b'{');
    match error {
        _ if bytes.is_empty() => Error::Foreign("it is empty".into()),
        SafeTensorError::MetadataIncompleteBuffer => Error::Truncated,
        SafeTensorError::InvalidHeaderLength if has_json_header => Error::Truncated,
        _ => Error::Foreign("it is not in the safetensors format".into()),
    }
}
