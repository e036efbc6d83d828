//! Kawano et al.'s two discriminators, each shaped like the judge. They read a generator's own
//! tokens, and exist only while it is trained.

use burn::nn::Embedding;
use burn::prelude::*;
use serde::{Deserialize, Serialize};

use super::judge::{self, Judge};
use super::{Abilities, Batch, Costs, Counts, TokenisedTurn};
use crate::Result;
use crate::layers::{embedding, look_up};

/// The paper's size.
const ACT_EMBEDDING: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Is given the act, and says whether the reply is real.
    Implicit,
    /// Says which act a real reply has, or that it is generated.
    Explicit,
}

#[derive(Module, Debug)]
pub struct Discriminator {
    judge: Judge,
    /// Only the implicit one has them.
    acts: Option<Embedding>,
    /// The class of generated replies, which is the last.
    generated: usize,
}

impl Discriminator {
    pub fn new(
        kind: Kind,
        config: &judge::Config,
        counts: Counts,
        device: &Device,
    ) -> Result<Self> {
        let (generated, act_inputs) = match kind {
            Kind::Implicit => (1, ACT_EMBEDDING),
            Kind::Explicit => (counts.acts, 0),
        };
        Ok(Self {
            judge: config.init_with(
                Counts { acts: generated + 1, ..counts },
                act_inputs,
                device,
            )?,
            acts: (kind == Kind::Implicit).then(|| embedding(counts.acts, ACT_EMBEDDING, device)),
            generated,
        })
    }

    /// For the branches of `batch`: `[branches, classes]`.
    pub fn logits(&self, batch: &Batch) -> Tensor<2> {
        let asked = || batch.branches.iter().flatten().map(asked_act);
        let acts = self.acts.iter().map(|acts| look_up(acts, asked()));
        self.judge.classify(Tensor::cat(
            [self.judge.read_branches(batch)].into_iter().chain(acts).collect(),
            1,
        ))
    }

    /// The class that `reply` has if it is real. Its probability is the generator's reward.
    pub fn real_class(&self, reply: &TokenisedTurn) -> usize {
        if self.acts.is_some() { 0 } else { asked_act(reply) }
    }

    pub fn generated_class(&self) -> usize {
        self.generated
    }

    /// The explicit one's loss on whole real dialogues, from which it can learn the acts cheaply.
    pub fn act_loss(&self, batch: Batch) -> Tensor<1> {
        // Were the last class among the choices, it would learn that nothing is ever generated.
        let offsets = (0..=self.generated)
            .map(|class| if class < self.generated { 0.0 } else { -1e4 })
            .collect();
        self.judge.loss(&Batch { costs: Costs { offsets, ..Costs::default() }, ..batch })
    }
}

fn asked_act(reply: &TokenisedTurn) -> usize {
    reply.act.expect("adversarial training has every act")
}
