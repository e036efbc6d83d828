//! model-core against independent references, on tiny models with random weights.

mod decoding;
mod losses;
mod model_file;
mod networks;
mod operations;
mod quantising;
mod shortlists;
mod transformer_operations;

use std::sync::Mutex;

use burn::prelude::*;
use model_core::text::{Tokeniser, Vocabulary};
use model_core::{Act, Acts, Card, Credit, Model, Turn};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;

const WORDS: [&str; 11] =
    ["tea", "teacher", "we", "like", "Paris", "I'm", "no", "crap", ".", "?", "("];
const ACTS: [&str; 3] = ["ask", "tell", "order"];
const KINDS: [&str; 4] = ["judge", "cmb", "ncm", "tanaka"];

fn rng(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

fn vocabulary() -> Tokeniser {
    Tokeniser::Words(Vocabulary::learn([WORDS.join(" ").as_str()], 100))
}

fn tiny(name: &str) -> Model {
    let kind = name.replace("tanaka", "cmb");
    let kind = kind.as_str();
    let mut architecture =
        json!({"kind": kind, "word_embedding": 6, "hidden": 9, "history": 3, "dropout": 0.5});
    for (key, size, kinds) in [
        ("layers", 2, ["judge", "ncm"]),
        ("dense", 7, ["judge"; 2]),
        ("act_embedding", 4, ["cmb", "ncm"]),
    ] {
        if kinds.contains(&kind) {
            architecture[key] = size.into();
        }
    }
    if name == "tanaka" {
        for (switch, on) in
            [("word_attention", false), ("context_attention", false), ("next_speaker", true)]
        {
            architecture[switch] = on.into();
        }
    }
    let card = Card {
        name: name.into(),
        emotions: Vec::new(),
        curve: Vec::new(),
        architecture: serde_json::from_value(architecture).unwrap(),
        acts: Acts(
            ACTS.map(|name| Act { name: name.into(), description: format!("To {name}.") }).into(),
        ),
        data: Credit { name: "none".into(), credit: "nobody".into(), licence: "CC0".into() },
        held_out: None,
        figures: Vec::new(),
        base: None,
        adapter: false,
        temperatures: None,
        tokeniser: vocabulary(),
    };
    // The backend's random numbers are global.
    static DRAWING: Mutex<()> = Mutex::new(());
    let _alone = DRAWING.lock();
    let device = Device::flex();
    device.seed(7);
    let weights = Model::new(card.clone(), &device).unwrap().network.weights();
    Model::with_weights(card, weights, &device).unwrap()
}

/// Labelled turns of 0 to 19 words.
fn dialogue(turns: usize, seed: u64) -> Vec<Turn> {
    let rng = &mut rng(seed);
    let turn = |_| {
        let words: Vec<_> =
            (0..rng.random_range(0..20)).map(|_| *WORDS.choose(rng).unwrap()).collect();
        Turn::new(["A", "B"].choose(rng).unwrap(), &words.join(" "), ACTS.choose(rng).copied())
    };
    (0..turns).map(turn).collect()
}

#[track_caller]
fn assert_close(found: &[f32], expected: &[f32], tolerance: f32) {
    assert_eq!(found.len(), expected.len());
    for (at, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!((found - expected).abs() <= tolerance, "value {at}: {found} against {expected}");
    }
}
