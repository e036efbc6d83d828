//! The terms of a reply's reward that need no discriminator.

use std::collections::HashMap;

use model_core::models::TokenisedTurn;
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

/// The shorter of the two lengths as a share of the longer.
pub fn like_length(reply: &TokenisedTurn, real: &TokenisedTurn) -> f32 {
    let [a, b] = [reply, real].map(|turn| turn.tokens.len().max(1) as f32);
    a.min(b) / a.max(b)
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
    fn too_long_is_as_bad_as_too_short() {
        let [short, long] = [reply(&[1]), reply(&[1, 2, 3, 4])];
        assert_eq!([like_length(&short, &long), like_length(&long, &short)], [0.25; 2]);
    }
}
