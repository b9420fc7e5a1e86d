//! Sorting moves into colours, within which they can all be made at once.

use std::cmp::Reverse;

/// For each site, its neighbours, each with the index of their pair.
pub type Neighbours = [Vec<(u32, u32)>];

/// The sites that one move flips, in order.
pub type Move<'a> = &'a [u32];

/// A move's sites and their links, counted together.
pub fn size(neighbours: &Neighbours, sites: Move) -> usize {
    sites.iter().map(|&site| 1 + neighbours[site as usize].len()).sum()
}

/// Colours such that two moves of one colour share no site and no pair. Larger moves come first in
/// each, which takes fewer colours and puts moves of like size side by side.
pub fn colour<'a>(neighbours: &Neighbours, mut moves: Vec<Move<'a>>) -> Vec<Vec<Move<'a>>> {
    moves.sort_by_cached_key(|sites| Reverse(size(neighbours, sites)));
    let mut colours: Vec<Vec<Move>> = Vec::new();
    let mut colours_at = vec![Vec::new(); neighbours.len()];
    // For each colour, the last move that could not have it.
    let mut barred: Vec<usize> = Vec::new();
    for (index, sites) in moves.into_iter().enumerate() {
        for &site in sites {
            let around = neighbours[site as usize].iter().map(|&(other, _)| other);
            for touched in around.chain([site]) {
                colours_at[touched as usize]
                    .iter()
                    .for_each(|&colour: &usize| barred[colour] = index);
            }
        }
        let free = barred.iter().position(|&last| last != index).unwrap_or_else(|| {
            colours.push(Vec::new());
            barred.push(index);
            colours.len() - 1
        });
        colours[free].push(sites);
        sites.iter().for_each(|&site| colours_at[site as usize].push(free));
    }
    colours
}
