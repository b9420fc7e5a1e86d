// Copies words of chains to their layers in a sample.
//
// Invariant: an invocation copies one word, and no two words have the same place.

struct Args {
    slab: Layers,
    // Where the chains' first word goes, counted in words down a column.
    first_word: u32,
    words: u32,
    sites: u32,
}

@group(0) @binding(0) var<storage> spins: array<u32>;
@group(0) @binding(1) var<storage, read_write> bits: array<u32>;

@compute @workgroup_size(WORKGROUP)
fn main(place: Place) {
    let args = call.args;
    let index = item_index(place);
    let site = index / BLOCK_WORDS % args.sites;
    let word = index / BLOCK_WORDS / args.sites * BLOCK_WORDS + index % BLOCK_WORDS;
    let destination = args.first_word + word;
    let layer = destination % GROUPS * args.slab.depth + destination / GROUPS;
    if word < args.words && args.slab.first <= layer && layer < args.slab.end {
        bits[(layer - args.slab.first) * args.slab.width + site] = spins[index];
    }
}
