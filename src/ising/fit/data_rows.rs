//! Rows of the data that stand in for chains, since they show what no chain has found yet.

use rand::RngExt;
use rand::seq::IteratorRandom;

use super::objective::Objective;
use crate::backend::bits::BitMatrix;
use crate::ising::Rng;

/// A value is rare if a draw of rows is expected to hold it fewer times than this.
const RARE: f64 = 4.0;

/// Drawn with replacement.
pub fn random_rows(objective: &Objective, count: usize, rng: &mut Rng) -> BitMatrix {
    filled_at_random(objective, Vec::new(), count, rng)
}

/// Random rows, of which up to half are chosen to show the rare values that the others may miss.
pub fn revealing_rows(objective: &Objective, count: usize, rng: &mut Rng) -> BitMatrix {
    let is_rare = |&site: &usize| (1.0 - objective.means[site].abs()) / 2.0 * (count as f64) < RARE;
    let rare_sites = (0..objective.sites()).filter(is_rare).sample(rng, count / 2);
    let rows = rare_sites
        .into_iter()
        .flat_map(|site| objective.bits.first_row_with(site, objective.means[site] < 0.0));
    filled_at_random(objective, rows.collect(), count, rng)
}

fn filled_at_random(
    objective: &Objective,
    mut rows: Vec<usize>,
    count: usize,
    rng: &mut Rng,
) -> BitMatrix {
    rows.resize_with(count, || rng.random_range(0..objective.bits.rows()));
    objective.bits.select_rows(&rows)
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;
    use crate::ising::{Data, FitSettings};

    #[test]
    fn revealing_rows_show_each_rare_value() {
        // Each site differs in one row, the odd ones by being -1.
        let cell = |row, site| (row == 100_000 - 997 * site) == (site % 2 == 0);
        let (data, settings) = (Data::from_fn(100_001, 20, cell).unwrap(), FitSettings::new(0.1));
        let objective = Objective::new(&data, &settings).unwrap();
        let rows = revealing_rows(&objective, 64, &mut Rng::seed_from_u64(0));
        assert_eq!(rows.rows(), 64);
        assert!((0..20).all(|site| (1..64).contains(&rows.count_ones(site))));
    }
}
