//! What a sampled reply earns, and the policy gradient that follows from it.

use std::collections::HashMap;

use burn::prelude::*;
use model_core::models::{Batch, Generator, TokenisedTurn};
use model_core::text::Token;

/// For each reply, the mean over its pairs of tokens of one over that pair's count in all
/// `replies`: its part in their Distinct-2. A reply too short for a pair gets nothing.
pub fn novelty(replies: &[&TokenisedTurn]) -> Vec<f32> {
    let mut counts = HashMap::<&[Token], f32>::new();
    for pair in replies.iter().flat_map(|reply| reply.tokens.windows(2)) {
        *counts.entry(pair).or_default() += 1.0;
    }
    let of = |reply: &&TokenisedTurn| {
        let pairs = reply.tokens.windows(2);
        let count = pairs.len().max(1) as f32;
        pairs.map(|pair| counts[pair].recip()).sum::<f32>() / count
    };
    replies.iter().map(of).collect()
}

/// How much of the real reply's length `reply` has, up to all of it.
pub fn fullness(reply: &TokenisedTurn, real: &TokenisedTurn) -> f32 {
    (reply.tokens.len() as f32 / real.tokens.len().max(1) as f32).min(1.0)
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
        .flat_map(|(reply, &advantage)| std::iter::repeat_n(advantage, reply.tokens.len() + 1))
        .collect();
    let surprises = generator.branch_surprise(sampled);
    let weights = Tensor::from_data(weights.as_slice(), &surprises.device());
    (surprises * weights).sum() / advantages.len() as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reply(tokens: &[Token]) -> TokenisedTurn {
        TokenisedTurn { tokens: tokens.into(), ..TokenisedTurn::default() }
    }

    #[test]
    fn a_pair_that_others_use_too_is_worth_less() {
        let replies = [reply(&[1, 2, 3]), reply(&[1, 2]), reply(&[4, 5]), reply(&[6])];
        assert_eq!(novelty(&replies.each_ref()), [0.75, 0.5, 1.0, 0.0]);
    }

    #[test]
    fn length_counts_up_to_the_real_replys() {
        let [short, long] = [reply(&[1]), reply(&[1, 2, 3, 4])];
        assert_eq!([fullness(&short, &long), fullness(&long, &short)], [0.25, 1.0]);
    }

    #[test]
    fn the_baseline_leaves_each_reward_out() {
        assert_eq!(
            advantages(&[1.0, 0.0, 0.5, 2.0, 2.0, 2.0], 3),
            [0.75, -0.75, 0.0, 0.0, 0.0, 0.0]
        );
    }
}
