//! A frozen, quantised Llama decoder with adapters. A line break opens each turn, and every
//! position of a turn is given its act, in every layer.

use std::iter::once;
use std::ops::Range;

use burn::module::Param;
use burn::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Abilities, Batch, Cache, Counts, Decoder, Generator, Tokenised, TokenisedTurn, check_bits, check_sizes};
use crate::Result;
use crate::decode::Method;
use crate::layers::{Adapter, KeyCache, LlamaConfig, LlamaDecoder, Matrix, Placement, Storage, floats, indices, select_rows, zeros};
use crate::ops::{cross_entropy, linear};
use crate::pretrained::no_base;
use crate::text::Token;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// Of the adapters.
    pub rank: usize,
    /// The fewest turns read before a reply. Up to twice as many are, so that the start of the
    /// history seldom moves and its keys can be kept.
    pub history: usize,
    pub bits: u8,
    /// For the common tokens, and for the rest.
    pub embedding_bits: [u8; 2],
    /// From the base checkpoint.
    pub checkpoint: Option<LlamaConfig>,
}

#[derive(Module, Debug)]
pub struct Llama {
    base: LlamaDecoder,
    adapters: Vec<Adapter>,
    /// Added to the tokens: a row for each act, and one for a turn whose act is not known.
    acts: Param<Tensor<2>>,
    /// Added to the tokens: the second row where a speaker carries on.
    speakers: Param<Tensor<2>>,
    unknown_act: usize,
    line_break: usize,
    window: usize,
}

impl Config {
    pub(crate) fn checkpoint(&self) -> Result<&LlamaConfig> {
        self.checkpoint.as_ref().ok_or_else(no_base)
    }

    pub(super) fn init(&self, counts: Counts, device: &Device) -> Result<Llama> {
        let Self { rank, history, bits, embedding_bits, .. } = *self;
        let checkpoint = self.checkpoint()?;
        check_sizes(&[rank], &[history], 0.0)?;
        check_bits(bits, embedding_bits, counts, checkpoint.vocab_size)?;
        Ok(Llama {
            base: checkpoint.init(Storage::frozen(embedding_bits), Storage::frozen([bits; 2]), device)?,
            adapters: checkpoint.adapters(rank, counts.acts + 1, device),
            acts: zeros(counts.acts + 1, checkpoint.hidden_size, device),
            speakers: zeros(2, checkpoint.hidden_size, device),
            unknown_act: counts.acts,
            line_break: counts.end as usize,
            window: history,
        })
    }
}

/// One position's input.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Row {
    token: usize,
    act: Option<usize>,
    same_speaker: bool,
}

/// Rows in a forest: each follows a path of earlier ones, and sees only that path.
#[derive(Default)]
struct Forest {
    /// How many rows came before `rows`, and are in the key cache.
    cached: usize,
    rows: Vec<Row>,
    /// Each row's path, ending with itself.
    paths: Vec<Path>,
}

type Path = Vec<Range<usize>>;

impl Forest {
    fn count(&self) -> usize {
        self.cached + self.rows.len()
    }

    /// Adds `rows` one after another at the end of `path`, which grows with them.
    fn grow(&mut self, path: &mut Path, rows: impl IntoIterator<Item = Row>) {
        for row in rows {
            let at = self.count();
            match path.last_mut() {
                Some(last) if last.end == at => last.end += 1,
                _ => path.push(at..at + 1),
            }
            self.rows.push(row);
            self.paths.push(path.clone());
        }
    }
}

/// A token to be foretold, from which row, and under which act.
struct Target {
    row: usize,
    token: usize,
    act: Option<usize>,
}

