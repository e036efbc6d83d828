//! A generator as a policy: sampling its replies, and the gradient of their reward.

use std::iter::repeat_n;

use anyhow::Result;
use burn::prelude::*;
use model_core::Model;
use model_core::decode::{Method, Settings};
use model_core::models::{Batch, Generator, TokenisedTurn};
use pollster::block_on;

/// `count` replies to each history in `asked`, under the act of its one branch.
pub fn sample(generator: &Model, asked: &Batch, count: usize, seed: u64) -> Result<Batch> {
    let like =
        || asked.branches.iter().flatten().enumerate().flat_map(|real| repeat_n(real, count));
    let requests: Vec<_> = like().map(|(history, real)| (history, real.act.unwrap_or(0))).collect();
    let settings = Settings {
        method: Method::Sample,
        guidance: 0.0,
        temperature: 1.0,
        seed,
        filter: false,
        ..Settings::default()
    };
    let keys = 0..requests.len() as u64;
    let mut replies = generator.begin_keyed(&asked.clean, &requests, keys, &settings)?;
    while block_on(replies.step())? {}
    let turns =
        replies.candidates().into_iter().zip(like()).map(|(mut ended, (_, real))| TokenisedTurn {
            tokens: ended.pop().map(|reply| reply.tokens).unwrap_or_default(),
            ..real.clone()
        });
    let turns: Vec<_> = turns.collect();
    Ok(Batch::replies(asked.clean.clone(), turns.chunks(count).map(<[_]>::to_vec).collect()))
}

/// Each reward less the mean of the others in its group, which leaves the gradient unbiased.
pub fn advantages(rewards: &[f32], group: usize) -> Vec<f32> {
    let of_group = |rewards: &[f32]| {
        let (total, others) = (rewards.iter().sum::<f32>(), (rewards.len() - 1).max(1) as f32);
        rewards.iter().map(|reward| reward - (total - reward) / others).collect::<Vec<_>>()
    };
    rewards.chunks(group).flat_map(of_group).collect()
}

/// REINFORCE (Williams 1992), with one advantage for each whole branch of `sampled`.
pub fn policy_loss(generator: &dyn Generator, sampled: &Batch, advantages: &[f32]) -> Tensor<1> {
    let replies = sampled.branches.iter().flatten().zip(advantages);
    let weights: Vec<f32> = replies
        .flat_map(|(reply, &advantage)| repeat_n(advantage, reply.tokens.len() + 1))
        .collect();
    let surprises = generator.branch_surprise(sampled);
    let weights = Tensor::from_data(weights.as_slice(), &surprises.device());
    (surprises * weights).sum() / advantages.len() as f32
}

#[cfg(test)]
mod tests {
    use model_core::Turn;
    use model_core::parameters::Parameters;

    use super::*;
    use crate::train::optimiser::Optimiser;

    #[test]
    fn the_baseline_leaves_each_reward_out() {
        assert_eq!(
            advantages(&[1.0, 0.0, 0.5, 2.0, 2.0, 2.0], 3),
            [0.75, -0.75, 0.0, 0.0, 0.0, 0.0]
        );
    }

    #[test]
    fn an_untrained_generator_finds_the_one_reply_that_each_act_rewards() {
        let card: model_core::Card = serde_json::from_value(serde_json::json!({
            "name": "toy",
            "architecture": {
                "kind": "ncm", "word_embedding": 8, "act_embedding": 4, "hidden": 12, "layers": 1,
                "history": 1, "dropout": 0.0,
            },
            "acts": [{"name": "a", "description": ""}, {"name": "b", "description": ""}],
            "data": {"name": "", "credit": "", "licence": ""},
            "figures": [],
            "tokeniser": {"kind": "words", "words": ["tea", "milk", "ale"]},
        }))
        .unwrap();
        let device = Device::flex();
        device.seed(1);
        let mut sampler = Model::new(card.clone(), &device).unwrap();
        let mut model =
            Model::with_weights(card, sampler.network.weights(), &device.autodiff()).unwrap();
        let turn = |text, act| model.tokenise(&[Turn::new("A", text, Some(act))]).unwrap();
        let best = [turn("tea milk", "a"), turn("ale", "b")];
        let asked = Batch::replies(vec![turn("tea", "a"); 2], best.to_vec());

        let (mut optimiser, mut shares) = (Optimiser::with_rates([0.02; 2], 0.0), Vec::new());
        for seed in 0..150 {
            sampler = sampler
                .with_network(sampler.network.clone().with_floats(model.network.floats()).unwrap());
            let sampled = sample(&sampler, &asked, 64, seed).unwrap();
            let replies = sampled.branches.iter().zip(&best);
            let rewards: Vec<_> = replies
                .flat_map(|(replies, best)| {
                    replies.iter().map(|reply| f32::from(*reply == best[0]))
                })
                .collect();
            shares.push(rewards.iter().sum::<f32>() / 128.0);
            let loss = policy_loss(
                model.network.abilities().generator().unwrap(),
                &sampled,
                &advantages(&rewards, 64),
            );
            optimiser.step(&mut model.network, &loss, 1.0).unwrap();
        }
        assert!(shares[0] < 0.2 && shares[149] > 0.95, "{shares:?}");
    }
}
