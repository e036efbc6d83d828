//! Shortlists, made on the device so that the logits never leave it. A workgroup answers each ask.

use burn::backend::DType;
use burn::tensor::TensorData;
use cubecl::prelude::*;

use super::transformer::fade;
use super::{
    Integers, Matrix, NOTHING, buffer, empty, greatest, raw, raw_integers, total, workgroups,
    wrapped,
};
use crate::ops::shortlist::{Ask, Pick};

const THREADS: usize = 128;

/// `[asks * count, 1 + stride]`: a token, or -1, and its log-probability in each of the ask's rows.
pub fn shortlist(
    logits: Matrix,
    allowed: Integers,
    asks: &[Ask],
    pick: Pick,
    stride: usize,
) -> Matrix {
    // For each ask: its row, its point, and its excluded tokens, padded with -1.
    let width = 2 + asks.iter().map(|ask| ask.excluded.len()).max().unwrap_or(0);
    let line = |ask: &Ask| {
        let excluded = ask.excluded.iter().map(|&token| token as f32);
        // Rounding must not carry the point to the very end.
        let line = [ask.row as f32, (ask.point as f32).min(0.999_999)].into_iter().chain(excluded);
        line.chain(std::iter::repeat(-1.0)).take(width).collect::<Vec<_>>()
    };
    let lines = TensorData::new(asks.iter().flat_map(line).collect(), [asks.len(), width]);
    let (lines, size) = (raw(Matrix::from_data(lines, &logits.device())), logits.dims()[1]);
    let (logits, asked, count) = (raw(logits), asks.len(), pick.count());
    let tokens = empty(&logits, [asked * count].into(), DType::I32);
    let (client, (cubes, dim)) = (&logits.client, workgroups(&logits, asked, THREADS));
    let [x, allowed, own, out] = [&logits, &raw_integers(allowed), &lines, &tokens].map(buffer);
    match pick {
        Pick::Best(_) => {
            best::launch(client, cubes, dim, x, allowed, own, out, asked, width, size, count)
        }
        Pick::Draw { temperature: t } => {
            draw::launch(client, cubes, dim, x, allowed, own, out, asked, width, size, t)
        }
    }
    let output = empty(&logits, [asked * count, 1 + stride].into(), DType::F32);
    let (cubes, dim) = workgroups(&logits, asked * stride, THREADS);
    let [x, own, tokens, out] = [&logits, &lines, &tokens, &output].map(buffer);
    scored::launch(client, cubes, dim, x, own, tokens, out, asked, width, size, count, stride);
    wrapped(output)
}

/// The token's logit for the ask whose line begins at `line`, or `NOTHING` if it is ruled out.
#[cube]
fn offered(
    logits: &[f32],
    allowed: &[i32],
    asks: &[f32],
    line: usize,
    width: usize,
    size: usize,
    token: usize,
) -> f32 {
    let mut open = allowed[token] != 0;
    for at in 2..width {
        open = open && asks[line + at] != f32::cast_from(token);
    }
    select(open, logits[usize::cast_from(asks[line]) * size + token], NOTHING)
}

#[cube(launch)]
fn best(
    logits: &[f32],
    allowed: &[i32],
    asks: &[f32],
    tokens: &mut [i32],
    asked: usize,
    width: usize,
    size: usize,
    count: usize,
) {
    let thread = UNIT_POS as usize;
    let ask = usize::min(CUBE_POS, asked - 1);
    // The best of each thread's tokens that have not been taken.
    let mut scores = Shared::<[f32]>::new_slice(THREADS);
    let mut places = Shared::<[i32]>::new_slice(THREADS);
    let mut last_score = 1e30f32;
    let mut last = i32::new(-1);
    for round in 0..count {
        if round == 0 || (last >= 0 && last as usize % THREADS == thread) {
            let mut score = f32::new(NOTHING);
            let mut place = i32::new(-1);
            for token in range_stepped(thread, size, THREADS) {
                let own = offered(logits, allowed, asks, ask * width, width, size, token);
                let later = own < last_score || (own == last_score && token as i32 > last);
                if later && own > score {
                    score = own;
                    place = token as i32;
                }
            }
            scores[thread] = score;
            places[thread] = place;
        }
        sync_cube();
        last_score = NOTHING;
        last = -1i32;
        for other in 0..THREADS {
            if scores[other] > last_score || (scores[other] == last_score && places[other] < last) {
                last_score = scores[other];
                last = places[other];
            }
        }
        sync_cube();
        if thread == 0 {
            tokens[ask * count + round] = last;
        }
    }
}

#[cube(launch)]
fn draw(
    logits: &[f32],
    allowed: &[i32],
    asks: &[f32],
    tokens: &mut [i32],
    asked: usize,
    width: usize,
    size: usize,
    temperature: f32,
) {
    let thread = UNIT_POS as usize;
    let ask = usize::min(CUBE_POS, asked - 1);
    let first = thread * size.div_ceil(THREADS);
    let end = usize::min(first + size.div_ceil(THREADS), size);
    let mut own = f32::new(NOTHING);
    for token in first..end {
        own = f32::max(own, offered(logits, allowed, asks, ask * width, width, size, token));
    }
    let most = greatest(own, THREADS);
    let mut sums = Shared::<[f32]>::new_slice(THREADS);
    let mut sum = 0.0f32;
    for token in first..end {
        let logit = offered(logits, allowed, asks, ask * width, width, size, token);
        sum += select(logit > NOTHING, fade((logit - most) / temperature), 0.0f32);
    }
    sums[thread] = sum;
    sync_cube();

    // Every thread adds in the same order, so their stretches meet with no gap.
    let mut before = 0.0f32;
    let mut all = 0.0f32;
    for other in 0..THREADS {
        before = select(other == thread, all, before);
        all += sums[other];
    }
    let point = asks[ask * width + 1] * all;
    if before <= point && point < before + sum {
        let mut chosen = i32::new(-1);
        for token in first..end {
            let logit = offered(logits, allowed, asks, ask * width, width, size, token);
            if logit > NOTHING && before <= point {
                chosen = token as i32;
                before += fade((logit - most) / temperature);
            }
        }
        tokens[ask] = chosen;
    } else if thread == 0 && most == NOTHING {
        tokens[ask] = -1i32;
    }
}

#[cube(launch)]
fn scored(
    logits: &[f32],
    asks: &[f32],
    tokens: &[i32],
    output: &mut [f32],
    asked: usize,
    width: usize,
    size: usize,
    count: usize,
    stride: usize,
) {
    let at = usize::min(CUBE_POS, asked * stride - 1);
    let ask = at / stride;
    let start = (usize::cast_from(asks[ask * width]) + at % stride) * size;
    let mut own = f32::new(NOTHING);
    for token in range_stepped(UNIT_POS as usize, size, THREADS) {
        own = f32::max(own, logits[start + token]);
    }
    let most = greatest(own, THREADS);
    let mut sum = 0.0f32;
    for token in range_stepped(UNIT_POS as usize, size, THREADS) {
        // Not `fade`, whose floor would hide a NaN.
        sum += f32::exp(logits[start + token] - most);
    }
    let log_sum = most + f32::ln(total(sum, THREADS));
    for place in range_stepped(ask * count + UNIT_POS as usize, (ask + 1) * count, THREADS) {
        let token = tokens[place];
        let line = place * (1 + stride);
        if at.is_multiple_of(stride) {
            output[line] = f32::cast_from(token);
        }
        output[line + 1 + at % stride] = logits[start + i32::max(token, 0) as usize] - log_sum;
    }
}
