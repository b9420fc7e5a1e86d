// What every kernel starts with. The host puts before it `WORKGROUP`, the kernel's constants, the
// variable `call`, and one of the two sum_*.wgsl files. The kernel defines `Args`.

struct Call {
    // A long dispatch is cut into ranges of workgroups. This is where the present range starts.
    first_group: u32,
    @align(16) args: Args,
}

fn group_index(place: Place) -> u32 {
    return call.first_group + place.group.x;
}

// Counts invocations over the whole dispatch, which is rounded up to whole workgroups.
fn item_index(place: Place) -> u32 {
    return group_index(place) * WORKGROUP + place.local;
}

// Compilers assume that no float is NaN or infinite, so only the bits can tell.
fn all_finite(values: vec4f) -> bool {
    const EXPONENT = vec4(0x7f800000u);
    return all((bitcast<vec4u>(values) & EXPONENT) != EXPONENT);
}
