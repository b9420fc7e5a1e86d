// Random numbers: one xoshiro128+ generator an invocation, seeded afresh by each dispatch.

var<private> generator: vec4u;

fn scramble(words: vec4u) -> vec4u {
    var mixed = (words ^ (words >> vec4(16u))) * 0x7feb352du;
    mixed = (mixed ^ (mixed >> vec4(15u))) * 0x846ca68bu;
    return mixed ^ (mixed >> vec4(16u));
}

// `key` is random and new to this dispatch. Each word of the state is a different permutation of
// `stream`.
fn seed(key: vec4u, stream: u32) {
    generator = scramble(scramble(key ^ vec4(stream)) + key.yzwx);
}

// The high bits are the good ones.
fn random_word() -> u32 {
    let state = generator;
    let mixed = state.zw ^ state.xy;
    generator = vec4(state.xy ^ mixed.yx, mixed.x ^ (state.y << 9), (mixed.y << 11) | (mixed.y >> 21));
    return state.x + state.w;
}

// Odd multiples of 2^-23, so strictly between 0 and 1.
fn uniforms() -> vec4f {
    let words = vec4(random_word(), random_word(), random_word(), random_word());
    return bitcast<vec4f>((words >> vec4(9u)) | vec4(0x3f800001u)) - 1.0;
}
