//! Reading the weights of a Hugging Face checkpoint under our names.

use burn::tensor::{DType, TensorData};
use safetensors::{Dtype, SafeTensors};

use crate::models::Architecture;
use crate::parameters::Tensors;
use crate::{Error, Result};

/// Opens the name of every weight that comes from the checkpoint.
pub const BASE_PREFIX: &str = "base.";

/// The weights that `architecture` takes from a checkpoint's `model.safetensors`.
pub fn import(architecture: &Architecture, bytes: &[u8]) -> Result<Tensors> {
    let source = SafeTensors::deserialize(bytes).map_err(unusable)?;
    let mut import = Import { source, tensors: Tensors::new() };
    match architecture {
        Architecture::Bert(config) => config.checkpoint()?.import(&mut import)?,
        Architecture::Llama(config) => config.checkpoint()?.import(&mut import)?,
        _ => return Err(from_scratch()),
    }
    Ok(import.tensors)
}

impl Architecture {
    /// With the sizes in a checkpoint's `config.json`.
    pub fn sized_by(mut self, config_json: &[u8]) -> Result<Self> {
        let mut json: serde_json::Value = serde_json::from_slice(config_json).map_err(unusable)?;
        let found = json["model_type"].clone();
        match &mut self {
            Self::Bert(config) if found == "bert" => {
                config.checkpoint = Some(serde_json::from_value(json).map_err(unusable)?);
            }
            Self::Llama(config) if found == "llama" => {
                // Where transformers 5 keeps them.
                if let Some(rope) = json.get("rope_parameters").cloned() {
                    json["rope_theta"] = rope["rope_theta"].clone();
                    json["rope_scaling"] =
                        Some(rope).filter(|rope| rope["rope_type"] != "default").into();
                }
                config.checkpoint = Some(serde_json::from_value(json).map_err(unusable)?);
            }
            Self::Bert(_) | Self::Llama(_) => {
                return Err(unusable(format!("its model_type, {found}, is not the recipe's kind")));
            }
            _ => return Err(from_scratch()),
        }
        Ok(self)
    }
}

pub(crate) struct Import<'a> {
    source: SafeTensors<'a>,
    tensors: Tensors,
}

impl Import<'_> {
    fn read(&self, name: &str) -> Result<TensorData> {
        // A checkpoint with a head puts the rest under a prefix; an old BERT has its own words.
        let old = name
            .replace("LayerNorm.weight", "LayerNorm.gamma")
            .replace("LayerNorm.bias", "LayerNorm.beta");
        let names =
            [name.into(), format!("model.{name}"), format!("bert.{name}"), format!("bert.{old}")];
        let view = (names.iter().find_map(|name| self.source.tensor(name).ok()))
            .ok_or_else(|| unusable(format!("it has no tensor {name}")))?;
        let dtype = match view.dtype() {
            Dtype::BF16 => DType::BF16,
            Dtype::F16 => DType::F16,
            Dtype::F32 => DType::F32,
            other => return Err(unusable(format!("tensor {name} has type {other}"))),
        };
        let data =
            TensorData::try_from_bytes_vec(view.data().to_vec(), view.shape().to_vec(), dtype);
        crate::file::finite(name, data.map_err(unusable)?)
    }

    pub fn values(&self, name: &str) -> Result<Vec<f32>> {
        self.read(name)?.try_into_vec().map_err(unusable)
    }

    pub fn put(&mut self, name: &str, values: Vec<f32>, width: usize) -> Result<()> {
        if values.is_empty() || !values.len().is_multiple_of(width) {
            return Err(unusable(format!("the parts of {name} do not fit together")));
        }
        let shape = [values.len() / width, width];
        self.tensors.insert(format!("{BASE_PREFIX}{name}"), TensorData::new(values, shape));
        Ok(())
    }

    /// Stacks matrices, or lays vectors end to end in one row.
    pub fn join(&mut self, name: &str, parts: &[impl AsRef<str>]) -> Result<()> {
        let (mut values, mut width) = (Vec::new(), 0);
        for part in parts {
            let data = self.read(part.as_ref())?;
            values.extend(data.as_slice::<f32>().map_err(unusable)?);
            width = if let [_, width] = **data.shape() { width } else { values.len() };
        }
        self.put(name, values, width)
    }
}

/// Refuses absurd sizes, and a checkpoint that fails one of `needs`.
pub(crate) fn check_checkpoint<const N: usize>(
    sizes: [usize; 3],
    layers: usize,
    needs: [(bool, &str); N],
) -> Result<()> {
    let [hidden, inner, tokens] = sizes;
    let sane = (2..=16_384).contains(&hidden)
        && (2..=65_536).contains(&inner)
        && (2..=1 << 20).contains(&tokens)
        && (1..=128).contains(&layers);
    let mut needs = [(sane, "its sizes are out of range")].into_iter().chain(needs);
    needs.find(|(met, _)| !met).map_or(Ok(()), |(_, need)| Err(unusable(need)))
}

pub(crate) fn unusable(cause: impl ToString) -> Error {
    Error::Setting(format!("the checkpoint cannot be used: {}", cause.to_string()))
}

pub(crate) fn no_base() -> Error {
    Error::Setting("this kind of model starts from a checkpoint; name one as `base`".into())
}

fn from_scratch() -> Error {
    Error::Setting("this kind of model is trained from scratch, and takes no `base`".into())
}
