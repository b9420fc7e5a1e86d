// Sums over a workgroup, on an adapter with subgroups.
//
// Invariant: each subgroup writes its own entry. One barrier parts the writes from the reads, and
// another parts the reads from the next call's writes.

struct Place {
    @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_index) local: u32,
    @builtin(num_subgroups) subgroups: u32,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_invocation_id) lane: u32,
}

// A subgroup has at least four invocations.
var<workgroup> summands: array<vec4f, (WORKGROUP + 3) / 4>;

// Every invocation must call this, and each gets the sum.
fn workgroup_sum(place: Place, value: vec4f) -> vec4f {
    let part = subgroupAdd(value);
    if place.lane == 0 {
        summands[place.subgroup] = part;
    }
    workgroupBarrier();
    let width = subgroupAdd(1u);
    var sum = vec4f();
    for (var subgroup = place.lane; subgroup < place.subgroups; subgroup += width) {
        sum += summands[subgroup];
    }
    workgroupBarrier();
    return subgroupAdd(sum);
}
