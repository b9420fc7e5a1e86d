// A known-answer test of what the kernels rely on: long loops, popcounts, workgroup atomics and
// sums, `exp2`, and telling NaN by its bits.
//
// Invariant: `parity` is cleared, changed and read in three phases with barriers between them, and
// an invocation writes only its own answer.

struct Args {
    passes: u32,
    nan: f32,
}

@group(0) @binding(0) var<storage, read_write> answers: array<vec4f>;

var<workgroup> parity: atomic<u32>;

@compute @workgroup_size(WORKGROUP)
fn main(place: Place) {
    if place.local == 0 {
        atomicStore(&parity, 0);
    }
    workgroupBarrier();
    var ones = 0u;
    for (var k = 0u; k < call.args.passes; k++) {
        ones += countOneBits(k * place.local);
    }
    atomicXor(&parity, ones);
    workgroupBarrier();

    let suspect = select(1.0, call.args.nan, place.local % 3 == 0);
    let sum = workgroup_sum(place, vec4(f32(all_finite(vec4(suspect)))));
    let power = exp2(f32(place.local) * 0.375 - 12.0);
    answers[place.local] = vec4(f32(ones), f32(atomicLoad(&parity)), sum.x, power);
}
