// Moves that do not interact, all at once across the device: one colour of sites or of clusters. It
// also sums the terms for `log_weights`. Spins stay in storage, so a model may be of any size.
//
// A task is one move on one word of 32 chains. PARTS invocations share it, taking its segments in
// turn, and adjacent invocations have adjacent words, so they run in step and their loads coalesce.
//
// Invariant: no move of a dispatch reads or writes a site of another, so tasks are independent.
// Within a task, barriers part all reads of spins from the writes, and only its first segment
// writes a site. Every invocation reaches every barrier: one past the last task has no segments.

struct Args {
    key: vec4u,
    first_move: u32,
    moves: u32,
    words: u32,
    sites: u32,
    // Of the chains, how many try the move.
    share: f32,
}

// Each move's first segment, and then the end of the last move.
@group(0) @binding(0) var<storage> starts: array<u32>;
@group(0) @binding(1) var<storage> segments: array<Segment>;
@group(0) @binding(2) var<storage> quads: array<Quad>;
// The bits of `spins` that may change. If it is shorter than a line, all may.
@group(0) @binding(3) var<storage> free: array<u32>;
@group(0) @binding(4) var<storage, read_write> spins: array<u32>;
// For `weigh` alone.
@group(0) @binding(5) var<storage, read_write> totals: array<Sums>;

// One for each chain of a word. Loops over it are written out: wgpu adds a counter to each loop,
// which stops unrolling and so pushes the array out of registers.
alias Sums = array<vec4f, 8>;

const TASKS = WORKGROUP / PARTS;
var<workgroup> partials: array<Sums, select(1u, WORKGROUP, PARTS > 1)>;
var<workgroup> verdicts: array<u32, TASKS>;

struct Task {
    index: u32,
    // Whether this invocation speaks for the task.
    leads: bool,
    origin: u32,
    // This invocation's segments are every PARTS-th in this range.
    first: u32,
    end: u32,
}

fn find_task(place: Place) -> Task {
    let args = call.args;
    let index = group_index(place) * TASKS + place.local % TASKS;
    let part = place.local / TASKS;
    if index >= args.moves * args.words {
        return Task(index, false, 0, 0, 0);
    }
    let which = args.first_move + index / args.words;
    let origin = word_origin(index % args.words, args.sites);
    return Task(index, part == 0, origin, starts[which] + part, starts[which + 1]);
}

fn add_word(sums: Sums, bits: u32, term: f32) -> Sums {
    return Sums(
        add_where(sums[0], bits, NIBBLE, term),
        add_where(sums[1], bits, NIBBLE * 0x10, term),
        add_where(sums[2], bits, NIBBLE * 0x100, term),
        add_where(sums[3], bits, NIBBLE * 0x1000, term),
        add_where(sums[4], bits, NIBBLE * 0x10000, term),
        add_where(sums[5], bits, NIBBLE * 0x100000, term),
        add_where(sums[6], bits, NIBBLE * 0x1000000, term),
        add_where(sums[7], bits, NIBBLE * 0x10000000, term),
    );
}

fn add_sums(a: Sums, b: Sums) -> Sums {
    return Sums(
        a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3],
        a[4] + b[4], a[5] + b[5], a[6] + b[6], a[7] + b[7],
    );
}

// The sum of the task's terms, which only its leader gets in full.
fn sum_terms(place: Place, task: Task) -> Sums {
    var sums = Sums();
    var aligned = 0.0;
    for (var index = task.first; index < task.end; index += PARTS) {
        let segment = segments[index];
        let own = spins[task.origin + segment.site * BLOCK_WORDS];
        aligned += segment.aligned;
        sums = add_word(sums, ~own, -2.0 * segment.field);
        for (var k = segment.first_quad; k < segment.end_quad; k++) {
            let quad = quads[k];
            let at = task.origin + quad.neighbours * BLOCK_WORDS;
            let opposed = vec4(spins[at.x], spins[at.y], spins[at.z], spins[at.w]) ^ vec4(own);
            let terms = -2.0 * quad.couplings;
            sums = add_word(add_word(sums, opposed.x, terms.x), opposed.y, terms.y);
            sums = add_word(add_word(sums, opposed.z, terms.z), opposed.w, terms.w);
        }
    }
    sums = add_word(sums, ~0u, aligned);
    if PARTS > 1 {
        partials[place.local] = sums;
        workgroupBarrier();
        if task.leads {
            for (var other = place.local + TASKS; other < WORKGROUP; other += TASKS) {
                sums = add_sums(sums, partials[other]);
            }
        }
    }
    return sums;
}

@compute @workgroup_size(WORKGROUP)
fn flip(place: Place) {
    let task = find_task(place);
    let sums = sum_terms(place, task);
    var flips = 0u;
    if task.leads {
        seed(call.args.key, task.index);
        let share = call.args.share;
        flips = draw_flips(sums[0], share) | (draw_flips(sums[1], share) << 4)
            | (draw_flips(sums[2], share) << 8) | (draw_flips(sums[3], share) << 12)
            | (draw_flips(sums[4], share) << 16) | (draw_flips(sums[5], share) << 20)
            | (draw_flips(sums[6], share) << 24) | (draw_flips(sums[7], share) << 28);
    }
    if PARTS > 1 {
        if place.local < TASKS {
            verdicts[place.local] = flips;
        }
        storageBarrier();
        workgroupBarrier();
        flips = verdicts[place.local % TASKS];
    }
    for (var index = task.first; index < task.end; index += PARTS) {
        if segments[index].leads > 0 {
            let at = task.origin + segments[index].site * BLOCK_WORDS;
            if arrayLength(&free) >= BLOCK_WORDS {
                flips &= free[at];
            }
            spins[at] ^= flips;
        }
    }
}

@compute @workgroup_size(WORKGROUP)
fn weigh(place: Place) {
    let task = find_task(place);
    let sums = sum_terms(place, task);
    if task.leads {
        totals[task.index] = sums;
    }
}
