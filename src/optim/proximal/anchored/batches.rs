//! Deals out minibatches without replacement.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use crate::backend::sums::Batch;

pub struct Batches {
    rows: usize,
    rng: Xoshiro256PlusPlus,
    /// What is left of this pass over the rows.
    left: Vec<Batch>,
}

impl Batches {
    pub fn new(rows: usize, seed: u64) -> Self {
        Self { rows, rng: Xoshiro256PlusPlus::seed_from_u64(seed), left: Vec::new() }
    }

    /// A batch of about `size` rows.
    pub fn next(&mut self, size: usize) -> Batch {
        let stride = self.rows / size;
        if self.left.last().is_none_or(|batch| batch.stride != stride) {
            self.left = (0..stride).map(|offset| Batch { offset, stride }).collect();
            self.left.shuffle(&mut self.rng);
        }
        self.left.pop().unwrap_or(Batch::WHOLE)
    }
}
