//! A model before its first step.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use burn::tensor::{DType, Device};
use model_core::parameters::Tensors;
use model_core::text::{Tokeniser, Vocabulary};
use model_core::{Acts, Card, Credit, Model};

use crate::corpus::{self, Dialogues};
use crate::hub::Checkpoint;
use crate::models;
use crate::recipe::Recipe;

pub fn start(
    recipe: &Recipe,
    name: String,
    train: &Dialogues,
    acts: Acts,
    data: Credit,
) -> Result<(Card, Tensors)> {
    let emotions = if recipe.emotions { corpus::emotions(train) } else { Vec::new() };
    let (card, imported) = match &recipe.from {
        Some(earlier) => carry_on(earlier, acts, emotions, data)?,
        None => afresh(recipe, train, acts, emotions, data)?,
    };
    let card = Card { name, ..card };
    // Weights are drawn on the CPU, so that a seed starts every device alike.
    let cpu = Device::flex();
    cpu.seed(recipe.training.seed);
    let model = Model::new(card.clone(), &cpu)?;
    recipe.check_fit(&model)?;
    let mut weights = model.network.weights();
    for (name, data) in imported {
        match weights.get_mut(&name) {
            Some(own) if data.dtype() == DType::U8 || own.shape() == data.shape() => *own = data,
            // Under other acts, the weights that have a row for each act start afresh.
            _ => ensure!(
                recipe.from.is_some(),
                "the checkpoint's weights do not have the sizes in its config.json: {name} is {}",
                data.shape()
            ),
        }
    }
    model.network.quantise(&mut weights, false);
    Ok((card, weights))
}

fn afresh(
    recipe: &Recipe,
    train: &Dialogues,
    acts: Acts,
    emotions: Vec<String>,
    data: Credit,
) -> Result<(Card, Tensors)> {
    let architecture = recipe.model.clone().context("a recipe needs `model` or `from`")?;
    let (architecture, tokeniser, imported, base) = match &recipe.base {
        Some(source) => {
            let checkpoint = Checkpoint::find(source)?;
            let architecture = checkpoint.size(architecture)?;
            let tokeniser = checkpoint.tokeniser()?;
            let (imported, base) = checkpoint.weights(&architecture, None)?;
            (architecture, tokeniser, imported, Some(base))
        }
        None => {
            let size = recipe.vocabulary.context("a recipe needs `vocabulary` or `base`")?;
            let texts = train.iter().flatten().map(|turn| turn.text.as_str());
            (architecture, Tokeniser::Words(Vocabulary::learn(texts, size)), Tensors::new(), None)
        }
    };
    let card = Card {
        name: String::new(),
        architecture,
        acts,
        emotions,
        data,
        held_out: None,
        figures: Vec::new(),
        curve: Vec::new(),
        base,
        adapter: false,
        temperatures: None,
        tokeniser,
    };
    Ok((card, imported))
}

fn carry_on(
    path: &Path,
    acts: Acts,
    emotions: Vec<String>,
    data: Credit,
) -> Result<(Card, Tensors)> {
    let Model { card, network, .. } = models::open(path, &Device::flex())
        .context("this recipe carries on from a trained model")?;
    ensure!(
        network.is_trainable(),
        "{} was quantised when it was exported; carry on from its training run instead",
        path.display()
    );
    let mut card = Card { figures: Vec::new(), curve: Vec::new(), temperatures: None, ..card };
    // The weights know the acts and emotions by their places.
    if !card.acts.same_as(&acts) {
        card.acts = acts;
    }
    if emotions.iter().any(|name| card.emotion(name).is_err()) {
        card.emotions = emotions;
    }
    // The earlier data's terms still hold.
    let Credit { name, credit, licence } = &mut card.data;
    for (earlier, later) in [(name, data.name), (credit, data.credit), (licence, data.licence)] {
        for part in later.split("; ") {
            if !earlier.contains(part) {
                *earlier += &format!("; {part}");
            }
        }
    }
    Ok((card, network.weights()))
}
