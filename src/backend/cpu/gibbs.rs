//! The Gibbs sweep, over 512 chains at once.
//!
//! A site's odds against +1 are `exp(-2 * local field)`, a product over its neighbours. Each four
//! neighbours get a table of that product, so the sweep itself needs no exponential.

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch, f32x16, prelude::*, u32x16};
use rayon::prelude::*;

use super::items_per_task;
use super::lanes::{
    Generators, Half, MAX_EXPONENT, Seeds, Table, exp2, load, look_up, signed_sums,
};
use crate::backend::bits::Line;
use crate::backend::ising::Features;

/// Turns a local field into the base-2 logarithm of the odds against +1.
pub const LOG2_ODDS_PER_FIELD: f64 = -2.0 * std::f64::consts::LOG2_E;

/// The conditional law of every site.
pub struct Conditionals {
    segments: Vec<Segment>,
}

/// Consecutive sites, whose tables one thread rebuilds.
#[derive(Default)]
struct Segment {
    first_site: usize,
    /// Each site's part of `links`.
    neighbourhoods: Vec<Range<usize>>,
    /// Neighbours, each with the index of its pair.
    links: Vec<(u32, u32)>,
    rules: Vec<Rule>,
    /// The neighbours with a nonzero coupling, four at a time, and a table for each four.
    quads: Vec<[u32; 4]>,
    tables: Vec<Table>,
    /// Scratch: one site's nonzero couplings.
    weights: Vec<f32>,
}

#[derive(Clone, Copy, Default)]
struct Rule {
    /// Where the site's quads end. They start where the previous site's ended, and there is at
    /// least one.
    end: u32,
    /// The tables hold a `2^squarings`-th root, so that no partial product leaves the range of f32.
    squarings: u32,
}

impl Conditionals {
    pub fn new(features: &Features) -> Self {
        let neighbours = features.neighbours();
        let mut segments = Vec::new();
        let mut segment = Segment::default();
        for (site, links) in neighbours.iter().enumerate() {
            segment.push_site(links);
            if segment.tables.len() >= items_per_task(50) || site + 1 == neighbours.len() {
                segments.push(std::mem::replace(
                    &mut segment,
                    Segment { first_site: site + 1, ..Segment::default() },
                ));
            }
        }
        Self { segments }
    }

    pub fn set(&mut self, level: Level, centres: &[f64], parameters: &[f64]) {
        self.segments
            .par_iter_mut()
            .for_each(|segment| dispatch!(level, simd => segment.set(simd, centres, parameters)));
    }

    /// Vector operations in one sweep of one block, roughly.
    pub fn cost(&self) -> usize {
        let quads = |segment: &Segment| segment.rules.last().map_or(0, |rule| rule.end as usize);
        self.segments.iter().map(|segment| 400 * segment.rules.len() + 100 * quads(segment)).sum()
    }

    /// Only the bits set in `free` change, unless it is empty.
    pub fn sweep(
        &self,
        level: Level,
        spins: &mut [Line],
        free: &[Line],
        seeds: &mut Seeds,
        sweeps: usize,
    ) {
        dispatch!(level, simd => self.sweep_with(simd, spins, free, seeds, sweeps));
    }

    #[inline(always)]
    fn sweep_with<S: Simd>(
        &self,
        simd: S,
        spins: &mut [Line],
        free: &[Line],
        seeds: &mut Seeds,
        sweeps: usize,
    ) {
        let mut generators = Generators::load(simd, seeds);
        for _ in 0..sweeps {
            for segment in &self.segments {
                let mut start = 0;
                for (rule, site) in segment.rules.iter().zip(segment.first_site..) {
                    let end = rule.end as usize;
                    let (quads, tables) = (&segment.quads[start..end], &segment.tables[start..end]);
                    let odds = [
                        odds::<S, false>(simd, quads, tables, rule.squarings, spins),
                        odds::<S, true>(simd, quads, tables, rule.squarings, spins),
                    ];
                    let mut drawn = generators.draw(simd, &odds);
                    if let Some(free) = free.get(site) {
                        drawn = (drawn & load(simd, free))
                            | (load(simd, &spins[site]) & !load(simd, free));
                    }
                    spins[site] = Line(drawn.to_array());
                    start = end;
                }
            }
        }
        *seeds = generators.store();
    }
}

/// The odds against +1 at one site.
#[inline(always)]
fn odds<S: Simd, const ODD: bool>(
    simd: S,
    quads: &[[u32; 4]],
    tables: &[Table],
    squarings: u32,
    spins: &[Line],
) -> Half<S> {
    #[inline(always)]
    fn lines<S: Simd>(simd: S, spins: &[Line], &[a, b, c, d]: &[u32; 4]) -> [u32x16<S>; 4] {
        let [a, b, c, d] =
            [&spins[a as usize], &spins[b as usize], &spins[c as usize], &spins[d as usize]];
        [load(simd, a), load(simd, b), load(simd, c), load(simd, d)]
    }
    let mut odds = look_up::<S, ODD>(simd, &tables[0], lines(simd, spins, &quads[0]));
    for (quad, table) in quads[1..].iter().zip(&tables[1..]) {
        let factors = look_up::<S, ODD>(simd, table, lines(simd, spins, quad));
        for k in 0..odds.len() {
            odds[k] *= factors[k];
        }
    }
    for _ in 0..squarings {
        for root in &mut odds {
            *root *= *root;
        }
    }
    odds
}

impl Segment {
    fn push_site(&mut self, links: &[(u32, u32)]) {
        self.neighbourhoods.push(self.links.len()..self.links.len() + links.len());
        self.links.extend_from_slice(links);
        self.rules.push(Rule::default());
        // One spare slot lets `set` write a link before it knows whether to keep it.
        let room = links.len() / 4 + 1;
        self.quads.resize(self.quads.len() + room, [0; 4]);
        self.tables.resize(self.quads.len(), Table::default());
        self.weights.resize(self.weights.len().max(4 * room + 4), 0.0);
    }

    #[inline(always)]
    fn set<S: Simd>(&mut self, simd: S, centres: &[f64], parameters: &[f64]) {
        let couplings = &parameters[centres.len()..];
        let mut start = 0;
        for ((rule, links), site) in
            self.rules.iter_mut().zip(&self.neighbourhoods).zip(self.first_site..)
        {
            let neighbours = self.quads[start..].as_flattened_mut();
            let (mut kept, mut field, mut reach) = (0, parameters[site], 0.0);
            for &(neighbour, pair) in &self.links[links.clone()] {
                let coupling = couplings[pair as usize];
                neighbours[kept] = neighbour;
                self.weights[kept] = coupling as f32;
                kept += usize::from(coupling != 0.0);
                field -= coupling * centres[neighbour as usize];
                reach += coupling.abs();
            }
            self.weights[kept..kept + 4].fill(0.0);

            let (mut scale, mut squarings) = (LOG2_ODDS_PER_FIELD, 0);
            while (scale * (field.abs() + reach)).abs() > f64::from(MAX_EXPONENT)
                && squarings < f32::MAX_EXP as u32
            {
                (scale, squarings) = (scale / 2.0, squarings + 1);
            }
            let end = start + kept.div_ceil(4).max(1);
            let mut offset = field as f32;
            for (table, &weights) in
                self.tables[start..end].iter_mut().zip(self.weights.as_chunks().0)
            {
                let exponents: f32x16<S> =
                    signed_sums(simd, std::mem::take(&mut offset), weights) * scale as f32;
                *table = Table(exp2(simd, exponents).to_array());
            }
            *rule = Rule { end: end as u32, squarings };
            start = end;
        }
    }
}
