//! Temperature scaling (Guo et al. 2017).

use anyhow::Result;
use model_core::{Distribution, Model, Role};
use pollster::block_on;

use crate::corpus::Dialogues;

/// The temperatures under which `dialogues` are likeliest, for a model that has none yet.
pub fn temperatures(model: &Model, dialogues: &Dialogues) -> Result<[f32; 2]> {
    let labelled = |answers: Vec<Vec<Distribution>>, first: usize| {
        let pairs = dialogues
            .iter()
            .zip(answers)
            .flat_map(|(turns, answers)| turns[first..].iter().zip(answers));
        let known =
            pairs.map(|(turn, answer)| Ok(model.card.acts.of(turn)?.map(|act| (act, answer))));
        known.filter_map(Result::transpose).collect::<Result<Vec<_>>>()
    };
    let [mut tags, mut next] = [Vec::new(), Vec::new()];
    if model.is(Role::Tagger) {
        tags = labelled(block_on(model.tag(dialogues))?, 0)?;
    }
    if model.is(Role::Predictor) {
        next = labelled(block_on(model.predict(dialogues))?, 1)?;
    }
    Ok([tags, next].map(|items| if items.is_empty() { 1.0 } else { best_temperature(&items) }))
}

/// Each item is the right act and the model's answer.
fn best_temperature(items: &[(usize, Distribution)]) -> f32 {
    let loss = |temperature: f32| {
        let tempered =
            |(_, p): &(String, f32)| f64::from(p.max(1e-30)).powf(f64::from(temperature.recip()));
        let surprise = |(act, answer): &(usize, Distribution)| {
            (answer.0.iter().map(tempered).sum::<f64>() / tempered(&answer.0[*act])).ln()
        };
        items.iter().map(surprise).sum::<f64>()
    };
    // A few right answers are no ground for more confidence.
    let lowest = if items.len() < 200 { 100 } else { 50 };
    let tried = (lowest..=400).map(|hundredths| hundredths as f32 / 100.0).map(|t| (t, loss(t)));
    tried.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(1.0, |(temperature, _)| temperature)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odds_of_nine_that_are_really_three_need_a_temperature_of_two() {
        let answer = Distribution(vec![("a".into(), 0.9), ("b".into(), 0.1)]);
        assert_eq!(best_temperature(&[0, 0, 0, 1].map(|act| (act, answer.clone()))), 2.0);
    }
}
