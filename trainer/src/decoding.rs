//! The flags that choose how replies are decoded.

use model_core::decode::{Method, Settings};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Decode {
    /// The likeliest word at each step
    Greedy,
    /// Words drawn at random by their probability
    Sample,
    /// The likeliest of five replies grown side by side
    Beam,
}

impl From<Decode> for Method {
    fn from(decode: Decode) -> Self {
        match decode {
            Decode::Greedy => Self::Greedy,
            Decode::Sample => Self::Sample,
            Decode::Beam => Self::Beam,
        }
    }
}

#[derive(clap::Args)]
pub struct DecodeArgs {
    /// How to choose words
    #[arg(long, value_enum, default_value = "beam")]
    decode: Decode,
    /// How strongly to prefer words that show the act; 0 decodes as the paper does
    #[arg(long, value_name = "G", default_value_t = Settings::default().guidance)]
    guidance: f32,
    /// For sampling: 1 follows the model's probabilities, and less is more cautious
    #[arg(long, value_name = "T", default_value_t = Settings::default().temperature)]
    temperature: f32,
    /// For sampling: the same seed gives the same replies
    #[arg(long, value_name = "N", default_value_t = Settings::default().seed)]
    seed: u64,
}

impl DecodeArgs {
    pub fn settings(&self) -> Settings {
        Settings {
            method: self.decode.into(),
            guidance: self.guidance,
            temperature: self.temperature,
            seed: self.seed,
            ..Settings::default()
        }
    }
}
