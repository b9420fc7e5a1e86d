// The arithmetic of the samplers, on the four chains in the low bits of a word.
//
// A move flips one site or a cluster, and so negates a sum of terms. That sum is found as
// `aligned`, its value if all spins were +1, less twice the `opposed` terms, whose product of spins
// is -1.

const NIBBLE = vec4(1u, 2u, 4u, 8u);

fn add_where(sums: vec4f, bits: u32, mask: vec4u, term: f32) -> vec4f {
    return select(sums, sums + term, (vec4(bits) & mask) != vec4u());
}

// Sets each bit with the probability that the flipped state has, given that it is that or the
// present one, times `share`.
fn draw_flips(sums: vec4f, share: f32) -> u32 {
    const LOG2_ODDS_PER_UNIT = 2.885390082;
    let odds_against = exp2(clamp(sums * LOG2_ODDS_PER_UNIT, vec4(-60.0), vec4(60.0)));
    let flips = select(vec4u(), NIBBLE, uniforms() * (1.0 + odds_against) < vec4(share));
    return flips.x | flips.y | flips.z | flips.w;
}
