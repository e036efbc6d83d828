//! Native wgpu against the native CPU. `tests/browser` does the same for the two wasm builds.

use std::collections::BTreeMap;

use actwise::Replicas;
use burn::prelude::*;
use model_core::models::Batch;
use model_core::{Card, Model};

use crate::fine_tuned::{self, FINE_TUNED};
use crate::{KINDS, Scratch, assert_same, fixture, tiny, tiny_answers, toy_dialogues};

/// On probabilities and losses, and on gradients as a share of each tensor's largest.
const TOLERANCE: f32 = 1e-4;
/// For the fine-tuned models, whose products on the CPU are in 16-bit integers.
const ROUNDED: f32 = 5e-3;

#[test]
fn answers_agree() {
    assert_same(&tiny_answers("gpu"), &tiny_answers("cpu"), TOLERANCE.into());
    assert_same(&fine_tuned::answers("gpu"), &fine_tuned::answers("cpu"), ROUNDED.into());
}

#[test]
fn a_training_step_has_the_same_loss_and_gradients_on_one_device_or_two() {
    let (gpu, setup) = Device::wgpu_options().init_with_setup().unwrap();
    let devices = [Device::flex(), gpu].map(Device::autodiff);
    // A second device on the same adapter stands in for a second card.
    let cards =
        [devices[1].clone(), Device::wgpu_options().setup(setup).init().unwrap().autodiff()];
    assert!(cards[0] != cards[1]);
    let dialogues = toy_dialogues();
    for kind in KINDS.into_iter().chain(FINE_TUNED) {
        let tolerance = if KINDS.contains(&kind) { TOLERANCE } else { ROUNDED };
        let (mut card, trained) =
            model_core::file::read::<serde_json::Value>(&std::fs::read(tiny(kind)).unwrap())
                .unwrap();
        // Each backend draws its own dropout masks.
        card["architecture"]
            .get_mut("dropout")
            .into_iter()
            .for_each(|dropout| *dropout = 0.0.into());
        let card: Card = serde_json::from_value(card).unwrap();
        // Untrained weights, whose gradients are far from zero.
        Device::flex().seed(1);
        let network = Model::new(card.clone(), &Device::flex()).unwrap().network;
        let (mut weights, frozen) = (network.weights(), network.frozen());
        // Those that start as zeros would leave others with no gradient.
        weights.extend(
            trained
                .into_iter()
                .filter(|(name, _)| frozen.contains(name) || name.ends_with("widen")),
        );
        let learnt = || weights.keys().filter(|name| !frozen.contains(name));

        let models = devices
            .each_ref()
            .map(|device| Model::with_weights(card.clone(), weights.clone(), device).unwrap());
        let batch = Batch::plain(
            dialogues[..6].iter().map(|turns| models[0].tokenise(turns).unwrap()).collect(),
        );
        let learn = |model: &Model, batch: &Batch| {
            let loss = model.network.abilities().loss(batch);
            (loss.clone().into_scalar::<f32>(), actwise::gradients(&model.network, &loss))
        };
        let [(cpu_loss, cpu), (gpu_loss, gpu)] =
            models.each_ref().map(|model| learn(model, &batch));
        assert!((cpu_loss - gpu_loss).abs() < tolerance, "{kind}: {cpu_loss} against {gpu_loss}");
        assert!(
            cpu.keys().eq(learnt()) && gpu.keys().eq(learnt()),
            "{kind}: a weight has no gradient"
        );
        assert_alike(kind, gpu, cpu, tolerance);

        // Two devices each take the same three dialogues, so together they should learn as one does.
        let half = Batch::plain(batch.clean[..3].to_vec());
        let doubled = Batch::plain(
            half.clean.iter().flat_map(|turns| [turns.clone(), turns.clone()]).collect(),
        );
        let replicas = Replicas::new(&models[1], cards.to_vec()).unwrap();
        let ((loss, shared), (own_loss, own)) =
            (replicas.learn(&models[1].network, &doubled).unwrap(), learn(&models[1], &half));
        assert!((loss - own_loss).abs() < TOLERANCE, "{kind}: {loss} against {own_loss}");
        assert_alike(kind, shared, own, TOLERANCE);
    }
}

fn assert_alike(
    kind: &str,
    found: BTreeMap<String, Tensor<1>>,
    expected: BTreeMap<String, Tensor<1>>,
    tolerance: f32,
) {
    for (name, expected) in expected {
        let found = Tensor::<1>::from_data(found[&name].to_data(), &expected.device());
        let [error, size] = [found - expected.clone(), expected]
            .map(|values| values.abs().max().into_scalar::<f32>());
        assert!(error <= tolerance * size, "{kind} {name}: off by {error} in {size}");
    }
}

#[test]
fn a_run_begun_on_wgpu_says_so_and_resumes_on_the_cpu() {
    let (scratch, recipe, data) =
        (Scratch::new(), fixture("recipes/ncm.toml"), fixture("dialogues.jsonl"));
    let train =
        |extra: &[&str]| scratch.run(&[&["train", &recipe, "--data", &data], extra].concat(), "");
    let begun = train(&["--device", "gpu", "--max-steps", "2"]);
    assert!(begun.stderr().contains("wgpu on") && !begun.stdout().is_empty(), "{}", begun.stderr());
    let resumed = train(&["--device", "cpu", "--max-steps", "4", "--resume"]);
    assert!(resumed.stderr().contains("step 4: training loss"), "{}", resumed.stderr());

    // `auto` takes the same adapter if it is a real one, and never a software one.
    let auto = train(&["--max-steps", "5", "--resume"]);
    let expected =
        if begun.stderr().contains("a software adapter") { "on the CPU" } else { "on the GPU" };
    assert!(auto.stderr().contains(expected), "{}", auto.stderr());
}
