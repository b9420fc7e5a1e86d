//! Places for the nodes of a small graph, by Fruchterman and Reingold's springs.

use nalgebra::Vector2;

const ITERATIONS: usize = 400;
/// The pull towards the centre, which keeps separate parts in view.
const GRAVITY: f64 = 0.5;
const EVENNESS: f64 = 0.7;
/// The angle between one seed of a sunflower and the next.
const GOLDEN_ANGLE: f64 = 2.399_963_229_728_653;

/// Places that fill the unit square. Each spring is two nodes and a stiffness from 0 to 1.
pub fn arrange(nodes: usize, springs: &[(usize, usize, f64)]) -> Vec<Vector2<f64>> {
    // A spiral starts the nodes evenly apart, with no need for a seed.
    let spiral = |node: usize| {
        let (sine, cosine) = (GOLDEN_ANGLE * node as f64).sin_cos();
        Vector2::new(cosine, sine) * (node as f64 + 0.5).sqrt()
    };
    let mut places: Vec<_> = (0..nodes).map(spiral).collect();
    // However dense the graph, its springs hold a node about as hard.
    let stiffness = nodes as f64 / springs.iter().map(|spring| spring.2).sum::<f64>();
    for left in (1..=ITERATIONS).rev() {
        let repulsion = |place: &Vector2<f64>| -> Vector2<f64> {
            let gaps = places.iter().map(|other| place - other);
            gaps.map(|gap| gap / (gap.norm_squared() + 1e-6)).sum()
        };
        let mut forces: Vec<_> =
            places.iter().map(|place| repulsion(place) - GRAVITY * place).collect();
        for &(a, b, weight) in springs {
            let gap = places[a] - places[b];
            let pull = gap * (gap.norm() * weight * stiffness);
            forces[a] -= pull;
            forces[b] += pull;
        }
        let longest = (nodes as f64).sqrt() / 2.0 * (left as f64 / ITERATIONS as f64).powi(3);
        for (place, force) in places.iter_mut().zip(forces) {
            *place += force.cap_magnitude(longest);
        }
    }
    even_out(&mut places);
    let low = places.iter().fold(Vector2::repeat(f64::MAX), |low, place| low.inf(place));
    let high = places.iter().fold(Vector2::repeat(f64::MIN), |high, place| high.sup(place));
    // The margin keeps a graph that lies on a line from being stretched across it.
    let size = (high - low).add_scalar(1.0);
    places.iter().map(|place| (place - low).add_scalar(0.5).component_div(&size)).collect()
}

/// Springs leave a dense core and far outliers. This moves each node along its radius, most of the
/// way to where an evenly filled disc would have it.
fn even_out(places: &mut [Vector2<f64>]) {
    let mut outwards: Vec<_> = places.iter_mut().collect();
    outwards.sort_by(|a, b| a.norm().total_cmp(&b.norm()));
    for (rank, place) in outwards.into_iter().enumerate() {
        let even = (rank as f64 + 0.5).sqrt();
        *place *= (even / place.norm().max(f64::EPSILON)).powf(EVENNESS);
    }
}
