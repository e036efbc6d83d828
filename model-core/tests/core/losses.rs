//! What training is built on: the costs of mistakes, and replies that share a history.

use burn::prelude::*;
use model_core::models::discriminator::{Discriminator, Kind};
use model_core::models::{Architecture, Batch, Cache, Costs, Counts};
use model_core::parameters::Parameters;

use crate::{assert_close, dialogue, tiny};

fn values<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    tensor.try_to_vec_as().unwrap()
}

#[test]
fn the_three_costs_match_values_worked_by_hand() {
    // The right acts have probabilities of 1/4 and 3/4.
    let logits = Tensor::<2>::from_data([[0.0, 3f32.ln()]; 2], &Device::flex());
    let [rare, common] = [4f32.ln(), (4f32 / 3.0).ln()];
    for (costs, expected) in [
        (Costs::default(), [rare, common]),
        (Costs { weights: vec![2.0, 0.5], ..Costs::default() }, [2.0 * rare, 0.5 * common]),
        (Costs { focus: 2.0, ..Costs::default() }, [9.0 / 16.0 * rare, common / 16.0]),
        (Costs { offsets: vec![3f32.ln(), 0.0], ..Costs::default() }, [2f32.ln(); 2]),
    ] {
        assert_close(&values(costs.losses(logits.clone(), &[0, 1])), &expected, 1e-5);
    }
}

#[test]
fn a_branch_reads_as_the_last_turn_of_its_dialogue() {
    let [ncm, judge] = ["ncm", "judge"].map(tiny);
    let turns = ncm.tokenise(&dialogue(9, 8)).unwrap();
    let batch = Batch::replies(
        vec![turns[..1].to_vec(), turns[..6].to_vec()],
        vec![turns[6..7].to_vec(), turns[7..].to_vec()],
    );
    let Architecture::Judge(config) = &judge.card.architecture else {
        panic!("the judge is no judge");
    };
    // With one act fewer, the explicit discriminator has the judge's shape.
    let counts = Counts { acts: 2, ..judge.card.counts() };
    let weights =
        judge.network.floats().into_iter().map(|(name, data)| (format!("judge.{name}"), data));
    let discriminator =
        Discriminator::new(Kind::Explicit, config, counts, &Device::flex()).unwrap();
    let discriminator = discriminator.with_floats(weights.collect()).unwrap();

    let (generator, tagger) =
        (ncm.network.abilities().generator().unwrap(), judge.network.abilities().tagger().unwrap());
    let (mut surprises, mut logits) = (Vec::new(), Vec::new());
    for (history, reply) in [(1, 6), (6, 7), (6, 8)] {
        let whole = [[&turns[..history], &turns[reply..=reply]].concat()];
        let all = values(generator.surprise(&whole));
        surprises.extend(&all[all.len() - turns[reply].tokens.len() - 1..]);
        logits.extend(values(tagger.tag(&whole, &Cache::default()).narrow(0, history, 1)));
    }
    assert_close(&values(generator.branch_surprise(&batch)), &surprises, 1e-5);
    assert_close(&values(discriminator.logits(&batch)), &logits, 1e-5);
}
