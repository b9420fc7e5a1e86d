// Adds, for each group and feature, the rows in which all the feature's sites are set.
// src/backend/cpu/tally.rs is its twin.
//
// Invariant: an invocation writes one count.

struct Args {
    slab: Layers,
    // Only this many of each group's layers are counted.
    used_depth: u32,
    features: u32,
    // The groups to count, and the group at which `counts` starts.
    first_group: u32,
    groups: u32,
    first_stored: u32,
}

// A site's feature has that site at both ends.
@group(0) @binding(0) var<storage> ends: array<vec2u>;
@group(0) @binding(1) var<storage> bits: array<u32>;
@group(0) @binding(2) var<storage, read_write> counts: array<u32>;

@compute @workgroup_size(WORKGROUP)
fn main(place: Place) {
    let args = call.args;
    let index = item_index(place);
    if index >= args.groups * args.features {
        return;
    }
    let feature = index % args.features;
    let group = args.first_group + index / args.features;
    let pair = ends[feature];
    let top = group * args.slab.depth;
    var ones = 0u;
    for (var layer = max(top, args.slab.first); layer < min(top + args.used_depth, args.slab.end); layer++) {
        let at = (layer - args.slab.first) * args.slab.width + pair;
        ones += countOneBits(bits[at.x] & bits[at.y]);
    }
    counts[(group - args.first_stored) * args.features + feature] += ones;
}
