// Before and after minibatches.wgsl: from a point to its shift from the anchor, and from sums to a
// gradient.
//
// Invariant: a coordinate belongs to one invocation. `depart` is one workgroup, all of whose
// invocations reach `workgroup_sum`.

struct Args {
    coordinates: u32,
    // The batch's stride over the number of rows.
    weight: f32,
}

// The intercept comes first, with a centre of zero.
struct Anchor {
    point: f32,
    gradient: f32,
    centre: f32,
}

@group(0) @binding(0) var<storage> anchor: array<Anchor>;
@group(0) @binding(1) var<storage> point: array<f32>;
@group(0) @binding(2) var<storage, read_write> shift: array<f32>;
@group(0) @binding(3) var<storage, read_write> sums: array<f32>;
@group(0) @binding(4) var<storage, read_write> gradient: array<f32>;

@compute @workgroup_size(WORKGROUP)
fn depart(place: Place) {
    var centred = 0.0;
    for (var k = place.local; k < call.args.coordinates; k += WORKGROUP) {
        shift[k] = point[k] - anchor[k].point;
        sums[k] = 0.0;
        centred += shift[k] * anchor[k].centre;
    }
    let total = workgroup_sum(place, vec4(centred)).x;
    if place.local == 0 {
        shift[0] -= total;
    }
}

@compute @workgroup_size(WORKGROUP)
fn conclude(place: Place) {
    let k = item_index(place);
    if k < call.args.coordinates {
        gradient[k] = anchor[k].gradient + call.args.weight * (sums[k] - anchor[k].centre * sums[0]);
    }
}
