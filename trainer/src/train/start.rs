//! A model before its first step.

use anyhow::{Context, Result, ensure};
use burn::tensor::Device;
use model_core::parameters::Tensors;
use model_core::text::{Tokeniser, Vocabulary};
use model_core::{Acts, Card, Credit, Model};

use crate::corpus::Dialogues;
use crate::hub::Checkpoint;
use crate::recipe::Recipe;

pub fn start(
    recipe: &Recipe,
    name: String,
    train: &Dialogues,
    acts: Acts,
    data: Credit,
) -> Result<(Card, Tensors)> {
    let (architecture, tokeniser, imported, base) = match &recipe.base {
        Some(source) => {
            let checkpoint = Checkpoint::find(source)?;
            let architecture = checkpoint.size(recipe.model.clone())?;
            let tokeniser = checkpoint.tokeniser()?;
            let (imported, base) = checkpoint.weights(&architecture, None)?;
            (architecture, tokeniser, imported, Some(base))
        }
        None => {
            let size = recipe.vocabulary.context("a recipe needs `vocabulary` or `base`")?;
            let texts = train.iter().flatten().map(|turn| turn.text.as_str());
            (
                recipe.model.clone(),
                Tokeniser::Words(Vocabulary::learn(texts, size)),
                Tensors::new(),
                None,
            )
        }
    };
    let card = Card {
        name,
        architecture,
        acts,
        data,
        figures: Vec::new(),
        base,
        adapter: false,
        temperatures: None,
        tokeniser,
    };
    // Weights are drawn on the CPU, so that a seed starts every device alike.
    let cpu = Device::flex();
    cpu.seed(recipe.training.seed);
    let network = Model::new(card.clone(), &cpu)?.network;
    let mut weights = network.weights();
    for (name, data) in imported {
        let (found, wanted) = (data.shape().clone(), weights.insert(name.clone(), data));
        ensure!(
            wanted.is_some_and(|wanted| *wanted.shape() == found),
            "the checkpoint's weights do not have the sizes in its config.json: {name} is {found}"
        );
    }
    network.quantise(&mut weights, false);
    Ok((card, weights))
}
