//! The flags that choose how replies are decoded.

use model_core::ReplyOptions;
use model_core::decode::{Method, Settings};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Decode {
    /// The likeliest word at each step
    Greedy,
    /// Words drawn at random by their probability
    Sample,
    /// The likeliest of five replies grown side by side
    Beam,
    /// The best of a few samples, by the tagger and by how well they fit the dialogue
    Rerank,
}

impl From<Decode> for Method {
    fn from(decode: Decode) -> Self {
        match decode {
            Decode::Greedy => Self::Greedy,
            Decode::Sample => Self::Sample,
            Decode::Beam => Self::Beam,
            Decode::Rerank => Self::Rerank,
        }
    }
}

#[derive(clap::Args)]
pub struct DecodeArgs {
    /// How to choose words [default: rerank, or beam for the papers' generator]
    #[arg(long, value_enum)]
    decode: Option<Decode>,
    /// How strongly to prefer words that show the act [default: 0, or 2 for the papers' generator]
    #[arg(long, value_name = "G")]
    guidance: Option<f32>,
    /// For sample and rerank: 1 follows the model's probabilities, and less is more cautious
    /// [default: 0.7 for sample, 0.25 for rerank]
    #[arg(long, value_name = "T")]
    temperature: Option<f32>,
    /// For sample and rerank: the same seed gives the same replies
    #[arg(long, value_name = "N", default_value_t = Settings::default().seed)]
    seed: u64,
    /// For rerank: how many to write for each reply
    #[arg(long, value_name = "N", default_value_t = Settings::default().candidates)]
    candidates: usize,
    /// For a generator trained on emotions, such as ncm-emotion [default: its commonest]
    #[arg(long, value_name = "NAME")]
    emotion: Option<String>,
    /// Let replies hold slurs and obscenity
    #[arg(long)]
    no_filter: bool,
}

impl DecodeArgs {
    pub fn options(&self) -> ReplyOptions {
        ReplyOptions {
            decode: self.decode.map(Into::into),
            guidance: self.guidance,
            temperature: self.temperature,
            seed: self.seed,
            emotion: self.emotion.clone(),
            candidates: Some(self.candidates),
            filter: Some(!self.no_filter),
            ..ReplyOptions::default()
        }
    }
}