impl Llama {
    fn rows<'a>(&self, turn: &'a TokenisedTurn, first: bool) -> impl Iterator<Item = Row> + use<'a> {
        let tokens = once(self.line_break).chain(turn.tokens.iter().map(|&token| token as usize));
        tokens.map(move |token| Row { token, act: turn.act, same_speaker: !first && !turn.new_speaker })
    }

    /// Reads the forest's new rows into `cache`. Returns their states, `[rows, hidden]`.
    fn read(&self, forest: &mut Forest, cache: &mut KeyCache) -> Tensor<2> {
        let (embedded, at) = self.take_new(forest);
        self.base.forward(embedded, &at, &self.adapters, cache)
    }

    /// The forest's new rows, embedded, and where they stand.
    fn take_new(&self, forest: &mut Forest) -> (Tensor<2>, Placement) {
        let next = Forest { cached: forest.count(), ..Forest::default() };
        let Forest { rows, paths, .. } = std::mem::replace(forest, next);
        let at = Placement {
            positions: paths.iter().map(|path| path.iter().map(Range::len).sum::<usize>() - 1).collect(),
            visible: paths.into_iter().collect(),
            cues: rows.iter().map(|row| row.act.unwrap_or(self.unknown_act)).collect(),
        };
        let embedded = self.base.tokens.rows(rows.iter().map(|row| row.token))
            + select_rows(self.acts.val(), at.cues.iter().copied())
            + select_rows(self.speakers.val(), rows.iter().map(|row| row.same_speaker.into()));
        (embedded, at)
    }

    /// The states from which the replies in `batch` are foretold. A turn is a reply if it follows
    /// another and is read as it was written.
    fn foretell(&self, batch: &Batch) -> (Tensor<2>, Vec<Target>) {
        let (mut forest, mut targets) = (Forest::default(), Vec::new());
        let mut add = |path: &mut Path, turn: &TokenisedTurn, said: Option<&TokenisedTurn>| {
            if let Some(said) = said.filter(|said| !path.is_empty() && said.tokens == turn.tokens) {
                let tokens = said.tokens.iter().map(|&token| token as usize).chain([self.line_break]);
                let act = said.act;
                targets.extend((forest.count()..).zip(tokens).map(|(row, token)| Target { row, token, act }));
            }
            let rows = self.rows(turn, path.is_empty());
            forest.grow(path, rows);
        };
        for (n, (noisy, clean)) in batch.noisy.iter().zip(&batch.clean).enumerate() {
            let (mut path, branches) = (Path::new(), batch.branches(n));
            for (turn, said) in noisy.iter().zip(clean) {
                // What leads up to branches only sets the scene.
                add(&mut path, turn, branches.is_empty().then_some(said));
            }
            branches.iter().for_each(|reply| add(&mut path.clone(), reply, Some(reply)));
        }
        (self.read(&mut forest, &mut KeyCache::new()), targets)
    }

    fn losses(&self, batch: &Batch) -> Option<(Tensor<1>, Vec<Target>)> {
        let (states, targets) = self.foretell(batch);
        if targets.is_empty() {
            return None;
        }
        let device = states.device();
        let states = select_rows(states, targets.iter().map(|target| target.row));
        let tokens = targets.iter().map(|target| target.token);
        let losses = match &batch.outputs {
            None => cross_entropy(self.base.tokens.forward(states), indices(tokens, &device)),
            Some(outputs) => {
                let table = self.base.tokens.rows(outputs.iter().map(|&(token, _)| token as usize));
                let stand_for = floats(outputs.iter().map(|&(_, count)| count.ln()).collect(), outputs.len(), &device);
                let place = |token| outputs.partition_point(|&(other, _)| (other as usize) < token);
                cross_entropy(linear(states, table, Some(stand_for)), indices(tokens.map(place), &device))
            }
        };
        Some((losses, targets))
    }
}

struct Branches {
    network: Llama,
    forest: Forest,
    cache: KeyCache,
    /// Each row of the last step: its path and its act.
    tips: Vec<(Path, usize)>,
}

impl Decoder for Branches {
    fn step(&mut self, moves: &[(usize, Token)]) -> Tensor<2> {
        let grown = moves.iter().map(|&(row, token)| {
            let (mut path, act) = self.tips[row].clone();
            self.forest.grow(&mut path, [Row { token: token as usize, act: Some(act), same_speaker: false }]);
            (path, act)
        });
        self.tips = grown.collect();
        self.network.base.tokens.forward(self.network.read(&mut self.forest, &mut self.cache))
    }
}

impl Generator for Llama {
    fn begin(&self, histories: &[Tokenised], requests: &[(usize, usize)], _: &[usize], kept: &Cache) -> Box<dyn Decoder> {
        let rows = |turns: &Tokenised| turns.iter().enumerate().flat_map(|(at, turn)| self.rows(turn, at == 0)).collect();
        let histories: Vec<Vec<Row>> = histories.iter().map(rows).collect();
        let (cached, mut cache) = kept.keys_of(&histories[0]);
        let mut forest = Forest { cached, ..Forest::default() };
        let grow = |(n, rows): (usize, &Vec<Row>)| {
            let read = if n == 0 { cached } else { 0 };
            let mut path = Path::from_iter((read > 0).then_some(0..read));
            forest.grow(&mut path, rows[read..].iter().copied());
            path
        };
        let paths: Vec<_> = histories.iter().enumerate().map(grow).collect();
        if !forest.rows.is_empty() {
            let (embedded, at) = self.take_new(&mut forest);
            self.base.remember(embedded, &at, &self.adapters, &mut cache);
        }
        kept.keep_keys(&histories[0], &cache);
        let tips = requests.iter().map(|&(history, act)| (paths[history].clone(), act)).collect();
        // A clone shares the weights.
        Box::new(Branches { network: self.clone(), forest, cache, tips })
    }

    fn surprise(&self, dialogues: &[Tokenised]) -> Tensor<1> {
        self.losses(&Batch::plain(dialogues.to_vec())).expect("a dialogue has two turns").0
    }

    fn branch_surprise(&self, batch: &Batch) -> Tensor<1> {
        self.losses(batch).expect("a batch has branches").0
    }

    fn decoding(&self) -> (Method, f32) {
        (Method::Rerank, 0.0)
    }
}

impl Abilities for Llama {
    fn loss(&self, batch: &Batch) -> Tensor<1> {
        // Noise may have left no reply as it was written.
        let clean = || Batch { noisy: batch.clean.clone(), ..batch.clone() };
        let (losses, targets) = self.losses(batch).or_else(|| self.losses(&clean())).expect("a batch has replies");
        let weights: Vec<_> = targets.iter().map(|target| batch.costs.weight(target.act)).collect();
        let total: f32 = weights.iter().sum();
        (Tensor::from_data(weights.as_slice(), &losses.device()) * losses).sum() / total
    }

    fn window(&self) -> usize {
        self.window
    }

    fn stride(&self) -> usize {
        self.window
    }

    fn matrices(&mut self) -> Vec<&mut Matrix> {
        self.base.matrices().collect()
    }

    fn generator(&self) -> Option<&dyn Generator> {
        Some(self)
    }
}
