// For each feature, the chains in which all its sites are set. src/backend/cpu/counts.rs is its
// twin.
//
// Invariant: an invocation writes one count.

struct Args {
    features: u32,
    sites: u32,
    blocks: u32,
    // Nonzero to add to `counts`, zero to replace them.
    accumulate: u32,
}

// A site's feature has that site at both ends.
@group(0) @binding(0) var<storage> ends: array<vec2u>;
// As in blocks.wgsl.
@group(0) @binding(1) var<storage> lines: array<array<vec4u, 4>>;
@group(0) @binding(2) var<storage, read_write> counts: array<u32>;

@compute @workgroup_size(WORKGROUP)
fn main(place: Place) {
    let args = call.args;
    let feature = item_index(place);
    if feature >= args.features {
        return;
    }
    let pair = ends[feature];
    var ones = vec4u();
    for (var block = 0u; block < args.blocks; block++) {
        let a = lines[block * args.sites + pair.x];
        let b = lines[block * args.sites + pair.y];
        ones += countOneBits(a[0] & b[0]) + countOneBits(a[1] & b[1]);
        ones += countOneBits(a[2] & b[2]) + countOneBits(a[3] & b[3]);
    }
    counts[feature] = ones.x + ones.y + ones.z + ones.w + select(0u, counts[feature], args.accumulate != 0);
}
