//! Index bookkeeping for batches without padding.

use std::ops::Range;

use burn::prelude::*;

pub fn indices(values: impl IntoIterator<Item = usize>, device: &Device) -> Tensor<1, Int> {
    let values: Vec<i32> = values.into_iter().map(|value| value as i32).collect();
    Tensor::from_data(values.as_slice(), device)
}

/// Sequences of indices, one after another.
pub struct Packed {
    pub items: Vec<usize>,
    offsets: Vec<usize>,
}

impl<S: IntoIterator<Item = usize>> FromIterator<S> for Packed {
    fn from_iter<I: IntoIterator<Item = S>>(sequences: I) -> Self {
        let mut packed = Self { items: Vec::new(), offsets: vec![0] };
        for sequence in sequences {
            packed.items.extend(sequence);
            packed.offsets.push(packed.items.len());
        }
        packed
    }
}

impl Packed {
    pub fn count(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Where each sequence stands in `items`.
    pub fn spans(&self) -> impl Iterator<Item = Range<usize>> {
        self.offsets.windows(2).map(|pair| pair[0]..pair[1])
    }

    pub fn offsets(&self, device: &Device) -> Tensor<1, Int> {
        indices(self.offsets.iter().copied(), device)
    }
}

/// Sliding windows over the turns of a batch of dialogues. Windows hold turn numbers, so a turn
/// is encoded once however many windows it is in.
pub struct Windows {
    pub turns: Packed,
    /// For each turn, the position in `turns` that has the most history before it.
    pub fullest: Vec<usize>,
}

impl Windows {
    /// A dialogue shorter than `size` is one window.
    pub fn new(dialogue_lengths: impl IntoIterator<Item = usize>, size: usize) -> Self {
        let (mut windows, mut fullest) = (Vec::new(), Vec::new());
        let mut position = 0;
        for length in dialogue_lengths {
            let (first, size) = (fullest.len(), size.min(length));
            fullest.extend(position..position + size - 1);
            for start in first..=first + length - size {
                windows.push(start..start + size);
                position += size;
                fullest.push(position - 1);
            }
        }
        Self { turns: windows.into_iter().collect(), fullest }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_slide_within_each_dialogue() {
        let windows = Windows::new([2, 5, 1], 3);
        assert_eq!(windows.turns.items, [0, 1, 2, 3, 4, 3, 4, 5, 4, 5, 6, 7]);
        assert_eq!(windows.turns.offsets, [0, 2, 5, 8, 11, 12]);
        assert_eq!(windows.fullest, [0, 1, 2, 3, 4, 7, 10, 11]);
    }
}
