//! The test of mixing: do chains remember where they stood some sweeps ago?
//!
//! Each chain's later state is compared with its own earlier state, and with other chains' earlier
//! states. Once chains mix, the two look alike. A slow direction, a frozen group of sites or a few
//! chains in a mode of their own each make a chain resemble itself more.

use crate::backend::bits::BitMatrix;

/// Mismatched pairings of chains that show how much overlap chance gives.
const PAIRINGS: u32 = 24;
/// Standard deviations of chance that the summed overlap may reach.
const SUMMED_LIMIT: f64 = 3.0;
/// The same for any one site, which allows for a million sites.
const SITE_LIMIT: f64 = 6.0;
/// Rare sites count as if they had this variance, so that one coincidence cannot dominate.
const LEAST_VARIANCE: f64 = 0.02;

#[derive(Clone, Copy, Debug, Default)]
pub struct Memory {
    /// The sites' summed autocorrelation, which decays as the slowest directions do.
    pub overlap: f64,
    /// The evidence of memory. Chains that mix stay at or below 1.
    pub evidence: f64,
}

impl Memory {
    /// Of the first `chains` chains, rounded down to whole words.
    pub fn between(before: &BitMatrix, after: &BitMatrix, chains: usize) -> Self {
        let words = chains / 32;
        if words < 2 {
            return Self::default();
        }
        let chains = (32 * words) as f64;
        let (mut overlaps, mut worst_site) = ([0.0; PAIRINGS as usize + 1], 0.0_f64);
        for site in 0..before.columns() {
            let (before, after) = (&before.words(site)[..words], &after.words(site)[..words]);
            // Pairing 0 matches each chain with itself. The rest match it with another.
            let both = |pairing: u32| {
                let (front, back) = after.split_at(pairing as usize % words);
                let count = |first: &[u32], second: &[u32]| -> u32 {
                    first
                        .iter()
                        .zip(second)
                        .map(|(a, b)| (a & b.rotate_left(pairing)).count_ones())
                        .sum()
                };
                f64::from(count(before, back) + count(&before[back.len()..], front))
            };
            let share = |words: &[u32]| {
                f64::from(words.iter().map(|word| word.count_ones()).sum::<u32>()) / chains
            };
            let (first, second) = (share(before), share(after));
            let spread = (first * (1.0 - first) * second * (1.0 - second)).sqrt();
            let expected = chains * first * second;
            for (overlap, pairing) in overlaps.iter_mut().zip(0..) {
                *overlap += (both(pairing) - expected) / (chains * spread.max(LEAST_VARIANCE));
            }
            // Bernstein's bound, since a rare site's count is far from normal.
            let allowed = SITE_LIMIT * spread * chains.sqrt() + SITE_LIMIT.powi(2) / 3.0;
            worst_site = worst_site.max((both(0) - expected) / allowed);
        }
        let chance = (overlaps[1..].iter().map(|overlap| overlap * overlap).sum::<f64>()
            / f64::from(PAIRINGS))
        .sqrt();
        // One coincidence at a rare site is always within chance.
        let chance = chance.max(1.0 / (chains * LEAST_VARIANCE) / SUMMED_LIMIT);
        Self {
            overlap: overlaps[0],
            evidence: worst_site.max(overlaps[0] / (SUMMED_LIMIT * chance)),
        }
    }

    pub fn is_gone(&self) -> bool {
        self.evidence <= 1.0
    }
}
