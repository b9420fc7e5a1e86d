// Many sweeps in one dispatch, for graphs whose colours are too small to fill the device. A
// workgroup keeps one word of 32 chains, for all of at most CAPACITY sites, in its own memory.
//
// The host cuts each colour into steps of TEAMS segments, so a hub's neighbours are spread over
// many teams. A team is eight invocations with four chains each.
//
// Invariant: the sites of a step are not neighbours. Before a step's first barrier `words` is only
// read, and each invocation writes its own partial sum. After it those are only read, and `words`
// only changed, by atomics on disjoint bits. The loop's bounds are the same for the whole
// workgroup, which alone touches its word in storage.

struct Args {
    key: vec4u,
    // The schedule repeats after `period` steps, which make one sweep.
    first_step: u32,
    steps: u32,
    period: u32,
    sites: u32,
}

@group(0) @binding(0) var<storage> segments: array<Segment>;
@group(0) @binding(1) var<storage> quads: array<Quad>;
// The bits of `spins` that may change. If it is shorter than a line, all may.
@group(0) @binding(2) var<storage> free: array<u32>;
@group(0) @binding(3) var<storage, read_write> spins: array<u32>;

const TEAM = 8u;
const TEAMS = WORKGROUP / TEAM;

var<workgroup> words: array<atomic<u32>, CAPACITY>;
var<workgroup> partials: array<vec4f, WORKGROUP>;

fn sum_terms(segment: Segment, mask: vec4u) -> vec4f {
    let own = atomicLoad(&words[segment.site]);
    var opposed = add_where(vec4f(), ~own, mask, segment.field);
    for (var k = segment.first_quad; k < segment.end_quad; k++) {
        let quad = quads[k];
        opposed = add_where(opposed, own ^ atomicLoad(&words[quad.neighbours.x]), mask, quad.couplings.x);
        opposed = add_where(opposed, own ^ atomicLoad(&words[quad.neighbours.y]), mask, quad.couplings.y);
        opposed = add_where(opposed, own ^ atomicLoad(&words[quad.neighbours.z]), mask, quad.couplings.z);
        opposed = add_where(opposed, own ^ atomicLoad(&words[quad.neighbours.w]), mask, quad.couplings.w);
    }
    return segment.aligned - 2.0 * opposed;
}

@compute @workgroup_size(WORKGROUP)
fn main(place: Place) {
    let args = call.args;
    let origin = word_origin(group_index(place), args.sites);
    for (var site = place.local; site < args.sites; site += WORKGROUP) {
        atomicStore(&words[site], spins[origin + site * BLOCK_WORDS]);
    }
    seed(args.key, item_index(place));
    let team = place.local / TEAM;
    let shift = place.local % TEAM * 4;
    var step = args.first_step;
    var upcoming = segments[step * TEAMS + team];
    workgroupBarrier();

    for (var done = 0u; done < args.steps; done++) {
        // Fetching a step ahead hides the wait for storage.
        let segment = upcoming;
        step = select(step + 1, 0u, step + 1 == args.period);
        upcoming = segments[step * TEAMS + team];

        var sums = sum_terms(segment, NIBBLE << vec4(shift));
        partials[place.local] = sums;
        workgroupBarrier();
        if segment.leads > 0 {
            for (var other = 1u; other < segment.leads; other++) {
                sums += partials[place.local + other * TEAM];
            }
            var flips = draw_flips(sums, 1.0) << shift;
            if arrayLength(&free) >= BLOCK_WORDS {
                flips &= free[origin + segment.site * BLOCK_WORDS];
            }
            atomicXor(&words[segment.site], flips);
        }
        workgroupBarrier();
    }

    for (var site = place.local; site < args.sites; site += WORKGROUP) {
        spins[origin + site * BLOCK_WORDS] = atomicLoad(&words[site]);
    }
}
