//! The few tokens of a step's logits that a search could choose.

use burn::backend::Flex;
use burn::prelude::*;

use super::kernel::on_cpu;
use super::log_sum_exp;
use super::view::View;
use crate::Result;
use crate::model::all_finite;
use crate::text::Token;

/// Which tokens may be chosen. Any past its end may not.
pub struct Mask {
    allowed: Vec<bool>,
    #[cfg(feature = "wgpu")]
    uploaded: std::sync::OnceLock<Tensor<1, Int>>,
}

impl FromIterator<bool> for Mask {
    fn from_iter<I: IntoIterator<Item = bool>>(allowed: I) -> Self {
        Self {
            allowed: allowed.into_iter().collect(),
            #[cfg(feature = "wgpu")]
            uploaded: Default::default(),
        }
    }
}

impl Mask {
    pub fn allows(&self, token: Token) -> bool {
        self.allowed.get(token as usize) == Some(&true)
    }
}

#[derive(Clone, Copy)]
pub enum Pick {
    /// So many of the likeliest, in order.
    Best(usize),
    /// One, with a chance in proportion to `exp(logit / temperature)`.
    Draw { temperature: f32 },
}

impl Pick {
    #[cfg(feature = "wgpu")]
    pub(super) fn count(self) -> usize {
        if let Self::Best(count) = self { count } else { 1 }
    }
}

#[derive(Clone)]
pub struct Ask {
    /// The row to pick from.
    pub row: usize,
    /// Ruled out besides those in the mask.
    pub excluded: Vec<Token>,
    /// For a draw: a random number from 0 up to 1.
    pub point: f64,
}

pub struct Offer {
    pub token: Token,
    /// In the row that it was picked from, and in those after it.
    pub log_probabilities: Vec<f32>,
}

/// The offers for each of `asks`, scored in `stride` rows each. A GPU is read once.
pub async fn shortlist(
    logits: Tensor<2>,
    mask: &Mask,
    asks: &[Ask],
    pick: Pick,
    stride: usize,
) -> Result<Vec<Vec<Offer>>> {
    let logits = if logits.device().is_autodiff() { logits.inner() } else { logits };
    #[cfg(feature = "wgpu")]
    if !on_cpu(&logits) {
        let flags = (0..logits.dims()[1] as Token).map(|token| i32::from(mask.allows(token)));
        let upload = || Tensor::from_data(flags.collect::<Vec<_>>().as_slice(), &logits.device());
        let allowed = mask.uploaded.get_or_init(upload).clone();
        let lines = super::gpu::shortlist::shortlist(logits, allowed, asks, pick, stride);
        let offer =
            |line: &[f32]| Offer { token: line[0] as Token, log_probabilities: line[1..].into() };
        let offers = |lines: &[f32]| {
            lines.chunks(1 + stride).filter(|line| line[0] >= 0.0).map(offer).collect()
        };
        let lines = crate::model::read(lines).await?;
        return Ok(lines.chunks(pick.count() * (1 + stride)).map(offers).collect());
    }
    assert!(on_cpu(&logits), "this build has no other device");
    let logits = View::new(logits.try_into_primitive::<Flex>().expect("it is on the CPU"));
    all_finite(logits.values())?;
    let offers = |ask: &Ask| {
        let rows: Vec<_> = (ask.row..ask.row + stride).map(|row| logits.row(row)).collect();
        let log_sums: Vec<_> = rows.iter().map(|row| log_sum_exp(row)).collect();
        let is_open = |token| mask.allows(token) && !ask.excluded.contains(&token);
        let tokens = match pick {
            Pick::Best(count) => best(rows[0], count, is_open),
            Pick::Draw { temperature } => {
                let open = (0..).zip(rows[0]).filter(|&(token, _)| is_open(token));
                let options: Vec<_> = open.map(|(token, x)| (token, x - log_sums[0])).collect();
                draw(&options, temperature, ask.point).map(|at| options[at].0).into_iter().collect()
            }
        };
        let offer = |token: Token| {
            let scores = rows.iter().zip(&log_sums).map(|(row, sum)| row[token as usize] - sum);
            Offer { token, log_probabilities: scores.collect() }
        };
        tokens.into_iter().map(offer).collect()
    };
    Ok(asks.iter().map(offers).collect())
}

fn best(logits: &[f32], count: usize, is_open: impl Fn(Token) -> bool) -> Vec<Token> {
    let (mut best, mut floor) = (Vec::<Token>::with_capacity(count + 1), f32::NEG_INFINITY);
    for (token, &score) in (0..).zip(logits) {
        if score > floor && is_open(token) {
            best.insert(best.partition_point(|&other| logits[other as usize] >= score), token);
            best.truncate(count);
            floor = best.get(count - 1).map_or(floor, |&last| logits[last as usize]);
        }
    }
    best
}

/// The position that `point` falls on, when each option has a stretch from 0 to 1 in proportion to
/// `exp(score / temperature)`.
pub fn draw<T>(options: &[(T, f32)], temperature: f32, point: f64) -> Option<usize> {
    let max = options.iter().fold(f32::MIN, |max, &(_, score)| max.max(score));
    let mut total = 0.0;
    let running: Vec<f64> = (options.iter())
        .map(|(_, score)| {
            total += f64::from(((score - max) / temperature).exp());
            total
        })
        .collect();
    Some(running.partition_point(|&sum| sum <= point * total)).filter(|&at| at < options.len())
}
