// Sums over a workgroup, on any adapter. sum_subgroups.wgsl is the faster form.
//
// Invariant: between two barriers, the entries written (below `half`) are read by their writers
// alone.

struct Place {
    @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_index) local: u32,
}

var<workgroup> summands: array<vec4f, WORKGROUP>;

// Every invocation must call this, and each gets the sum.
fn workgroup_sum(place: Place, value: vec4f) -> vec4f {
    summands[place.local] = value;
    for (var half = WORKGROUP / 2; half > 0; half /= 2) {
        workgroupBarrier();
        if place.local < half {
            summands[place.local] += summands[place.local + half];
        }
    }
    return workgroupUniformLoad(&summands[0]);
}
