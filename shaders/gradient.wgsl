// Each centred feature's mean over the chains, less its target.
//
// The mean is summed over the cells of a two-by-two table of exact counts. Unlike the usual
// expansion in raw moments, that loses no digits for a site that is nearly always set.
//
// Invariant: an invocation writes one entry of the gradient.

struct Args {
    features: u32,
    chains: u32,
}

@group(0) @binding(0) var<storage> ends: array<vec2u>;
// The values of `s - centre` when a site is set, and when it is clear.
@group(0) @binding(1) var<storage> values: array<vec2f>;
@group(0) @binding(2) var<storage> counts: array<u32>;
@group(0) @binding(3) var<storage> targets: array<f32>;
@group(0) @binding(4) var<storage, read_write> gradient: array<f32>;

@compute @workgroup_size(WORKGROUP)
fn main(place: Place) {
    let args = call.args;
    let feature = item_index(place);
    if feature >= args.features {
        return;
    }
    let pair = ends[feature];
    let both = counts[feature];
    let first_only = counts[pair.x] - both;
    let second_only = counts[pair.y] - both;
    let neither = args.chains - both - first_only - second_only;

    let second = select(values[pair.y], vec2(1.0), pair.x == pair.y);
    let by_first = vec2(dot(vec2f(vec2(both, first_only)), second), dot(vec2f(vec2(second_only, neither)), second));
    gradient[feature] = dot(values[pair.x], by_first) / f32(args.chains) - targets[feature];
}
