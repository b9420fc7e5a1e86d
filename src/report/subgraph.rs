//! The part of a large network that is drawn.

use std::collections::HashMap;

use crate::ising::Edge;

const MOST_NODES: usize = 200;
const MOST_EDGES: usize = 400;

/// The variables to draw, and edges that number them by their places in that list.
///
/// The strongest edges of a large sparse graph seldom meet, so the picture grows by the strongest
/// edge that leaves it, as Prim's spanning tree does. The strongest of the rest then fill it in.
pub fn choose(by_strength: &[Edge]) -> (Vec<usize>, Vec<Edge>) {
    let (mut variables, mut places, mut chosen) = (Vec::new(), HashMap::new(), Vec::new());
    let ends_inside = |places: &HashMap<usize, usize>, edge: &Edge| {
        [edge.i, edge.j].iter().filter(|end| places.contains_key(end)).count()
    };
    while variables.len() < MOST_NODES {
        let first_with =
            |ends| by_strength.iter().position(|edge| ends_inside(&places, edge) == ends);
        let Some(rank) = first_with(1).or_else(|| first_with(0)) else { break };
        for end in [by_strength[rank].i, by_strength[rank].j] {
            places.entry(end).or_insert_with(|| {
                variables.push(end);
                variables.len() - 1
            });
        }
        chosen.push(rank);
    }
    let is_spare =
        |rank: &usize| ends_inside(&places, &by_strength[*rank]) == 2 && !chosen.contains(rank);
    let rest: Vec<_> =
        (0..by_strength.len()).filter(is_spare).take(MOST_EDGES - chosen.len()).collect();
    chosen.extend(rest);
    chosen.sort_unstable();
    let renumber = |Edge { i, j, coupling }| Edge { i: places[&i], j: places[&j], coupling };
    (variables, chosen.into_iter().map(|rank| renumber(by_strength[rank])).collect())
}
