//! The decoding loop, against searches done the slow way over a bigram table.

use std::sync::Arc;

use burn::prelude::*;
use burn::tensor::activation::log_softmax;
use model_core::decode::{Lexicon, MAX_REPLY_WORDS, Method, Replies, Settings};
use model_core::models::{Cache, Decoder};
use model_core::text::{END, START, Token, Tokeniser, split_words};
use pollster::block_on;

use crate::{assert_close, dialogue, tiny, vocabulary};

/// Gives the next word from the last alone. Words not listed have next to no chance.
struct Bigrams(Tokeniser, &'static [(&'static str, &'static str, f32)]);

impl Decoder for Bigrams {
    fn step(&mut self, moves: &[(usize, Token)]) -> Tensor<2> {
        let size = self.0.size();
        let logit = |last, next| {
            let listed =
                self.1.iter().find(|&&(a, b, _)| (a, b) == (self.0.text(last), self.0.text(next)));
            listed.map_or(-30.0, |(.., probability)| probability.ln())
        };
        let logits = moves
            .iter()
            .flat_map(|&(_, last)| (0..size as Token).map(move |next| logit(last, next)));
        Tensor::from_data(TensorData::new(logits.collect(), [moves.len(), size]), &Device::flex())
    }
}

fn lexicon() -> Arc<Lexicon> {
    Lexicon::new(&vocabulary()).into()
}

fn decode(table: &'static [(&str, &str, f32)], settings: Settings, count: u64) -> Vec<String> {
    let decoder = Box::new(Bigrams(vocabulary(), table));
    block_on(Replies::new(decoder, 1, &lexicon(), 0..count, &settings).unwrap().finish()).unwrap()
}

fn method(method: Method) -> Settings {
    Settings { method, guidance: 0.0, temperature: 1.0, ..Settings::default() }
}

/// "We like" (0.6 × 0.4) opens better than "No." (0.4 × 1) but is less likely in all.
const GARDEN_PATH: &[(&str, &str, f32)] = &[
    ("<s>", "we", 0.6),
    ("<s>", "no", 0.4),
    ("we", "like", 0.4),
    ("we", "tea", 0.3),
    ("we", "teacher", 0.3),
    ("no", ".", 1.0),
    ("like", "</s>", 1.0),
    ("tea", "</s>", 1.0),
    ("teacher", "</s>", 1.0),
    (".", "</s>", 1.0),
];

#[test]
fn beam_search_finds_what_greedy_misses() {
    assert_eq!(decode(GARDEN_PATH, method(Method::Greedy), 1), ["We like"]);
    assert_eq!(decode(GARDEN_PATH, method(Method::Beam), 2), ["No.", "No."]);
}

#[test]
fn guidance_prefers_the_word_that_shows_the_act() {
    /// Even rows are under the requested act, and odd rows under its rival.
    struct TwoActs([Bigrams; 2]);
    impl Decoder for TwoActs {
        fn step(&mut self, moves: &[(usize, Token)]) -> Tensor<2> {
            Tensor::cat(
                moves.iter().map(|&(row, last)| self.0[row % 2].step(&[(row, last)])).collect(),
                0,
            )
        }
    }
    let vocabulary = vocabulary();
    let own = &[("<s>", "no", 0.6), ("<s>", "tea", 0.4), ("no", "</s>", 1.0), ("tea", "</s>", 1.0)];
    let rival =
        &[("<s>", "no", 0.9), ("<s>", "tea", 0.1), ("no", "</s>", 1.0), ("tea", "</s>", 1.0)];
    // The act's posterior is 0.4 after "no" and 0.8 after "tea", so "tea" wins once
    // 0.4 × 0.8^g > 0.6 × 0.4^g, which is from g = log2(1.5) = 0.585.
    for (guidance, expected) in [(0.57, "No"), (0.6, "Tea")] {
        for way in [Method::Greedy, Method::Beam] {
            let decoder =
                Box::new(TwoActs([own, rival].map(|table| Bigrams(vocabulary.clone(), table))));
            let replies =
                Replies::new(decoder, 2, &lexicon(), 0..2, &Settings { guidance, ..method(way) });
            assert_eq!(block_on(replies.unwrap().finish()).unwrap(), [expected; 2]);
        }
    }
}

#[test]
fn samples_follow_the_probabilities() {
    // At temperature 0.5 the odds are squared: 0.16 against 0.36.
    for (temperature, expected) in [(1.0, 0.4), (0.5, 0.16 / 0.52)] {
        let texts = decode(GARDEN_PATH, Settings { temperature, ..method(Method::Sample) }, 4000);
        let share = texts.iter().filter(|text| *text == "No.").count() as f32 / 4000.0;
        assert_close(&[share], &[expected], 0.025);
    }
}

#[test]
fn replies_are_never_empty_unknown_or_bracketed() {
    let table = &[
        ("<s>", "<unk>", 0.4),
        ("<s>", "</s>", 0.3),
        ("<s>", "?", 0.29),
        ("<s>", "tea", 0.01),
        ("tea", "(", 0.9),
        ("tea", "</s>", 0.1),
    ];
    for way in [Method::Greedy, Method::Sample, Method::Beam] {
        assert_eq!(decode(table, method(way), 20), ["Tea"; 20]);
    }
}

#[test]
fn obscenity_is_filtered_unless_the_user_wrote_it() {
    let table =
        &[("<s>", "crap", 0.99), ("<s>", "tea", 0.01), ("crap", "</s>", 1.0), ("tea", "</s>", 1.0)];
    for way in [Method::Greedy, Method::Sample, Method::Beam, Method::Rerank] {
        assert_eq!(decode(table, method(way), 20), ["Tea"; 20]);
    }
    let greedy = method(Method::Greedy);
    assert_eq!(decode(table, Settings { filter: false, ..greedy.clone() }, 1), ["Crap"]);
    let continued = |opening: &str| {
        decode(table, Settings { starts_with: opening.into(), ..greedy.clone() }, 1).remove(0)
    };
    assert_eq!(continued("Crap"), "Crap");
    assert!(!continued("Cra").contains("Crap"));
}

#[test]
fn candidates_open_differently() {
    let settings = Settings { candidates: 2, ..method(Method::Rerank) };
    let decoder = Box::new(Bigrams(vocabulary(), GARDEN_PATH));
    let mut replies = Replies::new(decoder, 1, &lexicon(), 0..20, &settings).unwrap();
    while block_on(replies.step()).unwrap() {}
    for mut candidates in replies.candidates() {
        candidates.sort_by(|a, b| a.text.cmp(&b.text));
        assert_eq!([&candidates[0].text[..], &candidates[1].text[..3]], ["No.", "We "]);
        assert_close(&[candidates[0].score], &[0.4f32.ln()], 1e-5);
    }
}

#[test]
fn a_loop_is_broken() {
    let table = &[("<s>", "no", 1.0), ("no", "no", 0.9), ("no", "</s>", 0.1)];
    assert_eq!(decode(table, method(Method::Greedy), 1), ["No no no"]);
}

#[test]
fn an_opening_is_kept_and_continued() {
    let continued = |opening: &str| {
        decode(GARDEN_PATH, Settings { starts_with: opening.into(), ..method(Method::Greedy) }, 1)
            .remove(0)
    };
    assert_eq!(continued("WE "), "WE like");
    assert_eq!(continued("we"), "we like");
    assert_eq!(continued("We teac"), "We teacher");
    assert!(continued("I’").starts_with("I’m"));
    assert!(continued("No ")[3..].starts_with(char::is_alphabetic));
    assert_eq!(continued("Zzz, n"), "Zzz, no.");
}

#[test]
fn stepping_the_ncm_matches_reading_a_whole_reply() {
    let (model, turns) = (tiny("ncm"), dialogue(3, 6));
    let generator = model.network.abilities().generator().unwrap();
    let tokenised = model.tokenise(&turns).unwrap();
    let reply = &tokenised[2];
    assert!(reply.tokens.len() > 3);

    // The reply starts as row 1, beside one under another act, and then stays as row 0.
    let act = reply.act.unwrap();
    let mut decoder = generator.begin(
        &[tokenised[..2].to_vec()],
        &[(0, (act + 1) % 3), (0, act)],
        &[0, 0],
        &Cache::default(),
    );
    let (mut row, mut last, mut stepped) = (1, START, Vec::new());
    for &next in reply.tokens.iter().chain([&END]) {
        let logits = log_softmax(decoder.step(&[(row, last), (0, END)]), 1);
        stepped.push(-logits.try_to_vec_as::<f32>().unwrap()[next as usize]);
        (row, last) = (0, next);
    }
    let whole = block_on(model.surprise(&[turns])).unwrap().remove(0);
    assert_close(&stepped, &whole[whole.len() - stepped.len()..], 1e-5);
}

#[test]
fn a_sample_depends_on_its_seed_but_not_on_its_batch() {
    let (model, histories) = (tiny("ncm"), [dialogue(2, 7), dialogue(9, 8)]);
    let sample = |requests: &[(usize, usize)], seed| {
        let settings = Settings { seed, guidance: 1.0, ..method(Method::Sample) };
        block_on(model.begin_replies(&histories, requests, &settings).unwrap().finish()).unwrap()
    };
    let all = [(0, 0), (0, 1), (1, 1), (1, 2)];
    assert_eq!(sample(&all, 1)[2], sample(&[(1, 1)], 1)[0]);
    assert_ne!(sample(&all, 1), sample(&all, 2));
    for text in (0..30).flat_map(|seed| sample(&all, seed)) {
        assert!((1..=MAX_REPLY_WORDS).contains(&split_words(&text).len()), "{text}");
    }
}

#[test]
fn a_timed_reply_has_exactly_the_tokens_asked_for() {
    let timed = |tokens| Settings { tokens: Some(tokens), ..method(Method::Greedy) };
    assert_eq!(decode(GARDEN_PATH, timed(1), 1), ["We"]);
    let mut replies =
        Replies::new(Box::new(Bigrams(vocabulary(), GARDEN_PATH)), 1, &lexicon(), 0..1, &timed(7))
            .unwrap();
    while block_on(replies.step()).unwrap() {}
    assert_eq!(replies.candidates()[0][0].tokens.len(), 7);
}

#[test]
fn a_drawn_word_that_the_filter_refuses_is_drawn_again() {
    let table =
        &[("<s>", "crap", 0.9), ("<s>", "tea", 0.1), ("crap", "</s>", 1.0), ("tea", "</s>", 1.0)];
    assert_eq!(decode(table, method(Method::Sample), 20), ["Tea"; 20]);
}
