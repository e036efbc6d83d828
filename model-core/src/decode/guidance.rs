//! Preferring words that show the requested act.
//!
//! Left alone, a generator gives its likeliest reply under every act. So it also reads each reply
//! under rival acts, and Bayes' rule says how sure it is of the requested one. A word earns the
//! rise in that log-probability. Once the act is plain, there is nothing left to earn. A requested
//! emotion has one more rival: the same act under the commonest emotion.

use crate::ops::log_sum_exp;

/// Bounds the cost for a model with many acts. The rivals are the acts that follow in its list.
pub const MAX_RIVALS: usize = 3;

/// Guidance only reorders the words that the model finds likeliest.
pub const PLAUSIBLE_WORDS: usize = 20;

/// The log-probability of a reply so far under its own act, then under each rival.
#[derive(Clone, Copy)]
pub struct Evidence([f32; 2 + MAX_RIVALS], usize);

impl Evidence {
    pub fn none(acts: usize) -> Self {
        Self([0.0; _], acts)
    }

    /// With one more word, which has `log_probability(n)` under the nth act.
    pub fn and(mut self, log_probability: impl Fn(usize) -> f32) -> Self {
        (0..self.1).for_each(|act| self.0[act] += log_probability(act));
        self
    }

    /// The log-probability of its own act, if all were equally likely beforehand.
    pub fn log_posterior(&self) -> f32 {
        self.0[0] - log_sum_exp(&self.0[..self.1])
    }
}
