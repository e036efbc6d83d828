//! Answering many dialogues on all cores.

use std::sync::Mutex;

use anyhow::Result;
use burn::tensor::Device;
use model_core::Turn;

/// What a thread takes at a time.
pub const JOB_TURNS: usize = 256;

#[derive(Clone, Copy)]
pub struct Threads(usize);

impl Threads {
    pub fn of(device: &Device) -> Self {
        Self(if *device == Device::flex() { rayon::current_num_threads() } else { 1 })
    }

    /// Whether so many turns, of so many bytes, are enough to set to work on.
    pub fn are_busy_with(self, turns: usize, bytes: usize) -> bool {
        turns >= 8 * JOB_TURNS * self.0 || bytes >= 16 << 20
    }

    /// An answer for each of `dialogues`. By itself, the CPU backend spreads only large matrix
    /// products. These are plain threads, since the products run on rayon's.
    pub fn answer<T: Send>(
        self,
        dialogues: &[Vec<Turn>],
        answer: impl Fn(&[Vec<Turn>]) -> Result<Vec<T>> + Sync,
    ) -> Result<Vec<T>> {
        let share = dialogues.iter().map(Vec::len).sum::<usize>().div_ceil(self.0).min(JOB_TURNS);
        let (mut jobs, mut start, mut turns) = (Vec::new(), 0, 0);
        for (end, dialogue) in (1..).zip(dialogues) {
            turns += dialogue.len();
            if turns >= share || end == dialogues.len() {
                jobs.push((&dialogues[start..end], Ok(Vec::new())));
                (start, turns) = (end, 0);
            }
        }
        let helpers = self.0.min(jobs.len()).saturating_sub(1);
        let queue = Mutex::new(jobs.iter_mut());
        let next = || queue.lock().expect("taking a job cannot panic").next();
        let work = || std::iter::from_fn(next).for_each(|(job, answers)| *answers = answer(job));
        std::thread::scope(|scope| {
            (0..helpers).for_each(|_| drop(scope.spawn(work)));
            work();
        });
        let answers: Result<Vec<_>> = jobs.into_iter().map(|(_, answers)| answers).collect();
        Ok(answers?.into_iter().flatten().collect())
    }
}
