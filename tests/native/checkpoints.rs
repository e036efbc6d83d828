//! Hugging Face checkpoints: fetching them, and reading them as transformers does.

use actwise::hub::Checkpoint;
use burn::prelude::*;
use model_core::models::{Network, Predictor};
use model_core::{Card, Model, Turn};
use serde_json::{Value, json};

use crate::corpora::serve;
use crate::{LUNCH, Ran, Scratch, assert_close, assert_same, fixture, tiny};

/// Against the values that `tests/peers/reference.py` wrote.
fn assert_as_in_transformers(key: &str, source: &str, like: &str) {
    let reference: Value =
        serde_json::from_slice(&std::fs::read(fixture("reference.json")).unwrap()).unwrap();
    let (texts, expected): (Vec<String>, _) =
        (serde_json::from_value(reference["texts"].clone()).unwrap(), &reference[key]);

    let (checkpoint, device) = (Checkpoint::find(source).unwrap(), Device::flex());
    let mut card: Card = model_core::file::document(&std::fs::read(tiny(like)).unwrap()).unwrap();
    (card.architecture, card.tokeniser) =
        (checkpoint.size(card.architecture).unwrap(), checkpoint.tokeniser().unwrap());
    let tokens: Vec<_> = texts.iter().map(|text| card.tokeniser.encode(text)).collect();
    assert_eq!(json!(tokens), expected["tokens"]);

    let mut weights = Model::new(card.clone(), &device).unwrap().network.weights();
    weights.extend(checkpoint.weights(&card.architecture, None).unwrap().0);
    let model = Model::with_weights(card, weights, &device).unwrap();
    let found = if let Network::Bert(bert) = &model.network {
        let attention: Vec<f32> = bert.attention(&tokens[0]).unwrap().try_to_vec_as().unwrap();
        assert_same(&attention.into(), &expected["attention"], 5e-4);
        let turns: Vec<_> = tokens.iter().map(Vec::as_slice).collect();
        bert.token_states(&turns).0.narrow(1, 0, 4).try_to_vec_as().unwrap()
    } else {
        let turns: Vec<_> =
            texts.iter().map(|text| Turn::new(text, text, Some("inform"))).collect();
        pollster::block_on(model.surprise(&[turns])).unwrap().remove(0)
    };
    assert_close(
        &found,
        &serde_json::from_value::<Vec<f32>>(expected["values"].clone()).unwrap(),
        5e-4,
    );
}

#[test]
fn tiny_checkpoints_give_the_tokens_and_outputs_of_transformers() {
    assert_as_in_transformers("bert", &fixture("checkpoints/bert"), "minilm");
    assert_as_in_transformers("llama", &fixture("checkpoints/llama"), "smollm");
}

#[test]
#[ignore = "downloads the base checkpoints"]
fn the_real_bases_give_the_tokens_and_outputs_of_transformers() {
    for (name, like) in [
        ("sentence-transformers/all-MiniLM-L6-v2", "minilm"),
        ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "minilm"),
        ("HuggingFaceTB/SmolLM2-135M", "smollm"),
    ] {
        assert_as_in_transformers(name, name, like);
    }
}

fn llama_file(name: &str) -> Vec<u8> {
    std::fs::read(fixture(&format!("checkpoints/llama/{name}"))).unwrap()
}

/// Makes two steps of the tiny generator's recipe on `base`.
fn train_on(scratch: &Scratch, base: &str, endpoint: &str) -> Ran {
    let recipe = std::fs::read_to_string(fixture("recipes/smollm.toml")).unwrap();
    scratch.write("recipe.toml", recipe.replace("checkpoints/llama", base));
    let args = [
        "train",
        "recipe.toml",
        "--data",
        &fixture("dialogues.jsonl"),
        "--out",
        "run",
        "--max-steps",
        "2",
    ];
    Ran::of(scratch.command(&args).env("HF_ENDPOINT", endpoint), "")
}

#[test]
fn an_adapter_is_joined_to_the_very_base_it_was_trained_on() {
    let [config, tokeniser, weights] =
        ["config.json", "tokenizer.json", "model.safetensors"].map(llama_file);
    let mut changed = weights.clone();
    *changed.last_mut().unwrap() ^= 1;
    let responses =
        [b"<html>Sign in".to_vec(), config, tokeniser, weights.clone(), changed, weights];
    let ((url, asked), scratch) = (serve(responses.map(|body| (200, body)).into()), Scratch::new());
    train_on(&scratch, "some/llama", &url).fails_with("cannot download");
    train_on(&scratch, "some/llama", &url).stdout();
    scratch.run(&["export", "run", "--out", "whole"], "").stdout();
    scratch.run(&["export", "run", "--out", "adapter", "--adapter"], "").stdout();
    scratch.run(&["export", "run", "--out", "floats", "--unquantised"], "").stdout();
    let sizes = ["adapter", "whole", "floats"].map(|file| scratch.read(file).len());
    assert!(sizes[0] < sizes[1] && sizes[1] < sizes[2], "{sizes:?}");

    std::fs::remove_dir_all(scratch.path("cache")).unwrap();
    let join = || {
        Ran::of(
            scratch.command(&["export", "adapter", "--out", "joined"]).env("HF_ENDPOINT", &url),
            "",
        )
    };
    join().fails_with("but the model was trained on");
    join().stdout();
    assert!(scratch.read("joined") == scratch.read("whole"));
    assert_eq!(asked.lock().unwrap()[5], "/some/llama/resolve/main/model.safetensors");

    // From now on it needs neither the network nor the checkpoint.
    std::fs::remove_dir_all(scratch.path("cache/checkpoints")).unwrap();
    assert_eq!(scratch.run(&["reply", "-", "--model", "adapter"], LUNCH).json().len(), 1);
}

#[test]
fn unusable_checkpoints_are_named() {
    let scratch = Scratch::new();
    train_on(&scratch, "../up", "").fails_with("not a Hugging Face name");
    train_on(&scratch, &fixture("checkpoints/bert"), "").fails_with("is not the recipe's kind");
    for name in ["tokenizer.json", "model.safetensors"] {
        scratch.write(&format!("base/{name}"), llama_file(name));
    }
    for (key, value, message) in [
        ("hidden_act", json!("relu"), "hidden_act must be silu"),
        ("num_attention_heads", json!(0), "the heads must divide"),
        ("num_hidden_layers", json!(3), "has no tensor layers.2."),
        ("intermediate_size", json!(64), "do not have the sizes"),
        ("rope_parameters", json!({"rope_type": "yarn", "rope_theta": 1e4}), "rope_scaling"),
    ] {
        let mut config: Value = serde_json::from_slice(&llama_file("config.json")).unwrap();
        config[key] = value;
        scratch.write("base/config.json", config.to_string());
        train_on(&scratch, "base", "").fails_with(message);
    }
}
