// The test of all pairs. src/backend/cpu/scan.rs is its twin, and the formulas are the same.
//
// An invocation keeps a tile of four by four pairs in registers: two loads feed sixteen popcounts.
// Four tiles, one above another, share their second sites, and a strip of such stacks runs across
// the panel. `count_data` and `count_sample` go through the layers a slab at a time, and `judge`
// lists the pairs that pass.
//
// Invariant: a tile belongs to one invocation. `judge` claims its places in `findings` with one
// atomic addition, and there is a place for every pair.

struct Args {
    slab: Layers,
    // The first sites that are asked for, and the sites in all.
    first_site: u32,
    end_site: u32,
    sites: u32,
    // The panel starts at this tile of the diagonal, has this many tiles in a row, and this many in
    // all.
    corner: u32,
    across: u32,
    tiles: u32,
    // 4 over the rows of the data, or of one group of the sample.
    per_row: f32,
    // Nonzero if there is a sample.
    sampled: u32,
    cut: f32,
    errors: f32,
    margin: f32,
}

// Entry `k` is for first site `k`, and holds the four second sites.
alias Counts = array<vec4u, 4>;

// What a tile carries from one dispatch to the next.
struct Tile {
    // Of the data, or of the group that a slab ended in.
    counts: Counts,
    // 4 times the share of the data's rows with both bits set.
    data: mat4x4f,
    // Of the gradients in the groups so far.
    sums: mat4x4f,
    squares: mat4x4f,
}

// Four consecutive sites.
struct Sites {
    // 1 + centre.
    raised: vec4f,
    scales: vec4f,
}

struct Finding {
    first: u32,
    second: u32,
    gradient: f32,
}

@group(0) @binding(0) var<storage> sites: array<Sites>;
@group(0) @binding(1) var<storage> bits: array<vec4u>;
// The sample's set bits, for each group and site.
@group(0) @binding(2) var<storage> ones: array<vec4u>;
@group(0) @binding(3) var<storage, read_write> tiles: array<Tile>;
@group(0) @binding(4) var<storage, read_write> findings: array<Finding>;
@group(0) @binding(5) var<storage, read_write> found: atomic<u32>;

// The tile's first sites and its second sites, in fours.
fn position(index: u32) -> vec2u {
    let args = call.args;
    return args.corner + vec2(index / 4 / args.across * 4 + index % 4, index / 4 % args.across);
}

fn is_wanted(index: u32, at: vec2u) -> bool {
    return index < call.args.tiles && at.x <= at.y && 4 * at.x < call.args.end_site;
}

fn outer(first: vec4f, second: vec4f) -> mat4x4f {
    return mat4x4(first.x * second, first.y * second, first.z * second, first.w * second);
}

fn squared(m: mat4x4f) -> mat4x4f {
    return mat4x4(m[0] * m[0], m[1] * m[1], m[2] * m[2], m[3] * m[3]);
}

fn shares(counts: Counts) -> mat4x4f {
    return mat4x4(vec4f(counts[0]), vec4f(counts[1]), vec4f(counts[2]), vec4f(counts[3])) * call.args.per_row;
}

fn count(before: Counts, at: vec2u, first_layer: u32, end_layer: u32) -> Counts {
    let slab = call.args.slab;
    var counts = before;
    for (var layer = first_layer; layer < end_layer; layer++) {
        let row = (layer - slab.first) * (slab.width / 4);
        let first = bits[row + at.x];
        let second = bits[row + at.y];
        counts[0] += countOneBits(first.xxxx & second);
        counts[1] += countOneBits(first.yyyy & second);
        counts[2] += countOneBits(first.zzzz & second);
        counts[3] += countOneBits(first.wwww & second);
    }
    return counts;
}

@compute @workgroup_size(WORKGROUP)
fn count_data(place: Place) {
    let slab = call.args.slab;
    let index = item_index(place);
    let at = position(index);
    if !is_wanted(index, at) {
        return;
    }
    var counts = Counts();
    if slab.first > 0 {
        counts = tiles[index].counts;
    }
    counts = count(counts, at, slab.first, slab.end);
    tiles[index].counts = counts;
    tiles[index].data = shares(counts);
}

@compute @workgroup_size(WORKGROUP)
fn count_sample(place: Place) {
    let args = call.args;
    let slab = args.slab;
    let index = item_index(place);
    let at = position(index);
    if !is_wanted(index, at) {
        return;
    }
    var tile = tiles[index];
    if slab.first == 0 {
        tile = Tile(Counts(), tile.data, mat4x4f(), mat4x4f());
    }
    let raised_first = sites[at.x].raised;
    let raised_second = sites[at.y].raised;
    for (var group = slab.first / slab.depth; group * slab.depth < slab.end; group++) {
        let bottom = (group + 1) * slab.depth;
        tile.counts = count(tile.counts, at, max(group * slab.depth, slab.first), min(bottom, slab.end));
        if bottom <= slab.end {
            let row = group * (slab.width / 4);
            let shift_first = vec4f(ones[row + at.x]) * (0.5 * args.per_row) - raised_first;
            let shift_second = vec4f(ones[row + at.y]) * (0.5 * args.per_row) - raised_second;
            let gradients = shares(tile.counts) - tile.data
                - outer(raised_first, shift_second) - outer(shift_first, raised_second);
            tile = Tile(Counts(), tile.data, tile.sums + gradients, tile.squares + squared(gradients));
        }
    }
    tiles[index] = tile;
}

// A bit for each pair of one first site that passes.
fn passing(first: u32, second: vec4u, gradients: vec4f, variances: vec4f, scales: vec4f) -> u32 {
    let args = call.args;
    let errors = sqrt(max(variances, vec4f()) / f32(GROUPS - 1));
    let passes = abs(gradients) + args.errors * errors + args.margin > args.cut * scales;
    let exists = (vec4(first) < second) & (second < vec4(args.sites));
    let flags = select(vec4u(), vec4(1u, 2u, 4u, 8u), passes & exists);
    return select(0u, flags.x | flags.y | flags.z | flags.w, args.first_site <= first && first < args.end_site);
}

@compute @workgroup_size(WORKGROUP)
fn judge(place: Place) {
    let index = item_index(place);
    let at = position(index);
    if !is_wanted(index, at) {
        return;
    }
    var gradients: mat4x4f;
    var variances: mat4x4f;
    if call.args.sampled != 0 {
        gradients = tiles[index].sums * (1.0 / f32(GROUPS));
        variances = tiles[index].squares * (1.0 / f32(GROUPS)) - squared(gradients);
    } else {
        gradients = outer(sites[at.x].raised, sites[at.y].raised) - tiles[index].data;
    }
    let scales = outer(sites[at.x].scales, sites[at.y].scales);
    let first = 4 * at.x;
    let second = 4 * at.y + vec4(0u, 1u, 2u, 3u);
    var passed = passing(first, second, gradients[0], variances[0], scales[0])
        | (passing(first + 1, second, gradients[1], variances[1], scales[1]) << 4)
        | (passing(first + 2, second, gradients[2], variances[2], scales[2]) << 8)
        | (passing(first + 3, second, gradients[3], variances[3], scales[3]) << 12);
    if passed == 0 {
        return;
    }
    for (var slot = atomicAdd(&found, countOneBits(passed)); passed != 0; slot++) {
        let pair = firstTrailingBit(passed);
        findings[slot] = Finding(first + pair / 4, second.x + pair % 4, gradients[pair / 4][pair % 4]);
        passed &= passed - 1;
    }
}
